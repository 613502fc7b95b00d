"""Drop each checked shot's loci: coverage is now worked out for the protocol that is chosen."""

from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.drop_column("checked_shots", "loci")
