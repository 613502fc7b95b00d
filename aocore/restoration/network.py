"""Blur by region, pooled from the blur network's estimates for small patches."""

import numpy as np
from scipy import ndimage

from aocore.geometry import crop_windows
from aocore.image import RetinalImage, rescale_points
from aocore.inference import run_model
from aocore.restoration.filters import wiener_by_region
from aocore.restoration.result import ENOUGH_EVIDENCE, Blur

MODEL_NAME = "blur"
# Lengths are in sensor pixels.
PATCH_PX = 64
SMALLEST_PX = 48
REGION_PX = 150
_PATCH_STEP_PX = 120
_NEAR_PX = 60
_FAR_PX = 150
_FAR_WEIGHT = 0.01
_LEAST_COVERED_SHARE = 0.85
# A small image has few patches, so each is also looked at turned and mirrored.
_LEAST_VIEWS = 16
_FULL_EVIDENCE = 0.4
# From this Strehl ratio up, true cones would be countable in at least this share of a region.
_MILD_BLUR_STREHL = 0.38
_LEAST_MOSAIC_SHARE = 0.15
# Real cones are softer than simulated ones, so the network would sharpen even a sharp mosaic.
# Under strong blur there is no such doubt. These are limits on detail, by the Strehl ratio.
_MOST_DETAIL = (0.25, 0.4), (0.6, 0.3)
_BATCH = 8  # The network's arrays then stay in the processor's cache.


def estimate_blur(
    image: RetinalImage, region_px: int = REGION_PX, mosaic: np.ndarray | None = None
) -> tuple[Blur, np.ndarray]:
    """Return the blur, and for each region the damping that its own signal and noise call for.

    `mosaic` is a coarse map of where the grading network saw cones. Where the blur seems mild and
    yet it saw none, the estimate came from grain, which restoring would make look like cones.
    """
    shape = image.sensor.shape
    shortfall = [(0, max(0, PATCH_PX - size)) for size in shape]
    pixels, covered = (
        np.pad(a, shortfall, "symmetric") for a in (image.sensor, image.sensor_covered)
    )
    patch_y, patch_x = (_patch_centres(size) for size in pixels.shape)
    centres_xy = np.stack(np.meshgrid(patch_x, patch_y), axis=-1).reshape(-1, 2)
    seen = crop_windows(covered, centres_xy, PATCH_PX).mean(axis=(1, 2)) >= _LEAST_COVERED_SHARE
    psfs, log_damping, evidence, strehl = _run_network(crop_windows(pixels, centres_xy, PATCH_PX))
    if mosaic is not None:
        cells_xy = rescale_points(centres_xy, pixels.shape, mosaic.shape)
        side = round(PATCH_PX * len(mosaic) / len(pixels))
        mosaic_share = crop_windows(mosaic, cells_xy, side).mean(axis=(1, 2))
        evidence[(strehl > _MILD_BLUR_STREHL) & (mosaic_share < _LEAST_MOSAIC_SHARE)] = 0

    def pooled(values: np.ndarray, weights: np.ndarray, far_weight: float) -> np.ndarray:
        """Each region's mean over patches, by their weights and their distance."""
        columns = np.column_stack([values.reshape(len(values), -1), np.ones(len(values))])
        grid = (columns * weights[:, None]).reshape(len(patch_y), len(patch_x), -1)
        sums = np.zeros(1)
        for sigma_px, share in ((_NEAR_PX, 1), (_FAR_PX, far_weight)):
            along_y, along_x = (
                _closeness(size, region_px, centres, sigma_px)
                for size, centres in zip(shape, (patch_y, patch_x), strict=True)
            )
            sums = sums + share * (along_x @ np.tensordot(along_y, grid, 1))
        means = sums[..., :-1] / (sums[..., -1:] + 1e-12)
        return means.reshape(*means.shape[:2], *values.shape[1:]).astype(np.float32)

    region_evidence = pooled(evidence, seen, 0)
    has_pixels = pooled(seen, np.ones(len(seen)), 0) > 0.05
    region_evidence[~has_pixels] = 0
    trust = seen * (evidence**2 + 1e-4)
    blur = Blur(
        psfs=pooled(psfs, trust, _FAR_WEIGHT),
        region_strehl=pooled(strehl, trust, _FAR_WEIGHT),
        evidence=region_evidence,
        held_back=ndimage.maximum_filter(region_evidence, 3) < ENOUGH_EVIDENCE,
    )
    return blur, pooled(log_damping, seen, _FAR_WEIGHT)


def deconvolve(sensor: np.ndarray, blur: Blur, log_damping: np.ndarray) -> np.ndarray:
    """Gently where the evidence is weak, and never to more detail than a sharp retina has."""
    evidence = ndimage.maximum_filter(blur.evidence, 3)
    strengths = np.interp(evidence, (ENOUGH_EVIDENCE, _FULL_EVIDENCE), (0, 1))
    most_detail = np.interp(blur.region_strehl, *_MOST_DETAIL)
    return wiener_by_region(sensor, blur.psfs, log_damping, strengths, most_detail)


def _patch_centres(size: int) -> np.ndarray:
    spare = size - PATCH_PX
    count = max(round(spare / _PATCH_STEP_PX) + 1, min(spare // 24 + 1, 4))
    starts = np.linspace(0, spare, count) if count > 1 else np.array([spare / 2])
    return starts + (PATCH_PX - 1) / 2


def _closeness(size: int, region_px: int, centres: np.ndarray, sigma_px: float) -> np.ndarray:
    count = max(1, round(size / region_px))
    regions = (np.arange(count)[:, None] + 0.5) * size / count
    # In units of the region's own size, where that is larger, so that it hears all its patches.
    sigma_px *= max(1, size / count / REGION_PX)
    return np.exp(-0.5 * ((regions - centres) / sigma_px) ** 2)


def _run_network(patches: np.ndarray) -> list[np.ndarray]:
    """The network's four outputs for each patch, averaged over its views."""
    patches = patches - patches.mean(axis=(1, 2), keepdims=True)
    patches /= np.abs(patches).max(axis=(1, 2), keepdims=True) + np.finfo(np.float32).tiny
    views = []
    for view in range(int(np.clip(_LEAST_VIEWS // len(patches), 1, 8))):
        turns, mirror = view % 4, np.s_[..., :: -1 if view >= 4 else 1]
        shown = np.ascontiguousarray(np.rot90(patches, turns, (1, 2))[mirror])
        batches = (shown[start : start + _BATCH] for start in range(0, len(shown), _BATCH))
        outputs = zip(*(run_model(MODEL_NAME, batch) for batch in batches), strict=True)
        *kernels, evidence, strehl = map(np.concatenate, outputs)
        views.append([*(np.rot90(k[mirror], -turns, (1, 2)) for k in kernels), evidence, strehl])
    return [np.mean(output, axis=0) for output in zip(*views, strict=True)]
