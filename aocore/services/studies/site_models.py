"""Models fitted to this site's reference grades, and switching between them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from aocore.errors import InputError
from aocore.inference import model_sha256
from aocore.quality.model import GradingModel, shipped_model
from aocore.quality.survey import SURVEY_FILE
from aocore.services.analyse import analyses
from aocore.services.auth.access import Actor, Call, Permission, reads, runs, writes
from aocore.services.jobs.job_queue import JobRun, enqueue, job
from aocore.services.studies import masking
from aocore.services.studies.study_windows import load_evidence
from aocore.store.grading_tables import SiteModel
from aocore.store.tables import Image, Job, Visit
from aocore.studies.adaptation import adapt, hold_out
from aocore.studies.reference import Basis

SHIPPED_ID = 0
_JOB_TITLE = "Adapting the model"
# One split for one set of subjects, so that pressing again cannot shop for a luckier test.
_SPLIT_SEED = 0


@dataclass(frozen=True, eq=False)
class ModelEntry:
    """A model that can be switched to. The shipped one has no `record`."""

    model: GradingModel
    record: SiteModel | None = None

    @property
    def id(self) -> int:
        return self.record.id if self.record else SHIPPED_ID

    @property
    def label(self) -> str:
        return self.model.name if self.record else "Shipped model"

    def learnt_from(self, db: Session) -> set[int]:
        """Return the subjects it was fitted to. They are found by image, which outlives a merge."""
        fitted = set(self.record.report["fitted_images"] if self.record else ())
        owners = select(Image.id, Visit.subject_id).join(Visit)
        return {owner for image_id, owner in db.execute(owners) if owner and image_id in fitted}


@dataclass(frozen=True)
class Readiness:
    """`obstacle` says why adapting would be refused; `job_id` is that of the latest attempt."""

    windows: int
    subjects: int
    disputed: int
    obstacle: str | None
    job_id: int | None
    is_masked: bool


@reads(Permission.VIEW_RESULTS)
def list_models(call: Call) -> list[ModelEntry]:
    """List the site's models that suit this release's network, newest first, then the shipped."""
    query = (
        select(SiteModel)
        .filter_by(network_sha256=model_sha256(SURVEY_FILE))
        .order_by(-SiteModel.id)
    )
    fitted = [ModelEntry(GradingModel.from_json(r.model_json), r) for r in call.db.scalars(query)]
    return [*fitted, ModelEntry(shipped_model())]


@reads(Permission.VIEW_RESULTS)
def model_in_use(call: Call) -> ModelEntry:
    active = analyses.active_model(call)
    return next((entry for entry in list_models(call) if entry.model == active), ModelEntry(active))


@reads(Permission.ADAPT)
def readiness(call: Call) -> Readiness:
    windows = _usable_grades(call)
    disputed = int((masking.reference_status(call).basis == Basis.DISPUTED).sum())
    obstacle = None
    try:
        rng = np.random.default_rng(_SPLIT_SEED)
        hold_out(*_categories_and_subjects(windows), rng, model_in_use(call).learnt_from(call.db))
    except InputError as error:
        obstacle = str(error)
    if is_masked := bool(masking.masked_studies(call)):
        obstacle = (
            "You are a masked grader. A model learns from every study's grades, so finish your own "
            "windows before you fit one or see its test."
        )
    job_id = call.db.scalar(select(func.max(Job.id)).filter_by(title=_JOB_TITLE))
    return Readiness(
        len(windows), windows.subject_id.nunique(), disputed, obstacle, job_id, is_masked
    )


@writes(Permission.ADAPT, "started adapting the model")
def start_adapting(call: Call) -> int:
    """Queue the fit and return its job. The model in use stays until an administrator switches."""
    return enqueue(call, _fit_site_model)


@runs(Permission.CONFIGURE)
def switch_model(actor: Actor, model_id: int) -> None:
    entry = next((entry for entry in list_models(actor) if entry.id == model_id), None)
    if entry is None:
        raise InputError("That model was fitted to an earlier release's network. Adapt again.")
    analyses.activate_model(actor, entry.model if entry.record else None)


@job("fit-site-model", _JOB_TITLE)
def _fit_site_model(run: JobRun) -> int:
    if obstacle := readiness(run).obstacle:
        raise InputError(obstacle)
    old = model_in_use(run)
    with run.store.read() as db:
        windows = _usable_grades(run)
        evidence, _ = load_evidence(db, windows)
        seen_by_old = old.learnt_from(db)
    run.progress(0.1, f"fitting to {len(windows):,} windows")
    categories, subjects = _categories_and_subjects(windows)
    rng = np.random.default_rng(_SPLIT_SEED)
    fit = adapt(old.model, evidence, categories, subjects, rng, seen_by_old)
    report: dict[str, Any] = {
        "compared_with": old.label,
        "fitted_images": windows.image_id[~fit.held_out].unique().tolist(),
        "fitted_subjects": len(np.unique(subjects[~fit.held_out])),
        "fitted_windows": int((~fit.held_out).sum()),
        "held_out_subjects": len(np.unique(subjects[fit.held_out])),
        "held_out_windows": int(fit.held_out.sum()),
        "scores": fit.scores.to_dict("records"),
        "linear_accuracy": fit.lape.linear_accuracy,
        "forest_accuracy": fit.lape.forest_accuracy,
        "grid": fit.lape.grid.round(1).tolist(),
        "curves": fit.lape.curves.round(3).tolist(),
    }
    with run.store.write() as db:
        name = f"Site model {db.execute(select(func.count(SiteModel.id))).scalar_one() + 1}"
        record = SiteModel(
            name=name,
            model_json=replace(fit.model, name=name).to_json(),
            network_sha256=model_sha256(SURVEY_FILE),
            report=report,
            created_by=run.name,
        )
        db.add(record)
    return record.id


@reads(Permission.ADAPT)
def _usable_grades(call: Call) -> pd.DataFrame:
    """Return the reference grades to learn from.

    A visit that was taken from its subject could be anyone's, on either side of the split.
    """
    grades = masking.reference_grades(call)
    return grades[grades.is_typical & grades.subject_id.notna()].reset_index(drop=True)


def _categories_and_subjects(windows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    return windows.category.to_numpy(int), windows.subject_id.to_numpy(int)
