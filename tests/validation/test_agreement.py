import numpy as np
import pytest

from aocore.validation.agreement import against_r, interval_coverage


def test_kappas_match_r(real_data):
    kappas = against_r(real_data / "reference")
    assert len(kappas) == 5
    assert kappas.value.tolist() == pytest.approx(kappas.estimate.tolist(), abs=1e-6)


def test_intervals_hold_the_truth_when_subjects_differ():
    assert interval_coverage(np.random.default_rng(0), subjects=10, studies=40) >= 0.85
