"""Returning the data folder to a backup, without undoing what must never be undone."""

import shutil
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import Timeout
from sqlalchemy import delete, select

from aocore.errors import StoreError
from aocore.store import backup as backups
from aocore.store.database import (
    COMPUTED_FILE_COLUMNS,
    DATABASE_NAME,
    Store,
    reporting_faults,
    stored_file_columns,
)
from aocore.store.erasure import (
    ERASURE_LOCK,
    catch_up_with_ledger,
    finish_erasures,
    outdate_results,
)
from aocore.store.files import FileStore
from aocore.store.ledger import (
    ERASABLE_TABLES,
    Ledger,
    highest_ids_of,
    raise_highest_ids,
    store_id_of,
)
from aocore.store.opening import open_store
from aocore.store.swap import BUILDING, RECOVERY_LOCK, discard_unfinished, swap_in
from aocore.store.tables import Account, Image, Job, Login

BACKUP_JOB = "make-backup"
# With the data folder lost, nothing says how many codes were given after the last backup.
SKIPPED_IDS = 10_000


@dataclass(frozen=True)
class Recovery:
    """What a recovery did beside copying.

    `repeated` names what was erased or removed again. `aside` holds the folder's former content.
    `knew_the_store` is false if the folder could not tell what had happened since the backup.
    """

    aside: Path | None
    repeated: list[str]
    knew_the_store: bool
    results_to_compute: int
    lost_originals: int


def recover(
    backup: Path, folder: Path, track: backups.Track = iter, allow_damaged: bool = False
) -> Recovery:
    """Make the data folder what the backup holds, less all that has been erased since."""
    folder = folder.resolve()
    present_store_id, accounts = _present_accounts(folder)
    manifest = backups.read_manifest(backup)
    backups.require_whole_database(backup, manifest)
    if backup.resolve().is_relative_to(folder):
        raise StoreError("The backup lies in the data folder. Move it out, and try again.")
    with _building(folder) as building:
        shutil.copyfile(backup / DATABASE_NAME, building / DATABASE_NAME)
        with closing(open_store(building)) as store:  # Refuses a backup from a newer release.
            with store.write() as db:
                store_id = store_id_of(db)
                db.execute(delete(Login))
                db.execute(delete(Job).filter_by(kind=BACKUP_JOB))
                # An old password or role, or the lack of any login, must not come back.
                for account in accounts if present_store_id == store_id else []:
                    db.merge(account)
            knew_the_store = store_id is None or store_id in Ledger.read(folder).removals
            for source in (folder, backup, *backups.backups_with_ledger(backup.parent, store_id)):
                Ledger.read(source).add_to(building)
            repeated = catch_up_with_ledger(store)
            if not knew_the_store:
                _skip_ids(store)
            finish_erasures(store)
            results, originals = _copy_files(backup, folder, store, track, allow_damaged, manifest)
        return Recovery(swap_in(folder), repeated, knew_the_store, results, originals)


def outdate_damaged_results(store: Store, hashes: Collection[str]) -> int:
    """Have each image that has one of these computed files analysed again. Return how many."""
    with store.write() as db:
        image_ids = {
            image_id
            for column in stored_file_columns()
            if column.name in COMPUTED_FILE_COLUMNS
            for image_id, sha256 in db.execute(select(column.table.c.image_id, column))
            if sha256 in hashes
        }
        for image_id in image_ids:
            outdate_results(db, Image.id == image_id, "a stored result was damaged")
        return len(image_ids)


def _present_accounts(folder: Path) -> tuple[str | None, list[Account]]:
    """Return the present store's id and accounts. Opening it also brings its ledger up to date."""
    with (
        suppress(StoreError),  # Damaged or lost, which is why it is being recovered.
        closing(open_store(folder, create=False)) as store,
        store.read() as db,
    ):
        return store_id_of(db), list(db.scalars(select(Account)))
    return None, []


def _skip_ids(store: Store) -> None:
    with store.write() as db:
        now = highest_ids_of(db)
        raise_highest_ids(db, {table: now.get(table, 0) + SKIPPED_IDS for table in ERASABLE_TABLES})


def _copy_files(
    backup: Path,
    folder: Path,
    store: Store,
    track: backups.Track,
    allow_damaged: bool,
    manifest: backups.Manifest,
) -> tuple[int, int]:
    """Copy the files that the store needs. Count the results to compute, and the lost originals."""
    wanted, originals = store.files_in_use(), store.files_in_use(originals_only=True)
    damage = backups.copy_files(FileStore(backup / "files"), store.files, track(sorted(wanted)))
    spoilt = {key: damage[key] for key in (originals & damage.keys()) - {*manifest.lost}}
    if spoilt and not allow_damaged:
        raise StoreError(
            f"Of this backup's original images, {backups.describe_damage(spoilt)}. Nothing was "
            "recovered. Use another backup, or recover all the rest with --allow-damaged."
        )
    lost = backups.copy_files(FileStore(folder / "files"), store.files, damage)
    return outdate_damaged_results(store, lost), len(originals & lost.keys())


@contextmanager
def _building(folder: Path) -> Iterator[Path]:
    """Keep everyone else out of the data folder, and yield a folder to build the new store in."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)
        with reporting_faults(), _alone(folder):
            discard_unfinished(folder)
            (folder / BUILDING).mkdir()
            try:
                yield folder / BUILDING
            finally:
                discard_unfinished(folder)
    except OSError as error:
        raise StoreError(f"{folder} cannot be written to: {error.strerror}.") from None


@contextmanager
def _alone(folder: Path) -> Iterator[None]:
    names = {path.stem for path in folder.glob("locks/*.lock")}
    with ExitStack() as held, closing(Store(folder)) as store:
        try:
            for name in names | {RECOVERY_LOCK, ERASURE_LOCK, "write"}:
                held.enter_context(store.lock(name).acquire(blocking=False))
        except Timeout:
            raise StoreError(
                "The data folder is in use. Stop the server, then try again."
            ) from None
        yield
