"""The data folder, and transactions on it."""

import hashlib
import os
import sqlite3
import threading
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from filelock import AcquireReturnProxy, FileLock, Timeout
from platformdirs import user_data_path
from sqlalchemy import URL, Column, create_engine, delete, event, insert, select
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

from aocore.errors import StoreError
from aocore.store.disk import try_to_delete
from aocore.store.files import DISK_FULL_ERRORS, FileStore, holds_packed_arrays
from aocore.store.ledger import Ledger, highest_ids_of
from aocore.store.tables import StoredFile, whole_schema
from aocore.store.upkeep_tables import KnownFile

DATABASE_NAME = "aocore.sqlite"
MIGRATION_BACKUPS = "before-migration"
# The files in these columns can be computed again. Every other stored file is an original.
COMPUTED_FILE_COLUMNS = ("results_file", "restoration_file", "preview_file")
_LOCK_WAIT_S = 60
_LOCK_POLL_S = 0.005
_READER_WAIT_S = 2
_DISK_FULL = "The disk is full, so this was not saved. Free some space and try again."
_DAMAGED = "The database is damaged. Recover it with: aocore backup recover"
_BUSY = "The data folder has been busy for a minute, so this was not saved. Try again."
_SQLITE_FAULTS = {
    sqlite3.SQLITE_BUSY: _BUSY,
    sqlite3.SQLITE_FULL: _DISK_FULL,
    sqlite3.SQLITE_IOERR: "The data folder's disk is full or failing, so this was not saved.",
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_NOTADB: _DAMAGED,
    sqlite3.SQLITE_CANTOPEN: (
        "The database cannot be opened. Check that its disk is connected, and that this system "
        "user may read and write the data folder."
    ),
    sqlite3.SQLITE_READONLY: "The data folder is read-only, so this was not saved.",
}


def data_folder() -> Path:
    return Path(os.environ.get("AOCORE_DATA") or user_data_path("aocore", appauthor=False))


class _Lock(FileLock):
    """A file lock that names the cause when its folder cannot be written to."""

    def acquire(self, *arguments: Any, **options: Any) -> AcquireReturnProxy:
        try:
            return super().acquire(*arguments, **options)
        except Timeout:
            raise
        except OSError as error:
            folder = Path(self.lock_file).parent.parent
            raise StoreError(
                f"The data folder {folder} cannot be written to ({error.strerror})."
            ) from None


