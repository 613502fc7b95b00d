"""Images brought in one by one: analysed first, and then saved to a visit or discarded.

They are stored at once, in no visit, so that a closed tab loses nothing.
"""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sqlalchemy import delete, select

from aocore.analysis import Analysis, analyse
from aocore.errors import InputError
from aocore.geometry import EXPORT_UM_PER_PX, RTX1_PX_PER_DEG
from aocore.io import metricks, results
from aocore.io.images import png_bytes
from aocore.io.intake import ImageFile, read_image_file
from aocore.io.names import Patient
from aocore.io.scales import GivenScale, choose_scale
from aocore.kinds import ImageKind
from aocore.services.analyse import analyses, images
from aocore.services.analyse.images import ImageFacts
from aocore.services.auth.access import Actor, Call, Permission, reads, runs, writes
from aocore.services.intake.matching import other_patient_warning
from aocore.services.intake.roster import Roster, patient_of
from aocore.services.jobs.job_queue import visit_changed
from aocore.services.patients import subjects
from aocore.settings import Grader, RestoreMethod
from aocore.simulation.samples import simulated_tile
from aocore.store.tables import Identity, Image, Visit


@dataclass(frozen=True)
class Upload:
    """What only the uploader's page knows of an image, since names are not stored."""

    image_id: int
    name: str
    patient: Patient | None = None
    notes: tuple[str, ...] = ()


@runs(Permission.ANALYSE)
def upload(
    actor: Actor, data: bytes, file_name: str, um_per_px: float | None, *, live: bool = False
) -> Upload:
    """Check and store an image, and queue its analysis."""
    file = read_image_file(data, file_name, GivenScale(um_per_px))
    if file.is_montage:
        raise InputError("This is as large as a montage. Bring it in on the Import page.")
    added = images.add_image(actor, file.stored_data, ImageFacts.of(file), live=live)
    patient = file.shot.patient if file.shot and actor.can(Permission.VIEW_IDENTITY) else None
    kept = _scale_kept(file, images.get_image(actor, added.image_id))
    return Upload(added.image_id, file.name, patient, kept or file.notes)


def _scale_kept(file: ImageFile, stored: Image) -> tuple[str, ...]:
    """Name the conflict, if the image is saved to a visit at another scale than the file's."""
    if file.um_per_px in (None, stored.um_per_px):
        return ()
    saved = f"{stored.um_per_px:g} µm per pixel" if stored.um_per_px else "the camera's scale"
    advice = "change it under Advanced" if stored.um_per_px else "enter the visit's axial length"
    return (
        f"This image is saved to a visit already, at {saved}, so {file.um_per_px:g} was not used. "
        f"To correct the scale, {advice}.",
    )


@runs(Permission.ANALYSE)
def add_sample(actor: Actor) -> int:
    """Add a simulated tile, for someone with no images. It can never be saved to a subject."""
    pixels = simulated_tile(np.random.default_rng(0), rms_um=0.11).pixels
    rows, columns = pixels.shape
    facts = ImageFacts(
        columns, rows, um_per_px=EXPORT_UM_PER_PX, px_per_deg=RTX1_PX_PER_DEG, simulated=True
    )
    return images.add_image(actor, png_bytes(pixels), facts, live=True).image_id


@writes(Permission.ANALYSE, "changed an image's settings")
def change_settings(
    call: Call, image_id: int, restore: RestoreMethod, um_per_px: float | None
) -> None:
    """Restore an image by another method or, if its scale was typed in, analyse it at another."""
    image = call.get(Image, image_id)
    image.restore = restore
    if image.um_per_px is not None and um_per_px not in (None, image.um_per_px):
        if image.kind == ImageKind.PIECE:
            raise InputError("To correct a ready-made montage's scale, import it again.")
        chosen = choose_scale(GivenScale(um_per_px, px_per_deg=image.px_per_deg))
        if chosen.um_per_px is None:
            raise InputError(" ".join(chosen.notes))
        image.um_per_px = chosen.um_per_px
    call.about(f"image {image_id}: {image.restore}, {image.um_per_px or 'own'} µm per pixel")
    analyses.reanalyse(call, Image.id == image_id)


@runs(Permission.ANALYSE)
def compare_grader(actor: Actor, image_id: int, grader: Grader) -> Analysis:
    """Analyse an image with another grader. Nothing is saved, so visits and exports keep one."""
    inputs = analyses.analysis_inputs(actor, image_id)
    return analyse(
        inputs.original(actor.store),
        replace(inputs.settings, grader=grader),
        centre_deg=inputs.centre_deg,
        model=inputs.model,
    )


@reads(Permission.VIEW_IDENTITY)
def known_subject(call: Call, patient: Patient, day: dt.date) -> int | None:
    return Roster.load(call.db).find(patient, day)


