"""Correcting mistakes: moving a visit, merging subjects, and erasing."""

import datetime as dt
import time
from collections.abc import Sequence

from sqlalchemy import delete, select, update

from aocore.errors import InputError
from aocore.services.analyse.analyses import reanalyse
from aocore.services.auth.access import Actor, Call, Permission, runs, writes
from aocore.services.caches import clear_caches
from aocore.services.jobs.job_queue import UNFINISHED, visit_changed
from aocore.services.patients.subjects import (
    FACTORS,
    age_on,
    birth_date_of,
    create_subject,
    set_factors,
)
from aocore.services.visits.drawn_regions import before_erasing
from aocore.services.visits.saving import eye_changed
from aocore.store.erasure import (
    IS_IMPORT,
    erase_row,
    finish_erasures,
    note_joining,
    note_removals,
    with_joined_visits,
)
from aocore.store.own_column_tables import VisitValue
from aocore.store.sign_off_tables import require_open
from aocore.store.tables import Base, Identity, Image, Job, Subject, Visit, whole_schema
from aocore.store.upkeep_tables import MergedSubject, RemovalKind
from aocore.store.visit_tables import MontageTile, StoredMontage
from aocore.visit.fovea import FoveaSource

_CLEAN_UP_WAITS_S = (0, 0.2, 0.5, 1.0)


@writes(Permission.CORRECT_RECORDS, "moved a visit")
def move_visit(
    call: Call,
    visit_id: int,
    subject_id: int | None,
    eye: str | None = None,
    date: dt.date | None = None,
    keep_factors: bool = False,
) -> int:
    """Give a visit its right subject, eye or date. Returns its id, or that of a visit it joined.

    Factors that were given for another person or the other eye go, unless they are to be kept.
    """
    visit = call.get(Visit, visit_id)
    require_open(call.db, visit_id)
    eye_changed(call, visit_id)  # The visits that it leaves are compared again, and so is it.
    eye, date = eye or visit.eye, date or visit.date
    before, after = (
        f"{call.get(Subject, owner).code if owner else 'unassigned'} {side}"
        for owner, side in ((visit.subject_id, visit.eye), (subject_id, eye))
    )
    call.about(f"visit {visit_id} from {before} to {after}")
    if date != visit.date:
        call.about("new date")
    if visit.subject_id not in (None, subject_id):
        note_removals(call.db, RemovalKind.MOVED_VISIT, with_joined_visits(call.db, [visit_id]))
    if not keep_factors:
        _refresh_factors(call, visit, subject_id, eye, date)
    same = select(Visit).filter_by(subject_id=subject_id, eye=eye, date=date)
    twin = call.db.scalar(same.where(Visit.id != visit_id)) if subject_id else None
    if eye != visit.eye:
        reanalyse(call, Image.visit_id == visit_id)
    if twin:
        _merge_visits(call, visit, twin)
        return twin.id
    visit.subject_id, visit.eye, visit.date = subject_id, eye, date
    return visit_id


@runs(Permission.CORRECT_RECORDS)
def move_to_new_subject(
    actor: Actor, visit_id: int, eye: str, date: dt.date, keep_factors: bool
) -> int:
    """Add a subject and move a visit to it, or do neither. Return the visit's id."""
    with actor.store.write():
        return move_visit(actor, visit_id, create_subject(actor).id, eye, date, keep_factors)


@writes(Permission.CORRECT_RECORDS, "moved images")
def move_images(call: Call, image_ids: Sequence[int], visit_id: int) -> None:
    """Move images to another visit, with their grades and edits, and analyse them there."""
    call.get(Visit, visit_id)
    images = [call.get(Image, image_id) for image_id in image_ids]
    former_visit_ids = {image.visit_id for image in images}
    require_open(call.db, visit_id, *former_visit_ids)
    for image in images:
        whence = f"visit {image.visit_id}" if image.visit_id else "no visit"
        call.about(f"image {image.id} from {whence} to visit {visit_id}")
        image.visit_id = visit_id
    call.db.execute(delete(MontageTile).where(MontageTile.image_id.in_(image_ids)))
    for table in whole_schema().tables.values():
        if "image_id" in table.c and "visit_id" in table.c:
            theirs = update(table).where(table.c.image_id.in_(image_ids))
            call.db.execute(theirs.values(visit_id=visit_id).prefix_with("OR IGNORE"))
    note_removals(call.db, RemovalKind.MOVED_IMAGE, image_ids)
    reanalyse(call, Image.id.in_(image_ids))
    visit_changed(call, visit_id, *former_visit_ids)


