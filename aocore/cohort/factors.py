"""What makes a window poor: the odds of category 2 against 3, as in Sampson et al. (2021)."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from aocore.cohort.odds import OddsRatios, fit_odds_ratios
from aocore.cohort.terms import NoEstimateError, leave_out
from aocore.quality.categories import Category

# Nearer the fovea, healthy cones are too fine for the camera, however good the image.
FOVEAL_RADIUS_DEG = 2.0


@dataclass(frozen=True)
class ModelFactor:
    column: str
    name: str
    unit: str
    step: str
    """What one unit more means, as it reads in a sentence."""

    @property
    def label(self) -> str:
        return f"{self.name} ({self.unit})"


PATIENT_FACTORS = (
    ModelFactor("age", "Age", "years", "each year of age"),
    ModelFactor("axial_length_mm", "Axial length", "mm", "each mm of axial length"),
    ModelFactor(
        "spherical_equivalent_d", "Spherical equivalent", "D", "each dioptre towards hyperopia"
    ),
    ModelFactor("acuity_letters", "Acuity", "letters", "each letter of acuity"),
    ModelFactor(
        "bcea63_deg2", "Fixation area BCEA63", "deg²", "each square degree of fixation area"
    ),
)
HEALTHY = ModelFactor(
    "healthy", "Healthy", "against disease", "a healthy eye, against a diseased one,"
)
ECCENTRICITY = ModelFactor(
    "eccentricity_deg", "Eccentricity", "degrees", "each degree from the fovea"
)
FACTORS = (HEALTHY, ECCENTRICITY, *PATIENT_FACTORS)


@dataclass(frozen=True, eq=False)
class FactorStudy:
    """Either a fit or the reason for none, and in both cases what went in."""

    factors: Sequence[ModelFactor]
    subjects: int
    windows: int
    left_out: pd.DataFrame
    """reason, rows (windows), and the subjects who then had none left."""
    fit: OddsRatios | None = None
    refusal: str | None = None


def study_factors(
    windows: pd.DataFrame,
    factors: Sequence[ModelFactor],
    healthy_groups: Collection[str],
    nearest_deg: float = FOVEAL_RADIUS_DEG,
) -> FactorStudy:
    """Fit windows that have their visit_id, subject, group, category, eccentricity and factors."""
    # A visit's windows of one eccentricity and category are alike, so one stands for them all.
    kind = windows.groupby(["visit_id", "eccentricity_deg", "category"], dropna=False).ngroup()
    _, firsts, copies = np.unique(kind, return_index=True, return_counts=True)
    windows = windows.iloc[firsts].assign(copies=copies)
    healthy = windows.group.isin(healthy_groups).astype(float).where(windows.group.notna())
    table = windows.assign(healthy=healthy, poor=windows.category == Category.UNRESOLVED)
    columns = dict.fromkeys(factor.column for factor in (ECCENTRICITY, *factors))
    table = table[["subject", "poor", "category", "copies", *columns]]
    exclusions = {
        "Category 1 (truncated)": table.category == Category.TRUNCATED,
        f"Nearer the fovea than {nearest_deg:g}°": table.eccentricity_deg < nearest_deg,
    }
    for factor in factors:
        name = "Group" if factor is HEALTHY else factor.name
        exclusions[f"{name} not recorded"] = table[factor.column].isna()
    table, left_out = leave_out(table, "subject", exclusions, table.copies)

    table = table.rename(columns={factor.column: factor.name for factor in factors})
    counts = (factors, table.subject.nunique(), int(table.copies.sum()), left_out)
    try:
        fit = fit_odds_ratios(table, "poor", "subject", [f.name for f in factors], table.copies)
    except NoEstimateError as error:
        return FactorStudy(*counts, refusal=str(error))
    return FactorStudy(*counts, fit=fit)


def explain_odds(factors: Sequence[ModelFactor], fit: OddsRatios) -> pd.DataFrame:
    """Return the fit without its intercept, with each factor's label and one plain sentence."""
    terms = fit.terms.iloc[1:].reset_index(drop=True)
    return terms.assign(
        term=[factor.label for factor in factors],
        sentence=[
            _sentence(factor, row.odds_ratio, row.ci_low, row.ci_high)
            for factor, row in zip(factors, terms.itertuples(), strict=True)
        ],
    )


def _sentence(factor: ModelFactor, odds_ratio: float, low: float, high: float) -> str:
    if low <= 1 <= high:
        return (
            f"No clear link: {factor.step} could go with anything from {_change(low)} to "
            f"{_change(high)} odds of a poor window."
        )
    step = factor.step[0].upper() + factor.step[1:]
    return (
        f"{step} goes with {_change(odds_ratio)} odds of a poor window "
        f"(95% interval: {_change(low)} to {_change(high)})."
    )


def _change(odds_ratio: float) -> str:
    if odds_ratio >= 2:
        return f"{odds_ratio:.1f} times higher"
    percent = 100 * abs(odds_ratio - 1)
    digits = 0 if 9.95 <= percent < 99.5 else 1
    return f"{percent:.{digits}f}% {'higher' if odds_ratio >= 1 else 'lower'}"
