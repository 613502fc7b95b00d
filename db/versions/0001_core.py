"""Create the core tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "accounts",
        sa.Column("name", sa.String(collation="NOCASE"), nullable=False),
        sa.Column("role", sa.String(), nullable=False),
        sa.Column("password_hash", sa.String(), nullable=True),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "audit",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("actor", sa.String(), nullable=False),
        sa.Column("role", sa.String(), nullable=False),
        sa.Column("action", sa.String(), nullable=False),
        sa.Column("about", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        info={"append_only": True},
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_audit_at"), "audit", ["at"], unique=False)
    op.create_table(
        "settings",
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("value", sa.JSON(), nullable=True),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_table(
        "subjects",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column(
            "code",
            sa.String(),
            sa.Computed(
                "printf('S%04d', id)",
            ),
            nullable=False,
        ),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "identities",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("subject_id", sa.Integer(), nullable=False),
        sa.Column("patient_id", sa.String(), nullable=True),
        sa.Column("last_name", sa.String(), nullable=True),
        sa.Column("first_name", sa.String(), nullable=True),
        sa.Column("birth_date", sa.Date(), nullable=True),
        sa.Column("sex", sa.String(), nullable=True),
        sa.ForeignKeyConstraint(["subject_id"], ["subjects.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(op.f("ix_identities_patient_id"), "identities", ["patient_id"], unique=False)
    op.create_index(op.f("ix_identities_subject_id"), "identities", ["subject_id"], unique=False)
    op.create_table(
        "logins",
        sa.Column("token_sha256", sa.String(), nullable=False),
        sa.Column("account", sa.String(collation="NOCASE"), nullable=False),
        sa.Column("active_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["account"], ["accounts.name"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("token_sha256"),
    )
    op.create_index(op.f("ix_logins_account"), "logins", ["account"], unique=False)
    op.create_table(
        "visits",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("subject_id", sa.Integer(), nullable=True),
        sa.Column("eye", sa.String(), nullable=False),
        sa.Column("date", sa.Date(), nullable=False),
        sa.Column("group", sa.String(), nullable=True),
        sa.Column("age", sa.Double(), nullable=True),
        sa.Column("axial_length_mm", sa.Double(), nullable=True),
        sa.Column("spherical_equivalent_d", sa.Double(), nullable=True),
        sa.Column("acuity_letters", sa.Double(), nullable=True),
        sa.Column("bcea63_deg2", sa.Double(), nullable=True),
        sa.CheckConstraint("eye IN ('OD', 'OS')"),
        sa.ForeignKeyConstraint(["subject_id"], ["subjects.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("subject_id", "eye", "date", name=op.f("uq_visits_subject_id")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_visits_subject_id"), "visits", ["subject_id"], unique=False)
    op.create_table(
        "images",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("visit_id", sa.Integer(), nullable=True),
        sa.Column("sha256", sa.String(64), nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("width_px", sa.Integer(), nullable=False),
        sa.Column("height_px", sa.Integer(), nullable=False),
        sa.Column("simulated", sa.Boolean(), nullable=False),
        sa.Column("eye", sa.String(), nullable=True),
        sa.Column("taken_at", sa.DateTime(), nullable=True),
        sa.Column("temporal_deg", sa.Double(), nullable=True),
        sa.Column("superior_deg", sa.Double(), nullable=True),
        sa.Column("focus", sa.Double(), nullable=True),
        sa.Column("um_per_px", sa.Double(), nullable=True),
        sa.Column("px_per_deg", sa.Double(), nullable=True),
        sa.Column("corner_x_px", sa.Integer(), nullable=True),
        sa.Column("corner_y_px", sa.Integer(), nullable=True),
        sa.Column("restore", sa.String(), nullable=False),
        sa.Column("grader", sa.String(), nullable=False),
        sa.Column("error", sa.String(), nullable=True),
        sa.ForeignKeyConstraint(["visit_id"], ["visits.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("sha256", name=op.f("uq_images_sha256")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_images_visit_id"), "images", ["visit_id"], unique=False)
    op.create_table(
        "analyses",
        sa.Column("image_id", sa.Integer(), nullable=False),
        sa.Column("stale", sa.Boolean(), nullable=False),
        sa.Column("um_per_px", sa.Double(), nullable=False),
        sa.Column("px_per_deg", sa.Double(), nullable=True),
        sa.Column("scale_source", sa.String(), nullable=False),
        sa.Column("restore", sa.String(), nullable=False),
        sa.Column("grader", sa.String(), nullable=False),
        sa.Column("model", sa.String(), nullable=False),
        sa.Column("provenance", sa.JSON(), nullable=False),
        sa.Column("usable_share", sa.Double(), nullable=True),
        sa.Column("contrast_before", sa.Double(), nullable=True),
        sa.Column("contrast_after", sa.Double(), nullable=True),
        sa.Column("sharpness_before", sa.Double(), nullable=True),
        sa.Column("sharpness_after", sa.Double(), nullable=True),
        sa.Column("windows", sa.Integer(), nullable=False),
        sa.Column("measurable_windows", sa.Integer(), nullable=False),
        sa.Column("sharp_no_cone_windows", sa.Integer(), nullable=False),
        sa.Column("density_per_mm2", sa.Double(), nullable=True),
        sa.Column("density_per_deg2", sa.Double(), nullable=True),
        sa.Column("results_file", sa.String(64), nullable=False),
        sa.Column("restoration_file", sa.String(64), nullable=False),
        sa.ForeignKeyConstraint(["image_id"], ["images.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("image_id"),
    )
    op.create_table(
        "jobs",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("title", sa.String(), nullable=False),
        sa.Column("arguments", sa.String(), nullable=False),
        sa.Column("visit_id", sa.Integer(), nullable=True),
        sa.Column("image_id", sa.Integer(), nullable=True),
        sa.Column("live", sa.Boolean(), nullable=False),
        sa.Column("requested_by", sa.String(), nullable=False),
        sa.Column("requested_at", sa.DateTime(), nullable=False),
        sa.Column("ended_at", sa.DateTime(), nullable=True),
        sa.Column("state", sa.String(), nullable=False),
        sa.Column("worker", sa.String(), nullable=True),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("share", sa.Double(), nullable=False),
        sa.Column("message", sa.String(), nullable=False),
        sa.Column("result", sa.JSON(), nullable=True),
        sa.ForeignKeyConstraint(["image_id"], ["images.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["visit_id"], ["visits.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_jobs_arguments"), "jobs", ["arguments"], unique=False)
    op.create_index(op.f("ix_jobs_ended_at"), "jobs", ["ended_at"], unique=False)
    op.create_index(op.f("ix_jobs_image_id"), "jobs", ["image_id"], unique=False)
    op.create_index(op.f("ix_jobs_state"), "jobs", ["state"], unique=False)
    op.create_index(op.f("ix_jobs_visit_id"), "jobs", ["visit_id"], unique=False)
