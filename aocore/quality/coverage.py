"""Which loci of the protocol a sitting has imaged well, and where to aim next.

This goes by the fixation in each shot's name, so it needs no montage and is known at once.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pandas as pd

from aocore.geometry import RTX1_FIELD_DEG
from aocore.quality.categories import Category, Cause
from aocore.quality.windows import UNRESOLVED_RADIUS_DEG
from aocore.visit.protocol import FURTHEST_LOCUS_DEG, LOCI, Locus

DEFAULT_PROTOCOL_DEG = (2, 6)
# The eye is never exactly on its target. So a locus must lie this far inside a shot, and is judged
# by the windows around it.
_MARGIN_DEG = 0.25
_NEIGHBOURHOOD_DEG = 0.5
_FIXATION_STEP_DEG = 0.5
_REACH_DEG = RTX1_FIELD_DEG / 2 - _MARGIN_DEG


class LocusState(StrEnum):
    DONE = "done"
    POOR = "poor"
    NO_CONES = "no-cones"
    MISSING = "missing"


@dataclass(frozen=True)
class Aim:
    retinal_deg: tuple[float, float]
    fills: tuple[Locus, ...]


def protocol_loci(nearest_deg: int, furthest_deg: int) -> list[Locus]:
    return [locus for locus in LOCI if nearest_deg <= locus.eccentricity_deg <= furthest_deg]


def loci_in_shot(windows: pd.DataFrame, retinal_deg: np.ndarray) -> dict[str, LocusState]:
    """What one shot shows of each locus in it, by name. `retinal_deg` (n, 2) places its windows."""
    lowest, highest = retinal_deg.min(axis=0), retinal_deg.max(axis=0)
    resolvable = np.hypot(*retinal_deg.T) >= UNRESOLVED_RADIUS_DEG
    states = {}
    for locus in LOCI:
        # The outermost windows' centres lie less than the margin inside the shot's edge.
        inside = (lowest + _MARGIN_DEG / 2 <= locus.retinal_deg) & (
            locus.retinal_deg <= highest - _MARGIN_DEG / 2
        )
        near = resolvable & (np.hypot(*(retinal_deg - locus.retinal_deg).T) <= _NEIGHBOURHOOD_DEG)
        if inside.all() and near.any():
            states[locus.name] = _state(windows[near])
    return states


def coverage(loci: Sequence[Locus], shots: Iterable[Mapping[str, str]]) -> dict[Locus, LocusState]:
    """A locus is `NO_CONES`, and not worth another try, once two sharp shots have shown none."""
    seen = Counter((name, state) for shot in shots for name, state in shot.items())

    def state(name: str) -> LocusState:
        if seen[name, LocusState.DONE]:
            return LocusState.DONE
        if seen[name, LocusState.NO_CONES] > 1:
            return LocusState.NO_CONES
        tried = seen[name, LocusState.POOR] or seen[name, LocusState.NO_CONES]
        return LocusState.POOR if tried else LocusState.MISSING

    return {locus: state(locus.name) for locus in loci}


def next_aim(states: Mapping[Locus, LocusState]) -> Aim | None:
    """Where a shot would fill the most loci, and hold them nearest its middle."""
    wanted = [c for c, state in states.items() if state in (LocusState.POOR, LocusState.MISSING)]
    if not wanted:
        return None
    steps = np.arange(FURTHEST_LOCUS_DEG, -FURTHEST_LOCUS_DEG - 0.1, -_FIXATION_STEP_DEG)
    aims = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    offsets = aims[:, None] - np.array([locus.retinal_deg for locus in wanted])
    fills = np.abs(offsets).max(axis=2) <= _REACH_DEG
    off_centre = (fills * np.square(offsets).sum(axis=2)).sum(axis=1)
    best = np.lexsort([np.hypot(*aims.T), off_centre, -fills.sum(axis=1)])[0]
    filled = tuple(locus for locus, hit in zip(wanted, fills[best], strict=True) if hit)
    return Aim(tuple(aims[best].tolist()), filled)


def _state(near: pd.DataFrame) -> LocusState:
    # No retake moves a vessel off a locus, but a shadow over most of it may lift.
    clear = near[near.cause != Cause.VESSEL]
    if len(clear) < len(near) / 3:
        return LocusState.POOR
    if (clear.category == Category.RESOLVED).mean() >= 0.5:
        return LocusState.DONE
    return LocusState.NO_CONES if (clear.cause == Cause.NO_CONES).mean() >= 0.5 else LocusState.POOR
