"""The Statistics page's model of what makes a window poor."""

import pandas as pd
import streamlit as st

from aocore.cohort.factors import FACTORS, HEALTHY, FactorStudy, explain_odds, study_factors
from aocore.cohort.odds import OddsRatios
from aocore.quality.windows import UNRESOLVED_RADIUS_DEG
from aocore.services.cohort.cohort_tables import HUMAN_REFERENCE
from aocore.ui.cohort.cohort_charts import forest_plot
from aocore.ui.cohort.cohort_filters import kept
from aocore.ui.cohort.statistics_views import Cohort, p_value
from aocore.ui.common.charts import show_figure
from aocore.ui.common.text import escape

_PLAINLY_HEALTHY = {"healthy", "control", "controls", "healthy control", "healthy controls"}


def show_factors(cohort: Cohort) -> None:
    windows = cohort.windows()
    groups = sorted(cohort.visits.group.dropna().unique())
    results, choices = st.columns([5, 2], gap="medium")
    with choices:
        healthy = st.multiselect(
            "Groups that count as healthy",
            groups,
            [group for group in groups if group.casefold() in _PLAINLY_HEALTHY],
            **kept("healthy groups"),
        )
        varying = [f for f in FACTORS if f is HEALTHY or windows[f.column].nunique() > 1]
        chosen = st.pills(
            "Factors",
            FACTORS,
            selection_mode="multi",
            wrap=True,
            default=varying,
            format_func=lambda f: f.name,
        )
        foveal = st.checkbox(f"Include loci within {UNRESOLVED_RADIUS_DEG:g}° of the fovea")
        if HEALTHY in chosen and not healthy:
            st.info("Say which groups are healthy, to compare them with the others.")
    factors = [f for f in FACTORS if f in chosen and (healthy or f is not HEALTHY)]
    if not factors:
        results.info("Choose at least one factor.")
        return
    study = study_factors(windows, factors, healthy, 0 if foveal else UNRESOLVED_RADIUS_DEG)
    with choices:
        _show_what_went_in(study)
    if study.fit is None:
        results.warning(f"**No estimate.** {escape(study.refusal)}")
        return
    terms = explain_odds(factors, study.fit)
    with results:
        note = f"{cohort.source.label}; {study.windows:,} windows of {study.subjects:,} subjects."
        if HEALTHY in factors:
            note += f" Healthy: {', '.join(healthy)}."
        show_figure(forest_plot(terms), "What goes with a poor window", note, height=400)
        if study.fit.caution:
            st.warning(study.fit.caution)
    _show_odds(cohort, terms, study.fit)


def _show_what_went_in(study: FactorStudy) -> None:
    lines = [
        f"- {escape(row.reason)}: {row.rows:,} windows"
        + (f", and with them {row.subjects:,} of the subjects" if row.subjects else "")
        for row in study.left_out.itertuples()
    ]
    st.markdown(f"**In the model:** {study.windows:,} windows of {study.subjects:,} subjects.")
    st.caption("\n".join(["Left out:", *lines]) if lines else "None was left out.")


def _show_odds(cohort: Cohort, terms: pd.DataFrame, fit: OddsRatios) -> None:
    shown = {
        "Factor": terms.term,
        "Odds ratio": terms.odds_ratio.map("{:.3f}".format),
        "95% interval": [f"{t.ci_low:.3f}\xa0to\xa0{t.ci_high:.3f}" for t in terms.itertuples()],
        "p": terms.p.map(p_value).str.replace(" ", "\xa0"),
        "In words": terms.sentence,
    }
    st.table(pd.DataFrame(shown), hide_index=True, border="horizontal")
    whose = (
        ""
        if cohort.source == HUMAN_REFERENCE
        else "**This is a fit on model grades**: it shows what goes with the model's judgement, "
        "which may differ from a grader's. "
    )
    st.caption(
        f"{whose}Odds of category 2 against 3, with the other factors held equal, by logistic "
        f"regression with a random intercept per subject (SD {fit.subject_sd:.2f}). "
        "A link is not a cause."
    )
    cohort.download("odds ratios", terms.assign(subjects=fit.subjects, windows=fit.rows))
