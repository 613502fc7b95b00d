import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aocore.geometry import SENSOR_UM_PER_PX, Scale
from aocore.image import RetinalImage
from aocore.restoration.measures import measure


def measured(pixels, opaque=None):
    image = RetinalImage.from_array(pixels, Scale(SENSOR_UM_PER_PX), opaque)
    return measure(image, image.sensor)


def noise():
    return np.random.default_rng(0).normal(100, 5, (96, 96))


def test_a_grating_has_its_closed_form_contrast_and_sharpness():
    wave = np.cos(2 * np.pi * (np.arange(96) + 0.3) / 8)
    result = measured(100 + 20 * np.outer(wave, wave) + noise() / 1e4)
    assert result.contrast == pytest.approx(0.1, rel=0.01)
    assert result.sharpness == pytest.approx(2 * np.sin(np.pi / 8), rel=0.02)


@given(st.floats(1e-4, 1e4))
def test_gain_changes_neither_measure(gain):
    plain, scaled = measured(noise()), measured(gain * noise())
    assert plain.sharpness == pytest.approx(np.sqrt(2), rel=0.02)
    assert (scaled.contrast, scaled.sharpness) == pytest.approx(
        (plain.contrast, plain.sharpness), rel=1e-3
    )


def test_truncated_windows_have_no_value_and_do_not_count():
    result = measured(noise(), opaque=np.broadcast_to(np.arange(96) < 64, (96, 96)))
    assert np.isnan(result.window_contrast).reshape(5, 5).tolist() == [[0, 0, 0, 1, 1]] * 5
    assert result.contrast == pytest.approx(0.05, rel=0.05)


def test_contrast_is_missing_where_the_mean_is_not_positive():
    assert np.isnan(measured(noise() - 200).contrast)
