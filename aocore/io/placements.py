"""Whose image a file is and where it was taken, from its name, a sheet or a form."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from datetime import date, datetime, time
from pathlib import PurePath, PurePosixPath

import pandas as pd

from aocore.errors import InputError
from aocore.geometry import UM_PER_PX_RANGE, Scale
from aocore.io.names import Patient, ShotName, folder_patient, public_stem, shot_of
from aocore.io.sources import Source
from aocore.io.tables import Sheet, read_table

EYES = {"OD": "OD", "OS": "OS", "R": "OD", "L": "OS", "right": "OD", "left": "OS"}
EYES |= {"RE": "OD", "LE": "OS"}
VISIT_COLUMNS = {
    "patient_id": ("id", "patient", "subject_id"),
    "eye": ("laterality",),
    "visit_date": ("date", "exam_date"),
}
FIXATION_RANGE_DEG = (-30.0, 30.0)
_DEGREES = ("°", "deg")


@dataclass(frozen=True, repr=False)
class Details:
    """What someone says about a file. Nasal and inferior positions are negative."""

    patient_id: str | None = None
    eye: str | None = None
    visit_date: date | None = None
    temporal_deg: float | None = None
    superior_deg: float | None = None
    um_per_px: float | None = None

    def __post_init__(self) -> None:
        if self.um_per_px is not None:
            Scale(self.um_per_px)  # Refuses a mistyped scale before any file is read.

    def over(self, defaults: "Details") -> "Details":
        return replace(defaults, **{k: v for k, v in vars(self).items() if v is not None})


@dataclass(frozen=True, repr=False)
class FilePlacement:
    """A file whose eye and date are known. `label` names it without naming its patient."""

    name: PurePath
    label: str
    patient: Patient | None
    eye: str
    taken_at: datetime
    fixation_deg: tuple[float, float] | None
    um_per_px: float | None
    shot: ShotName | None
    is_typed: bool  # Someone gave its details, which then correct those of an earlier import.

    @property
    def is_anonymous(self) -> bool:
        return self.patient is None and self.shot is None


ImageSheet = Mapping[str, tuple[int, Details]]
"""Row number and details, by the end of a file's path in lower case."""


def place_files(
    names: Iterable[PurePath], sheet: ImageSheet, form: Details
) -> tuple[list[FilePlacement], list[PurePath]]:
    """The files that can be placed, in the order taken, and those without eye, date or scale.

    The sheet's row for a file comes first, then the camera's name, and for other files the form.
    """
    placed, unplaced = [], []
    for number, name in enumerate(sorted(names), 1):
        shot = shot_of(name)
        named = (
            Details(None, shot.eye, shot.taken_at.date(), *shot.fixation_deg, form.um_per_px)
            if shot
            else form
        )
        row = sheet[key][1] if (key := _key_for(name, sheet)) else Details()
        details = row.over(named)
        if details.eye is None or details.visit_date is None or not (shot or details.um_per_px):
            unplaced.append(name)
            continue
        patient = shot.patient if shot else folder_patient(name)
        # One ID on the form must not join the patients of several folders.
        if patient_id := row.patient_id if patient else details.patient_id:
            patient = replace(patient or Patient(), patient_id=patient_id)
        position = (details.temporal_deg, details.superior_deg)
        placed.append(
            FilePlacement(
                name=name,
                label=public_stem(name.name) if shot else f"File {number} in name order",
                patient=patient,
                eye=details.eye,
                taken_at=datetime.combine(
                    details.visit_date, shot.taken_at.time() if shot else time()
                ),
                fixation_deg=(
                    None if position == (None, None) else (position[0] or 0.0, position[1] or 0.0)
                ),
                um_per_px=details.um_per_px,
                shot=shot,
                is_typed=bool(key) or not shot,
            )
        )
    return sorted(placed, key=lambda placement: placement.taken_at), unplaced


def read_image_sheet(source: Source) -> ImageSheet:
    """Details by file: its name, with or without its suffix and the folders above it."""
    aliases = {"file": ("file_name", "image"), "x_deg": ("x",), "y_deg": ("y",), **VISIT_COLUMNS}
    table = read_table(source, ["file"], {**aliases, "um_per_px": ("μm_per_px", "scale")})
    rows = zip(
        table.text("patient_id"),
        table.choices("eye", EYES),
        table.dates("visit_date"),
        _degrees(table, "x_deg", towards="t", away="n"),
        _degrees(table, "y_deg", towards="s", away="i"),
        table.numbers("um_per_px", between=UM_PER_PX_RANGE),
        strict=True,
    )
    sheet: dict[str, tuple[int, Details]] = {}
    for index, (file, row) in enumerate(zip(table.text("file", required=True), rows, strict=True)):
        key = PurePosixPath(str(file).replace("\\", "/").casefold()).as_posix().lstrip("/")
        if sheet.setdefault(key, (table.row_numbers[index], Details(*row)))[1] != Details(*row):
            raise table.error(index, "file", "an earlier row says something else about this file.")
    return sheet


def check_image_sheet(names: Iterable[PurePath], sheet: ImageSheet) -> list[str]:
    """Refuse a row that could join two patients, and list the rows that name no file."""
    folders = defaultdict(set)
    for name in names:
        folders[_key_for(name, sheet)].add(name.parent)
    for key, (row, details) in sheet.items():
        if details.patient_id and len(folders[key]) > 1:
            raise InputError(
                f"Row {row}, column file: several folders hold a file of that name. "
                "Put its folder in front, as in folder/name."
            )
    return [
        f"Row {row} of the image sheet was not used: no image has that name."
        for key, (row, _) in sheet.items()
        if not folders[key]
    ]


def image_sheet_template(names: Sequence[PurePath]) -> pd.DataFrame:
    """A row for each file, with as many of the folders above it as tell the files apart."""
    for depth in range(1, 1 + max((len(name.parts) for name in names), default=1)):
        tails = ["/".join(name.parts[-depth:]) for name in names]
        if len(set(tails)) == len(tails):
            break
    columns = ["file", *(field.name for field in fields(Details))]
    return (
        pd.DataFrame({"file": tails}, dtype="str")
        .reindex(columns=columns)
        .rename(columns={"temporal_deg": "x_deg", "superior_deg": "y_deg"})
    )


def _key_for(name: PurePath, sheet: ImageSheet) -> str | None:
    """The row that gives the most of the file's path."""
    for start in range(len(name.parts) if sheet else 0):
        tail = PurePosixPath(*name.parts[start:])
        for spelling in (tail, tail.with_suffix("") if tail.name else tail):
            if (key := spelling.as_posix().casefold().lstrip("/")) in sheet:
                return key
    return None


def _degrees(table: Sheet, column: str, towards: str, away: str) -> list[float | None]:
    """Signed numbers, or the camera's `2T` and `2N`."""
    units = (towards, away, *_DEGREES)
    values = table.numbers(column, between=FIXATION_RANGE_DEG, units=units)
    for index, (value, text) in enumerate(zip(values, table.text(column), strict=True)):
        if value and (side := re.search(f"[{towards}{away}]$", str(text).casefold())):
            if value < 0:
                raise table.error(index, column, "give a sign or a letter, not both.")
            values[index] = -value if side[0] == away else value
    return values
