"""The Statistics page's comparison of groups, at one visit or over time."""

import pandas as pd
import streamlit as st

from aocore.cohort import cone_outcomes
from aocore.cohort.comparison import GroupComparison
from aocore.cohort.cone_outcomes import FOLLOWED_LESION_AREA, LESION_AREA, PLACE_MEASURES, SHARES
from aocore.cohort.factors import PATIENT_FACTORS, ModelFactor
from aocore.cohort.group_study import GroupStudy, Question, explain_groups, study_groups
from aocore.cohort.methods_text import describe_group_study
from aocore.cohort.selection import StudyColumn
from aocore.cohort.terms import as_levels
from aocore.services.cohort.cohort_tables import region_values
from aocore.services.cohort.study_columns import TRIAL_ID, VISIT_LABEL
from aocore.ui.cohort import cone_charts
from aocore.ui.cohort.chosen_cohort import ChosenCohort, describe_left_out, heading, p_value
from aocore.ui.cohort.cohort_charts import group_colours, plain_text
from aocore.ui.cohort.cohort_filters import kept, show_filters
from aocore.ui.cohort.cone_choices import choose_measure, choose_place, explain_measure
from aocore.ui.cohort.factors_view import is_plainly_healthy
from aocore.ui.common.charts import show_figure
from aocore.ui.common.text import escape
from aocore.wording import counted

_MOST_GROUPS = 8


def show_comparison(cohort: ChosenCohort, *, over_time: bool) -> None:
    show_filters(cohort.selection, by_place=False)
    results, choices = st.columns([5, 2], gap="medium")
    with choices:
        question, pool_visits = _ask(cohort, over_time)
    visits = cohort.visits
    if not over_time and not pool_visits:
        visits = cone_outcomes.earliest_visits(visits)
    regions = region_values(cohort.actor, visits, question.measure, question.place)
    study = study_groups(cone_outcomes.visit_values(regions, visits), question)
    with choices:
        explain_measure(question.measure)
        st.caption(describe_left_out(study.left_out, "visit"))
    with results:
        if len(study.rows):
            _show_figure(cohort, study, pool_visits)
        if study.fit is None:
            st.warning(f"**No estimate.** {escape(study.refusal)}")
        elif study.fit.caution:
            st.warning(escape(study.fit.caution))
        if study.fit:
            _show_findings(cohort, study, study.fit, pool_visits)


def _ask(cohort: ChosenCohort, over_time: bool) -> tuple[Question, bool]:
    """Return the question, and whether an eye's visits are to be pooled."""
    measure = choose_measure(cohort, [*PLACE_MEASURES, LESION_AREA])
    place = choose_place(cohort, measure)
    if over_time and measure is LESION_AREA:
        measure = FOLLOWED_LESION_AREA
    own = [column for column in cohort.columns if column.key not in (TRIAL_ID, VISIT_LABEL)]
    groupings = {"group": "Group", "eye": "Eye"}
    groupings |= {c.key: c.heading for c in own if cohort.visits[c.key].nunique() <= _MOST_GROUPS}
    group_column = st.selectbox(
        "Groups from", groupings, format_func=groupings.__getitem__, **kept("grouping")
    )
    factors = {factor.column: factor for factor in (*PATIENT_FACTORS, *map(_as_factor, own))}
    factors.pop(group_column, None)
    covariates = st.multiselect(
        "Allow for",
        factors,
        format_func=lambda column: factors[column].name,
        placeholder="Nothing else",
        help="Groups are compared as if alike in these, as recorded at an eye's first visit.",
        **kept("covariates"),
    )
    with st.expander("Advanced"):
        groups = as_levels(cohort.visits[group_column]).cat.categories.tolist()
        groups.sort(key=lambda group: not is_plainly_healthy(group))
        reference = st.selectbox("Set the others against", groups, **kept(f"first {group_column}"))
        pool_visits = not over_time and st.checkbox(
            "Pool all visits",
            help="Otherwise each eye gives its earliest visit within the filters. Pooling averages "
            "over whatever changed in between.",
            **kept("pool visits"),
        )
    chosen = [factors[column] for column in covariates]
    return Question(measure, place, over_time, group_column, reference, chosen), pool_visits


def _as_factor(column: StudyColumn) -> ModelFactor:
    return ModelFactor(column.key, column.heading, "", f"each unit of {column.heading}")


def _show_figure(cohort: ChosenCohort, study: GroupStudy, pool_visits: bool) -> None:
    question, rows = study.question, study.rows
    colours = cohort.colours
    if not set(rows.group) <= colours.keys():
        colours = group_colours(sorted(set(rows.group)))
    draw = cone_charts.progression_chart if question.over_time else cone_charts.groups_chart
    visits = "all visits" if question.over_time or pool_visits else "each eye's earliest visit"
    note = f"{counted(rows.subject.nunique(), 'subject')}, {visits}. {cohort.name_models(rows)}"
    if study.fit:
        note += "\nThe model's means, with their 95% intervals, over the single eyes."
    title = plain_text(f"{question.measure.name} at {question.place.label}")
    show_figure(draw(study, colours), title, note, height=430)


def _show_findings(
    cohort: ChosenCohort, study: GroupStudy, fit: GroupComparison, pool_visits: bool
) -> None:
    question, findings = study.question, explain_groups(study, fit)
    lines = (
        f"- {escape(row.sentence)}" + (f" :gray[{_p_in_words(row.p)}]" if pd.notna(row.p) else "")
        for row in findings.itertuples()
    )
    st.markdown("\n".join(lines))
    counts = study.by_group
    counts[SHARES] = counts[SHARES].map("{:.0%}".format)
    st.table(counts.rename(index=escape, columns=heading).rename_axis(None))
    st.caption(
        "A linear mixed model: a person's eyes and visits are not taken as independent, and the "
        "intervals allow for the number of people. Shares are of the imaged area. Each p stands "
        "alone, so looking at many places will find some by chance."
    )
    used = {question.group_column, *(factor.column for factor in question.covariates)}
    table = findings.assign(
        measure=question.measure.label,
        place=question.place.label,
        visits_used="all" if question.over_time or pool_visits else "each eye's earliest",
        formula=fit.formula,
        subjects=fit.subjects,
        visits=fit.rows,
    )
    columns_used = [column for column in cohort.columns if column.key in used]
    cohort.download("the findings", table, study.rows, columns_used=columns_used)
    cohort.methods(study.rows, describe_group_study(study))


def _p_in_words(p: float) -> str:
    value = p_value(p)
    text = escape(f"p {value}" if value.startswith("<") else f"p = {value}")
    return text.replace(" ", "\N{NO-BREAK SPACE}")
