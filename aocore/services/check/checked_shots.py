"""Checking one shot at the camera: storing it, analysing it and judging it."""

import datetime as dt
from collections.abc import Callable
from dataclasses import asdict
from pathlib import PurePath

import pandas as pd

from aocore.analysis import judge
from aocore.errors import InputError
from aocore.io.intake import ImageFile
from aocore.quality.verdict import Verdict, judge_shot
from aocore.services.analyse.analyses import analyse_image, analysis_inputs, load_analysis
from aocore.services.analyse.images import ImageFacts, add_image
from aocore.services.auth.access import Actor, Permission, runs
from aocore.services.check.settings import check_settings
from aocore.services.intake.importing import import_file
from aocore.store.check_tables import CheckedShot
from aocore.store.tables import utc_now


@runs(Permission.OPERATE)
def check_shot(
    actor: Actor,
    file: ImageFile,
    path: PurePath,
    arrived_at: dt.datetime | None = None,
    on_verdict: Callable[[], None] = lambda: None,
) -> int:
    """Store, analyse and judge a shot now, and return its image's id.

    A whole rtx1 shot joins its visit, by `path`; any other image joins none. One that was analysed
    before is not analysed again. `on_verdict` is called as soon as a verdict is saved.
    """
    arrived_at = arrived_at or utc_now()
    if file.is_montage:
        raise InputError("This is a montage, not one shot. Bring it in on the Import page.")
    if file.is_whole_shot:
        image_id = import_file(actor, file, path, queue=False).image_id
    else:
        image_id = add_image(actor, file.stored_data, ImageFacts.of(file), queue=False).image_id
    keep_share = check_settings(actor).keep_share

    def save(verdict: Verdict) -> None:
        with actor.store.write() as db:
            db.merge(CheckedShot(image_id=image_id, arrived_at=arrived_at, **asdict(verdict)))
        on_verdict()

    def save_early(windows: pd.DataFrame) -> None:
        """Most verdicts need only the grades. The blur, which ranks repeats, is added later."""
        verdict = judge_shot(windows, None, keep_share=keep_share)
        if verdict.usable_share is not None:
            save(verdict)

    # Its visit's axial length may give it another scale than the file alone does.
    inputs = analysis_inputs(actor, image_id)
    original = file.image if file.scale == inputs.scale else inputs.original(actor.store)
    analyse_image(actor, image_id, original, on_graded=save_early)
    # As a cone shot, whatever it is of, so that the verdict is at hand if a person says it is one.
    save(judge(lambda: original, load_analysis(actor, image_id, original), keep_share=keep_share))
    return image_id
