import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import arrays

from aocore.errors import InputError
from aocore.geometry import Scale, ScaleSource, window_grid
from aocore.io import metricks
from aocore.optics.magnification import resolve_scale


def test_coordinates_count_from_one_on_disk():
    cones_xy = np.array([[0.0, 4.25], [10.5, 2.0]])
    data = metricks.coords_bytes(cones_xy)
    assert data.split() == [b"1,5.25", b"11.5,3"]
    np.testing.assert_array_equal(metricks.read_coords(data, (20, 20)), cones_xy)
    with pytest.raises(InputError, match="Row 2, column x"):
        metricks.read_coords(data, (20, 8))


def test_real_lists_read_as_numpy_reads_them(real_data):
    for path in sorted((real_data / "confocal").glob("*_coords.csv")):
        expected = np.unique(np.loadtxt(path, delimiter=","), axis=0) - 1
        np.testing.assert_array_equal(metricks.read_coords(path, (150, 150)), expected)


@pytest.mark.parametrize("scale", [Scale(0.5), resolve_scale(px_per_deg=375, axial_length_mm=26)])
def test_an_exported_scale_gives_metricks_our_micrometres(scale):
    table = metricks.scale_table_bytes({"007": metricks.EyeScale.of(scale)})
    eye = metricks.scale_for("007", metricks.read_scale_table(table))
    assert 291 * eye.axial_length_mm / 24 / eye.px_per_deg == pytest.approx(scale.um_per_px)
    again = resolve_scale(**vars(eye), formula=ScaleSource.METRICKS)
    assert again.um_per_px == pytest.approx(scale.um_per_px)


def test_a_name_needs_exactly_one_row():
    scales = metricks.read_scale_table(b"AB_1,23,600\nAB_12,24,600\nCD,25,600")
    assert metricks.scale_for("ab_12_OD", scales).axial_length_mm == 24
    for stem, cause in (("EF", "no row"), ("AB_1_CD", "more than one")):
        with pytest.raises(InputError, match=cause):
            metricks.scale_for(stem, scales)


@pytest.mark.parametrize(
    ("identifier", "is_found"),
    [
        *[(text, False) for text in ("101", "30", "0", "07", "2024")],
        *[(text, True) for text in ("007", "fakelast", "od_20240201", "20240201101200")],
    ],
)
def test_an_identifier_is_not_found_inside_a_time_a_position_or_a_number(identifier, is_found):
    stem = "OD_20240201101200_X2.0T_Y0.0_Z30.0_FAKELAST_Fakefirst_007"
    scales = {identifier: metricks.EyeScale(24, 375)}
    if is_found:
        assert metricks.scale_for(stem, scales) == scales[identifier]
    else:
        with pytest.raises(InputError, match="no row"):
            metricks.scale_for(stem, scales)


@given(arrays(bool, 8 * 9))
def test_crops_are_apart_and_hold_only_measured_pixels(is_measured):
    x, y = window_grid((90, 97), 20).T
    measured, cropped = np.zeros((2, 90, 97), int)
    for left, top in np.column_stack([x, y])[is_measured].astype(int) - 9:
        measured[top : top + 20, left : left + 20] = 1
    for left, top, width, height in metricks.measurable_crops(measured > 0, 20):
        cropped[top : top + height, left : left + width] += 1
    assert (cropped <= measured).all()
    assert cropped.any() == is_measured.any()
    assert cropped.all() == measured.all()
