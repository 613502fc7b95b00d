"""The core tables, and the conventions that every other table follows.

A table hangs off its owner with `parent` and names files in `StoredFile` columns. Erasing, merging
and backing up read those two things from the schema, so a new table needs no code for them.
"""

import datetime as dt
import importlib
import pkgutil
from enum import StrEnum
from typing import Any, ClassVar

from sqlalchemy import (
    JSON,
    CheckConstraint,
    Computed,
    ForeignKey,
    MetaData,
    String,
    TypeDecorator,
    UniqueConstraint,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, MappedColumn, mapped_column

from aocore import store
from aocore.geometry import describe_fixation
from aocore.kinds import ImageKind

# Table options. An id that appears in the audit trail or a URL must never come to mean another row.
IDS_NEVER_REUSED = {"sqlite_autoincrement": True}
APPEND_ONLY = {"info": {"append_only": True}, **IDS_NEVER_REUSED}


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={"ix": "ix_%(column_0_label)s", "uq": "uq_%(column_0_label)s"}
    )
    type_annotation_map: ClassVar = {dict[str, Any]: JSON}


class StoredFile(TypeDecorator[str]):
    """The SHA-256 of a file in the file store. A file that no such column names is deleted."""

    impl = String(64)
    cache_ok = True


def parent(key: str, **options: Any) -> MappedColumn[Any]:
    """Refer to the row that owns this one. Erasing that row erases this one too."""
    options.setdefault("index", not options.get("primary_key"))
    return mapped_column(ForeignKey(key, ondelete="CASCADE"), **options)


def utc_now() -> dt.datetime:
    return dt.datetime.now(dt.UTC).replace(tzinfo=None)


def whole_schema() -> MetaData:
    for module in pkgutil.iter_modules(store.__path__):
        if module.name.endswith("_tables"):
            importlib.import_module(f"{store.__name__}.{module.name}")
    return Base.metadata


class Subject(Base):
    __tablename__ = "subjects"
    __table_args__ = IDS_NEVER_REUSED

    id: Mapped[int] = mapped_column(primary_key=True)
    code: Mapped[str] = mapped_column(Computed("printf('S%04d', id)"))
    # What a trial calls this subject. It is a pseudonym, so it may be exported.
    trial_id: Mapped[str | None]


class Identity(Base):
    """The one table that says who a subject is. Merged subjects keep each spelling."""

    __tablename__ = "identities"

    id: Mapped[int] = mapped_column(primary_key=True)
    subject_id: Mapped[int] = parent("subjects.id")
    patient_id: Mapped[str | None] = mapped_column(index=True)
    last_name: Mapped[str | None]
    first_name: Mapped[str | None]
    birth_date: Mapped[dt.date | None]
    sex: Mapped[str | None]
    # It came from a merged duplicate: it finds the subject, but the other spellings are shown.
    is_alias: Mapped[bool] = mapped_column(default=False, server_default="0")


