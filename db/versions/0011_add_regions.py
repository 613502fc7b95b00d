"""Add regions, the alignment of visits and their rates, and windows' intervals."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.create_table(
        "region_measurements",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("visit_id", sa.Integer(), nullable=False),
        sa.Column("region", sa.String(), nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("drawn_id", sa.Integer(), nullable=True),
        sa.Column("meridian", sa.String(), nullable=True),
        sa.Column("eccentricity_deg", sa.Double(), nullable=True),
        sa.Column("temporal_deg", sa.Double(), nullable=True),
        sa.Column("superior_deg", sa.Double(), nullable=True),
        sa.Column("status", sa.String(), nullable=False),
        sa.Column("missing_reason", sa.String(), nullable=True),
        sa.Column("area_mm2", sa.Double(), nullable=True),
        sa.Column("area_deg2", sa.Double(), nullable=True),
        sa.Column("imaged_share", sa.Double(), nullable=True),
        sa.Column("measured_share", sa.Double(), nullable=True),
        sa.Column("no_cones_share", sa.Double(), nullable=True),
        sa.Column("not_judged_share", sa.Double(), nullable=True),
        sa.Column("cone_count", sa.Integer(), nullable=True),
        sa.Column("relative_sd", sa.Double(), nullable=True),
        sa.Column("density_per_mm2", sa.Double(), nullable=True),
        sa.Column("density_low_per_mm2", sa.Double(), nullable=True),
        sa.Column("density_high_per_mm2", sa.Double(), nullable=True),
        sa.Column("overall_density_per_mm2", sa.Double(), nullable=True),
        sa.Column("density_per_deg2", sa.Double(), nullable=True),
        sa.Column("density_low_per_deg2", sa.Double(), nullable=True),
        sa.Column("density_high_per_deg2", sa.Double(), nullable=True),
        sa.Column("overall_density_per_deg2", sa.Double(), nullable=True),
        sa.Column("spacing_um", sa.Double(), nullable=True),
        sa.Column("nearest_distance_um", sa.Double(), nullable=True),
        sa.Column("intercell_distance_um", sa.Double(), nullable=True),
        sa.Column("furthest_distance_um", sa.Double(), nullable=True),
        sa.Column("voronoi_area_um2", sa.Double(), nullable=True),
        sa.Column("six_sided_share", sa.Double(), nullable=True),
        sa.Column("area_regularity", sa.Double(), nullable=True),
        sa.Column("intercell_regularity", sa.Double(), nullable=True),
        sa.Column("confirmed_by", sa.String(), nullable=True),
        sa.Column("edge_not_imaged", sa.Boolean(), nullable=True),
        sa.Column("aligned", sa.Boolean(), nullable=False),
        sa.Column("change", sa.Double(), nullable=True),
        sa.Column("change_beyond_noise", sa.Boolean(), nullable=True),
        sa.Column("common_area_mm2", sa.Double(), nullable=True),
        sa.Column("shape", sa.LargeBinary(), nullable=True),
        sa.ForeignKeyConstraint(["visit_id"], ["visits.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_region_measurements_visit_id", "region_measurements", ["visit_id"])

    op.create_table(
        "region_rates",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("visit_id", sa.Integer(), nullable=False),
        sa.Column("region", sa.String(), nullable=False),
        sa.Column("measure", sa.String(), nullable=False),
        sa.Column("visits", sa.Integer(), nullable=False),
        sa.Column("change_per_year", sa.Double(), nullable=False),
        sa.Column("ci_low", sa.Double(), nullable=False),
        sa.Column("ci_high", sa.Double(), nullable=False),
        sa.Column("share_per_year", sa.Double(), nullable=True),
        sa.Column("share_ci_low", sa.Double(), nullable=True),
        sa.Column("share_ci_high", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(["visit_id"], ["visits.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_region_rates_visit_id", "region_rates", ["visit_id"])

    op.create_table(
        "visit_maps",
        sa.Column("visit_id", sa.Integer(), nullable=False),
        sa.Column("inputs_key", sa.String(), nullable=False),
        sa.Column("layout_key", sa.String(), nullable=False),
        sa.Column("cells", sa.LargeBinary(), nullable=True),
        sa.Column("judged", sa.LargeBinary(), nullable=True),
        sa.ForeignKeyConstraint(["visit_id"], ["visits.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("visit_id"),
    )
    op.create_table(
        "drawn_regions",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("image_id", sa.Integer(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("shape", sa.LargeBinary(), nullable=False),
        sa.Column("is_outline", sa.Boolean(), nullable=False),
        sa.Column("is_confirmed", sa.Boolean(), nullable=False),
        sa.Column("author", sa.String(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["image_id"], ["images.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_drawn_regions_image_id", "drawn_regions", ["image_id"])

    op.create_table(
        "tile_matches",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("image_id", sa.Integer(), nullable=False),
        sa.Column("other_image_id", sa.Integer(), nullable=False),
        sa.Column("points", sa.JSON(), nullable=False),
        sa.Column("author", sa.String(), nullable=True),
        sa.ForeignKeyConstraint(["image_id"], ["images.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["other_image_id"], ["images.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_tile_matches_image_id", "tile_matches", ["image_id"])
    op.create_index("ix_tile_matches_other_image_id", "tile_matches", ["other_image_id"])

    op.add_column("montage_tiles", sa.Column("group_number", sa.Integer(), nullable=True))

    op.add_column(
        "montages", sa.Column("fovea_rotation_deg", sa.Double(), server_default="0", nullable=False)
    )
    op.add_column("montages", sa.Column("fovea_placed_at", sa.DateTime(), nullable=True))
    op.add_column("montages", sa.Column("fovea_from_visit_id", sa.Integer(), nullable=True))
    op.add_column(
        "montages", sa.Column("swapped_x", sa.Boolean(), server_default="0", nullable=False)
    )
    op.add_column(
        "montages", sa.Column("swapped_y", sa.Boolean(), server_default="0", nullable=False)
    )

    op.add_column("protocol_windows", sa.Column("overruled_cause", sa.String(), nullable=True))
    op.add_column("protocol_windows", sa.Column("density_low_per_mm2", sa.Double(), nullable=True))
    op.add_column("protocol_windows", sa.Column("density_high_per_mm2", sa.Double(), nullable=True))
    op.add_column("protocol_windows", sa.Column("density_low_per_deg2", sa.Double(), nullable=True))
    op.add_column(
        "protocol_windows", sa.Column("density_high_per_deg2", sa.Double(), nullable=True)
    )
    op.add_column("protocol_windows", sa.Column("spacing_um", sa.Double(), nullable=True))

    op.add_column("window_edits", sa.Column("cause", sa.String(), nullable=True))
    op.add_column("window_edits", sa.Column("shape", sa.LargeBinary(), nullable=True))
