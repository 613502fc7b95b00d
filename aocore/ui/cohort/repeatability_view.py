"""The Statistics page's agreement between repeated shots, repeated visits or fellow eyes."""

from dataclasses import dataclass

import pandas as pd
import streamlit as st

from aocore.cohort import cone_outcomes
from aocore.cohort.cone_outcomes import (
    LESION_AREA,
    PLACE_MEASURES,
    SEEN_PER_DEG2,
    SEEN_PER_MM2,
    Measure,
    Place,
)
from aocore.cohort.methods_text import describe_measure, describe_repeatability
from aocore.cohort.repeatability import Repeatability, measure_repeatability
from aocore.cohort.terms import NoEstimateError
from aocore.services.cohort.cohort_tables import region_values, repeated_shots
from aocore.ui.cohort.chosen_cohort import ChosenCohort
from aocore.ui.cohort.cohort_charts import plain_text
from aocore.ui.cohort.cohort_filters import kept, show_filters
from aocore.ui.cohort.cone_charts import bland_altman_chart
from aocore.ui.cohort.cone_choices import choose_measure, choose_place, explain_measure
from aocore.ui.common.charts import show_figure
from aocore.ui.common.text import escape
from aocore.wording import counted

_USUAL_DAYS_APART = 90


@dataclass(frozen=True, eq=False)
class _Repeats:
    """Rows that share their subject and the columns `within` are repeats of one another."""

    rows: pd.DataFrame
    within: tuple[str, ...]
    measure: Measure
    place: Place
    between: str
    difference: str


def show_repeatability(cohort: ChosenCohort) -> None:
    show_filters(cohort.selection, by_place=False)
    results, choices = st.columns([5, 2], gap="medium")
    kinds = {"Repeated visits": _visits, "Repeated shots": _shots, "Fellow eyes": _fellow_eyes}
    with choices:
        repeats = kinds[st.radio("Agreement between", kinds, **kept("repeats"))](cohort)
        explain_measure(repeats.measure)
    try:
        result = measure_repeatability(repeats.rows, "value", "subject", repeats.within)
    except NoEstimateError as error:
        results.warning(
            f"**No estimate.** {escape(error)} This looks for {escape(repeats.between)}."
        )
        return
    with results:
        _show_result(cohort, repeats, result)
    table = result.statistics.assign(
        measure=repeats.measure.label,
        place=repeats.place.label,
        between=repeats.between,
        difference=repeats.difference,
        subjects=result.subjects,
        measurements=result.measurements,
    )
    cohort.numbers("repeatability", table, repeats.rows, by_place=False)
    statistics = describe_repeatability(repeats.between, result.measurements, result.subjects)
    cohort.methods(repeats.rows, f"{describe_measure(repeats.measure, repeats.place)} {statistics}")


def _visits(cohort: ChosenCohort) -> _Repeats:
    measure, place, regions = _choose_regions(cohort)
    days = st.number_input(
        "At most this many days apart",
        min_value=1,
        value=_USUAL_DAYS_APART,
        step=30,
        help="Keep it so short that the disease cannot have moved on.",
        **kept("days apart"),
    )
    rows = cone_outcomes.close_visit_pairs(cone_outcomes.visit_values(regions, cohort.visits), days)
    between = f"an eye's first two visits at most {counted(days, 'day')} apart"
    return _Repeats(rows, ("eye",), measure, place, between, "First minus second visit")


def _fellow_eyes(cohort: ChosenCohort) -> _Repeats:
    measure, place, regions = _choose_regions(cohort)
    rows = cone_outcomes.fellow_eye_pairs(regions, cohort.visits)
    between = "a subject's two eyes, imaged on one day"
    return _Repeats(rows, (), measure, place, between, "Right minus left eye")


def _shots(cohort: ChosenCohort) -> _Repeats:
    measure = choose_measure(cohort, [SEEN_PER_MM2, SEEN_PER_DEG2], "measure of shots")
    shots = repeated_shots(cohort.actor, cohort.visits, measure)
    # One eccentricity at a time: the fall in density across the retina would flatter the ICC.
    ring = shots.eccentricity_deg.round()
    degrees = st.selectbox(
        "Aimed at", ring.value_counts().index, format_func="{:g}°".format, **kept("aim")
    )
    place = Place(
        "whole shots" if degrees is None else f"whole shots aimed at {degrees:g}°", "", ()
    )
    between = "shots of one visit with the same aim"
    rows = shots[ring == degrees]
    return _Repeats(rows, ("visit_id", "aim"), measure, place, between, "First minus second shot")


def _choose_regions(cohort: ChosenCohort) -> tuple[Measure, Place, pd.DataFrame]:
    measure = choose_measure(cohort, [*PLACE_MEASURES, LESION_AREA])
    place = choose_place(cohort, measure)
    return measure, place, region_values(cohort.actor, cohort.visits, measure, place)


def _show_result(cohort: ChosenCohort, repeats: _Repeats, result: Repeatability) -> None:
    measure, statistics = repeats.measure, result.statistics.set_index("statistic")
    note = f"{counted(len(result.pairs), 'pair')} of {counted(result.subjects, 'subject')}. "
    note += f"{cohort.name_models(repeats.rows)}\nBland-Altman plot. Bands are 95% intervals."
    figure = bland_altman_chart(result.pairs, statistics, measure, repeats.difference)
    show_figure(figure, plain_text(f"{measure.name} at {repeats.place.label}"), note, height=400)
    icc, coefficient = statistics.loc["icc"], statistics.loc["coefficient_of_repeatability"]
    value, low, high = map(measure.number, coefficient)
    st.markdown(
        f"**Coefficient of repeatability: {value} {measure.unit}** (95% interval {low} to {high}). "
        "In 19 of 20 pairs, the two differ by less than this.\n\n"
        f"**ICC: {icc.value:.2f}** (95% interval {icc.ci_low:.2f} to {icc.ci_high:.2f}). This "
        "intraclass correlation is the share of all variation that lies between pairs and not "
        "within them, so it is higher in a more varied cohort."
    )
