"""Making, checking and pruning backups.

A backup is a folder: the database at one moment, every file that it refers to, the ledger and a
manifest. It is built under a name that ends in `.partial`, and the manifest is written last.
"""

import datetime as dt
import hashlib
import json
import shutil
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from filelock import Timeout
from sqlalchemy import select, text

from aocore import __version__
from aocore.errors import InputError, StoreError
from aocore.store.database import DATABASE_NAME, Store
from aocore.store.disk import move, try_to_delete, unused_path, write_whole
from aocore.store.files import DamagedFileError, FileStore
from aocore.store.ledger import Ledger, highest_ids_of, store_id_of
from aocore.store.site import delete_setting, get_setting, put_setting
from aocore.store.tables import Account

BACKUP_LOCK = "backup"
_MANIFEST_NAME = "manifest.json"
_PARTIAL = ".partial"
_PRUNED = ".pruned"
_LAST_GOOD = "last good backup"
_UNFINISHED = "unfinished backup"
# Another store may back up to the same folder, so a younger unfinished backup may be in progress.
_ABANDONED_AFTER_S = 24 * 3600
# Wraps the loop over files, so that a command can show a progress bar.
Track = Callable[[Collection[str]], Iterable[str]]
# For each file that cannot be used, the end of the sentence "The file ...".
Damage = dict[str, str]


@dataclass(frozen=True)
class Manifest:
    """`lost` are files that were damaged in the store itself; `lost_originals` counts the worst."""

    version: str
    database_sha256: str
    files: list[str]
    lost: list[str]
    lost_originals: int = 0
    store_id: str | None = None
    made_at: str = ""
    may_be_pruned: bool = False


@dataclass(frozen=True)
class GoodBackup:
    """A backup that was read back whole, and lacks no original."""

    folder: Path
    made_at: dt.datetime

    def is_within_reach(self) -> bool:
        """Return whether it is still there, and its disk is connected."""
        try:
            return (self.folder / _MANIFEST_NAME).is_file()
        except OSError:
            return False


def make_backup(
    store: Store, parent: Path, track: Track = iter, may_be_pruned: bool = False
) -> tuple[Path, Manifest, Damage]:
    """Write and verify a backup in a new folder under `parent`, while the store is in use.

    Return that folder, its manifest, and the store's own files that could not be copied.
    """
    parent = parent.resolve()
    require_outside(store, parent)
    _require_content(store)
    with store.lock(BACKUP_LOCK):
        _settle(store)
        _delete_abandoned(parent)
        backup = unused_path(parent / f"aocore-{dt.datetime.now():%Y%m%d-%H%M%S}")
        with store.write() as db:
            put_setting(db, _UNFINISHED, str(backup))
        try:
            with _blaming_the_destination(parent):
                manifest, damage = _write(store, _partial(backup), track, may_be_pruned)
        finally:
            is_settled = _settle(store)
        if not is_settled:
            raise StoreError(
                f"The backup is whole and verified, but another program holds {_partial(backup)} "
                "open. It gets its final name when aocore next starts or backs up."
            )
    return backup, manifest, damage


def require_outside(store: Store, parent: Path) -> None:
    if parent.resolve().is_relative_to(store.folder):
        raise InputError("A backup belongs outside the data folder, and best on another disk.")


def last_good_backup(store: Store) -> GoodBackup | None:
    with store.read() as db:
        saved = get_setting(db, _LAST_GOOD)
    if saved is None:
        return None
    return GoodBackup(Path(saved["folder"]), dt.datetime.fromisoformat(saved["at"]))


def settle_unfinished_backup(store: Store) -> bool:
    """Name a backup that was verified, or delete one that was not. Return False if one remains."""
    if _unfinished(store) is None:
        return True
    try:
        with store.lock(BACKUP_LOCK).acquire(blocking=False):
            return _settle(store)
    except Timeout:
        return False


def update_backups_ledgers(store: Store) -> bool:
    """Copy the ledger to the backups within reach, for the day that the data folder is lost.

    Return False while a backup is unfinished.
    """
    if not settle_unfinished_backup(store):
        return False
    with store.read() as db:
        ledger, store_id = Ledger.of_database(db), store_id_of(db)
    if last := last_good_backup(store):
        for backup in backups_with_ledger(last.folder.parent, store_id):
            with suppress(OSError):  # Backups may well be write-protected.
                ledger.add_to(backup)
    return True


