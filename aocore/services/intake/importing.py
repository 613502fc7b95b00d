"""Carrying out an import's plan. An import can be stopped anywhere and run again.

Files are added in the order they were taken, each in one transaction with its subject and visit,
and one that is stored already is passed over. So every run ends in the same state.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import PurePath

from sqlalchemy import select, update

from aocore.errors import InputError, StoreError
from aocore.io.intake import ImageFile, read_image_file
from aocore.io.placements import Details, FilePlacement, place_files
from aocore.io.scales import GivenScale
from aocore.io.sittings import UnnamedSitting
from aocore.io.sources import Source, sha256_of
from aocore.kinds import ImageKind
from aocore.services.analyse import analyses, images
from aocore.services.analyse.images import Added, ImageFacts
from aocore.services.auth.access import Actor, Call, Permission, reads, runs
from aocore.services.intake.directory import Directory, VisitKey
from aocore.services.intake.file_planning import ANOTHER_MONTAGE, PlannedImage
from aocore.services.intake.import_account import ImportAccount, Outcome
from aocore.services.intake.import_plan import (
    ImportPlan,
    OnProgress,
    account_for_subject_sheet,
    plan_import,
)
from aocore.services.intake.import_request import ImportRequest
from aocore.services.intake.matching import sitting_for, subject_for, visit_for
from aocore.services.intake.sheet_matching import match_sheet
from aocore.services.intake.sheet_memory import remember_explanations
from aocore.services.intake.sheet_saving import (
    find_changes,
    save_changes,
    save_trial_headings,
    save_visit_values,
)
from aocore.services.patients import records, subjects
from aocore.store import freshness
from aocore.store.sign_off_tables import is_signed_off
from aocore.store.tables import Image, Job, JobState, Visit


@runs(Permission.IMPORT, "imported files")
def run_import(
    actor: Actor, request: ImportRequest, on_progress: OnProgress = lambda *_: None
) -> ImportAccount:
    """Store the images and the sheet's values, queue the analyses, and account for every file."""
    plan = plan_import(actor, request, lambda _, text: on_progress(0, text), decode=False)
    remember_explanations(actor, request)
    run = _Run(actor, plan)
    run.move_images()
    for index, image in enumerate(plan.images):
        on_progress(index / len(plan.images), f"file {index + 1:,} of {len(plan.images):,}")
        try:
            run.carry_out(image)
        except InputError as error:
            image.remarks.clear()
            image.end_as(Outcome.FAILED, str(error))
    run.finish()
    return plan.account()


@runs(Permission.IMPORT)
def import_file(
    actor: Actor, source: Source | ImageFile, name: PurePath, *, queue: bool = True
) -> Added:
    """Store one shot, by its rtx1 name and the folders above it.

    If its visit is signed off, it waits in an unassigned sitting, so that it is not lost.
    """
    placed, _ = place_files([name], None, Details())
    if not placed:
        raise InputError("The file does not have an rtx1 name, so its eye and time are not known.")
    place = placed[0]
    file = source if isinstance(source, ImageFile) else read_image_file(source, name.name)
    if file.is_montage:
        raise InputError("This is a montage, not one shot. Bring it in on the Import page.")

    def find_visit() -> int:
        if place.patient is None:
            return sitting_for(actor, place)
        visit_id = visit_for(actor, place.patient, place.eye, place.taken_at)
        with actor.store.read() as db:
            is_frozen = is_signed_off(db, visit_id)
        return sitting_for(actor, place) if is_frozen else visit_id

    return _store(actor, file.stored_data, _facts(file, place), find_visit, file.sha256, queue)


@reads(Permission.IMPORT)
def analysis_problems(call: Call, visit_ids: list[int]) -> list[str]:
    """List what went wrong in these visits after their images were stored."""
    wanted = set(visit_ids)
    failed = call.db.scalars(select(Image).where(Image.error.is_not(None)))
    jobs = call.db.scalars(select(Job).filter_by(state=JobState.FAILED))
    return [
        *(f"{image.label}: {image.error}" for image in failed if image.visit_id in wanted),
        *(f"{job.title} failed. {job.message}" for job in jobs if job.visit_id in wanted),
    ]


