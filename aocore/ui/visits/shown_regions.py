"""The regions that a page shows, and which of them is open."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import shapely
import streamlit as st

from aocore import palette
from aocore.quality.status import WindowStatus
from aocore.services.visits.eyes import Eye
from aocore.ui.common.viewer import Outline
from aocore.visit.outlines import OutlineName
from aocore.visit.protocol import LOCUS_BY_NAME
from aocore.visit.regions import RegionKind
from aocore.visit.shapes import Shape

_LABELLED_LOCI_DEG = (4, 8)
_MOST_LABELS = 12


@dataclass(frozen=True, eq=False)
class ShownRegion:
    """`row` holds its measurement, if it has one. Cropped windows have no `shape`.

    `token` stands for it in the page's address, where a typed name must not go.
    """

    token: str
    name: str
    label: str
    kind: RegionKind
    shape: Shape | None
    drawn_id: int | None = None
    row: pd.Series | None = None

    @property
    def audit_name(self) -> str:
        return f"region {self.drawn_id}" if self.kind is RegionKind.DRAWN else self.token


def as_shown(rows: pd.DataFrame) -> list[ShownRegion]:
    """List stored measurements as regions."""
    regions = []
    for _, row in rows.iterrows():
        name, kind = row["region"], RegionKind(row["kind"])
        drawn_id = None if pd.isna(row["drawn_id"]) else int(row["drawn_id"])
        token = _token(name, kind, drawn_id)
        regions.append(ShownRegion(token, name, row["label"], kind, row["shape"], drawn_id, row))
    return regions


def shown_regions(eye: Eye, visit_id: int, rows: pd.DataFrame) -> list[ShownRegion]:
    """List a visit's measured regions, with each shape as it is now, and any just drawn."""
    regions = {region.token: region for region in as_shown(rows)}
    if eye.states[visit_id].is_signed_off:
        return list(regions.values())
    placed = {_token(r.name, r.kind, r.drawn_id): r for r in eye.regions_in(visit_id)}
    for token, now in placed.items():
        if now.kind is not RegionKind.PROTOCOL:
            row = regions[token].row if token in regions else None
            regions[token] = ShownRegion(
                token, now.name, now.name, now.kind, now.shape, now.drawn_id, row
            )
        elif token in regions:
            regions[token] = replace(regions[token], shape=now.shape)
    return [r for r in regions.values() if r.kind is not RegionKind.DRAWN or r.token in placed]


def drawn_token(drawn_id: int | None) -> str:
    return f"drawn-{drawn_id}"


def outline_token(name: str) -> str:
    return OutlineName(name).name.lower().replace("_", "-")


def _token(name: str, kind: RegionKind, drawn_id: int | None) -> str:
    if kind is RegionKind.DRAWN:
        return drawn_token(drawn_id)
    if kind is RegionKind.OUTLINE and name in list(OutlineName):
        return outline_token(name)
    return name if name in LOCUS_BY_NAME else f"{kind}-{zlib.crc32(name.encode()):x}"


def open_region(token: str | None) -> None:
    """Keep the open region in the address, so that a reload comes back to it."""
    if token is None:
        st.query_params.pop("region", None)
    else:
        st.query_params["region"] = token


def opened_region(regions: Iterable[ShownRegion]) -> ShownRegion | None:
    return next((r for r in regions if r.token == st.query_params.get("region")), None)


def choose_region(regions: Sequence[ShownRegion], placeholder: str) -> None:
    """Show a list that opens a region, and that follows one opened in another way."""
    labels = {region.token: region.label for region in regions}
    opened = opened_region(regions)
    st.session_state["listed region"] = opened and opened.token
    st.selectbox(
        "Region",
        list(labels),
        None,
        labels.__getitem__,
        key="listed region",
        on_change=lambda: open_region(st.session_state["listed region"]),
        placeholder=placeholder,
        label_visibility="collapsed",
    )


def region_at(
    regions: Iterable[ShownRegion], point_xy: np.ndarray, reach_px: float
) -> ShownRegion | None:
    """Return the smallest region at a point or, failing that, the nearest within reach."""
    point = shapely.Point(point_xy)
    near = [
        (region.shape.distance(point), region.shape.area, number, region)
        for number, region in enumerate(regions)
        if region.kind is not RegionKind.WHOLE
        and region.shape
        and region.shape.dwithin(point, reach_px)
    ]
    return min(near)[-1] if near else None


def outlines_of(regions: Sequence[ShownRegion], opened: ShownRegion | None) -> list[Outline]:
    """Draw each region. An outline that nobody has confirmed is dashed."""
    outlines = []
    for region in regions:
        if region.kind is RegionKind.WHOLE or not region.shape:
            continue
        colour, dashed = palette.REGION_COLOUR, False
        label = region.name if len(regions) <= _MOST_LABELS or region.drawn_id else ""
        if region.kind is RegionKind.OUTLINE:
            is_island = region.name == OutlineName.ISLAND
            colour = (WindowStatus.MEASURED if is_island else WindowStatus.NO_CONES).colour
            label, dashed = "", region.row is None or pd.isna(region.row["confirmed_by"])
        elif locus := LOCUS_BY_NAME.get(region.token):
            label = locus.name if locus.eccentricity_deg in _LABELLED_LOCI_DEG else ""
        if region is opened:
            colour, label = palette.CHOSEN_COLOUR, region.label
        movable_id = str(region.drawn_id) if region.kind is RegionKind.DRAWN else None
        outlines.append(Outline(region.shape, label, colour, movable_id, dashed))
    return outlines
