"""Finding a command's images among the paths that it was given, and accounting for the rest."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from aocore.errors import InputError
from aocore.io.folders import NO_IMAGES, LeftOut, files_in, sort_files
from aocore.io.intake import ImageFile
from aocore.io.metricks import METRICKS_FOLDER
from aocore.io.names import ShotName, folder_patient, public_stem, shot_of
from aocore.io.placements import Details, place_files
from aocore.io.results import unique_names
from aocore.io.sittings import (
    NEXT_SHOT_GAP,
    group_sittings,
    has_bare_name,
    patients_folder,
    split_namesakes,
)
from aocore.io.sources import sha256_of


@dataclass(frozen=True)
class Inputs:
    """Every file that was named, or lies in a named folder, is in one of these, once."""

    images: list[Path]
    left_out: dict[Path, LeftOut]


def find_inputs(paths: Iterable[Path]) -> Inputs:
    """Return the named files, and the images in the named folders that are not aocore's results."""
    images: dict[Path, Path] = {}
    left_out: dict[Path, tuple[Path, LeftOut]] = {}
    for path in paths:
        found, others = _sort_folder(path) if path.is_dir() else ([path], {})
        for file in found:
            images.setdefault(file.resolve(), file)
        for file, why in others.items():
            left_out.setdefault(file.resolve(), (file, why))
    if not images:
        has_results = any(why is LeftOut.RESULT for _, why in left_out.values())
        hint = " Results of aocore are read only if named one by one." if has_results else ""
        raise InputError(NO_IMAGES + hint)
    return Inputs(
        list(images.values()), dict(entry for key, entry in left_out.items() if key not in images)
    )


def _sort_folder(folder: Path) -> tuple[list[Path], dict[Path, LeftOut]]:
    images, left_out = sort_files({file: file for file in files_in(folder)})
    if folder.resolve().name == METRICKS_FOLDER:  # Its marks are meant to be corrected and return.
        images += [f for f, why in left_out.items() if why is LeftOut.RESULT and f.suffix == ".tif"]
    return images, left_out


def read_option_file[Content](option: str, read: Callable[[Path], Content], path: Path) -> Content:
    """Read the file that an option names. An error says which option's it is."""
    try:
        return read(path)
    except InputError as error:
        raise InputError(f"The file of {option} cannot be used. {error}") from None


def result_names(files: list[Path], neutral: bool = False) -> list[str]:
    """Name each file's results by its stem or, if `neutral`, by its content alone."""
    return unique_names(_neutral_name(f) if neutral else public_stem(f.name) for f in files)


def _neutral_name(file: Path) -> str:
    try:
        return f"image-{sha256_of(file)[:10]}"
    except InputError:  # Its row will give the cause.
        return "image"


def refuse_inputs_among(files: Iterable[Path], out: Path, written: Iterable[str]) -> None:
    """Refuse to write results over the files that they are made from."""
    folder = out.resolve()
    if {folder / path for path in written} & {file.resolve() for file in files}:
        raise InputError("The results would overwrite the images. Choose another output folder.")


def what_differs(files: Iterable[Path | ImageFile]) -> str | None:
    """Say how the camera's names show that these files are not of one eye, or return None."""
    shots = {file: _shot(file) for file in files}
    patients = [shot.patient for shot in shots.values() if shot and shot.patient]
    unnamed = (file for file, shot in shots.items() if shot is None and isinstance(file, Path))
    patients += filter(None, (folder_patient(file.absolute()) for file in unnamed))
    names = {patient.name_key for patient in patients} - {""}
    ids = {patient.patient_id.casefold() for patient in patients} - {""}
    birth_dates = {patient.birth_date for patient in patients} - {None}
    if max(len(names), len(ids), len(birth_dates)) > 1:
        return "more than one patient"
    if len({shot.eye for shot in shots.values() if shot}) > 1:
        return "both eyes"
    if _are_in_patients_folders([file.absolute() for file in shots if isinstance(file, Path)]):
        return "more than one patient, going by their folders and times"
    return None


def _are_in_patients_folders(files: list[Path]) -> bool:
    """Say whether shots that identify nobody change folder after a pause, as patients do."""
    placed, _ = place_files(files, None, Details())
    runs = split_namesakes([file for file in placed if has_bare_name(file)])
    for (*_, last), (first, *_) in pairwise(runs):
        if last.day == first.day and patients_folder(last) != patients_folder(first):
            return True
    sittings = group_sittings(placed)
    return any(
        sittings[first.name].folder_key != sittings[second.name].folder_key
        and second.taken_at - first.taken_at > NEXT_SHOT_GAP
        for first, second in pairwise(file for file in placed if file.name in sittings)
    )


def require_one_sitting(files: Sequence[Path | ImageFile]) -> None:
    """Refuse tiles whose names show two patients, two eyes or two dates."""
    if difference := what_differs(files):
        raise InputError(
            f"These tiles are of {difference}. Give one eye's, such as a patient's files OD_*, "
            "or let `aocore import` stitch each visit."
        )
    if len({shot.taken_at.date() for shot in map(_shot, files) if shot}) > 1:
        raise InputError(
            "These tiles were taken on more than one date. Give one day's, such as the files "
            "OD_20240131*, or let `aocore import` stitch each visit."
        )


def _shot(file: Path | ImageFile) -> ShotName | None:
    return shot_of(file.absolute()) if isinstance(file, Path) else file.shot
