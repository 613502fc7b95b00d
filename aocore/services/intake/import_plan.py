"""What an import would do, worked out from names and sheets without opening an image."""

import datetime as dt
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path, PurePath
from typing import Any

import pandas as pd

from aocore.errors import InputError
from aocore.io.folders import files_in, select_images
from aocore.io.names import Patient
from aocore.io.placements import (
    Details,
    FilePlacement,
    check_image_sheet,
    place_files,
    read_image_sheet,
)
from aocore.io.sources import Source
from aocore.services.auth.access import Actor, Permission, runs
from aocore.services.intake.folders import allowed_folder
from aocore.services.intake.matching import Roster, sitting_to_join
from aocore.services.intake.subject_sheet import (
    SubjectSheet,
    VisitKey,
    read_subject_sheet,
    stored_visits,
    unused_rows,
)
from aocore.services.patients import subjects

IDENTITY_COLUMNS = ["Name", "Patient ID"]


@dataclass(frozen=True, repr=False)
class ImportRequest:
    """`files` maps each file's path, which says whose it is, to its content."""

    files: Mapping[PurePath, Source] = field(default_factory=dict)
    form: Details = field(default_factory=Details)
    image_sheet: Source | None = None
    subject_sheet: Source | None = None

    def plan(self) -> "ImportPlan":
        names = select_images(self.files)
        with _blaming("image sheet"):
            details = {} if self.image_sheet is None else read_image_sheet(self.image_sheet)
            notes = check_image_sheet(names, details)
        with _blaming("subject sheet"):
            factors = {} if self.subject_sheet is None else read_subject_sheet(self.subject_sheet)
        if factors and not any("axial_length_mm" in row.factors for row in factors.values()):
            notes.append("The subject sheet gives no axial_length_mm.")
        others = self.files.keys() - {*names}
        if locked := sum(isinstance(name, Path) and name.is_dir() for name in others):
            notes.append(f"Folders that could not be opened, and are left out: {locked}.")
        placed, unplaced = place_files(names, details, self.form)
        if factors:
            # Known before any file is stored, or the first of two patients would get the row.
            shared = {
                key: whose for key, whose in _subjects_by_key(placed).items() if len(whose) > 1
            }
            notes += unused_rows({key: factors[key] for key in shared if key in factors}, shared)
            factors = {key: row for key, row in factors.items() if key not in shared}
        return ImportPlan(self.files, placed, unplaced, factors, notes)


@dataclass(frozen=True, repr=False)
class ImportPlan:
    files: Mapping[PurePath, Source]
    placed: list[FilePlacement]
    unplaced: list[PurePath]
    subject_sheet: SubjectSheet
    notes: list[str]

    @property
    def other_files(self) -> int:
        """Videos that have their export beside them, and files that are not images."""
        return len(self.files) - len(self.placed) - len(self.unplaced)


@dataclass(frozen=True, eq=False)
class ImportPreview:
    """`visits` has a row for each eye of each subject on each date."""

    visits: pd.DataFrame
    subjects: int
    sheet_rows_used: int
    notes: list[str]


@runs(Permission.IMPORT)
def folder_files(actor: Actor, folder: Path) -> dict[PurePath, Source]:
    """The files in any folder for an administrator, and in an allowed one for others."""
    if not actor.can(Permission.CONFIGURE):
        folder = allowed_folder(actor, folder)
    return {path: path for path in files_in(folder.absolute())}


@runs(Permission.IMPORT)
def preview(actor: Actor, plan: ImportPlan) -> ImportPreview:
    """The subjects and visits that the files would join or start."""
    with actor.store.read() as db:
        # Otherwise typing an ID would tell a researcher its study code.
        roster = Roster.load(db) if actor.can(Permission.VIEW_IDENTITY) else Roster()
    codes = subjects.list_subjects(actor)
    unknown = "New" if actor.can(Permission.VIEW_IDENTITY) else "Patient"
    visits = _group(plan.placed, roster)
    sheet_keys: dict[VisitKey, Collection[object]] = {**stored_visits(actor)}
    rows: list[dict[str, Any]] = []
    for (subject, _, eye, day), shots in visits.items():
        patient = next((s.patient for s in shots if s.patient and s.patient.patient_id), None)
        patient = patient or shots[0].patient or Patient()
        sheet_key = (patient.patient_id.casefold(), eye, day)
        sheet_keys.setdefault(sheet_key, [subject])
        kinds = Counter(bool(s.shot and s.shot.is_vessel_image) for s in shots)
        row = plan.subject_sheet.get(sheet_key)
        rows.append(
            {
                "Subject": "Unassigned"
                if subject is None
                else codes.get(subject, f"{unknown} {-subject}"),
                "Name": ", ".join(filter(None, (patient.last_name, patient.first_name))),
                "Patient ID": patient.patient_id,
                "Eye": eye,
                "Date": day,
                "Images": kinds[False],
                "Vessel images": kinds[True],
                "Axial length (mm)": row.factors.get("axial_length_mm") if row else None,
                "Note": "No patient is named."
                if subject is None
                else (roster.look_alike(subject) or (0, ""))[1],
            }
        )
    table = pd.DataFrame(sorted(rows, key=lambda row: (len(row["Subject"]), row["Subject"])))
    if rows and actor.can(Permission.VIEW_IDENTITY):
        subjects.note_identities_seen(actor, "import preview")
    else:
        table = table.drop(columns=IDENTITY_COLUMNS, errors="ignore")
    return ImportPreview(
        visits=table
        if plan.subject_sheet
        else table.drop(columns="Axial length (mm)", errors="ignore"),
        subjects=len({subject for subject, *_ in visits} - {None}),
        sheet_rows_used=len(sheet_keys.keys() & plan.subject_sheet.keys()),
        notes=plan.notes + unused_rows(plan.subject_sheet, sheet_keys),
    )


def _subjects_by_key(placed: list[FilePlacement]) -> dict[VisitKey, set[int | None]]:
    found = defaultdict(set)
    for (subject, _, eye, day), files in _group(placed, Roster()).items():
        for file in files:
            if file.patient and file.patient.patient_id:
                found[file.patient.patient_id.casefold(), eye, day].add(subject)
    return found


def _group(
    placed: list[FilePlacement], roster: Roster
) -> dict[tuple[int | None, int | None, str, dt.date], list[FilePlacement]]:
    """Files by subject (negative if new), sitting, eye and date, as the import will match them."""
    visits = defaultdict(list)
    shots_by_day: dict[dt.date, list[tuple[dt.datetime, str, int | None]]] = defaultdict(list)
    new_subjects, new_sittings = count(-1, -1), count(1)
    for file in placed:
        day, subject, sitting = file.taken_at.date(), None, None
        if file.patient:
            subject = roster.find(file.patient, day) or next(new_subjects)
            roster.note(subject, file.patient, day)
        else:
            sitting = sitting_to_join(file.eye, file.taken_at, shots_by_day[day]) or next(
                new_sittings
            )
        shots_by_day[day].append((file.taken_at, file.eye, sitting))
        visits[subject, sitting, file.eye, day].append(file)
    return visits


@contextmanager
def _blaming(sheet: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"The {sheet} cannot be used. {error}") from None
