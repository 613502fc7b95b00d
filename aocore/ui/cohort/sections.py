"""The sections of the Statistics page."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from aocore.services.cohort.cohort_tables import grade_sources
from aocore.ui.cohort import quality_views
from aocore.ui.cohort.chosen_cohort import ChosenCohort
from aocore.ui.cohort.cohort_filters import kept, show_filters
from aocore.ui.cohort.comparison_view import show_comparison
from aocore.ui.cohort.factors_view import show_factors
from aocore.ui.cohort.repeatability_view import show_repeatability
from aocore.ui.cohort.statistics_views import show_by_eccentricity, show_demographics

QUALITY_SECTIONS = {
    "Categories": quality_views.show_categories,
    "Poor windows": quality_views.show_poor_windows,
    "What affects quality": show_factors,
    "LAPE": quality_views.show_lape,
    "Contrast and sharpness": quality_views.show_contrast_and_sharpness,
}


def _show_image_quality(cohort: ChosenCohort) -> None:
    show_filters(cohort.selection, by_place=True)
    left, right = st.columns(2)
    section = left.selectbox("Show", QUALITY_SECTIONS, **kept("quality section"))
    sources = {source.label: source for source in grade_sources(cohort.all_visits)}
    source = right.selectbox(
        "Source of grades",
        sources,
        help="A window is 50 µm wide. Its category says what can be seen, and not how ill the "
        "eye is: 1 is cut off by the image's edge, 2 lacks visible cones in a quadrant, and 3 "
        "shows cones in all four.",
        **kept("source"),
    )
    QUALITY_SECTIONS[section](quality_views.GradedCohort(cohort, sources[source]))


SECTIONS: dict[str, Callable[[ChosenCohort], None]] = {
    "Compare groups": partial(show_comparison, over_time=False),
    "Over time": partial(show_comparison, over_time=True),
    "By eccentricity": show_by_eccentricity,
    "Repeatability": show_repeatability,
    "Demographics": show_demographics,
    "Image quality": _show_image_quality,
}
