"""Remember which files this database stored, and which records were erased, removed or merged."""

import re

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

# Until now only the audit trail told of these.
ERASED = re.compile(r"S0*(?P<subject>\d+)|visit (?P<visit>\d+)|image (?P<image>\d+)")
MERGED = re.compile(r"S0*(\d+) into S0*(\d+)")
MOVED = re.compile(r"visit (\d+) .*?from (S\d+) \w+ to (\w+)")


def upgrade() -> None:
    op.create_table(
        "known_files",
        sa.Column("sha256", sa.String(length=64), nullable=False),
        sa.PrimaryKeyConstraint("sha256"),
    )
    removals = op.create_table(
        "removals",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("key", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("kind", "key", name=op.f("uq_removals_kind")),
        sqlite_autoincrement=True,
    )
    merged_subjects = op.create_table(
        "merged_subjects",
        sa.Column("duplicate_id", sa.Integer(), nullable=False),
        sa.Column("subject_id", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["subject_id"], ["subjects.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("duplicate_id"),
    )
    op.create_index(op.f("ix_merged_subjects_subject_id"), "merged_subjects", ["subject_id"])
    op.execute(
        "INSERT INTO known_files SELECT sha256 FROM images "
        "UNION SELECT results_file FROM analyses UNION SELECT restoration_file FROM analyses "
        "UNION SELECT preview_file FROM montage_tiles"
    )

    removed = {("account", n) for n in _values("name FROM accounts WHERE password_hash IS NULL")}
    for erased in _audited("erased", ERASED):
        removed.add((erased.lastgroup, erased[erased.lastgroup]))
    visit_ids = set(map(str, _values("id FROM visits")))
    for moved in _audited("moved a visit", MOVED):
        if moved[1] in visit_ids and moved[2] != moved[3]:
            removed.add(("moved visit", moved[1]))
    kept_by_duplicate: dict[str, str] = {}
    for merged in reversed(_audited("merged subjects", MERGED)):
        kept_by_duplicate[merged[1]] = kept_by_duplicate.get(merged[2], merged[2])
    subject_ids = set(map(str, _values("id FROM subjects")))
    for duplicate, kept in kept_by_duplicate.items():
        if kept in subject_ids:
            op.execute(merged_subjects.insert().values(duplicate_id=duplicate, subject_id=kept))
        else:
            removed.add(("subject", duplicate))
    op.bulk_insert(removals, [{"kind": kind, "key": key} for kind, key in sorted(removed)])


def _values(selection: str) -> list:
    return list(op.get_bind().scalars(sa.text(f"SELECT {selection}")))


def _audited(action: str, pattern: re.Pattern[str]) -> list[re.Match[str]]:
    texts = _values(f"about FROM audit WHERE action = '{action}' ORDER BY id")
    return [found for text in texts if (found := pattern.match(text))]
