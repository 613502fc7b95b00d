"""From a few paired landmarks to a fit that is checked on the vessels."""

from dataclasses import dataclass

import numpy as np

from aocore.errors import InputError
from aocore.fundus.vessels import ReducedImage, VesselMatch, match_vessels
from aocore.fundus.warp import Warp, affine_warp
from aocore.montage.layout import shrink

FEWEST_LANDMARKS = 3
MOST_LANDMARKS = 20
# Vessels are 20 µm wide or more, so finer pixels than this add only time.
WORKING_UM_PER_PX = 6.0
WORST_LANDMARK_MISS_UM = 150.0
_LEAST_SPREAD_UM = 100.0
_PICTURE_UM_PER_PX_RANGE = (0.5, 60.0)
_LEAST_CORRELATION = 0.4
_WORST_VESSEL_RESIDUAL_UM = 20.0
# A mirror image is ruled out once its landmarks miss by this much more, or its vessels fit worse.
_CLEARLY_WORSE_UM, _CLEARLY_WORSE_CORRELATION = 120.0, 0.15
_UPRIGHT_COSINE = np.cos(np.radians(30))


@dataclass(frozen=True, eq=False)
class PictureFit:
    """`vessel_residual_um` is None if the vessels gave no match, and the landmarks alone count.

    Landmarks along one line fit a picture and its mirror image alike: see `mirroring_is_known`.
    """

    warp: Warp
    landmark_misses_um: np.ndarray
    vessel_residual_um: float | None
    mirroring_is_known: bool

    @property
    def landmark_residual_um(self) -> float:
        return _rms(self.landmark_misses_um)

    @property
    def axis_signs(self) -> np.ndarray | None:
        """For x and y, 1 if montage and picture run the same way, else -1; None if unclear."""
        along = np.diag(self.warp.linear) / np.linalg.norm(self.warp.linear, axis=1)
        is_upright = (np.abs(along) > _UPRIGHT_COSINE).all()
        return np.sign(along) if is_upright and self.mirroring_is_known else None


def fit_picture(
    montage: ReducedImage,
    um_per_px: float,
    picture: np.ndarray,
    montage_xy: np.ndarray,
    picture_xy: np.ndarray,
) -> PictureFit:
    """Fit a picture to a montage of `um_per_px`, from the same landmarks (n, 2) in each."""
    _check_landmarks(montage_xy, picture_xy, um_per_px)

    def misses_um(warp: Warp) -> np.ndarray:
        return um_per_px * np.linalg.norm(warp.to_montage(picture_xy) - montage_xy, axis=1)

    plain, mirrored = (_similarity(montage_xy, picture_xy, mirror) for mirror in (1, -1))
    least_um = min(_rms(misses_um(warp)) for warp in (plain, mirrored))
    starts = [w for w in (plain, mirrored) if _rms(misses_um(w)) < least_um + _CLEARLY_WORSE_UM]
    finest, coarsest = _PICTURE_UM_PER_PX_RANGE
    if (
        least_um > WORST_LANDMARK_MISS_UM
        or not finest < um_per_px / starts[0].magnification < coarsest
    ):
        raise InputError(
            "The landmarks do not agree with one another, so at least one pair marks two "
            "different places. Remove it, or check that the picture is of this eye."
        )

    reduced = _reduced(picture, WORKING_UM_PER_PX * starts[0].magnification / um_per_px)
    tried = [match_vessels(montage, um_per_px, reduced, start) for start in starts]
    matches = sorted(filter(None, tried), key=lambda match: -match.correlation)
    if matches and _is_sound(matches[0], misses_um(matches[0].warp)):
        best, *others = matches
        margin = best.correlation - max((other.correlation for other in others), default=-1)
        if margin > _CLEARLY_WORSE_CORRELATION:
            return PictureFit(best.warp, misses_um(best.warp), best.residual_um, True)
    return PictureFit(starts[0], misses_um(starts[0]), None, len(starts) == 1)


def _check_landmarks(montage_xy: np.ndarray, picture_xy: np.ndarray, um_per_px: float) -> None:
    if len(montage_xy) < FEWEST_LANDMARKS:
        raise InputError(f"Pair at least {FEWEST_LANDMARKS} landmarks.")
    spread_px, picture_spread_px = (
        np.sqrt(xy.var(axis=0).sum()) for xy in (montage_xy, picture_xy)
    )
    if spread_px * um_per_px < _LEAST_SPREAD_UM or picture_spread_px < 1:
        raise InputError("The landmarks lie too close together. Add one far from the others.")


def _similarity(montage_xy: np.ndarray, picture_xy: np.ndarray, mirror: int) -> Warp:
    """Fit a shift, turn and scale by least squares, after mirroring y if `mirror` is -1."""
    source = (montage_xy - montage_xy.mean(axis=0)) @ np.array([1, mirror * 1j])
    target = (picture_xy - picture_xy.mean(axis=0)) @ np.array([1, 1j])
    turn = np.vdot(source, target) / np.vdot(source, source) or 1e-9
    linear = np.array([[turn.real, turn.imag], [-mirror * turn.imag, mirror * turn.real]])
    return affine_warp(linear, montage_xy.mean(axis=0), picture_xy.mean(axis=0))


def _reduced(picture: np.ndarray, step_px: float) -> ReducedImage:
    step = max(int(step_px), 1)
    rows, columns = (size - size % step for size in picture.shape)
    return ReducedImage(shrink(picture[:rows, :columns], step), step)


def _is_sound(match: VesselMatch, landmark_misses_um: np.ndarray) -> bool:
    return (
        match.correlation >= _LEAST_CORRELATION
        and match.residual_um <= _WORST_VESSEL_RESIDUAL_UM
        and np.median(landmark_misses_um) <= WORST_LANDMARK_MISS_UM
    )


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(values**2)))
