"""The charts of the Visit and Follow-up pages."""

from html import escape

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from aocore import palette
from aocore.cones.normal import LEGRAS_SOURCE
from aocore.quality.windows import UNRESOLVED_RADIUS_DEG
from aocore.visit.bands import Band
from aocore.visit.change import Outcome
from aocore.visit.findings import WindowStatus, legend_of, map_dots
from aocore.visit.protocol import FURTHEST_LOCUS_DEG, LOCUS_BY_NAME, Meridian
from aocore.visit.summary import VisitSummary

_BAND_COLOUR = "rgba(120, 135, 150, 0.22)"
_MUTED = "#555B63"


def quality_map(summary: VisitSummary) -> go.Figure:
    """The 41 loci as they lie in the montage. A click on one reports its name as `customdata`."""
    dots = map_dots(summary.windows, summary.axes)
    figure = go.Figure()
    for look in legend_of(dots):
        own = dots[dots["look"] == look]
        figure.add_scatter(
            x=own["x"].tolist() or [None],
            y=own["y"].tolist() or [None],
            name=look.value,
            mode="markers",
            marker={"color": look.colour, "size": 6},
            hoverinfo="skip",
            unselected={"marker": {"opacity": 1}},
        )
    loci = [LOCUS_BY_NAME[name] for name in summary.loci.index]
    x, y = np.transpose([locus.retinal_deg * summary.axes for locus in loci])
    figure.add_scatter(
        x=x,
        y=y,
        mode="markers",
        marker={"size": 16, "color": "rgba(0,0,0,0)", "symbol": "square"},
        customdata=[[locus.name] for locus in loci],
        hovertext=[_locus_text(name, row, summary) for name, row in summary.loci.iterrows()],
        hoverinfo="text",
        hoverlabel={"bgcolor": "white"},
        showlegend=False,
    )
    labels = []
    for meridian in Meridian:
        along = np.multiply(meridian.direction, summary.axes)
        beside = np.abs(along[::-1])
        labels.append((*(along * (8.6, 9.8) - beside * (2.6, 1.2)), meridian.value))
        labels += [
            (*(along * degrees + beside * (1.2, 1)), f"{degrees}°")
            for degrees in range(2, FURTHEST_LOCUS_DEG + 1, 2)
        ]
    x, y, text = zip(*labels, strict=True)
    figure.add_scatter(
        x=x, y=y, text=text, mode="text", textfont_color=_MUTED, hoverinfo="skip", showlegend=False
    )
    reach = FURTHEST_LOCUS_DEG + 0.7
    hidden = {"visible": False, "fixedrange": True}
    return figure.update_layout(
        xaxis={**hidden, "range": (-reach, reach), "constrain": "domain"},
        yaxis={**hidden, "range": (reach, -reach), "scaleanchor": "x", "constrain": "domain"},
        legend={"orientation": "h", "y": 0, "yanchor": "top", "itemsizing": "constant"},
        legend_itemclick=False,
        legend_itemdoubleclick=False,
        margin={"l": 0, "r": 0, "t": 0, "b": 0},
        dragmode=False,
        clickmode="event+select",
    )


def density_chart(summary: VisitSummary, band: Band) -> go.Figure:
    figure = _by_meridian()
    for column, meridian in enumerate(Meridian, 1):
        normal, points = band.ranges[band.ranges["meridian"] == meridian], band.points
        loci = summary.along(meridian)
        hover = [_locus_text(name, row, summary) for name, row in loci.iterrows()]
        traces = [
            _band(normal["eccentricity_deg"], normal["low"], normal["high"], band.source),
            go.Scatter(
                x=points["eccentricity_deg"],
                y=points["mean"].round(),
                error_y={"array": points["high"] - points["mean"], "thickness": 1, "width": 3},
                name=LEGRAS_SOURCE,
                mode="markers",
                marker={"color": _MUTED, "symbol": "diamond-open"},
            ),
            go.Scatter(
                x=loci["eccentricity_deg"],
                y=loci["density"],
                name="This eye",
                mode="lines+markers",
                marker={"color": palette.BLUE, "size": 8},
                hovertext=hover,
                hoverinfo="text",
            ),
        ]
        _add_panel(figure, column, [*traces, _counts_under(loci)])
    figure.update_yaxes(range=(0, None), tickformat=",")
    return figure.update_yaxes(title={"text": summary.unit.label, "standoff": 12}, col=1)


