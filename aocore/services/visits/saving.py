"""The one place where a visit's results are saved, and where a signed-off visit's are kept."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import bindparam, delete, insert, select, update
from sqlalchemy.orm import Session

from aocore.services.auth.access import Actor, Permission, runs
from aocore.services.jobs.job_queue import enqueue_each, job_function
from aocore.services.visits.eyes import visits_of_eye
from aocore.services.visits.protocol_windows import DecodedImage, stored_windows, window_rows
from aocore.services.visits.visit_state import VisitState, visit_state, write_state
from aocore.store.region_tables import RegionMeasurement, RegionRate, TileMatch, VisitMap
from aocore.store.sign_off_tables import is_signed_off, require_open
from aocore.store.tables import Base, Job, JobState
from aocore.store.visit_tables import ProtocolWindow
from aocore.visit.change import CHANGE_COLUMNS, Comparison

FOLLOW_EYE = "follow-eye"


def revise_visit(
    actor: Actor,
    visit_id: int,
    change: Callable[[VisitState], VisitState],
    audit: str | None = None,
    *,
    about: str = "",
    has_new_images: bool = False,
    moves_regions: bool = False,
    files: Collection[bytes] = (),
    decoded: Mapping[int, DecodedImage] | None = None,
) -> None:
    """Save a change together with the windows that follow from it, and queue the regions' update.

    A person's change has an `audit` text, and is refused if the visit is signed off; a job's is
    then dropped. Measuring takes too long for a transaction, so if the visit changed meanwhile it
    starts again. With `moves_regions`, the eye's other visits are measured again too.
    `change` may fill `files`, to be stored, and `decoded`, to save reading those images again.
    """
    while True:
        before = visit_state(actor, visit_id)
        if before.is_signed_off and not audit:
            return
        after = change(before)
        known = stored_windows(actor, visit_id)
        known = known[:0] if has_new_images else known
        rows = window_rows(actor, after, known, not audit, decoded or {})
        with actor.store.write() as db:
            if audit:
                require_open(db, visit_id)
            now = visit_state(actor, visit_id)
            if now.key != before.key or now.is_signed_off:
                continue
            for data in files:
                actor.store.put_file(data)
            write_state(db, after)
            _replace_rows(db, ProtocolWindow, visit_id, rows)
            if audit:
                actor.record(audit, ", ".join(filter(None, [f"visit {visit_id}", about])))
            if has_new_images:
                _forget_failed_matches(db, after)
            if moves_regions:
                eye_changed(actor, visit_id)
            if audit or has_new_images:
                queue_measuring(actor, [visit_id])
            return


@runs(Permission.VIEW_RESULTS)
def queue_measuring(actor: Actor, visit_ids: Iterable[int]) -> None:
    """Queue the aligning, measuring and comparing of these visits' regions."""
    calls = [{"visit_id": visit_id} for visit_id in visit_ids]
    if calls:
        enqueue_each(actor, job_function(FOLLOW_EYE), calls)


@runs(Permission.VIEW_RESULTS)
def measure_first(actor: Actor, visit_id: int) -> None:
    """Let a visit's regions go ahead of any batch, because someone is waiting to see them.

    A first measuring does not: its alignment could hold up shots at the camera.
    """
    waiting = {"kind": FOLLOW_EYE, "visit_id": visit_id, "state": JobState.WAITING}
    with actor.store.write() as db:
        if db.scalar(select(VisitMap.visit_id).filter_by(visit_id=visit_id)):
            db.execute(update(Job).filter_by(**waiting).values(live=True))


def eye_changed(actor: Actor, visit_id: int | None) -> None:
    """Queue the update of every visit of this visit's eye."""
    with actor.store.write() as db:
        queue_measuring(actor, [] if visit_id is None else visits_of_eye(db, visit_id))


def save_regions(db: Session, visit_map: VisitMap, rows: Sequence[Mapping[str, Any]]) -> None:
    if not is_signed_off(db, visit_map.visit_id):
        db.merge(visit_map)
        _replace_rows(db, RegionMeasurement, visit_map.visit_id, rows)


def save_comparison(
    db: Session, visit_ids: Sequence[int], aligned_ids: Sequence[int], comparison: Comparison
) -> None:
    """Save an eye's changes and rates. Both lists of visits start with the oldest."""
    db.execute(delete(RegionRate).where(RegionRate.visit_id.in_(visit_ids)))
    if aligned_ids:
        _replace_rows(db, RegionRate, aligned_ids[0], comparison.rates)
    open_ids = [n for n in visit_ids if not is_signed_off(db, n)]
    row = RegionMeasurement
    stored = db.execute(select(row.id, row.visit_id, row.region).where(row.visit_id.in_(open_ids)))
    unchanged = dict.fromkeys(CHANGE_COLUMNS)
    values = [
        {"row_id": row_id, "aligned": visit_id in aligned_ids}
        | comparison.changes.get((visit_id, region), unchanged)
        for row_id, visit_id, region in stored
    ]
    if values:
        db.connection().execute(update(row).where(row.id == bindparam("row_id")), values)


def _replace_rows(
    db: Session, table: type[Base], visit_id: int, rows: Sequence[Mapping[str, Any]]
) -> None:
    db.execute(delete(table).filter_by(visit_id=visit_id))
    if rows:
        owned = [{**row, "visit_id": visit_id} for row in rows]
        db.execute(insert(table).execution_options(render_nulls=True), owned)


def _forget_failed_matches(db: Session, state: VisitState) -> None:
    """Tiles that did not match may do so now, if it was their scale that changed."""
    its_own = TileMatch.image_id.in_(state.tile_ids) | TileMatch.other_image_id.in_(state.tile_ids)
    db.execute(delete(TileMatch).where(its_own, TileMatch.points == []))
