"""The report's table of the regions that were imaged."""

from typing import Any

import numpy as np
import pandas as pd

from aocore.quality.status import NOT_JUDGED_COLOUR, NOT_JUDGED_LABEL, WindowStatus
from aocore.visit.findings import DensityUnit
from aocore.visit.norms import NORMAL_LIMIT_Z, format_z, is_abnormal
from aocore.visit.progression import describe_change
from aocore.visit.summary import VisitSummary, percent

_SHARES = {
    "measured_share": ("Cones measured", WindowStatus.MEASURED.colour),
    "no_cones_share": (WindowStatus.NO_CONES.label, WindowStatus.NO_CONES.colour),
    "not_judged_share": (NOT_JUDGED_LABEL, NOT_JUDGED_COLOUR),
}
_FEWEST_ROWS_FOR_TWO_COLUMNS = 7
_MOST_ROWS_A_COLUMN = 50

# Plain text, {"bold": text}, {"muted": text}, or a bar of shares.
Cell = str | dict[str, str] | list[dict[str, Any]]


def share_parts(region: pd.Series) -> list[dict[str, Any]]:
    shares = {column: float(np.nan_to_num(region[column])) for column in _SHARES}
    return [
        {"share": shares[column], "colour": colour, "text": f"{label}: {percent(shares[column])}"}
        for column, (label, colour) in _SHARES.items()
    ]


def region_tables(summary: VisitSummary) -> dict[str, Any]:
    """Describe the table for the template. A column with nothing in it is left out."""
    regions, unit = summary.listed_regions, summary.unit
    rows = [region for _, region in regions.iterrows()]
    optional: dict[str, list[Cell]] = {
        "Spacing": [_spacing(region["spacing_um"]) for region in rows],
        "z": [_z_score(region["z_score"]) for region in rows],
        "Change": [_change(region) for region in rows],
    }
    columns: dict[str, list[Cell]] = {
        "Region": regions["label"].tolist(),
        f"{unit.label.capitalize()} (95% interval)": [_density(region, unit) for region in rows],
        **{heading: cells for heading, cells in optional.items() if any(cells)},
        "Area": [share_parts(region) for region in rows],
    }
    cells = list(zip(*columns.values(), strict=True))
    length = -(-len(cells) // 2) if len(cells) >= _FEWEST_ROWS_FOR_TWO_COLUMNS else len(cells)
    length = int(np.clip(length, 1, _MOST_ROWS_A_COLUMN))
    explanations = {
        "Spacing": "Spacing: from one cone's centre to the next.",
        "z": f"z: standard deviations from the healthy mean of {summary.norm.source}; bold beyond "
        f"{NORMAL_LIMIT_Z:g}, and empty where that has no data.",
        "Change": "Change: since first measured, with no cones seen counted as none; bold if "
        "beyond noise.",
        "Area": "Area: colours as in the bar at the top.",
    }
    key = [text for heading, text in explanations.items() if heading in columns]
    if (regions["status"] == WindowStatus.TOO_FINE).any():
        key.append(f"{WindowStatus.TOO_FINE.label}: {WindowStatus.TOO_FINE.explanation.lower()}")
    return {
        "headings": list(columns),
        "tables": [cells[start : start + length] for start in range(0, len(cells), length)],
        "table_key": " ".join(key),
    }


def _density(region: pd.Series, unit: DensityUnit) -> Cell:
    if pd.isna(region[unit.column]):
        return {"muted": str(region["missing_reason"])}
    if pd.isna(region[unit.low]):
        return f"{region[unit.column]:,.0f}"
    return "{:,.0f} ({:,.0f} to {:,.0f})".format(*region[[unit.column, unit.low, unit.high]])


def _spacing(spacing_um: float) -> Cell:
    return "" if pd.isna(spacing_um) else f"{spacing_um:.1f} µm"


def _z_score(z_score: float) -> Cell:
    if np.isnan(z_score):
        return ""
    return {"bold": format_z(z_score)} if is_abnormal(z_score) else format_z(z_score)


def _change(region: pd.Series) -> Cell:
    if pd.isna(region["change_beyond_noise"]):
        return ""
    text = describe_change(region["change"])
    return {"bold": text} if region["change_beyond_noise"] else text
