"""Deciding where each image of an import goes, or why it does not."""

import datetime as dt
import json
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import PurePath

from sqlalchemy import func, select

from aocore.geometry import describe_fixation
from aocore.io.names import Patient, plain_spelling
from aocore.io.placements import FilePlacement
from aocore.io.sittings import (
    NEXT_SHOT_GAP,
    SAME_NAME_GAP,
    UnnamedSitting,
    folder_key,
    has_bare_name,
    patients_folder,
    split_namesakes,
)
from aocore.io.sources import Source
from aocore.kinds import ImageKind
from aocore.services.auth.access import Actor
from aocore.services.intake.directory import Directory, VisitKey
from aocore.services.intake.file_checks import FileCheck, check_file
from aocore.services.intake.import_account import Outcome
from aocore.services.intake.roster import id_starts
from aocore.store.tables import Image

ANOTHER_MONTAGE = "Its visit already has another ready-made montage."
_SIGNED_OFF = "Its visit is signed off. Reopen that on the Visit page, and import again."
_NAMESAKE = (
    "Other shots of this day have its name, but another folder or time, and no ID or birth date "
    "shows them to be one person's. It waits in a sitting for you to assign."
)
_NOT_ALLOWED = (
    "Someone else imported this patient. Adding to them would show you their study code, which "
    "needs the right to see who a subject is."
)


@dataclass(eq=False, repr=False)
class PlannedFile:
    """A file and its outcome. `visit` is where its image is or will be, and `stored` its rows."""

    number: int
    name: PurePath
    source: Source
    outcome: Outcome = Outcome.ADDED
    remarks: list[str] = field(default_factory=list)
    visit: VisitKey | None = None
    stored: list[Image] = field(default_factory=list)

    def end_as(self, outcome: Outcome, *remarks: str) -> None:
        self.outcome = outcome
        self.remarks += remarks
        if outcome in (Outcome.FAILED, Outcome.LEFT_OUT):
            self.visit = None


@dataclass(eq=False, repr=False, kw_only=True)
class PlannedImage(PlannedFile):
    """A file whose eye and date are known."""

    place: FilePlacement
    check: FileCheck

    @property
    def corrections(self) -> list[str]:
        """What was typed now that differs from the stored image."""
        image, place = self.stored[0], self.place
        found = []
        is_scale_typed = place.scale.um_per_px and self.check.um_per_px == place.scale.um_per_px
        if is_scale_typed and image.um_per_px != self.check.um_per_px:
            found.append(f"its scale becomes {self.check.um_per_px:g} µm per pixel")
        if self.is_at_another_position and place.has_typed_position and place.fixation_deg:
            found.append(f"its position becomes {describe_fixation(place.fixation_deg)}")
        return found

    @property
    def is_at_another_position(self) -> bool:
        said = self.place.fixation_deg
        return not self.check.is_montage and said not in (None, self.stored[0].fixation_deg)


def find_stored(actor: Actor, hashes: Mapping[PlannedFile, str]) -> None:
    """Give each file the images that were stored from it in some visit."""
    wanted = select(func.json_each(json.dumps(list(hashes.values()))).table_valued("value"))
    query = select(Image).where(Image.sha256.in_(wanted) | Image.source_sha256.in_(wanted))
    by_hash = defaultdict(list)
    with actor.store.read() as db:
        for row in db.scalars(query.where(Image.visit_id.is_not(None)).order_by(Image.id)):
            for sha256 in {row.sha256, row.source_sha256}:
                by_hash[sha256].append(row)
    for file, sha256 in hashes.items():
        file.stored = by_hash.get(sha256, [])


