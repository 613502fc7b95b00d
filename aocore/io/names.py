"""What the rtx1 writes into file and folder names.

A shot is `OD_20240131093000_X2.0T_Y-2.0_Z30.0_<LAST>_<First>_<ID>.png`, and a folder above it may
be `<LAST>_<First>_<birth YYYYMMDD>_<SEX>`.
"""

import re
import unicodedata
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from pathlib import PurePath, PureWindowsPath

_NUMBER = r"\d{1,4}(?:[.,]\d{1,6})?"
_SHOT = re.compile(
    rf"(?P<eye>O[DS])_(?P<time>\d{{14}})_X(?P<x>{_NUMBER})(?P<side>[NT]?)"
    rf"_Y(?P<y>[-+]?{_NUMBER})_Z(?P<z>[-+]?{_NUMBER})",
    re.IGNORECASE | re.ASCII,
)
# Also matches a camera's name that was damaged by hand, whose patient part must still stay private.
_PUBLIC_PART = re.compile(
    r"(?:(?<![a-z])O[DS]_\d{8,}|O[DS]_\d{14})(?:_[XYZ][-+]?\d+(?:[.,]\d+)?[NT]?)*",
    re.IGNORECASE | re.ASCII,
)
# What Windows and macOS add to a copy's name in their languages, and what people add by hand.
_REMARKS = (
    "copy|kopie|copie|copia|cópia|kopia|kopi|kopio|копия|コピー|副本|복사본"
    "|retake|repeat|redo|edited|cropped|backup|duplicate"
)
_COPY_MARK = re.compile(rf"(?:[ _-]{{1,3}}(?:{_REMARKS}) ?\d{{0,2}}| ?\(\d+\))$", re.IGNORECASE)
_ACCENTS = re.compile("[\u0300-\u036f]")
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "\u0131": "i", "æ": "a", "œ": "o"})
_SUFFIX = re.compile(r"\.[A-Za-z][A-Za-z0-9]{1,3}$")
_PATIENT_FOLDER = re.compile(r"(?P<last>.+)_(?P<first>[^_]+)_(?P<birth>\d{8})_(?P<sex>[A-Za-z]*)")


@dataclass(frozen=True, repr=False)
class Patient:
    """Whom a name identifies; any part may be missing. It has no repr, to stay out of logs."""

    last_name: str = ""
    first_name: str = ""
    patient_id: str = ""
    birth_date: date | None = None
    sex: str = ""

    @property
    def name_key(self) -> str:
        """The name without case, spaces or punctuation, for comparing; empty when there is none."""
        return "".join(filter(str.isalnum, self.last_name + self.first_name)).casefold()

    @property
    def full_name(self) -> str:
        return ", ".join(filter(None, (self.last_name, self.first_name)))


@dataclass(frozen=True)
class ShotName:
    eye: str
    taken_at: datetime
    temporal_deg: float
    superior_deg: float
    focus: float
    patient: Patient | None = field(default=None, repr=False)

    @property
    def fixation_deg(self) -> tuple[float, float]:
        """(temporal, superior) as labelled; nasal and inferior are negative."""
        return self.temporal_deg, self.superior_deg

    @property
    def public_stem(self) -> str:
        side = "N" if self.temporal_deg < 0 else "T"
        return (
            f"{self.eye}_{self.taken_at:%Y%m%d%H%M%S}_X{abs(self.temporal_deg):.1f}{side}"
            f"_Y{self.superior_deg:.1f}_Z{self.focus:.1f}"
        )


def plain_spelling(name: str) -> str:
    """Reduce a name to what every way of typing it shares: MÜLLER, Mueller and muller are one."""
    letters = _ACCENTS.sub("", unicodedata.normalize("NFKD", name.casefold()))
    letters = "".join(filter(str.isalnum, letters.translate(_PLAIN_LETTERS)))
    return re.sub("(?<=[aou])e", "", letters)


