"""The Statistics page's descriptions of the cohort: who is in it, and its cones by eccentricity."""

import streamlit as st

from aocore.cohort import cone_outcomes, descriptives
from aocore.cohort.cone_outcomes import PLACE_MEASURES
from aocore.cohort.methods_text import describe_measure
from aocore.services.cohort.cohort_tables import region_values
from aocore.ui.cohort import cohort_charts as charts
from aocore.ui.cohort.chosen_cohort import ChosenCohort
from aocore.ui.cohort.cohort_filters import kept, show_filters
from aocore.ui.cohort.cone_choices import choose_measure, explain_measure
from aocore.ui.common.charts import show_figure
from aocore.ui.common.text import escape
from aocore.wording import counted

_EACH_ECCENTRICITY = cone_outcomes.Place("each eccentricity", "", ())


def show_demographics(cohort: ChosenCohort) -> None:
    show_filters(cohort.selection, by_place=False)
    table = descriptives.demographics(cohort.visits)
    st.table(table.rename(columns=escape))
    st.caption("Mean ± SD over subjects. A subject with several eyes or visits counts once.")
    cohort.download("demographics", table.T.rename_axis("group").reset_index(), cohort.visits)


def show_by_eccentricity(cohort: ChosenCohort) -> None:
    show_filters(cohort.selection, by_place=True)
    results, choices = st.columns([5, 2], gap="medium")
    with choices:
        measure = choose_measure(cohort, PLACE_MEASURES, "measure by eccentricity")
        with st.expander("Advanced"):
            pool_visits = st.checkbox("Pool all visits", **kept("pool visits"))
        explain_measure(measure)
    visits = cohort.visits if pool_visits else cone_outcomes.earliest_visits(cohort.visits)
    rows = cohort.selection.places(region_values(cohort.actor, visits, measure))
    rows = rows.merge(visits[["visit_id", "subject", "group"]], on="visit_id")
    if rows.value.isna().all():
        results.info(
            "No region has this measure within these filters. Regions come from a visit's "
            "montage, and a measure in mm or µm also needs the axial length."
        )
        return
    table = descriptives.by_eccentricity(rows)
    visits_used = "all visits" if pool_visits else "each eye's earliest visit"
    with results:
        measured = rows.subject[rows.value.notna()].nunique()
        note = f"{counted(measured, 'subject')}, {visits_used}. "
        note += f"{cohort.name_models(rows)}\n{charts.eccentricity_note(table)}"
        chart = charts.eccentricity_chart(table, measure.label, cohort.colours)
        show_figure(chart, f"{measure.name} by eccentricity", note, height=430)
    shares = {
        "no_cones_share": "Sharp, but no cones seen",
        "not_judged_share": "Could not be judged",
    }
    for column, (share, title) in zip(st.columns(2), shares.items(), strict=True):
        with column:
            chart = charts.shares_chart(table, share, "Of the area", cohort.colours)
            show_figure(chart, title, "Mean over subjects.", height=340)
    table = table.assign(measure=measure.label, visits_used=visits_used)
    cohort.numbers("means by eccentricity", table, rows, by_place=True)
    statistics = (
        f"{describe_measure(measure, _EACH_ECCENTRICITY)} Loci were averaged within each subject, "
        f"from {visits_used}, and means over subjects have 95% intervals from Student's t."
    )
    cohort.methods(rows, statistics, by_place=True)
