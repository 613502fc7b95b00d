"""Add the montage, protocol window and edit tables."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "montages",
        sa.Column("visit_id", sa.Integer(), nullable=False),
        sa.Column("fingerprint", sa.String(), nullable=False),
        sa.Column("mirrored_x", sa.Boolean(), nullable=False),
        sa.Column("mirrored_y", sa.Boolean(), nullable=False),
        sa.Column("fovea_source", sa.String(), nullable=True),
        sa.Column("fovea_by", sa.String(), nullable=True),
        sa.Column("fovea_image_id", sa.Integer(), nullable=True),
        sa.Column("fovea_x_px", sa.Double(), nullable=True),
        sa.Column("fovea_y_px", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(["visit_id"], ["visits.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("visit_id"),
    )
    op.create_table(
        "montage_tiles",
        sa.Column("image_id", sa.Integer(), nullable=False),
        sa.Column("visit_id", sa.Integer(), nullable=False),
        sa.Column("x_px", sa.Double(), nullable=False),
        sa.Column("y_px", sa.Double(), nullable=False),
        sa.Column("rotation_deg", sa.Double(), nullable=False),
        sa.Column("placement", sa.String(), nullable=False),
        sa.Column("quality", sa.Double(), nullable=False),
        sa.Column("preview_file", sa.String(64), nullable=False),
        sa.Column("preview_of", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(["image_id"], ["images.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["visit_id"], ["visits.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("image_id"),
    )
    op.create_index(op.f("ix_montage_tiles_visit_id"), "montage_tiles", ["visit_id"], unique=False)
    op.create_table(
        "protocol_windows",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("visit_id", sa.Integer(), nullable=False),
        sa.Column("locus", sa.String(), nullable=True),
        sa.Column("meridian", sa.String(), nullable=True),
        sa.Column("eccentricity_deg", sa.Double(), nullable=True),
        sa.Column("position", sa.String(), nullable=True),
        sa.Column("image_id", sa.Integer(), nullable=True),
        sa.Column("left_px", sa.Integer(), nullable=True),
        sa.Column("top_px", sa.Integer(), nullable=True),
        sa.Column("size_px", sa.Integer(), nullable=True),
        sa.Column("category", sa.Integer(), nullable=True),
        sa.Column("probability", sa.Double(), nullable=True),
        sa.Column("review", sa.Boolean(), nullable=True),
        sa.Column("cause", sa.String(), nullable=True),
        sa.Column("lape", sa.Double(), nullable=True),
        sa.Column("contrast_before", sa.Double(), nullable=True),
        sa.Column("contrast_after", sa.Double(), nullable=True),
        sa.Column("sharpness_before", sa.Double(), nullable=True),
        sa.Column("sharpness_after", sa.Double(), nullable=True),
        sa.Column("model", sa.String(), nullable=True),
        sa.Column("model_sha256", sa.String(), nullable=True),
        sa.Column("overruled_category", sa.Integer(), nullable=True),
        sa.Column("cones_edited", sa.Boolean(), nullable=False),
        sa.Column("cone_count", sa.Integer(), nullable=True),
        sa.Column("density_per_mm2", sa.Double(), nullable=True),
        sa.Column("density_per_deg2", sa.Double(), nullable=True),
        sa.Column("missing_reason", sa.String(), nullable=True),
        sa.ForeignKeyConstraint(["image_id"], ["images.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["visit_id"], ["visits.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        op.f("ix_protocol_windows_image_id"), "protocol_windows", ["image_id"], unique=False
    )
    op.create_index(
        op.f("ix_protocol_windows_visit_id"), "protocol_windows", ["visit_id"], unique=False
    )
    op.create_table(
        "window_edits",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("image_id", sa.Integer(), nullable=False),
        sa.Column("action", sa.String(), nullable=False),
        sa.Column("x_px", sa.Double(), nullable=False),
        sa.Column("y_px", sa.Double(), nullable=False),
        sa.Column("size_px", sa.Integer(), nullable=True),
        sa.Column("category", sa.Integer(), nullable=True),
        sa.Column("undoes_id", sa.Integer(), nullable=True),
        sa.Column("author", sa.String(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["image_id"], ["images.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        info={"append_only": True},
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_window_edits_image_id"), "window_edits", ["image_id"], unique=False)
