"""The descriptive sections of the Statistics page."""

from dataclasses import dataclass

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from aocore.cohort import descriptives
from aocore.cohort.selection import Selection
from aocore.services.auth.access import Actor
from aocore.services.cohort.cohort_tables import (
    HUMAN_REFERENCE,
    GradeSource,
    graded_windows,
    unsettled_windows,
)
from aocore.services.cohort.exports import export_statistics
from aocore.services.visits.orientation import site_orientation
from aocore.studies.reference import Basis
from aocore.ui.cohort import cohort_charts as charts
from aocore.ui.cohort.cohort_filters import groups_of
from aocore.ui.common.charts import show_figure
from aocore.ui.common.text import escape
from aocore.ui.common.widgets import download, link_to

_MEASURES = {
    "density_per_mm2": "Cone density (cones/mm²)",
    "density_per_deg2": "Cone density (cones/deg²)",
    "contrast_before": "Contrast, original",
    "contrast_after": "Contrast, restored",
    "sharpness_before": "Sharpness, original",
    "sharpness_after": "Sharpness, restored",
}
_HEADINGS = {
    "sd": "SD",
    "q1": "Lower quartile",
    "q3": "Upper quartile",
    "eccentricity_deg": "Degrees",
    "sharp_no_cones": "Sharp, no cones",
}


@dataclass(frozen=True, eq=False)
class Cohort:
    """What the user has chosen. `visits` are all that statistics may use, before the filters."""

    actor: Actor
    visits: pd.DataFrame
    selection: Selection
    source: GradeSource

    @property
    def colours(self) -> charts.Colours:
        return charts.group_colours(groups_of(self.visits))

    def windows(self, *measures: str) -> pd.DataFrame:
        """With none, the page ends here and says where they come from."""
        windows = graded_windows(self.actor, self.source, self.selection, measures)
        if self.source == HUMAN_REFERENCE:
            self._warn_of_unsettled()
        if windows.empty:
            if self.source == HUMAN_REFERENCE:
                st.info(
                    "None of these visits has a settled human grade within these filters. Model "
                    "grades can be chosen above once a visit has protocol windows."
                )
                link_to("studies", "Start a grading study")
            else:
                st.info("None of these visits has a protocol window within these filters.")
                link_to("import_", "Import whole visits")
            st.stop()
        return windows

    def _warn_of_unsettled(self) -> None:
        if left := unsettled_windows(self.actor, self.selection.visits(self.visits).visit_id):
            st.warning(
                f"Left out: {left.get(Basis.DISPUTED, 0):,} windows that await adjudication, and "
                f"{left.get(Basis.WAITING, 0):,} still being graded. Disputed windows are the hard "
                "ones, so these figures can change when they are settled."
            )

    def figure(self, figure: go.Figure, title: str, windows: pd.DataFrame, note: str = "") -> None:
        counts = f"{len(windows):,} windows of {windows.subject.nunique():,} subjects"
        show_figure(figure, title, f"{self.source.label}; {counts}. {note}", height=430)

    def download(self, name: str, table: pd.DataFrame, *, graded: bool = True) -> None:
        labels = {"grades": self.source.label} if graded else {}
        labelled = table.assign(**labels, simulated=self.visits.simulated.any())
        download(
            f"Download {name} (CSV)",
            lambda: export_statistics(self.actor, name, labelled),
            f"{name.replace(' ', '-')}.csv",
        )


def show_demographics(cohort: Cohort) -> None:
    table = descriptives.demographics(cohort.selection.visits(cohort.visits))
    st.table(table.rename(columns=escape))
    st.caption("Mean ± SD over subjects. A subject with several eyes or visits counts once.")
    by_group = table.T.rename_axis("group").reset_index()
    cohort.download("demographics", by_group, graded=False)


def show_categories(cohort: Cohort) -> None:
    windows = cohort.windows()
    table = descriptives.categories_by_group(windows)
    cohort.figure(charts.categories_chart(table), "Categories by group", windows)
    _numbers(cohort, "categories", table)


def show_lape(cohort: Cohort) -> None:
    windows = cohort.windows("lape")
    table = descriptives.lape_by_category(windows)
    tests = descriptives.lape_differences(windows)
    left, right = st.columns([2, 1])
    with left:
        cohort.figure(charts.lape_chart(table, cohort.colours), "LAPE by category", windows)
    with right:
        st.markdown("**Does LAPE differ between categories?**")
        if tests.empty:
            st.info("The test needs windows of at least two categories.")
        else:
            shown = {
                "Group": tests.group.map(escape),
                "H": tests.kruskal_wallis_h.map("{:,.1f}".format),
                "p": tests.p.map(p_value),
            }
            st.table(pd.DataFrame(shown), hide_index=True)
            st.caption(
                "Kruskal-Wallis, as in the paper. It takes windows as independent, and windows of "
                "one eye are not, so p is smaller than it should be."
            )
    _numbers(cohort, "LAPE", table.merge(tests, how="left", on="group"))


def show_poor_windows(cohort: Cohort) -> None:
    windows = cohort.windows().query("category > 1")
    by_location = descriptives.poor_share(windows, "meridian", "eccentricity_deg")
    by_subject = descriptives.poor_share(windows, "subject")
    unconfirmed = "" if site_orientation(cohort.actor).confirmed else "Orientation unconfirmed."
    location_chart = charts.location_chart(by_location, cohort.colours)
    cohort.figure(location_chart, "Poor windows by retinal location", windows, unconfirmed)
    _numbers(cohort, "poor windows by location", by_location)
    subjects_chart = charts.subjects_chart(by_subject, cohort.colours)
    cohort.figure(subjects_chart, "Poor windows by subject", windows)
    _numbers(cohort, "poor windows by subject", by_subject)


def show_by_eccentricity(cohort: Cohort) -> None:
    left, right = st.columns([3, 2])
    measure = right.selectbox("Measure", _MEASURES, format_func=_MEASURES.__getitem__)
    windows = cohort.windows(measure, "cause").query("category > 1")
    table = descriptives.by_eccentricity(windows, measure)
    measured, no_cones = table.measured.sum(), table.sharp_no_cones.sum()
    with left:
        if measured:
            chart = charts.eccentricity_chart(table, _MEASURES[measure], cohort.colours)
            note = f"\nMean ± SD over subjects. Measured: {measured:,}; "
            note += f"sharp, but no cones seen: {no_cones:,}."
            cohort.figure(chart, f"{_MEASURES[measure]} by eccentricity", windows, note)
        else:
            st.info(
                "No window has this measure. A density needs a category 3 window at least 2° from "
                "the fovea, and per mm² it also needs the axial length."
            )
    with right:
        counts = table.groupby("group")[["windows", "measured", "sharp_no_cones"]].sum()
        st.table(counts.map("{:,}".format).rename(index=escape, columns=_heading).rename_axis(None))
        if measure.startswith("density"):
            st.caption(
                "Only windows with cones visible throughout have a density. Where disease is "
                "patchy those can look normal, so read it beside the windows that are sharp with "
                "no cones seen."
            )
    _numbers(cohort, f"{measure} by eccentricity".replace("_", " "), table)


def p_value(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"{p:.3f}"


def _numbers(cohort: Cohort, name: str, table: pd.DataFrame) -> None:
    with st.expander("The numbers. To save the figure for print, use the camera at its top right."):
        st.dataframe(table.rename(columns=_heading), hide_index=True, placeholder="")
        cohort.download(name, table)


def _heading(column: str) -> str:
    return _HEADINGS.get(column, column.replace("_", " ").capitalize())
