"""The report's small charts of an eye over its visits."""

from typing import Any

import numpy as np
import pandas as pd

from aocore.quality.status import WindowStatus
from aocore.reports.marks import round_down
from aocore.visit.outlines import OutlineName
from aocore.visit.progression import FollowUp, describe_rate
from aocore.visit.regions import WHOLE, RegionKind

_MOST_CHARTS = 4


def trend_charts(history: FollowUp) -> list[dict[str, Any]]:
    """Chart the outlined areas, all the retina, and then the regions with the clearest change."""
    if history.rates.empty:
        return []
    rates = history.rates.drop_duplicates("region").set_index("region")
    kinds = history.latest["kind"].reindex(rates.index)
    clearness = rates["change_per_year"].abs() / (rates["ci_high"] - rates["ci_low"])
    others = clearness[kinds.isin([RegionKind.DRAWN, RegionKind.PROTOCOL])]
    names = [
        *kinds.index[kinds == RegionKind.OUTLINE],
        *kinds.index[kinds == RegionKind.WHOLE],
        *others.sort_values(ascending=False).index,
    ]
    charts = (_chart(history, name, rates.loc[name]) for name in names[:_MOST_CHARTS])
    return [chart for chart in charts if chart]


def _chart(history: FollowUp, name: str, rate: pd.Series) -> dict[str, Any] | None:
    """Describe one chart for the template, with places as shares of its width and height."""
    rows = history.measurements[history.measurements["region"] == name]
    title, unit_label, points = _points(history, rows)
    points = points.dropna(subset="y")
    if len(points) < 2:
        return None
    points = points.fillna({"low": points["y"], "high": points["y"]})
    # From zero, so that noise does not look like a steep fall.
    step = round_down(max(points["high"].max(), 1e-3) / 2)
    top = step * np.ceil(points["high"].max() / step - 1e-9)
    ticks = np.arange(0, top + step / 2, step)
    dates = history.measurements["date"]
    first, last = dates.min(), dates.max()
    places = points / top
    places["x"] = [(date - first) / (last - first) for date in rows["date"][points.index]]
    status = WindowStatus.NO_CONES if name == OutlineName.NO_CONES else WindowStatus.MEASURED
    return {
        "title": title,
        "unit": unit_label,
        "colour": status.colour,
        "points": places.to_dict("records"),
        "ticks": [
            {"y": tick / top, "text": f"{tick:,g}"} for tick in ticks[:: 1 + len(ticks) // 5]
        ],
        "dates": [{"x": 0, "text": str(first)}, {"x": 1, "text": str(last)}],
        "rate": f"A year: {describe_rate(rate, briefly=True)}",
    }


def _points(history: FollowUp, rows: pd.DataFrame) -> tuple[str, str, pd.DataFrame]:
    unit, region = history.unit, rows.iloc[-1]
    no_interval = {"low": np.nan, "high": np.nan}
    if region["kind"] == RegionKind.OUTLINE:
        return region["label"], unit.area_label, pd.DataFrame({"y": rows[unit.area], **no_interval})
    if region["region"] == WHOLE:
        # Visits image different retina, so only the change on what they share can be compared.
        change = rows["change"].mask(rows["date"] == rows["date"].min(), 0)
        return (
            "All cones",
            "% of first visit",
            pd.DataFrame({"y": 100 * (1 + change), **no_interval}),
        )
    # As for the rate, area with no cones seen counts as holding none.
    share = rows[unit.overall] / rows[unit.column]
    columns = {
        "y": rows[unit.overall],
        "low": share * rows[unit.low],
        "high": share * rows[unit.high],
    }
    return region["label"], unit.label, pd.DataFrame(columns)
