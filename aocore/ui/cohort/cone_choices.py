"""Choosing what is measured on the cones, and where. The choice holds from section to section."""

from collections.abc import Sequence

import streamlit as st

from aocore.cohort.cone_outcomes import (
    LESION_AREA,
    OVERALL_PER_DEG2,
    OVERALL_PER_MM2,
    Measure,
    Place,
)
from aocore.services.cohort.cohort_tables import LESION, measured_places
from aocore.ui.cohort.chosen_cohort import ChosenCohort
from aocore.ui.cohort.cohort_filters import kept
from aocore.ui.common.widgets import link_to


def choose_measure(
    cohort: ChosenCohort, measures: Sequence[Measure], key: str = "measure"
) -> Measure:
    """Offer the density that counts lost retina first, in the unit that most visits have."""
    by_label = {measure.label: measure for measure in measures}
    has_mm = cohort.visits.axial_length_mm.notna().mean() >= 0.5
    usual = OVERALL_PER_MM2 if has_mm else OVERALL_PER_DEG2
    index = measures.index(usual) if usual in measures else 0
    return by_label[st.selectbox("Measure", by_label, index, **kept(key))]


def choose_place(cohort: ChosenCohort, measure: Measure) -> Place:
    """Offer the place with the most measurements first. With none, end the page."""
    if measure is LESION_AREA:
        return LESION
    places = measured_places(cohort.actor)
    if not places:
        st.info("No region has been measured yet. Regions come from a visit's montage.")
        link_to("import_", "Import whole visits")
        st.stop()
    by_label = {place.label: place for place in places}
    fullest = max(places, key=places.__getitem__)
    label = st.selectbox(
        "Where",
        by_label,
        list(by_label).index(fullest.label),
        help="4T is the place 4 degrees temporal of the fovea; N, S and I are nasal, superior and "
        "inferior. Regions drawn on the Visit page are here under their names.",
        **kept("place"),
    )
    return by_label[label]


def explain_measure(measure: Measure) -> None:
    st.caption(f"{measure.name} {measure.meaning}.")
