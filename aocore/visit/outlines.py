"""Proposing outlines of the retina with no cones seen, and of an island that survives in it."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from scipy import ndimage

from aocore.quality.status import WindowStatus
from aocore.visit.retina_map import RetinaMap
from aocore.visit.shapes import NOTHING, Shape

# A disc about 100 µm wide. Smaller patches stay in the shares, but get no outline.
_FEWEST_CELLS = 50
# About 100 µm: a vessel, or the doubtful rim of a lesion, is shared between its two sides.
_WIDEST_GAP_CELLS = 8
_LEAST_ISLAND_SHARE = 0.5  # of all the cones seen, and of its edge that borders on none
_MOST_UNSEEN_EDGE_SHARE = 0.05
_RIM_CELLS = 3


class OutlineName(StrEnum):
    NO_CONES = "No cones seen"
    ISLAND = "Surviving island"


@dataclass(frozen=True)
class Proposal:
    """`judged` is the retina of which it is known whether it lies inside an outline."""

    outlines: dict[OutlineName, Shape]
    judged: Shape


def propose_outlines(retina: RetinaMap) -> Proposal:
    imaged = ~retina.has(WindowStatus.NOT_IMAGED)
    none_seen = _large_patches(retina.has(WindowStatus.NO_CONES))
    with_cones = _large_patches(retina.has(WindowStatus.MEASURED)) | _large_patches(
        retina.has(WindowStatus.TOO_FINE)
    )
    between = _distance_to(none_seen) + _distance_to(with_cones) <= _WIDEST_GAP_CELLS + 1
    nearer_none = _distance_to(none_seen) < _distance_to(with_cones)
    lesion = none_seen | (imaged & ~with_cones & _closed(none_seen))
    lesion = _with_enclosed(lesion | (imaged & between & nearer_none), imaged & ~with_cones)
    lesion = _with_sharper_edge(lesion, with_cones, retina)
    judged = _closed(lesion | with_cones | retina.judged) & imaged
    outlines = {
        OutlineName.NO_CONES: retina.shape_of(lesion),
        OutlineName.ISLAND: _island(retina, lesion, judged, with_cones),
    }
    return Proposal(outlines, retina.shape_of(judged | lesion))


def has_unseen_edge(outline: Shape, judged: Shape, cell_px: float) -> bool:
    """Say whether an outline runs along retina that was not imaged, or could not be judged."""
    if outline.is_empty:
        return False
    unseen = outline.boundary - (judged | outline).buffer(-cell_px)
    return unseen.length > _MOST_UNSEEN_EDGE_SHARE * outline.length


def _with_sharper_edge(lesion: np.ndarray, with_cones: np.ndarray, retina: RetinaMap) -> np.ndarray:
    """Move the edge to where the marks fall to half of the density beside it.

    A status speaks for a whole 50 µm window, so it places an edge only to within some 10 µm.
    """
    measured = retina.has(WindowStatus.MEASURED) & with_cones
    rim = retina.has(WindowStatus.MEASURED, WindowStatus.NO_CONES, WindowStatus.UNCLEAR)
    rim &= (_distance_to(lesion) < _RIM_CELLS) & (_distance_to(measured) <= _RIM_CELLS)

    def mean_around(cells: np.ndarray, sigma_cells: float) -> np.ndarray:
        marks, share = (
            ndimage.gaussian_filter(values.astype(np.float32), sigma_cells)
            for values in (retina.mark_counts * cells, cells)
        )
        return marks / np.maximum(share, 1e-6)

    here = mean_around(retina.judged | retina.has(WindowStatus.UNCLEAR), 0.8)
    beside = mean_around(measured & ~rim, _RIM_CELLS + 1)
    return np.where(rim & (beside > 0), here < beside / 2, lesion)


def _island(
    retina: RetinaMap, lesion: np.ndarray, judged: np.ndarray, with_cones: np.ndarray
) -> Shape:
    """Return the patch that holds most of the cones, if its edge mostly borders on the lesion."""
    patches, _ = ndimage.label(judged & ~lesion)
    sizes = np.bincount(patches[with_cones], minlength=2)[1:]
    if sizes.max() <= _LEAST_ISLAND_SHARE * sizes.sum():
        return NOTHING
    island = ndimage.binary_fill_holes(patches == sizes.argmax() + 1)
    around = ndimage.binary_dilation(np.pad(island, 1)) & ~np.pad(island, 1)
    is_surrounded = np.pad(lesion, 1)[around].mean() >= _LEAST_ISLAND_SHARE
    return retina.shape_of(island & ~lesion) if is_surrounded else NOTHING


def _large_patches(cells: np.ndarray) -> np.ndarray:
    patches, _ = ndimage.label(cells)
    return cells & (np.bincount(patches.ravel()) >= _FEWEST_CELLS)[patches]


def _distance_to(cells: np.ndarray) -> np.ndarray:
    return ndimage.distance_transform_edt(~cells) if cells.any() else np.full(cells.shape, np.inf)


def _closed(cells: np.ndarray) -> np.ndarray:
    """Return the cells with the narrow gaps between them."""
    reach = _WIDEST_GAP_CELLS // 2
    padded = np.pad(cells, reach + 1)
    closed = _distance_to(_distance_to(padded) > reach) > reach
    return cells | closed[reach + 1 : -reach - 1, reach + 1 : -reach - 1]


def _with_enclosed(lesion: np.ndarray, doubtful: np.ndarray) -> np.ndarray:
    """Add the holes in a lesion that hold only doubtful cells: no cones, and nothing unimaged."""
    holes, count = ndimage.label(ndimage.binary_fill_holes(lesion) & ~lesion)
    is_doubtful = np.bincount(holes[~doubtful], minlength=count + 1) == 0
    return lesion | (is_doubtful[holes] & (holes > 0))