class Store:
    """One data folder. Threads may share it; each process opens its own.

    Its connections close when nothing refers to it any more, or sooner by `close`.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.files = FileStore(folder / "files")
        self.engine = create_engine(
            URL.create("sqlite", database=str(folder / DATABASE_NAME)),
            hide_parameters=True,  # Errors would otherwise quote patients' values.
            connect_args={"timeout": _LOCK_WAIT_S, "isolation_level": None},
            max_overflow=-1,
        )
        # Nothing in the engine may refer to the store, or the store would never be collected.
        event.listen(self.engine, "connect", partial(_configure, folder))
        weakref.finalize(self, self.engine.dispose)
        self._thread = threading.local()
        self._threads_turn = threading.Lock()
        self._ids_in_ledger: dict[str, int] | None = None

    def copy_database(self, target: Path) -> None:
        """Copy one moment of the database while others go on writing to it."""
        with (
            reporting_faults(),
            closing(sqlite3.connect(self.folder / DATABASE_NAME)) as source,
            closing(sqlite3.connect(target)) as copy,
        ):
            source.backup(copy)

    def close(self) -> None:
        self.engine.dispose()

    def lock(self, name: str) -> FileLock:
        """Return a lock between processes, which the system frees when its holder dies."""
        # The data folder keeps others out. This mode lets its owner use a lock that root made.
        return _Lock(self.folder / "locks" / f"{name}.lock", mode=0o666, thread_local=False)

    @contextmanager
    def sole_writer(self) -> Iterator[None]:
        """Keep every other connection from writing or checkpointing.

        SQLite's own lock ends before the checkpoint that follows a commit, and up to version 3.51.2
        a write during a checkpoint can corrupt the database (sqlite.org/wal.html#walresetbug).
        """
        with ExitStack() as held:
            # Threads queue here, so that only one of them at a time polls the file.
            if not self._threads_turn.acquire(timeout=_LOCK_WAIT_S):
                raise StoreError(_BUSY)
            held.callback(self._threads_turn.release)
            try:
                held.enter_context(self.lock("write").acquire(_LOCK_WAIT_S, _LOCK_POLL_S))
            except Timeout:
                raise StoreError(_BUSY) from None
            yield

    @contextmanager
    def read(self) -> Iterator[Session]:
        """Open a consistent view that blocks nobody. Inside a write, it is that write."""
        if self._writing is not None:
            yield self._writing
            return
        with self._transaction("PRAGMA query_only = ON", "BEGIN") as db:
            yield db

    @contextmanager
    def write(self) -> Iterator[Session]:
        """Open a transaction, saved whole or not at all. Writers take turns, so keep it short."""
        if self._writing is not None:
            yield self._writing
            return
        # A deferred transaction that reads first would fail, not wait, if another wrote meanwhile.
        opening = ("PRAGMA query_only = OFF", "BEGIN IMMEDIATE")
        with self.sole_writer(), self._transaction(*opening) as db:
            self._require_same_database(db)
            self._thread.writing, self._thread.unsaved_marks = db, []
            try:
                yield db
                self._commit(db)
            finally:
                self._thread.writing = None

    def put_file(self, data: bytes) -> str:
        """Store a file, inside the write that records its hash, so that no sweep comes between."""
        if self._writing is None:
            raise RuntimeError("A file is stored inside the write() that refers to it.")
        sha256 = hashlib.sha256(data).hexdigest()
        if mark := self.files.mark_unsaved(sha256):
            self._thread.unsaved_marks.append(mark)
        self._writing.connection().execute(
            insert(KnownFile).prefix_with("OR IGNORE"), {"sha256": sha256}
        )
        return self.files.put(data)

    def files_in_use(self, originals_only: bool = False) -> set[str]:
        with self.read() as db:
            return {
                sha256
                for column in stored_file_columns()
                if not (originals_only and column.name in COMPUTED_FILE_COLUMNS)
                for sha256 in db.scalars(select(column).where(column.is_not(None)))
            }

    def stray_originals(self) -> list[Path]:
        """List the originals that this database never stored, as when it is an older copy."""
        with self.write() as db:
            known = self.files_in_use() | set(db.scalars(select(KnownFile.sha256)))
            return [path for path in self.files if path.name not in known and not _is_scrap(path)]

    def sweep(self, wait: bool = True) -> bool:
        """Delete the files that this database no longer needs. Return whether all of them went.

        Stray originals stay. During a backup, wait or leave everything be.
        """
        try:
            held = self.lock("files").acquire(blocking=wait)
        except Timeout:
            return False
        with held, self.write() as db:
            in_use = self.files_in_use()
            released = set(db.scalars(select(KnownFile.sha256))) - in_use
            unneeded = [
                path
                for path in self.files
                if path.name not in in_use and (path.name in released or _is_scrap(path))
            ]
            stuck: set[str] = set()
            for path in sorted(unneeded):  # A file goes before the mark that says it may.
                if path.stem in stuck or not try_to_delete(path):
                    stuck.add(path.stem)
            for sha256 in released - stuck:
                db.execute(delete(KnownFile).filter_by(sha256=sha256))
            return not stuck

    def compact(self) -> bool:
        """Rewrite the database and empty its log, so that no deleted row stays in either.

        Return False if a reader kept the log from being emptied.
        """
        path = self.folder / DATABASE_NAME
        with (
            self.sole_writer(),
            reporting_faults(),
            closing(sqlite3.connect(path, timeout=_READER_WAIT_S)) as connection,
        ):
            connection.execute("PRAGMA secure_delete = ON")
            connection.execute("VACUUM")
            is_busy, *_ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
            return not is_busy

    def _commit(self, db: Session) -> None:
        """Commit, and then copy any new id or removal to the ledger."""
        db.flush()
        highest_ids = highest_ids_of(db)
        ledger = Ledger.of_database(db) if highest_ids != self._ids_in_ledger else None
        db.commit()
        with suppress(OSError):  # The change is saved, and the next write tries again.
            if ledger:
                ledger.add_to(self.folder)
                self._ids_in_ledger = highest_ids
        for mark in self._thread.unsaved_marks:
            try_to_delete(mark)

    def _require_same_database(self, db: Session) -> None:
        if db.connection().info["file"] != _database_file_number(self.folder):
            raise StoreError(
                "The database was replaced or removed while this was running, so this was not "
                "saved. Start aocore again."
            )

    @property
    def _writing(self) -> Session | None:
        return getattr(self._thread, "writing", None)

    @contextmanager
    def _transaction(self, *opening: str) -> Iterator[Session]:
        with reporting_faults(), Session(self.engine, expire_on_commit=False) as db:
            for statement in opening:
                db.connection().exec_driver_sql(statement)
            yield db


@contextmanager
def reporting_faults() -> Iterator[None]:
    """Turn a full disk or a damaged database into a message for the user."""
    try:
        yield
    except (DBAPIError, sqlite3.Error) as error:
        code = getattr(getattr(error, "orig", error), "sqlite_errorcode", 0) & 0xFF
        if code in _SQLITE_FAULTS:
            raise StoreError(_SQLITE_FAULTS[code]) from None
        raise
    except OSError as error:
        if error.errno in DISK_FULL_ERRORS:
            raise StoreError(_DISK_FULL) from None
        raise


def stored_file_columns() -> list[Column[str]]:
    tables = whole_schema().tables.values()
    return [c for table in tables for c in table.columns if isinstance(c.type, StoredFile)]


def _configure(folder: Path, connection: sqlite3.Connection, record: Any) -> None:
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA secure_delete = ON")
    record.info["file"] = _database_file_number(folder)


def _database_file_number(folder: Path) -> int | None:
    try:
        return (folder / DATABASE_NAME).stat().st_ino
    except OSError:
        return None


def _is_scrap(path: Path) -> bool:
    """Return whether a file that no row refers to is unfinished, unsaved or merely computed."""
    return bool(path.suffix) or path.with_suffix(".unsaved").exists() or holds_packed_arrays(path)
