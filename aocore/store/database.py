"""The data folder, and transactions on it."""

import errno
import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from platformdirs import user_data_path
from sqlalchemy import URL, create_engine, event, select
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

from aocore.errors import StoreError
from aocore.store.files import FileStore
from aocore.store.tables import StoredFile, whole_schema

DATABASE_NAME = "aocore.sqlite"
MIGRATION_BACKUPS = "before-migration"
_LOCK_WAIT_S = 60
_DISK_FULL = "The disk is full, so this was not saved. Free some space and try again."
_DAMAGED = "The database is damaged. Recover it with: aocore backup recover"
_SQLITE_FAULTS = {
    sqlite3.SQLITE_FULL: _DISK_FULL,
    sqlite3.SQLITE_IOERR: "The data folder's disk is full or failing, so this was not saved.",
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_NOTADB: _DAMAGED,
    sqlite3.SQLITE_CANTOPEN: "The data folder cannot be opened. Check that its disk is connected.",
    sqlite3.SQLITE_READONLY: "The data folder is read-only, so this was not saved.",
}


def data_folder() -> Path:
    return Path(os.environ.get("AOCORE_DATA") or user_data_path("aocore", appauthor=False))


class Store:
    """One data folder. Threads may share it; each process opens its own."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.files = FileStore(folder / "files")
        self.engine = create_engine(
            URL.create("sqlite", database=str(folder / DATABASE_NAME)),
            hide_parameters=True,  # Errors would otherwise quote patients' values.
            connect_args={"timeout": _LOCK_WAIT_S, "isolation_level": None},
            max_overflow=-1,
        )
        event.listen(self.engine, "connect", _configure)
        self._thread = threading.local()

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
        """A lock between processes, which the system frees when its holder dies."""
        return FileLock(self.folder / "locks" / f"{name}.lock", thread_local=False)

    @contextmanager
    def read(self) -> Iterator[Session]:
        """A consistent view that blocks nobody. Inside a write, it is that write."""
        if self._writing is not None:
            yield self._writing
            return
        with self._transaction("PRAGMA query_only = ON", "BEGIN") as db:
            yield db

    @contextmanager
    def write(self) -> Iterator[Session]:
        """All or nothing. Writers take turns, so keep computation outside."""
        if self._writing is not None:
            yield self._writing
            return
        # A deferred transaction that reads first would fail, not wait, if another wrote meanwhile.
        with self._transaction("PRAGMA query_only = OFF", "BEGIN IMMEDIATE") as db:
            self._thread.writing = db
            try:
                yield db
                db.commit()
            finally:
                self._thread.writing = None

    def put_file(self, data: bytes) -> str:
        """Store a file, inside the write that records its hash, so that no sweep comes between."""
        if self._writing is None:
            raise RuntimeError("A file is stored inside the write() that refers to it.")
        return self.files.put(data)

    def files_in_use(self) -> set[str]:
        with self.read() as db:
            return {
                sha256
                for table in whole_schema().tables.values()
                for column in table.columns
                if isinstance(column.type, StoredFile)
                for sha256 in db.scalars(select(column).where(column.is_not(None)))
            }

    def sweep(self, wait: bool = True) -> None:
        """Delete the files that no row refers to. During a backup, wait or leave them be."""
        with suppress(Timeout), self.lock("files").acquire(blocking=wait), self.write():
            in_use = self.files_in_use()
            for path in self.files:
                if path.name not in in_use:
                    path.unlink()

    def scrub(self) -> None:
        """Leave no trace of deleted rows, in files, the database's log or its earlier copies."""
        self.sweep()
        for copy in self.folder.glob(f"{MIGRATION_BACKUPS}/*"):
            copy.unlink()
        with reporting_faults(), self.engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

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
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise StoreError(_DISK_FULL) from None
        raise


def _configure(connection: sqlite3.Connection, _: Any) -> None:
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA secure_delete = ON")
