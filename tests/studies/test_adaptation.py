import numpy as np
import pytest

from aocore.errors import InputError
from aocore.quality.model import GradingModel, LapeClassifiers
from aocore.studies.adaptation import adapt, hold_out
from aocore.studies.evidence import Evidence

OLD = GradingModel("old", (3.0, 0, 0, 0), 0.0, LapeClassifiers(1, 0.02, (7, 38), (1, 2, 3)))
SUBJECTS = np.repeat(np.arange(15), 80)


def site(rule):
    rng = np.random.default_rng(0)
    features = rng.normal(0, 1, (len(SUBJECTS), 4))
    truncated = rng.random(len(SUBJECTS)) < 0.1
    reference = np.where(truncated, 1, 2 + rule(features))
    return Evidence(rng.normal(25 * reference, 3), truncated, features), reference


def fit(evidence, reference):
    return adapt(OLD, evidence, reference, SUBJECTS, np.random.default_rng(0), trees=10)


def test_it_learns_a_stricter_rule_that_uses_another_feature():
    adapted = fit(*site(lambda x: x[:, 0] + x[:, 1] > 0.5))
    weights = np.array([*adapted.model.weights, adapted.model.bias])
    assert weights / weights[0] == pytest.approx([1, 1, 0, 0, -0.5], abs=0.06)
    cnn = adapted.scores.iloc[0]
    assert cnn.old < 0.8 < 0.97 < cnn.new
    assert 0 < cnn.gain_low < cnn.new - cnn.old < cnn.gain_high
    assert cnn.new_passed < cnn.old_passed


def test_it_claims_no_gain_where_the_old_model_is_right():
    cnn = fit(*site(lambda x: x[:, 0] > 0)).scores.iloc[0]
    assert cnn.gain_low <= 0
    assert cnn.new > 0.98


def test_held_out_grades_never_reach_the_model():
    evidence, reference = site(lambda x: x[:, 0] > 0.5)
    first = fit(evidence, reference)
    assert not set(SUBJECTS[first.held_out]) & set(SUBJECTS[~first.held_out])
    swapped = np.where(first.held_out & (reference > 1), 5 - reference, reference)
    assert fit(evidence, swapped).model == first.model


def test_the_old_model_is_not_tested_on_its_own_subjects():
    _, reference = site(lambda x: x[:, 0] > 0)
    held_out = hold_out(reference, SUBJECTS, np.random.default_rng(0), range(10))
    assert set(SUBJECTS[held_out]) == set(range(10, 15))


@pytest.mark.parametrize(
    ("subjects", "threshold", "seen", "message"),
    [
        (SUBJECTS % 9, 0, [], "at least 10 subjects"),
        (SUBJECTS, 2.2, [], "too few windows of category 3"),
        (SUBJECTS, 0, range(12), "has not learnt from"),
    ],
)
def test_too_little_is_refused(subjects, threshold, seen, message):
    _, reference = site(lambda x: x[:, 0] > threshold)
    with pytest.raises(InputError, match=message):
        hold_out(reference, subjects, np.random.default_rng(0), seen)
