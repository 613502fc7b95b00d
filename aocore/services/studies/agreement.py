"""How well a study's graders, and the automatic ones, agree with each other and the reference."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sqlalchemy import select

from aocore import __version__
from aocore.errors import InputError
from aocore.io.spreadsheets import csv_bytes
from aocore.quality.categories import Category
from aocore.services.auth.access import Call, Permission, reads
from aocore.services.studies import masking
from aocore.services.studies.site_models import ModelEntry, model_in_use
from aocore.services.studies.study_windows import load_evidence
from aocore.settings import Grader
from aocore.store.tables import Visit
from aocore.studies.agreement import REFERENCE, agreement_table, confusion_matrices
from aocore.studies.evidence import GRADER_LABELS
from aocore.studies.reference import Basis


@dataclass(frozen=True, eq=False)
class StudyAgreement:
    """`overall` and each of `by_group` are agreement tables; matrices have the reference in rows.

    `bases` counts windows by `Basis`, and `scored` those that are scored against the reference.
    The refitted graders of `model` are not scored on the `learnt` windows, which are of subjects it
    was fitted to. A `sole_grader` is not scored at all, since their grades are the reference.
    """

    overall: pd.DataFrame
    by_group: dict[str, pd.DataFrame]
    matrices: dict[str, np.ndarray]
    bases: dict[str, int]
    subjects: int
    model: ModelEntry
    learnt: int
    scored: int
    sole_grader: str | None


@reads(Permission.MANAGE_STUDIES)
def study_agreement(call: Call, study_id: int) -> StudyAgreement:
    windows = masking.study_windows(call, study_id)
    bases = windows.basis.value_counts().to_dict()
    # Without the disputed windows, every grader would match the reference perfectly.
    settled = windows.iloc[:0] if Basis.DISPUTED in bases else windows[windows.is_typical]
    model = model_in_use(call)
    unseen = ~settled.subject_id.isin(model.learnt_from(call.db)).to_numpy()
    given = masking.graders_grades(call, study_id)
    is_sole = given.grader.nunique() == 1 and Basis.UNANIMOUS in bases
    sole_grader = given.grader.iloc[0] if is_sole else None
    parts = [
        _rows(given, given.grader, given.category),
        _rows(settled, REFERENCE, settled.category),
    ]
    if not settled.empty:
        evidence, cifar_categories = load_evidence(call.db, settled)
        graded = {Grader.CIFAR: cifar_categories, **evidence.grades(model.model)}
        for grader, label in GRADER_LABELS.items():
            rows = _rows(settled, label, graded[grader])
            parts.append(rows if grader is Grader.CIFAR else rows[unseen])

    groups = pd.read_sql(select(Visit.id, Visit.group), call.db.connection(), index_col="id")
    owners = windows.set_index("window_id").join(groups, on="visit_id")[["subject_id", "group"]]
    grades = pd.concat(parts).astype({"window": int, "category": int})
    grades = grades.join(owners.rename(columns={"subject_id": "subject"}), on="window")
    if grades.empty:
        raise InputError("Nobody has graded a window of this study yet.")
    overall = _table(grades, sole_grader)
    by_group = {}
    for group, members in grades.groupby("group"):
        with suppress(InputError):  # None of this group's windows has two grades yet.
            by_group[group] = _table(members, sole_grader)
    return StudyAgreement(
        overall,
        by_group,
        confusion_matrices(grades[grades.grader != sole_grader], list(Category)),
        bases,
        grades.subject.nunique(),
        model,
        learnt=int((~unseen).sum()),
        scored=len(settled),
        sole_grader=sole_grader,
    )


@reads(Permission.EXPORT, audit="exported agreement figures")
def agreement_csv(call: Call, study_id: int) -> bytes:
    """Return every statistic, overall (with an empty `group`) and by group, with the model."""
    agreement = study_agreement(call, study_id)
    tables = [("", agreement.overall), *agreement.by_group.items()]
    call.about(f"study {study_id}")
    rows = pd.concat(table.assign(group=group) for group, table in tables)
    return csv_bytes(
        rows.assign(
            study_id=study_id,
            model=agreement.model.label,
            model_sha256=agreement.model.model.sha256,
            version=__version__,
        )
    )


def _table(grades: pd.DataFrame, sole_grader: str | None) -> pd.DataFrame:
    table = agreement_table(grades, models=GRADER_LABELS.values())
    return table[(table.grader_a != sole_grader) | (table.grader_b != REFERENCE)]


def _rows(windows: pd.DataFrame, grader: str | pd.Series, categories: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({"window": windows.window_id, "grader": grader, "category": categories})
