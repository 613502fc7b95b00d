"""The parts of the Follow-up page."""

import numpy as np
import pandas as pd
import streamlit as st

from aocore.services.visits.follow_up import FollowUp
from aocore.services.visits.visit_state import VisitState
from aocore.services.visits.visit_summaries import describe_fovea
from aocore.ui.common.layers import density_of
from aocore.ui.common.text import escape
from aocore.ui.common.viewer import viewer
from aocore.ui.visits.montage_view import locus_marker, marker_at, montage_pane
from aocore.visit.change import CONFIDENCE, Outcome
from aocore.visit.protocol import LOCUS_BY_NAME

_NOTABLE = (Outcome.LOWER, Outcome.HIGHER, Outcome.LOST)
_SPOT_WIDTH_PX = 250


def choose_visits(visits: pd.DataFrame) -> tuple[int, int]:
    """An eye, then its earlier and its later visit. A link from a visit starts at that one."""
    eyes = visits["code"] + " · " + visits["eye"]
    asked = next((n for n in visits.index if str(n) == st.query_params.get("visit")), None)
    names = list(eyes.unique())
    first, second, third = st.columns(3)
    eye = first.selectbox("Eye", names, names.index(eyes[asked]) if asked else 0)
    dates = {int(n): str(date) for n, date in visits.loc[eyes == eye, "date"].items()}
    ids = list(dates)
    start = ids.index(asked) - 1 if asked in ids[1:] else len(ids) - 2
    later = third.selectbox("Later visit", ids[1:], start, dates.__getitem__)
    earlier = second.selectbox("Earlier visit", ids[: ids.index(later)], 0, dates.__getitem__)
    return earlier, later


def show_summary(follow_up: FollowUp) -> None:
    loci = follow_up.loci
    named = {o: ", ".join(loci.index[loci["outcome"] == o]) for o in Outcome}
    compared, judged = loci["change"].count(), loci["noise_low"].count()
    parts = [f"**{compared} loci could be compared.**"]
    parts += [f"**{o}:** {named[o]}." for o in (Outcome.LOWER, Outcome.HIGHER) if named[o]]
    if judged and not (named[Outcome.LOWER] or named[Outcome.HIGHER]):
        parts.append("None changed beyond noise.")
    if compared > judged:
        parts.append("Their tiles overlap too little to tell change from noise.")
    if named[Outcome.LOST]:
        by_reason = loci[loci["outcome"] == Outcome.LOST].groupby("reason_after").groups
        lost = "; ".join(f"{', '.join(names)} ({reason})" for reason, names in by_reason.items())
        parts.append(f"**{Outcome.LOST}:** {lost}.")
    if named[Outcome.NOT_REPEATED]:
        parts.append(f"{Outcome.NOT_REPEATED}: {named[Outcome.NOT_REPEATED]}.")
    st.markdown(" ".join(parts))


def describe_noise(follow_up: FollowUp) -> str:
    if not follow_up.loci["noise_low"].count():
        return "The noise is not known, since too few spots were measurable on two tiles."
    return (
        f"Noise is the {CONFIDENCE:.0%} range of the difference between two tiles of one visit, "
        f"from {follow_up.repeat_spots} spots where they overlap."
    )


def show_side_by_side(earlier: VisitState, later: VisitState, follow_up: FollowUp) -> None:
    before, after, anatomy = follow_up.before, follow_up.after, follow_up.anatomy
    loci = _reported(follow_up)
    with st.container(horizontal=True, vertical_alignment="center"):
        name = st.selectbox(
            "Locus",
            loci.index,
            None,
            lambda name: f"{LOCUS_BY_NAME[name].label}: {loci.loc[name, 'outcome'].lower()}",
            placeholder="Zoom to a locus",
            label_visibility="collapsed",
            width=340,
        )
        restored = st.toggle("Restored")
        st.caption(f"Loci follow the earlier visit. {escape(describe_fovea(earlier))}")
    markers = [marker_at(anatomy.fovea_xy, "Fovea")] + [
        locus_marker(anatomy, LOCUS_BY_NAME[n], outcome in _NOTABLE, Outcome(outcome).colour)
        for n, outcome in loci["outcome"].items()
    ]
    first = density_of(before.windows)[0]
    known = first[np.isfinite(first)]
    limits = tuple(np.percentile(known, (2, 98))) if known.size else None
    panes = [
        montage_pane(state, overview, restored, str(state.visit.date), markers, limits)
        for state, overview in ((earlier, before), (later, after))
    ]
    focus = name and (*anatomy.to_frame(LOCUS_BY_NAME[name].retinal_deg), _SPOT_WIDTH_PX)
    viewer(panes, key="follow-up", height=420, show=("Cause",), focus=focus)


def show_table(follow_up: FollowUp) -> None:
    loci = _reported(follow_up)
    table = {
        "Locus": [LOCUS_BY_NAME[name].label for name in loci.index],
        "Outcome": loci["outcome"],
        "Earlier": loci["density_before"].map("{:,.0f}".format, "ignore"),
        "Later": loci["density_after"].map("{:,.0f}".format, "ignore"),
        "Change": loci["change"].map("{:+.1%}".format, "ignore"),
        "Noise": (
            loci["noise_low"].map("{:+.0%} to ".format) + loci["noise_high"].map("{:+.0%}".format)
        ).where(loci["noise_low"].notna()),
        "Measurable": _from_to(loci, "measurable"),
        "Sharp, no cones": _from_to(loci, "no_cones"),
        "Why not, later": loci["reason_after"],
    }
    st.caption(f"Densities in {follow_up.unit.label}; windows are counted out of five.")
    st.dataframe(pd.DataFrame(table).astype(object).fillna(""), hide_index=True)


def _reported(follow_up: FollowUp) -> pd.DataFrame:
    """The loci with anything to say, the notable ones first."""
    loci = follow_up.loci
    loci = loci[loci["measurable_before"] + loci["measurable_after"] + loci["no_cones_after"] > 0]
    return loci.sort_values("outcome", key=lambda outcomes: ~outcomes.isin(_NOTABLE), kind="stable")


def _from_to(loci: pd.DataFrame, count: str) -> pd.Series:
    return loci[f"{count}_before"].astype(str) + " → " + loci[f"{count}_after"].astype(str)
