"""The figures of the Statistics page. A group keeps its colour in all of them."""

import html
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import cycle

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from aocore import palette
from aocore.cohort.descriptives import EVERYONE
from aocore.quality.categories import Category
from aocore.visit.protocol import Meridian

Colours = dict[str, str]
# Plotly reads tags in text, and knows no entity for a quote.
plain_text = partial(html.escape, quote=False)
_POOR_AXIS = {"title": "Category 2, out of 2 and 3", "tickformat": ".0%", "range": (0, 1.02)}
_RATIO_TICKS = (0.001, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 1000)


def group_colours(groups: Iterable[str]) -> Colours:
    return {**dict(zip(groups, cycle(palette.SERIES))), EVERYONE: "#444444"}


def categories_chart(table: pd.DataFrame) -> go.Figure:
    bars = [
        go.Bar(
            name=f"{category}: {Category(category).label}",
            y=rows.group.astype("str").map(plain_text),
            x=rows.share,
            customdata=rows.windows,
            texttemplate="%{x:.0%}",
            hovertemplate="%{customdata:,} windows<extra></extra>",
            orientation="h",
            marker_color=palette.CATEGORY_COLOURS[category],
        )
        for category, rows in table.groupby("category")
    ]
    return go.Figure(bars).update_layout(
        barmode="stack",
        legend_traceorder="normal",
        xaxis={"title": "Share of windows", "tickformat": ".0%", "range": (0, 1)},
        yaxis={"autorange": "reversed", "type": "category"},
    )


def lape_chart(table: pd.DataFrame, colours: Colours) -> go.Figure:
    boxes = [
        go.Box(
            x=[f"Category {category}" for category in rows.category],
            lowerfence=rows.minimum,
            q1=rows.q1,
            median=rows["median"],
            q3=rows.q3,
            upperfence=rows.maximum,
            **style,
        )
        for rows, style in by_group(table, colours)
    ]
    return go.Figure(boxes).update_layout(
        boxmode="group",
        xaxis_categoryorder="category ascending",
        yaxis_title="LAPE (range and quartiles)",
    )


def location_chart(table: pd.DataFrame, colours: Colours) -> go.Figure:
    """Draw the horizontal and the vertical meridian side by side, each through the fovea."""
    figure = go.Figure(layout={"yaxis": _POOR_AXIS})
    panels = (
        ("", Meridian.NASAL, Meridian.TEMPORAL, (0, 0.48)),
        ("2", Meridian.INFERIOR, Meridian.SUPERIOR, (0.52, 1)),
    )
    for axis, left, right, domain in panels:
        side = table.meridian.astype("str").map({left.value: -1, right.value: 1})
        degrees = table.eccentricity_deg * side.where(table.eccentricity_deg > 0, 0)
        placed = table.assign(degrees=degrees).dropna(subset="degrees").sort_values("degrees")
        for rows, style in by_group(placed, colours):
            figure.add_scatter(
                x=rows.degrees,
                y=rows.poor_share,
                customdata=rows.windows,
                hovertemplate="%{y:.0%} of %{customdata:,} windows",
                mode="lines+markers",
                xaxis=f"x{axis}",
                showlegend=not axis,
                **style,
            )
        ticks = np.arange(-10, 11, 2)
        figure.layout[f"xaxis{axis}"] = {
            "title": f"← {left}   degrees   {right} →",
            "domain": domain,
            "anchor": "y",
            "tickvals": ticks,
            "ticktext": np.abs(ticks),
        }
    return figure


def subjects_chart(table: pd.DataFrame, colours: Colours) -> go.Figure:
    ranked = table.sort_values(["group", "poor_share"])
    ranked = ranked.assign(rank=np.arange(len(ranked)))
    bars = [
        go.Bar(
            x=rows["rank"],
            y=rows.poor_share,
            customdata=rows[["subject", "windows"]],
            hovertemplate="%{customdata[0]}: %{y:.0%} of %{customdata[1]:,} windows",
            marker_line_width=0,
            **style,
        )
        for rows, style in by_group(ranked, colours)
    ]
    return go.Figure(bars).update_layout(
        xaxis={"title": "Subjects, ranked within their group", "tickvals": []},
        yaxis=_POOR_AXIS,
    )


