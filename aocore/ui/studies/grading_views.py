"""The figures and tables of the Agreement and Adapt pages."""

import html
import textwrap
from collections.abc import Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from aocore import palette
from aocore.quality.categories import Category
from aocore.quality.model import PAPER_FOREST_CUTOFFS, PAPER_LINEAR_CUTOFFS, LapeClassifiers
from aocore.services.studies.agreement import StudyAgreement
from aocore.settings import Grader
from aocore.studies.agreement import REFERENCE
from aocore.studies.evidence import GRADER_LABELS
from aocore.ui.common.charts import show_figure

KAPPA = "{:.2f}"
PERCENT = "{:.0%}"
_MATRICES_PER_ROW = 4
# What fits above one matrix on a narrow screen.
_NAME_WIDTH = 20
_NO_VALUE = "\N{EN DASH}"


def interval(row: pd.Series, style: str) -> str:
    """Word the 95% interval of one row of an agreement table; empty if it has none."""
    if np.isnan(row.ci_low):
        return ""
    return f"{style.format(row.ci_low)} to {style.format(row.ci_high)}"


def figure_text(value: float, style: str) -> str:
    return _NO_VALUE if np.isnan(value) else style.format(value)


def kappa_table(agreement: StudyAgreement) -> pd.DataFrame:
    """Tabulate Cohen's kappa for each pair and Fleiss' for the panel, overall and by group."""
    tables = {"Everyone": agreement.overall}
    tables |= {f"Group: {name}": table for name, table in agreement.by_group.items()}
    columns = {}
    for title, table in tables.items():
        rows = table[table.statistic.isin(["cohen_kappa", "fleiss_kappa"])]
        pairs = (rows.grader_a + " and " + rows.grader_b).mask(
            rows.statistic == "fleiss_kappa", "All graders (Fleiss)"
        )
        columns[title] = pd.Series(_with_intervals(rows, KAPPA), index=pairs)
    return pd.concat(columns, axis=1, sort=False).fillna(_NO_VALUE).rename_axis("Between")


def repeat_table(overall: pd.DataFrame) -> pd.DataFrame:
    kappas, shares = (overall[overall.statistic == f"repeat_{s}"] for s in ("kappa", "agreement"))
    columns = {
        "Repeats": kappas.windows.tolist(),
        "Same grade again": _with_intervals(shares, PERCENT),
        "Kappa": _with_intervals(kappas, KAPPA),
    }
    return pd.DataFrame(columns, index=kappas.grader_a.rename("Grader"))


def show_matrices(title: str, agreement: StudyAgreement, graders: list[str], note: str) -> None:
    """Draw these graders' confusion matrices, as in Figure 3 of Sampson et al. (2021)."""
    overall = agreement.overall
    accuracy = overall[(overall.statistic == "accuracy") & (overall.grader_b == REFERENCE)]
    shares = dict(zip(accuracy.grader_a, _with_intervals(accuracy, PERCENT), strict=True))
    if scored := [name for name in graders if name in shares]:
        titles = [f"<b>{_fitted_name(name)}</b><br>{shares[name]}" for name in scored]
        figure = _confusion_chart([agreement.matrices[name] for name in scored], titles)
        show_figure(figure, title, f"{note}\n\n\n", figure.layout.height)  # Lines for the titles.


def _fitted_name(name: str) -> str:
    """Wrap a name onto at most two short lines. The tables give it whole."""
    lines = textwrap.wrap(name, _NAME_WIDTH, max_lines=2, placeholder="…")
    return "<br>".join(html.escape(line, quote=False) for line in lines)


