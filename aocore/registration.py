"""Shift and rotation between two views of the same retina.

A coarse search over every shift and a few angles proposes a pose. Small patches across the overlap
then each find their own shift, and the match stands only if they agree on one rigid motion.
"""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy import fft, ndimage

from aocore.image import RetinalImage, rescale_points

Shape = tuple[int, ...]

# The eye rolls by a degree or two between shots; each angle catches those within a degree of it.
_SEARCH_ANGLES_DEG = (0.0, 1.5, -1.5, 3.0, -3.0, 4.5, -4.5)
_COARSE_SIDE_PX = 170
_CANDIDATE_SIGMAS = 5.0
# Patches shrink with the images, so that the overlap of two small ones still holds enough of them.
_PATCH_PX_RANGE = (16, 40)
_PATCHES_ACROSS_AN_IMAGE = 6
_MOST_PATCHES = 36
_REACH_PX = 9
_AGREEMENT_PX = 2.0
_FEWEST_AGREEING = 5
_LEAST_AGREEING_SHARE = 0.3


@dataclass(frozen=True)
class Pose:
    """An image's top-left pixel in a frame, before it turns anticlockwise about its centre."""

    x_px: float = 0.0
    y_px: float = 0.0
    rotation_deg: float = 0.0

    @classmethod
    def fit(cls, image_xy: np.ndarray, frame_xy: np.ndarray, shape: Shape) -> Self:
        """Find the least-squares pose that takes points of an image to points of the frame."""
        source, target = _complex(image_xy - centre_of(shape)), _complex(frame_xy)
        angle = np.angle(np.vdot(source - source.mean(), target - target.mean()))
        centre = target.mean() - np.exp(1j * angle) * source.mean()
        x_px, y_px = _points(centre) - centre_of(shape)
        return cls(float(x_px), float(y_px), -float(np.degrees(angle)))

    @classmethod
    def of_outline(cls, outline_xy: np.ndarray, shape: Shape) -> Self:
        return cls.fit(_corners_of(shape), outline_xy, shape)

    def to_frame(self, image_xy: np.ndarray, shape: Shape) -> np.ndarray:
        return rotate(image_xy - centre_of(shape), self.rotation_deg) + self.centre(shape)

    def to_image(self, frame_xy: np.ndarray, shape: Shape) -> np.ndarray:
        return rotate(frame_xy - self.centre(shape), -self.rotation_deg) + centre_of(shape)

    def centre(self, shape: Shape) -> np.ndarray:
        return centre_of(shape) + np.array([self.x_px, self.y_px])

    def outline(self, shape: Shape) -> np.ndarray:
        """Return the corner pixels (4, 2) in the frame, clockwise from the top left."""
        return self.to_frame(_corners_of(shape), shape)

    def shifted(self, by_xy: np.ndarray | tuple[float, float]) -> Self:
        return replace(self, x_px=self.x_px + float(by_xy[0]), y_px=self.y_px + float(by_xy[1]))


@dataclass(frozen=True, eq=False)
class Match:
    """The moving image's pose in the fixed one, and the pairs of points (n, 2) that support it."""

    pose: Pose
    correlation: float
    fixed_xy: np.ndarray
    moving_xy: np.ndarray


