"""Each stored image's analysis: making it, keeping it current, and reading it back."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sqlalchemy import ColumnElement, delete, func, select, update
from sqlalchemy.orm import Session

from aocore.analysis import Analysis, analyse
from aocore.errors import InputError, StoreError
from aocore.geometry import Scale
from aocore.image import RetinalImage
from aocore.inference import model_sha256
from aocore.io import loading
from aocore.optics.magnification import resolve_scale
from aocore.quality.model import GradingModel, shipped_model
from aocore.quality.survey import SURVEY_FILE, NetworkOutput
from aocore.services.auth.access import Actor, Call, Permission, reads, runs, writes
from aocore.services.jobs.job_queue import JobRun, background, enqueue_each, job, visit_changed
from aocore.services.visits.orientation import site_orientation
from aocore.settings import AnalysisSettings, Grader, RestoreMethod
from aocore.store import analysis_files
from aocore.store.database import Store
from aocore.store.files import unpack_arrays
from aocore.store.freshness import IMAGE_IS_PENDING
from aocore.store.sign_off_tables import IN_SIGNED_OFF_VISIT, SignOff, is_signed_off
from aocore.store.site import get_setting, put_setting
from aocore.store.tables import (
    FAILED_REBUILD,
    Image,
    Job,
    StoredAnalysis,
    Visit,
)

_ACTIVE_MODEL = "grading_model"


@dataclass(frozen=True)
class AnalysisInputs:
    """Everything in the store that an image's analysis depends on."""

    sha256: str
    um_per_px: float | None
    px_per_deg: float | None
    axial_length_mm: float | None
    centre_deg: tuple[float, float] | None
    settings: AnalysisSettings
    model: GradingModel

    @property
    def scale(self) -> Scale:
        return resolve_scale(
            um_per_px=self.um_per_px,
            px_per_deg=self.px_per_deg,
            axial_length_mm=self.axial_length_mm,
        )

    def original(self, store: Store) -> RetinalImage:
        return loading.load_image(
            store.files.read(self.sha256),
            um_per_px=self.um_per_px,
            px_per_deg=self.px_per_deg,
            axial_length_mm=self.axial_length_mm,
        ).image


@reads(Permission.VIEW_RESULTS)
def active_model(call: Call) -> GradingModel:
    """The site's own model, if one is switched on and was fitted on this release's network."""
    chosen = get_setting(call.db, _ACTIVE_MODEL)
    if chosen and chosen["network"] == model_sha256(SURVEY_FILE):
        return GradingModel.from_json(chosen["model"])
    return shipped_model()


@reads(Permission.VIEW_RESULTS)
def visit_model(call: Call, visit_id: int) -> GradingModel:
    """Return the model that grades a visit: the one it was signed off with, or the active one."""
    signed_off = call.db.get(SignOff, visit_id)
    return GradingModel.from_json(signed_off.model_json) if signed_off else active_model(call)


@writes(Permission.CONFIGURE, "switched the grading model")
def activate_model(call: Call, model: GradingModel | None) -> None:
    """Grade every image with this model from now on; None is the shipped one."""
    network = model_sha256(SURVEY_FILE)
    put_setting(call.db, _ACTIVE_MODEL, model and {"model": model.to_json(), "network": network})
    call.about((model or shipped_model()).name)
    reanalyse(call)


def reanalyse(actor: Actor, *which: ColumnElement[bool], live: bool = False) -> None:
    """Analyse these images anew, because something that their results depend on has changed."""
    with actor.store.write() as db:
        mark_stale(db, *which)
        queue_missing(actor, *which, live=live)


def mark_stale(db: Session, *which: ColumnElement[bool]) -> None:
    which = (*which, ~IN_SIGNED_OFF_VISIT)
    of_these = StoredAnalysis.image_id.in_(select(Image.id).where(*which))
    db.execute(update(StoredAnalysis).where(of_these).values(stale=True))
    db.execute(update(Image).where(*which).values(error=None))


