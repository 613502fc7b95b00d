import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aocore.errors import InputError
from aocore.fundus.fitting import fit_picture
from aocore.fundus.sides import labels_name_the_retina
from aocore.fundus.vessels import ReducedImage
from aocore.fundus.warp import Warp
from aocore.validation.datasets import flood_field
from aocore.validation.fundus import fit_from_rough_landmarks, warped_picture

BLANK = ReducedImage(np.ones((100, 100), np.float32), 8)
TRIANGLE = np.array([(100.0, 100), (700, 150), (300, 700)])


@pytest.fixture(scope="module")
def field(real_data):
    return flood_field(real_data).astype(np.float32)


@pytest.mark.parametrize(
    ("options", "signs"), [({}, [1, 1]), ({"mirrored": True, "bend_um": 20}, [-1, 1])]
)
def test_a_known_warp_is_recovered_within_10_um_from_landmarks_40_um_off(field, options, signs):
    rng = np.random.default_rng(7)
    fit, error_um = fit_from_rough_landmarks(field, warped_picture(field, rng, **options), rng)
    assert error_um < 10
    assert fit.vessel_residual_um < 10
    assert fit.landmark_residual_um == pytest.approx(40, abs=5)
    assert fit.axis_signs.tolist() == signs


def test_a_montage_with_ragged_edges_and_gaps_is_fitted(field):
    rng, ragged = np.random.default_rng(3), field.copy()
    picture = warped_picture(field, rng)
    ragged[np.add(*np.indices(field.shape)) > 1300] = ragged[:250, :300] = np.nan
    ragged[400:440, 400:440] = np.nan
    fit, error_um = fit_from_rough_landmarks(ragged, picture, rng)
    assert fit.vessel_residual_um is not None
    assert error_um < 10


def test_another_retina_is_not_called_a_match(field):
    rng = np.random.default_rng(7)
    fit, _ = fit_from_rough_landmarks(field, warped_picture(field.T, rng), rng)
    assert fit.vessel_residual_um is None


def test_without_vessels_the_landmarks_alone_count():
    fit = fit_picture(BLANK, 1.0, np.ones((99, 99)), TRIANGLE, TRIANGLE / 10 + 5)
    assert fit.vessel_residual_um is None
    assert fit.warp.to_picture((400, 400)) == pytest.approx((45, 45))


def test_landmarks_along_one_line_do_not_settle_the_sides():
    line = np.array([(100.0, 400), (400, 410), (700, 400)])
    assert fit_picture(BLANK, 1.0, np.ones((99, 99)), line, line / 10).axis_signs is None


@pytest.mark.parametrize(
    ("montage_xy", "picture_xy", "cause"),
    [
        (TRIANGLE[:2], TRIANGLE[:2] / 10, "at least 3"),
        (TRIANGLE / 50, TRIANGLE / 10, "too close"),
        (3 * TRIANGLE, np.array([(10.0, 10), (90, 10), (88, 14)]), "do not agree"),
    ],
)
def test_landmarks_that_cannot_give_a_fit_are_refused(montage_xy, picture_xy, cause):
    with pytest.raises(InputError, match=cause):
        fit_picture(BLANK, 1.0, np.ones((99, 99)), montage_xy, picture_xy)


@given(st.floats(-3000, 3000), st.floats(-3000, 3000))
def test_a_bent_warp_is_undone_inside_and_outside_its_box(x, y):
    coefficients = np.array([(50, 60), (70, 9), (-8, 66), (1, 0), (0.5, -1), (0, 2)])
    warp = Warp(np.zeros(2), np.array([1000, 900]), coefficients)
    assert warp.to_montage(warp.to_picture((x, y))) == pytest.approx((x, y), abs=0.01)


def test_labels_are_judged_only_along_axes_that_the_shots_span():
    labels_deg = np.array([(0.0, 0), (2, 0), (4, 0.5)])
    leftwards = np.array([(300.0, 200), (250, 201), (200, 188)])
    assert labels_name_the_retina(labels_deg, leftwards, "OD") == (True, None)
    assert labels_name_the_retina(labels_deg, leftwards, "OS") == (False, None)
    assert labels_name_the_retina(labels_deg[:, ::-1], leftwards[:, ::-1], "OD") == (None, True)
