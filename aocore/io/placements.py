"""Whose image a file is and where it was taken, from its name, a sheet or a form."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from datetime import date, datetime, time
from pathlib import PurePath, PurePosixPath

import pandas as pd

from aocore.geometry import UM_PER_PX_RANGE, Scale
from aocore.io.names import Patient, ShotName, folder_patient, shot_of
from aocore.io.scales import GivenScale
from aocore.io.sources import Source
from aocore.io.tables import NOTHING_EXPLAINED, Explanations, Sheet, read_table

EYES = {"OD": "OD", "OS": "OS", "R": "OD", "L": "OS", "right": "OD", "left": "OS"}
EYES |= {"RE": "OD", "LE": "OS"}
VISIT_COLUMNS = {
    "patient_id": ("id", "patient", "subject_id"),
    "eye": ("laterality",),
    "visit_date": ("date", "exam_date", "date_of_visit", "imaging_date", "scan_date"),
}
IMAGE_COLUMNS = {
    "file": ("file_name", "image"),
    **VISIT_COLUMNS,
    "x_deg": ("x",),
    "y_deg": ("y",),
    "um_per_px": ("μm_per_px", "μm_per_pixel", "um_per_pixel", "μm_px", "um_px", "scale"),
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

    def over(self, defaults: Details) -> Details:
        return replace(defaults, **{k: v for k, v in vars(self).items() if v is not None})


@dataclass(frozen=True, repr=False)
class FilePlacement:
    """A file whose eye and date are known."""

    name: PurePath
    patient: Patient | None
    eye: str
    taken_at: datetime
    fixation_deg: tuple[float, float] | None
    scale: GivenScale
    shot: ShotName | None
    # Someone typed its position, which then corrects that of an earlier import.
    has_typed_position: bool

    @property
    def day(self) -> date:
        return self.taken_at.date()


@dataclass(frozen=True, repr=False)
class ImageSheet:
    """Each row's index and details, by the end of a file's path in lower case."""

    table: Sheet
    rows: Mapping[str, tuple[int, Details]]


def place_files(
    names: Iterable[PurePath], sheet: ImageSheet | None, form: Details, id_part: int | None = None
) -> tuple[list[FilePlacement], list[PurePath]]:
    """Return the files that can be placed, in the order taken, and those without eye or date.

    The sheet's row for a file comes first, then the camera's name, and for other files the form.
    `id_part` is the index in each path of the folder that is named by the patient's ID.
    """
    placed, unplaced = [], []
    for name in sorted(names):
        key = _key_for(name, sheet)
        row = sheet.rows[key][1] if sheet and key else Details()
        if placement := _place(name, row, form, id_part):
            placed.append(placement)
        else:
            unplaced.append(name)

    def order(file: FilePlacement) -> tuple:
        if file.shot is None:
            return file.taken_at, "", file.name.parts
        # Of two files of one shot, the original lies less deep or has the shorter name.
        rank = len(file.name.parts), len(file.name.name)
        return file.taken_at, file.shot.public_stem, rank, file.name.parts

    return sorted(placed, key=order), unplaced


def _place(
    name: PurePath, row: Details, form: Details, id_part: int | None
) -> FilePlacement | None:
    shot = shot_of(name)
    named = Details(None, shot.eye, shot.taken_at.date(), *shot.fixation_deg) if shot else form
    details = row.over(named)
    if details.eye is None or details.visit_date is None:
        return None
    patient = shot.patient if shot else folder_patient(name)
    patient_id = row.patient_id or (patient and patient.patient_id) or _folder_id(name, id_part)
    if patient is None:  # One ID on the form must not join the patients of several folders.
        patient_id = patient_id or details.patient_id
    if patient_id:
        patient = replace(patient or Patient(), patient_id=patient_id)
    position = (details.temporal_deg, details.superior_deg)
    typed = row if shot else details
    is_placed = position != (None, None)
    return FilePlacement(
        name=name,
        patient=patient,
        eye=details.eye,
        taken_at=datetime.combine(details.visit_date, shot.taken_at.time() if shot else time()),
        fixation_deg=(position[0] or 0.0, position[1] or 0.0) if is_placed else None,
        scale=GivenScale(row.um_per_px or form.um_per_px, is_fallback=row.um_per_px is None),
        shot=shot,
        has_typed_position=(typed.temporal_deg, typed.superior_deg) != (None, None),
    )


def _folder_id(name: PurePath, id_part: int | None) -> str | None:
    folders = name.parts[:-1]
    if id_part is None or id_part >= len(folders):
        return None
    return unicodedata.normalize("NFC", folders[id_part]).strip()


def read_image_sheet(source: Source, explained: Explanations = NOTHING_EXPLAINED) -> ImageSheet:
    """Read details by file: its name, with or without its suffix and the folders above it."""
    table = read_table(source, ["file"], IMAGE_COLUMNS, explained)
    columns = zip(
        table.text("patient_id"),
        table.choices("eye", EYES),
        table.dates("visit_date"),
        _degrees(table, "x_deg", towards="t", away="n"),
        _degrees(table, "y_deg", towards="s", away="i"),
        table.numbers("um_per_px", between=UM_PER_PX_RANGE, units=("μm/px", "um/px", "μm", "um")),
        strict=True,
    )
    rows: dict[str, tuple[int, Details]] = {}
    for index, (file, cells) in enumerate(
        zip(table.text("file", required=True), columns, strict=True)
    ):
        details = Details(*cells)
        if details.visit_date and details.visit_date > date.today():
            raise table.error(index, "visit_date", f"{details.visit_date} lies in the future.")
        key = PurePosixPath(str(file).replace("\\", "/").casefold()).as_posix().lstrip("/")
        if rows.setdefault(key, (index, details))[1] != details:
            raise table.error(index, "file", "an earlier row says something else about this file.")
    return ImageSheet(table, rows)


def check_image_sheet(names: Iterable[PurePath], sheet: ImageSheet) -> dict[int, str]:
    """Refuse a row that could join two patients, and say by index which rows name no file."""
    folders = defaultdict(set)
    for name in names:
        folders[_key_for(name, sheet)].add(name.parent)
    for key, (index, details) in sheet.rows.items():
        if details.patient_id and len(folders[key]) > 1:
            reason = "several folders hold a file of that name. Put its folder in front, as in a/b."
            raise sheet.table.error(index, "file", reason)
    unused = (index for key, (index, _) in sheet.rows.items() if not folders[key])
    return dict.fromkeys(unused, "no image has that name")


def image_sheet_template(names: Sequence[PurePath]) -> pd.DataFrame:
    """Make a row for each file, with as many of the folders above it as tell the files apart."""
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


def _key_for(name: PurePath, sheet: ImageSheet | None) -> str | None:
    """Find the row that gives the most of the file's path."""
    if sheet is None:
        return None
    for start in range(len(name.parts)):
        tail = PurePosixPath(*name.parts[start:])
        for spelling in (tail, tail.with_suffix("") if tail.name else tail):
            key = unicodedata.normalize("NFC", spelling.as_posix()).casefold().lstrip("/")
            if (key := key.replace("\xa0", " ")) in sheet.rows:
                return key
    return None


def _degrees(table: Sheet, column: str, towards: str, away: str) -> list[float | None]:
    """Read signed numbers, or the camera's `2T` and `2N`."""
    units = (towards, away, *_DEGREES)
    values = table.numbers(column, between=FIXATION_RANGE_DEG, units=units)
    for index, (value, text) in enumerate(zip(values, table.text(column), strict=True)):
        if value and (side := re.search(f"[{towards}{away}]$", str(text).casefold())):
            if value < 0:
                raise table.error(index, column, "give a sign or a letter, not both.")
            values[index] = -value if side[0] == away else value
    return values
