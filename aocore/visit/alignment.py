"""Finding one visit's montage in another's."""

from collections.abc import Callable

import numpy as np

from aocore.montage.layout import Layout, PositionSource
from aocore.registration import Pose, Texture, register

# A montage's frame turns about its first pixel, which is the centre of a one-pixel image.
FRAME = (1, 1)
_ENOUGH_PAIRS = 3
_PARTNERS_TRIED = 3
# Further apart, the visits' windows would no longer hold the same cones.
_WORST_MISFIT_PX = 10.0


def align_montages(
    earlier: Layout,
    later: Layout,
    earlier_texture: Callable[[int], Texture],
    later_texture: Callable[[int], Texture],
    expected_shift_xy: np.ndarray,
) -> Pose | None:
    """The later `FRAME`'s pose in the earlier one, from a few pairs of tiles that lie far apart.

    The expected shift only says which tiles to try first. None if the visits share no retina.
    """
    waiting, partners = (
        [n for n in layout.best_first if layout.tiles[n].placement is PositionSource.MATCHED]
        for layout in (earlier, later)
    )
    used_xy: list[np.ndarray] = []
    earlier_xy, later_xy = [], []
    while waiting and len(used_xy) < _ENOUGH_PAIRS:
        number = max(waiting, key=lambda n: _distance_to(earlier.tiles[n].centre, used_xy))
        waiting.remove(number)
        tile = earlier.tiles[number]
        expected_xy = [tile.centre - expected_shift_xy]
        partners.sort(key=lambda n: _distance_to(later.tiles[n].centre, expected_xy))
        for partner in partners[:_PARTNERS_TRIED]:
            if match := register(earlier_texture(number), later_texture(partner)):
                earlier_xy.append(tile.to_frame(match.fixed_xy))
                later_xy.append(later.tiles[partner].to_frame(match.moving_xy))
                expected_shift_xy = (earlier_xy[-1] - later_xy[-1]).mean(axis=0)
                used_xy.append(tile.centre)
                break
    if not used_xy:
        return None
    target, source = np.concatenate(earlier_xy), np.concatenate(later_xy)
    pose = Pose.fit(source, target, FRAME)
    misfit_px = np.sqrt(np.mean(np.sum((pose.to_frame(source, FRAME) - target) ** 2, axis=1)))
    return pose if misfit_px <= _WORST_MISFIT_PX else None


def _distance_to(point_xy: np.ndarray, others_xy: list[np.ndarray]) -> float:
    return min((float(np.hypot(*(point_xy - other))) for other in others_xy), default=0.0)
