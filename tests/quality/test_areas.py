import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.path import Path

from aocore.geometry import PixelMask, Scale, box_polygon
from aocore.image import RetinalImage
from aocore.quality.areas import measure_area, pool, status_map
from aocore.quality.overrules import Overrule
from aocore.quality.status import STATUSES, WindowStatus, window_status
from aocore.quality.survey import run_grading_network
from aocore.quality.windows import measure_windows
from aocore.simulation.camera import Camera, photograph, random_psf
from aocore.simulation.retina import Lesion, grow_retina
from aocore.simulation.scene import View, render

SCALE = Scale(0.7726, 375)
SIZE_PX = 600
LESION_UM = 130
CORNER = (20, 20, 65, 65)
MIDDLE = (267, 267, 65, 65)


@pytest.fixture(scope="module")
def scene():
    retina = grow_retina(
        np.random.default_rng(0),
        (-235, -235, 235, 235),
        lambda points: np.full(len(points), 8.0),
        lesions=[Lesion((0, 0), LESION_UM)],
    )
    return render(retina, View(shape=(SIZE_PX, SIZE_PX)))


@pytest.fixture(scope="module")
def output(scene):
    rng = np.random.default_rng(0)
    pixels = photograph(scene.pixels, Camera(random_psf(rng, 0.06)), rng)
    return run_grading_network(RetinalImage.from_array(pixels, SCALE))


def window_at(output, box, overrules=()):
    return measure_windows(output, [[box[0] + 32, box[1] + 32]], overrules=overrules).iloc[0]


def test_a_smooth_lesion_has_its_true_area_and_lowers_only_the_overall_density(output, scene):
    whole = measure_area(output)
    assert whole.area_mm2 == pytest.approx((SIZE_PX * 0.7726e-3) ** 2)
    lesion_mm2 = np.pi * (LESION_UM / 1000) ** 2
    assert whole.no_cones_share * whole.area_mm2 == pytest.approx(lesion_mm2, rel=0.1)
    assert whole.measured_share + whole.no_cones_share + whole.not_judged_share == pytest.approx(1)
    assert whole.density_low_per_mm2 < 1e6 / (0.866 * 8**2) < whole.density_high_per_mm2
    assert whole.spacing_um == pytest.approx(8, rel=0.03)
    true_overall = len(scene.cones_xy) / whole.area_mm2
    assert whole.overall_density_per_mm2 == pytest.approx(true_overall, rel=0.04)


def test_an_area_inside_a_lesion_has_no_density_but_an_overall_one_of_zero(output):
    inside = measure_area(output, PixelMask.of_box(*MIDDLE))
    assert (inside.status, inside.overall_density_per_mm2) == (WindowStatus.NO_CONES, 0)
    assert np.isnan(inside.density_per_mm2)


def test_a_window_and_the_same_area_agree(output):
    window, area = window_at(output, CORNER), measure_area(output, box_polygon(*CORNER))
    assert (area.cone_count, area.density_per_mm2) == (window.cone_count, window.density_per_mm2)
    assert area.density_low_per_mm2 == pytest.approx(window.density_low_per_mm2, rel=0.01)


@settings(max_examples=10, deadline=None)
@given(st.floats(-50, 650), st.floats(-50, 650))
def test_parts_pool_to_the_whole(output, top_x, bottom_x):
    cut = [(top_x, -60), (bottom_x, 660)]
    parts = [measure_area(output, np.array([*cut, (x, 660), (x, -60)])) for x in (-99, 699)]
    assert pool(parts).row() == pytest.approx(measure_area(output).row(), rel=1e-4)


def test_a_large_area_s_interval_does_not_shrink_as_if_errors_were_independent(output):
    one = measure_area(output, PixelMask.of_box(*CORNER))
    assert one.relative_sd / 3 < pool([one] * 400).relative_sd < one.relative_sd


def test_an_area_outside_the_image_or_too_small_has_no_density(output):
    outside = measure_area(output, PixelMask.of_box(-90, 10, 50, 50))
    assert (outside.status, outside.area_mm2) == (WindowStatus.NOT_IMAGED, 0)
    assert np.isnan(measure_area(output, PixelMask.of_box(30, 30, 20, 20)).density_per_mm2)


def test_an_edited_mark_changes_the_count_by_one(output):
    edited = output.with_cones(np.vstack([output.cones_xy, (50.0, 50.0)]))
    assert measure_area(edited).cone_count == measure_area(output).cone_count + 1


@pytest.mark.parametrize(
    ("box", "sayings", "status"),
    [
        (CORNER, [{"category": 2}], "graded-poor"),
        (CORNER, [{"category": 1}], "truncated"),
        (CORNER, [{"category": 2}, {"category": 3}], "measured"),
        (CORNER, [{"cause": WindowStatus.BLUR}], "measured"),
        (CORNER, [{"category": 2, "cause": WindowStatus.NO_CONES}], "no-cones"),
        (MIDDLE, [{"cause": WindowStatus.BLUR}], "blur"),
        (MIDDLE, [{"category": 2}], "no-cones"),
        (MIDDLE, [{"category": 3}], "no-cones"),
        (MIDDLE, [{"category": 3, "checked": True}], "measured"),
    ],
)
def test_a_person_overrules_windows_areas_and_maps_alike(output, box, sayings, status):
    overrules = [Overrule.of_box(*box, **said) for said in sayings]
    window = window_at(output, box, overrules)
    assert (window.status, pd.notna(window.cone_count)) == (status, status == "measured")
    assert window.category == window_at(output, box).category
    assert measure_area(output, PixelMask.of_box(*box), overrules).shares == {status: 1}
    assert STATUSES[status_map(output, overrules)[box[1], box[0]]] == status


def test_an_overrule_leaves_the_overlapping_neighbour_alone(output):
    overrule = Overrule.of_box(*CORNER, category=2)
    assert window_at(output, (52, 20), [overrule]).status == "measured"


def test_status_needs_only_the_columns_that_the_first_release_stored():
    rows = [(3, None, 20000), (2, "vessel", None), (3, "", None), (1, "", None), (None, None, None)]
    status = window_status(pd.DataFrame(rows, columns=["category", "cause", "density_per_mm2"]))
    assert status.tolist() == ["measured", "vessel", "unclear", "truncated", "not-imaged"]


@pytest.mark.parametrize("seed", range(5))
def test_a_polygon_s_mask_agrees_with_matplotlib(seed):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(5, 25, 9) * np.exp(1j * np.sort(rng.uniform(0, 2 * np.pi, 9))) + 15 + 20j
    corners_xy = np.column_stack([corners.real, corners.imag])
    expected = Path(corners_xy).contains_points(np.indices((40, 40))[::-1].reshape(2, -1).T)
    inside = PixelMask.of_polygon(corners_xy).within(slice(0, 40), slice(0, 40))
    assert np.array_equal(inside.ravel(), expected)