@reads(Permission.EDIT_FACTORS)
def save_warnings(
    call: Call,
    patients: Mapping[int, Patient | None],
    subject: int | Identity | None,
    eye: str,
    date: dt.date,
) -> list[str]:
    """Say what should give pause before these images, each with its file's patient, are saved."""
    named = list(dict.fromkeys(filter(None, patients.values())))
    warnings = []
    if len({(patient.name_key, patient.patient_id.casefold()) for patient in named}) > 1:
        warnings.append("These files are named for more than one patient.")
    if isinstance(subject, Identity):
        warnings.append(subjects.identity_warning(call, [subject], None))
        typed = Roster()
        typed.note(0, patient_of(subject), date)
        if any(typed.contradicts(0, patient) for patient in named):
            warnings.append("A file is named for another patient than the one typed here.")
    chosen = [call.get(Image, image_id) for image_id in patients]
    if any(image.taken_at and image.taken_at.date() != date for image in chosen):
        warnings.append("A file's name gives another date than the visit's.")
    if isinstance(subject, int):
        warnings += [other_patient_warning(call, patient, subject) for patient in named]
        visit = select(Visit.id).filter_by(subject_id=subject, eye=eye, date=date)
        chosen += call.db.scalars(select(Image).where(Image.visit_id.in_(visit)))
    if len({(i.um_per_px, i.px_per_deg) for i in chosen if i.kind == ImageKind.TILE}) > 1:
        warnings.append("The visit's shots would differ in scale. Only one scale's are stitched.")
    return list(dict.fromkeys(filter(None, warnings)))


@writes(Permission.EDIT_FACTORS, "saved images to a visit")
def save_to_visit(
    call: Call,
    image_ids: Sequence[int],
    subject: int | Identity | None,
    eye: str,
    date: dt.date,
    factors: Mapping[str, Any],
) -> int:
    """Save to a subject's visit, or a new subject's. An empty factor leaves a stored one be."""
    if not image_ids:
        raise InputError("Choose at least one image to save.")
    if not isinstance(subject, int):
        subject = subjects.create_subject(call, _new_identity(call, subject, date)).id
    visit = subjects.ensure_visit(call, subject, eye, date)
    for image in (call.get(Image, image_id) for image_id in image_ids):
        _check_fits(image, visit)
        image.visit_id = visit.id
    if given := {
        name: value for name, value in factors.items() if value is not None and str(value).strip()
    }:
        subjects.set_factors(call, visit.id, given)
    if visit.axial_length_mm is not None:
        analyses.reanalyse(call, Image.id.in_(image_ids))
    visit_changed(call, visit.id)
    call.about(f"images {', '.join(map(str, image_ids))} to visit {visit.id}")
    return visit.id


def _new_identity(call: Call, identity: Identity | None, day: dt.date) -> Identity | None:
    if identity is None or not subjects.describe_identity(identity):
        return None
    if (known := known_subject(call, patient_of(identity), day)) is not None:
        code = subjects.list_subjects(call)[known]
        raise InputError(f"This patient is subject {code} already. Choose that subject.")
    return identity


def _check_fits(image: Image, visit: Visit) -> None:
    if image.simulated:
        raise InputError("A simulated image cannot be saved to a subject.")
    if image.visit_id not in (None, visit.id):
        raise InputError(f"{image.label} is in another visit already.")
    if image.eye not in (None, visit.eye):
        raise InputError(f"{image.label} is of the other eye ({image.eye}), by its file name.")


@runs(Permission.ANALYSE)
def discard(actor: Actor, image_ids: Sequence[int]) -> None:
    """Delete images that were never saved to a visit."""
    with actor.store.write() as db:
        db.execute(delete(Image).where(Image.id.in_(image_ids), Image.visit_id.is_(None)))
        actor.record("discarded unsaved images", ", ".join(map(str, image_ids)))
    actor.store.sweep(wait=False)


@runs(Permission.EXPORT)
def results_zip(actor: Actor, names: Mapping[int, str]) -> bytes:
    """Pack what `aocore analyze --metricks` writes, for these images under these names."""
    files: dict[str, bytes] = {}
    rows, scales = [], {}
    for image_id, name in zip(names, results.unique_names(names.values()), strict=True):
        try:
            result = image_result(actor, image_id)
        except InputError as error:
            rows.append(results.error_row(name, str(error)))
            continue
        files |= results.result_files(name, result, for_metricks=True)
        rows.append(results.summary_row(name, result))
        if metricks.crop_paths(name)[0] in files:
            scales[name] = metricks.EyeScale.of(result.scale)
    files[results.SUMMARY_FILE] = results.summary_bytes(rows)
    if scales:
        files[metricks.SCALES_FILE] = metricks.scale_table_bytes(scales)
    actor.record("exported results", f"images {', '.join(map(str, names))}")
    return results.zip_bytes(files)


@runs(Permission.VIEW_RESULTS)
def image_result(actor: Actor, image_id: int) -> results.ImageResult:
    """Return a stored image's current result, in the form that the commands and the API give."""
    row = images.get_image(actor, image_id)
    analyses.require_current(actor, image_id)
    image = images.load_original(actor, image_id)
    analysis = analyses.load_analysis(actor, image_id, image)
    return results.ImageResult(
        image, analysis, ImageKind(row.kind), row.source_sha256 or row.sha256
    )
