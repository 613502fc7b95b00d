"""Alembic's entry point, for `aocore.store.migrations` and for `make migration`."""

from alembic import context
from sqlalchemy import create_engine

from aocore.store.tables import StoredFile, whole_schema


def _render_item(kind, item, _):
    # A revision must not import aocore, whose code moves on without it.
    return "sa.String(64)" if isinstance(item, StoredFile) else False


def _migrate(connection):
    context.configure(
        connection=connection,
        target_metadata=whole_schema(),
        render_as_batch=True,
        render_item=_render_item,
    )
    context.run_migrations()


if "connection" in context.config.attributes:
    _migrate(context.config.attributes["connection"])
else:  # Alembic's own commands work on a scratch database, never on a real store.
    with create_engine("sqlite:///scratch.sqlite").begin() as scratch:
        _migrate(scratch)
