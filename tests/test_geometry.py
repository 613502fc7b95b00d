import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from aocore.geometry import crop_windows, window_corners, window_grid, window_sums


def test_a_crop_is_one_window_and_a_tile_is_46_by_46():
    assert window_grid((65, 65), 65).tolist() == [[32, 32]]
    assert len(window_grid((1500, 1500), 65)) == 46 * 46


@given(st.integers(20, 70), st.integers(0, 150), st.integers(0, 150))
def test_the_grid_runs_from_edge_to_edge(window_px, spare_rows, spare_columns):
    shape = (window_px + spare_rows, window_px + spare_columns)
    corners = window_corners(window_grid(shape, window_px), window_px)
    assert corners.min(axis=0).tolist() == [0, 0]
    assert corners.max(axis=0).tolist() == [spare_columns, spare_rows]
    assert len(np.unique(corners, axis=0)) == len(corners)


@given(st.integers(0, 99), st.integers(3, 12))
def test_sums_equal_those_of_the_crops_even_outside_the_image(seed, window_px):
    rng = np.random.default_rng(seed)
    values, centres_xy = rng.integers(9, size=(20, 30)), rng.uniform(-25, 55, (40, 2))
    np.testing.assert_array_equal(
        window_sums(values, centres_xy, window_px),
        crop_windows(values, centres_xy, window_px).sum(axis=(1, 2)),
    )
