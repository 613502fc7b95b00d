"""Which windows a study holds, and the order in which a grader meets them."""

import numpy as np
import pandas as pd

# A repeat follows its first showing by at least this share of the study, so that it is forgotten.
_REPEAT_GAP_SHARE = 0.2


def stratified_sample(
    windows: pd.DataFrame, size: int, strata: list[str], rng: np.random.Generator
) -> pd.DataFrame:
    """Draw `size` rows, each stratum in proportion to its share of `windows`.

    The draw is systematic over rows sorted by `strata`, so every row has the same chance and
    accuracy on the sample needs no weights. The first stratum column is met to within one row.
    """
    if size >= len(windows):
        return windows
    ordered = windows.iloc[rng.permutation(len(windows))].sort_values(strata, kind="stable")
    picks = (np.arange(size) + rng.random()) * len(windows) / size
    return ordered.iloc[picks.astype(int)].sort_index()


def grading_order(
    window_count: int, repeat_share: float, rng: np.random.Generator
) -> list[tuple[int, bool]]:
    """A random queue of (window index, is a repeat), with each repeat well after its first."""
    order = rng.permutation(window_count)
    gap = int(_REPEAT_GAP_SHARE * window_count)
    repeat_count = min(round(repeat_share * window_count), window_count - gap)
    repeated = rng.choice(window_count - gap, repeat_count, replace=False)
    places = np.concatenate([np.arange(window_count), rng.uniform(repeated + gap, window_count)])
    windows = np.concatenate([order, order[repeated]])
    return [(int(windows[i]), bool(i >= window_count)) for i in np.argsort(places, kind="stable")]
