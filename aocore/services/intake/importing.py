"""Bringing files into the store. An import can be stopped anywhere and run again.

Files are added in the order they were taken, each in one transaction with its subject and visit,
and one that is stored already is passed over. So every run ends in the same state.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import PurePath

from sqlalchemy import select

from aocore.errors import InputError
from aocore.io.images import read_picture, read_shape
from aocore.io.loading import camera_px_per_deg, load_image
from aocore.io.pieces import MONTAGE_MIN_SIDE_PX, cut_pieces
from aocore.io.placements import Details, FilePlacement, place_files
from aocore.io.sources import Source, bytes_of, sha256_of
from aocore.optics.magnification import resolve_scale
from aocore.restoration.frames import describe_frames
from aocore.services.analyse import images
from aocore.services.analyse.images import Added, ImageFacts
from aocore.services.auth.access import Actor, Call, Permission, reads, runs
from aocore.services.intake.import_plan import ImportPlan
from aocore.services.intake.matching import visit_for
from aocore.services.intake.subject_sheet import (
    SubjectSheet,
    apply_sheet,
    stored_visits,
    unused_rows,
)
from aocore.services.patients.subjects import add_visit
from aocore.store.tables import Image, ImageKind, Job, JobState


@dataclass
class ImportReport:
    """Counts of files, and sentences that name no patient."""

    added: int = 0
    known: int = 0
    visits_from_sheet: int = 0
    visit_ids: list[int] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def headline(self) -> str:
        parts = {
            "Images added": self.added,
            "Already in the store": self.known,
            "Could not be used": len(self.problems),
            "Visits with factors from the sheet": self.visits_from_sheet,
        }
        return " ".join(f"{text}: {n}." for text, n in parts.items() if n) or "Nothing was added."


@runs(Permission.IMPORT, "imported files")
def import_plan(
    actor: Actor, plan: ImportPlan, on_progress: Callable[[float, str], None] = lambda *_: None
) -> ImportReport:
    """Store the images and the sheet's factors, and queue the analyses."""
    report = ImportReport(notes=list(plan.notes))
    visit_ids: set[int | None] = set()
    sittings: dict[tuple[str, datetime], int] = {}
    for index, placement in enumerate(plan.placed):
        on_progress(index / len(plan.placed), f"file {index + 1} of {len(plan.placed)}")
        try:
            adder = _Adder(actor, placement, plan.subject_sheet, report.notes, sittings)
            added = adder.add_file(plan.files[placement.name])
        except InputError as error:
            report.problems.append(f"{placement.label}: {error}")
            continue
        report.added += added.is_new
        report.known += not added.is_new
        visit_ids.add(added.visit_id)
    report.visit_ids = sorted(filter(None, visit_ids))
    if plan.subject_sheet:
        report.visits_from_sheet = apply_sheet(actor, plan.subject_sheet)
        report.notes += unused_rows(plan.subject_sheet, stored_visits(actor))
    return report


@runs(Permission.IMPORT)
def import_file(actor: Actor, source: Source, name: PurePath, *, queue: bool = True) -> Added:
    """Store one shot, by its rtx1 name and the folders above it."""
    placed, _ = place_files([name], {}, Details())
    if not placed:
        raise InputError("The file does not have an rtx1 name, so its eye and time are not known.")
    return _Adder(actor, placed[0], queue=queue).add_file(source)


@reads(Permission.IMPORT)
def analysis_problems(call: Call, visit_ids: list[int]) -> list[str]:
    """What went wrong in these visits after their images were stored."""
    failed = select(Image).where(Image.visit_id.in_(visit_ids), Image.error.is_not(None))
    problems = [f"{image.label}: {image.error}" for image in call.db.scalars(failed)]
    jobs = select(Job).where(Job.visit_id.in_(visit_ids), Job.state == JobState.FAILED)
    return problems + [f"{job.title} failed. {job.message}" for job in call.db.scalars(jobs)]


@dataclass(frozen=True)
class _Adder:
    actor: Actor
    placement: FilePlacement
    sheet: SubjectSheet = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    # With no patient and no time of day, files are known to belong together within one import only.
    sittings: dict[tuple[str, datetime], int] = field(default_factory=dict)
    queue: bool = True

    def add_file(self, source: Source) -> Added:
        shape = read_shape(source)
        place, shot = self.placement, self.placement.shot
        px_per_deg = camera_px_per_deg(shot, shape)
        facts = ImageFacts(
            width_px=shape[1],
            height_px=shape[0],
            eye=place.eye,
            taken_at=place.taken_at,
            fixation_deg=place.fixation_deg,
            focus=shot.focus if shot else None,
            um_per_px=None if px_per_deg else place.um_per_px,
            px_per_deg=px_per_deg,
        )
        if max(shape) >= MONTAGE_MIN_SIDE_PX:
            return self._add_montage(source, facts)
        data = bytes_of(source)
        if self._stored_visit(data) is not None:
            known = self._add(data, facts)
            if place.is_typed and images.correct_image(self.actor, known.image_id, facts):
                self.notes.append(f"{place.label}: its position or scale was corrected.")
            return known
        loaded = load_image(data, place.name.name, um_per_px=facts.um_per_px)
        if loaded.frames is not None:
            data = loaded.average_tiff()
            facts = replace(facts, px_per_deg=loaded.image.scale.px_per_deg)
            self.notes.append(f"{place.label}: {describe_frames(loaded.frames)}")
        return self._add(data, replace(facts, kind=images.kind_of(loaded)))

    def _add_montage(self, source: Source, facts: ImageFacts) -> Added:
        scale = resolve_scale(um_per_px=facts.um_per_px)
        facts = replace(facts, kind=ImageKind.PIECE, fixation_deg=None)
        added: list[Added] = []
        for piece in cut_pieces(read_picture(source), scale):
            rows, columns = piece.shape
            its_facts = replace(facts, width_px=columns, height_px=rows, corner_xy=piece.corner_xy)
            added.append(self._add(piece.data, its_facts, starts_montage=not added))
        if not added:
            raise InputError("The montage is blank: no part of it holds an image.")
        return max(added, key=lambda piece: piece.is_new)

    def _add(self, data: bytes, facts: ImageFacts, starts_montage: bool = False) -> Added:
        place = self.placement
        with self.actor.store.write() as db:
            # A stored image stays where it is, since someone may have moved it there.
            if (visit_id := self._stored_visit(data)) is None:
                visit_id = self._its_visit()
                pieces = select(Image.id).filter_by(visit_id=visit_id, kind=ImageKind.PIECE)
                if starts_montage and db.scalar(pieces.limit(1)):
                    raise InputError("Its visit already has another ready-made montage.")
                if self.sheet:  # Before the analysis, which needs the axial length.
                    apply_sheet(self.actor, self.sheet, visit_id)
            added = images.add_image(self.actor, data, facts, visit_id, queue=self.queue)
        if place.is_anonymous:
            self.sittings.setdefault((place.eye, place.taken_at), visit_id)
        return added

    def _its_visit(self) -> int:
        place = self.placement
        if not place.is_anonymous:
            return visit_for(self.actor, place.patient, place.eye, place.taken_at)
        sitting = self.sittings.get((place.eye, place.taken_at))
        return sitting or add_visit(self.actor, None, place.eye, place.taken_at.date()).id

    def _stored_visit(self, data: bytes) -> int | None:
        with self.actor.store.read() as db:
            return db.scalar(select(Image.visit_id).filter_by(sha256=sha256_of(data)))
