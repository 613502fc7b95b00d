"""Making an erasure complete and lasting.

The transaction that deletes the rows also lists the clean-up that is still owed. Each part of it is
struck off only once it has succeeded, so a kill or a locked file merely delays it.
"""

import secrets
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from filelock import Timeout
from sqlalchemy import ColumnElement, Integer, Select, cast, delete, insert, select, update
from sqlalchemy.orm import Session

from aocore.errors import StoreError
from aocore.store.backup import update_backups_ledgers
from aocore.store.database import MIGRATION_BACKUPS, Store
from aocore.store.disk import try_to_delete
from aocore.store.ledger import Ledger, raise_highest_ids
from aocore.store.picture_tables import FundusPicture
from aocore.store.region_tables import VisitMap
from aocore.store.sign_off_tables import SignOff
from aocore.store.site import get_setting, put_setting
from aocore.store.swap import BUILDING, set_aside_by_recoveries
from aocore.store.tables import (
    Account,
    AuditEntry,
    Image,
    Job,
    Login,
    StoredAnalysis,
    Subject,
    Visit,
)
from aocore.store.upkeep_tables import MergedSubject, Removal, RemovalKind

# An import's job holds its files' names until it ends, and its uploads wait in this folder.
IS_IMPORT = Job.kind.startswith("import")
UPLOADS = "uploads"
ERASURE_LOCK = "erasure"
_OWED = "clean-up owed"
_ERASED_KINDS = (RemovalKind.SUBJECT, RemovalKind.VISIT, RemovalKind.IMAGE, RemovalKind.PICTURE)
_OF_NO_RECORD = Job.visit_id.is_(None) & Job.image_id.is_(None)


def note_removals(db: Session, kind: str, keys: Iterable[int | str]) -> None:
    """Add records to those that the ledger lists."""
    if rows := [{"kind": kind, "key": str(key)} for key in keys]:
        db.connection().execute(insert(Removal).prefix_with("OR IGNORE"), rows)
        _owe(db, "backups")


def note_joining(db: Session, visit_id: int, kept_visit_id: int) -> None:
    """Remember that a visit became part of another, since older backups hold it apart."""
    note_removals(db, RemovalKind.JOINED_VISIT, [f"{visit_id} {kept_visit_id}"])


def with_joined_visits(db: Session, visit_ids: Iterable[int]) -> list[int]:
    """Return these ids, and those that their visits' parts had before they were joined."""
    keys = db.scalars(select(Removal.key).filter_by(kind=RemovalKind.JOINED_VISIT))
    joinings = [tuple(map(int, key.split())) for key in keys]
    found = list(visit_ids)
    for visit_id in found:  # It grows meanwhile.
        parts = [part for part, kept in joinings if kept == visit_id and part not in found]
        # One that exists has been parted from it again, by a recovery.
        found += [part for part in parts if db.get(Visit, part) is None]
    return found


def erase_row(db: Session, row: Subject | Visit | Image | FundusPicture) -> None:
    """Delete a record with all that hangs off it. `finish_erasures` then clears its traces."""
    visit_ids: list[int] = []
    if isinstance(row, Subject):
        duplicates = db.scalars(select(MergedSubject.duplicate_id).filter_by(subject_id=row.id))
        note_removals(db, RemovalKind.SUBJECT, [row.id, *duplicates])
        visit_ids = list(db.scalars(select(Visit.id).filter_by(subject_id=row.id)))
    elif isinstance(row, Visit):
        visit_ids = [row.id]
    else:
        kind = RemovalKind.IMAGE if isinstance(row, Image) else RemovalKind.PICTURE
        note_removals(db, kind, [row.id])
    note_removals(db, RemovalKind.VISIT, with_joined_visits(db, visit_ids))
    image_ids = db.scalars(select(Image.id).where(Image.visit_id.in_(visit_ids)))
    note_removals(db, RemovalKind.IMAGE, image_ids)
    db.delete(row)
    db.flush()
    _begin_clean_up(db)


