"""Checking shots at the camera: storing each, judging it, and summing up its sitting."""

import datetime as dt
from dataclasses import asdict, dataclass, replace
from pathlib import Path, PurePath

import numpy as np
from sqlalchemy import select

from aocore.analysis import Analysis, judge
from aocore.errors import InputError
from aocore.io.images import read_shape
from aocore.io.intake import read_image_file
from aocore.io.names import parse_shot_name
from aocore.io.pieces import MONTAGE_MIN_SIDE_PX
from aocore.io.scales import GivenScale, camera_px_per_deg
from aocore.optics.magnification import nominal_px_per_deg
from aocore.quality.coverage import (
    DEFAULT_PROTOCOL_DEG,
    LocusState,
    coverage,
    loci_in_shot,
    protocol_loci,
)
from aocore.quality.verdict import DEFAULT_KEEP_SHARE, Decision, Problem, Verdict
from aocore.services.analyse.analyses import analyse_image, load_analysis
from aocore.services.analyse.images import ImageFacts, add_image, get_image, load_original
from aocore.services.auth.access import Actor, Call, Permission, reads, runs, writes
from aocore.services.intake.folders import allowed_folder
from aocore.services.intake.importing import import_file
from aocore.services.patients.subjects import get_visit
from aocore.services.visits.orientation import site_orientation
from aocore.store.check_tables import CheckedShot
from aocore.store.site import get_setting, put_setting
from aocore.store.tables import Image, ImageKind, Subject, Visit, utc_now
from aocore.visit.protocol import Locus, fundus_axes

_SETTINGS = "check"
# After this long the patient has gone, and their last verdict must not greet the next one.
SHOWN_FOR = dt.timedelta(minutes=30)
_SAME_PLACE_DEG = 0.25


@dataclass(frozen=True)
class CheckSettings:
    folder: str | None = None
    keep_share: float = DEFAULT_KEEP_SHARE
    nearest_deg: int = DEFAULT_PROTOCOL_DEG[0]
    furthest_deg: int = DEFAULT_PROTOCOL_DEG[1]


@dataclass(frozen=True)
class JudgedShot:
    number: int
    """Its place in the sitting, from 1."""
    image: Image
    verdict: Verdict


@dataclass(frozen=True)
class Sitting:
    """The latest shot with the others of its visit. A dropped file may have no visit."""

    latest: JudgedShot
    repeats: list[JudgedShot]
    """The shots of the latest one's place, best first."""
    visit: Visit | None
    subject_code: str | None
    coverage: dict[Locus, LocusState]


def is_whole_export(data: bytes, name: PurePath) -> bool:
    return camera_px_per_deg(parse_shot_name(name.name), read_shape(data)) is not None


@reads(Permission.OPERATE)
def check_settings(call: Call) -> CheckSettings:
    return CheckSettings(**get_setting(call.db, _SETTINGS, {}))


@writes(Permission.OPERATE, "changed the watched folder")
def watch_folder(call: Call, folder: Path | None) -> None:
    chosen = str(allowed_folder(call, folder)) if folder else None
    put_setting(call.db, _SETTINGS, asdict(replace(check_settings(call), folder=chosen)))


@writes(Permission.OPERATE, "changed the check's threshold or protocol")
def set_criteria(call: Call, keep_share: float, protocol_deg: tuple[int, int]) -> None:
    """The threshold holds for shots from now on."""
    nearest, furthest = protocol_deg
    call.about(f"keep from {keep_share:.0%}; loci from {nearest} to {furthest} degrees")
    settings = CheckSettings(check_settings(call).folder, keep_share, nearest, furthest)
    put_setting(call.db, _SETTINGS, asdict(settings))