class Visit(Base):
    """One eye on one date. Without a subject, it is a sitting that waits to be assigned."""

    __tablename__ = "visits"
    __table_args__ = (
        UniqueConstraint("subject_id", "eye", "date"),
        CheckConstraint("eye IN ('OD', 'OS')"),
        IDS_NEVER_REUSED,
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    subject_id: Mapped[int | None] = parent("subjects.id")
    eye: Mapped[str]
    date: Mapped[dt.date]
    group: Mapped[str | None]
    age: Mapped[float | None]
    axial_length_mm: Mapped[float | None]
    spherical_equivalent_d: Mapped[float | None]
    acuity_letters: Mapped[float | None]
    bcea63_deg2: Mapped[float | None]
    # What a trial calls this visit, such as "Month 12".
    label: Mapped[str | None]
    # For a sitting at the camera: a hash of its folder, which keeps other folders' shots out.
    folder_key: Mapped[str | None]


class Image(Base):
    __tablename__ = "images"
    __table_args__ = IDS_NEVER_REUSED

    id: Mapped[int] = mapped_column(primary_key=True)
    visit_id: Mapped[int | None] = parent("visits.id")
    sha256: Mapped[str] = mapped_column(StoredFile, unique=True)
    # The file that this was made from, if it is an average of frames or a piece of a montage.
    source_sha256: Mapped[str | None] = mapped_column(index=True)
    kind: Mapped[str] = mapped_column(default=ImageKind.TILE)
    width_px: Mapped[int]
    height_px: Mapped[int]
    simulated: Mapped[bool] = mapped_column(default=False)
    # As the file's name gave it. Once the image is in a visit, the visit's eye counts.
    eye: Mapped[str | None]
    taken_at: Mapped[dt.datetime | None]
    temporal_deg: Mapped[float | None]
    superior_deg: Mapped[float | None]
    focus: Mapped[float | None]
    # The scale as it was given. The one in use also follows the visit's axial length.
    um_per_px: Mapped[float | None]
    px_per_deg: Mapped[float | None]
    corner_x_px: Mapped[int | None]
    corner_y_px: Mapped[int | None]
    restore: Mapped[str] = mapped_column(default="auto")
    grader: Mapped[str] = mapped_column(default="cnn")
    error: Mapped[str | None]

    @property
    def fixation_deg(self) -> tuple[float, float] | None:
        if self.temporal_deg is None or self.superior_deg is None:
            return None
        return self.temporal_deg, self.superior_deg

    @property
    def label(self) -> str:
        name = "Simulated sample" if self.simulated else f"Image {self.id}"
        if self.fixation_deg is None:
            return name
        return f"{name} ({describe_fixation(self.fixation_deg)})"


class StoredAnalysis(Base):
    """An image's current result. It is stale from a change of scale or model until redone."""

    __tablename__ = "analyses"

    image_id: Mapped[int] = parent("images.id", primary_key=True)
    stale: Mapped[bool] = mapped_column(default=False)
    um_per_px: Mapped[float]
    px_per_deg: Mapped[float | None]
    scale_source: Mapped[str]
    restore: Mapped[str]
    grader: Mapped[str]
    model: Mapped[str]
    provenance: Mapped[dict[str, Any]]
    usable_share: Mapped[float | None]
    contrast_before: Mapped[float | None]
    contrast_after: Mapped[float | None]
    sharpness_before: Mapped[float | None]
    sharpness_after: Mapped[float | None]
    windows: Mapped[int] = mapped_column(default=0)
    measurable_windows: Mapped[int] = mapped_column(default=0)
    sharp_no_cone_windows: Mapped[int] = mapped_column(default=0)
    # Means over the measurable windows.
    density_per_mm2: Mapped[float | None]
    density_per_deg2: Mapped[float | None]
    results_file: Mapped[str] = mapped_column(StoredFile)
    restoration_file: Mapped[str] = mapped_column(StoredFile)


class JobState(StrEnum):
    WAITING = "waiting"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"


class Job(Base):
    __tablename__ = "jobs"
    __table_args__ = IDS_NEVER_REUSED

    id: Mapped[int] = mapped_column(primary_key=True)
    kind: Mapped[str]
    title: Mapped[str]
    # JSON. Emptied when the job ends, since a folder's name is patient data.
    arguments: Mapped[str] = mapped_column(index=True)
    visit_id: Mapped[int | None] = parent("visits.id")
    image_id: Mapped[int | None] = parent("images.id")
    live: Mapped[bool]
    requested_by: Mapped[str]
    requested_at: Mapped[dt.datetime] = mapped_column(default=utc_now)
    ended_at: Mapped[dt.datetime | None] = mapped_column(index=True)
    state: Mapped[str] = mapped_column(default=JobState.WAITING, index=True)
    worker: Mapped[str | None]
    attempts: Mapped[int] = mapped_column(default=0)
    share: Mapped[float] = mapped_column(default=0.0)
    message: Mapped[str] = mapped_column(default="")
    result: Mapped[Any] = mapped_column(JSON, nullable=True)


# It leaves its visit's windows out of date, until a later rebuilding replaces it.
FAILED_REBUILD = (Job.state == JobState.FAILED) & Job.visit_id.is_not(None) & Job.image_id.is_(None)


class AuditEntry(Base):
    """Who did what. It names records by study code or id alone, so it outlives an erasure."""

    __tablename__ = "audit"
    __table_args__ = APPEND_ONLY

    id: Mapped[int] = mapped_column(primary_key=True)
    at: Mapped[dt.datetime] = mapped_column(default=utc_now, index=True)
    actor: Mapped[str]
    role: Mapped[str]
    action: Mapped[str]
    about: Mapped[str]


class Setting(Base):
    __tablename__ = "settings"

    key: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[Any] = mapped_column(JSON, nullable=True)


class Account(Base):
    """A removed account keeps its row, so that its name is never given to someone else."""

    __tablename__ = "accounts"

    name: Mapped[str] = mapped_column(String(collation="NOCASE"), primary_key=True)
    role: Mapped[str]
    password_hash: Mapped[str | None]

    @property
    def removed(self) -> bool:
        return self.password_hash is None


class Login(Base):
    __tablename__ = "logins"

    token_sha256: Mapped[str] = mapped_column(primary_key=True)
    account: Mapped[str] = parent("accounts.name")
    active_at: Mapped[dt.datetime] = mapped_column(default=utc_now)
