"""Pairing found cones with true ones."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching
from scipy.spatial import cKDTree


def match_cones(found_xy: np.ndarray, true_xy: np.ndarray, tolerance_px: float) -> np.ndarray:
    """For each found cone the index of its true one, or -1: the most one-to-one pairs."""
    if len(found_xy) == 0 or len(true_xy) == 0:
        return np.full(len(found_xy), -1)
    near = cKDTree(found_xy).sparse_distance_matrix(
        cKDTree(true_xy), tolerance_px, output_type="ndarray"
    )
    links = (np.ones(len(near), bool), (near["i"].astype(np.int32), near["j"].astype(np.int32)))
    return maximum_bipartite_matching(csr_array(links, (len(found_xy), len(true_xy))), "column")


def nearest_neighbour_px(cones_xy: np.ndarray) -> np.ndarray:
    return cKDTree(cones_xy).query(cones_xy, k=2)[0][:, 1]