@runs(Permission.OPERATE)
def check_shot(
    actor: Actor,
    data: bytes,
    name: PurePath,
    *,
    um_per_px: float | None = None,
    arrived_at: dt.datetime | None = None,
) -> None:
    """Store, analyse and judge a shot now. One that was analysed before is not analysed again.

    A whole rtx1 export joins its visit. Any other image needs `um_per_px`, and joins none.
    """
    arrived_at = arrived_at or utc_now()
    if is_whole_export(data, name):
        added = import_file(actor, data, name, queue=False)
    elif max(read_shape(data)) >= MONTAGE_MIN_SIDE_PX:
        raise InputError("This is a montage, not one shot. Bring it in on the Import page.")
    else:
        file = read_image_file(data, name.name, GivenScale(um_per_px))
        added = add_image(actor, file.stored_data, ImageFacts.of(file), queue=False)
    analyse_image(actor, added.image_id)
    image, analysis = get_image(actor, added.image_id), load_analysis(actor, added.image_id)
    verdict = judge(
        lambda: load_original(actor, image.id),
        analysis,
        aimed_at_vessels=image.kind == ImageKind.VESSELS,
        keep_share=check_settings(actor).keep_share,
    )
    loci = {} if verdict.decision is Decision.NOT_CONES else _loci(actor, image, analysis)
    with actor.store.write() as db:
        db.merge(
            CheckedShot(image_id=image.id, arrived_at=arrived_at, loci=loci, **asdict(verdict))
        )


@reads(Permission.OPERATE)
def latest_shot(call: Call) -> tuple[int, dt.datetime] | None:
    """The image to show and when it arrived. It is cheap, for polling."""
    row = call.db.execute(
        select(CheckedShot.image_id, CheckedShot.arrived_at)
        .join(Image)
        .where(CheckedShot.arrived_at > utc_now() - SHOWN_FOR)
        .order_by(CheckedShot.arrived_at.desc(), Image.taken_at.desc())
    ).first()
    return None if row is None else (row.image_id, row.arrived_at)


@reads(Permission.OPERATE)
def sitting_of(call: Call, image_id: int) -> Sitting:
    image = call.get(Image, image_id)
    visit = call.db.get(Visit, image.visit_id) if image.visit_id else None
    rows = call.db.execute(
        select(Image, CheckedShot)
        .join(CheckedShot)
        .where(Image.visit_id == visit.id if visit else Image.id == image_id)
        .order_by(Image.taken_at, Image.id)
    ).all()
    shots = [
        JudgedShot(number, row.Image, _verdict(row.CheckedShot))
        for number, row in enumerate(rows, 1)
    ]
    latest = next(shot for shot in shots if shot.image.id == image_id)
    repeats = [shot for shot in shots if shot is latest or _are_repeats(shot, latest)]
    settings = check_settings(call)
    loci = protocol_loci(settings.nearest_deg, settings.furthest_deg)
    return Sitting(
        latest=latest,
        repeats=sorted(repeats, key=lambda shot: shot.verdict.rank, reverse=True),
        visit=visit,
        subject_code=call.db.scalar(select(Subject.code).filter_by(id=visit and visit.subject_id)),
        coverage=coverage(loci, [row.CheckedShot.loci for row in rows]),
    )


def _loci(actor: Actor, image: Image, analysis: Analysis) -> dict[str, LocusState]:
    if image.visit_id is None or image.fixation_deg is None:
        return {}
    middle_xy = (np.array([image.width_px, image.height_px]) - 1) / 2
    offsets_px = analysis.windows[["x_px", "y_px"]].to_numpy() - middle_xy
    axes = fundus_axes(get_visit(actor, image.visit_id).eye)
    centre_deg = site_orientation(actor).retinal_deg(image.fixation_deg)
    return loci_in_shot(
        analysis.windows, centre_deg + axes * offsets_px / nominal_px_per_deg(analysis.scale)
    )


def _verdict(row: CheckedShot) -> Verdict:
    problem = Problem(row.problem) if row.problem else None
    return Verdict(Decision(row.decision), row.usable_share, row.strehl, problem)


def _are_repeats(one: JudgedShot, other: JudgedShot) -> bool:
    here, there = one.image.fixation_deg, other.image.fixation_deg
    if here is None or there is None or None in (one.image.focus, other.image.focus):
        return False
    of_cones = Decision.NOT_CONES not in (one.verdict.decision, other.verdict.decision)
    return of_cones and np.allclose(here, there, atol=_SAME_PLACE_DEG)
