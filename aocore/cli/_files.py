"""Options and messages that `analyze` and `montage` share."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from aocore.batch.inputs import Inputs

Out = Annotated[Path, typer.Option(metavar="DIR", help="Where the results go.")]
MirrorX = Annotated[
    bool, typer.Option("--mirror-x", help="This camera labels shots of the optic disc T.")
]
MirrorY = Annotated[
    bool, typer.Option("--mirror-y", help="On this camera, a positive Y is inferior retina.")
]
NeutralNames = Annotated[
    bool, typer.Option("--neutral-names", help="Name results by the files' hashes, not names.")
]
ListFiles = Annotated[
    bool, typer.Option("--list-files", help="Print every file's path, and what became of it.")
]
_MOST_SUFFIXES_SHOWN = 8


def remark(text: str) -> None:
    typer.echo(text, err=True)


def report_notes(notes: Iterable[tuple[str, str]]) -> None:
    """Print each note once, with the first of the images that it is about."""
    images_by_note: dict[str, list[str]] = defaultdict(list)
    for image, note in notes:
        images_by_note[note].append(image)
    images_by_note.pop("", None)
    for note, (image, *others) in images_by_note.items():
        remark(f"{image} and {len(others)} more: {note}" if others else f"{image}: {note}")


def report_left_out(inputs: Inputs, list_files: bool) -> bool:
    """Say what was passed over and why. Return whether a folder could not be opened."""
    from aocore.io.folders import LeftOut

    by_reason: dict[LeftOut, list[Path]] = defaultdict(list)
    for path, why in inputs.left_out.items():
        by_reason[why].append(path)
    for why, paths in by_reason.items():
        if list_files or why.may_hold_images:
            for path in paths:
                remark(f"Passed over {typer.format_filename(path)}: it is {why}.")
            continue
        # A file's name can be a patient's, so by default only its suffix is shown.
        suffixes = sorted({path.suffix.lower() for path in paths if _is_plain_suffix(path.suffix)})
        which = f" ({', '.join(suffixes[:_MOST_SUFFIXES_SHOWN])})" if suffixes else ""
        count = (
            f"1 file{which}: it is" if len(paths) == 1 else f"{len(paths)} files{which}: each is"
        )
        remark(f"Passed over {count} {why}.")
    if not list_files and not all(why.may_hold_images for why in by_reason):
        remark("--list-files names every file.")
    return LeftOut.LOCKED_FOLDER in by_reason


def warn_of_own_names(files: Sequence[Path]) -> None:
    """Say that results carry the names of files that the camera did not name."""
    from aocore.io.names import parse_shot_name

    if not all(parse_shot_name(file.name) for file in files):
        remark(
            "Results carry their files' own names. If those identify a patient, run again into a "
            "new folder with --neutral-names."
        )


def _is_plain_suffix(suffix: str) -> bool:
    return 2 <= len(suffix) <= 5 and suffix[1:].isalnum() and suffix.isascii()