class FilePlanner:
    """Decides on sound images in the order they were taken, as the import will store them."""

    def __init__(
        self,
        actor: Actor,
        directory: Directory,
        sittings: Mapping[PurePath, UnnamedSitting],
        move: bool,
    ) -> None:
        self.actor, self.directory, self.move = actor, directory, move
        self.sittings = dict(sittings)
        self.first_with_hash: dict[str, PlannedImage] = {}
        self.first_of_shot: dict[Hashable, PlannedImage] = {}
        self.continued: dict[UnnamedSitting, VisitKey] = {}
        self.with_montage: set[VisitKey] = set()
        self.images_in = cache(self._load_images)

    def plan(self, images: Sequence[PlannedImage]) -> None:
        self._mend_renamed_ids(images)
        self._set_namesakes_aside(images)
        # Stored files that agree with the store go first, so that no copy of one can move it.
        for image in images:
            if image.stored and self._belongs_in(image, self._stored_visit(image)):
                self._decide(image)
        decided = {image for image in images if image.visit or image.outcome is not Outcome.ADDED}
        for image in images:
            if image not in decided:
                self._decide(image)

    def _decide(self, image: PlannedImage) -> None:
        first = self.first_with_hash.setdefault(image.check.sha256, image)
        if first is not image:
            self._decide_on_copy(image, first)
        elif image.stored:
            self._decide_on_stored(image)
        else:
            self._decide_on_new(image)

    def _decide_on_copy(self, image: PlannedImage, first: PlannedImage) -> None:
        image.visit = first.visit
        if first.visit is None or self._belongs_in(image, first.visit):
            image.end_as(Outcome.COPY, f"It is the same image as file {first.number}.")
            return
        difference = self._difference(image, first.visit)
        image.end_as(
            Outcome.ELSEWHERE,
            f"It is the same image as file {first.number}, but names {difference}. One of the two "
            "is misnamed: import the right one alone, and let it move.",
        )
        first.remarks.append(f"File {image.number} is the same image, but names {difference}.")

    def _decide_on_stored(self, image: PlannedImage) -> None:
        visit = self._stored_visit(image)
        if not self.directory.may_know(visit.subject):
            image.end_as(Outcome.KNOWN)
            return
        image.visit = visit
        is_frozen = visit in self.directory.signed_off
        if not self._belongs_in(image, visit):
            said = f"This file names {self._difference(image, visit)}."
            wanted = self._destination(image, visit) if self.move and not is_frozen else None
            if wanted is None or wanted in self.directory.signed_off:
                advice = "A signed-off visit must be reopened first." if is_frozen or wanted else ""
                image.end_as(Outcome.ELSEWHERE, said, *filter(None, [advice]))
                return
            image.visit = wanted
            image.end_as(Outcome.MOVED, f"It comes from {describe_visit(visit, self.directory)}.")
        else:
            image.end_as(Outcome.KNOWN)
            self._continue_sitting(image, visit)
        self.first_of_shot.setdefault(_shot_key(image), image)
        self._note_corrections(image, is_frozen)

    def _note_corrections(self, image: PlannedImage, is_frozen: bool) -> None:
        if corrections := image.corrections:
            if is_frozen:
                image.end_as(Outcome.LEFT_OUT, f"It is stored, but not corrected. {_SIGNED_OFF}")
                return
            outcome = Outcome.CORRECTED if image.outcome is Outcome.KNOWN else image.outcome
            image.end_as(outcome, f"Now {' and '.join(corrections)}.", *image.check.notes)
        elif image.is_at_another_position:
            image.remarks.append(
                "It is stored at another position than its name gives. To change that, give the "
                "position in an image sheet."
            )
        elif image.place.scale.um_per_px:
            image.remarks += image.check.notes

    def _decide_on_new(self, image: PlannedImage) -> None:
        place = image.place
        subject = self.directory.roster.find(place.patient, place.day) if place.patient else None
        if not self.directory.may_know(subject):
            image.end_as(Outcome.LEFT_OUT, _NOT_ALLOWED)
            return
        visit = image.visit = self._destination(image)
        image.remarks += image.check.notes
        if visit in self.directory.signed_off:
            image.end_as(Outcome.FAILED, _SIGNED_OFF)
        elif image.check.is_montage:
            stored = [row for row in self.images_in(visit) if row.kind == ImageKind.PIECE]
            # Pieces that name no file may be this one's, from an import that was cut off.
            if visit in self.with_montage or any(row.source_sha256 for row in stored):
                image.end_as(Outcome.FAILED, ANOTHER_MONTAGE)
            self.with_montage.add(visit)
        elif place.shot:
            self._compare_with_same_shot(image, visit)

    def _compare_with_same_shot(self, image: PlannedImage, visit: VisitKey) -> None:
        """Mark a shot that was exported twice. If the pixels are the same too, store it once."""
        first = self.first_of_shot.setdefault(_shot_key(image), image)
        if first is not image:
            one, other = (check_file(f.source, f.place, decode=True) for f in (first, image))
            if one.pixels_sha256 and one.pixels_sha256 == other.pixels_sha256:
                image.end_as(Outcome.COPY, f"It has the same pixels as file {first.number}.")
            else:
                image.remarks.append(
                    f"It is the same shot as file {first.number}, with other pixels."
                )
            return
        shot = (image.place.taken_at, image.place.fixation_deg)
        for row in self.images_in(visit):
            if (row.taken_at, row.fixation_deg) == shot:
                image.remarks.append(f"It is the same shot as the stored {row.label}.")

    def _destination(self, image: PlannedImage, moved_from: VisitKey | None = None) -> VisitKey:
        place = image.place
        if place.patient:
            return self.directory.expect(place.patient, place.eye, place.day)
        if moved_from and moved_from.subject:
            return VisitKey(moved_from.subject, place.eye, place.day)
        sitting = self.sittings[place.name]
        return self.continued.get(sitting, VisitKey(None, place.eye, place.day, sitting))

    def _continue_sitting(self, image: PlannedImage, visit: VisitKey) -> None:
        """Let a sitting's new files join its stored ones, if those came from the same folder."""
        sitting = self.sittings.get(image.name)
        if sitting and self.directory.stored[visit].folder_key in (None, sitting.folder_key):
            self.continued.setdefault(sitting, visit)

    def _belongs_in(self, image: PlannedImage, visit: VisitKey) -> bool:
        place = image.place
        return (place.eye, place.day) == (visit.eye, visit.day) and self._is_of(
            place, visit.subject
        )

    def _is_of(self, place: FilePlacement, subject: int | None) -> bool:
        patient, roster = place.patient, self.directory.roster
        if patient is None or subject is None:
            return patient is None
        if roster.has_spelling(subject, patient) or roster.find(patient, place.day) == subject:
            return True
        is_bare_name = not (patient.patient_id or patient.birth_date)
        return is_bare_name and not roster.contradicts(subject, patient)

    def _difference(self, image: PlannedImage, visit: VisitKey) -> str:
        place, parts = image.place, []
        if place.patient and not self._is_of(place, visit.subject):
            subject = self.directory.roster.find(place.patient, place.day)
            code = (
                self.directory.codes.get(subject or 0) if self.directory.may_know(subject) else ""
            )
            parts.append(code or ("another patient" if visit.subject else "a patient"))
        if place.eye != visit.eye:
            parts.append(f"the eye {place.eye}")
        if place.day != visit.day:
            parts.append(f"the date {place.day}")
        return " and ".join(parts)

    def _mend_renamed_ids(self, images: Iterable[PlannedImage]) -> None:
        """Read the ID 77-1 as 77, if that patient of the same name was at the camera just then."""
        shots = [image for image in images if image.place.shot and image.place.patient]
        times: dict[Hashable, list[dt.datetime]] = defaultdict(list)
        for image in shots:
            times[_person(image.place)].append(image.place.taken_at)
        for image in shots:
            place, patient = image.place, image.place.patient or Patient()
            if not patient.name_key or self.directory.roster.with_id(patient.patient_id):
                continue
            for start in id_starts(patient.patient_id):
                original = replace(place, patient=replace(patient, patient_id=start))
                nearby = [
                    *times.get(_person(original), ()),
                    *self._stored_times(original, place.eye),
                ]
                if any(abs(time - place.taken_at) <= NEXT_SHOT_GAP for time in nearby):
                    image.place = original
                    image.remarks.append("The end of its ID is taken to be part of a new name.")
                    break

    def _set_namesakes_aside(self, images: Iterable[PlannedImage]) -> None:
        """Leave a bare name to one run of a day's shots, and make sittings of the other runs."""
        by_name: dict[Hashable, dict[FilePlacement, PlannedImage]] = defaultdict(dict)
        for image in images:
            place = image.place
            if place.patient and has_bare_name(place):
                by_name[place.patient.name_key, place.day][place] = image
        for shots in by_name.values():
            runs = split_namesakes(list(shots))
            # Shots that are stored under the name already have the first claim to it.
            stored = [time for eye in ("OD", "OS") for time in self._stored_times(runs[0][0], eye)]
            named = min(runs, key=lambda run: _time_between(run, stored))
            for run in runs:
                if run is not named or _time_between(run, stored) > SAME_NAME_GAP:
                    self._leave_unassigned([shots[place] for place in run])

    def _leave_unassigned(self, run: Sequence[PlannedImage]) -> None:
        key = folder_key(patients_folder(run[0].place))
        sitting_of_eye = {image.place.eye: UnnamedSitting(key) for image in run}
        for image in run:
            image.place = replace(image.place, patient=None)
            self.sittings[image.name] = sitting_of_eye[image.place.eye]
            if not image.stored:
                image.remarks.append(_NAMESAKE)

    def _stored_times(self, place: FilePlacement, eye: str) -> list[dt.datetime]:
        subject = self.directory.roster.find(place.patient or Patient(), place.day)
        rows = self.images_in(VisitKey(subject, eye, place.day))
        return [row.taken_at for row in rows if row.taken_at]

    def _stored_visit(self, image: PlannedImage) -> VisitKey:
        return self.directory.key_by_id[image.stored[0].visit_id or 0]

    def _load_images(self, visit: VisitKey) -> list[Image]:
        if visit not in self.directory.stored:
            return []
        with self.actor.store.read() as db:
            return list(
                db.scalars(select(Image).filter_by(visit_id=self.directory.stored[visit].id))
            )


def describe_subject(subject: int | None, directory: Directory) -> str:
    return "Unassigned" if subject is None else directory.codes.get(subject, f"New {-subject}")


def describe_visit(visit: VisitKey, directory: Directory) -> str:
    return f"{describe_subject(visit.subject, directory)} · {visit.eye} · {visit.day}"


def _time_between(run: Sequence[FilePlacement], times: Sequence[dt.datetime]) -> dt.timedelta:
    gaps = (abs(shot.taken_at - time) for shot in run for time in times)
    return min(gaps, default=dt.timedelta())


def _shot_key(image: PlannedImage) -> Hashable:
    shot = image.place.shot
    return image.visit, shot.public_stem if shot else image.number


def _person(place: FilePlacement) -> Hashable:
    patient = place.patient or Patient()
    return plain_spelling(patient.full_name), patient.patient_id.casefold(), place.eye, place.day
