"""Add the grading tables."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "site_models",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("model_json", sa.String(), nullable=False),
        sa.Column("network_sha256", sa.String(), nullable=False),
        sa.Column("report", sa.JSON(), nullable=False),
        sa.Column("created_by", sa.String(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("name", name=op.f("uq_site_models_name")),
        info={"append_only": True},
        sqlite_autoincrement=True,
    )
    op.create_table(
        "studies",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("repeat_share", sa.Double(), nullable=False),
        sa.Column("created_by", sa.String(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("job_id", sa.Integer(), nullable=False),
        sa.Column("key", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("name", name=op.f("uq_studies_name")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "panelists",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("study_id", sa.Integer(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("withdrawn", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["study_id"], ["studies.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("study_id", "name", name=op.f("uq_panelists_study_id")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_panelists_study_id"), "panelists", ["study_id"], unique=False)
    op.create_table(
        "study_windows",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("study_id", sa.Integer(), nullable=False),
        sa.Column("visit_id", sa.Integer(), nullable=False),
        sa.Column("image_id", sa.Integer(), nullable=False),
        sa.Column("left_px", sa.Integer(), nullable=False),
        sa.Column("top_px", sa.Integer(), nullable=False),
        sa.Column("size_px", sa.Integer(), nullable=False),
        sa.Column("locus", sa.String(), nullable=True),
        sa.Column("meridian", sa.String(), nullable=True),
        sa.Column("eccentricity_deg", sa.Double(), nullable=True),
        sa.Column("position", sa.String(), nullable=True),
        sa.Column("lape", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(["image_id"], ["images.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["study_id"], ["studies.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["visit_id"], ["visits.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        info={"append_only": True},
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_study_windows_image_id"), "study_windows", ["image_id"], unique=False)
    op.create_index(op.f("ix_study_windows_study_id"), "study_windows", ["study_id"], unique=False)
    op.create_index(op.f("ix_study_windows_visit_id"), "study_windows", ["visit_id"], unique=False)
    op.create_table(
        "adjudications",
        sa.Column("window_id", sa.Integer(), nullable=False),
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("category", sa.Integer(), nullable=True),
        sa.Column("entered_by", sa.String(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("answer_id", sa.String(), nullable=True),
        sa.CheckConstraint("category IN (1, 2, 3)"),
        sa.ForeignKeyConstraint(["window_id"], ["study_windows.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("answer_id", name=op.f("uq_adjudications_answer_id")),
        info={"append_only": True},
        sqlite_autoincrement=True,
    )
    op.create_index(
        op.f("ix_adjudications_window_id"), "adjudications", ["window_id"], unique=False
    )
    op.create_table(
        "turns",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("panelist_id", sa.Integer(), nullable=False),
        sa.Column("window_id", sa.Integer(), nullable=False),
        sa.Column("is_repeat", sa.Boolean(), nullable=False),
        sa.Column("category", sa.Integer(), nullable=True),
        sa.ForeignKeyConstraint(["panelist_id"], ["panelists.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["window_id"], ["study_windows.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_turns_queue", "turns", ["panelist_id", "category"], unique=False)
    op.create_index(op.f("ix_turns_window_id"), "turns", ["window_id"], unique=False)
    op.create_table(
        "window_evidence",
        sa.Column("window_id", sa.Integer(), nullable=False),
        sa.Column("networks", sa.String(), nullable=False),
        sa.Column("lape", sa.Double(), nullable=False),
        sa.Column("truncated", sa.Boolean(), nullable=False),
        sa.Column("cifar_category", sa.Integer(), nullable=False),
        sa.Column("features", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["window_id"], ["study_windows.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("window_id"),
    )
    op.create_table(
        "window_pictures",
        sa.Column("window_id", sa.Integer(), nullable=False),
        sa.Column("png", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["window_id"], ["study_windows.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("window_id"),
        info={"append_only": True},
        sqlite_autoincrement=True,
    )
    op.create_table(
        "grades",
        sa.Column("turn_id", sa.Integer(), nullable=False),
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("category", sa.Integer(), nullable=True),
        sa.Column("entered_by", sa.String(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("answer_id", sa.String(), nullable=True),
        sa.CheckConstraint("category IN (1, 2, 3)"),
        sa.ForeignKeyConstraint(["turn_id"], ["turns.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("answer_id", name=op.f("uq_grades_answer_id")),
        info={"append_only": True},
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_grades_turn_id"), "grades", ["turn_id"], unique=False)
