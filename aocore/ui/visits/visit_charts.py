"""The charts of the Visit and Follow-up pages."""

from html import escape

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from aocore import palette
from aocore.geometry import Scale
from aocore.optics.magnification import nominal_px_per_deg
from aocore.quality.status import NOT_JUDGED_COLOUR, NOT_JUDGED_LABEL, WindowStatus
from aocore.visit.findings import PER_MM2, DensityUnit
from aocore.visit.protocol import Meridian
from aocore.visit.regions import RegionKind
from aocore.visit.summary import VisitSummary, describe_density, percent

_OVERALL = "Overall: no cones seen counts as none"


def density_chart(summary: VisitSummary, scale: Scale) -> go.Figure:
    """Draw each imaged meridian's loci against the norm."""
    unit, regions = summary.unit, summary.regions
    meridians = [m for m in Meridian if (regions["meridian"] == m).any()]
    titles = [meridian.capitalize() for meridian in meridians]
    figure = make_subplots(
        cols=len(titles), shared_yaxes=True, subplot_titles=titles, horizontal_spacing=0.025
    )
    um_per_deg = scale.um_per_px * nominal_px_per_deg(scale) if unit == PER_MM2 else None
    for column, meridian in enumerate(meridians, 1):
        loci = regions[regions["meridian"] == meridian].sort_values("eccentricity_deg")
        band = _band(summary.norm.band(meridian, um_per_deg), f"Healthy: {summary.norm.source}")
        _add_traces(figure, [band, *_density_traces(loci["eccentricity_deg"], loci, unit)], column)
    figure.update_annotations(font_size=13, yshift=-20)
    furthest_deg = regions.loc[regions["meridian"].notna(), "eccentricity_deg"].max()
    figure.update_xaxes(range=(0.4, max(furthest_deg, 6) + 0.6), dtick=2, ticksuffix="°")
    figure.update_yaxes(rangemode="tozero", tickformat=",")
    return figure.update_yaxes(title={"text": unit.label, "standoff": 12}, col=1)


def trend_chart(rows: pd.DataFrame, unit: DensityUnit) -> go.Figure:
    """Draw one region at each of its visits: its density or, for an outline, its area."""
    figure, dates = make_subplots(), pd.to_datetime(rows["date"])
    is_outline = rows["kind"].iloc[0] == RegionKind.OUTLINE
    traces = _area_traces(dates, rows, unit) if is_outline else _density_traces(dates, rows, unit)
    changed = rows["change_beyond_noise"] == 1
    beyond_noise = go.Scatter(
        x=dates[changed],
        y=rows.loc[changed, unit.area if is_outline else unit.overall],
        name="Changed beyond noise",
        mode="markers",
        marker={"symbol": "circle-open", "size": 17, "color": palette.INK},
        hoverinfo="skip",
    )
    _add_traces(figure, [*traces, beyond_noise], 1)
    title = unit.area_label if is_outline else unit.label
    return figure.update_yaxes(rangemode="tozero", tickformat=",", title=title)


def _density_traces(x: pd.Series, rows: pd.DataFrame, unit: DensityUnit) -> list[go.Scatter]:
    """Return the densities, the overall ones where they differ, and marks where there is none."""
    density, hover = rows[unit.column], pd.Series(_hover_texts(rows, unit), rows.index)
    bars = {"array": rows[unit.high] - density, "arrayminus": density - rows[unit.low]}
    measured = go.Scatter(
        x=x,
        y=density,
        error_y={**bars, "thickness": 1, "width": 3},
        name="Where cones were measured",
        mode="lines+markers",
        marker={"color": WindowStatus.MEASURED.colour, "size": 8},
        hovertext=hover,
        hoverinfo="text",
    )
    has_loss = (rows["no_cones_share"] >= 0.01) & rows[unit.overall].notna()
    is_unjudged = rows[unit.overall].isna()
    others = (
        (_OVERALL, has_loss, rows[unit.overall], WindowStatus.NO_CONES.colour, "diamond"),
        (NOT_JUDGED_LABEL, is_unjudged, pd.Series(0, rows.index), NOT_JUDGED_COLOUR, "x"),
    )
    return [measured] + [
        go.Scatter(
            x=x[shown],
            y=y[shown],
            name=name,
            mode="markers",
            marker={"color": colour, "size": 9, "symbol": symbol},
            hovertext=hover[shown],
            hoverinfo="text",
            cliponaxis=False,
        )
        for name, shown, y, colour, symbol in others
    ]


def _area_traces(dates: pd.Series, rows: pd.DataFrame, unit: DensityUnit) -> list[go.Scatter]:
    areas = {"As outlined": (rows[unit.area], WindowStatus.NO_CONES.colour)}
    if unit == PER_MM2 and not np.allclose(rows["common_area_mm2"], rows[unit.area], rtol=0.02):
        areas["On retina judged at every visit"] = (rows["common_area_mm2"], palette.GREY)
    return [
        go.Scatter(x=dates, y=y.round(4), name=name, mode="lines+markers", marker_color=colour)
        for name, (y, colour) in areas.items()
    ]


def _add_traces(figure: go.Figure, traces: list[go.Scatter], column: int) -> None:
    """Add a panel's traces. Each kind enters the legend once, and only if it has points."""
    listed = {trace.name for trace in figure.data}
    traces = [trace for trace in traces if len(trace.x)]
    for trace in traces:
        trace.update(legendgroup=trace.name, showlegend=trace.name not in listed)
    figure.add_traces(traces, 1, column)


def _band(ranges: pd.DataFrame, name: str) -> go.Scatter:
    return go.Scatter(
        x=[*ranges["eccentricity_deg"], *ranges["eccentricity_deg"][::-1]],
        y=[*ranges["low"], *ranges["high"][::-1]],
        name=escape(name, quote=False),
        mode="lines",
        fill="toself",
        fillcolor=palette.NORM_BAND_COLOUR,
        line={"width": 1, "color": palette.NORM_BAND_COLOUR},
        hoverinfo="skip",
    )


def _hover_texts(rows: pd.DataFrame, unit: DensityUnit) -> list[str]:
    return [
        f"<b>{escape(row['label'])}</b><br>{describe_density(row, unit)}<br>"
        + (f"spacing {row['spacing_um']:.1f} µm<br>" if pd.notna(row["spacing_um"]) else "")
        + f"{percent(row['measured_share'])} measured, "
        + f"{percent(row['no_cones_share'])} no cones seen"
        for _, row in rows.iterrows()
    ]