def backups_with_ledger(parent: Path, store_id: str | None) -> list[Path]:
    """List the backups in a folder whose ledger tells of this store."""
    return [backup for backup in _listed(parent) if store_id in Ledger.read(backup).removals]


def prune(store: Store, parent: Path, days: int) -> int:
    """Keep the last good backup of each of the newest `days` days. Return how many were deleted.

    Only this store's backups that were made to be pruned are touched.
    """
    with store.read() as db:
        store_id = store_id_of(db)
    made_at = {}
    good_by_day = {}
    for backup in _listed(parent):
        with suppress(InputError):
            manifest = read_manifest(backup)
            if manifest.may_be_pruned and manifest.store_id == store_id:
                made_at[backup] = dt.datetime.fromisoformat(manifest.made_at)
                if not manifest.lost_originals:
                    good_by_day[made_at[backup].date()] = backup
    kept = [good_by_day[day] for day in sorted(good_by_day)[-days:]]
    newest_kept = max((made_at[backup] for backup in kept), default=None)
    pruned = 0
    for backup, at in made_at.items():
        if backup not in kept and newest_kept and at <= newest_kept:
            with suppress(OSError):  # Renamed first, so that half a backup never passes for one.
                move(backup, backup.with_name(backup.name + _PRUNED))
                pruned += 1
    _delete_abandoned(parent)
    return pruned


def read_manifest(backup: Path) -> Manifest:
    try:
        saved = json.loads((backup / _MANIFEST_NAME).read_bytes())
        # A later release may add to it; its database then says that it is too new.
        return Manifest(**{key: saved[key] for key in saved if key in Manifest.__annotations__})
    except PermissionError as error:
        raise InputError(f"{backup} cannot be read: {error.strerror}.") from None
    except OSError, ValueError, TypeError:
        raise InputError(
            f"{backup} is not a whole backup: it has no readable {_MANIFEST_NAME}. "
            "Name the dated folder that `aocore backup create` made."
        ) from None


def require_whole_database(backup: Path, manifest: Manifest) -> None:
    try:
        is_whole = _sha256(backup / DATABASE_NAME) == manifest.database_sha256
    except OSError as error:
        raise StoreError(f"This backup's database cannot be read: {error.strerror}.") from None
    if not is_whole:
        raise StoreError("This backup's database is damaged. Use another backup.")


def verify_backup(backup: Path, track: Track = iter) -> Manifest:
    """Read every byte back. The backup is not opened as a store, so it is never changed."""
    manifest = read_manifest(backup)
    require_whole_database(backup, manifest)
    if damage := copy_files(FileStore(backup / "files"), None, track(manifest.files)):
        raise StoreError(
            f"Of this backup's {len(manifest.files)} files, {describe_damage(damage)}. Use another "
            "backup if there is one. `aocore backup recover` can do without damaged results."
        )
    return manifest


def damaged_files(store: Store, track: Track = iter) -> Damage:
    """Check the database and every file of a store that is in use."""
    _check_database(store)
    with store.lock("files"):
        return copy_files(store.files, None, track(sorted(store.files_in_use())))


def mend(store: Store, backup: Path, track: Track = iter) -> tuple[int, Damage]:
    """Replace a store's damaged files from a backup. Return how many, and the damage left."""
    read_manifest(backup)
    damage = damaged_files(store, track)
    with store.write():
        left = copy_files(FileStore(backup / "files"), store.files, damage)
    return len(damage) - len(left), {sha256: damage[sha256] for sha256 in left}


def copy_files(source: FileStore, target: FileStore | None, hashes: Iterable[str]) -> Damage:
    """Copy the files that can be read whole, or with no target only read them. Return the rest."""
    damage = {}
    for sha256 in hashes:
        try:
            data = source.read(sha256)
        except DamagedFileError as error:
            damage[sha256] = error.cause
        else:
            if target is not None:
                target.put(data)
    return damage


def describe_damage(damage: Damage) -> str:
    """Count files by cause, as in "2 are missing and 1 is damaged"."""
    causes = list(damage.values())
    counts = {cause: causes.count(cause) for cause in sorted(set(causes))}
    return " and ".join(
        f"{count} {cause if count == 1 else cause.replace('is ', 'are ', 1)}"
        for cause, count in counts.items()
    )


