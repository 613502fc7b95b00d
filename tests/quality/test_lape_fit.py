import numpy as np
import pytest
from scipy import stats

from aocore.errors import InputError
from aocore.quality.lape_fit import fit_lape


def fit(means, count=3000):
    rng = np.random.default_rng(0)
    category = rng.choice(list(means), count)
    lape = rng.normal([means[c] for c in category], 6).clip(0)
    return lape, category, fit_lape(lape, category, np.arange(count) % 20, rng, trees=30)


def test_cutoffs_and_accuracy_match_the_best_possible_rule():
    lape, category, fitted = fit({1: 20, 2: 40, 3: 60})
    assert fitted.classifiers.forest_categories == (1, 2, 3)
    assert fitted.classifiers.forest_cutoffs == pytest.approx((30, 50), abs=1.5)
    assert fitted.forest_accuracy == pytest.approx(1 - 4 / 3 * stats.norm.sf(10 / 6), abs=0.015)
    assert fitted.classifiers.linear_slope == pytest.approx(stats.linregress(lape, category).slope)
    assert fitted.curves.sum(axis=0) == pytest.approx(1, abs=0.02)


def test_forest_follows_categories_that_a_line_cannot():
    *_, fitted = fit({1: 15, 3: 45, 2: 75})
    assert fitted.classifiers.forest_categories == (1, 3, 2)
    assert fitted.forest_accuracy > 0.97 > 0.7 > fitted.linear_accuracy


def test_a_category_that_never_occurs_is_never_given_by_the_forest():
    *_, fitted = fit({2: 30, 3: 60}, count=300)
    assert fitted.classifiers.forest_categories == (2, 3)


def test_cross_validation_cannot_learn_a_subject_from_itself():
    subjects = np.repeat(np.arange(10), 40)
    rng = np.random.default_rng(0)
    lape = 10 + 10 * subjects + rng.normal(0, 1, 400)
    assert fit_lape(lape, 2 + subjects % 2, subjects, rng, trees=30).forest_accuracy < 0.2


def test_one_subject_is_refused():
    with pytest.raises(InputError, match="two subjects"):
        fit_lape(np.arange(4), np.array([2, 2, 3, 3]), np.zeros(4), np.random.default_rng(0))