def _confusion_chart(matrices: Sequence[np.ndarray], titles: Sequence[str]) -> go.Figure:
    """Draw counts against the reference, shaded by their share of a row: blue where they agree."""
    rows = -(-len(matrices) // _MATRICES_PER_ROW)
    height_px = 90 + 270 * rows
    figure = make_subplots(
        rows, _MATRICES_PER_ROW, subplot_titles=titles, vertical_spacing=170 / height_px
    )
    labels = [str(category) for category in Category]
    for index, counts in enumerate(matrices):
        row_totals = counts.sum(axis=1, keepdims=True)
        shares = counts / row_totals.clip(min=1)
        figure.add_heatmap(
            x=labels,
            y=labels,
            z=shares * (2 * np.eye(len(labels)) - 1),
            text=counts,
            texttemplate="%{text:,}",
            textfont={"size": 14, "color": "black"},
            hovertemplate="Reference %{y}, graded %{x}: %{text:,}<extra></extra>",
            coloraxis="coloraxis",
            xgap=2,
            ygap=2,
            row=index // _MATRICES_PER_ROW + 1,
            col=index % _MATRICES_PER_ROW + 1,
        )
    figure.update_xaxes(type="category", title="Graded as")
    figure.update_yaxes(type="category", autorange="reversed")
    figure.update_yaxes(title="Reference", col=1)
    figure.update_annotations(font_size=13)
    shades = [palette.ORANGE, "#F3F4F6", palette.SKY]
    return figure.update_layout(
        coloraxis={"colorscale": shades, "cmin": -1, "cmax": 1, "showscale": False},
        height=height_px,
    )


def score_table(scores: list[dict]) -> pd.DataFrame:
    """Set an adaptation's old model against its new one, on the held-out subjects."""
    rows = {
        GRADER_LABELS[Grader(score["grader"])]: {
            "Accuracy before": f"{score['old']:.1%}",
            "Accuracy after": f"{score['new']:.1%}",
            "Gain in points (95% interval)": f"{100 * (score['new'] - score['old']):+.1f} "
            f"({100 * score['gain_low']:+.1f} to {100 * score['gain_high']:+.1f})",
            "Category 2 called 3": f"{score['old_passed']:.1%} → {score['new_passed']:.1%}",
        }
        for score in scores
    }
    return pd.DataFrame(rows).T.rename_axis("Grader")


def curves_chart(grid: list[float], curves: list[list[float]], lape: LapeClassifiers) -> go.Figure:
    figure = go.Figure()
    for category, curve in zip(Category, curves, strict=True):
        name, colour = f"{category}: {category.label}", palette.CATEGORY_COLOURS[category]
        figure.add_scatter(x=grid, y=curve, name=name, line_color=colour)
    for cutoff in lape.forest_cutoffs:
        figure.add_vline(cutoff, line={"dash": "dot", "width": 1, "color": "black"})
    return figure.update_layout(
        xaxis_title="LAPE",
        yaxis={"title": "Probability", "range": (0, 1.02)},
    )


def cutoff_table(lape: LapeClassifiers, report: dict) -> pd.DataFrame:
    """List each classifier's categories as LAPE rises, with the cut-offs between them."""
    rising = (1, 2, 3)
    line_cutoffs = sorted(lape.linear_cutoffs)
    line = rising if lape.linear_slope > 0 else rising[::-1]
    rows = {
        Grader.LAPE_FOREST: (
            _steps(lape.forest_categories, lape.forest_cutoffs),
            _steps(rising, PAPER_FOREST_CUTOFFS),
            f"{report['forest_accuracy']:.1%}",
        ),
        Grader.LAPE_LINEAR: (
            _steps(line, line_cutoffs),
            _steps(rising, PAPER_LINEAR_CUTOFFS),
            f"{report['linear_accuracy']:.1%}",
        ),
    }
    columns = ["Categories by LAPE here", "In Sampson 2021", "Cross-validated accuracy"]
    table = pd.DataFrame.from_dict(rows, orient="index", columns=columns)
    return table.rename(index=GRADER_LABELS).rename_axis("Classifier")


def _steps(categories: Sequence[int], cutoffs: Sequence[float]) -> str:
    below = [
        f"{c} below {edge:.3g}" for c, edge in zip(categories, cutoffs, strict=False) if edge > 0
    ]
    return ", ".join([*below, f"{'then' if below else 'always'} {categories[-1]}"])


def _with_intervals(rows: pd.DataFrame, style: str) -> list[str]:
    return [
        figure_text(row.value, style) + (f" ({span})" if (span := interval(row, style)) else "")
        for row in rows.itertuples()
    ]
