"""Bringing a store up to this release's schema, by the Alembic revisions in db/.

`python -m aocore.store.migrations "Add x" x` writes the revision for `x_tables.py`.
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Table, inspect, text

from aocore.errors import StoreError
from aocore.settings import BUNDLE_DIR
from aocore.store.database import MIGRATION_BACKUPS, Store, reporting_faults
from aocore.store.tables import Base, StoredFile, whole_schema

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
        # An empty database would refer to none of them, so they would all be swept away.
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
    """Revisions are numbered in order, so the usual start needs no import of Alembic."""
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

    with store.engine.connect() as connection:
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


def _write_revision(message: str, area: str) -> None:
    """Write, or write anew, the revision that creates the tables of one module."""
    from alembic.autogenerate import produce_migrations, render_python_code
    from alembic.migration import MigrationContext

    schema = whole_schema()
    module = "tables" if area == "core" else f"{area}_tables"
    names = {
        mapper.class_.__tablename__
        for mapper in Base.registry.mappers
        if mapper.class_.__module__ == f"aocore.store.{module}"
    }
    existing = next(_DB_DIR.glob(f"versions/*_{area}.py"), None)
    number = int(existing.name[:4]) if existing else len(_revisions()) + 1
    with tempfile.TemporaryDirectory() as folder:
        store = Store(Path(folder))
        with store.engine.connect() as connection:
            options = {
                "include_object": lambda _, name, kind, *__: kind != "table" or name in names
            }
            script = produce_migrations(
                MigrationContext.configure(connection, opts=options), schema
            )
        store.close()
    assert script.upgrade_ops is not None
    body = render_python_code(
        script.upgrade_ops,
        render_item=lambda kind, item, _: isinstance(item, StoredFile) and "sa.String(64)",
    )
    body = "\n".join(line for line in body.splitlines() if "###" not in line)
    previous = f'"{number - 1:04d}"' if number > 1 else None
    (_DB_DIR / "versions" / f"{number:04d}_{area}.py").write_text(
        f'"""{message}."""\n\nimport sqlalchemy as sa\nfrom alembic import op\n\n'
        f'revision = "{number:04d}"\ndown_revision = {previous}\n\n\n'
        f"def upgrade() -> None:\n{body}\n"
    )


if __name__ == "__main__":
    _write_revision(*sys.argv[1:])
