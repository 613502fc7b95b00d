"""Deciding where cones can be counted, and elsewhere why not, with the whole shot in view.

The middle of a wide atrophy, of a blurred patch and of a healthy fovea can look alike. Their rims
differ: sharp cones end abruptly, or fade, or crowd ever closer. So each rim speaks for its inside.
"""

import numpy as np
from scipy import ndimage

from aocore.quality.intervals import count_sd, is_narrow_enough
from aocore.quality.network import POOR_NOISE, POOR_TRANSFER, NetworkMaps, cell_sums
from aocore.quality.status import WindowStatus

WINDOW_CELLS = 8
# Shares of a window, or probabilities.
_MOST_VESSEL = 0.15
_SOME_VESSEL = 0.04  # In a blurred picture the network is slow to be sure of one.
_MOST_TOO_FINE = 0.2
_SURELY_TOO_FINE = 0.75  # Sharpened noise can look much like an unresolved mosaic.
_MOSTLY = 0.5
_MAYBE = 0.3
_SOME = 0.2
_SURE = 0.9
# Logits of visibility.
_PLAINLY_VISIBLE = 0.5
_FAINTEST = -0.65
# The rim is the band of windows that lie this many cells from the nearest countable one.
_RIM_CELLS = (2, 6)
_STRETCH_CELLS = 41
# No part of a vessel's shadow lies further than this, about 90 µm, from countable retina.
_DEEPEST_SHADOW_CELLS = 15


def judge_windows(maps: NetworkMaps, implausible: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return, for the window centred on each cell, whether it can be counted and the code of the
    likeliest cause of any trouble. Where the image is `implausible`, nothing is counted."""
    area = np.maximum(_window_sums(maps.covered_share), 1e-3)
    no_cones, vessel, too_fine, transfer, noise = (
        _window_sums(values * maps.covered_share) / area
        for values in (maps.no_cones, maps.vessel, maps.too_fine, maps.transfer, maps.noise)
    )
    visibility = _window_sums(maps.evidence[..., 0] * maps.covered_share) / area
    count = _window_sums(cell_sums(maps.mass))
    sd = count_sd(count, _window_sums(maps.own_variance), _window_sums(maps.shared_error))
    in_shadow = vessel > _MOST_VESSEL
    sure = is_narrow_enough(count, sd) & (no_cones < _MOSTLY) & ~in_shadow & ~implausible
    # A texture can suggest a spacing though no single cone shows. That is not yet a count.
    sure &= (visibility > _FAINTEST) | (no_cones > _SOME)
    countable = sure & (too_fine < _MOST_TOO_FINE)

    blind = ~countable & ~in_shadow & (maps.covered_share > 0)
    # In an image of one window nothing may be countable, though a quadrant shows sharp cones.
    sharp_cones = countable if countable.any() else maps.evidence[..., 0] > _PLAINLY_VISIBLE
    rim_no_cones, rim_too_fine = _from_nearest_rim(sharp_cones, blind, (no_cones, too_fine))
    whole_shot_sure = blind.any() and np.median(no_cones[blind]) > _SURE
    bare = np.where(
        np.isnan(rim_no_cones),
        whole_shot_sure & (no_cones > _MOSTLY),
        (rim_no_cones > _MOSTLY) & (no_cones > _SOME),
    )
    crowded = (rim_too_fine > _MAYBE) & (too_fine > _SOME / 2)
    doubtful = ndimage.uniform_filter(np.maximum(no_cones, too_fine), _STRETCH_CELLS // 2) > _MAYBE
    blur_excess, noise_excess = POOR_TRANSFER / (transfer + 1e-3), noise / POOR_NOISE
    cases = {
        WindowStatus.VESSEL: (in_shadow | blind & (vessel > _SOME_VESSEL))
        & (vessel > no_cones / 2),
        WindowStatus.NO_CONES: np.where(countable, no_cones > _SOME, bare) & ~implausible,
        WindowStatus.TOO_FINE: (too_fine > _SURELY_TOO_FINE) | (blind & (sure | crowded)),
        WindowStatus.UNCLEAR: (doubtful & (noise_excess < 1))
        | (np.maximum(blur_excess, noise_excess) < 1),
        WindowStatus.NOISE: noise_excess > blur_excess,
    }
    cause = np.select(list(cases.values()), [c.code for c in cases], WindowStatus.BLUR.code)
    cause[_wide_shadows(cause, countable, maps.brightness)] = WindowStatus.VESSEL.code
    return countable, np.where(implausible, WindowStatus.UNCLEAR.code, cause).astype(np.uint8)


def _wide_shadows(cause: np.ndarray, countable: np.ndarray, brightness: np.ndarray) -> np.ndarray:
    """Mark the narrow patches without cones that continue a vessel, and are as dark as it.

    The network sees too little of a wide vessel, or of a crossing, to tell it from a lesion.
    """
    vessel, bare = (
        (cause == status.code) & ~countable
        for status in (WindowStatus.VESSEL, WindowStatus.NO_CONES)
    )
    if not (vessel.any() and bare.any()):
        return np.zeros_like(bare)
    patches, count = ndimage.label(bare)

    def sums(values: np.ndarray) -> np.ndarray:
        return np.bincount(patches[bare], values[bare], count + 1)

    is_deep = ~ndimage.maximum_filter(countable, 2 * _DEEPEST_SHADOW_CELLS + 1)
    touches_vessel = sums(ndimage.maximum_filter(vessel, 3)) > 0
    is_as_dark = sums(brightness - brightness[vessel].mean()) < 0
    return (touches_vessel & is_as_dark & (sums(is_deep) == 0))[patches]


def _window_sums(values: np.ndarray) -> np.ndarray:
    """Sum over a window around each cell. Near an edge, the window lies flush with that edge."""
    for axis in (0, 1):
        length = values.shape[axis]
        size = min(WINDOW_CELLS, length)
        running = np.insert(values.cumsum(axis, dtype=float), 0, 0, axis)
        # A window of even size has no middle cell, so take the mean of the two nearest.
        starts = (np.clip(np.arange(length) - size // 2 + n, 0, length - size) for n in (0, 1))
        first, second = (running.take(s + size, axis) - running.take(s, axis) for s in starts)
        values = (first + second) / 2
    return values.astype(np.float32)


def _from_nearest_rim(
    countable: np.ndarray, blind: np.ndarray, maps: tuple[np.ndarray, ...]
) -> list[np.ndarray]:
    """Give every cell each map's mean along the nearest stretch of rim; NaN with no cones seen."""
    nearest, furthest = (ndimage.maximum_filter(countable, 2 * reach + 1) for reach in _RIM_CELLS)
    rim = blind & furthest & ~nearest
    if not rim.any():
        rim = blind & furthest  # The gaps are all narrow.
    if not rim.any():
        return [np.full(rim.shape, np.nan) for _ in maps]
    at_rim = tuple(
        ndimage.distance_transform_edt(~rim, return_distances=False, return_indices=True)
    )
    weight, *sums = (
        ndimage.uniform_filter(rim * values, _STRETCH_CELLS)[at_rim]
        for values in (np.float32(1), *maps)
    )
    return [total / weight for total in sums]
