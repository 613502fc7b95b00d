"""The charts of the Visit and Follow-up pages."""

from html import escape

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from aocore import palette
from aocore.cones.normal import LEGRAS_SOURCE
from aocore.montage.bands import Band
from aocore.montage.change import Outcome
from aocore.montage.findings import Look, map_dots
from aocore.montage.protocol import FURTHEST_LOCUS_DEG, LOCUS_BY_NAME, Meridian
from aocore.montage.reading import Reading
from aocore.quality.windows import UNRESOLVED_RADIUS_DEG

_BAND_COLOUR = "rgba(120, 135, 150, 0.22)"
_MUTED = "#555B63"


def quality_map(reading: Reading) -> go.Figure:
    """The 41 loci as they lie in the montage. A click on one reports its name as `customdata`."""
    dots = map_dots(reading.windows, reading.axes)
    figure = go.Figure()
    for look in Look:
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
    loci = [LOCUS_BY_NAME[name] for name in reading.loci.index]
    x, y = np.transpose([locus.retinal_deg * reading.axes for locus in loci])
    figure.add_scatter(
        x=x,
        y=y,
        mode="markers",
        marker={"size": 16, "color": "rgba(0,0,0,0)", "symbol": "square"},
        customdata=[[locus.name] for locus in loci],
        hovertext=[_locus_text(name, row, reading) for name, row in reading.loci.iterrows()],
        hoverinfo="text",
        hoverlabel={"bgcolor": "white"},
        showlegend=False,
    )
    for meridian in Meridian:
        x_sign, y_sign = np.multiply(meridian.direction, reading.axes)
        figure.add_annotation(
            x=8.6 * x_sign - 2.6 * abs(y_sign),
            y=9.8 * y_sign - 1.2 * abs(x_sign),
            text=meridian.value,
        )
        for degrees in range(2, FURTHEST_LOCUS_DEG + 1, 2):
            x_deg, y_deg = degrees * x_sign + 1.2 * abs(y_sign), degrees * y_sign + abs(x_sign)
            figure.add_annotation(x=x_deg, y=y_deg, text=f"{degrees}°", font={"size": 10})
    reach = FURTHEST_LOCUS_DEG + 0.7
    hidden = {"visible": False, "fixedrange": True}
    figure.update_annotations(showarrow=False, font_color=_MUTED)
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


def density_chart(reading: Reading, band: Band) -> go.Figure:
    figure = _by_meridian()
    for column, meridian in enumerate(Meridian, 1):
        normal, points = band.ranges[band.ranges["meridian"] == meridian], band.points
        loci = reading.along(meridian)
        hover = [_locus_text(name, row, reading) for name, row in loci.iterrows()]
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
        _add_panel(figure, column, traces)
        for locus in loci.itertuples():
            unseen = f'<b><span style="color:{Look.NO_CONES.colour}">{locus.no_cones}</span></b>'
            figure.add_annotation(
                x=locus.eccentricity_deg,
                y=0,
                yanchor="bottom",
                text=f"{locus.measurable}<br>{unseen if locus.no_cones else 0}",
                showarrow=False,
                xref=f"x{column}",
                yref=f"y{column}",
            )
    figure.update_yaxes(rangemode="tozero", tickformat=",")
    return figure.update_yaxes(title={"text": reading.unit.label, "standoff": 12}, col=1)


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
    for trace in traces:
        listed = any(t.name == trace.name and t.showlegend for t in figure.data)
        trace.update(legendgroup=trace.name, showlegend=bool(len(trace.x)) and not listed)
        figure.add_trace(trace if len(trace.x) else trace.update(x=[None], y=[None]), 1, column)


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


def _locus_text(name: str, locus: pd.Series, reading: Reading) -> str:
    lines = [f"<b>{LOCUS_BY_NAME[name].label}</b>"]
    if not locus["imaged"]:
        return f"{lines[0]}<br>Not imaged"
    density = f"{locus['density']:,.0f} {reading.unit.label}"
    lines += [
        density if locus["measurable"] else f"No density: {locus['reason']}",
        f"{locus['measurable']} of {locus['imaged']} windows measurable",
        f"{locus['no_cones']} sharp with no cones seen",
    ]
    return "<br>".join(lines)