def _write(
    store: Store, partial: Path, track: Track, may_be_pruned: bool
) -> tuple[Manifest, Damage]:
    partial.mkdir(mode=0o700, parents=True)
    made_at = dt.datetime.now().astimezone().isoformat()
    with store.lock("files"), closing(Store(partial)) as copy:
        _require_space(store, partial)
        store.copy_database(partial / DATABASE_NAME)
        _check_database(copy)
        wanted, originals = copy.files_in_use(), copy.files_in_use(originals_only=True)
        with copy.read() as db:
            ledger, store_id = Ledger.of_database(db), store_id_of(db)
        damage = copy_files(store.files, copy.files, track(sorted(wanted)))
    manifest = Manifest(
        version=__version__,
        database_sha256=_sha256(partial / DATABASE_NAME),
        files=sorted(wanted - damage.keys()),
        lost=sorted(damage),
        lost_originals=len(originals & damage.keys()),
        store_id=store_id,
        made_at=made_at,
        may_be_pruned=may_be_pruned,
    )
    if spoilt := copy_files(copy.files, None, track(manifest.files)):
        raise StoreError(
            f"The backup did not read back as it was written: {describe_damage(spoilt)}. "
            f"The disk of {partial.parent} may be failing."
        )
    ledger.joined(Ledger.read(store.folder)).add_to(partial)
    write_whole(partial / _MANIFEST_NAME, json.dumps(asdict(manifest), indent=1).encode())
    return manifest, damage


def _settle(store: Store) -> bool:
    backup = _unfinished(store)
    if backup is None:
        return True
    manifest = None
    try:
        if (_partial(backup) / _MANIFEST_NAME).exists():
            move(_partial(backup), backup)
        elif _partial(backup).exists() and not try_to_delete(_partial(backup)):
            return False
    except OSError:
        return False
    with suppress(InputError):
        manifest = read_manifest(backup)
    with store.write() as db:
        delete_setting(db, _UNFINISHED)
        if manifest and not manifest.lost_originals:
            put_setting(db, _LAST_GOOD, {"folder": str(backup), "at": manifest.made_at})
    return True


def _unfinished(store: Store) -> Path | None:
    with store.read() as db:
        backup = get_setting(db, _UNFINISHED)
    return backup and Path(backup)


def _partial(backup: Path) -> Path:
    return backup.with_name(backup.name + _PARTIAL)


def _listed(parent: Path, ending: str = "") -> list[Path]:
    """List a folder's backups, oldest first; with an ending, the unfinished or the pruned."""
    try:
        found = parent.glob(f"aocore-{'[0-9]' * 8}-{'[0-9]' * 6}*")
        return sorted(path for path in found if path.suffix == ending)
    except OSError:
        return []


def _delete_abandoned(parent: Path) -> None:
    for pruned in _listed(parent, _PRUNED):
        try_to_delete(pruned)
    for partial in _listed(parent, _PARTIAL):
        with suppress(OSError):
            is_old = time.time() - partial.stat().st_mtime > _ABANDONED_AFTER_S
            if is_old and not (partial / _MANIFEST_NAME).exists():
                try_to_delete(partial)


def _require_content(store: Store) -> None:
    with store.read() as db:
        if not highest_ids_of(db) and db.scalar(select(Account.name).limit(1)) is None:
            raise StoreError(
                f"The data folder {store.folder} has never held an image, a subject or an account, "
                "so no backup was made. Run this as the system user that runs aocore, or set "
                "AOCORE_DATA to its data folder."
            )


def _require_space(store: Store, partial: Path) -> None:
    needed_bytes = 0
    for path in (store.folder / DATABASE_NAME, *map(store.files.path, store.files_in_use())):
        with suppress(OSError):
            needed_bytes += path.stat().st_size
    free_bytes = shutil.disk_usage(partial).free
    if needed_bytes > free_bytes:
        raise StoreError(
            f"The backup needs {needed_bytes / 1e6:,.0f} MB, but the disk of {partial.parent} has "
            f"{free_bytes / 1e6:,.0f} MB free."
        )


@contextmanager
def _blaming_the_destination(parent: Path) -> Iterator[None]:
    """Report a file error as the destination's. The store's own files raise none."""
    try:
        yield
    except OSError as error:
        raise StoreError(f"{parent} cannot be written to: {error.strerror}.") from None


def _check_database(store: Store) -> None:
    with store.read() as db:
        if db.scalar(text("PRAGMA integrity_check")) != "ok":
            raise StoreError("The database is damaged. Recover it with: aocore backup recover")


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
