"""Picking the images out of a folder that also holds videos and stray files."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from enum import StrEnum
from pathlib import Path, PurePath

from aocore.errors import InputError
from aocore.io.images import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from aocore.io.names import parse_shot_name
from aocore.io.result_folder import results_among
from aocore.io.sources import Source

MAX_FOLDER_FILES = 500_000
NO_IMAGES = "No images were found. PNG, TIFF, JPEG, BMP and MPEG files can be read."


class LeftOut(StrEnum):
    """Why a file in a folder is not read. Each value ends the sentence "It is ..."."""

    NOT_AN_IMAGE = "not an image, by its suffix"
    VIDEO_WITH_EXPORT = "a video whose averaged export is there too"
    RESULT = "a result that aocore wrote"
    HIDDEN = "hidden"
    LOCKED_FOLDER = "a folder that cannot be opened"
    LINKED_FOLDER = "a link to another folder"

    @property
    def may_hold_images(self) -> bool:
        return self in (LeftOut.LOCKED_FOLDER, LeftOut.LINKED_FOLDER)


def files_in(folder: Path) -> list[Path]:
    """List every file at any depth, in name order.

    A folder that is not entered, being locked, hidden or a link, is listed in place of its files.
    """
    files: list[Path] = []

    def refuse(error: OSError) -> None:
        if not isinstance(error, PermissionError) or Path(error.filename) == folder:
            raise InputError(f"The folder cannot be read: {error.strerror}.")
        files.append(Path(error.filename))

    for parent, folders, names in os.walk(folder, onerror=refuse):
        # A link can lead in a circle, or out of the folders that an administrator has allowed.
        closed = {name for name in folders if _is_hidden(name) or Path(parent, name).is_symlink()}
        folders[:] = [name for name in folders if name not in closed]
        files += [Path(parent, name) for name in (*names, *closed)]
        if len(files) > MAX_FOLDER_FILES:
            raise InputError(
                f"The folder holds over {MAX_FOLDER_FILES:,} files. Choose a folder inside it."
            )
    return sorted(files)


def sort_files[AnyPath: PurePath](
    files: Mapping[AnyPath, Source],
) -> tuple[list[AnyPath], dict[AnyPath, LeftOut]]:
    """Split files into the images to read and the rest, each with why it is left out."""
    results = results_among(files)
    images = select_images(name for name in files if name not in results)
    taken = set(images)
    return images, {
        name: LeftOut.RESULT if name in results else _why_left_out(name, source)
        for name, source in files.items()
        if name not in taken
    }


def _why_left_out(name: PurePath, source: Source) -> LeftOut:
    if _is_hidden(name.name):
        return LeftOut.HIDDEN
    if name.suffix.lower() in VIDEO_SUFFIXES:
        return LeftOut.VIDEO_WITH_EXPORT
    # Unlike Path.is_dir, this does not raise inside a folder that may be listed but not entered.
    if isinstance(source, Path) and os.path.isdir(source):  # noqa: PTH112
        return LeftOut.LINKED_FOLDER if source.is_symlink() else LeftOut.LOCKED_FOLDER
    return LeftOut.NOT_AN_IMAGE


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "$"))


def select_images[AnyPath: PurePath](files: Iterable[AnyPath]) -> list[AnyPath]:
    """Return the still images, and the videos whose averaged export is not among them."""
    files = [file for file in files if not _is_hidden(file.name)]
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
