"""The job that aligns a visit with its eye's others, measures its regions and compares them all."""

import datetime as dt
import threading
from collections.abc import Collection
from dataclasses import replace

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from aocore.services.auth.access import Actor, Permission, runs
from aocore.services.jobs.job_queue import JobRun, background, job
from aocore.services.visits.aligning import align_visit
from aocore.services.visits.eyes import Eye, eye_of, visits_of_eye
from aocore.services.visits.montage import fovea_is_settled, work_on_windows
from aocore.services.visits.protocol_windows import lacking_pixel_measures, stored_windows
from aocore.services.visits.region_measuring import measure_visit
from aocore.services.visits.saving import (
    FOLLOW_EYE,
    queue_measuring,
    revise_visit,
    save_comparison,
    save_regions,
)
from aocore.services.visits.visit_state import VisitState, visit_state
from aocore.store.region_queries import regions_with_shapes
from aocore.store.region_tables import VisitMap
from aocore.store.sign_off_tables import SignOff
from aocore.store.tables import Job, JobState
from aocore.store.visit_tables import StoredMontage
from aocore.visit.change import Comparison, MeasuredVisit, compare_visits, rows_by_region
from aocore.visit.rates import DAYS_A_YEAR
from aocore.visit.retina_map import RetinaMap

_SAME_PLACE_PX = 0.01


@job(FOLLOW_EYE, "Measuring regions")
def follow_eye(run: JobRun, visit_id: int) -> None:
    """Bring one visit's regions up to date, then the comparison of its eye's visits."""
    eye = eye_of(run, visit_id)
    state = eye.states[visit_id]
    # A visit that cannot be measured is being rebuilt, and that queues this job again.
    if state.can_be_measured and not state.is_signed_off:
        if state.tile_ids:
            run.progress(0.1, "aligning the visits")
            eye = align_visit(run, eye, visit_id)
        run.progress(0.4, "counting")
        eye = _update_windows(run, eye, visit_id)
        if unmeasured_visits(run, eye, among=[visit_id]):
            visit_map, rows = measure_visit(run, eye, visit_id)
            with run.store.write() as db:
                # If it changed meanwhile, that change has queued this job again.
                if visit_state(run, visit_id) == eye.states[visit_id]:
                    save_regions(db, visit_map, rows)
    run.progress(0.8, "comparing the visits")
    _compare(run, visit_id)


@runs(Permission.VIEW_RESULTS)
def unmeasured_visits(actor: Actor, eye: Eye, among: Collection[int] = ()) -> list[int]:
    """Return the eye's visits whose stored regions are not those that it has now."""
    with actor.store.read() as db:
        keys = _stored_keys(db, eye)
    return [
        visit_id
        for visit_id, state in eye.states.items()
        if state.can_be_measured and state.images and not state.is_signed_off
        if visit_id in (among or eye.states) and keys.get(visit_id) != eye.inputs_key(visit_id)
    ]


@runs(Permission.VIEW_RESULTS)
def queue_unmeasured(actor: Actor) -> None:
    """Queue the visits that were stored before there were regions, and those whose job failed."""
    never = select(StoredMontage.visit_id).except_(
        select(VisitMap.visit_id), select(SignOff.visit_id)
    )
    failed = select(Job.visit_id).filter_by(kind=FOLLOW_EYE, state=JobState.FAILED)
    with actor.store.write() as db:
        queue_measuring(actor, {*db.scalars(never), *filter(None, db.scalars(failed))})


@background
def _queue_unmeasured_at_start(actor: Actor, _: threading.Event) -> None:
    queue_unmeasured(actor)


def measured_visits(db: Session, eye: Eye, visit_ids: list[int]) -> list[MeasuredVisit]:
    """Load what was stored for some of the eye's aligned visits."""
    regions = regions_with_shapes(db, visit_ids, with_empty_outlines=True)
    first_day = next(iter(eye.states.values())).visit.date
    return [
        MeasuredVisit(
            id=n,
            years=(eye.states[n].visit.date - first_day).days / DAYS_A_YEAR,
            scale=eye.states[n].scale,
            regions=rows_by_region(regions[regions["visit_id"] == n]),
            retina=RetinaMap.from_bytes(stored.cells),
            judged=stored.judged,
            followed_images=eye.followed_images(n),
            to_baseline=eye.to_baseline[n],
        )
        for n in visit_ids
        if (stored := db.get(VisitMap, n)) and stored.cells
    ]


def _update_windows(actor: Actor, eye: Eye, visit_id: int) -> Eye:
    """Move a visit's windows to the eye's fovea, and measure what a person's change left out."""
    state = eye.states[visit_id]
    following = _with_the_eyes_fovea(actor, eye, visit_id)
    if following is state and lacking_pixel_measures(stored_windows(actor, visit_id)).empty:
        return eye
    revise_visit(actor, visit_id, lambda now: following if now == state else now)
    return eye_of(actor, visit_id)


def _with_the_eyes_fovea(actor: Actor, eye: Eye, visit_id: int) -> VisitState:
    """Return the state with the eye's fovea, or as it is if it has that or must keep its own."""
    state, source_id = eye.states[visit_id], eye.fovea_visit(visit_id)
    anatomy = eye.anatomy_in(visit_id)
    if source_id is None or source_id == visit_id or anatomy is None:
        return state
    source, own = eye.states[source_id].fovea, state.fovea
    assert source is not None
    if own and state.anatomy:
        is_there = np.allclose(
            state.anatomy.to_frame(np.eye(2)), anatomy.to_frame(np.eye(2)), 0, _SAME_PLACE_PX
        )
        is_newer = (source.placed_at or dt.datetime.min) > (own.placed_at or dt.datetime.min)
        is_copy = own.from_visit_id is not None
        is_kept = work_on_windows(actor, visit_id) if is_copy else fovea_is_settled(actor, state)
        if not is_newer and (is_kept or (is_there and is_copy)):
            return state
    fovea = replace(source, rotation_deg=anatomy.rotation_deg, from_visit_id=source_id)
    swapped_x, swapped_y = np.not_equal(state.swapped, state.axes != anatomy.axes).tolist()
    return replace(
        state, fovea=fovea.moved_to(state, anatomy.fovea_xy), swapped=(swapped_x, swapped_y)
    )


def _compare(run: JobRun, visit_id: int) -> None:
    """Compare the eye's visits, unless another of its jobs is still to run and will do so."""
    waiting = select(Job.id).filter_by(kind=FOLLOW_EYE, state=JobState.WAITING)
    while True:
        with run.store.read() as db:
            if db.scalar(waiting.where(Job.visit_id.in_(visits_of_eye(db, visit_id))).limit(1)):
                return
        eye = eye_of(run, visit_id)
        if outdated := unmeasured_visits(run, eye):
            queue_measuring(run, outdated)
            return
        if not all(eye.states[n].can_be_measured for n in eye.to_baseline):
            return
        with run.store.read() as db:
            keys, visits = _stored_keys(db, eye), measured_visits(db, eye, list(eye.to_baseline))
        comparison = compare_visits(visits) if len(visits) > 1 else Comparison({}, [])
        with run.store.write() as db:
            if _stored_keys(db, eye) == keys:
                save_comparison(db, list(eye.states), list(eye.to_baseline), comparison)
                return


def _stored_keys(db: Session, eye: Eye) -> dict[int, str]:
    query = select(VisitMap.visit_id, VisitMap.inputs_key).where(VisitMap.visit_id.in_(eye.states))
    return {row.visit_id: row.inputs_key for row in db.execute(query)}
