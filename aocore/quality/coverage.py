"""Which places of the protocol a sitting has imaged well, and where to aim next.

This goes by the fixation in each shot's name, so it needs no montage and is known at once.
A place is `MEASURED`, `NO_CONES`, `TOO_FINE`, `UNCLEAR` (tried, but poor) or `NOT_IMAGED`.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from aocore.geometry import RTX1_FIELD_DEG
from aocore.quality.status import WindowStatus
from aocore.visit.protocol import Protocol, Target

DEFAULT_PROTOCOL_DEG = (2, 6)
WORTH_ANOTHER_SHOT = (WindowStatus.UNCLEAR, WindowStatus.NOT_IMAGED)
# The eye is never exactly on its target. So a place must lie this far inside a shot, and is judged
# by the windows around it.
_MARGIN_DEG = 0.25
_NEIGHBOURHOOD_DEG = 0.5
_FIXATION_STEP_DEG = 0.5
_REACH_DEG = RTX1_FIELD_DEG / 2 - _MARGIN_DEG

Coverage = Mapping[Target, WindowStatus]


@dataclass(frozen=True)
class Aim:
    retinal_deg: tuple[float, float]
    fills: tuple[Target, ...]


def targets_to_cover(protocol: Protocol, nearest_deg: int, furthest_deg: int) -> list[Target]:
    """Return all of a site's own protocol, or the built-in one's loci within this range."""
    if not protocol.is_built_in:
        return protocol.targets()
    return [t for t in protocol.targets() if nearest_deg <= t.eccentricity_deg <= furthest_deg]


def shot_coverage(
    targets: Iterable[Target], statuses: np.ndarray, retinal_deg: np.ndarray
) -> Coverage:
    """Say what one shot shows of each target in it. `retinal_deg` (n, 2) places its windows."""
    # The outermost windows' centres lie less than the margin inside the shot's edge.
    lowest = retinal_deg.min(axis=0) + _MARGIN_DEG / 2
    highest = retinal_deg.max(axis=0) - _MARGIN_DEG / 2
    shown = {}
    for target in targets:
        if (lowest <= target.retinal_deg).all() and (target.retinal_deg <= highest).all():
            near = np.hypot(*(retinal_deg - target.retinal_deg).T) <= _NEIGHBOURHOOD_DEG
            shown[target] = _status_of_place(statuses[near])
    return shown


def coverage(targets: Sequence[Target], shots: Iterable[Coverage]) -> Coverage:
    """Sum up shots. No cones count once two sharp shots show none: one may be focused wrongly."""
    seen = Counter(pair for shot in shots for pair in shot.items())

    def status(target: Target) -> WindowStatus:
        if seen[target, WindowStatus.MEASURED]:
            return WindowStatus.MEASURED
        if seen[target, WindowStatus.NO_CONES] > 1:
            return WindowStatus.NO_CONES
        if seen[target, WindowStatus.TOO_FINE]:
            return WindowStatus.TOO_FINE
        was_tried = seen[target, WindowStatus.UNCLEAR] or seen[target, WindowStatus.NO_CONES]
        return WindowStatus.UNCLEAR if was_tried else WindowStatus.NOT_IMAGED

    return {target: status(target) for target in targets}


def next_aim(covered: Coverage) -> Aim | None:
    """Return where a shot would fill the most places, and hold them nearest its middle."""
    wanted = [target for target, status in covered.items() if status in WORTH_ANOTHER_SHOT]
    if not wanted:
        return None
    wanted_deg = np.array([target.retinal_deg for target in wanted])
    furthest_deg = np.ceil(np.abs(wanted_deg).max())
    steps = np.arange(furthest_deg, -furthest_deg - 0.1, -_FIXATION_STEP_DEG)
    aims = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    offsets = aims[:, None] - wanted_deg
    fills = np.abs(offsets).max(axis=2) <= _REACH_DEG
    off_centre = (fills * np.square(offsets).sum(axis=2)).sum(axis=1)
    best = np.lexsort([np.hypot(*aims.T), off_centre, -fills.sum(axis=1)])[0]
    filled = tuple(target for target, hit in zip(wanted, fills[best], strict=True) if hit)
    return Aim(tuple(aims[best].tolist()), filled)


def _status_of_place(near: np.ndarray) -> WindowStatus:
    # No retake moves a vessel off a place, but a shadow over most of it may lift.
    clear = near[near != WindowStatus.VESSEL]
    if len(clear) < len(near) / 3:
        return WindowStatus.UNCLEAR
    final = (WindowStatus.MEASURED, WindowStatus.NO_CONES, WindowStatus.TOO_FINE)
    counts = {status: np.count_nonzero(clear == status) for status in final}
    if sum(counts.values()) < len(clear) / 2:
        return WindowStatus.UNCLEAR
    return max(counts, key=counts.__getitem__)
