"""Backups. One is a folder: the database at one moment, every file it refers to, and a manifest."""

import datetime as dt
import hashlib
import json
import os
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from filelock import Timeout
from sqlalchemy import delete, text

from aocore import __version__
from aocore.errors import InputError, StoreError
from aocore.store.database import DATABASE_NAME, Store, reporting_faults
from aocore.store.files import FileStore
from aocore.store.opening import open_store
from aocore.store.tables import Login

_MANIFEST_NAME = "manifest.json"
# Wraps the loop over files, so that a command can show a progress bar.
Track = Callable[[Collection[str]], Iterable[str]]


@dataclass(frozen=True)
class Manifest:
    """`lost` are files that were damaged or missing in the store itself."""

    version: str
    database_sha256: str
    files: list[str]
    lost: list[str]


def make_backup(store: Store, parent: Path, track: Track = iter) -> tuple[Path, Manifest]:
    """Write and verify a backup in a new folder under `parent`, while the store is in use."""
    if parent.resolve().is_relative_to(store.folder):
        raise InputError("A backup belongs outside the data folder, and best on another disk.")
    backup = _unused(parent / f"aocore-{_now()}")
    with _staging(backup.with_name(f"{backup.name}.partial")) as partial:
        with store.lock("files"), closing(Store(partial)) as copy:
            store.copy_database(partial / DATABASE_NAME)
            _check_database(copy)
            wanted = sorted(copy.files_in_use())
            lost = _copy_files(store.files, copy.files, track(wanted))
        manifest = Manifest(
            __version__, _sha256(partial / DATABASE_NAME), sorted({*wanted} - {*lost}), lost
        )
        with (partial / _MANIFEST_NAME).open("w") as file:
            json.dump(asdict(manifest), file, indent=1)
            file.flush()
            os.fsync(file.fileno())
        verify_backup(partial, track)
        partial.rename(backup)
    return backup, manifest


def verify_backup(backup: Path, track: Track = iter) -> Manifest:
    """Read every byte back. The backup is not opened as a store, so it is never changed."""
    manifest = _manifest(backup)
    database = backup / DATABASE_NAME
    if not database.is_file() or _sha256(database) != manifest.database_sha256:
        raise StoreError("This backup's database is damaged or missing. Use another backup.")
    if damaged := _damaged(FileStore(backup / "files"), track(manifest.files)):
        raise StoreError(
            f"{len(damaged)} of this backup's {len(manifest.files)} files are damaged or missing. "
            "Use another backup."
        )
    return manifest


def damaged_files(store: Store, track: Track = iter) -> list[str]:
    """Check a store in use."""
    _check_database(store)
    with store.lock("files"):
        return _damaged(store.files, track(sorted(store.files_in_use())))


def mend(store: Store, backup: Path, track: Track = iter) -> tuple[int, int]:
    """Replace a store's damaged files from a backup. Counts those mended, and those it lacks."""
    _manifest(backup)
    damaged = damaged_files(store, track)
    with store.write():
        left = _copy_files(FileStore(backup / "files"), store.files, damaged)
    return len(damaged) - len(left), len(left)


def recover(backup: Path, folder: Path, track: Track = iter) -> Path | None:
    """Make the data folder what the backup holds. Returns where its former content was put."""
    manifest = verify_backup(backup, track)
    with _alone(folder), _staging(folder / "recovering") as staged:
        shutil.copyfile(backup / DATABASE_NAME, staged / DATABASE_NAME)
        with closing(open_store(staged)) as store:  # Refuses a backup from a newer release.
            with store.write() as db:
                db.execute(delete(Login))
            if _copy_files(FileStore(backup / "files"), store.files, track(manifest.files)):
                raise StoreError("The backup changed while it was read. Nothing was recovered.")
        former = [*folder.glob(f"{DATABASE_NAME}*"), *folder.glob("files")]
        aside = _unused(folder / f"replaced-{_now()}") if former else None
        if aside:
            aside.mkdir()
            for path in former:
                path.rename(aside / path.name)
        # The database goes last: a folder with files and no database is refused, not emptied.
        for path in (*staged.glob("files"), staged / DATABASE_NAME):
            path.rename(folder / path.name)
        folder.chmod(0o700)
    return aside


@contextmanager
def _alone(folder: Path) -> Iterator[None]:
    with ExitStack() as held, closing(Store(folder)) as store:
        try:
            for path in folder.glob("locks/*.lock"):
                held.enter_context(store.lock(path.stem).acquire(blocking=False))
        except Timeout:
            raise StoreError(
                "The data folder is in use. Stop the server, then try again."
            ) from None
        yield


@contextmanager
def _staging(folder: Path) -> Iterator[Path]:
    """A folder to build in. Whatever is still there at the end is unfinished, and goes."""
    shutil.rmtree(folder, ignore_errors=True)
    try:
        with reporting_faults():
            folder.mkdir(mode=0o700, parents=True)
            yield folder
    except OSError as error:
        raise StoreError(f"{folder.parent} cannot be written to: {error.strerror}.") from None
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _manifest(backup: Path) -> Manifest:
    try:
        return Manifest(**json.loads((backup / _MANIFEST_NAME).read_bytes()))
    except (OSError, ValueError, TypeError):
        raise InputError(
            f"{backup} is not a whole backup: it has no readable {_MANIFEST_NAME}. "
            "Name the dated folder that `aocore backup create` made."
        ) from None


def _check_database(store: Store) -> None:
    with store.read() as db:
        if db.scalar(text("PRAGMA integrity_check")) != "ok":
            raise StoreError("The database is damaged. Recover it with: aocore backup recover")


def _damaged(files: FileStore, hashes: Iterable[str]) -> list[str]:
    return _copy_files(files, None, hashes)


def _copy_files(source: FileStore, target: FileStore | None, hashes: Iterable[str]) -> list[str]:
    """Copy what can be read whole, and list what cannot."""
    damaged = []
    for sha256 in hashes:
        try:
            data = source.read(sha256)
        except StoreError:
            damaged.append(sha256)
        else:
            if target is not None:
                target.put(data)
    return damaged


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _now() -> str:
    return f"{dt.datetime.now():%Y%m%d-%H%M%S}"


def _unused(path: Path) -> Path:
    return _unused(path.with_name(f"{path.name}+")) if path.exists() else path
