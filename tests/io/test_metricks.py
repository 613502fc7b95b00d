import numpy as np
import pytest

from aocore.errors import InputError
from aocore.geometry import Scale, ScaleSource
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
