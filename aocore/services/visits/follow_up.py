"""Comparing two visits of one eye at the same spots of retina."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd
from sqlalchemy import select

from aocore.errors import InputError
from aocore.montage.layout import Layout, PositionSource
from aocore.registration import Pose, Texture, centre_of, image_texture
from aocore.services.analyse.images import load_original
from aocore.services.auth.access import Actor, Call, Permission, reads, runs
from aocore.services.caches import erasable_cache
from aocore.services.visits.protocol_windows import sampler_of
from aocore.services.visits.visit_state import VisitState
from aocore.services.visits.visit_summaries import NOT_CURRENT, montage_overview
from aocore.store.tables import Subject, Visit
from aocore.store.visit_tables import MontageTile
from aocore.visit.alignment import FRAME, align_montages
from aocore.visit.change import compare_loci, repeat_differences
from aocore.visit.findings import PER_DEG2, PER_MM2, DensityUnit
from aocore.visit.overview import Overview
from aocore.visit.sampling import Anatomy

# Beyond this, one montage's pixels cannot be laid on the other's by shift and rotation.
_SAME_MAGNIFICATION = 0.01


@dataclass(frozen=True, eq=False)
class FollowUp:
    """Both overviews lie in the earlier montage's frame, whose `anatomy` places the loci."""

    before: Overview
    after: Overview
    anatomy: Anatomy
    loci: pd.DataFrame
    unit: DensityUnit
    repeat_spots: int


@reads(Permission.VIEW_RESULTS)
def followed_visits(call: Call) -> pd.DataFrame:
    """The visits with a montage, oldest first, of every eye that has more than one."""
    query = (
        select(Visit.id, Subject.code, Visit.eye, Visit.date)
        .join(Subject)
        .where(Visit.id.in_(select(MontageTile.visit_id)))
        .order_by(Subject.id, Visit.eye, Visit.date)
    )
    visits = pd.read_sql(query, call.db.connection(), index_col="id")
    return visits[visits.duplicated(["code", "eye"], keep=False)]


@runs(Permission.VIEW_RESULTS)
def compare_visits(actor: Actor, earlier: VisitState, later: VisitState) -> FollowUp:
    first, second = earlier.visit, later.visit
    if first.subject_id is None or (first.subject_id, first.eye) != (second.subject_id, second.eye):
        raise InputError("A follow-up compares two visits of the same subject's same eye.")
    if first.date >= second.date:
        raise InputError("Choose an earlier visit and a later one.")
    if not (earlier.is_current and later.is_current):
        raise InputError(NOT_CURRENT)
    for state in (earlier, later):
        if len(state.unmatched) == len(state.tile_ids):
            raise InputError(
                f"These visits cannot be aligned: that of {state.visit.date} has no montage of "
                "tiles that match one another."
            )
    return _compare(actor, earlier, later)


@erasable_cache(maxsize=3)
def _compare(actor: Actor, earlier: VisitState, later: VisitState) -> FollowUp:
    if (anatomy := earlier.anatomy) is None:
        raise InputError("Place the earlier visit's fovea first, on its Visit page.")
    pose = _align(actor, earlier, later)
    later_anatomy = replace(anatomy, fovea_xy=pose.to_image(anatomy.fovea_xy, FRAME))
    centres_xy = anatomy.window_centres
    before, noise_before = _measure(actor, earlier, anatomy, centres_xy)
    after, noise_after = _measure(actor, later, later_anatomy, pose.to_image(centres_xy, FRAME))
    repeats = [noise for noise in (noise_before, noise_after) if noise is not None]
    # Axial lengths that differ would make a change per mm² where the same cones were counted.
    same_mm = earlier.scale.px_per_mm and earlier.scale.px_per_mm == later.scale.px_per_mm
    in_degrees = earlier.scale.px_per_deg and later.scale.px_per_deg
    unit = PER_DEG2 if in_degrees and not same_mm else PER_MM2
    loci = compare_loci(before, after, repeats, unit)
    moved = Layout(
        tuple(
            replace(tile, pose=Pose.of_outline(pose.to_frame(tile.outline, FRAME), tile.shape))
            for tile in later.layout.tiles
        )
    )
    # One legend serves both pictures, so both take the comparison's unit.
    return FollowUp(
        replace(montage_overview(actor, earlier), unit=unit),
        replace(montage_overview(actor, later), unit=unit, layout=moved, anatomy=anatomy),
        anatomy,
        loci,
        unit,
        sum(map(len, repeats)),
    )


def _measure(
    actor: Actor, state: VisitState, anatomy: Anatomy, centres_xy: np.ndarray
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """A visit's windows at those centres, and the noise that its overlaps show."""
    # A tile that is only near its place could be compared with other retina.
    sampler = replace(sampler_of(actor, state), placements=[PositionSource.MATCHED])
    # The pieces of a ready-made montage overlap in the very same pixels, and show no noise.
    noise = None if state.is_ready_made else repeat_differences(sampler, anatomy)
    return sampler.protocol_windows(centres_xy), noise


def _align(actor: Actor, earlier: VisitState, later: VisitState) -> Pose:
    ratio = earlier.scale.px_per_sensor_px / later.scale.px_per_sensor_px
    if abs(ratio - 1) > _SAME_MAGNIFICATION:
        raise InputError("These visits cannot be aligned: their images differ in scale.")

    @cache
    def texture_of(image_id: int) -> Texture:
        return image_texture(load_original(actor, image_id))

    def middle(state: VisitState) -> np.ndarray:
        return state.anatomy.fovea_xy if state.anatomy else centre_of(state.layout.shape)

    pose = align_montages(
        earlier.layout,
        later.layout,
        lambda number: texture_of(earlier.tile_ids[number]),
        lambda number: texture_of(later.tile_ids[number]),
        middle(earlier) - middle(later),
    )
    if pose is None:
        raise InputError(
            "These visits cannot be aligned: no part of one montage was found in the other. "
            "Check that both are of the same eye, and that they cover the same retina."
        )
    return pose
