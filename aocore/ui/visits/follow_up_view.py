"""The parts of the Follow-up page."""

import html
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from aocore import palette
from aocore.services.auth.access import Actor
from aocore.services.visits.eyes import Eye
from aocore.services.visits.follow_up import change_between, visits_with_a_montage
from aocore.services.visits.visit_state import VisitState
from aocore.services.visits.visit_summaries import montage_overview
from aocore.store.freshness import Lag
from aocore.ui.common.charts import show_figure
from aocore.ui.common.viewer import Outline, viewer
from aocore.ui.common.widgets import choose_id
from aocore.ui.visits.map_layers import change_layer
from aocore.ui.visits.montage_view import focus_on, fovea_markers, montage_pane, montage_picture
from aocore.ui.visits.region_figures import describe_outcome, with_bold_lead
from aocore.ui.visits.shown_regions import (
    ShownRegion,
    as_shown,
    choose_region,
    open_region,
    opened_region,
    outlines_of,
    region_at,
)
from aocore.ui.visits.visit_charts import trend_chart
from aocore.visit.progression import FollowUp, describe_rate
from aocore.visit.regions import RegionKind
from aocore.visit.summary import describe_area, percent
from aocore.wording import counted

_CLICK_REACH_UM = 100.0


def choose_eye(actor: Actor) -> int | None:
    """Choose among the eyes with two visits, and the eye of the visit that the address names.

    Return one of its visits, or None if there is no such eye.
    """
    asked = st.query_params.get("visit") or st.session_state.get("last visit", "")
    asked_id = int(asked) if asked.isdecimal() and len(asked) < 10 else 0
    visits = visits_with_a_montage(actor, also=asked_id).fillna({"code": "Unassigned"})
    eyes = visits.assign(id=visits.index).groupby(["code", "eye"], sort=False)["id"].agg(list)
    labels = {
        asked_id if asked_id in ids else ids[-1]: f"{code} · {eye} · {counted(len(ids), 'visit')}"
        for (code, eye), ids in eyes.items()
        if len(ids) > 1 or asked_id in ids
    }
    return choose_id("Eye", labels, "visit", label_visibility="collapsed") if labels else None


def visit_to_wait_for(eye: Eye) -> VisitState | None:
    """Return a visit that is not up to date, and is not merely waiting for another."""
    return next((s for s in eye.states.values() if s.lag not in (None, Lag.COMPARING)), None)


def show_findings(follow_up: FollowUp) -> None:
    st.markdown("  \n".join(map(with_bold_lead, follow_up.findings)))


def show_comparison(actor: Actor, eye: Eye, follow_up: FollowUp) -> None:
    """Show two visits over each other, and beside them one region at all the visits."""
    regions = as_shown(follow_up.latest.reset_index())
    opened = opened_region(regions)
    picture, panel = st.columns([8, 5], gap="medium")
    with panel:
        choose_region(regions, "Click a region, or choose one here")
        _show_trend(follow_up, opened or _gravest(regions, follow_up))
    with picture:
        _show_visits(actor, eye, follow_up, regions)
        if (follow_up.measurements["kind"] == RegionKind.OUTLINE).any():
            st.caption("The earlier visit's outlines are dashed, and the later one's solid.")
    if follow_up.not_compared:
        st.markdown(with_bold_lead(follow_up.not_compared))


def show_table(follow_up: FollowUp) -> None:
    unit, latest = follow_up.unit, follow_up.latest
    first = follow_up.measurements.drop_duplicates("region").set_index("region")

    def value(row: pd.Series) -> str:
        if row["kind"] == RegionKind.OUTLINE:
            return describe_area(row[unit.area], unit)
        density = row[unit.column]
        return row["missing_reason"] if pd.isna(density) else f"{density:,.0f}"

    def from_to(column: str, style: str | None = None) -> pd.Series:
        before, after = (
            rows[column].map(style.format if style else percent, "ignore").astype(object)
            for rows in (first, latest)
        )
        return (before + " → " + after).where(latest["kind"] != RegionKind.OUTLINE)

    rates = {name: follow_up.rate_of(name) for name in latest.index}
    table = pd.DataFrame(
        {
            "Region": latest["label"],
            "First": first.apply(value, axis=1),
            "Latest": latest.apply(value, axis=1),
            "No cones seen": from_to("no_cones_share"),
            "Change": latest.apply(describe_outcome, axis=1),
            "A year (95% interval)": {
                name: describe_rate(rate, briefly=True)
                for name, rate in rates.items()
                if rate is not None
            },
            "Spacing (µm)": from_to("spacing_um", "{:.1f}"),
            "Not judged": from_to("not_judged_share"),
        },
        index=latest.index,
    )
    notable_first = np.argsort(-latest["change_beyond_noise"].fillna(-1).to_numpy(), kind="stable")
    st.dataframe(table.iloc[notable_first].astype(object).fillna(""), hide_index=True)
    st.caption(
        f"Densities are in {unit.label}, where cones were measured. Change and rate are taken on "
        "the retina that was judged at both visits, and count retina with no cones seen as having "
        "none. Noise includes what differs from day to day; about one unchanged region in a "
        "hundred goes beyond it."
    )


