"""From overlapping tiles to one layout: match them in pairs, then solve for all poses at once."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from aocore.errors import InputError
from aocore.montage.layout import Layout, PositionSource, Tile
from aocore.registration import (
    Match,
    Pose,
    Shape,
    Texture,
    centre_of,
    register,
    register_near,
    rotate,
)

MOST_TILES = 200
# More matches than this add time and no precision, as in a long series of repeats.
_ENOUGH_MATCHES = 10
# Nearest tiles are tried first, so after this many misses a labelled tile will match no other.
_ENOUGH_MISSES = 20
_BEST_PRECISION_PX = 0.1

Matches = dict[tuple[int, int], Match]


@dataclass(frozen=True)
class Stitching:
    """`mirrored` holds -1 for an axis, x or y, along which the overlaps contradict the labels."""

    layout: Layout
    mirrored: np.ndarray


def stitch(textures: Sequence[Texture], nominal_xy: Sequence[np.ndarray | None]) -> Stitching:
    """Lay out tiles of one scale. `nominal_xy` is where each centre is expected, if that is known.

    The largest group of tiles that match one another is the montage. Any other group is stitched
    within itself, and stays at its nominal place or, without one, is set beside the montage.
    """
    check_tile_count(len(textures))
    shapes = [texture.shape for texture in textures]
    matches, poses, groups = _match_pairs(textures, nominal_xy)
    members = [np.flatnonzero(groups == group) for group, _ in Counter(groups).most_common()]
    for group in members:
        _solve(group, poses, shapes, matches)
    centres = np.array([pose.centre(shape) for pose, shape in zip(poses, shapes, strict=True)])
    nominal = np.array([(np.nan, np.nan) if xy is None else xy for xy in nominal_xy], float)
    labelled = ~np.isnan(nominal[:, 0])
    mirrored = _mirrored_axes([g[labelled[g]] for g in members], centres, nominal, shapes[0])

    # Labels can place other groups only if they also place the montage itself.
    members.sort(key=lambda group: (-len(group), not labelled[group].any()))
    use_labels = labelled[members[0]].any()
    tiles: dict[int, Tile] = {}
    numbered = list(enumerate(members, 1))
    labelled_first = sorted(numbered, key=lambda item: use_labels and not labelled[item[1]].any())
    for number, group in labelled_first:
        known = group[labelled[group]]
        if use_labels and known.size:
            shift = np.median(nominal[known] * mirrored - centres[known], axis=0)
            placement = PositionSource.NOMINAL
        else:
            outlines = np.concatenate([poses[n].outline(shapes[n]) for n in group])
            shift = _free_corner(list(tiles.values())) - outlines.min(axis=0)
            placement = PositionSource.UNKNOWN
        is_stitched = len(group) > 1 or len(textures) == 1
        if number == 1 and is_stitched:
            placement = PositionSource.MATCHED
        for n in group.tolist():
            pose = poses[n].shifted(shift)
            tiles[n] = Tile(pose, shapes[n], placement, group=number if is_stitched else None)
    return Stitching(Layout.enclosing([tiles[n] for n in range(len(textures))]), mirrored)


def check_tile_count(count: int) -> None:
    if not 1 <= count <= MOST_TILES:
        raise InputError(f"A montage takes 1 to {MOST_TILES} tiles of one eye; here are {count}.")


def _match_pairs(
    textures: Sequence[Texture], nominal_xy: Sequence[np.ndarray | None]
) -> tuple[Matches, list[Pose], np.ndarray]:
    """Find matches, rough poses and each tile's group. Only separate groups need a search."""

    def distance(pair: tuple[int, int]) -> tuple[float, int]:
        first, second = (nominal_xy[n] for n in pair)
        apart = np.inf if first is None or second is None else np.hypot(*(first - second))
        return apart, pair[1] - pair[0]

    matches: Matches = {}
    poses = [Pose()] * len(textures)
    groups = np.arange(len(textures))
    counts, misses = np.zeros((2, len(textures)), int)
    for a, b in sorted(combinations(range(len(textures)), 2), key=distance):
        fixed, moving = textures[a], textures[b]
        if groups[a] != groups[b]:
            if min(misses[a], misses[b]) >= _ENOUGH_MISSES and np.isfinite(distance((a, b))[0]):
                continue
            match = register(fixed, moving)
            misses[[a, b]] += match is None
        elif min(counts[a], counts[b]) < _ENOUGH_MATCHES:
            apart_xy = np.abs(poses[a].centre(fixed.shape) - poses[b].centre(moving.shape))
            if (apart_xy > centre_of(fixed.shape) + centre_of(moving.shape)).any():
                continue
            in_fixed = poses[a].to_image(poses[b].outline(moving.shape), fixed.shape)
            match = register_near(fixed, moving, Pose.of_outline(in_fixed, moving.shape))
        else:
            continue
        if match is None:
            continue
        matches[a, b] = match
        counts[[a, b]] += 1
        if groups[a] != groups[b]:
            joining, pose_b = np.flatnonzero(groups == groups[b]), poses[b]
            for n in joining.tolist():
                in_moving = pose_b.to_image(poses[n].outline(textures[n].shape), moving.shape)
                in_fixed = match.pose.to_frame(in_moving, moving.shape)
                outline = poses[a].to_frame(in_fixed, fixed.shape)
                poses[n] = Pose.of_outline(outline, textures[n].shape)
            groups[joining] = groups[a]
    return matches, poses, groups