def finish_erasures(store: Store, wait: bool = False) -> bool:
    """Do the clean-up that is owed, as far as is possible now. Return whether none is left."""
    if not clean_up_owed(store):
        return True
    steps = {"database": Store.compact, "files": _delete_files, "backups": update_backups_ledgers}
    with suppress(Timeout), store.lock(ERASURE_LOCK).acquire(blocking=wait):
        for name, token in clean_up_owed(store).items():
            with suppress(StoreError):  # As on a full disk. The step stays owed.
                if steps[name](store):
                    _strike_off(store, name, token)
    return not clean_up_owed(store)


def clean_up_owed(store: Store) -> dict[str, str]:
    """Return the steps that are owed, each with a token that a further erasure changes."""
    with store.read() as db:
        return get_setting(db, _OWED, {})


def earlier_copies(folder: Path) -> list[Path]:
    """List the copies of the store that recoveries and upgrades have left in the data folder."""
    return [*set_aside_by_recoveries(folder), *folder.glob(f"{MIGRATION_BACKUPS}/*")]


def catch_up_with_ledger(store: Store) -> list[str]:
    """Give a database that is older than its ledger the ids and removals that it has missed.

    Return what was erased or removed again, as the audit trail names it.
    """
    ledger = Ledger.read(store.folder)
    with store.read() as db:
        if Ledger.of_database(db) == ledger:
            return []
    with store.write() as db:
        raise_highest_ids(db, ledger.highest_ids)
        missed = {
            removal
            for store_id, known in Ledger.of_database(db).removals.items()
            for removal in ledger.removals.get(store_id, set()) - known
        }
        for kind in RemovalKind:
            note_removals(db, kind, (key for its_kind, key in missed if its_kind == kind))
        names = sorted(key for kind, key in missed if kind == RemovalKind.ACCOUNT)
        repeated = [_remove_account_again(db, name) for name in names]
        if any(kind in _ERASED_KINDS for kind, _ in missed):
            repeated += _erase_again(db)
        return repeated


def _remove_account_again(db: Session, name: str) -> str:
    # An account that was added and removed since still gets its row, so its name stays taken.
    account = db.get(Account, name) or Account(name=name, role="grader")
    account.password_hash = None
    db.add(account)
    db.execute(delete(Login).filter_by(account=name))
    _record(db, "removed an account again", name)
    return f"account {name}"


def _erase_again(db: Session) -> list[str]:
    subject_is_erased = Subject.id.in_(_ids(RemovalKind.SUBJECT))
    visit_is_erased = Visit.id.in_(_ids(RemovalKind.VISIT))
    visit_goes = visit_is_erased | Visit.subject_id.in_(_ids(RemovalKind.SUBJECT))
    image_is_erased = Image.id.in_(_ids(RemovalKind.IMAGE))

    erased = list(db.scalars(select(Subject.code).where(subject_is_erased)))
    subject_stays = Visit.subject_id.is_(None) | Visit.subject_id.not_in(_ids(RemovalKind.SUBJECT))
    visit_ids = db.scalars(select(Visit.id).where(visit_is_erased, subject_stays))
    erased += [f"visit {visit_id}" for visit_id in visit_ids]
    in_doomed_visit = select(Visit.id).where(visit_goes, Visit.id == Image.visit_id).exists()
    lone_images = db.execute(
        select(Image.id, Image.visit_id).where(image_is_erased, ~in_doomed_visit)
    ).all()
    erased += [f"image {image.id}" for image in lone_images]

    pictures = delete(FundusPicture).where(FundusPicture.id.in_(_ids(RemovalKind.PICTURE)))
    erased += [f"picture {its_id}" for its_id in db.scalars(pictures.returning(FundusPicture.id))]
    db.execute(delete(Image).where(image_is_erased))
    changed_visit_ids = {image.visit_id for image in lone_images if image.visit_id}
    changed_visit_ids |= _rescue_moved_images(db, visit_goes)
    _outdate_comparisons(db, select(Visit.subject_id).where(visit_is_erased))
    db.execute(delete(Visit).where(visit_goes))
    db.execute(delete(Subject).where(subject_is_erased))
    for visit_id in changed_visit_ids:
        outdate_results(db, Image.visit_id == visit_id, "an erasure was repeated")
    # An import that was under way at the time could name the erased, and bring them back.
    db.execute(delete(Job).where(IS_IMPORT))
    _begin_clean_up(db)
    for name in erased:
        _record(db, "erased again", name)
    return erased