@writes(Permission.CORRECT_RECORDS, "merged subjects")
def merge_subjects(call: Call, duplicate_id: int, kept_id: int) -> None:
    if duplicate_id == kept_id:
        raise InputError("Choose two different subjects.")
    duplicate, kept = call.get(Subject, duplicate_id), call.get(Subject, kept_id)
    call.about(f"{duplicate.code} into {kept.code}")
    trial_ids = {duplicate.trial_id, kept.trial_id} - {None}
    if len(trial_ids) > 1:
        raise InputError("These subjects have different trial IDs. Correct one of them first.")
    kept.trial_id = next(iter(trial_ids), None)
    for visit_id in call.db.scalars(select(Visit.id).filter_by(subject_id=duplicate_id)).all():
        move_visit(call, visit_id, kept_id, keep_factors=True)
    call.db.execute(update(Identity).filter_by(subject_id=duplicate_id).values(is_alias=True))
    call.db.add(MergedSubject(duplicate_id=duplicate_id, subject_id=kept_id))
    _replace(call, duplicate, kept)


def _refresh_factors(
    call: Call, visit: Visit, subject_id: int | None, eye: str, date: dt.date
) -> None:
    new_person = visit.subject_id not in (None, subject_id)
    changes: dict[str, int | None] = {}
    if new_person or eye != visit.eye:
        changes = {name: None for name in FACTORS if name != "age"}
    if new_person:
        changes["group"] = visit.label = None
        call.db.execute(delete(VisitValue).filter_by(visit_id=visit.id))
    if new_person or visit.age in (None, age_on(visit.date, birth_date_of(call, visit.subject_id))):
        changes["age"] = age_on(date, birth_date_of(call, subject_id))
    if changes := {name: value for name, value in changes.items() if getattr(visit, name) != value}:
        set_factors(call, visit.id, changes)


def _merge_visits(call: Call, duplicate: Visit, kept: Visit) -> None:
    require_open(call.db, duplicate.id, kept.id)
    lengths_mm = {visit.id: visit.axial_length_mm for visit in (duplicate, kept)}
    for name in ("group", "label", *FACTORS):
        values = {getattr(visit, name) for visit in (duplicate, kept)} - {None}
        if len(values) > 1:
            raise InputError(
                f"The two visits of {kept.eye} on {kept.date} would become one, but they differ in "
                f"{FACTORS[name].label if name in FACTORS else name}. Correct one of them first."
            )
        setattr(kept, name, next(iter(values), None))
    rescaled = [id_ for id_, length_mm in lengths_mm.items() if length_mm != kept.axial_length_mm]
    reanalyse(call, Image.visit_id.in_(rescaled))
    # Its own rebuilding must not run: the arguments would name a visit that is gone.
    call.db.execute(delete(Job).filter_by(visit_id=duplicate.id, image_id=None))
    confirmed = StoredMontage.fovea_source.is_not_distinct_from(FoveaSource.CONFIRMED)
    if call.db.scalar(select(confirmed).where(StoredMontage.visit_id == duplicate.id)):
        call.db.execute(delete(StoredMontage).where(StoredMontage.visit_id == kept.id, ~confirmed))
    call.about(f"joined visit {kept.id}")
    note_joining(call.db, duplicate.id, kept.id)
    _replace(call, duplicate, kept)
    visit_changed(call, kept.id)


def _replace(call: Call, old: Base, new: Base) -> None:
    """Point every row at `new`, and delete `old`. Where `new` has a row of its own, that stays."""
    call.db.flush()
    for table in whole_schema().tables.values():
        for key in table.foreign_keys:
            if key.column.table is old.__table__:
                old_key, new_key = (getattr(row, key.column.name) for row in (old, new))
                move = update(table).where(key.parent == old_key).values({key.parent: new_key})
                call.db.execute(move.prefix_with("OR IGNORE"))
    call.db.delete(old)
    call.db.flush()


@runs(Permission.ERASE)
def erase(actor: Actor, table: type[Subject | Visit | Image], row_id: int) -> bool:
    """Erase a subject, a visit or an image for good, with all that hangs off it and its pixels.

    Return False if a locked file or a running backup delays the clean-up, which the server then
    finishes as soon as it can.
    """
    _delete(actor, table, row_id)
    clear_caches()
    for wait_s in _CLEAN_UP_WAITS_S:
        time.sleep(wait_s)
        if finish_erasures(actor.store, wait=True):
            return True
    return False


@writes(Permission.ERASE, "erased")
def _delete(call: Call, table: type[Subject | Visit | Image], row_id: int) -> None:
    row = call.get(table, row_id)
    if call.db.scalar(select(Job.id).where(IS_IMPORT, Job.state.in_(UNFINISHED)).limit(1)):
        raise InputError(
            "An import is under way, and could bring this record back. Erase it when that ends."
        )
    call.about(row.code if isinstance(row, Subject) else f"{table.__name__.lower()} {row_id}")
    if isinstance(row, Image) and row.visit_id:
        call.about(f"of visit {row.visit_id}")
    if isinstance(row, Visit) and row.subject_id:
        call.about(f"of {call.get(Subject, row.subject_id).code}")
    if isinstance(row, Visit | Image):
        before_erasing(call, row)
    erase_row(call.db, row)
    if isinstance(row, Image):
        visit_changed(call, row.visit_id)
