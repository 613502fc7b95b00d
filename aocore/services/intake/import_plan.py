"""What an import would do. The preview shows this plan's account, and the import carries it out."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import PurePath

from aocore.io.folders import sort_files
from aocore.io.images import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from aocore.io.names import Patient, parse_shot_name, public_stem
from aocore.io.placements import (
    IMAGE_COLUMNS,
    FilePlacement,
    ImageSheet,
    check_image_sheet,
    place_files,
    read_image_sheet,
)
from aocore.io.sheets import Explanations, Sheet
from aocore.io.sittings import NEXT_SHOT_GAP, group_sittings, patients_folder
from aocore.kinds import ImageKind
from aocore.services.auth.access import Actor, Permission, runs
from aocore.services.intake.directory import Directory, VisitKey
from aocore.services.intake.file_checks import FileCheck, check_file, hash_file
from aocore.services.intake.file_planning import (
    FilePlanner,
    PlannedFile,
    PlannedImage,
    describe_subject,
    describe_visit,
    find_stored,
)
from aocore.services.intake.import_account import (
    FileLine,
    ImportAccount,
    Outcome,
    SheetAccount,
    VisitLine,
)
from aocore.services.intake.import_request import (
    IMAGE_SHEET,
    SUBJECT_SHEET,
    ImportRequest,
)
from aocore.services.intake.sheet_columns import LEAVE_OUT, MEANINGS, OWN, OWN_OF_SUBJECT
from aocore.services.intake.sheet_matching import SheetMatch, match_sheet
from aocore.services.intake.sheet_memory import read_explained
from aocore.services.intake.sheet_saving import find_changes
from aocore.services.intake.subject_sheet import Field, SubjectSheet, read_subject_sheet
from aocore.services.patients import subjects

OnProgress = Callable[[float, str], None]
# Decoding takes ten times as long as hashing, so a whole archive's is left to the import itself.
MOST_IMAGES_DECODED = 300
_MOST_HEADINGS_NAMED = 8
_SPLIT_BY_FOLDER = "No patient is named. It may continue another folder's shots of minutes before."


@dataclass(repr=False)
class ImportPlan:
    """Every file by number, and among them the `images` with eye and date, in the order taken."""

    files: list[PlannedFile]
    images: list[PlannedImage]
    directory: Directory
    subject_sheet: SubjectSheet | None = None
    match: SheetMatch = field(default_factory=SheetMatch)
    sheets: dict[str, SheetAccount] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def account(self) -> ImportAccount:
        by_visit = defaultdict(list)
        for image in self.images:
            if image.visit and image.outcome not in (Outcome.COPY, Outcome.ELSEWHERE):
                by_visit[image.visit].append(image)
        continued = _sittings_split_by_folder(by_visit)
        visits = [self._visit_line(v, images, v in continued) for v, images in by_visit.items()]
        return ImportAccount(
            [self._file_line(file) for file in self.files],
            sorted(visits, key=lambda line: (len(line.subject), line.subject)),
            list(self.sheets.values()),
            self.notes,
        )

    def _file_line(self, file: PlannedFile) -> FileLine:
        name = file.name.name
        label = public_stem(name) if parse_shot_name(name) else _public_kind(file.name)
        visit = describe_visit(file.visit, self.directory) if file.visit else ""
        return FileLine(file.number, label, file.outcome, visit, " ".join(file.remarks))

    def _visit_line(self, visit: VisitKey, images: list[PlannedImage], is_split: bool) -> VisitLine:
        stored = self.directory.stored.get(visit)
        new = sum(image.outcome is Outcome.ADDED for image in images)
        from_sheet = self.match.values.get(visit, {}).get(Field("axial_length_mm"))
        stored_length_mm = stored.axial_length_mm if stored else None
        places = [image.place for image in images]
        return VisitLine(
            subject=describe_subject(visit.subject, self.directory),
            eye=visit.eye,
            date=visit.day.isoformat(),
            new_images=new,
            stored_images=len(images) - new,
            axial_length_mm=float(from_sheet) if from_sheet else stored_length_mm,
            remark=_SPLIT_BY_FOLDER if is_split else self._doubt(visit.subject, places),
            first_file=images[0].number,
            visit_id=stored.id if stored else None,
        )

    def _doubt(self, subject: int | None, places: list[FilePlacement]) -> str:
        if subject is None:
            return "No patient is named."
        if look_alike := self.directory.roster.look_alike(subject):
            other, likeness = look_alike
            is_known = self.directory.may_know(other)
            who = describe_subject(other, self.directory) if is_known else "Another subject"
            return f"{who} has {likeness}."
        patient = places[0].patient or Patient()
        shots_by_folder = Counter(map(patients_folder, places))
        has_several_folders = len(shots_by_folder) > 1 and max(shots_by_folder.values()) > 1
        if has_several_folders and not (patient.patient_id or patient.birth_date):
            return "Its files lie in several folders, and only a name says they are one person's."
        return ""


@runs(Permission.IMPORT)
def plan_import(
    actor: Actor,
    request: ImportRequest,
    on_progress: OnProgress = lambda *_: None,
    *,
    decode: bool = True,
) -> ImportPlan:
    """Work out what importing would do, and change nothing. A faulty sheet raises `SheetError`.

    With `decode`, the pixels of new images are checked too, unless there are very many.
    """
    if request.move:
        actor.require(Permission.CORRECT_RECORDS)
    numbered = enumerate(sorted(request.files), 1)
    files = {name: PlannedFile(number, name, request.files[name]) for number, name in numbered}
    names, passed_over = sort_files(request.files)
    for name, why in passed_over.items():
        outcome = Outcome.LEFT_OUT if why.may_hold_images else Outcome.PASSED_OVER
        files[name].end_as(outcome, f"It is {why}.")
    image_sheet, sheets = _read_image_sheet(actor, request, names)
    placed, unplaced = place_files(names, image_sheet, request.form, request.id_part)
    images = []
    for index, place in enumerate(placed):
        on_progress(index / len(placed), f"reading file {index + 1:,} of {len(placed):,}")
        number, source = files[place.name].number, request.files[place.name]
        check = check_file(source, place)
        images.append(PlannedImage(number, place.name, source, place=place, check=check))
        files[place.name] = images[-1]
    notes = _unused_details(request, images)
    hashes = {files[name]: hash_file(request.files[name]) for name in unplaced}
    find_stored(actor, hashes | {image: image.check.sha256 for image in images})
    directory = Directory(actor)  # After that, so that it has the visit of every image found.
    if decode:
        notes += _check_pixels([image for image in images if not image.stored], on_progress)
    for file in hashes:
        _decide_on_unplaced(file, directory)
    for image in images:
        if image.check.lacks_scale and image.stored:  # It has had its scale since it was stored.
            is_montage = image.stored[0].kind == ImageKind.PIECE
            image.check = FileCheck(image.check.sha256, is_montage=is_montage)
        if image.check.fault:
            is_incomplete = image.check.lacks_scale and image.place.shot is None
            image.end_as(Outcome.LEFT_OUT if is_incomplete else Outcome.FAILED, image.check.fault)
    sound = [image for image in images if not image.check.fault]
    FilePlanner(actor, directory, group_sittings(placed), request.move).plan(sound)
    plan = ImportPlan(list(files.values()), images, directory, sheets=sheets, notes=notes)
    if request.subject_sheet is not None:
        source = request.subject_sheet

        def read_and_match(explained: Explanations) -> None:
            plan.subject_sheet = read_subject_sheet(source, explained, directory.days_imaged)
            plan.match = match_sheet(plan.subject_sheet, directory)

        read_explained(actor, request, SUBJECT_SHEET, read_and_match)
        account_for_subject_sheet(plan, find_changes(actor, plan.match, directory)[1])
    return plan


@runs(Permission.VIEW_IDENTITY)
def names_in(actor: Actor, plan: ImportPlan) -> dict[int, tuple[PurePath, Patient | None]]:
    """Return each file's path and the patient that it names, by the file's number."""
    subjects.note_identities_seen(actor, "import preview")
    patients = {image.number: image.place.patient for image in plan.images}
    return {file.number: (file.name, patients.get(file.number)) for file in plan.files}


def account_for_subject_sheet(plan: ImportPlan, replaced_values: int) -> None:
    if (sheet := plan.subject_sheet) is None:
        return
    notes = list(dict.fromkeys(plan.match.notes))
    if replaced_values:
        notes.insert(0, f"Stored values that this sheet replaces: {replaced_values:,}.")
    lengths = (c.values for c in sheet.columns if c.field == Field("axial_length_mm"))
    if not any(map(any, lengths)):
        notes.append("It gives no axial length.")
    if not any(row.day or row.label for row in sheet.rows):
        notes.append("It gives no dates, so each row holds for all that subject's or eye's visits.")
    elif everywhere := [c for c in sheet.columns if c.is_of_subject and c.column != "trial_id"]:
        headings = ", ".join(sheet.table.headings[column.column] for column in everywhere)
        notes.append(f"These hold for all of a subject's visits: {headings}.")
    plan.sheets[SUBJECT_SHEET] = _sheet_account(
        SUBJECT_SHEET, sheet.table, sheet.meanings, plan.match.unused_rows, notes
    )


def _sittings_split_by_folder(by_visit: dict[VisitKey, list[PlannedImage]]) -> set[VisitKey]:
    """Return the unassigned sittings that begin just after another of the same eye ends."""
    sittings = [
        (visit, images[0].place, images[-1].place)
        for visit, images in by_visit.items()
        if visit.subject is None and images[0].place.shot
    ]
    return {
        visit
        for (_, _, last), (visit, first, _) in pairwise(sittings)
        if first.eye == last.eye and first.taken_at - last.taken_at <= NEXT_SHOT_GAP
    }


def _read_image_sheet(
    actor: Actor, request: ImportRequest, names: list[PurePath]
) -> tuple[ImageSheet | None, dict[str, SheetAccount]]:
    if (source := request.image_sheet) is None:
        return None, {}

    def read(explained: Explanations) -> tuple[ImageSheet, dict[int, str]]:
        sheet = read_image_sheet(source, explained)
        return sheet, check_image_sheet(names, sheet)

    sheet, unused_rows = read_explained(actor, request, IMAGE_SHEET, read)
    meanings = {name: name if name in IMAGE_COLUMNS else LEAVE_OUT for name in sheet.table.columns}
    return sheet, {IMAGE_SHEET: _sheet_account(IMAGE_SHEET, sheet.table, meanings, unused_rows, [])}


def _sheet_account(
    title: str, table: Sheet, meanings: dict[str, str], unused: dict[int, str], notes: list[str]
) -> SheetAccount:
    columns: dict[str, str] = {}
    for column, meaning in meanings.items():
        heading = table.headings[column]
        columns[column if heading in columns else heading] = MEANINGS[title][meaning]
    unused_rows = [
        f"{table.row_name(index)} of the {title} was not used: {reason}."
        for index, reason in sorted(unused.items())
    ]
    others = []
    for words, wanted in (("Kept as your own", (OWN, OWN_OF_SUBJECT)), ("Not used", (LEAVE_OUT,))):
        if headings := [table.headings[name] for name in meanings if meanings[name] in wanted]:
            more = ", …" if len(headings) > _MOST_HEADINGS_NAMED else ""
            others.append(f"{words}: {', '.join(headings[:_MOST_HEADINGS_NAMED])}{more}.")
    return SheetAccount(
        title, len(table), columns, " ".join(others), unused_rows, table.notes + notes
    )


def _decide_on_unplaced(file: PlannedFile, directory: Directory) -> None:
    if not file.stored:
        file.end_as(Outcome.LEFT_OUT, "It has no rtx1 name, so it needs an eye and a date.")
        return
    visit = directory.key_by_id[file.stored[0].visit_id or 0]
    file.visit = visit if directory.may_know(visit.subject) else None
    file.end_as(Outcome.KNOWN, "To correct anything of it, give its eye and date too.")


def _check_pixels(new: list[PlannedImage], on_progress: OnProgress) -> list[str]:
    if len(new) > MOST_IMAGES_DECODED:
        return [
            "With so many images, only their starts and ends have been checked. The import names "
            "any whose pixels cannot be used."
        ]
    for index, image in enumerate(new):
        on_progress(index / len(new), f"checking image {index + 1} of {len(new)}")
        image.check = check_file(image.source, image.place, decode=True)
    return []


def _unused_details(request: ImportRequest, images: list[PlannedImage]) -> list[str]:
    """Say what was typed on the form but holds for no file."""
    form, notes = request.form, []
    places = [image.place for image in images]
    if (form.eye or form.visit_date) and all(place.shot for place in places):
        notes.append(
            "No file took the typed eye and date. They are for images without an rtx1 name."
        )
    ids = {place.patient.patient_id for place in places if place.patient}
    if form.patient_id and form.patient_id not in ids:
        notes.append(
            "No file took the typed patient ID. It is for images without an rtx1 name; others "
            "take theirs from an image sheet, or from their folder."
        )
    if form.um_per_px and all(image.check.um_per_px != form.um_per_px for image in images):
        notes.append("No file took the typed scale. It is for images with no scale of their own.")
    return notes


def _public_kind(name: PurePath) -> str:
    """Name a file by its suffix, if that is an image's: the ending of Dr.Lee is no suffix."""
    suffix = name.suffix.lower()
    return f"a {suffix} file" if suffix in (*IMAGE_SUFFIXES, *VIDEO_SUFFIXES) else "not an image"
