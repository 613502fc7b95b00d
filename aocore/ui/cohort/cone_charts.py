"""The figures that compare groups, follow them over time, and show repeatability."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from aocore import palette
from aocore.cohort.cone_outcomes import Measure
from aocore.cohort.group_study import GroupStudy
from aocore.ui.cohort.cohort_charts import Colours, by_group, plain_text

_CURVE_POINTS = 25
# Of the space for one group.
_DOTS_WIDTH = 0.3
_MEAN_OFFSET = 0.28


def groups_chart(study: GroupStudy, colours: Colours) -> go.Figure:
    """Draw a dot for each eye, and beside them the model's mean with its interval."""
    figure, names = go.Figure(), []
    for place, (rows, style) in enumerate(by_group(study.rows, colours)):
        names.append(style["name"])
        spread = np.random.default_rng(0).uniform(-0.5, 0.5, len(rows)) * _DOTS_WIDTH
        figure.add_scatter(
            x=place + spread, y=rows.value, mode="markers", opacity=0.55, **_hover(rows), **style
        )
        if study.fit:
            mean = study.fit.mean_of(rows.group.iloc[0], np.zeros(1))
            figure.add_scatter(
                x=[place + _MEAN_OFFSET],
                y=mean.estimate,
                error_y={"array": mean.ci_high - mean.estimate, "color": style["marker_color"]},
                marker={"size": 11, "symbol": "diamond"},
                hovertemplate="Mean %{y:,.4~r}<extra></extra>",
                showlegend=False,
                **style,
            )
    ticks = {"tickvals": list(range(len(names))), "ticktext": names}
    return figure.update_layout(
        xaxis={**ticks, "range": (-0.6, len(names) - 0.4), "showgrid": False},
        yaxis=_value_axis(study.question.measure),
    )


def progression_chart(study: GroupStudy, colours: Colours) -> go.Figure:
    """Draw a thin line for each eye, and over them each group's fitted line with its band."""
    eyes, fitted = [], []
    for rows, style in by_group(study.rows, colours):
        colour, lines = style["marker_color"], _broken_between_eyes(rows)
        eyes.append(
            go.Scatter(
                x=lines.years,
                y=lines.value,
                mode="lines+markers",
                line_width=1,
                marker_size=4,
                opacity=float(np.clip(5 / np.sqrt(len(rows)), 0.08, 0.45)),
                showlegend=study.fit is None,
                **_hover(lines),
                **style,
            )
        )
        if study.fit:
            years = np.linspace(0, rows.years.max(), _CURVE_POINTS)
            mean = study.fit.mean_of(rows.group.iloc[0], years)
            band = go.Scatter(
                x=[*years, *years[::-1]],
                y=[*mean.ci_low, *mean.ci_high[::-1]],
                fill="toself",
                fillcolor=f"rgba{(*palette.rgb(colour), 0.25)}",
                mode="none",
                hoverinfo="skip",
                showlegend=False,
                legendgroup=style["legendgroup"],
            )
            line = go.Scatter(x=years, y=mean.estimate, mode="lines", line_width=3, **style)
            fitted += [band, line]
    return go.Figure([*eyes, *fitted]).update_layout(
        xaxis={"title": "Years since the first visit", "autorangeoptions": {"clipmin": -0.1}},
        yaxis=_value_axis(study.question.measure),
    )


def bland_altman_chart(
    pairs: pd.DataFrame, statistics: pd.DataFrame, measure: Measure, difference: str
) -> go.Figure:
    """Draw each pair's difference against its mean, with the mean difference and its limits."""
    dots = go.Scatter(
        x=pairs["mean"],
        y=pairs.difference,
        text=pairs.subject,
        mode="markers",
        marker={"color": palette.BLUE, "opacity": 0.6},
        hovertemplate="%{text}: %{y:,.3~r}<extra></extra>",
        showlegend=False,
    )
    figure = go.Figure(dots)
    lines = {
        "upper_limit_of_agreement": ("Upper limit", "dash"),
        "mean_difference": ("Mean", "solid"),
        "lower_limit_of_agreement": ("Lower limit", "dash"),
    }
    for name, (label, dash) in lines.items():
        row = statistics.loc[name]
        figure.add_hrect(
            row.ci_low, row.ci_high, fillcolor=palette.GREY, opacity=0.12, line_width=0
        )
        figure.add_hline(
            row.value,
            line={"dash": dash, "width": 1, "color": "black"},
            annotation_text=f"{label} {measure.number(row.value)}",
            annotation_position="top right",
        )
    ends = pd.concat([pairs.difference, *(statistics.loc[name] for name in lines)])
    margin = 0.08 * (ends.max() - ends.min())
    return figure.update_layout(
        xaxis={"title": f"Mean of the two ({measure.unit})", "tickformat": ",~r"},
        yaxis={
            "title": f"{difference} ({measure.unit})",
            "tickformat": ",~r",
            "range": (ends.min() - margin, ends.max() + margin),
        },
    )


def _value_axis(measure: Measure) -> dict[str, object]:
    title = {"text": plain_text(measure.label), "standoff": 14}
    return {"title": title, "rangemode": "tozero", "tickformat": ",~r"}


def _hover(rows: pd.DataFrame) -> dict[str, object]:
    names = (rows.subject + " " + rows.eye).fillna("").to_numpy(str)
    return {"text": names, "hovertemplate": "%{text}: %{y:,.3~r}<extra></extra>"}


def _broken_between_eyes(rows: pd.DataFrame) -> pd.DataFrame:
    """Put an empty row after each eye's, so that one trace can draw all their lines."""
    rows = rows.assign(line=rows.groupby(["subject", "eye"]).ngroup())
    gaps = rows[["line"]].drop_duplicates()
    return pd.concat([rows, gaps]).sort_values(["line", "years"], kind="stable")