@dataclass(frozen=True, eq=False)
class Texture:
    """An image's detail at unit local contrast. Poses are in the pixels of `shape`."""

    detail: np.ndarray
    shape: Shape
    _spectra: dict[tuple[int, Shape], np.ndarray] = field(default_factory=dict, repr=False)
    _coarse: dict[tuple[int, float], np.ndarray] = field(default_factory=dict, repr=False)

    def coarse(self, step: int, angle_deg: float = 0.0) -> np.ndarray:
        if (step, angle_deg) not in self._coarse:
            if angle_deg:
                view = ndimage.rotate(self.coarse(step), angle_deg, reshape=False, order=1)
            else:
                rows, columns = (size // step for size in self.detail.shape)
                blocks = self.detail[: rows * step, : columns * step]
                view = _unit_contrast(blocks.reshape(rows, step, columns, step).mean(axis=(1, 3)))
            self._coarse[step, angle_deg] = view
        return self._coarse[step, angle_deg]

    def spectrum(self, step: int, size: Shape) -> np.ndarray:
        if (step, size) not in self._spectra:
            self._spectra[step, size] = fft.rfft2(self.coarse(step), size)
        return self._spectra[step, size]


def texture(
    pixels: np.ndarray, covered: np.ndarray | None = None, shape: Shape | None = None
) -> Texture:
    """Prepare pixels at about the sensor's pitch; `shape` is the size they were reduced from."""
    smooth = ndimage.gaussian_filter(pixels.astype(np.float32, copy=False), 0.7, truncate=3)
    detail = _unit_contrast(smooth - ndimage.uniform_filter(smooth, 13))
    if covered is not None and not covered.all():
        detail *= ndimage.minimum_filter(covered, 7)
    return Texture(detail, shape or pixels.shape)


def image_texture(image: RetinalImage) -> Texture:
    return texture(image.sensor, image.sensor_covered, image.pixels.shape)


def register(fixed: Texture, moving: Texture) -> Match | None:
    """Find where `moving` lies in `fixed`, or None if the two show no common retina."""
    step = int(
        np.clip(round(min(*fixed.detail.shape, *moving.detail.shape) / _COARSE_SIDE_PX), 1, 4)
    )
    fixed_shape, moving_shape = fixed.coarse(step).shape, moving.coarse(step).shape
    size = tuple(fft.next_fast_len(int(n), True) for n in np.add(fixed_shape, moving_shape))
    (shifts_y, weight_y), (shifts_x, weight_x) = (
        _shift_weights(*lengths, _patch_px(fixed, moving) / step)
        for lengths in zip(fixed_shape, moving_shape, size, strict=True)
    )
    weights = np.outer(weight_y, weight_x)
    if not weights.any():
        return None
    for angle_deg in _SEARCH_ANGLES_DEG:
        turned = fft.rfft2(moving.coarse(step, angle_deg), size)
        scores = fft.irfft2(fixed.spectrum(step, size) * turned.conj(), size) * weights
        row, column = np.unravel_index(scores.argmax(), size)
        chance = np.sqrt(np.vdot(scores, scores) / np.count_nonzero(weights))
        if scores[row, column] > _CANDIDATE_SIGMAS * chance:
            guess = Pose(shifts_x[column] * step, shifts_y[row] * step, angle_deg)
            if match := _confirm(fixed, moving, guess):
                return match
    return None


def register_near(fixed: Texture, moving: Texture, guess: Pose) -> Match | None:
    """Refine a pose that is known to a few pixels, with no search; None if it is wrong."""
    corners_xy = _corners_of(moving.shape)
    guess_at_sensor = Pose.fit(
        rescale_points(corners_xy, moving.shape, moving.detail.shape),
        rescale_points(guess.outline(moving.shape), fixed.shape, fixed.detail.shape),
        moving.detail.shape,
    )
    return _confirm(fixed, moving, guess_at_sensor)


def warp(
    pixels: np.ndarray, pose: Pose, shape: Shape, order: int = 3
) -> tuple[np.ndarray, np.ndarray]:
    """Resample an image into a frame of the given shape, and tell which of it is covered."""
    frame_xy = np.stack(np.meshgrid(*(np.arange(n, dtype=float) for n in shape[::-1])), axis=-1)
    image_xy = pose.to_image(frame_xy, pixels.shape)
    return _sample(pixels, image_xy, order), inside(image_xy, pixels.shape)


def inside(points_xy: np.ndarray, shape: Shape, margin_px: float = 0.0) -> np.ndarray:
    """Tell which points lie on an image, at least a margin from its edge."""
    reach = centre_of(shape) + 0.5 - margin_px
    return (np.abs(points_xy - centre_of(shape)) <= reach).all(axis=-1)


def centre_of(shape: Shape) -> np.ndarray:
    return (np.array(shape[::-1]) - 1) / 2


def _corners_of(shape: Shape) -> np.ndarray:
    return np.array([(0, 0), (2, 0), (2, 2), (0, 2)]) * centre_of(shape)


def rotate(points_xy: np.ndarray, angle_deg: float) -> np.ndarray:
    """Turn points about the origin, anticlockwise as displayed (y runs down)."""
    cos, sin = np.cos(np.radians(angle_deg)), np.sin(np.radians(angle_deg))
    return points_xy @ np.array([[cos, -sin], [sin, cos]])


def _confirm(fixed: Texture, moving: Texture, pose: Pose) -> Match | None:
    """Refine a pose between the two detail images; None unless their patches agree on it."""
    shape, patch_px = moving.detail.shape, _patch_px(fixed, moving)
    fixed_xy = _patch_centres(fixed.detail.shape, shape, pose, patch_px)
    if len(fixed_xy) < _FEWEST_AGREEING:
        return None
    offsets = np.arange(patch_px) - patch_px // 2
    grid_xy = fixed_xy[:, None, None] + np.stack(np.meshgrid(offsets, offsets), axis=-1)
    fixed_patches = fixed.detail[grid_xy[..., 1], grid_xy[..., 0]]
    needed = max(_FEWEST_AGREEING, _LEAST_AGREEING_SHARE * fixed_patches.any(axis=(1, 2)).sum())
    for _ in range(4):
        moving_patches = _sample(moving.detail, pose.to_image(grid_xy, shape), order=1)
        shifts_xy, correlations = _patch_shifts(fixed_patches, moving_patches)
        moving_xy = pose.to_image(fixed_xy - shifts_xy, shape)
        agree = _largest_agreement(moving_xy, fixed_xy, correlations > 0)
        if agree.sum() < needed:
            return None
        before = pose.to_frame(moving_xy, shape)
        pose = Pose.fit(moving_xy[agree], fixed_xy[agree], shape)
        if np.abs(pose.to_frame(moving_xy, shape) - before).max() < 0.3:
            break
    fixed_xy = rescale_points(fixed_xy[agree], fixed.detail.shape, fixed.shape)
    moving_xy = rescale_points(moving_xy[agree], shape, moving.shape)
    pose = Pose.fit(moving_xy, fixed_xy, moving.shape)
    return Match(pose, float(correlations[agree].mean()), fixed_xy, moving_xy)


def _patch_px(fixed: Texture, moving: Texture) -> int:
    shortest_side_px = min(*fixed.detail.shape, *moving.detail.shape)
    even_px = 2 * (shortest_side_px // (2 * _PATCHES_ACROSS_AN_IMAGE))
    return int(np.clip(even_px, *_PATCH_PX_RANGE))


def _patch_centres(
    fixed_shape: Shape, moving_shape: Shape, pose: Pose, patch_px: int
) -> np.ndarray:
    """Choose whole-pixel centres, spread over the overlap, of patches that share no pixel."""
    outline = pose.outline(moving_shape)
    low = np.maximum(outline.min(axis=0), 0) + patch_px // 2
    high = np.minimum(outline.max(axis=0), fixed_shape[::-1]) - patch_px // 2
    if (high < low).any():
        return np.empty((0, 2), np.intp)
    spacing_px = max(patch_px, np.sqrt(np.prod(high - low + patch_px) / _MOST_PATCHES))
    counts = np.maximum((high - low + patch_px) // spacing_px, 1).astype(int)
    x, y = (a + (b - a) * _spread(n) for a, b, n in zip(low, high, counts, strict=True))
    centres = np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2).astype(np.intp)
    return centres[inside(pose.to_image(centres, moving_shape), moving_shape, patch_px / 4)]


def _spread(count: int) -> np.ndarray:
    return np.linspace(0, 1, count) if count > 1 else np.array([0.5])


def _patch_shifts(fixed: np.ndarray, moving: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find each moving patch's shift (n, 2) onto its fixed one, and their correlation."""
    patch_px = fixed.shape[1]
    size = (fft.next_fast_len(patch_px + _REACH_PX + 1, True),) * 2
    products = fft.irfft2(fft.rfft2(fixed, size) * fft.rfft2(moving, size).conj(), size)
    lags = np.arange(-_REACH_PX - 1, _REACH_PX + 2)
    shared = 1 - np.abs(lags) / patch_px
    energy = np.sqrt((fixed**2).sum(axis=(1, 2)) * (moving**2).sum(axis=(1, 2)))
    scores = products[:, lags[:, None], lags] / np.outer(shared, shared)
    scores /= np.maximum(energy, 1e-6)[:, None, None]
    inner = scores[:, 1:-1, 1:-1]
    row, column = np.add(
        np.unravel_index(inner.reshape(len(inner), -1).argmax(axis=1), inner.shape[1:]), 1
    )
    patch = np.arange(len(scores))
    peak = scores[patch, row, column]

    def vertex(before: np.ndarray, after: np.ndarray) -> np.ndarray:
        return np.clip((after - before) / np.maximum(2 * (2 * peak - before - after), 1e-9), -1, 1)

    x = lags[column] + vertex(scores[patch, row, column - 1], scores[patch, row, column + 1])
    y = lags[row] + vertex(scores[patch, row - 1, column], scores[patch, row + 1, column])
    return np.column_stack([x, y]), peak


def _largest_agreement(
    moving_xy: np.ndarray, fixed_xy: np.ndarray, valid: np.ndarray
) -> np.ndarray:
    """Find the most point pairs that one rigid motion explains, trying that of every two."""
    source, target = _complex(moving_xy), _complex(fixed_xy)
    first, second = np.triu_indices(len(source), 1)
    source_step, target_step = source[second] - source[first], target[second] - target[first]
    angle = np.angle(target_step * source_step.conj())
    turn = np.exp(1j * angle)
    shift = (target[first] + target[second] - turn * (source[first] + source[second])) / 2
    misses = np.abs(turn[:, None] * source + shift[:, None] - target)
    misses[:, ~valid] = np.inf
    best = (np.minimum(misses, _AGREEMENT_PX) ** 2).sum(axis=1).argmin()
    return misses[best] < _AGREEMENT_PX


def _shift_weights(
    fixed_px: int, moving_px: int, size_px: int, least_overlap_px: float
) -> tuple[np.ndarray, np.ndarray]:
    """List each FFT bin's shift on one axis, and a weight that evens out its chance score."""
    shifts = np.arange(size_px)
    shifts[fixed_px:] -= size_px
    overlap = np.minimum(fixed_px, shifts + moving_px) - np.maximum(0, shifts)
    weights = np.where(overlap >= least_overlap_px, np.maximum(overlap, 1) ** -0.5, 0)
    return shifts, weights.astype(np.float32)


def _unit_contrast(detail: np.ndarray) -> np.ndarray:
    """Even out contrast, so that neither a vessel's edge nor a bright spot decides a match."""
    power = np.maximum(ndimage.uniform_filter(detail**2, 15), 0)
    return detail / np.sqrt(power + 0.01 * power.mean() + np.finfo(np.float32).tiny)


def _sample(pixels: np.ndarray, points_xy: np.ndarray, order: int) -> np.ndarray:
    rows_columns = [points_xy[..., 1], points_xy[..., 0]]
    return ndimage.map_coordinates(pixels, rows_columns, np.float32, order=order, mode="nearest")


def _complex(points_xy: np.ndarray) -> np.ndarray:
    return points_xy[..., 0] + 1j * points_xy[..., 1]


def _points(values: np.ndarray) -> np.ndarray:
    return np.stack([values.real, values.imag], axis=-1)