def _solve(group: np.ndarray, poses: list[Pose], shapes: Sequence[Shape], matches: Matches) -> None:
    """Adjust a group's poses in place so that all matched points meet, with no mean rotation."""
    column = {tile: 3 * place for place, tile in enumerate(group)}
    own = {pair: match for pair, match in matches.items() if pair[0] in column}
    if not own:
        return
    mean_rotation_deg = float(np.mean([poses[n].rotation_deg for n in group]))
    for n in group:
        poses[n] = Pose.of_outline(
            rotate(poses[n].outline(shapes[n]), -mean_rotation_deg), shapes[n]
        )
    for _ in range(2):
        # Gauss-Newton. The ridge holds still the shift and turn of the whole, which are free.
        normal, gradient = 1e-6 * np.eye(3 * len(group)), np.zeros(3 * len(group))
        for (a, b), match in own.items():
            scatter = match.pose.to_frame(match.moving_xy, shapes[b]) - match.fixed_xy
            weight = 1 / (np.mean(scatter**2) + _BEST_PRECISION_PX**2)
            in_a = poses[a].to_frame(match.fixed_xy, shapes[a])
            in_b = poses[b].to_frame(match.moving_xy, shapes[b])
            slopes = np.hstack(
                [
                    _slopes(in_a - poses[a].centre(shapes[a])),
                    -_slopes(in_b - poses[b].centre(shapes[b])),
                ]
            )
            unknowns = np.r_[column[a] : column[a] + 3, column[b] : column[b] + 3]
            normal[np.ix_(unknowns, unknowns)] += weight * slopes.T @ slopes
            gradient[unknowns] += weight * slopes.T @ (in_b - in_a).ravel()
        normal[2::3, 2::3] += 1e3
        steps = np.linalg.solve(normal, gradient).reshape(-1, 3)
        for n, (x_px, y_px, turn_deg) in zip(group, steps.tolist(), strict=True):
            pose = poses[n]
            poses[n] = Pose(pose.x_px + x_px, pose.y_px + y_px, pose.rotation_deg + turn_deg)


def _slopes(arms_xy: np.ndarray) -> np.ndarray:
    """Return how points' x and y, interleaved, move with a pose's x, y and rotation in degrees."""
    turn = np.radians(1) * np.column_stack([arms_xy[:, 1], -arms_xy[:, 0]]).ravel()
    return np.column_stack([np.tile(np.eye(2), (len(arms_xy), 1)), turn])


def _mirrored_axes(
    groups: Sequence[np.ndarray], centres: np.ndarray, nominal: np.ndarray, shape: Shape
) -> np.ndarray:
    """Return -1 for an axis along which matched tiles clearly run against their labels, else 1."""
    along, spread = np.zeros(2), np.zeros(2)
    for group in groups:
        if len(group) > 1:
            expected = nominal[group] - nominal[group].mean(axis=0)
            along += (expected * centres[group]).sum(axis=0)
            spread += (expected**2).sum(axis=0)
    # Labels less than about a degree apart say nothing, since fixation wanders that far.
    clear = spread > (centre_of(shape) / 3) ** 2
    return np.where(clear & (along < -spread / 2), -1.0, 1.0)


def _free_corner(tiles: Sequence[Tile]) -> np.ndarray:
    """Find a place to the right of the tiles laid so far."""
    if not tiles:
        return np.zeros(2)
    outlines = np.concatenate([tile.outline for tile in tiles])
    return np.array([outlines[:, 0].max() + tiles[0].shape[1] / 10, outlines[:, 1].min()])