def queue_missing(actor: Actor, *which: ColumnElement[bool], live: bool = False) -> None:
    """Queue the analysis of those that lack a current one, and their visits' rebuilding."""
    with actor.store.write() as db:
        images = db.execute(select(Image.id, Image.visit_id).where(*which, _lacks_analysis())).all()
        if images:
            enqueue_each(actor, analysis_job, [{"image_id": image.id} for image in images], live)
            visit_changed(actor, *(image.visit_id for image in images))


def _lacks_analysis() -> ColumnElement[bool]:
    return IMAGE_IS_PENDING & ~IN_SIGNED_OFF_VISIT


@background
def _resume_at_start(actor: Actor, _: threading.Event) -> None:
    resume(actor)


@runs(Permission.ANALYSE)
def resume(actor: Actor) -> None:
    """Queue the work that a full disk stopped, or that an upgrade has outdated."""
    queue_missing(actor)
    # A stored survey's features mean nothing to the last layer of another network.
    made_by = func.json_extract(StoredAnalysis.provenance, f'$.model_sha256."{SURVEY_FILE}"')
    outdated = select(StoredAnalysis.image_id).where(
        (made_by != model_sha256(SURVEY_FILE)) | (StoredAnalysis.grader != Grader.CNN)
    )
    reanalyse(actor, Image.id.in_(outdated))
    with actor.store.write() as db:
        visit_changed(actor, *db.scalars(select(Job.visit_id).where(FAILED_REBUILD)))


@job("analyse-image", "Analysing images")
def analysis_job(run: JobRun, image_id: int) -> None:
    analyse_image(run, image_id)


@runs(Permission.ANALYSE)
def analyse_image(
    actor: Actor,
    image_id: int,
    decoded: RetinalImage | None = None,
    on_graded: Callable[[pd.DataFrame], object] | None = None,
) -> None:
    """Analyse an image now, unless its result is current. A refusal is kept in `Image.error`.

    A caller that has `decoded` the original already can save decoding it again.
    """
    while True:
        with actor.store.read() as db:
            if db.scalar(select(Image.id).where(Image.id == image_id, _lacks_analysis())) is None:
                return
        inputs = analysis_inputs(actor, image_id)
        outcome: tuple[Analysis, bytes, bytes] | InputError
        try:
            original = decoded
            if original is None or original.scale != inputs.scale:
                original = inputs.original(actor.store)
            analysis = analyse(
                original,
                inputs.settings,
                centre_deg=inputs.centre_deg,
                model=inputs.model,
                on_graded=on_graded,
            )
            restoration = analysis_files.pack_restoration(analysis.restoration, original)
            outcome = analysis, analysis_files.pack_results(analysis), restoration
        except InputError as error:
            outcome = error
        with actor.store.write() as db:
            if analysis_inputs(actor, image_id) != inputs:
                continue  # Someone corrected the axial length, say, in the meantime.
            image = db.get_one(Image, image_id)
            db.execute(delete(StoredAnalysis).filter_by(image_id=image_id))
            if isinstance(outcome, InputError):
                image.error = str(outcome)
            else:
                db.add(_row(actor, image, *outcome))
            visit_changed(actor, image.visit_id)
            return


@reads(Permission.VIEW_RESULTS)
def stored_analysis(call: Call, image_id: int) -> StoredAnalysis:
    image = call.get(Image, image_id)
    row = call.db.get(StoredAnalysis, image_id)
    if row is None:
        raise InputError(image.error or "This image has not been analysed yet.")
    return row


@runs(Permission.VIEW_RESULTS)
def require_current(actor: Actor, image_id: int) -> StoredAnalysis:
    row = stored_analysis(actor, image_id)
    if row.stale:
        raise InputError(
            "Its scale, settings or model changed, and it has yet to be analysed again."
        )
    return row


