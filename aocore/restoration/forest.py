"""A regression forest as plain arrays, which answers with the mode of its leaves' samples."""

from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy.spatial.distance import cdist

_MEAN_SHIFT_STEPS = 20
_MODE_STARTS = 100


@dataclass(frozen=True, eq=False)
class Forest:
    """The nodes of all trees in one table. A leaf is its own left and right child.

    Node i holds the training rows `members[first_member[i] : first_member[i + 1]]` of `targets`.
    """

    roots: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    right: np.ndarray
    first_member: np.ndarray
    members: np.ndarray
    targets: np.ndarray

    @classmethod
    def from_sklearn(cls, fitted: Any, features: np.ndarray, targets: np.ndarray) -> Self:
        """From a RandomForestRegressor and the data it was fitted to."""
        trees = [estimator.tree_ for estimator in fitted.estimators_]
        roots = np.cumsum([0, *(tree.node_count for tree in trees)])
        drawn = [np.unique(rows) for rows in fitted.estimators_samples_]
        leaves = np.concatenate(
            [
                root + tree.apply(features[rows].astype(np.float32))
                for root, tree, rows in zip(roots, trees, drawn, strict=False)
            ]
        )

        def column(name: str) -> np.ndarray:
            return np.concatenate([getattr(tree, name) for tree in trees])

        is_leaf = column("children_left") < 0
        left, right = (
            np.where(
                is_leaf, np.arange(roots[-1]), column(name) + roots[:-1].repeat(np.diff(roots))
            )
            for name in ("children_left", "children_right")
        )
        members = np.concatenate(drawn)[np.argsort(leaves, kind="stable")]
        return cls(
            roots=roots[:-1],
            feature=np.where(is_leaf, 0, column("feature")).astype(np.uint8),
            threshold=column("threshold"),
            left=left.astype(np.int32),
            right=right.astype(np.int32),
            first_member=np.cumsum([0, *np.bincount(leaves, minlength=roots[-1])], dtype=np.int32),
            members=members.astype(np.min_scalar_type(len(targets))),
            targets=targets.astype(np.float16),
        )

    def save(self, path: Path) -> None:
        np.savez_compressed(path, **{f.name: getattr(self, f.name) for f in fields(self)})

    def leaves(self, features: np.ndarray) -> np.ndarray:
        """The node that one feature vector reaches in each tree."""
        nodes = self.roots
        while (self.left[nodes] != nodes).any():
            goes_left = features[self.feature[nodes]] <= self.threshold[nodes]
            nodes = np.where(goes_left, self.left[nodes], self.right[nodes])
        return nodes

    def mode(self, features: np.ndarray) -> np.ndarray:
        """The most probable target, given the training samples in all the leaves reached."""
        leaves = self.leaves(features)
        rows = [self.members[self.first_member[i] : self.first_member[i + 1]] for i in leaves]
        weights = np.concatenate([np.full(len(r), 1 / len(r)) for r in rows])
        return density_mode(self.targets[np.concatenate(rows)].astype(float), weights)


@cache
def load_forest(path: Path) -> Forest:
    with np.load(path) as arrays:
        return Forest(**arrays)


def density_mode(samples: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The peak of a Gaussian kernel density, found by mean shift, with Scott's bandwidths."""
    count, dimensions = samples.shape
    bandwidths = samples.std(axis=0) * count ** (-1 / (dimensions + 4)) + 1e-9
    points = samples / bandwidths

    def kernel(at: np.ndarray) -> np.ndarray:
        return weights * np.exp(-cdist(at, points, "sqeuclidean") / 2)

    starts = np.vstack([points[:: count // _MODE_STARTS + 1], points.mean(axis=0)])
    peak = starts[[kernel(starts).sum(axis=1).argmax()]]
    for _ in range(_MEAN_SHIFT_STEPS):
        pull = kernel(peak)
        peak = pull @ points / pull.sum()
    return peak[0] * bandwidths
