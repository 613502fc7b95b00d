import numpy as np
import pandas as pd
import pytest

from aocore.visit.bands import published_band, site_band
from aocore.visit.change import Outcome, compare_loci, noise_limit
from aocore.visit.findings import PER_DEG2, PER_MM2
from aocore.visit.protocol import WINDOWS
from aocore.visit.sampling import locus_labels

SD = 0.03


def visit(rng, **factors):
    """Every window measurable, with noise of `SD` for each locus as a whole."""
    windows = pd.DataFrame(locus_labels(locus) for locus, _ in WINDOWS)
    noise = np.repeat(rng.lognormal(0, SD, 41), 5)
    density = 20_000 * noise * windows["locus"].map(lambda name: factors.get(f"at_{name}", 1))
    return windows.assign(
        category=np.where(density.isna(), 2, 3),
        cause=np.where(density.isna(), "no-cones", ""),
        missing_reason="",
        density_per_mm2=density,
        cone_count=density / 400,
    )


def repeats(rng, spots=200):
    ratios = rng.normal(0, SD * np.sqrt(2), spots)
    return pd.DataFrame({"eccentricity_deg": rng.uniform(2, 10, spots), "log_ratio": ratios})


def test_noise_alone_is_called_change_about_once_in_a_hundred():
    rng = np.random.default_rng(0)
    outcomes = pd.concat(
        compare_loci(visit(rng), visit(rng), [repeats(rng), repeats(rng)], PER_MM2)["outcome"]
        for _ in range(25)
    )
    assert 0.001 < (outcomes != Outcome.STEADY).mean() < 0.025


def test_each_outcome():
    rng = np.random.default_rng(1)
    later = visit(rng, at_3T=0.7, at_4T=1.4, at_5T=np.nan)
    later.loc[later["locus"] == "7T", ["category", "density_per_mm2"]] = np.nan
    later.loc[later["locus"] == "8T", ["category", "density_per_mm2"]] = 1, np.nan
    loci = compare_loci(visit(rng, at_6T=np.nan), later, [repeats(rng)], PER_MM2)
    assert loci.loc[["3T", "4T", "5T", "6T", "7T", "8T"], "outcome"].tolist() == [
        Outcome.LOWER,
        Outcome.HIGHER,
        Outcome.LOST,
        Outcome.GAINED,
        Outcome.NOT_REPEATED,
        Outcome.NOT_REPEATED,
    ]
    assert loci.loc["3T", "change"] == pytest.approx(-0.3, abs=0.08)
    assert loci.loc["5T", "reason_after"] == "sharp, but no cones seen"
    assert loci.loc["5T", ["change", "density_after"]].isna().all()


def test_without_overlaps_no_change_is_judged():
    rng = np.random.default_rng(2)
    loci = compare_loci(visit(rng), visit(rng, at_3T=0.5), [repeats(rng, 5)], PER_MM2)
    assert set(loci["outcome"]) == {Outcome.UNJUDGED}


def test_the_noise_limit_is_students_and_follows_eccentricity():
    spots = pd.DataFrame(
        {"eccentricity_deg": [2] * 60 + [8] * 60, "log_ratio": [0.1] * 60 + [-0.02] * 60}
    )
    assert noise_limit([spots], 2) == pytest.approx(0.2660, abs=1e-4)
    assert noise_limit([spots], 7) == pytest.approx(0.0532, abs=1e-4)


def test_a_sites_band_needs_twenty_subjects_at_a_locus():
    values = np.random.default_rng(0).normal(20_000, 1000, 39)
    rows = pd.DataFrame(
        {"meridian": "nasal", "eccentricity_deg": [3] * 20 + [4] * 19, "density": values}
    )
    [row] = site_band(rows).ranges.itertuples()
    assert row.high == pytest.approx(values[:20].mean() + 2 * values[:20].std(ddof=1))
    assert site_band(rows[1:]) is None


def test_the_published_band_per_square_degree_is_that_of_a_24_mm_eye():
    per_mm2, per_deg2 = (published_band(unit).points["mean"] for unit in (PER_MM2, PER_DEG2))
    assert per_mm2.tolist() == [28884, 15843]
    assert (per_deg2 / per_mm2).tolist() == pytest.approx([0.28974**2] * 2, rel=1e-4)