class _Run:
    """Carries out one plan, and corrects it wherever a file turns out otherwise."""

    def __init__(self, actor: Actor, plan: ImportPlan) -> None:
        self.actor, self.plan = actor, plan
        # The visits that files were stored in, by the keys that the plan foresaw.
        self.visit_ids: dict[VisitKey, int] = {}
        self.visit_id_of: dict[PlannedImage, int | None] = {}

    def move_images(self) -> None:
        """Move a whole visit with all that belongs to it, or else only the images concerned."""
        moves: dict[tuple[int | None, VisitKey], list[PlannedImage]] = defaultdict(list)
        for image in self.plan.images:
            if image.outcome is Outcome.MOVED and image.visit:
                moves[image.stored[0].visit_id, image.visit].append(image)
        receiving = {image.visit for image in self.plan.images}
        for (source_id, key), moving in moves.items():
            source = self.plan.directory.key_by_id[source_id or 0]
            try:
                visit_id = self._move(moving, source_id or 0, key, source in receiving)
            except InputError as error:
                for image in moving:
                    image.visit, image.remarks = source, []
                    image.end_as(Outcome.ELSEWHERE, f"It could not be moved. {error}")
                continue
            self.visit_ids[key] = visit_id

    def carry_out(self, image: PlannedImage) -> None:
        if image.outcome is Outcome.ADDED:
            self._add(image)
        elif image.outcome in (Outcome.KNOWN, Outcome.CORRECTED, Outcome.MOVED):
            self._mend_stored_files(image)
            if image.outcome is not Outcome.KNOWN and image.corrections:
                self._correct(image, [row.id for row in image.stored])
            analyses.queue_missing(self.actor, Image.id.in_([row.id for row in image.stored]))

    def finish(self) -> None:
        """Store the sheet's values, and restate the plan in terms of what is now in the store."""
        plan = self.plan
        directory = plan.directory = Directory(self.actor)
        for image in plan.images:
            if image in self.visit_id_of:
                image.visit = directory.key_by_id.get(self.visit_id_of[image] or 0)
            elif image.visit in self.visit_ids:
                image.visit = directory.key_by_id.get(self.visit_ids[image.visit])
            if image.visit not in directory.stored or not directory.may_know(image.visit.subject):
                image.visit = None
        if plan.subject_sheet:
            plan.match = match_sheet(plan.subject_sheet, directory)
            changes, replaced = find_changes(self.actor, plan.match, directory)
            save_changes(self.actor, changes, directory)
            save_trial_headings(self.actor, plan.subject_sheet)
            account_for_subject_sheet(plan, replaced)
        reached = {directory.stored[image.visit].id for image in plan.images if image.visit}
        with self.actor.store.write() as db:
            freshness.import_finished(db, reached)

    def _move(self, moving: list[PlannedImage], source_id: int, key: VisitKey, stays: bool) -> int:
        image_ids = [row.id for image in moving for row in image.stored]
        patient = moving[0].place.patient
        with self.actor.store.write() as db:
            everything = set(db.scalars(select(Image.id).filter_by(visit_id=source_id)))
            if stays or everything != set(image_ids) or (key in self.visit_ids and not key.subject):
                visit_id = self._visit_for(moving[0], key)
                records.move_images(self.actor, image_ids, visit_id)
                return visit_id
            subject_id = subject_for(self.actor, patient, key.day) if patient else key.subject
            return records.move_visit(self.actor, source_id, subject_id, key.eye, key.day)

    def _add(self, image: PlannedImage) -> None:
        file = read_image_file(image.source, image.name.name, image.place.scale)
        if file.is_montage:
            is_new = self._add_montage(image, file)
        else:
            facts = _facts(file, image.place)
            is_new = self._store(image, file.stored_data, facts, file.sha256).is_new
            image.remarks += [note for note in file.notes if note not in image.remarks]
        if not is_new and image.outcome is Outcome.ADDED:
            image.end_as(Outcome.KNOWN)

    def _add_montage(self, image: PlannedImage, file: ImageFile) -> bool:
        """Store a montage's pieces. They name its file only once all of them are in."""
        stored = self._pieces_in(image.visit)
        facts = replace(_facts(file, image.place), fixation_deg=None)
        if stored:  # The scale decides where the cuts lie, so cut as before to compare.
            facts = replace(facts, um_per_px=stored[0].um_per_px)
            file = read_image_file(image.source, image.name.name, GivenScale(facts.um_per_px))
        added: list[Added] = []
        for piece in file.pieces():
            if stored and not added and sha256_of(piece.data) not in {p.sha256 for p in stored}:
                raise InputError(ANOTHER_MONTAGE)
            rows, columns = piece.shape
            its_facts = replace(facts, width_px=columns, height_px=rows, corner_xy=piece.corner_xy)
            added.append(self._store(image, piece.data, its_facts, None))
        if not added:
            raise InputError("The montage is blank: no part of it holds an image.")
        visit_id = next((piece.visit_id for piece in added if piece.is_new), added[0].visit_id)
        self.visit_id_of[image] = visit_id
        piece_ids = [piece.image_id for piece in added if piece.visit_id == visit_id]
        if len(piece_ids) < len(added):
            image.remarks.append("Part of it is stored in another visit, and is left out here.")
        is_new = any(piece.is_new for piece in added)
        with self.actor.store.write() as db:
            db.execute(
                update(Image).where(Image.id.in_(piece_ids)).values(source_sha256=file.sha256)
            )
            if facts.um_per_px != image.check.um_per_px:
                self._correct(image, piece_ids)
                image.end_as(
                    Outcome.ADDED if is_new else Outcome.CORRECTED, "Its scale is corrected."
                )
        return is_new

    def _store(
        self, image: PlannedImage, data: bytes, facts: ImageFacts, source_sha256: str | None
    ) -> Added:
        key = image.visit
        assert key is not None
        with self.actor.store.write() as db:
            added = _store(
                self.actor, data, facts, lambda: self._visit_for(image, key), source_sha256
            )
            if added.is_new and added.visit_id:
                freshness.import_started(db, added.visit_id)
        if added.is_new and added.visit_id:
            self.visit_ids[key] = added.visit_id
        self.visit_id_of[image] = added.visit_id
        return added

    def _visit_for(self, image: PlannedImage, key: VisitKey) -> int:
        place = image.place
        if place.patient:  # Matched again, since the camera may have added them meanwhile.
            visit_id = visit_for(self.actor, place.patient, place.eye, place.taken_at)
        elif key in self.visit_ids:
            visit_id = self.visit_ids[key]
        elif key.subject:
            visit_id = subjects.ensure_visit(self.actor, key.subject, key.eye, key.day).id
        elif isinstance(key.sitting, UnnamedSitting):
            visit_id = subjects.add_visit(self.actor, None, key.eye, key.day).id
            with self.actor.store.write() as db:
                db.get_one(Visit, visit_id).folder_key = key.sitting.folder_key
        else:
            visit_id = subjects.get_visit(self.actor, key.sitting or 0).id
        if key not in self.visit_ids and key not in self.plan.directory.stored:
            # Before the first analysis, which needs the axial length.
            save_visit_values(self.actor, visit_id, self.plan.match.values.get(key, {}))
        return visit_id

    def _correct(self, image: PlannedImage, image_ids: list[int]) -> None:
        place, um_per_px = image.place, image.check.um_per_px
        is_placed = place.has_typed_position and not image.check.is_montage
        facts = ImageFacts(
            0,
            0,
            fixation_deg=place.fixation_deg if is_placed else None,
            um_per_px=um_per_px if um_per_px == place.scale.um_per_px else None,
        )
        with self.actor.store.write():
            for image_id in image_ids:
                images.correct_image(self.actor, image_id, facts)

    def _mend_stored_files(self, image: PlannedImage) -> None:
        """Write an image's stored files again, if any is missing or damaged."""
        try:
            for row in image.stored:
                self.actor.store.files.read(row.sha256)
        except StoreError:
            wanted = {row.sha256 for row in image.stored}
            given = GivenScale(image.stored[0].um_per_px)
            for data in _stored_forms(read_image_file(image.source, image.name.name, given)):
                if sha256_of(data) in wanted:
                    with self.actor.store.write():
                        self.actor.store.put_file(data)
            image.remarks.append("Its stored copy was damaged, and has been written again.")

    def _pieces_in(self, key: VisitKey | None) -> list[Image]:
        visit = self.plan.directory.stored.get(key) if key else None
        if visit is None:
            return []
        rows = images.visit_images(self.actor, visit.id)
        return [row for row in rows if row.kind == ImageKind.PIECE]


def _stored_forms(file: ImageFile) -> Iterator[bytes]:
    if file.is_montage:
        yield from (piece.data for piece in file.pieces())
    else:
        yield file.stored_data


def _facts(file: ImageFile, place: FilePlacement) -> ImageFacts:
    """Return a file's facts. Its eye stays the camera's, by which its position was labelled."""
    return replace(ImageFacts.of(file), taken_at=place.taken_at, fixation_deg=place.fixation_deg)


def _store(
    actor: Actor,
    data: bytes,
    facts: ImageFacts,
    find_visit: Callable[[], int],
    source_sha256: str | None,
    queue: bool = True,
) -> Added:
    """Add an image to its visit. One that is in a visit stays: someone may have moved it there."""
    sha256 = sha256_of(data)
    with actor.store.write() as db:
        visit_id = db.scalar(select(Image.visit_id).filter_by(sha256=sha256)) or find_visit()
        added = images.add_image(actor, data, facts, visit_id, queue=queue)
        if source_sha256 not in (None, sha256):
            db.execute(update(Image).filter_by(sha256=sha256).values(source_sha256=source_sha256))
    return added
