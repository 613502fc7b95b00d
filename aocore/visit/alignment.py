"""Laying one visit's montage on another's, from matched tiles or a person's landmarks."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import shapely

from aocore.montage.layout import PositionSource, Tile
from aocore.visit.shapes import Shape

# Further apart, the visits' regions would no longer hold the same cones.
WORST_MISFIT_UM = 8.0
WORST_LANDMARK_MISFIT_UM = 30.0
_ENOUGH_PAIRS = 4
_MOST_TILES_TRIED = 10
_PARTNERS_TRIED = 2

# Points (n, 2, 2): each in one image or montage, then in the other.
PointPairs = np.ndarray


@dataclass(frozen=True)
class Alignment:
    """A turn, a scaling and a shift: the point x + iy goes to `factor` * it + `shift`."""

    factor: complex = 1
    shift: complex = 0

    @classmethod
    def fit(cls, pairs: PointPairs, magnification: float) -> Self:
        """Find the turn and shift that best take each pair's first point to its second."""
        source, target = (pairs @ (1, 1j)).T
        angle = np.angle(np.vdot(source - source.mean(), target - target.mean()))
        factor = magnification * np.exp(1j * angle)
        return cls(complex(factor), complex(target.mean() - factor * source.mean()))

    def __call__(self, points_xy: np.ndarray) -> np.ndarray:
        moved = self.factor * (points_xy @ (1, 1j)) + self.shift
        return np.stack([moved.real, moved.imag], axis=-1)

    def carry(self, shape: Shape) -> Shape:
        return shapely.transform(shape, self)

    def then(self, other: Alignment) -> Alignment:
        return Alignment(other.factor * self.factor, other.factor * self.shift + other.shift)

    @property
    def inverse(self) -> Alignment:
        return Alignment(1 / self.factor, -self.shift / self.factor)

    @property
    def magnification(self) -> float:
        return abs(self.factor)

    @property
    def rotation_deg(self) -> float:
        """Anticlockwise as displayed, like a `Pose`'s."""
        return -float(np.degrees(np.angle(self.factor)))

    def misfit_px(self, pairs: PointPairs) -> float:
        """Return the RMS distance at which the pairs' points end up."""
        return float(np.sqrt(np.mean(np.sum((self(pairs[:, 0]) - pairs[:, 1]) ** 2, axis=1))))


def search_tile_pairs(
    tiles: Mapping[int, Tile],
    others: Mapping[int, Tile],
    expected: Alignment,
    match: Callable[[int, int], PointPairs],
) -> bool:
    """Call `match(image_id, other_id)` until a few tiles, far apart, are found in the other visit.

    It returns the points that match, in the two images' pixels. The `expected` alignment only says
    which partners to try first. Returns whether any matched.
    """
    waiting, partners = surest_tiles(tiles), surest_tiles(others)
    found: list[PointPairs] = []
    used_xy: list[np.ndarray] = []

    def distance_to_partner(image_id: int, other_id: int) -> float:
        return float(np.hypot(*(expected(tiles[image_id].centre) - others[other_id].centre)))

    def promise(image_id: int) -> tuple[bool, float, float]:
        nearest_px = min(distance_to_partner(image_id, other_id) for other_id in partners)
        spread_px = min((np.hypot(*(tiles[image_id].centre - xy)) for xy in used_xy), default=0.0)
        return nearest_px < min(tiles[image_id].shape) / 2, spread_px, tiles[image_id].quality

    for _ in range(min(len(waiting), _MOST_TILES_TRIED)):
        image_id = max(waiting, key=promise)
        waiting.remove(image_id)
        used_xy.append(tiles[image_id].centre)
        partners.sort(key=lambda other_id: distance_to_partner(image_id, other_id))
        for other_id in partners[:_PARTNERS_TRIED]:
            if len(pairs := match(image_id, other_id)):
                found.append(in_montages(pairs, tiles[image_id], others[other_id]))
                expected = Alignment.fit(np.concatenate(found), expected.magnification)
                break
        if len(found) == _ENOUGH_PAIRS:
            break
    return bool(found)


def surest_tiles(tiles: Mapping[int, Tile]) -> list[int]:
    """Return the ids of the tiles that match one another or, if none do, of them all."""
    matched = [n for n, tile in tiles.items() if tile.placement is PositionSource.MATCHED]
    return matched or list(tiles)


def in_montages(pairs: PointPairs, tile: Tile, other: Tile) -> PointPairs:
    """Convert pairs of points from two images' pixels to their montages'."""
    return np.stack([tile.to_frame(pairs[:, 0]), other.to_frame(pairs[:, 1])], axis=1)


def agreed_alignment(
    matches: list[PointPairs], magnification: float, worst_misfit_px: float
) -> Alignment | None:
    """Fit all the matches, leaving out the worst one until the rest agree."""
    matches = list(matches)
    while matches:
        alignment = Alignment.fit(np.concatenate(matches), magnification)
        misfits_px = [alignment.misfit_px(pairs) for pairs in matches]
        if max(misfits_px) <= worst_misfit_px:
            return alignment
        matches.pop(int(np.argmax(misfits_px)))
    return None
