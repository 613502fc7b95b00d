"""What someone asks to have imported."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from aocore.io.folders import files_in
from aocore.io.placements import Details
from aocore.io.sheets import Explanations
from aocore.io.sources import Source
from aocore.services.auth.access import Actor, Permission, runs
from aocore.services.intake.folders import allowed_folder

IMAGE_SHEET, SUBJECT_SHEET = "image sheet", "subject sheet"


@dataclass(frozen=True, repr=False)
class ImportRequest:
    """Files, and all that was said about them.

    Attributes
    ----------
    files
        Each file's content by its path, which says whose it is.
    form
        The details of files that lack the camera's name.
    explained
        What was said about a sheet, by `IMAGE_SHEET` or `SUBJECT_SHEET`.
    id_part
        The index in each path of the folder that is named by the patient's ID, if one is.
    move
        Whether images that are stored under another visit go where their files now say.
    """

    files: Mapping[PurePath, Source] = field(default_factory=dict)
    form: Details = field(default_factory=Details)
    image_sheet: Source | None = None
    subject_sheet: Source | None = None
    explained: Mapping[str, Explanations] = field(default_factory=dict)
    id_part: int | None = None
    move: bool = False

    @property
    def sheets(self) -> dict[str, Source]:
        both = {IMAGE_SHEET: self.image_sheet, SUBJECT_SHEET: self.subject_sheet}
        return {title: source for title, source in both.items() if source is not None}


@runs(Permission.IMPORT)
def folder_files(actor: Actor, folder: Path) -> dict[PurePath, Source]:
    """List the files in any folder for an administrator, and in an allowed one for others."""
    if not actor.can(Permission.CONFIGURE):
        folder = allowed_folder(actor, folder)
    return {path: path for path in files_in(folder.absolute())}