@runs(Permission.VIEW_RESULTS)
def load_survey(actor: Actor, image_id: int) -> NetworkOutput:
    row = stored_analysis(actor, image_id)
    return analysis_files.unpack_network_output(_arrays(actor, row, row.results_file))


@runs(Permission.VIEW_RESULTS)
def load_windows(actor: Actor, image_id: int) -> pd.DataFrame:
    row = stored_analysis(actor, image_id)
    return analysis_files.unpack_windows(_arrays(actor, row, row.results_file))


@runs(Permission.VIEW_RESULTS)
def load_restored(actor: Actor, image_id: int, original: RetinalImage | None = None) -> np.ndarray:
    """Return the restored pixels. Pass the `original` if it is at hand, to save decoding it."""
    row = stored_analysis(actor, image_id)
    original = original or analysis_inputs(actor, image_id).original(actor.store)
    return analysis_files.unpack_restored(_arrays(actor, row, row.restoration_file), original)


@runs(Permission.VIEW_RESULTS)
def load_analysis(actor: Actor, image_id: int, original: RetinalImage | None = None) -> Analysis:
    """Return the stored analysis. Pass the `original` if it is at hand, to save decoding it."""
    row = stored_analysis(actor, image_id)
    results, restored = (_arrays(actor, row, f) for f in (row.results_file, row.restoration_file))
    original = original or analysis_inputs(actor, image_id).original(actor.store)
    return analysis_files.unpack_analysis(row, results, restored, original)


@reads(Permission.VIEW_RESULTS)
def analysis_inputs(call: Call, image_id: int) -> AnalysisInputs:
    image = call.get(Image, image_id)
    visit = call.db.get(Visit, image.visit_id) if image.visit_id else None
    eye, centre_deg = visit.eye if visit else image.eye, None
    if eye and image.fixation_deg:
        x, y = site_orientation(call).in_fundus_view(image.fixation_deg, eye)
        centre_deg = (x, y)
    return AnalysisInputs(
        image.sha256,
        image.um_per_px,
        image.px_per_deg,
        visit.axial_length_mm if visit else None,
        centre_deg,
        AnalysisSettings(RestoreMethod(image.restore), Grader.CNN),
        active_model(call),
    )


def _row(
    actor: Actor, image: Image, analysis: Analysis, results: bytes, restoration: bytes
) -> StoredAnalysis:
    windows = analysis.windows
    # SQLite stores NaN as NULL.
    figures: dict[str, Any] = {name: getattr(analysis, name) for name in analysis_files.MEASURES}
    figures["density_per_mm2"] = analysis.whole.density_per_mm2
    figures["density_per_deg2"] = analysis.whole.density_per_deg2
    return StoredAnalysis(
        image_id=image.id,
        um_per_px=analysis.scale.um_per_px,
        px_per_deg=analysis.scale.px_per_deg,
        scale_source=analysis.scale.source,
        restore=analysis.settings.restore,
        grader=analysis.settings.grader,
        model=analysis.provenance["grading_model"],
        provenance=analysis.provenance,
        usable_share=analysis.usable_share,
        windows=len(windows),
        measurable_windows=int(windows["cone_count"].count()),
        sharp_no_cone_windows=analysis.sharp_no_cone_windows,
        results_file=actor.store.put_file(results),
        restoration_file=actor.store.put_file(restoration),
        **figures,
    )


def _arrays(actor: Actor, row: StoredAnalysis, sha256: str) -> Mapping[str, np.ndarray]:
    try:
        return unpack_arrays(actor.store.files.read(sha256))
    except StoreError:
        with actor.store.read() as db:
            if is_signed_off(db, db.get_one(Image, row.image_id).visit_id):
                raise StoreError(
                    f"The stored result of image {row.image_id} is damaged. Reopen its visit to "
                    "compute it again."
                ) from None
        reanalyse(actor, Image.id == row.image_id)
        raise StoreError(
            f"The stored result of image {row.image_id} was damaged, and is being computed again "
            "from the original. Reload the page in a moment."
        ) from None
