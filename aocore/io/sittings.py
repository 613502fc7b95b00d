"""Telling patients apart by folders and times, where files name nobody or give a bare name."""

import datetime as dt
import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import PurePath

from aocore.io.placements import EYES, FilePlacement

# Shots of one eye follow within a few minutes; seating the next patient takes longer.
SITTING_GAP = dt.timedelta(minutes=15)
# Shots this close are one patient's, even where their folders or IDs leave a doubt.
NEXT_SHOT_GAP = dt.timedelta(minutes=5)
# With one name and folder, a pause this long may still be one patient's, waiting for eye drops.
SAME_NAME_GAP = dt.timedelta(hours=1)
# Shots come in the order taken, so only the last few can be the one before.
_RECENT_SHOTS = 8
_NUMBERED_SHOT = re.compile(r"(acq[a-z]*|shot|image|img|scan|tile|capture)[\W_]*\d+", re.IGNORECASE)
_TIME_OR_POSITION = re.compile(r"\d{8}[\W_T]?\d{6}|X-?\d[\d.]*[NT]?_Y-?\d")
_SMALL_NUMBER = re.compile(r"\d\d?")
_EYE_WORDS = {word.casefold() for word in EYES}


@dataclass(frozen=True, eq=False)
class UnnamedSitting:
    """One eye of one unnamed patient. Only its folder's hash is kept, since that may be a name."""

    folder_key: str


def group_sittings(placed: Sequence[FilePlacement]) -> dict[PurePath, UnnamedSitting]:
    """Return the sitting of each file that names no patient. Folders keep patients apart."""
    own_folders = _folders_of_one_shot(placed)
    recent: dict[PurePath, list[tuple[dt.datetime, str, UnnamedSitting | None]]] = defaultdict(list)
    without_time: dict[tuple[PurePath, str, dt.date], UnnamedSitting] = {}
    sittings = {}
    for file in placed:
        folder, gap = patients_folder(file), SITTING_GAP
        if folder in own_folders:
            folder, gap = folder.parent, NEXT_SHOT_GAP
        if file.patient is None:
            new = UnnamedSitting(folder_key(folder))
            if file.shot is None:
                sittings[file.name] = without_time.setdefault((folder, file.eye, file.day), new)
            else:
                before = recent[folder][-_RECENT_SHOTS:]
                sittings[file.name] = sitting_to_join(file.eye, file.taken_at, before, gap) or new
        if file.shot:
            recent[folder].append((file.taken_at, file.eye, sittings.get(file.name)))
    return sittings


def sitting_to_join[AnySitting](
    eye: str,
    taken_at: dt.datetime,
    shots: Iterable[tuple[dt.datetime, str, AnySitting | None]],
    longest_gap: dt.timedelta = SITTING_GAP,
) -> AnySitting | None:
    """Return the sitting that a shot continues, given other shots as (time, eye, sitting).

    A gap ends a sitting, and so does a shot of the other eye or one that is in no sitting.
    """
    near = [shot for shot in shots if abs(shot[0] - taken_at) <= longest_gap]
    for time, its_eye, sitting in sorted(near, key=lambda shot: abs(shot[0] - taken_at)):
        if sitting is not None and its_eye == eye:
            start, end = sorted((time, taken_at))
            if not any(start < other < end for other, _, _ in near):
                return sitting
    return None


def has_bare_name(file: FilePlacement) -> bool:
    """Say whether a file is a shot of a patient who has neither an ID nor a birth date."""
    patient = file.patient
    return bool(file.shot and patient and not (patient.patient_id or patient.birth_date))


def split_namesakes(shots: Sequence[FilePlacement]) -> list[list[FilePlacement]]:
    """Split one day's shots of one bare name, in the order taken, where another patient may begin.

    Anonymised archives give everyone the same name, so a new folder or a long pause outweighs it.
    """
    runs: list[list[FilePlacement]] = []
    for shot in shots:
        run = runs[-1] if runs else []
        is_same_folder = _folder_above_eye(shot) in map(_folder_above_eye, reversed(run))
        longest_gap = SAME_NAME_GAP if is_same_folder else NEXT_SHOT_GAP
        if run and shot.taken_at - run[-1].taken_at <= longest_gap:
            run.append(shot)
        else:
            runs.append([shot])
    return runs


def patients_folder(file: FilePlacement) -> PurePath:
    """Return a file's folder, or the one above if the folder is named after the shot's time."""
    folder = file.name.parent
    digits = "".join(filter(str.isdigit, folder.name))
    return folder.parent if file.shot and f"{file.shot.taken_at:%H%M%S}" in digits else folder


def has_folder_named_as_shot(file: FilePlacement, top_depth: int = 1) -> bool:
    """Say whether a file's folder is named as shots are: `acq_03`, `X2.0T_Y0.0` or `P01/3`.

    At the top level, a bare number is as likely a patient's.
    """
    folder = file.name.parent
    if patients_folder(file) != folder:
        return False
    if _SMALL_NUMBER.fullmatch(folder.name):
        return len(folder.parts) > top_depth
    return bool(_NUMBERED_SHOT.fullmatch(folder.name) or _TIME_OR_POSITION.search(folder.name))


def folder_key(folder: PurePath) -> str:
    return hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]


def shared_depth(names: Iterable[PurePath]) -> int:
    """Count the folders at the start of these paths that they all have in common."""
    levels = zip(*{name.parent.parts for name in names}, strict=False)
    return len(list(takewhile(lambda folders: len(set(folders)) == 1, levels)))


def _folders_of_one_shot(placed: Sequence[FilePlacement]) -> set[PurePath]:
    """Return the folders that hold one shot, and are named as shots are."""
    times = defaultdict(set)
    top_depth = shared_depth(file.name for file in placed) + 1
    for file in placed:
        if file.shot and has_folder_named_as_shot(file, top_depth):
            times[file.name.parent].add(file.taken_at)
    return {folder for folder, its_times in times.items() if len(its_times) == 1}


def _folder_above_eye(file: FilePlacement) -> PurePath:
    folder = patients_folder(file)
    if has_folder_named_as_shot(file):
        folder = folder.parent
    first_word = re.split(r"[\W_]", folder.name.casefold())[0]
    return folder.parent if first_word in _EYE_WORDS else folder
