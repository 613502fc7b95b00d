"""Alembic's entry point. `aocore.store.migrations` runs it, inside one transaction."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], render_as_batch=True)
context.run_migrations()