def _rescue_moved_images(db: Session, visit_goes: ColumnElement[bool]) -> set[int]:
    """Keep, as unassigned sittings, images that had been given to someone else before an erasure.

    Return the ids of those sittings.
    """
    moved_whole = _ids(RemovalKind.MOVED_VISIT).except_(_ids(RemovalKind.VISIT))
    was_moved = Image.id.in_(_ids(RemovalKind.MOVED_IMAGE)) | Image.visit_id.in_(moved_whole)
    sitting_ids = set()
    for visit in db.scalars(
        select(Visit).join(Image).where(visit_goes, was_moved).distinct()
    ).all():
        sitting = Visit(eye=visit.eye, date=visit.date)
        db.add(sitting)
        db.flush()
        its_images = update(Image).where(Image.visit_id == visit.id, was_moved)
        db.execute(its_images.values(visit_id=sitting.id))
        its_pictures = update(FundusPicture).filter_by(visit_id=visit.id)
        moved_along = its_pictures.where(FundusPicture.visit_id.in_(moved_whole))
        db.execute(moved_along.values(visit_id=sitting.id))
        _record(db, "kept moved images", f"visit {sitting.id}, from visit {visit.id}")
        sitting_ids.add(sitting.id)
    return sitting_ids


def _outdate_comparisons(db: Session, subject_ids: Select[int | None]) -> None:
    """Have these subjects' open visits measured and compared again when work next resumes."""
    theirs = select(Visit.id).where(Visit.subject_id.in_(subject_ids))
    still_open = theirs.where(Visit.id.not_in(select(SignOff.visit_id)))
    db.execute(delete(VisitMap).where(VisitMap.visit_id.in_(still_open)))


def outdate_results(db: Session, of_images: ColumnElement[bool], why: str) -> None:
    """Have these images analysed again when work next resumes. A signed-off visit is reopened."""
    signed = select(SignOff).where(SignOff.visit_id.in_(select(Image.visit_id).where(of_images)))
    for sign_off in db.scalars(signed).all():
        _record(db, "reopened a visit", f"visit {sign_off.visit_id}: {why}")
        db.delete(sign_off)
    theirs = StoredAnalysis.image_id.in_(select(Image.id).where(of_images))
    db.execute(update(StoredAnalysis).where(theirs).values(stale=True))


def _ids(kind: RemovalKind) -> Select[int]:
    return select(cast(Removal.key, Integer)).where(Removal.kind == kind)


def _record(db: Session, action: str, about: str) -> None:
    db.add(AuditEntry(actor="aocore", role="background job", action=action, about=about))


def _begin_clean_up(db: Session) -> None:
    # Reports of past imports are tied to no subject, yet can tell of this one.
    db.execute(delete(Job).where(_OF_NO_RECORD, Job.ended_at.is_not(None)))
    _owe(db, "database", "files")


def _owe(db: Session, *steps: str) -> None:
    owed = get_setting(db, _OWED, {})
    put_setting(db, _OWED, owed | dict.fromkeys(steps, secrets.token_hex(4)))


def _strike_off(store: Store, step: str, token: str) -> None:
    with store.write() as db:
        owed = get_setting(db, _OWED, {}).items()
        put_setting(db, _OWED, dict(each for each in owed if each != (step, token)))


def _delete_files(store: Store) -> bool:
    with store.read() as db:
        waiting = "".join(db.scalars(select(Job.arguments).where(IS_IMPORT)))
    uploads = [path for path in store.folder.glob(f"{UPLOADS}/*") if path.name not in waiting]
    leftovers = [*earlier_copies(store.folder), store.folder / BUILDING, *uploads]
    are_gone = [try_to_delete(path) for path in leftovers]
    return store.sweep(wait=False) and all(are_gone)