def _gravest(regions: list[ShownRegion], follow_up: FollowUp) -> ShownRegion:
    """Return the region to show first: a lesion with a rate, the largest loss, or the whole."""

    def gravity(region: ShownRegion) -> tuple[bool, float, bool]:
        row = follow_up.latest.loc[region.name]
        is_lesion = region.kind is RegionKind.OUTLINE and row["change_beyond_noise"] == 1
        loss = -np.nan_to_num(row["change"]) if row["change_beyond_noise"] == 1 else 0
        return is_lesion, max(loss, 0), region.kind is RegionKind.WHOLE

    return max(regions, key=gravity)


def _show_trend(follow_up: FollowUp, region: ShownRegion) -> None:
    rows = follow_up.measurements[follow_up.measurements["region"] == region.name]
    rate = follow_up.rate_of(region.name)
    note = (
        "No rate: it could be compared at fewer than two visits."
        if rate is None
        else describe_rate(rate)
    )
    show_figure(trend_chart(rows, follow_up.unit), html.escape(region.label), note, height=440)


def _show_visits(actor: Actor, eye: Eye, follow_up: FollowUp, regions: list[ShownRegion]) -> None:
    dates = {n: str(eye.states[n].visit.date) for n in eye.to_baseline}
    ids = list(dates)
    hidden: dict[str, Any] = {"label_visibility": "collapsed", "width": 140}
    with st.container(horizontal=True, vertical_alignment="center"):
        earlier_id = st.selectbox("Earlier visit", ids[:-1], 0, dates.__getitem__, **hidden)
        after = ids[ids.index(earlier_id) + 1 :]
        later_id = st.selectbox("Later visit", after, len(after) - 1, dates.__getitem__, **hidden)
        side_by_side, restored = st.toggle("Side by side"), st.toggle("Restored")
    earlier, later = eye.states[earlier_id], eye.states[later_id]
    # Everything is drawn in the earlier visit's pixels.
    regions = [_carried(region, eye, earlier_id) for region in regions]
    opened = opened_region(regions)
    outlines = outlines_of([r for r in regions if r.kind is not RegionKind.OUTLINE], opened)
    before = montage_pane(
        earlier,
        montage_overview(actor, earlier),
        restored,
        dates[earlier_id],
        fovea_markers(earlier),
        [*outlines, *_lesions(follow_up, eye, earlier_id, earlier_id, dashed=True)],
    )
    laid_on = (earlier, eye.alignment(later_id, earlier_id))
    now = replace(
        before,
        picture=montage_picture(later, montage_overview(actor, later), restored, laid_on),
        title=dates[later_id],
        layers=[change_layer(*change_between(actor, eye, earlier_id, later_id))],
        outlines=[*before.outlines, *_lesions(follow_up, eye, later_id, earlier_id, dashed=False)],
    )
    blended = replace(now, underlay=before.picture, underlay_title=before.title)
    is_small = opened and opened.kind in (RegionKind.PROTOCOL, RegionKind.DRAWN)
    click = viewer(
        [before, now] if side_by_side else [blended],
        key="follow-up",
        height=380,
        grows=True,
        show=() if is_small else ("Change",),
        focus=focus_on(opened.shape) if opened and is_small else None,
    )
    reach_px = _CLICK_REACH_UM / earlier.scale.um_per_px
    if click and (region := region_at(regions, np.array([click.x, click.y]), reach_px)):
        open_region(region.token)
        st.rerun()
    elif click:
        st.toast(
            "No region is here. Draw one on the Visit page, and it is followed at every visit."
        )


def _carried(region: ShownRegion, eye: Eye, to_id: int) -> ShownRegion:
    assert region.row is not None
    alignment = eye.alignment(region.row["visit_id"], to_id)
    return replace(region, shape=region.shape and alignment.carry(region.shape))


def _lesions(
    follow_up: FollowUp, eye: Eye, visit_id: int, to_id: int, dashed: bool
) -> list[Outline]:
    rows = follow_up.measurements
    rows = rows[(rows["visit_id"] == visit_id) & (rows["kind"] == RegionKind.OUTLINE)]
    carry = eye.alignment(visit_id, to_id).carry
    return [
        Outline(carry(shape), colour=palette.REGION_COLOUR, dashed=dashed)
        for shape in rows["shape"]
    ]
