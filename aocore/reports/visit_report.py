"""A visit's report, for a clinician with one minute. visit_report.typ lays it out."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd
import shapely

from aocore import palette
from aocore.montage.layout import PositionSource
from aocore.quality.status import WindowStatus
from aocore.reports.close_ups import choose_close_ups
from aocore.reports.contents import ReportContents
from aocore.reports.marks import Mark
from aocore.reports.pictures import close_up_marks, close_up_pictures, montage_picture
from aocore.reports.region_table import (
    region_tables,
    share_parts,
)
from aocore.reports.trends import trend_charts
from aocore.reports.typesetting import typeset_pdf
from aocore.visit.outlines import OutlineName
from aocore.visit.overview import Overview
from aocore.visit.regions import RegionKind
from aocore.visit.summary import NOT_CONE_LOSS, VisitSummary, describe_area, percent
from aocore.wording import counted

NOT_VALIDATED = (
    "Research software, not a medical device. It has not been validated on diseased eyes, nor "
    "against people's grades of rtx1 images; its models learnt from simulated retinas. Published "
    "norms were counted with other software."
)
_MOST_LABELS = 12
_COLOURS = {
    "ink": palette.INK,
    "muted": palette.MUTED_INK,
    "rule": palette.RULE_COLOUR,
    "fovea": palette.FOVEA_COLOUR,
    "warning": palette.VERMILION,
}


def visit_pdf(report: ReportContents) -> bytes:
    summary, whole = report.summary, report.summary.whole
    sign_off = report.sign_off or "Not signed off"
    simulated = ["Simulated data"] if summary.simulated else []
    content = {
        "colours": _COLOURS,
        "title": summary.title,
        "simulated": summary.simulated,
        "patient": report.patient,
        "facts": " · ".join(summary.facts),
        "headline": _headline(summary),
        "shares": [] if whole is None else share_parts(whole),
        "notes": [*summary.findings, *_about_the_area(summary)],
        "changes": report.history.findings or [_why_no_change(report.earlier_visits)],
        "not_compared": report.history.not_compared,
        **_pictures(summary),
        "fovea": summary.fovea,
        "trends": trend_charts(report.history),
        **region_tables(summary),
        "comment_heading": f"Comment by {report.author}",
        "comment": [line for line in report.comment.splitlines() if line.strip()],
        "limits": [NOT_VALIDATED, " ".join([NOT_CONE_LOSS, *summary.cautions])],
        "is_signed": bool(report.sign_off),
        "sign_off": sign_off,
        "footer": " · ".join([summary.title, *simulated, report.printed, summary.provenance]),
    }
    return typeset_pdf("visit_report.typ", content)


def _headline(summary: VisitSummary) -> str:
    if (whole := summary.whole) is None:
        return summary.headline
    if whole["measured_share"] == whole["no_cones_share"] == 0:
        return "None of the imaged retina could be judged"
    return f"Cones measured in {percent(whole['measured_share'])} of the imaged retina"


def _about_the_area(summary: VisitSummary) -> Iterator[str]:
    if (whole := summary.whole) is None:
        return
    text = f"Imaged: {describe_area(whole[summary.unit.area], summary.unit)}."
    if judged := whole["measured_share"] + whole["no_cones_share"]:
        shown = math.floor(100 * whole["measured_share"] / judged + 1e-9)
        text += f" Cones show in {shown}% of what could be judged."
    for _, outline in summary.regions[summary.regions["kind"] == RegionKind.OUTLINE].iterrows():
        at_least = "at least " if outline["edge_not_imaged"] else ""
        area = describe_area(outline[summary.unit.area], summary.unit)
        text += f" {outline['label']}, as outlined: {at_least}{area}."
    if obstacle := summary.main_obstacle:
        text += f" Main reason for not judging: {obstacle.label.lower()}."
    yield text


def _why_no_change(earlier_visits: int) -> str:
    if earlier_visits == 0:
        return "This is the first visit of this eye, so there is nothing to compare."
    return (
        f"Not known: this visit could not be aligned with the eye's "
        f"{counted(earlier_visits, 'earlier visit')}."
    )


def _pictures(summary: VisitSummary) -> dict[str, Any]:
    if (overview := summary.overview) is None:
        return {"montage": None}
    close_ups = choose_close_ups(summary, overview)
    meanings = _marks(summary, overview) | {"Close-up": close_up_marks(overview, close_ups)}
    return {
        "montage": montage_picture(overview, [m for marks in meanings.values() for m in marks]),
        "close_ups": close_up_pictures(overview, close_ups),
        "key": [
            {
                "text": text,
                "colour": marks[0].colour,
                "dash": "densely-dashed" if marks[0].dashed else None,
            }
            for text, marks in meanings.items()
            if marks
        ],
    }


def _marks(summary: VisitSummary, overview: Overview) -> dict[str, list[Mark]]:
    """Return what is outlined on the montage, under the words that the key gives it."""
    shaped = summary.regions.dropna(subset="shape")
    drawn, protocol, outlines = (
        shaped[shaped["kind"] == kind].to_dict("records")
        for kind in (RegionKind.DRAWN, RegionKind.PROTOCOL, RegionKind.OUTLINE)
    )
    labels = [region["label"] if len(drawn) <= _MOST_LABELS else "" for region in drawn]
    labels += [""] * len(protocol)
    meanings = {
        "Region": [
            Mark(region["shape"], palette.REGION_COLOUR, label)
            for region, label in zip([*drawn, *protocol], labels, strict=True)
        ]
    }
    for outline in outlines:
        is_proposed = pd.isna(outline["confirmed_by"])
        is_island = outline["region"] == OutlineName.ISLAND
        colour = (WindowStatus.MEASURED if is_island else WindowStatus.NO_CONES).colour
        state = "not confirmed" if is_proposed else f"confirmed by {outline['confirmed_by']}"
        meanings[f"{outline['label']} ({state})"] = [
            Mark(outline["shape"], colour, "", is_proposed)
        ]
    meanings["Image that matched no other"] = [
        Mark(shapely.Polygon(tile.outline), palette.LANDMARK_COLOUR, dashed=True)
        for tile in overview.layout.tiles
        if tile.placement is not PositionSource.MATCHED
    ]
    return meanings
