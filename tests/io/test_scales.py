from io import BytesIO

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from aocore.io.images import read_picture, tiff_bytes
from aocore.io.intake import read_image_file
from aocore.io.scales import GivenScale, UnknownScaleError, choose_scale

PIXELS = np.random.default_rng(0).integers(1, 255, (150, 150), np.uint8)


def tiff(**options):
    tifffile.imwrite(stream := BytesIO(), PIXELS, **options)
    return stream.getvalue()


def imagej(unit, *px_per_unit):
    return tiff(imagej=True, resolution=px_per_unit, metadata={"unit": unit})


@pytest.mark.parametrize(
    ("unit", "px_per_unit"), [("um", 1.25), ("micron", 1.25), ("\\u00B5m", 1.25), ("mm", 1250)]
)
def test_a_calibrated_tiff_needs_no_scale(unit, px_per_unit):
    assert read_image_file(imagej(unit, px_per_unit, px_per_unit)).scale.um_per_px == 0.8


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (tiff(resolution=(12500, 12500), resolutionunit="centimeter"), "not known"),
        (imagej("pixel", 1, 1), "not known"),
        (imagej("cm", 28, 28), "cannot be measured at 357"),
        (imagej("um", 1, 2), "not square"),
    ],
    ids=["a printer's", "none", "a screen's", "not square"],
)
def test_a_resolution_that_is_no_calibration_is_not_used(data, cause):
    with pytest.raises(UnknownScaleError, match=cause):
        read_image_file(data)


def test_a_conflict_with_the_calibration_is_named():
    data = tiff_bytes(PIXELS, 0.8)
    for is_fallback, used in ((False, 0.6), (True, 0.8)):
        file = read_image_file(data, given=GivenScale(0.6, is_fallback=is_fallback))
        [note] = file.notes
        assert file.scale.um_per_px == used
        assert "is 0.6 µm per pixel, but the file's ImageJ calibration is 0.8" in note
    assert read_image_file(data, given=GivenScale(0.801)).notes == ()


@given(
    typed=st.none() | st.floats(0.1, 2.5),
    calibrated=st.none() | st.floats(0.01, 400),
    axial_length_mm=st.none() | st.floats(15, 40),
    px_per_deg=st.sampled_from([None, 375.0]),
)
def test_each_value_is_used_or_named(typed, calibrated, axial_length_mm, px_per_deg):
    try:
        chosen = choose_scale(
            GivenScale(typed, axial_length_mm), px_per_deg, calibrated and (calibrated, calibrated)
        )
    except UnknownScaleError:
        assert (typed, px_per_deg) == (None, None)
        return
    for value in filter(None, (typed, calibrated)):
        is_used = chosen.scale.um_per_px == pytest.approx(value, rel=0.011)
        assert is_used or f"{value:g}" in " ".join(chosen.notes)


@pytest.mark.parametrize("brightest", [255, 65535])
def test_a_palette_of_8_or_16_bits_is_read(brightest):
    colours = np.tile(np.linspace(0, brightest, 256).astype(np.uint16), (3, 1))
    data = tiff(photometric="palette", colormap=colours)
    np.testing.assert_array_equal(read_picture(data).grey(), PIXELS)
