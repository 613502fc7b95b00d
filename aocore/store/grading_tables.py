"""Grading studies, human grades, and the models fitted to them."""

import datetime as dt
import secrets
from typing import Any

from sqlalchemy import CheckConstraint, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from aocore.store.tables import APPEND_ONLY, IDS_NEVER_REUSED, Base, parent, utc_now

_IS_CATEGORY = "category IN (1, 2, 3)"


class Study(Base):
    __tablename__ = "studies"
    __table_args__ = IDS_NEVER_REUSED

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    repeat_share: Mapped[float]
    created_by: Mapped[str]
    created_at: Mapped[dt.datetime] = mapped_column(default=utc_now)
    job_id: Mapped[int] = mapped_column(default=0)  # The latest that prepared its windows.
    # Names the study's unsent answers in a browser, apart from those of any other store.
    key: Mapped[str] = mapped_column(default=lambda: secrets.token_hex(8))


class StudyWindow(Base):
    """A box in an image, with the locus it had when the study began. Ids are in random order."""

    __tablename__ = "study_windows"
    __table_args__ = APPEND_ONLY

    id: Mapped[int] = mapped_column(primary_key=True)
    study_id: Mapped[int] = parent("studies.id")
    visit_id: Mapped[int] = parent("visits.id")
    image_id: Mapped[int] = parent("images.id")
    left_px: Mapped[int]
    top_px: Mapped[int]
    size_px: Mapped[int]
    locus: Mapped[str | None]
    meridian: Mapped[str | None]
    eccentricity_deg: Mapped[float | None]
    position: Mapped[str | None]
    lape: Mapped[float | None]


class WindowPicture(Base):
    """The PNG that every grader is shown."""

    __tablename__ = "window_pictures"
    __table_args__ = APPEND_ONLY

    window_id: Mapped[int] = parent("study_windows.id", primary_key=True)
    png: Mapped[bytes]


class WindowEvidence(Base):
    """What the automatic graders see. It is measured again when a release changes a network."""

    __tablename__ = "window_evidence"

    window_id: Mapped[int] = parent("study_windows.id", primary_key=True)
    networks: Mapped[str]
    lape: Mapped[float]
    truncated: Mapped[bool]
    cifar_category: Mapped[int]
    features: Mapped[bytes]  # little-endian float32


class Panelist(Base):
    """A grader in a study. One who has withdrawn keeps their grades, but they no longer count."""

    __tablename__ = "panelists"
    __table_args__ = (UniqueConstraint("study_id", "name"), IDS_NEVER_REUSED)

    id: Mapped[int] = mapped_column(primary_key=True)
    study_id: Mapped[int] = parent("studies.id")
    name: Mapped[str]
    withdrawn: Mapped[bool] = mapped_column(default=False)
    # When they first saw others' grades of this study. From then on their own are locked.
    unmasked_at: Mapped[dt.datetime | None]


class GradingAssignment(Base):
    """One place in a grader's queue, which runs in order of id. `category` is its latest grade."""

    __tablename__ = "turns"
    __table_args__ = (Index("ix_turns_queue", "panelist_id", "category"), IDS_NEVER_REUSED)

    id: Mapped[int] = mapped_column(primary_key=True)
    panelist_id: Mapped[int] = parent("panelists.id", index=False)
    window_id: Mapped[int] = parent("study_windows.id")
    is_repeat: Mapped[bool]
    category: Mapped[int | None]


class GradeEntry:
    """One key press or row of a sheet. Without a category, it takes back the one before."""

    id: Mapped[int] = mapped_column(primary_key=True)
    category: Mapped[int | None]
    entered_by: Mapped[str]
    at: Mapped[dt.datetime] = mapped_column(default=utc_now)
    # Chosen by the browser, so that an answer sent twice is saved once. A sheet's rows have none.
    answer_id: Mapped[str | None] = mapped_column(unique=True)


class Grade(GradeEntry, Base):
    __tablename__ = "grades"
    __table_args__ = (CheckConstraint(_IS_CATEGORY), APPEND_ONLY)

    turn_id: Mapped[int] = parent("turns.id")


class Adjudication(GradeEntry, Base):
    __tablename__ = "adjudications"
    __table_args__ = (CheckConstraint(_IS_CATEGORY), APPEND_ONLY)

    window_id: Mapped[int] = parent("study_windows.id")


class SiteModel(Base):
    """A model fitted here, with the test it was given. It suits one survey network only."""

    __tablename__ = "site_models"
    __table_args__ = APPEND_ONLY

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    model_json: Mapped[str]
    network_sha256: Mapped[str]
    report: Mapped[dict[str, Any]]
    created_by: Mapped[str]
    created_at: Mapped[dt.datetime] = mapped_column(default=utc_now)
