"""Tiles must put each pixel, window and cone where it is in the array."""

import numpy as np
import pandas as pd
import pytest

from aocore import palette
from aocore.geometry import window_grid
from aocore.ui.common import layers
from aocore.ui.common.viewer import ViewerImage
from aocore.ui.common.viewer.tiles import TILE_PX


def test_a_tile_at_true_pixels_is_the_array_and_further_out_its_block_mean():
    pixels = np.random.default_rng(0).integers(0, 256, (600, 700)).astype(np.float32)
    picture = ViewerImage.of(pixels, 1.0, grey_range=(0, 255))
    grey, alpha = np.moveaxis(np.asarray(picture.tile(TILE_PX, 0, 1)), -1, 0)
    np.testing.assert_array_equal(grey[:, :188], pixels[:TILE_PX, TILE_PX:])
    assert alpha[:, :188].all()
    assert not alpha[:, 188:].any()
    halved = np.asarray(picture.tile(0, 0, 0.5))[:300, :350, 0]
    np.testing.assert_allclose(halved, pixels.reshape(300, 2, 350, 2).mean((1, 3)), atol=0.5)


def windows_of(shape):
    x, y = window_grid(shape, 65).T
    poor = x > 100
    return pd.DataFrame(
        {
            "x_px": x,
            "y_px": y,
            "category": np.where(poor, 2, 3),
            "cause": np.where(poor, np.where(y > 100, "no-cones", "blur"), ""),
            "density_per_mm2": np.nan,
            "density_per_deg2": np.where(poor, np.nan, 1500),
        }
    )


def test_fills_cover_the_image_exactly_and_colour_each_window():
    tile = np.asarray(layers.quality(windows_of((200, 256)), 65).tile(0, 0, 2))
    assert (tile[..., 3] > 0).sum() == 400 * 512
    assert tuple(tile[50, 100, :3]) == palette.rgb(palette.CATEGORY_COLOURS[3])
    assert tuple(tile[50, 300, :3]) == palette.rgb(palette.CATEGORY_COLOURS[2])


def test_the_density_layer_shows_sharp_windows_without_cones_and_leaves_blur_empty():
    layer = layers.density(windows_of((200, 256)), 65)
    tile = np.asarray(layer.tile(0, 0, 1))
    assert tile[30, 200, 3] == 0
    assert tuple(tile[170, 200, :3]) == palette.rgb(palette.STATUS_COLOURS["no-cones"])
    assert layer.legend[0][1] == "cones/deg²:"


@pytest.mark.parametrize("zoom", [1, 4, 16])
def test_counted_cones_are_drawn_on_their_centres(zoom):
    side_px = TILE_PX / zoom
    xy = side_px + np.random.default_rng(0).uniform(0.1, 0.9, (20, 2)) * side_px
    errors = []
    for x, y in xy:
        cones = pd.DataFrame({"x_px": [x, x + 4], "y_px": y, "measurable": [True, False]})
        rows, columns = np.nonzero(
            np.asarray(layers.cones(cones).tile(side_px, side_px, zoom))[..., 3]
        )
        drawn = side_px + (np.array([columns.mean(), rows.mean()]) + 0.5) / zoom - 0.5
        errors.append((drawn - (x, y)) * zoom)
    assert np.abs(np.mean(errors, axis=0)).max() < 0.25
    assert np.abs(errors).max() < 1


def test_a_hexagonal_lattice_is_all_six_sided_and_no_cones_draw_nothing():
    row, column = np.mgrid[-9:70, -9:60].reshape(2, -1)
    lattice = pd.DataFrame({"x_px": 10 * column + 5 * (row % 2), "y_px": 8.66 * row})
    tile = np.asarray(layers.voronoi(lattice.assign(measurable=True)).tile(0, 0, 1))
    assert {tuple(colour) for colour in tile[..., :3].reshape(-1, 3)[::7]} == {
        palette.rgb(palette.GREEN),
        (255, 255, 255),
    }
    assert not np.asarray(layers.voronoi(lattice[:0].assign(measurable=True)).tile(0, 0, 1)).any()
