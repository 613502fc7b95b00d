"""The Statistics page's descriptions of image quality, after Sampson et al. (2021)."""

from dataclasses import dataclass

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from aocore.cohort import descriptives
from aocore.services.cohort import cohort_tables
from aocore.services.cohort.cohort_tables import HUMAN_REFERENCE, GradeSource
from aocore.services.studies.study_setup import is_masked
from aocore.services.visits.orientation import site_orientation
from aocore.ui.cohort import cohort_charts as charts
from aocore.ui.cohort.chosen_cohort import ChosenCohort, p_value
from aocore.ui.cohort.cohort_filters import kept
from aocore.ui.common.charts import show_figure
from aocore.ui.common.text import escape
from aocore.ui.common.widgets import link_to
from aocore.wording import counted

_PIXEL_MEASURES = {
    "contrast_before": "Contrast, original",
    "contrast_after": "Contrast, restored",
    "sharpness_before": "Sharpness, original",
    "sharpness_after": "Sharpness, restored",
}


@dataclass(frozen=True, eq=False)
class GradedCohort:
    """A cohort with one source of grades."""

    cohort: ChosenCohort
    source: GradeSource

    def windows(self, *columns: str) -> pd.DataFrame:
        """Return the graded windows. With none, end the page and say where they come from."""
        cohort, selection = self.cohort, self.cohort.selection
        if selection.eccentricity_deg != (None, None):
            columns += ("eccentricity_deg",)
        windows = cohort_tables.graded_windows(cohort.actor, cohort.visits, self.source, columns)
        windows = selection.places(windows)
        if self.source == HUMAN_REFERENCE:
            self._say_what_is_missing()
        if windows.empty:
            if self.source == HUMAN_REFERENCE:
                st.info("None of these visits has a settled human grade within these filters.")
                link_to("studies", "Go to the grading studies")
            else:
                st.info("This model has graded no window of these visits within these filters.")
                link_to("import_", "Import whole visits")
            st.stop()
        return windows

    def figure(self, figure: go.Figure, title: str, windows: pd.DataFrame, note: str = "") -> None:
        counts = (
            f"{counted(len(windows), 'window')} of {counted(windows.subject.nunique(), 'subject')}"
        )
        show_figure(figure, title, f"{self.source.label}.\n{counts}. {note}", height=430)

    def numbers(self, name: str, table: pd.DataFrame, windows: pd.DataFrame) -> None:
        self.cohort.numbers(name, table.assign(grades=self.source.label), windows, by_place=True)

    def _say_what_is_missing(self) -> None:
        actor = self.cohort.actor
        if is_masked(actor):
            st.info(
                "You are a masked grader, so that study's grades are left out until you finish."
            )
        if unsettled := cohort_tables.unsettled_windows(actor, self.cohort.visits.visit_id):
            st.warning(
                f"Left out: {counted(unsettled, 'window')} still to be graded or adjudicated. "
                "Disputed windows are the hard ones, so these figures can change."
            )


def show_categories(graded: GradedCohort) -> None:
    windows = graded.windows()
    table = descriptives.categories_by_group(windows)
    graded.figure(charts.categories_chart(table), "Categories by group", windows)
    graded.numbers("categories", table, windows)


def show_lape(graded: GradedCohort) -> None:
    windows = graded.windows("lape").dropna(subset="lape")
    if windows.empty:
        st.info("None of these windows has a LAPE.")
        return
    table, steps = descriptives.lape_by_category(windows), descriptives.lape_steps(windows)
    left, right = st.columns([3, 2], gap="medium")
    with left:
        graded.figure(charts.lape_chart(table, graded.cohort.colours), "LAPE by category", windows)
    with right:
        st.markdown("**Does LAPE differ between categories?**")
        if steps.empty:
            st.info(
                f"The test needs {descriptives.FEWEST_PAIRED_SUBJECTS} subjects who each have "
                "windows of two neighbouring categories."
            )
        else:
            shown = {
                "Group": steps.group.map(escape),
                "From": [f"{row.from_category} to {row.to_category}" for row in steps.itertuples()],
                "Step": steps.mean_step.map("{:+.1f}".format),
                "p": steps.p.map(p_value),
            }
            st.table(pd.DataFrame(shown), hide_index=True)
        st.caption(
            "LAPE measures fine detail in a window, noise included. The test is Wilcoxon's, on "
            "each subject's mean LAPE in the two categories."
        )
    graded.numbers("LAPE", table, windows)
    fold = st.expander("The tests, and the one in Sampson et al. (2021)", on_change="rerun")
    if fold.open:
        paper = descriptives.lape_test_of_the_paper(windows).set_index("group").add_prefix("paper_")
        tests = steps.merge(paper.reset_index(), how="outer", on="group")
        with fold:
            st.caption(
                "The paper's Kruskal-Wallis test takes windows as independent. Those of one eye "
                "are not, so its p is too small: use it only to compare with the paper."
            )
            st.dataframe(tests, hide_index=True, placeholder="")
            tests = tests.assign(grades=graded.source.label)
            graded.cohort.download("LAPE tests", tests, windows, by_place=True)


def show_poor_windows(graded: GradedCohort) -> None:
    windows = graded.windows("meridian", "eccentricity_deg").query("category > 1")
    by_location = descriptives.poor_share(windows, "meridian", "eccentricity_deg")
    by_subject = descriptives.poor_share(windows, "subject")
    actor, colours = graded.cohort.actor, graded.cohort.colours
    unconfirmed = "" if site_orientation(actor).confirmed else "Orientation unconfirmed."
    location_chart = charts.location_chart(by_location, colours)
    graded.figure(location_chart, "Poor windows by retinal location", windows, unconfirmed)
    graded.numbers("poor windows by location", by_location, windows)
    graded.figure(charts.subjects_chart(by_subject, colours), "Poor windows by subject", windows)
    graded.numbers("poor windows by subject", by_subject, windows)


def show_contrast_and_sharpness(graded: GradedCohort) -> None:
    results, choices = st.columns([5, 2], gap="medium")
    measure = choices.radio(
        "Measure", _PIXEL_MEASURES, format_func=_PIXEL_MEASURES.__getitem__, **kept("of pixels")
    )
    choices.caption("Noise raises both contrast and sharpness, so higher is not always better.")
    windows = graded.windows(measure, "eccentricity_deg").query("category > 1")
    label = _PIXEL_MEASURES[measure]
    table = descriptives.by_eccentricity(windows.rename(columns={measure: "value"}))
    with results:
        chart = charts.eccentricity_chart(table, label, graded.cohort.colours)
        note = charts.eccentricity_note(table)
        graded.figure(chart, f"{label} by eccentricity", windows, note)
    graded.numbers("means by eccentricity", table.assign(measure=label), windows)
