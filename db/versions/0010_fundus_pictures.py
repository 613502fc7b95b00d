"""Add fundus pictures and their landmarks."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.create_table(
        "fundus_pictures",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("visit_id", sa.Integer(), nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("sha256", sa.String(64), nullable=False),
        sa.ForeignKeyConstraint(["visit_id"], ["visits.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_fundus_pictures_visit_id", "fundus_pictures", ["visit_id"])
    op.create_table(
        "picture_landmarks",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("picture_id", sa.Integer(), nullable=False),
        sa.Column("picture_x_px", sa.Double(), nullable=False),
        sa.Column("picture_y_px", sa.Double(), nullable=False),
        sa.Column("image_id", sa.Integer(), nullable=False),
        sa.Column("image_x_px", sa.Double(), nullable=False),
        sa.Column("image_y_px", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["image_id"], ["images.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["picture_id"], ["fundus_pictures.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_picture_landmarks_image_id", "picture_landmarks", ["image_id"])
    op.create_index("ix_picture_landmarks_picture_id", "picture_landmarks", ["picture_id"])
