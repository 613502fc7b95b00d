"""Refining a warp until the vessels of a montage and of a fundus picture coincide."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import ndimage
from scipy.optimize import least_squares
from skimage.feature import match_template

from aocore.fundus.warp import AFFINE_TERMS, ALL_TERMS, Warp

# Coarse detail draws the pictures together from afar, and fine detail then settles them.
_DETAIL_SIGMAS_UM = (50.0, 25.0, 12.0)
_BACKGROUND_OVER_DETAIL = 3.0
_MOST_SAMPLES = 6000
_FEWEST_SAMPLES = 100
# How far the landmarks' fit is expected to be off. It holds still what no vessel pins down.
_PRIOR_UM = 80.0
_PATCH_UM = 300.0
_SEARCH_UM = 70.0
_MOST_PATCHES = 60
_FEWEST_PATCHES = 4
# Lens distortion is fitted only where it clearly explains what the affine fit leaves.
_WORTH_BENDING_UM, _BENDING_GAIN = 3.0, 0.6


@dataclass(frozen=True, eq=False)
class ReducedImage:
    """Grey values, NaN where empty, each the mean of `step_px` x `step_px` of an image's pixels."""

    values: np.ndarray
    step_px: float = 1.0

    def to_own(self, image_xy: np.ndarray) -> np.ndarray:
        return (image_xy + 0.5) / self.step_px - 0.5

    def to_image(self, own_xy: np.ndarray) -> np.ndarray:
        return (own_xy + 0.5) * self.step_px - 0.5

    def at(self, image_xy: np.ndarray) -> np.ndarray:
        """Interpolate at points (..., 2) of the image; NaN outside it."""
        x, y = np.moveaxis(self.to_own(image_xy), -1, 0)
        return ndimage.map_coordinates(self.values, [y, x], float, order=1, cval=np.nan)


@dataclass(frozen=True, eq=False)
class VesselMatch:
    """`residual_um` is the RMS distance by which vessels still miss each other, patch by patch."""

    warp: Warp
    correlation: float
    residual_um: float


def match_vessels(
    montage: ReducedImage, um_per_px: float, picture: ReducedImage, start: Warp
) -> VesselMatch | None:
    """Refine an affine warp that is right to about 100 µm. None if too little retina is shared."""
    rows, columns = np.nonzero(np.isfinite(montage.values))
    if len(rows) < _FEWEST_SAMPLES:
        return None
    corners = np.array([(columns.min(), rows.min()), (columns.max(), rows.max())])
    warp = start = start.in_box(*montage.to_image(corners))
    for sigma_um in _DETAIL_SIGMAS_UM:
        # No finer than the picture itself resolves.
        sigma_px = max(sigma_um / um_per_px, picture.step_px / start.magnification)
        details = _Details(
            _detail(montage, sigma_px),
            _detail(picture, sigma_px * start.magnification),
            sigma_px,
            um_per_px,
            start,
        )
        if len(details.samples_xy) < _FEWEST_SAMPLES:
            return None
        warp = details.refined(warp, AFFINE_TERMS)
    affine = details.scored(warp)
    if affine is None or affine.residual_um < _WORTH_BENDING_UM:
        return affine
    bent = details.scored(details.refined(warp, ALL_TERMS))
    return bent if bent and bent.residual_um < _BENDING_GAIN * affine.residual_um else affine


def _detail(reduced: ReducedImage, sigma_px: float) -> ReducedImage:
    """Keep structure of one size. Bright spots and lettering are tamed, since vessels are dark."""
    known = np.isfinite(reduced.values)
    filled = np.where(known, reduced.values, 0).astype(np.float32)

    def smoothed(sigma: float) -> np.ndarray:
        # Three passes of a box filter approach a Gaussian, at a cost that ignores its width.
        both = np.stack([filled, known.astype(np.float32)])
        if sigma < 3:
            total, share = ndimage.gaussian_filter(both, sigma, axes=(1, 2), truncate=3)
        else:
            for _ in range(3):
                both = ndimage.uniform_filter(both, 2 * round(sigma - 0.5) + 1, axes=(1, 2))
            total, share = both
        return total / np.maximum(share, 1e-6)

    sigma = sigma_px / reduced.step_px
    detail = smoothed(sigma) - smoothed(_BACKGROUND_OVER_DETAIL * sigma)
    detail /= detail[known].std() + np.finfo(np.float32).tiny
    tamed = np.where(detail > 0, np.tanh(detail), 3 * np.tanh(detail / 3))
    return ReducedImage(np.where(known, tamed, np.nan), reduced.step_px)


