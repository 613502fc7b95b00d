"""What the operator needs to know of the sitting in progress: verdicts, repeats and coverage."""

import datetime as dt
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sqlalchemy import ColumnElement, func, select

from aocore.geometry import Scale
from aocore.kinds import ImageKind
from aocore.optics.magnification import nominal_px_per_deg
from aocore.quality.coverage import Coverage, coverage, shot_coverage, targets_to_cover
from aocore.quality.status import window_status
from aocore.quality.verdict import Decision, Verdict, retaking_is_futile, stored_problem
from aocore.services.analyse.analyses import load_windows
from aocore.services.auth.access import Actor, Call, Permission, reads, runs
from aocore.services.caches import clear_on_erasure
from aocore.services.check.settings import check_settings
from aocore.services.visits.orientation import site_orientation
from aocore.services.visits.protocols import chosen_protocol
from aocore.store.check_tables import CheckedShot
from aocore.store.tables import Image, StoredAnalysis, Subject, Visit, utc_now
from aocore.visit.protocol import fundus_axes

# After this long the patient has gone, and their last verdict must not greet the next one.
SHOWN_FOR = dt.timedelta(minutes=30)
# Another patient's shot that came this shortly before the latest may never have been on screen.
_EASILY_MISSED = dt.timedelta(minutes=1)
_SAME_PLACE_DEG = 0.25
_MOST_SHOTS_KEPT = 200

# Each window's status, and its place from the shot's middle in degrees, by the results' hash.
_WINDOWS: dict[str, tuple[np.ndarray, np.ndarray]] = {}
clear_on_erasure(_WINDOWS.clear)


class LatestShot(NamedTuple):
    """`recent_shots` also changes when a shot is checked after a later one."""

    image_id: int
    arrived_at: dt.datetime
    recent_shots: int


@dataclass(frozen=True)
class JudgedShot:
    """`number` is its place in its sitting, from 1. `as_cone_shot` holds whatever it is of."""

    number: int
    image: Image
    arrived_at: dt.datetime
    as_cone_shot: Verdict

    @property
    def verdict(self) -> Verdict:
        if self.image.kind == ImageKind.VESSELS:
            return Verdict(Decision.NOT_CONES, None, self.as_cone_shot.strehl)
        return self.as_cone_shot


@dataclass(frozen=True)
class Sitting:
    """The latest shot with the others of its visit. A dropped file may have no visit."""

    latest: JudgedShot
    repeats: list[JudgedShot]
    """The shots of the latest one's place, best first."""
    still_to_retake: list[JudgedShot]
    """The last shot of each other place that has only poor ones."""
    visit: Visit | None
    subject_code: str | None


@reads(Permission.OPERATE)
def latest_shot(call: Call) -> LatestShot | None:
    """Return the shot to show. It is cheap, for polling."""
    row = call.db.execute(
        select(CheckedShot.image_id, CheckedShot.arrived_at, func.count().over())
        .join(Image)
        .where(CheckedShot.arrived_at > utc_now() - SHOWN_FOR)
        .order_by(CheckedShot.arrived_at.desc(), Image.taken_at.desc())
    ).first()
    return None if row is None else LatestShot(*row)


@reads(Permission.OPERATE)
def sitting_of(call: Call, image_id: int) -> Sitting:
    image = call.get(Image, image_id)
    visit = call.db.get(Visit, image.visit_id) if image.visit_id else None
    shots = _shots(call, Image.visit_id == visit.id if visit else Image.id == image_id)
    latest = next(shot for shot in shots if shot.image.id == image_id)
    repeats = _repeats_of(latest, shots)
    retakes = _poor_places([shot for shot in shots if shot not in repeats])
    for other_visit_id in _other_visits_to_mind(call, latest, visit):
        retakes += _poor_places(_shots(call, Image.visit_id == other_visit_id))
    return Sitting(
        latest=latest,
        repeats=sorted(repeats, key=lambda shot: shot.verdict.rank, reverse=True),
        still_to_retake=retakes,
        visit=visit,
        subject_code=call.db.scalar(select(Subject.code).filter_by(id=visit and visit.subject_id)),
    )