def parse_shot_name(file_name: str) -> ShotName | None:
    """Return the shot that a file name describes, or None when it is not the camera's."""
    stem = _stem(file_name)
    if not (match := _SHOT.search(stem)):
        return None
    x_deg, y_deg, focus = (float(match[axis].replace(",", ".")) for axis in "xyz")
    day = _calendar_day(match["time"][:8])
    hour, minute, second = (int(match["time"][i : i + 2]) for i in (8, 10, 12))
    if day is None or hour > 23 or max(minute, second) > 59 or (x_deg and not match["side"]):
        return None
    return ShotName(
        eye=match["eye"].upper(),
        taken_at=datetime(day.year, day.month, day.day, hour, minute, second),
        temporal_deg=-x_deg if x_deg and match["side"].upper() == "N" else x_deg,
        superior_deg=y_deg,
        focus=focus,
        patient=_parse_patient(_without_copy_marks(stem[match.end() :])),
    )


def shot_of(path: PurePath) -> ShotName | None:
    """Return the shot at a path, with what a patient's folder above it adds to the file's name."""
    shot = parse_shot_name(path.name)
    folder = folder_patient(path)
    if shot is None or folder is None:
        return shot
    named = shot.patient or Patient()
    its_name, folder_name = plain_spelling(named.full_name), plain_spelling(folder.full_name)
    if its_name in ("", folder_name):
        return replace(shot, patient=replace(folder, patient_id=named.patient_id))
    if its_name + plain_spelling(named.patient_id) == folder_name:
        # A last name with an underscore in it made the first name look like an ID.
        return replace(shot, patient=folder)
    # The file lies in someone else's folder, which says nothing about it.
    return shot


def folder_patient(path: PurePath) -> Patient | None:
    """Return the patient of the nearest folder above a file that is named after one."""
    for folder in path.parents:
        match = _PATIENT_FOLDER.fullmatch(unicodedata.normalize("NFC", folder.name))
        if match and not _SHOT.search(folder.name) and (birth := _calendar_day(match["birth"])):
            return Patient(match["last"], match["first"], "", birth, match["sex"].upper())
    return None


def public_stem(file_name: str) -> str:
    """Return the file's stem, less the patient part of an rtx1 name."""
    stem = _stem(file_name)
    # From the camera's own name, if it is whole: "Carlos_19700203" before it would match too.
    shot = _SHOT.search(stem)
    match = _PUBLIC_PART.search(stem, shot.start() if shot else 0)
    return match[0] if match else stem


def public_path(path: PurePath) -> str:
    """Return a path less the patients that the camera wrote into its file and folder names."""

    def public(part: str) -> str:
        if _PUBLIC_PART.search(part):
            suffix = _SUFFIX.search(part)
            return f"{public_stem(part)}…{suffix[0] if suffix else ''}"
        return "…" if _PATIENT_FOLDER.fullmatch(part) else part

    return "/".join(map(public, path.parts))


def shot_file_name(shot: ShotName, suffix: str = ".png") -> str:
    """Return the name that the camera would give a shot."""
    patient = shot.patient or Patient()
    parts = (shot.public_stem, patient.last_name, patient.first_name, patient.patient_id)
    return "_".join(filter(None, parts)) + suffix


def _stem(file_name: str) -> str:
    # Windows rules split on either slash. Path.stem would cut `Z30.0` off a name with no suffix.
    return _SUFFIX.sub("", unicodedata.normalize("NFC", PureWindowsPath(file_name).name))


def _without_copy_marks(text: str) -> str:
    while mark := _COPY_MARK.search(text):
        text = text[: mark.start()]
    return text


def _calendar_day(digits: str) -> date | None:
    try:
        day = date.fromisoformat(digits)
    except ValueError:
        return None
    return day if day.year >= 1900 else None


def _parse_patient(text: str) -> Patient | None:
    """Split names from the ID, which starts at the first part with a digit, or else the third."""
    parts = [part.strip() for part in text.split("_") if part.strip()]
    if not parts or not text.startswith("_"):
        return None
    with_digit = (index for index, part in enumerate(parts) if any(map(str.isdigit, part)))
    id_start = next(with_digit, max(2, len(parts) - 1))
    if id_start < 2 < len(parts):  # Coded names, such as STUDY1_P07_0042.
        id_start = 2
    names = parts[:id_start]
    last_name = "_".join(names[:-1] or names)
    return Patient(last_name, names[-1] if len(names) > 1 else "", "_".join(parts[id_start:]))
