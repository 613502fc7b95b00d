import numpy as np
import pandas as pd
import pytest

from aocore.cohort.repeatability import measure_repeatability
from aocore.cohort.terms import NoEstimateError
from aocore.validation.trial import against_published


def repeats(rng, counts, between_sd=3, within_sd=1):
    subject = np.repeat(np.arange(len(counts)), counts)
    truth = rng.normal(20, between_sd, len(counts))[subject]
    return pd.DataFrame({"subject": subject, "value": rng.normal(truth, within_sd)})


def statistics(table, *within):
    return measure_repeatability(table, "value", "subject", within).statistics.set_index(
        "statistic"
    )


def test_matches_the_published_examples_to_their_rounding():
    table = against_published().to_numpy()
    np.testing.assert_allclose(table[:3, :3], table[:3, 3:], atol=0.005)
    # Bland and Altman round the mean, the SD and the standard error before they combine them.
    np.testing.assert_allclose(table[3:, :3], table[3:, 3:], atol=0.2)


def test_two_repeats_give_the_coefficient_from_their_differences():
    table = repeats(np.random.default_rng(0), [2] * 12)
    differences = table.value[::2].to_numpy() - table.value[1::2].to_numpy()
    found = statistics(table.sort_values("subject", ascending=False, kind="stable")).value
    assert found["coefficient_of_repeatability"] == pytest.approx(
        1.96 * np.sqrt(np.mean(differences**2))
    )
    assert found["mean_difference"] == pytest.approx(differences.mean())


def test_unequal_numbers_of_repeats_recover_the_truth():
    rng = np.random.default_rng(0)
    found = statistics(repeats(rng, rng.integers(1, 7, 3000)))
    assert found.value["icc"] == pytest.approx(0.9, abs=0.01)
    assert found.value["within_subject_sd"] == pytest.approx(1, abs=0.02)
    assert (found.ci_low < found.value).all()
    assert (found.value < found.ci_high).all()


def test_a_second_eye_that_copies_the_first_narrows_no_interval():
    one = repeats(np.random.default_rng(0), [2] * 20)
    both = pd.concat([one.assign(eye="OD"), one.assign(eye="OS")], ignore_index=True)
    widths = [found.ci_high - found.ci_low for found in (statistics(one), statistics(both, "eye"))]
    np.testing.assert_allclose(widths[1], widths[0], rtol=0.05)


@pytest.mark.parametrize(
    ("counts", "within_sd", "message"),
    [([2] * 4 + [1] * 9, 1, "and has 4"), ([2] * 9, 0, "copies")],
)
def test_too_little_data_gets_an_explanation(counts, within_sd, message):
    with pytest.raises(NoEstimateError, match=message):
        statistics(repeats(np.random.default_rng(0), counts, within_sd=within_sd))
