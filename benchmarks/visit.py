"""A 20-tile visit from folder to page, a clinician's clicks, and a 10,000 px montage."""

import datetime as dt
import os
import tempfile
from contextlib import closing
from itertools import product
from pathlib import Path
from timeit import timeit
from unittest.mock import patch

import numpy as np

from aocore.geometry import EXPORT_UM_PER_PX
from aocore.io.images import tiff_bytes
from aocore.montage.bands import published_band
from aocore.services import montage, window_edits
from aocore.services.access import Actor, local_actor
from aocore.services.caches import clear_caches
from aocore.services.demo import exported_files, fake_patient
from aocore.services.follow_up import compare_visits
from aocore.services.protocol_windows import stored_windows
from aocore.services.visit_reading import read_visit, visit_report
from aocore.services.visit_state import visit_state
from aocore.simulation.retina import grow_eye
from aocore.simulation.sitting import Sitting, shoot
from aocore.ui.montage_view import montage_pane, visit_markers
from aocore.ui.viewer.tiles import TILE_PX
from aocore.ui.visit_charts import density_chart, quality_map
from benchmarks.files import command

_LARGE_PX = 10_000
_FIRST_VIEW_STEP_PX = 16


def first_view(actor: Actor, visit_id: int) -> None:
    """All that the server does, from cold caches, until the Visit page is drawn."""
    clear_caches()
    state = visit_state(actor, visit_id)
    reading = read_visit(actor, state)
    overview = reading.overview
    pane = montage_pane(state, overview, False, markers=visit_markers(state, overview))
    starts = (range(0, size, TILE_PX * _FIRST_VIEW_STEP_PX) for size in overview.layout.shape)
    for y, x in product(*starts):
        for source in (pane.picture, pane.layers[1]):
            source.tile(x, y, 1 / _FIRST_VIEW_STEP_PX)
    quality_map(reading).to_json()
    density_chart(reading, published_band(reading.unit)).to_json()
    assert reading.quadrants is not None


def write_files(folder: Path) -> None:
    """Two visits of one eye, and a ready-made montage with retina in every pixel."""
    rng, sitting = np.random.default_rng(0), Sitting(offset_deg=(1.2, 0.9))
    retina = grow_eye(rng, sitting.bounds_um)
    for year, aims in ((2024, sitting.aims_deg), (2025, sitting.aims_deg[:9])):
        shots = list(shoot(retina, Sitting(aims, sitting.offset_deg), rng))
        (folder / str(year)).mkdir()
        for name, data in exported_files(shots, fake_patient(1), "OD", dt.datetime(year, 1, 1)):
            (folder / str(year) / name).write_bytes(data)
    large = np.tile(shots[-1].pixels, (7, 7))[:_LARGE_PX, :_LARGE_PX]
    (folder / "large").mkdir()
    (folder / "large" / "montage.tif").write_bytes(tiff_bytes(large))


def run() -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch, patch.dict(os.environ):
        folder = Path(scratch)
        os.environ["AOCORE_DATA"] = str(folder / "store")
        write_files(folder)
        import_s, import_mb = command("import", folder / "2024")
        stitch_s, _ = command("montage", folder / "2024", "--out", folder / "out")
        command("import", folder / "2025")
        place = ("--patient-id", "FAKE2", "--eye", "OS", "--date", "2024-01-01")
        command("import", folder / "large", *place, "--um-per-px", EXPORT_UM_PER_PX)
        actor = local_actor()
        with closing(actor.store):
            first_view(actor, 2)  # A running server has loaded its libraries.
            view_s = timeit(lambda: first_view(actor, 1), number=1)
            state = visit_state(actor, 1)
            box = window_edits.Box.of(stored_windows(actor, 1).dropna(subset="cone_count").iloc[0])
            band = published_band(read_visit(actor, state).unit)
            montage.confirm_fovea(actor, 3, (_LARGE_PX / 2, _LARGE_PX / 2))
            clicks = {
                "Edit a cone (s)": lambda: window_edits.toggle_cone(
                    actor, state, box, box.centre_xy
                ),
                "Move the fovea of a 20-tile visit (s)": lambda: montage.confirm_fovea(
                    actor, 1, tuple(state.anatomy.fovea_xy + 100)
                ),
                "Align and compare two visits (s)": lambda: compare_visits(
                    actor, visit_state(actor, 1), visit_state(actor, 2)
                ),
                "A visit's PDF (s)": lambda: visit_report(actor, 1, band),
                "First view of a 10,000 px montage (s)": lambda: first_view(actor, 3),
            }
            return {
                "A 20-tile visit, from folder to finished page (s)": import_s + view_s,
                "Its import's main process, peak memory (MB)": import_mb,
                "Its first view alone (s)": view_s,
                "aocore montage, 20 tiles (s)": stitch_s,
                **{label: timeit(work, number=1) for label, work in clicks.items()},
            }


if __name__ == "__main__":
    for label, value in run().items():
        print(f"{label}: {value:.3g}")
