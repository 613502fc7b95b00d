"""Setting up grading studies and their panels of graders."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sqlalchemy import Select, delete, func, insert, select

from aocore.errors import InputError
from aocore.services.auth.access import Call, Permission, reads, writes
from aocore.services.jobs.job_queue import enqueue
from aocore.services.studies import masking
from aocore.services.studies.study_windows import prepare_windows, unprepared
from aocore.store.grading_tables import (
    Adjudication,
    Grade,
    GradingAssignment,
    Panelist,
    Study,
    StudyWindow,
)
from aocore.store.tables import Subject, Visit
from aocore.store.visit_tables import ProtocolWindow
from aocore.studies.agreement import MAX_GRADERS, REFERENCE
from aocore.studies.evidence import GRADER_LABELS
from aocore.studies.sampling import grading_order, stratified_sample

MAX_WINDOWS = 50_000
MAX_REPEAT_SHARE = 0.5
MAX_NAME_LENGTH = 80
_FROZEN = [c.key for c in StudyWindow.__table__.columns if c.key not in ("id", "study_id")]
_RESERVED_NAMES = {REFERENCE, *map(str.casefold, GRADER_LABELS.values())}


@dataclass(frozen=True, eq=False)
class StudyStatus:
    """`panel` has each grader's `name`, `withdrawn`, `done` and `total`.

    `bases` counts windows by `Basis`. It is None for a masked grader, whom it would tell whether
    the others agree with their last grade.
    """

    study: Study
    prepared: bool
    bases: dict[str, int] | None
    panel: pd.DataFrame
    has_grades: bool


@reads(Permission.MANAGE_STUDIES)
def gradable_visits(call: Call) -> pd.DataFrame:
    """List the visits of known subjects that have imaged protocol windows, with their count."""
    windows = func.count().label("windows")
    query = (
        select(Visit.id, Subject.code, Visit.eye, Visit.date, Visit.group, windows)
        .join_from(ProtocolWindow, Visit)
        .join(Subject)
        .where(ProtocolWindow.image_id.is_not(None))
        .group_by(ProtocolWindow.visit_id)
        .order_by(Subject.id, Visit.date, Visit.eye)
    )
    return pd.read_sql(query, call.db.connection(), index_col="id")


@writes(Permission.MANAGE_STUDIES, "started a grading study")
def create_study(
    call: Call,
    name: str,
    visit_ids: Sequence[int],
    graders: Sequence[str],
    rng: np.random.Generator,
    sample_size: int | None = None,
    repeat_share: float = 0.1,
) -> int:
    """Freeze the visits' windows, or a sample of them, and queue the cutting of their pictures."""
    name = _checked_name(name, "study")
    if call.db.scalar(select(Study.id).filter_by(name=name)):
        raise InputError("There is already a study of that name.")
    if not 0 <= repeat_share <= MAX_REPEAT_SHARE:
        raise InputError(f"The share of hidden repeats must be from 0 to {MAX_REPEAT_SHARE:.0%}.")
    query = (
        select(*(getattr(ProtocolWindow, column) for column in (*_FROZEN, "category")))
        .join(Visit)
        .where(Visit.id.in_(visit_ids), Visit.subject_id.is_not(None))
        .where(ProtocolWindow.image_id.is_not(None))
        .order_by(ProtocolWindow.id)
    )
    windows = pd.read_sql(query, call.db.connection())
    if sample_size is not None:
        strata = ["visit_id", "category", "eccentricity_deg"]
        windows = stratified_sample(windows, sample_size, strata, rng)
    if windows.empty:
        raise InputError("Choose at least one visit that has analysed windows.")
    if len(windows) > MAX_WINDOWS:
        raise InputError(f"A study holds at most {MAX_WINDOWS:,} windows. Take a sample.")

    study = Study(name=name, repeat_share=repeat_share, created_by=call.name)
    call.db.add(study)
    call.db.flush()
    # Shuffled, so that a window's number says nothing of its subject or place.
    rows = windows[_FROZEN].sample(frac=1, random_state=rng).assign(study_id=study.id)
    rows.to_sql(StudyWindow.__tablename__, call.db.connection(), if_exists="append", index=False)
    for grader in graders:
        enrol(call, study, grader, repeat_share, rng)
    study.job_id = enqueue(call, prepare_windows, study_id=study.id)
    call.about(f"study {study.id}")
    return study.id


@reads(Permission.VIEW_RESULTS)
def list_studies(call: Call) -> dict[int, str]:
    """Return the studies' names by id, the newest first."""
    return {study.id: study.name for study in call.db.scalars(select(Study).order_by(-Study.id))}


@reads(Permission.VIEW_RESULTS)
def is_masked(call: Call, study_id: int | None = None) -> bool:
    """Say whether this person is a masked grader in this study or, without one, in any."""
    masked = masking.masked_studies(call)
    return bool(masked) if study_id is None else study_id in masked