@dataclass(frozen=True, eq=False)
class _Details:
    """Both images, filtered to structure of one size."""

    montage: ReducedImage
    picture: ReducedImage
    sigma_px: float
    um_per_px: float
    start: Warp

    @cached_property
    def samples_xy(self) -> np.ndarray:
        """Montage points that the picture shows too, preferring those on the sides of vessels."""
        stride = max(round(self.sigma_px / self.montage.step_px / 1.5), 1)
        slope = np.hypot(*np.gradient(self.montage.values))[::stride, ::stride]
        rows, columns = np.nonzero(np.isfinite(slope))
        points_xy = self.montage.to_image(stride * np.column_stack([columns, rows]))
        in_picture = self.picture.at(self.start.to_picture(points_xy))
        shared = np.isfinite(in_picture + self.montage.at(points_xy))
        steepest = np.argsort(-slope[rows, columns][shared])[:_MOST_SAMPLES]
        return points_xy[shared][steepest]

    def refined(self, warp: Warp, terms: int) -> Warp:
        """Adjust a warp's first so many terms for the best correlation of the two images."""
        target = _standardised(self.montage.at(self.samples_xy))
        basis, prior = warp.terms(self.samples_xy)[:, :terms], self.start.coefficients[:terms]
        px_per_um = self.start.magnification / self.um_per_px

        def misfit(change_um: np.ndarray) -> np.ndarray:
            seen = self.picture.at(basis @ (prior + px_per_um * change_um.reshape(terms, 2)))
            return np.r_[_standardised(np.nan_to_num(seen)) - target, change_um / _PRIOR_UM]

        guess_um = (warp.coefficients[:terms] - prior).ravel() / px_per_um
        # Starting from zero would make the solver's first steps far too small.
        found = least_squares(
            lambda step: misfit(guess_um + step - 1),
            np.ones_like(guess_um),
            x_scale=self.sigma_px * self.um_per_px,
            diff_step=1e-3,
            ftol=1e-4,
            max_nfev=30,
        )
        coefficients = self.start.coefficients.copy()
        coefficients[:terms] += px_per_um * (guess_um + found.x - 1).reshape(terms, 2)
        return replace(warp, coefficients=coefficients)

    def scored(self, warp: Warp) -> VesselMatch | None:
        """Let patches each find their own best shift, and measure how far they had to move."""
        um_per_cell = self.um_per_px * self.montage.step_px
        side, search = (max(round(um / um_per_cell), 2) for um in (_PATCH_UM, _SEARCH_UM))
        offsets = np.arange(-search, side + search)
        grid_xy = np.stack(np.meshgrid(offsets, offsets), axis=-1)
        misses, weights = [], []
        for left, top in self._patch_corners(side):
            patch = self.montage.values[top : top + side, left : left + side]
            around_xy = self.montage.to_image(grid_xy + np.array([left, top]))
            around = self.picture.at(warp.to_picture(around_xy))
            if np.isnan(around[search:-search, search:-search]).any():
                continue
            around = np.nan_to_num(around)
            peak = _peak(match_template(around, patch))
            row, column = np.rint(peak).astype(int)
            found = around[row : row + side, column : column + side]
            own, its = (np.reshape(np.gradient(each), (2, -1)) for each in (patch, found))
            # Only edges that both images show count, and only the shift across them: along a
            # straight vessel any shift fits.
            shared_edges, shift = own @ its.T, peak - search
            misses.append(abs(shift @ shared_edges @ shift))
            weights.append(abs(np.trace(shared_edges)))
        if len(misses) < _FEWEST_PATCHES or not sum(weights):
            return None
        seen = np.nan_to_num(self.picture.at(warp.to_picture(self.samples_xy)))
        correlation = np.mean(_standardised(seen) * _standardised(self.montage.at(self.samples_xy)))
        residual_um = um_per_cell * np.sqrt(sum(misses) / sum(weights))
        return VesselMatch(warp, float(correlation), float(residual_um))

    def _patch_corners(self, side: int) -> list[tuple[int, int]]:
        """List the whole patches of the montage that hold the most structure."""
        values = self.montage.values
        energies = {
            (left, top): np.var(values[top : top + side, left : left + side])
            for top in range(0, values.shape[0] - side + 1, side // 2)
            for left in range(0, values.shape[1] - side + 1, side // 2)
        }
        whole = [corner for corner, energy in energies.items() if energy > 0]
        whole.sort(key=energies.__getitem__, reverse=True)
        return whole[: min(max(len(whole) // 2, _FEWEST_PATCHES), _MOST_PATCHES)]


def _peak(scores: np.ndarray) -> np.ndarray:
    """Locate the highest score as (row, column), between cells by a parabola."""
    padded = np.pad(scores, 1, mode="reflect")
    row, column = np.add(np.unravel_index(scores.argmax(), scores.shape), 1)
    before = padded[[row - 1, row], [column, column - 1]]
    after = padded[[row + 1, row], [column, column + 1]]
    curvature = np.maximum(2 * padded[row, column] - before - after, 1e-9)
    return np.array([row - 1, column - 1]) + (after - before) / (2 * curvature)


def _standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / (values.std() + 1e-12)
