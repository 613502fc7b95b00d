"""How well a study's graders, and the automatic ones, agree with each other and the reference."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sqlalchemy import select

from aocore.errors import InputError
from aocore.io.spreadsheets import csv_bytes
from aocore.quality.categories import Category
from aocore.services.auth.access import Call, Permission, reads
from aocore.services.studies.site_models import ModelEntry, model_in_use
from aocore.services.studies.study_setup import require_unmasked
from aocore.services.studies.study_windows import load_evidence
from aocore.settings import Grader
from aocore.store.grading_queries import panel_grades, study_windows
from aocore.store.tables import Visit
from aocore.studies.agreement import REFERENCE, agreement_table, confusion_matrices
from aocore.studies.evidence import GRADER_LABELS
from aocore.studies.reference import Basis


@dataclass(frozen=True, eq=False)
class StudyAgreement:
    """`overall` and each of `by_group` are agreement tables; matrices have the reference in rows.

    `bases` counts windows by `Basis`. The refitted graders of `model` are not scored on the
    `learnt` windows, which are of subjects it was fitted to.
    """

    overall: pd.DataFrame
    by_group: dict[str, pd.DataFrame]
    matrices: dict[str, np.ndarray]
    bases: dict[str, int]
    subjects: int
    model: ModelEntry
    learnt: int


@reads(Permission.MANAGE_STUDIES)
def study_agreement(call: Call, study_id: int) -> StudyAgreement:
    require_unmasked(call, study_id)
    windows = study_windows(call.db, study_id)
    bases = windows.basis.value_counts().to_dict()
    # Without the disputed windows, every grader would match the reference perfectly.
    settled = windows.iloc[:0] if Basis.DISPUTED in bases else windows.dropna(subset="category")
    model = model_in_use(call)
    unseen = ~settled.subject_id.isin(model.learnt_from(call.db)).to_numpy()
    parts = [panel_grades(call.db, study_id), _rows(settled, REFERENCE, settled.category)]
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
    overall = agreement_table(grades, models=GRADER_LABELS.values())
    by_group = {}
    for group, members in grades.groupby("group"):
        with suppress(InputError):  # None of this group's windows has two grades yet.
            by_group[group] = agreement_table(members, models=GRADER_LABELS.values())
    matrices = confusion_matrices(grades, list(Category))
    subjects = grades.subject.nunique()
    return StudyAgreement(overall, by_group, matrices, bases, subjects, model, int((~unseen).sum()))


@reads(Permission.EXPORT, audit="exported agreement figures")
def agreement_csv(call: Call, study_id: int) -> bytes:
    """Every statistic, overall (with an empty `group`) and by group."""
    agreement = study_agreement(call, study_id)
    tables = [("", agreement.overall), *agreement.by_group.items()]
    call.about(f"study {study_id}")
    return csv_bytes(pd.concat(table.assign(group=group) for group, table in tables))


def _rows(windows: pd.DataFrame, grader: str, categories: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({"window": windows.window_id, "grader": grader, "category": categories})
