"""Add a study's own columns, trial IDs and visit labels, and what imports match files by."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "own_columns",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("name", sa.String(collation="NOCASE"), nullable=False),
        sa.Column("is_number", sa.Boolean(), nullable=False),
        sa.Column("free_of_identity", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("name", name=op.f("uq_own_columns_name")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "subject_values",
        sa.Column("subject_id", sa.Integer(), nullable=False),
        sa.Column("column_id", sa.Integer(), nullable=False),
        sa.Column("value", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(["column_id"], ["own_columns.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["subject_id"], ["subjects.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("subject_id", "column_id"),
    )
    op.create_table(
        "visit_values",
        sa.Column("visit_id", sa.Integer(), nullable=False),
        sa.Column("column_id", sa.Integer(), nullable=False),
        sa.Column("value", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(["column_id"], ["own_columns.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["visit_id"], ["visits.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("visit_id", "column_id"),
    )
    op.add_column(
        "identities", sa.Column("is_alias", sa.Boolean(), server_default="0", nullable=False)
    )
    op.add_column("images", sa.Column("source_sha256", sa.String(), nullable=True))
    op.create_index(op.f("ix_images_source_sha256"), "images", ["source_sha256"])
    op.add_column("subjects", sa.Column("trial_id", sa.String(), nullable=True))
    op.add_column("visits", sa.Column("label", sa.String(), nullable=True))
    op.add_column("visits", sa.Column("folder_key", sa.String(), nullable=True))
