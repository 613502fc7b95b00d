"""Grading outside the dashboard: a study's pictures go out, and a sheet of grades comes back."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sqlalchemy import delete, select

from aocore.errors import InputError
from aocore.io.placements import EYES, VISIT_COLUMNS
from aocore.io.results import zip_bytes
from aocore.io.sources import Source
from aocore.io.spreadsheets import csv_bytes
from aocore.io.tables import Sheet, read_table
from aocore.quality.categories import Category
from aocore.services.auth.access import Actor, Call, Permission, reads, runs, writes
from aocore.services.studies import masking
from aocore.services.studies.study_setup import enrol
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
from aocore.visit.protocol import LOCUS_BY_NAME, Position
from aocore.wording import counted

PLACE_COLUMNS = (*VISIT_COLUMNS, "locus", "position")
_OTHER_NAMES = {"grader": ("rater", "reader"), "category": ("grade",), "window": ("window_id",)}


@dataclass(frozen=True)
class SheetImport:
    added: int
    already_there: int
    empty_rows: int
    corrected: int = 0
    """Reference grades that the sheet changed."""
    notes: tuple[str, ...] = ()


@reads(Permission.EXPORT, audit="exported a study's pictures")
def picture_pack(call: Call, study_id: int) -> bytes:
    """Return a zip of the masked pictures, with a sheet to fill in."""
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
    references = {n: row.category for n, row in masking.adjudications(call, study_id).items()}
    study = call.get(Study, study_id)
    window_ids = _windows_of_rows(call, study, table)
    graders_by_name: dict[str, _SheetGrader] = {}
    references_in_sheet: dict[int, int] = {}
    added = corrected = 0
    rows = enumerate(zip(window_ids, graders, categories, strict=True))
    for index, (window_id, grader, category) in rows:
        if category is None or grader is None:
            continue
        decision = {"category": category, "entered_by": call.name}
        if (name := grader.casefold()) == REFERENCE:
            if (first := references_in_sheet.setdefault(window_id, category)) != category:
                reason = f"an earlier row gives this window the reference {first}. Keep one."
                raise table.error(index, "category", reason)
            standing, references[window_id] = references.get(window_id), category
            if standing != category:
                call.db.add(Adjudication(window_id=window_id, **decision))
                corrected += standing is not None
        else:
            if name not in graders_by_name:
                graders_by_name[name] = _SheetGrader(call, study, grader)
            turn = graders_by_name[name].turn_for(window_id)
            standing = turn.category
            if standing is None:
                turn.category = category
                call.db.add(Grade(turn_id=turn.id, **decision))
            elif standing != category:
                reason = (
                    f"this grader already gave this window a {standing}; no grade is overwritten."
                )
                raise table.error(index, "category", reason)
        added += standing is None
    call.about(f"study {study_id}: {added} grades added, {corrected} references corrected")
    notes = [note for grader in graders_by_name.values() for note in grader.finish()]
    empty = categories.count(None)
    already_there = len(table) - added - corrected - empty
    return SheetImport(added, already_there, empty, corrected, (*table.notes, *notes))


class _SheetGrader:
    """A grader whom a sheet names. A new name joins the study."""

    def __init__(self, call: Call, study: Study, name: str) -> None:
        panel = call.db.scalars(select(Panelist).filter_by(study_id=study.id)).all()
        known = next((p for p in panel if p.name.casefold() == name.casefold()), None)
        self._call = call
        self._panelist = known or enrol(call, study, name, 0, np.random.default_rng())
        turns = call.db.scalars(select(GradingAssignment).filter_by(panelist_id=self._panelist.id))
        self._turns = {(turn.window_id, turn.is_repeat): turn for turn in turns}
        self._in_sheet: set[int] = set()

    def turn_for(self, window_id: int) -> GradingAssignment:
        self._in_sheet.add(window_id)
        return self._turns[window_id, False]

    def finish(self) -> list[str]:
        """Drop the hidden repeats of the sheet's windows, and return what the user should know.

        A sheet shows each window once, so those repeats would wait for ever.
        """
        name, notes = self._panelist.name, []
        repeats = [self._turns.get((window_id, True)) for window_id in self._in_sheet]
        if unanswered := [turn.id for turn in repeats if turn and turn.category is None]:
            self._call.db.execute(
                delete(GradingAssignment).where(GradingAssignment.id.in_(unanswered))
            )
            notes.append(
                f"A sheet has no hidden repeats, so {name} is no longer asked for "
                f"{counted(len(unanswered), 'repeat')}."
            )
        if self._panelist.withdrawn:
            notes.append(
                f"{name} has been withdrawn from this study. Their grades are kept, but count only "
                "if you make them a grader again."
            )
        return notes


def _code(study: Study, window_id: int) -> str:
    """Name a window so that it cannot be mistaken for one of another study or program."""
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
        visit_dates = set(call.db.scalars(places.with_only_columns(Visit.date)))
        columns = (
            _folded(table, "patient_id"),
            table.choices("eye", EYES, required=True),
            table.dates("visit_date", required=True, among=visit_dates),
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