def eccentricity_note(table: pd.DataFrame) -> str:
    single = " Open marks are of one subject." if table.subjects.eq(1).any() else ""
    return f"Mean over subjects, with its 95% interval.{single}"


def eccentricity_chart(table: pd.DataFrame, label: str, colours: Colours) -> go.Figure:
    # Groups are set a little apart, so that their error bars do not hide one another.
    rank = table.group.astype("str").rank(method="dense")
    dodged = table.assign(x=table.eccentricity_deg + 0.08 * (rank - (rank.max() + 1) / 2))
    lines = [
        go.Scatter(
            x=rows.x,
            y=rows["mean"],
            error_y={
                "array": rows.ci_high - rows["mean"],
                "arrayminus": rows["mean"] - rows.ci_low.clip(lower=0),
                "thickness": 1,
                "width": 2,
            },
            # Without its bar, one subject's value would look like the surest of all.
            marker_symbol=np.where(rows.subjects > 1, "circle", "circle-open"),
            customdata=rows[["subjects"]],
            hovertemplate="%{y:,.3~r}; subjects: %{customdata[0]}",
            mode="lines+markers",
            **style,
        )
        for rows, style in by_group(dodged, colours)
    ]
    return go.Figure(lines).update_layout(
        xaxis={"title": "Degrees from the fovea", "dtick": 1},
        yaxis={
            "title": {"text": label, "standoff": 14},
            "rangemode": "tozero",
            "tickformat": ",~r",
        },
    )


def shares_chart(table: pd.DataFrame, share: str, title: str, colours: Colours) -> go.Figure:
    """Draw one of the shares of the area by eccentricity."""
    bars = [
        go.Bar(x=rows.eccentricity_deg, y=rows[share], hovertemplate="%{y:.0%}", **style)
        for rows, style in by_group(table, colours)
    ]
    return go.Figure(bars).update_layout(
        xaxis={"title": "Degrees from the fovea", "dtick": 1},
        yaxis={"title": title, "tickformat": ".0%", "range": (0, 1.02)},
    )


def forest_plot(terms: pd.DataFrame) -> go.Figure:
    clear = (terms.ci_low > 1) | (terms.ci_high < 1)
    points = go.Scatter(
        x=terms.odds_ratio,
        y=terms.term,
        error_x={
            "array": terms.ci_high - terms.odds_ratio,
            "arrayminus": terms.odds_ratio - terms.ci_low,
        },
        mode="markers",
        marker={
            "size": 9,
            "color": palette.BLUE,
            "symbol": np.where(clear, "square", "square-open"),
        },
        hovertemplate="%{x:.3f}<extra></extra>",
        showlegend=False,
    )
    is_wide = max(terms.ci_high.max(), 1) / min(terms.ci_low.min(), 1) > 6
    figure = go.Figure(points).update_layout(
        xaxis={
            "title": "Odds ratio, with its 95% interval",
            "type": "log",
            "tickvals": _RATIO_TICKS if is_wide else None,
        },
        yaxis={"range": (len(terms) - 0.5, -0.5)},
    )
    # A trace, unlike a shape, makes the axis reach to 1.
    return figure.add_scatter(
        x=[1, 1],
        y=[0, 1],
        yaxis="y2",
        mode="lines",
        line={"color": palette.GREY, "dash": "dot", "width": 1},
        hoverinfo="skip",
        showlegend=False,
    ).update_layout(yaxis2={"overlaying": "y", "visible": False, "range": (0, 1)})


def by_group(
    table: pd.DataFrame, colours: Colours
) -> Iterator[tuple[pd.DataFrame, dict[str, str]]]:
    """Yield each group's rows and its trace's style."""
    for group, colour in colours.items():
        if len(rows := table[table.group == group]):
            yield rows, {"name": plain_text(group), "legendgroup": group, "marker_color": colour}
