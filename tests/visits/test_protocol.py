import numpy as np
import pytest

from aocore.visit.protocol import (
    LOCI,
    LOCUS_BY_NAME,
    WINDOWS,
    Orientation,
    Position,
    fundus_axes,
    locus_at,
)
from aocore.visit.sampling import Anatomy


def test_there_are_41_loci_of_5_windows():
    assert (len(LOCUS_BY_NAME), len(set(WINDOWS))) == (41, 205)
    assert all(locus_at(locus.retinal_deg + 0.1) == locus for locus in LOCI)
    assert locus_at(np.array([2.0, 2.0])) is None


@pytest.mark.parametrize(("eye", "nasal_x"), [("OD", 1), ("OS", -1)])
def test_the_optic_disc_is_on_the_right_of_a_right_eye_and_superior_is_up(eye, nasal_x):
    centres = dict(
        zip(WINDOWS, Anatomy(np.zeros(2), fundus_axes(eye), 375, 0.5).window_centres, strict=True)
    )
    assert centres[LOCUS_BY_NAME["4N"], Position.MID].tolist() == [1500 * nasal_x, 0]
    assert centres[LOCUS_BY_NAME["2S"], Position.TOP_LEFT].tolist() == [-50, -800]
    assert Orientation().in_fundus_view((-4, 2), eye).tolist() == [4 * nasal_x, -2]


def test_a_site_whose_labels_name_the_visual_field_swaps_the_sides():
    assert Orientation(False, True).retinal_deg((3, 1)).tolist() == [-3, 1]
    assert Orientation(True, False).fixation_deg((3, 1)).tolist() == [3, -1]
