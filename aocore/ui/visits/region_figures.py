"""One region's figures, as every page shows them."""

from collections.abc import Callable
from functools import partial

import pandas as pd
import streamlit as st

from aocore.quality.status import NOT_JUDGED_COLOUR, NOT_JUDGED_LABEL, WindowStatus
from aocore.services.auth.access import Actor
from aocore.services.visits import drawn_regions
from aocore.ui.common.callbacks import toasting_errors
from aocore.ui.common.confirmation import confirm_button
from aocore.ui.common.text import escape
from aocore.visit.findings import DensityUnit
from aocore.visit.norms import describe_z
from aocore.visit.progression import describe_change
from aocore.visit.shapes import LONGEST_NAME
from aocore.visit.summary import MUCH_NO_CONES_SHARE, describe_area, percent

_SHARES = (
    ("measured_share", "Cones measured", WindowStatus.MEASURED.colour),
    ("no_cones_share", WindowStatus.NO_CONES.label, WindowStatus.NO_CONES.colour),
    ("not_judged_share", NOT_JUDGED_LABEL, NOT_JUDGED_COLOUR),
)
_MOSAIC_METRICS = {
    "nearest_distance_um": ("Distance to the nearest neighbour", "{:.2f} µm"),
    "intercell_distance_um": ("Mean distance to all neighbours", "{:.2f} µm"),
    "furthest_distance_um": ("Distance to the furthest neighbour", "{:.2f} µm"),
    "voronoi_area_um2": ("Area around each cone (Voronoi cell)", "{:.1f} µm²"),
    "six_sided_share": ("Cones with six neighbours", "{:.0%}"),
    "area_regularity": ("Regularity of that area (mean over SD)", "{:.1f}"),
    "intercell_regularity": ("Regularity of the mean distance", "{:.1f}"),
}


def with_bold_lead(sentence: str) -> str:
    """Return a finding as Markdown, with what comes before its colon in bold."""
    lead, colon, rest = sentence.partition(": ")
    return f"**{escape(lead)}:** {escape(rest)}" if colon else escape(sentence)


def show_shares(row: pd.Series) -> None:
    """Show a bar of what was measured, showed no cones, and could not be judged."""
    shares = [(row[column], label, colour) for column, label, colour in _SHARES]
    bar = "".join(f"<div style='flex: {share}; background: {c}'></div>" for share, _, c in shares)
    legend = "".join(
        f"<span><span style='color: {colour}'>■</span> {label} <b>{percent(share)}</b></span>"
        for share, label, colour in shares
    )
    st.html(
        f"<div style='display: flex; height: 14px'>{bar}</div>"
        f"<div style='display: flex; flex-wrap: wrap; gap: 0 14px; font-size: 0.85rem'>"
        f"{legend}</div>"
    )


def show_figures(row: pd.Series, unit: DensityUnit) -> None:
    if pd.isna(row[unit.column]):
        lines = [f"**No density:** {row['missing_reason']}."]
    else:
        lines = _density_lines(row, unit)
    if pd.notna(row[unit.area]):
        area = f"Area {describe_area(row[unit.area], unit)}"
        is_partly_imaged = row["imaged_share"] < 0.9
        lines.append(
            area + (f", the {row['imaged_share']:.0%} that was imaged" if is_partly_imaged else "")
        )
    if pd.notna(row.get("change_beyond_noise")):
        where = ", where judged at both" if row["not_judged_share"] > 0.1 else ""
        lines.append(f"Since the first visit: {describe_outcome(row)}{where}")
    st.markdown("  \n".join(lines))
    if pd.notna(row["measured_share"]):
        show_shares(row)


def _density_lines(row: pd.Series, unit: DensityUnit) -> list[str]:
    """Put a density into words. Where much shows no cones, that comes first."""
    density, overall = (
        f"{row[column]:,.0f} {unit.label}" for column in (unit.column, unit.overall)
    )
    interval = ""
    if pd.notna(row[unit.low]):
        interval = f" (95% interval {row[unit.low]:,.0f} to {row[unit.high]:,.0f})"
    is_bare = row["no_cones_share"] >= MUCH_NO_CONES_SHARE
    lines = [f"**{density}**{interval}"]
    if is_bare:
        lines = [
            f"**No cones seen in {percent(row['no_cones_share'])}:** {overall} overall",
            f"Where measured: {density}{interval}",
        ]
    if pd.notna(row.get("z_score")):
        against = describe_z(row["z_score"])
        lines.append(f"That part is {against}" if is_bare else against.capitalize())
    spacing = f"Spacing {row['spacing_um']:.1f} µm · " if pd.notna(row["spacing_um"]) else ""
    lines.append(f"{spacing}{row['cone_count']:,.0f} cones counted")
    if row["no_cones_share"] > 0 and not is_bare:
        lines.append(f"{row[unit.overall]:,.0f} overall, with no cones seen counted as none")
    return lines


def show_mosaic_metrics(row: pd.Series) -> None:
    values = {
        label: style.format(row[column])
        for column, (label, style) in _MOSAIC_METRICS.items()
        if pd.notna(row[column])
    }
    if values:
        with st.popover("More metrics", type="tertiary"):
            st.table(values, border="horizontal")


def describe_outcome(row: pd.Series) -> str:
    if pd.isna(row["change_beyond_noise"]):
        return ""
    verdict = "beyond noise" if row["change_beyond_noise"] else "within noise"
    return f"{describe_change(row['change'])}, {verdict}"


def regions_table(rows: pd.DataFrame, unit: DensityUnit) -> pd.DataFrame:
    """Return the columns that a person reads first, as text."""

    def written(column: str, style: str) -> pd.Series:
        return rows[column].map(style.format, "ignore").astype(object)

    table = {
        "Region": rows["label"],
        unit.label.capitalize(): written(unit.column, "{:,.0f}").fillna(rows["missing_reason"]),
        "95% interval": written(unit.low, "{:,.0f} to ") + written(unit.high, "{:,.0f}"),
        "Spacing (µm)": written("spacing_um", "{:.1f}"),
        **{label: rows[column].map(percent, "ignore") for column, label, _ in _SHARES},
    }
    if "z_score" in rows and rows["z_score"].notna().any():
        table["Against healthy eyes"] = rows["z_score"].map(describe_z, "ignore")
    if "change" in rows and rows["change_beyond_noise"].notna().any():
        table["Since the first visit"] = rows.apply(describe_outcome, axis=1)
    return pd.DataFrame(table).astype(object).fillna("")


def show_naming(actor: Actor, region_id: int, name: str, on_delete: Callable[[], None]) -> None:
    """Let a person rename a drawn region, or delete it."""
    key = f"name of region {region_id} {name}"
    st.session_state.setdefault(key, name)

    @toasting_errors()
    def rename() -> None:
        # If it is refused, the box goes back to the name that the region has.
        typed, st.session_state[key] = st.session_state[key], name
        drawn_regions.rename_region(actor, region_id, typed)

    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.text_input(
            "Name (it is exported, so leave the patient's out)",
            max_chars=LONGEST_NAME,
            key=key,
            on_change=rename,
        )
        confirm_button(
            "Delete",
            f'Delete the region "{name}", at every visit of this eye?',
            partial(drawn_regions.delete_region, actor, region_id),
            key="delete region",
            then=on_delete,
        )
