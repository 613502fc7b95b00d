"""A visit on one A4 page."""

import io
import textwrap
import threading
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.transforms import Bbox
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar
from scipy import ndimage

from aocore import palette
from aocore.cones.normal import LEGRAS_SOURCE
from aocore.montage.layout import PositionSource
from aocore.visit.bands import Band
from aocore.visit.findings import WindowStatus, legend_of, looks, map_dots
from aocore.visit.overview import Overview
from aocore.visit.protocol import FURTHEST_LOCUS_DEG, LOCI, Meridian
from aocore.visit.summary import NOT_CONE_LOSS, VisitSummary

_A4_INCHES = (8.27, 11.69)
_LEFT, _RIGHT = 0.06, 0.94
_LINE_CHARACTERS = 138
_WIDEST_PICTURE_PX = 1200
_BAND_COLOUR = "#DDE3E8"
_MUTED = "#555B63"
# Real text, so that it can be searched; and a dollar sign in a group's name is not mathematics.
_STYLE: dict[Any, Any] = {
    "font.size": 7.5,
    "pdf.fonttype": 42,
    "text.parse_math": False,
    "axes.linewidth": 0.6,
}
_GROUND_COLOUR = "#16181B"
_DRAWING = threading.Lock()  # Matplotlib's style is global.


def visit_pdf(summary: VisitSummary, band: Band) -> bytes:
    with _DRAWING, rc_context(_STYLE):
        page = Figure(_A4_INCHES)
        _heading(page, summary)
        _montage(page.add_axes((_LEFT, 0.555, 0.54, 0.325)), summary.overview)
        _quality_map(page.add_axes((0.615, 0.648, 0.325, 0.232)), summary)
        _quadrants(page.add_axes((0.69, 0.555, 0.25, 0.08)), summary)
        _key(
            page,
            [
                _dot(look.colour, look.value)
                for look in legend_of(map_dots(summary.windows, summary.axes))
            ],
            0.535,
        )
        _densities(page, summary, band)
        _table(page.add_axes((_LEFT + 0.07, 0.15, _RIGHT - _LEFT - 0.07, 0.135)), summary)
        _footer(page, summary)
        pdf = io.BytesIO()
        page.savefig(pdf, format="pdf", metadata={"Title": summary.title})
    return pdf.getvalue()


def _heading(page: Figure, summary: VisitSummary) -> None:
    page.text(_LEFT, 0.955, summary.title, size=16, weight="bold")
    kind = "SIMULATED DATA" if summary.simulated else "Adaptive-optics cone imaging"
    colour = palette.VERMILION if summary.simulated else _MUTED
    page.text(_RIGHT, 0.957, kind, size=10, ha="right", color=colour)
    facts = textwrap.shorten(" · ".join(summary.facts), _LINE_CHARACTERS + 15)
    page.text(_LEFT, 0.937, facts, color=_MUTED)
    page.text(_LEFT, 0.912, summary.headline, size=9, weight="bold")
    page.text(_LEFT, 0.895, summary.fovea, size=8.5)


