"""Images brought in one by one: analysed first, and then saved to a visit or discarded.

They are stored at once, in no visit, so that a closed tab loses nothing.
"""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import delete

from aocore.errors import InputError
from aocore.geometry import EXPORT_UM_PER_PX, RTX1_PX_PER_DEG, Scale
from aocore.io import metricks, results
from aocore.io.images import png_bytes
from aocore.io.intake import read_image_file
from aocore.io.names import Patient
from aocore.io.scales import GivenScale
from aocore.services.analyse import analyses, images
from aocore.services.analyse.images import ImageFacts
from aocore.services.auth.access import Actor, Call, Permission, reads, runs, writes
from aocore.services.intake.matching import Roster, patient_of
from aocore.services.jobs.job_queue import visit_changed
from aocore.services.patients import subjects
from aocore.settings import AnalysisSettings
from aocore.simulation.samples import simulated_tile
from aocore.store.tables import Identity, Image, ImageKind, Visit


@dataclass(frozen=True)
class Upload:
    """What only the uploader's page knows of an image, since names are not stored."""

    image_id: int
    name: str
    patient: Patient | None = None
    note: str = ""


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
    return Upload(added.image_id, file.name, patient, " ".join(file.notes))


@runs(Permission.ANALYSE)
def add_sample(actor: Actor) -> int:
    """A simulated tile, for someone with no images. It can never be saved to a subject."""
    pixels = simulated_tile(np.random.default_rng(0), rms_um=0.11).pixels
    rows, columns = pixels.shape
    facts = ImageFacts(
        columns, rows, um_per_px=EXPORT_UM_PER_PX, px_per_deg=RTX1_PX_PER_DEG, simulated=True
    )
    return images.add_image(actor, png_bytes(pixels), facts, live=True).image_id


@writes(Permission.ANALYSE, "changed an image's settings")
def change_settings(
    call: Call, image_id: int, settings: AnalysisSettings, um_per_px: float | None
) -> None:
    """Analyse an image again by other methods or, if its scale was typed in, at another."""
    image = call.get(Image, image_id)
    image.restore, image.grader = settings.restore, settings.grader
    if image.um_per_px is not None and um_per_px is not None:
        image.um_per_px = Scale(um_per_px).um_per_px
    call.about(f"image {image_id}: {image.restore}, {image.grader}")
    analyses.reanalyse(call, Image.id == image_id)


@reads(Permission.VIEW_IDENTITY)
def known_subject(call: Call, patient: Patient, day: dt.date) -> int | None:
    return Roster.load(call.db).find(patient, day)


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
    """The files that `aocore analyze` writes, and Metricks' input, for these images by name."""
    files: dict[str, bytes] = {}
    rows, scales = [], {}
    for image_id, name in zip(names, results.unique_names(names.values()), strict=True):
        try:
            row = images.get_image(actor, image_id)
            analyses.require_current(actor, image_id)
            analysis = analyses.load_analysis(actor, image_id)
            image = images.load_original(actor, image_id)
        except InputError as error:
            rows.append(results.error_row(name, str(error)))
            continue
        files |= results.result_files(name, image, analysis, row.sha256)
        files |= results.metricks_files(name, image, analysis)
        of_vessels = row.kind == ImageKind.VESSELS
        rows.append(
            results.summary_row(name, image, analysis, row.sha256, aimed_at_vessels=of_vessels)
        )
        scales[name] = metricks.EyeScale.of(analysis.scale)
    files[results.SUMMARY_FILE] = results.summary_bytes(rows)
    files[results.METRICKS_SCALES_FILE] = metricks.scale_table_bytes(scales)
    actor.record("exported results", f"images {', '.join(map(str, names))}")
    return results.zip_bytes(files)
