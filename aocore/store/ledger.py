"""The ledger: the facts that must hold even when the database goes back in time.

It is a small file beside the database, and in each backup. It lists the highest ids that were given
and the records that were erased, by number alone. Ledgers only grow, so any two can be joined.
"""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from sqlalchemy import select, text
from sqlalchemy.orm import Session

from aocore.store.disk import write_whole
from aocore.store.upkeep_tables import Removal

LEDGER_NAME = "ledger.json"
ERASABLE_TABLES = ("subjects", "visits", "images", "fundus_pictures")
_COUNTED_TABLES = (*ERASABLE_TABLES, "removals")


@dataclass(frozen=True)
class Ledger:
    """`removals` are (kind, key) pairs by store, since S0001 of another store is someone else."""

    highest_ids: dict[str, int] = field(default_factory=dict)
    removals: dict[str, set[tuple[str, str]]] = field(default_factory=dict)

    @classmethod
    def of_database(cls, db: Session) -> Self:
        highest_ids, store_id = highest_ids_of(db), store_id_of(db)
        removals = set()
        if "removals" in highest_ids:
            removals = {(kind, key) for kind, key in db.execute(select(Removal.kind, Removal.key))}
        return cls(highest_ids, {store_id: removals} if store_id else {})

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Read a folder's ledger. A missing or damaged one is empty, and is written anew."""
        try:
            saved = json.loads((folder / LEDGER_NAME).read_bytes())
            return cls(
                {table: int(highest) for table, highest in saved["highest_ids"].items()},
                {
                    store_id: {(kind, key) for kind, key in pairs}
                    for store_id, pairs in saved["removals"].items()
                },
            )
        except OSError, ValueError, LookupError, TypeError, AttributeError:
            return cls()

    def joined(self, other: Ledger) -> Ledger:
        return Ledger(
            {
                table: max(self.highest_ids.get(table, 0), other.highest_ids.get(table, 0))
                for table in self.highest_ids | other.highest_ids
            },
            {
                store_id: self.removals.get(store_id, set()) | other.removals.get(store_id, set())
                for store_id in self.removals | other.removals
            },
        )

    def add_to(self, folder: Path) -> None:
        """Join this ledger to the one in a folder."""
        before = Ledger.read(folder)
        after = before.joined(self)
        if after != before:
            removals = {store_id: sorted(pairs) for store_id, pairs in after.removals.items()}
            saved = {"highest_ids": after.highest_ids, "removals": removals}
            write_whole(folder / LEDGER_NAME, json.dumps(saved).encode())


def highest_ids_of(db: Session) -> dict[str, int]:
    """Return the highest id that each counted table has ever given."""
    counters = db.execute(text("SELECT name, seq FROM sqlite_sequence"))
    return {table: highest for table, highest in counters if table in _COUNTED_TABLES}


def raise_highest_ids(db: Session, highest_ids: dict[str, int]) -> None:
    """Make each table's next id higher than the given one."""
    now = highest_ids_of(db)
    for table, highest in highest_ids.items():
        if highest > now.get(table, 0):
            row = {"table": table, "highest": highest}
            db.execute(text("DELETE FROM sqlite_sequence WHERE name = :table"), row)
            db.execute(text("INSERT INTO sqlite_sequence VALUES (:table, :highest)"), row)


def store_id_of(db: Session) -> str | None:
    """Return what tells a store, and all its backups, from any other. An unused one has none.

    It comes from the first audit entry, which never changes, and which every backup holds.
    """
    first = db.scalar(text("SELECT at || actor FROM audit ORDER BY id LIMIT 1"))
    return first and hashlib.sha256(first.encode()).hexdigest()[:16]