def change_chart(loci: pd.DataFrame) -> go.Figure:
    reach = 1.15 * np.nanmax([0.1, *loci["change"].abs(), *loci["noise_high"]])
    figure = _by_meridian()
    for column, meridian in enumerate(Meridian, 1):
        own = loci[loci["meridian"] == meridian]
        judged = own.dropna(subset="noise_low")
        traces = [
            _band(judged["eccentricity_deg"], judged["noise_low"], judged["noise_high"], "Noise")
        ]
        for outcome in (Outcome.STEADY, Outcome.LOWER, Outcome.HIGHER, Outcome.UNJUDGED):
            rows = own[own["outcome"] == outcome]
            traces.append(
                go.Scatter(
                    x=rows["eccentricity_deg"],
                    y=rows["change"],
                    name=outcome.value,
                    mode="markers",
                    marker={"color": outcome.colour, "size": 9},
                    hovertemplate="%{x}: %{y:+.1%}",
                )
            )
        # A lost locus has no change to plot, so it is a line through the whole panel.
        lost_deg = own.loc[own["outcome"] == Outcome.LOST, "eccentricity_deg"]
        traces.append(
            go.Scatter(
                x=np.repeat(lost_deg, 3),
                y=[-reach, 0.8 * reach, None] * len(lost_deg),
                name=Outcome.LOST.value,
                mode="lines",
                line={"color": Outcome.LOST.colour, "width": 3, "dash": "dot"},
                hoverinfo="name",
            )
        )
        _add_panel(figure, column, traces)
    figure.update_yaxes(
        range=(-reach, 1.1 * reach), tickformat="+.0%", zeroline=True, zerolinecolor="#AAA"
    )
    return figure.update_yaxes(title={"text": "change in density", "standoff": 12}, col=1)


def _by_meridian() -> go.Figure:
    titles = [meridian.capitalize() for meridian in Meridian]
    figure = make_subplots(
        cols=len(titles), shared_yaxes=True, subplot_titles=titles, horizontal_spacing=0.025
    )
    figure.update_annotations(font_size=13, yshift=-20)
    degrees = (UNRESOLVED_RADIUS_DEG - 0.6, FURTHEST_LOCUS_DEG + 0.6)
    return figure.update_xaxes(range=degrees, dtick=2, ticksuffix="°")


def _add_panel(figure: go.Figure, column: int, traces: list[go.Scatter]) -> None:
    """Each kind of trace enters the legend once, and only if it has points."""
    listed = {trace.name for trace in figure.data if trace.showlegend} | {None}
    for trace in traces:
        trace.legendgroup = trace.name
        trace.showlegend = bool(len(trace.x)) and trace.name not in listed
        if not len(trace.x):  # Plotly hides a panel that has no point at all.
            trace.x = trace.y = [None]
    figure.add_traces(traces, 1, column)


def _counts_under(loci: pd.DataFrame) -> go.Scatter:
    unseen = f'<b><span style="color:{WindowStatus.NO_CONES.colour}">{{}}</span></b>'
    text = [
        f"{locus.measurable}<br>{unseen.format(locus.no_cones) if locus.no_cones else 0}"
        for locus in loci.itertuples()
    ]
    return go.Scatter(
        x=loci["eccentricity_deg"],
        y=np.zeros(len(loci)),
        text=text,
        mode="text",
        textposition="top center",
        hoverinfo="skip",
        showlegend=False,
    )


def _band(x: pd.Series, low: pd.Series, high: pd.Series, name: str) -> go.Scatter:
    return go.Scatter(
        x=[*x, *x[::-1]],
        y=[*low, *high[::-1]],
        name=escape(name, quote=False),
        mode="lines",
        fill="toself",
        fillcolor=_BAND_COLOUR,
        line={"width": 1, "color": _BAND_COLOUR},
        hoverinfo="skip",
    )


def _locus_text(name: str, locus: pd.Series, summary: VisitSummary) -> str:
    lines = [f"<b>{LOCUS_BY_NAME[name].label}</b>"]
    if not locus["imaged"]:
        return f"{lines[0]}<br>Not imaged"
    density = f"{locus['density']:,.0f} {summary.unit.label}"
    lines += [
        density if locus["measurable"] else f"No density: {locus['reason']}",
        f"{locus['measurable']} of {locus['imaged']} windows measurable",
        f"{locus['no_cones']} sharp with no cones seen",
    ]
    return "<br>".join(lines)