def _tinted(overview: Overview, step_px: int) -> np.ndarray:
    """The montage in RGB, coloured where cones are not visible."""
    grey = overview.picture(step_px=step_px)
    picture = np.where(grey[..., None] > 0, grey[..., None], palette.rgb(_GROUND_COLOUR))
    look, size = looks(overview.windows), -(-overview.scale.window_px // (2 * step_px))
    for shown, alpha in ((WindowStatus.POOR, 0.35), (WindowStatus.NO_CONES, 1.0)):
        centres = overview.windows.loc[look == shown, ["y_px", "x_px"]].to_numpy() // step_px
        marked = np.zeros(grey.shape, bool)
        marked[tuple(np.clip(centres.astype(int), 0, np.array(grey.shape) - 1).T)] = True
        marked = ndimage.maximum_filter(marked, size)
        picture[marked] = (1 - alpha) * picture[marked] + alpha * np.array(
            palette.rgb(shown.colour)
        )
    return picture.astype(np.uint8)


def _montage(axes: Axes, overview: Overview | None) -> None:
    axes.set(xticks=[], yticks=[])
    if overview is None:
        axes.text(0.5, 0.5, "This visit has no montage.", ha="center", color=_MUTED)
        return
    rows, columns = overview.layout.shape
    step_px = 2 ** (max(rows, columns) // _WIDEST_PICTURE_PX).bit_length()
    picture = _tinted(overview, step_px)
    height, width = step_px * np.array(picture.shape[:2])
    axes.imshow(picture, extent=(0, width, height, 0), interpolation="none")
    axes.set(facecolor=_GROUND_COLOUR, adjustable="datalim")
    lines: dict[str, Any] = {"scalex": False, "scaley": False}
    for tile in overview.layout.tiles:
        if tile.placement is not PositionSource.MATCHED:
            axes.plot(*tile.outline[[0, 1, 2, 3, 0]].T, "--", c=palette.VERMILION, lw=1, **lines)
    if anatomy := overview.anatomy:
        loci_xy = anatomy.to_frame(np.array([locus.retinal_deg for locus in LOCI[1:]]))
        imaged = overview.layout.covers(loci_xy) > 0
        axes.plot(*loci_xy[imaged].T, "s", ms=2.5, mfc="none", mec="white", mew=0.5, **lines)
        axes.plot(*anatomy.fovea_xy, "+", c=palette.YELLOW, ms=9, mew=1.3, **lines)
        _sides(axes, anatomy.axes, "white")
        bar = AnchoredSizeBar(
            axes.transData, anatomy.px_per_deg, "1°", "lower left", 1, color="white", frameon=False
        )
        axes.add_artist(bar)


def _sides(axes: Axes, signs: np.ndarray, colour: str) -> None:
    for meridian in Meridian:
        x, y = 0.5 + 0.475 * np.multiply(meridian.direction, signs) * (1, -1)
        style: dict[str, Any] = {"ha": "center", "va": "center", "weight": "bold", "color": colour}
        axes.text(x, y, meridian[0].upper(), transform=axes.transAxes, **style)


def _quality_map(axes: Axes, summary: VisitSummary) -> None:
    dots = map_dots(summary.windows, summary.axes)
    axes.scatter(
        dots["x"], dots["y"], 6, [WindowStatus(look).colour for look in dots["look"]], lw=0
    )
    reach = FURTHEST_LOCUS_DEG + 1.6
    axes.set(xlim=(-reach, reach), ylim=(reach, -reach), aspect="equal")
    for degrees in range(2, FURTHEST_LOCUS_DEG + 1, 2):
        for x, y in ((degrees, 1.1), (-degrees, 1.1), (1.3, -degrees)):
            axes.text(x, y, f"{degrees}°", size=5.5, ha="center", va="center", color=_MUTED)
    axes.text(-reach, -reach, "41 loci,\n5 windows each", va="top", weight="bold")
    _sides(axes, summary.axes, "black")
    axes.axis("off")


def _quadrants(axes: Axes, summary: VisitSummary) -> None:
    if summary.quadrants is None:
        axes.axis("off")
        return
    shares = summary.quadrants
    starts = shares.cumsum(axis=1) - shares
    for look in shares:
        axes.barh(shares.index, shares[look], 0.7, starts[look], color=WindowStatus(look).colour)
    for name, share in shares[WindowStatus.NO_CONES.value].items():
        axes.text(1.03, name, f"{share:.1%}", va="center")
    axes.set(xlim=(0, 1.25), xticks=[])
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.set_title("Imaged area from 2° out; % sharp, no cones seen", size=6.5, pad=2, loc="right")


def _densities(page: Figure, summary: VisitSummary, band: Band) -> None:
    grid = {"left": _LEFT + 0.07, "right": _RIGHT, "bottom": 0.36, "top": 0.505, "wspace": 0.08}
    panels = page.subplots(1, len(Meridian), sharey=True, gridspec_kw=grid)
    for axes, meridian in zip(panels, Meridian, strict=True):
        normal, points = band.ranges[band.ranges["meridian"] == meridian], band.points
        axes.fill_between(
            normal["eccentricity_deg"], normal["low"], normal["high"], color=_BAND_COLOUR, lw=0
        )
        reach = points["high"] - points["mean"]
        axes.errorbar(
            points["eccentricity_deg"], points["mean"], reach, fmt="D", c=_MUTED, ms=2.5, lw=0.6
        )
        loci = summary.along(meridian)
        axes.plot(loci["eccentricity_deg"], loci["density"], "o-", c=palette.BLUE, ms=3.5, lw=1)
        unseen = loci.loc[loci["no_cones"] > 0, "eccentricity_deg"]
        at_foot = {"transform": axes.get_xaxis_transform(), "c": WindowStatus.NO_CONES.colour}
        axes.plot(unseen, np.full(len(unseen), 0.05), "^", **at_foot)
        axes.set(xlim=(1.5, FURTHEST_LOCUS_DEG + 0.5), xticks=range(2, FURTHEST_LOCUS_DEG + 1, 2))
        axes.set_title(meridian.capitalize(), size=8, weight="bold", pad=3)
        axes.xaxis.set_major_formatter("{x:g}°")
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set(ylabel=summary.unit.label, ylim=(0, None))
    panels[0].yaxis.set_major_formatter("{x:,.0f}")
    key = [
        _dot(palette.BLUE, "This eye"),
        _dot(
            WindowStatus.NO_CONES.colour,
            "Locus with windows that are sharp, but show no cones",
            "^",
        ),
        Patch(color=_BAND_COLOUR, label=band.source),
        *[_dot(_MUTED, LEGRAS_SOURCE, "D")] * bool(len(band.points)),
    ]
    _key(page, key, 0.325, columns=2)


def _table(axes: Axes, summary: VisitSummary) -> None:
    degrees = range(2, FURTHEST_LOCUS_DEG + 1)
    loci = summary.loci.set_index(["meridian", "eccentricity_deg"])
    rows = [[loci.loc[meridian.value, d] for d in degrees] for meridian in Meridian]

    def text(locus: dict) -> str:
        density = f"{locus['density']:,.0f}" if locus["measurable"] else "no count"
        counts = f"{locus['measurable']}/{locus['imaged']} · {locus['no_cones']}"
        return f"{density}\n{counts}" if locus["imaged"] else "not\nimaged"

    table = axes.table(
        [[text(locus) for locus in row] for row in rows],
        [
            [f"{WindowStatus.NO_CONES.colour}66" if c["no_cones"] else "white" for c in row]
            for row in rows
        ],
        cellLoc="center",
        colLabels=[f"{d}°" for d in degrees],
        bbox=Bbox.unit(),
    )
    table.auto_set_font_size(False)
    for (row, _), cell in table.get_celld().items():
        cell.set(edgecolor=_BAND_COLOUR, linewidth=0.6, height=2 if row else 1)
        cell.get_text().set_color(palette.GREY if "not" in cell.get_text().get_text() else "black")
    for row, meridian in enumerate(Meridian):
        axes.text(-0.01, 1 - 2 * (row + 1) / 9, meridian.capitalize(), ha="right", va="center")
    axes.set_title(
        f"Mean {summary.unit.label}, over: measurable / imaged windows · sharp with no cones seen",
        size=7.5,
        loc="left",
        pad=3,
    )
    axes.axis("off")


def _footer(page: Figure, summary: VisitSummary) -> None:
    notes = (
        *summary.cautions,
        NOT_CONE_LOSS,
        "The camera cannot count cones within 2° of the fovea.",
    )
    page.text(
        _LEFT, 0.138, textwrap.fill(" ".join(notes), _LINE_CHARACTERS), va="top", linespacing=1.4
    )
    closing = f"Research software, not a medical device. {summary.provenance}"
    page.text(_LEFT, 0.03, textwrap.shorten(closing, _LINE_CHARACTERS), color=_MUTED)


def _dot(colour: str, label: str, marker: str = "o") -> Line2D:
    return Line2D([], [], marker=marker, color=colour, ls="", ms=5, label=label)


def _key(page: Figure, entries: list, height: float, columns: int = 6) -> None:
    page.legend(
        handles=entries,
        loc="center",
        bbox_to_anchor=(0.5, height),
        ncols=columns,
        frameon=False,
        handletextpad=0.3,
        handlelength=1.4,
        columnspacing=0.6,
    )
