"""Makes 7d59569.tar.xz: a data folder and its backup, as that commit's code stores them.

Run it in an empty folder, with a checkout of that commit on PYTHONPATH. All images are simulated.
"""

import shutil
import tarfile
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePath

from aocore.grading.adaptation import adapt
from aocore.services.access import Actor, Role, local_actor
from aocore.services.import_jobs import start_import
from aocore.services.import_plan import ImportRequest
from aocore.services.protocol_windows import stored_windows
from aocore.services.visit_state import visit_state
from aocore.services.workers import drain

from aocore.geometry import EXPORT_UM_PER_PX
from aocore.io.placements import Details
from aocore.services import accounts, check, grading, montage, site_models, window_edits
from aocore.store.backup import make_backup
from aocore.store.grading_queries import study_windows
from tests.fixtures.grading import GRADERS, add_visits, grade_all, start_study
from tests.fixtures.patients import add_patient, tile_png
from tests.fixtures.visits import STRIP, import_visit, strip_retina, write_visit

actor = local_actor(Path("data"))
store = actor.store
sitting = replace(STRIP, aims_deg=[(3.0, 0.0), (3.4, 0.0)], size_px=300)
retina = strip_retina(-3)

first, _ = (
    import_visit(actor, write_visit(Path(str(year)), retina, year=year, sitting=sitting), 23.5)
    for year in (2024, 2025)
)
montage.confirm_orientation(actor, True, True)
montage.confirm_fovea(actor, first)
drain(store, workers=0)
windows = stored_windows(actor, first).set_index(["locus", "position"]).loc["3N"]
box = window_edits.Box.of(windows.loc["Mid"])
window_edits.toggle_cone(actor, visit_state(actor, first), box, tuple(box.centre_xy))
window_edits.overrule_grade(actor, window_edits.Box.of(windows.loc["TL"]), 2)

study_id = start_study(actor, add_visits(actor, 10, 12), GRADERS[:2])
with store.read() as db:
    is_sharp = study_windows(db).set_index("window_id").image_id % 2 == 1
for name, disputed in zip(GRADERS, ((), (1, 2)), strict=False):
    grade_all(
        Actor(store, name, Role.GRADER),
        study_id,
        lambda turn, disputed=disputed: (
            3 if is_sharp[turn.window_id] != (turn.window_id in disputed) else 2
        ),
    )
card = grading.disputed_deck(actor, study_id).cards[0]
grading.save_adjudications(actor, study_id, [grading.Answer("FAKE key", card.token, 3)])
site_models.adapt = partial(adapt, trees=10)
site_models.start_adapting(actor)
drain(store, workers=0)
site_models.switch_model(actor, site_models.list_models(actor)[0].id)
drain(store, workers=0)

check.check_shot(actor, tile_png(1), PurePath("shot.png"), um_per_px=EXPORT_UM_PER_PX)
accounts.add_account(actor, "FAKE admin", Role.ADMINISTRATOR, "a fake password")
accounts.add_account(actor, GRADERS[0], Role.GRADER, "a fake password")

# Work that is still queued: an analysis with its visit, and the import of a folder.
add_patient(actor, age=40)
waiting = write_visit(Path("waiting"), retina, year=2026, sitting=sitting)
files = {PurePath(path.name): path for path in waiting.iterdir()}
start_import(actor, ImportRequest(files, Details(um_per_px=EXPORT_UM_PER_PX)))

backup, _ = make_backup(store, Path())
shutil.move(backup, "backup")
store.close()
with tarfile.open("7d59569.tar.xz", "w:xz") as archive:
    for folder in ("data", "backup", "waiting"):
        archive.add(folder)
