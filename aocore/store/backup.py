"""Backups. A backup is itself a data folder: the database and every file it refers to."""

import sqlite3
from contextlib import closing
from pathlib import Path

from aocore.store.database import DATABASE_NAME, Store, reporting_faults


def copy_database(store: Store, target: Path) -> None:
    """Copy one moment of the database while others go on writing to it."""
    with (
        reporting_faults(),
        closing(sqlite3.connect(store.folder / DATABASE_NAME)) as source,
        closing(sqlite3.connect(target)) as copy,
    ):
        source.backup(copy)
