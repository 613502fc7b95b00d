"""Bringing a store up to this release's schema, by the Alembic revisions in db/."""

from typing import Any

from sqlalchemy import Connection, Table, inspect, text

from aocore.errors import StoreError
from aocore.settings import BUNDLE_DIR
from aocore.store.database import MIGRATION_BACKUPS, Store, reporting_faults
from aocore.store.tables import whole_schema

_DB_DIR = BUNDLE_DIR / "db"
# Merging subjects or visits re-points rows at these, which changes nothing that was recorded.
_MERGEABLE = ("subjects", "visits")


def migrate(store: Store) -> None:
    revisions, found = _revisions(), _revision_of(store)
    if found == revisions[-1]:
        return
    if found is not None and found not in revisions:
        raise StoreError(
            "This data folder was written by a newer release of aocore, and has been left "
            "untouched. Install that release or a later one."
        )
    if found is None and any(store.files):
        raise StoreError(
            "The data folder holds images but has lost its database. "
            "Recover it with: aocore backup recover"
        )
    with store.lock("migration"), reporting_faults():
        if _revision_of(store) != found:
            return  # Another process got here first.
        if found is not None:
            (store.folder / MIGRATION_BACKUPS).mkdir(exist_ok=True)
            store.copy_database(store.folder / MIGRATION_BACKUPS / f"{found}.sqlite")
        _upgrade(store, "head")


def _revisions() -> list[str]:
    """List the revisions by their numbers, so that the usual start need not import Alembic."""
    return sorted(path.name.partition("_")[0] for path in _DB_DIR.glob("versions/*.py"))


def _revision_of(store: Store) -> str | None:
    with store.read() as db:
        if not inspect(db.connection()).has_table("alembic_version"):
            return None
        return db.scalar(text("SELECT version_num FROM alembic_version"))


def _config(connection: Connection) -> Any:
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_DB_DIR).replace("%", "%%"))
    return config


def _upgrade(store: Store, revision: str) -> None:
    from alembic import command

    with store.sole_writer(), store.engine.connect() as connection:
        # SQLite alters a table by dropping it, which must not cascade.
        for statement in ("query_only = OFF", "journal_mode = WAL", "foreign_keys = OFF"):
            connection.exec_driver_sql(f"PRAGMA {statement}")
        connection.exec_driver_sql("BEGIN IMMEDIATE")
        command.upgrade(_config(connection), revision)
        for table in whole_schema().tables.values():
            if table.info.get("append_only") and inspect(connection).has_table(table.name):
                _forbid_changes(connection, table)
        connection.commit()
    store.close()


def _forbid_changes(connection: Connection, table: Table) -> None:
    """Let rows be added, and go when their owner is erased, and nothing else."""
    quote = connection.dialect.identifier_preparer.quote
    movable = {key.parent for key in table.foreign_keys if key.column.table.name in _MERGEABLE}
    fixed = ", ".join(quote(column.name) for column in table.columns if column not in movable)
    owners_remain = " AND ".join(
        f"(OLD.{quote(key.parent.name)} IS NULL OR OLD.{quote(key.parent.name)} IN "
        f"(SELECT {quote(key.column.name)} FROM {quote(key.column.table.name)}))"
        for key in table.foreign_keys
    )
    refuse = f"BEGIN SELECT RAISE(ABORT, '{table.name} is append-only'); END"
    for name, rule in (
        ("update", f"UPDATE OF {fixed} ON {quote(table.name)}"),
        ("delete", f"DELETE ON {quote(table.name)} WHEN {owners_remain or 1}"),
    ):
        connection.exec_driver_sql(f"DROP TRIGGER IF EXISTS {table.name}_no_{name}")
        connection.exec_driver_sql(f"CREATE TRIGGER {table.name}_no_{name} BEFORE {rule} {refuse}")
