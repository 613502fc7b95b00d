"""Telling apart the patients of files that name nobody, by their folders and times."""

import datetime as dt
import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import PurePath

from aocore.io.images import VIDEO_SUFFIXES
from aocore.io.placements import FilePlacement

# Shots of one eye follow within a few minutes; seating the next patient takes longer.
SITTING_GAP = dt.timedelta(minutes=15)
# Shots this close are one patient's, even where their folders or IDs leave a doubt.
NEXT_SHOT_GAP = dt.timedelta(minutes=5)
# Shots come in the order taken, so only the last few can be the one before.
_RECENT_SHOTS = 8


@dataclass(frozen=True, eq=False)
class UnnamedSitting:
    """One eye of one unnamed patient. Only its folder's hash is kept, since that may be a name."""

    folder_key: str


def group_sittings(
    placed: Sequence[FilePlacement], every_file: Iterable[PurePath]
) -> dict[PurePath, UnnamedSitting]:
    """Return the sitting of each file that names no patient. Folders keep patients apart."""
    own_folders = _folders_of_one_shot(placed, every_file)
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


def patients_folder(file: FilePlacement) -> PurePath:
    """Return a file's folder, or the one above if the folder is named after the shot's time."""
    folder = file.name.parent
    digits = "".join(filter(str.isdigit, folder.name))
    return folder.parent if file.shot and f"{file.shot.taken_at:%H%M%S}" in digits else folder


def folder_key(folder: PurePath) -> str:
    return hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]


def shared_depth(names: Iterable[PurePath]) -> int:
    """Count the folders at the start of these paths that they all have in common."""
    levels = zip(*{name.parent.parts for name in names}, strict=False)
    return len(list(takewhile(lambda folders: len(set(folders)) == 1, levels)))


def _folders_of_one_shot(
    placed: Sequence[FilePlacement], every_file: Iterable[PurePath]
) -> set[PurePath]:
    """Return the folders that hold one shot, and have its video too or lie below the top level."""
    times = defaultdict(set)
    for file in placed:
        if file.shot and patients_folder(file) == file.name.parent:
            times[file.name.parent].add(file.taken_at)
    top_depth = shared_depth(file.name for file in placed) + 1
    with_video = {name.parent for name in every_file if name.suffix.lower() in VIDEO_SUFFIXES}
    return {
        folder
        for folder, its_times in times.items()
        if len(its_times) == 1 and (folder in with_video or len(folder.parts) > top_depth)
    }
