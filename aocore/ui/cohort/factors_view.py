"""The Statistics page's model of what makes a window poor."""

import pandas as pd
import streamlit as st

from aocore.cohort.factors import (
    ECCENTRICITY,
    FACTORS,
    FOVEAL_RADIUS_DEG,
    HEALTHY,
    ModelFactor,
    explain_odds,
    study_factors,
)
from aocore.cohort.odds import OddsRatios
from aocore.services.cohort.cohort_tables import HUMAN_REFERENCE
from aocore.ui.cohort.chosen_cohort import describe_left_out, p_value
from aocore.ui.cohort.cohort_charts import forest_plot
from aocore.ui.cohort.cohort_filters import kept
from aocore.ui.cohort.quality_views import GradedCohort
from aocore.ui.common.charts import show_figure
from aocore.ui.common.text import escape
from aocore.wording import counted

_PLAINLY_HEALTHY = {"healthy", "control", "controls", "healthy control", "healthy controls"}


def is_plainly_healthy(group: str) -> bool:
    return group.casefold() in _PLAINLY_HEALTHY


def show_factors(graded: GradedCohort) -> None:
    cohort = graded.cohort
    results, choices = st.columns([5, 2], gap="medium")
    with choices:
        factors, healthy, nearest_deg = _ask(cohort.visits)
    if not factors:
        results.info("Choose at least one factor.")
        return
    with results:
        windows = graded.windows(
            ECCENTRICITY.column, *(f.column for f in factors if f is not HEALTHY)
        )
    study = study_factors(windows, factors, healthy, nearest_deg)
    counts = f"{counted(study.windows, 'window')} of {counted(study.subjects, 'subject')}"
    choices.markdown(f"**In the model:** {counts}.")
    choices.caption(describe_left_out(study.left_out, "window"))
    if study.fit is None:
        results.warning(f"**No estimate.** {escape(study.refusal)}")
        return
    terms = explain_odds(factors, study.fit)
    healthy_groups = ", ".join(healthy) if HEALTHY in factors else ""
    with results:
        note = f"{graded.source.label}.\n{counts}."
        note += f" Healthy: {healthy_groups}." if healthy_groups else ""
        show_figure(forest_plot(terms), "What goes with a poor window", note, height=400)
        if study.fit.caution:
            st.warning(study.fit.caution)
    _show_odds(graded, terms, study.fit)
    table = terms.assign(
        subjects=study.subjects,
        windows=study.windows,
        healthy_groups=healthy_groups,
        nearest_deg=nearest_deg,
        grades=graded.source.label,
    )
    cohort.download("odds ratios", table, windows, by_place=True)
    statistics = (
        f"The odds of category 2 against 3 ({graded.source.label.lower()}) were fitted to {counts}"
        f"{f', from {nearest_deg:g}° outwards,' if nearest_deg else ''} by logistic regression on "
        f"{', '.join(factor.name.lower() for factor in factors)}, with a random intercept for each "
        "subject. The fit was by adaptive Gauss-Hermite quadrature, with 95% Wald intervals."
    )
    cohort.methods(windows, statistics, by_place=True)


def _ask(visits: pd.DataFrame) -> tuple[list[ModelFactor], list[str], float]:
    """Return the factors, the groups that count as healthy, and the least eccentricity."""
    groups = sorted(visits.group.dropna().unique())
    healthy = st.multiselect(
        "Groups that count as healthy",
        groups,
        list(filter(is_plainly_healthy, groups)),
        **kept("healthy groups"),
    )
    varying = [f for f in FACTORS if f in (HEALTHY, ECCENTRICITY) or visits[f.column].nunique() > 1]
    names = st.pills(
        "Factors",
        [factor.name for factor in FACTORS],
        selection_mode="multi",
        wrap=True,
        default=[factor.name for factor in varying],
        **kept("factors"),
    )
    foveal = st.checkbox(f"Include central {FOVEAL_RADIUS_DEG:g}°", **kept("foveal"))
    if HEALTHY.name in names and not healthy:
        st.info("Say which groups are healthy, to compare them with the others.")
    factors = [f for f in FACTORS if f.name in names and (healthy or f is not HEALTHY)]
    return factors, healthy, 0 if foveal else FOVEAL_RADIUS_DEG


def _show_odds(graded: GradedCohort, terms: pd.DataFrame, fit: OddsRatios) -> None:
    shown = {
        "Factor": terms.term,
        "Odds ratio": terms.odds_ratio.map("{:.3f}".format),
        "95% interval": [f"{t.ci_low:.3f}\xa0to\xa0{t.ci_high:.3f}" for t in terms.itertuples()],
        "p": terms.p.map(p_value),
        "In words": terms.sentence,
    }
    st.table(pd.DataFrame(shown), hide_index=True, border="horizontal")
    whose = (
        ""
        if graded.source == HUMAN_REFERENCE
        else "**This is a fit on model grades**: it shows what goes with the model's judgement, "
        "which may differ from a grader's. "
    )
    st.caption(
        f"{whose}Odds of category 2 against 3, with the other factors held equal, by logistic "
        f"regression with a random intercept per subject (SD {fit.subject_sd:.2f}). "
        "A link is not a cause."
    )
