import numpy as np
import pytest

from aocore.errors import InputError
from aocore.geometry import Scale
from aocore.image import RetinalImage, resample, rescale_points

SCALE = Scale(0.7726)


@pytest.fixture
def pixels():
    return np.random.default_rng(0).uniform(50, 200, (120, 140))


@pytest.mark.parametrize("fill", [0, 255, np.nan])
def test_fill_is_not_retina(pixels, fill):
    pixels[:, :30] = fill
    image = RetinalImage.from_array(pixels, SCALE)
    assert not image.covered[:, :30].any()
    assert image.covered[:, 30:].all()
    assert 80 < image.sensor[:, :12].min() < image.sensor[:, :12].max() < 170


def test_transparent_pixels_are_not_retina(pixels):
    opaque = np.indices(pixels.shape)[0] > 20
    np.testing.assert_array_equal(RetinalImage.from_array(pixels, SCALE, opaque).covered, opaque)


def test_a_dark_vessel_and_saturated_cones_are_retina(pixels):
    pixels[:, 40:80] /= 50
    pixels[10:16, 100:106] = pixels[:5, 20:26] = 255
    assert RetinalImage.from_array(pixels, SCALE).covered.all()


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.full((99, 99), 7), "constant"),
        (np.eye(64), "too small"),
        (np.full((99, 99), np.nan), "blank"),
        (np.zeros((99, 99, 3)), "two dimensions"),
    ],
)
def test_an_unusable_array_names_its_cause(array, cause):
    with pytest.raises(InputError, match=cause):
        RetinalImage.from_array(array, SCALE)


def test_resampling_keeps_a_wave_and_where_its_points_lie():
    def wave(x):
        return np.cos(np.pi * 13 * (x + 0.5) / 101)

    x = rescale_points(np.column_stack([np.arange(50), np.zeros(50)]), (4, 50), (9, 101))[:, 0]
    small = resample(np.tile(wave(np.arange(101)), (9, 1)), (4, 50))
    np.testing.assert_allclose(small[2], wave(x), atol=1e-9)
