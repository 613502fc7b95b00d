"""Grading outside the dashboard: a study's pictures go out, and a sheet of grades comes back."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sqlalchemy import select

from aocore.errors import InputError
from aocore.io.placements import EYES, VISIT_COLUMNS
from aocore.io.results import zip_bytes
from aocore.io.sources import Source
from aocore.io.spreadsheets import csv_bytes
from aocore.io.tables import Sheet, read_table
from aocore.quality.categories import Category
from aocore.services.auth.access import Actor, Call, Permission, reads, runs, writes
from aocore.services.studies.study_setup import enrol, require_unmasked
from aocore.store.grading_queries import reference_status
from aocore.store.grading_tables import (
    Adjudication,
    Grade,
    GradingAssignment,
    Panelist,
    Study,
    StudyWindow,
    WindowPicture,
)
from aocore.store.tables import Identity, Visit
from aocore.studies.agreement import REFERENCE
from aocore.studies.reference import Basis
from aocore.visit.protocol import LOCUS_BY_NAME, Position

PLACE_COLUMNS = (*VISIT_COLUMNS, "locus", "position")
_OTHER_NAMES = {"grader": ("rater", "reader"), "category": ("grade",), "window": ("window_id",)}


@dataclass(frozen=True)
class SheetImport:
    added: int
    already_there: int
    empty_rows: int


@reads(Permission.EXPORT, audit="exported a study's pictures")
def picture_pack(call: Call, study_id: int) -> bytes:
    """A zip of the masked pictures, with a sheet to fill in."""
    study = call.get(Study, study_id)
    query = select(WindowPicture).join(StudyWindow).filter_by(study_id=study_id)
    pictures = {
        _code(study, picture.window_id): picture.png
        for picture in call.db.scalars(query.order_by(StudyWindow.id))
    }
    sheet = pd.DataFrame({"window": list(pictures), "grader": "", "category": ""})
    call.about(f"study {study_id}")
    files = {f"windows/{code}.png": png for code, png in pictures.items()}
    return zip_bytes({"grades.csv": csv_bytes(sheet), **files})


@runs(Permission.MANAGE_STUDIES)
def import_grades(actor: Actor, study_id: int, source: Source) -> SheetImport:
    """Add a sheet's grades, all or none. Those of the grader "reference" are adjudications."""
    table = read_table(source, ["grader", "category"], VISIT_COLUMNS | _OTHER_NAMES)
    categories = table.choices("category", {str(c.value): c.value for c in Category})
    graders = [name and " ".join(name.split()) for name in table.text("grader")]
    for index, (grader, category) in enumerate(zip(graders, categories, strict=True)):
        if category and not grader:
            raise table.error(index, "grader", "a name is needed.")
    if not any(categories):
        raise InputError("The sheet holds no grades: its category column is empty.")
    return _save(actor, study_id, table, graders, categories)


@writes(Permission.MANAGE_STUDIES, "imported grades")
def _save(
    call: Call,
    study_id: int,
    table: Sheet,
    graders: Sequence[str | None],
    categories: Sequence[int | None],
) -> SheetImport:
    require_unmasked(call, study_id)
    study = call.get(Study, study_id)
    window_ids = _windows_of_rows(call, study, table)
    status = reference_status(call.db, study_id)
    adjudicated = status.category[status.basis == Basis.ADJUDICATED].to_dict()
    queues: dict[str, dict[int, GradingAssignment]] = {}
    added = 0
    rows = enumerate(zip(window_ids, graders, categories, strict=True))
    for index, (window_id, grader, category) in rows:
        if category is None or grader is None:
            continue
        decision = {"category": category, "entered_by": call.name}
        if (name := grader.casefold()) == REFERENCE:
            standing = adjudicated.get(window_id)
            if standing is None:
                adjudicated[window_id] = category
                call.db.add(Adjudication(window_id=window_id, **decision))
        else:
            if name not in queues:
                queues[name] = _queue_of(call, study, grader)
            turn = queues[name][window_id]
            standing = turn.category
            if standing is None:
                turn.category = category
                call.db.add(Grade(turn_id=turn.id, **decision))
        if standing not in (None, category):
            reason = f"this grader already gave this window a {standing}; no grade is overwritten."
            raise table.error(index, "category", reason)
        added += standing is None
    call.about(f"study {study_id}: {added} grades")
    empty = categories.count(None)
    return SheetImport(added, len(table) - added - empty, empty)


def _code(study: Study, window_id: int) -> str:
    """Unlike a bare number, it cannot be mistaken for a window of another study or program."""
    return f"w{study.key[:4]}-{window_id}"


def _windows_of_rows(call: Call, study: Study, table: Sheet) -> list[int]:
    known: dict[Hashable, set[int]] = defaultdict(set)
    keys: Sequence[Hashable]
    if all(map(table.has, PLACE_COLUMNS)):
        column, advice = "locus", "Check its patient ID, eye, date, locus and position."
        places = (
            select(Identity.patient_id, Visit.eye, Visit.date)
            .add_columns(StudyWindow.locus, StudyWindow.position, StudyWindow.id)
            .join_from(StudyWindow, Visit)
            .join(Identity, Identity.subject_id == Visit.subject_id)
            .where(StudyWindow.study_id == study.id, Identity.patient_id.is_not(None))
        )
        for patient_id, *place, window_id in call.db.execute(places):
            known[str(patient_id).casefold(), *place].add(window_id)
        columns = (
            _folded(table, "patient_id"),
            table.choices("eye", EYES, required=True),
            table.dates("visit_date", required=True),
            table.choices("locus", {name: name for name in LOCUS_BY_NAME}, required=True),
            table.choices("position", {p.value: p.value for p in Position}, required=True),
        )
        keys = list(zip(*columns, strict=True))
    elif table.has("window"):
        column, advice = "window", "Use the names in this study's own sheet."
        for window_id in call.db.scalars(select(StudyWindow.id).filter_by(study_id=study.id)):
            known[_code(study, window_id)].add(window_id)
        keys = [code.removesuffix(".png") for code in _folded(table, "window")]
    else:
        raise InputError(f"The sheet needs the column window, or {', '.join(PLACE_COLUMNS)}.")
    for index, key in enumerate(keys):
        if len(known[key]) != 1:
            found = "more than one" if known[key] else "no"
            raise table.error(index, column, f"this study has {found} such window. {advice}")
    return [min(known[key]) for key in keys]


def _folded(table: Sheet, column: str) -> list[str]:
    return [str(text).casefold() for text in table.text(column, required=True)]


def _queue_of(call: Call, study: Study, grader: str) -> dict[int, GradingAssignment]:
    """A grader's first showings by window. A new name joins the study."""
    panel = call.db.scalars(select(Panelist).filter_by(study_id=study.id)).all()
    panelist = next((p for p in panel if p.name.casefold() == grader.casefold()), None)
    panelist = panelist or enrol(call, study, grader, 0, np.random.default_rng())
    turns = call.db.scalars(
        select(GradingAssignment).filter_by(panelist_id=panelist.id, is_repeat=False)
    )
    return {turn.window_id: turn for turn in turns}