@runs(Permission.OPERATE)
def visit_coverage(actor: Actor, visit: Visit) -> Coverage:
    """Say how far a visit's cone shots cover the chosen protocol."""
    settings, orientation = check_settings(actor), site_orientation(actor)
    targets = targets_to_cover(chosen_protocol(actor), settings.nearest_deg, settings.furthest_deg)
    tiles = select(Image, StoredAnalysis).join(StoredAnalysis)
    with actor.store.read() as db:
        rows = db.execute(tiles.where(Image.visit_id == visit.id, Image.kind == ImageKind.TILE))
        placed = [(image, analysis, at) for image, analysis in rows if (at := image.fixation_deg)]
    shots = []
    for image, analysis, fixation_deg in placed:
        statuses, offsets_deg = _windows_of(actor, image, analysis)
        centre_deg = orientation.retinal_deg(fixation_deg)
        retinal_deg = centre_deg + fundus_axes(visit.eye) * offsets_deg
        shots.append(shot_coverage(targets, statuses, retinal_deg))
    return coverage(targets, shots)


def _windows_of(
    actor: Actor, image: Image, analysis: StoredAnalysis
) -> tuple[np.ndarray, np.ndarray]:
    if known := _WINDOWS.get(analysis.results_file):
        return known
    windows = load_windows(actor, image.id)
    middle_xy = (np.array([image.width_px, image.height_px]) - 1) / 2
    px_per_deg = nominal_px_per_deg(Scale(analysis.um_per_px, analysis.px_per_deg))
    offsets_deg = (windows[["x_px", "y_px"]].to_numpy() - middle_xy) / px_per_deg
    found = window_status(windows).to_numpy(str), offsets_deg
    if len(_WINDOWS) >= _MOST_SHOTS_KEPT:
        _WINDOWS.clear()
    _WINDOWS[analysis.results_file] = found
    return found


def _shots(call: Call, which: ColumnElement[bool]) -> list[JudgedShot]:
    query = select(Image, CheckedShot).join(CheckedShot).where(which)
    rows = call.db.execute(query.order_by(Image.taken_at, Image.id))
    return [
        JudgedShot(number, image, checked.arrived_at, _verdict(checked))
        for number, (image, checked) in enumerate(rows, 1)
    ]


def _other_visits_to_mind(call: Call, latest: JudgedShot, visit: Visit | None) -> list[int]:
    """Return the patient's other eye, and any visit whose last shot was easily missed."""
    is_minded = CheckedShot.arrived_at > latest.arrived_at - _EASILY_MISSED
    if visit and visit.subject_id:
        is_minded |= Visit.subject_id == visit.subject_id
    query = (
        select(Visit.id)
        .join(Image)
        .join(CheckedShot)
        .where(CheckedShot.arrived_at > utc_now() - SHOWN_FOR, is_minded)
    )
    return sorted(set(call.db.scalars(query)) - {latest.image.visit_id})


def _poor_places(shots: list[JudgedShot]) -> list[JudgedShot]:
    poor = []
    for shot in shots:
        repeats = _repeats_of(shot, shots)
        verdicts = [repeat.verdict for repeat in repeats]
        all_poor = all(verdict.decision is Decision.RETAKE for verdict in verdicts)
        if all_poor and shot is repeats[-1] and not retaking_is_futile(verdicts):
            poor.append(shot)
    return poor


def _verdict(row: CheckedShot) -> Verdict:
    problem = stored_problem(row.problem)
    return Verdict(Decision(row.decision), row.usable_share, row.strehl, problem)


def _repeats_of(shot: JudgedShot, shots: list[JudgedShot]) -> list[JudgedShot]:
    return [other for other in shots if other is shot or _are_repeats(shot, other)]


def _are_repeats(one: JudgedShot, other: JudgedShot) -> bool:
    here, there = one.image.fixation_deg, other.image.fixation_deg
    if here is None or there is None or None in (one.image.focus, other.image.focus):
        return False
    if Decision.NOT_CONES in (one.verdict.decision, other.verdict.decision):
        return False
    return max(abs(here[0] - there[0]), abs(here[1] - there[1])) <= _SAME_PLACE_DEG
