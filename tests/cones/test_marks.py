import numpy as np

from aocore.cones.marks import marks_from_mass


def test_two_cones_under_one_peak_get_two_marks():
    mass = np.zeros((20, 20), np.float32)
    mass[10:12, 8:12] = 0.28, 0.27, 0.24, 0.21
    found_xy, _ = marks_from_mass(mass)
    np.testing.assert_allclose(found_xy, [[8.5, 10.5], [10.5, 10.5]], atol=0.5)


def test_a_faint_peak_is_a_cone_in_a_gap_and_not_beside_a_cone():
    mass = np.zeros((40, 40), np.float32)
    mass[4::5, 4::5] = 0.9
    mass[14, 14] = 0.3
    assert len(marks_from_mass(mass)[0]) == 64
    mass[26, 27] = 0.3
    assert len(marks_from_mass(mass)[0]) == 64