@reads(Permission.VIEW_RESULTS)
def study_status(call: Call, study_id: int) -> StudyStatus:
    counts = (
        func.count(GradingAssignment.category).label("done"),
        func.count(GradingAssignment.id).label("total"),
    )
    panel = (
        select(Panelist.name, Panelist.withdrawn, *counts)
        .outerjoin(GradingAssignment)
        .where(Panelist.study_id == study_id)
        .group_by(Panelist.id)
    )
    bases = None
    if not is_masked(call, study_id):
        bases = masking.reference_status(call, study_id).basis.value_counts().to_dict()
    return StudyStatus(
        study=call.get(Study, study_id),
        prepared=not call.db.scalar(select(unprepared(study_id).exists())),
        bases=bases,
        panel=pd.read_sql(panel, call.db.connection()),
        has_grades=_has_grades(call, study_id),
    )


@writes(Permission.MANAGE_STUDIES, "changed a study's graders")
def set_graders(call: Call, study_id: int, names: Sequence[str], rng: np.random.Generator) -> None:
    """Make these the graders. Anyone left out is withdrawn, and can return with their grades."""
    study = call.get(Study, study_id)
    panel = {p.name: p for p in call.db.scalars(select(Panelist).filter_by(study_id=study_id))}
    for name, panelist in panel.items():
        if panelist.withdrawn and name in names:
            _require_still_masked(call, panelist)
        panelist.withdrawn = name not in names
    for name in names:
        if name not in panel:
            enrol(call, study, name, study.repeat_share, rng)
    call.about(f"study {study_id}: {', '.join(names)}")


@writes(Permission.MANAGE_STUDIES, "deleted an ungraded study")
def delete_study(call: Call, study_id: int) -> None:
    if _has_grades(call, study_id):
        raise InputError("This study has grades, so it stays.")
    call.db.execute(delete(Study).filter_by(id=study_id))
    call.about(f"study {study_id}")


@writes(Permission.MANAGE_STUDIES, "prepared a study's windows again")
def prepare_again(call: Call, study_id: int) -> None:
    """Finish what a damaged file stopped, or measure the windows with a new release's networks."""
    call.get(Study, study_id).job_id = enqueue(call, prepare_windows, study_id=study_id)
    call.about(f"study {study_id}")


def enrol(
    call: Call, study: Study, name: str, repeat_share: float, rng: np.random.Generator
) -> Panelist:
    """Add a grader, with a queue of every window in an order of their own."""
    name = _checked_name(name, "grader")
    taken = call.db.scalars(select(Panelist.name).filter_by(study_id=study.id)).all()
    if name.casefold() in {*_RESERVED_NAMES, *map(str.casefold, taken)}:
        raise InputError(f'The grader\'s name "{name}" is already in use in this study.')
    if len(taken) >= MAX_GRADERS - len(_RESERVED_NAMES):
        raise InputError(f"A study has at most {len(taken)} graders.")
    if call.db.scalar(select(_adjudicated_on_screen(study.id, name).exists())):
        raise InputError(f"{name} has adjudicated in this study, and so cannot grade it masked.")
    panelist = Panelist(study_id=study.id, name=name)
    call.db.add(panelist)
    call.db.flush()
    window_ids = call.db.scalars(select(StudyWindow.id).filter_by(study_id=study.id)).all()
    turns = [
        {"panelist_id": panelist.id, "window_id": window_ids[index], "is_repeat": is_repeat}
        for index, is_repeat in grading_order(len(window_ids), repeat_share, rng)
    ]
    if turns:
        call.db.connection().execute(insert(GradingAssignment), turns)
    return panelist


def _require_still_masked(call: Call, panelist: Panelist) -> None:
    windows_left = select(masking.HAS_WINDOWS_LEFT).select_from(Panelist).filter_by(id=panelist.id)
    if panelist.unmasked_at and call.db.scalar(windows_left):
        raise InputError(
            f"{panelist.name} has seen the others' grades since leaving this study, and so cannot "
            "return to grade the rest masked."
        )


def _adjudicated_on_screen(study_id: int, name: str) -> Select:
    by_them = select(Adjudication.id).where(
        Adjudication.entered_by == name, Adjudication.answer_id.is_not(None)
    )
    return by_them.join(StudyWindow).where(StudyWindow.study_id == study_id)


def _has_grades(call: Call, study_id: int) -> bool:
    graded = (
        select(Grade.id).join(GradingAssignment).join(Panelist).where(Panelist.study_id == study_id)
    )
    ruled = select(Adjudication.id).join(StudyWindow).where(StudyWindow.study_id == study_id)
    return bool(call.db.scalar(select(graded.exists() | ruled.exists())))


def _checked_name(name: str, of: str) -> str:
    if not 0 < len(name.strip()) <= MAX_NAME_LENGTH:
        raise InputError(f"Give the {of} a name of at most {MAX_NAME_LENGTH} characters.")
    return name.strip()
