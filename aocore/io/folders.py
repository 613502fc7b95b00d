"""Picking the images out of a folder that also holds videos and stray files."""

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePath
from typing import TypeVar

from aocore.errors import InputError
from aocore.io.images import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from aocore.io.names import parse_shot_name

AnyPath = TypeVar("AnyPath", bound=PurePath)
MAX_FOLDER_FILES = 500_000
NO_IMAGES = "No images were found. PNG, TIFF, JPEG, BMP and MPEG files can be read."


def find_images(paths: Iterable[Path]) -> list[Path]:
    """The named files, and the images in the named folders at any depth, each once."""
    found: dict[Path, Path] = {}
    for path in paths:
        for file in select_images(files_in(path)) if path.is_dir() else [path]:
            found.setdefault(file.resolve(), file)
    if not found:
        raise InputError(NO_IMAGES)
    return list(found.values())


def files_in(folder: Path) -> list[Path]:
    """Every file at any depth, in name order, except hidden ones; and the locked folders."""
    files: list[Path] = []

    def refuse(error: OSError) -> None:
        if not isinstance(error, PermissionError) or Path(error.filename) == folder:
            raise InputError(f"The folder cannot be read: {error.strerror}.")
        files.append(Path(error.filename))

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if not name.startswith((".", "$"))]
        files += [Path(parent, name) for name in names if not name.startswith(".")]
        if len(files) > MAX_FOLDER_FILES:
            raise InputError(
                f"The folder holds over {MAX_FOLDER_FILES:,} files. Choose a folder inside it."
            )
    return sorted(files)


def select_images(files: Iterable[AnyPath]) -> list[AnyPath]:
    """The still images, and the videos whose averaged export is not among them."""
    files = [file for file in files if not file.name.startswith(".")]
    stills = [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES]
    stems = {file.with_suffix("") for file in stills}
    shots_in = defaultdict(set)
    for file in stills:
        if shot := parse_shot_name(file.name):
            shots_in[file.parent].add((shot.eye, shot.taken_at))
    exported = set().union(*shots_in.values())

    def has_export(video: AnyPath) -> bool:
        if shot := parse_shot_name(video.name):
            return (shot.eye, shot.taken_at) in exported
        return video.with_suffix("") in stems or len(shots_in[video.parent]) == 1

    videos = [file for file in files if file.suffix.lower() in VIDEO_SUFFIXES]
    return stills + [video for video in videos if not has_export(video)]
