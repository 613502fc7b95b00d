import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from aocore.geometry import window_grid
from aocore.montage.layout import Layout, PositionSource, Tile, shrink
from aocore.montage.ranking import ranked
from aocore.registration import Pose

PIXELS = np.random.default_rng(0).integers(1, 255, (2, 40, 40), np.uint8)


def test_the_better_tile_shows_with_its_own_pixels_and_its_holes_show_the_other():
    holed = PIXELS.copy()
    holed[1, :5] = 0
    layout = Layout((Tile(Pose(), (40, 40)), Tile(Pose(30, 10), (40, 40), quality=1)))
    picture = layout.compose(holed.__getitem__)
    assert picture.shape == (50, 70)
    assert (picture[15:, 30:] == PIXELS[1, 5:]).all()
    assert (picture[:15, :40] == PIXELS[0, :15]).all()
    assert not picture[40:, :30].any()


def test_an_unmatched_tile_never_hides_a_matched_one():
    loose = Tile(Pose(), (40, 40), PositionSource.NOMINAL, quality=9)
    layout = Layout((loose, Tile(Pose(20, 0), (40, 40))))
    assert layout.best_first == [1, 0]
    assert layout.on_top(0, np.array([(5, 5), (30, 5)])).tolist() == [True, False]


def test_a_positive_rotation_is_anticlockwise():
    layout = Layout((Tile(Pose(0, 0, 90), (40, 40)),))
    assert (layout.compose(PIXELS.__getitem__) == np.rot90(PIXELS[0])).all()


@given(st.integers(0, 60), st.integers(0, 40), st.floats(-5, 5))
def test_any_part_equals_that_part_of_the_whole(x, y, rotation_deg):
    tiles = [Tile(Pose(), (40, 40)), Tile(Pose(25.3, 9.1, rotation_deg), (40, 40))]
    layout = Layout.enclosing(tiles)
    whole = layout.compose(PIXELS.__getitem__, shape=(60, 80))
    part = layout.compose(PIXELS.__getitem__, (x, y), (20, 20))
    assert (part != whole[y : y + 20, x : x + 20]).mean() < 0.01


def test_a_reduced_raster_lands_where_the_full_one_does():
    layout = Layout((Tile(Pose(8, 4), (40, 40)),))
    small = layout.compose(lambda _: shrink(PIXELS[0], 4), step_px=4, dtype=np.float32)
    assert np.allclose(small[1:, 2:], PIXELS[0].reshape(10, 4, 10, 4).mean(axis=(1, 3)))


def test_tiles_are_ranked_on_the_retina_that_they_share():
    """The first tile is mostly lesion, but it is the sharper where the two overlap."""
    x, y = window_grid((400, 400), 20).T
    grid = pd.DataFrame({"x_px": x, "y_px": y})
    windows = [grid.assign(probability=1.0 * (x > 270)), grid.assign(probability=0.6)]
    layout = Layout((Tile(Pose(), (400, 400)), Tile(Pose(280, 0), (400, 400))))
    assert ranked(layout, windows, 20).best_first == [0, 1]
    assert ranked(layout, [grid.assign(probability=0.5), windows[1]], 20).best_first == [1, 0]
