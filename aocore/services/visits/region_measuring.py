"""Measuring all of one visit's regions, as rows to store."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from aocore.montage.layout import PositionSource
from aocore.quality.status import WindowStatus
from aocore.registration import centre_of
from aocore.services.auth.access import Actor
from aocore.services.visits.edited_images import edited_image
from aocore.services.visits.eyes import Eye, PlacedRegion
from aocore.services.visits.protocol_windows import crop_labels, in_threads
from aocore.services.visits.visit_state import VisitState
from aocore.store.region_tables import RegionMeasurement, VisitMap
from aocore.store.tables import ImageKind
from aocore.visit.edits import EditedImage
from aocore.visit.outlines import OutlineName, has_unseen_edge, propose_outlines
from aocore.visit.protocol import LOCI, LOCUS_BY_NAME
from aocore.visit.regions import WHOLE, RegionKind, RegionPart, measure_parts
from aocore.visit.retina_map import NO_IMAGE, RetinaMap, map_retina
from aocore.visit.sampling import locus_labels
from aocore.visit.shapes import Shape, centre_of_area, points_over, square

Row = dict[str, Any]
# A protocol region that the montage's edge only grazes counts as not imaged.
_LEAST_IMAGED_SHARE = 0.125
_COLUMNS = [c.name for c in RegionMeasurement.__table__.columns if c.name not in ("id", "visit_id")]


def measure_visit(actor: Actor, eye: Eye, visit_id: int) -> tuple[VisitMap, list[Row]]:
    """Map a visit, propose its outlines, and measure each of its imaged regions."""
    state = eye.states[visit_id]
    image_of = cache(partial(edited_image, actor, state))
    keys = {"inputs_key": eye.inputs_key(visit_id), "layout_key": state.layout_key}
    visit_map, rows = VisitMap(visit_id=visit_id, cells=None, judged=None, **keys), []
    if state.tile_ids:
        retina = map_retina(state.layout, state.tile_ids, image_of, state.scale)
        proposal = propose_outlines(retina)
        visit_map.cells, visit_map.judged = retina.to_bytes(), proposal.judged
        whole = PlacedRegion(WHOLE, RegionKind.WHOLE, retina.shape_of(retina.image_ids != NO_IMAGE))
        regions = {WHOLE: whole} | {
            name.value: PlacedRegion(name.value, RegionKind.OUTLINE, shape)
            for name, shape in proposal.outlines.items()
        }
        regions |= {each.name: each for each in eye.regions_in(visit_id)}
        measure = partial(_measure_region, state=state, retina=retina, image_of=image_of)
        measured = list(in_threads(measure, regions.values()))
        for region, row in zip(regions.values(), measured, strict=True):
            if region.kind is RegionKind.OUTLINE:
                row = row or {"status": WindowStatus.NOT_IMAGED.value}
                row |= _outline_columns(region, state, retina, proposal.judged)
                visit_map.judged |= region.shape
            # No island is no measurement: the eye may be healthy, or have no cones left.
            if row and not (region.name == OutlineName.ISLAND and region.shape.is_empty):
                rows.append(row | _labels(region) | _place(eye, visit_id, region))
    named = {row["region"] for row in rows}
    rows += [row for row in _cropped_regions(state, image_of) if row["region"] not in named]
    return visit_map, [_as_stored(row) for row in rows]


def _region_parts(
    region: PlacedRegion,
    state: VisitState,
    retina: RetinaMap,
    image_of: Callable[[int], EditedImage],
) -> dict[int, RegionPart]:
    """Return a region's pixels by image. A tile whose place is unknown holds no protocol region."""
    tiles = {
        image_id: tile
        for image_id, tile in state.tiles.items()
        if region.kind is not RegionKind.PROTOCOL or tile.placement is not PositionSource.UNKNOWN
    }
    return retina.parts_of(region.shape, tiles, image_of)


def _measure_region(
    region: PlacedRegion,
    state: VisitState,
    retina: RetinaMap,
    image_of: Callable[[int], EditedImage],
) -> Row:
    """Return a region's figures, or none if it was not imaged."""
    parts = list(_region_parts(region, state, retina, image_of).values())
    if not parts:
        return {}
    if region.kind is RegionKind.WHOLE:
        row = measure_parts(parts, None, with_mosaic=False)
    else:
        row = measure_parts(parts, region.shape.area, region.kind is not RegionKind.OUTLINE)
    is_sliver = row["imaged_share"] < _LEAST_IMAGED_SHARE and pd.isna(row["cone_count"])
    is_grazed = region.kind is RegionKind.PROTOCOL and is_sliver and not row["no_cones_share"]
    return {} if is_grazed or row["status"] == WindowStatus.NOT_IMAGED else row


def _outline_columns(
    outline: PlacedRegion, state: VisitState, retina: RetinaMap, judged: Shape
) -> Row:
    """Return an outline's area, which is that of its shape and so zero where there is none."""
    scale, area_px = state.scale, outline.shape.area
    return {
        "area_mm2": area_px / (scale.px_per_mm or np.nan) ** 2,
        "area_deg2": area_px / (scale.px_per_deg or np.nan) ** 2,
        "edge_not_imaged": has_unseen_edge(outline.shape, judged, retina.cell_px),
    }


def _labels(region: PlacedRegion) -> Row:
    return vars(region) | {"region": region.name, "kind": region.kind.value}


def _place(eye: Eye, visit_id: int, region: PlacedRegion) -> Row:
    """Return where a region's centre lies, and how far its area is from the fovea on average."""
    anatomy = eye.anatomy_in(visit_id)
    if anatomy is None or region.kind is RegionKind.WHOLE or region.shape.is_empty:
        return {}
    if region.kind is RegionKind.PROTOCOL and eye.protocol.is_built_in:
        return _locus_place(region.name)
    temporal_deg, superior_deg = anatomy.to_retina(centre_of_area(region.shape))
    return {
        "temporal_deg": temporal_deg,
        "superior_deg": superior_deg,
        "eccentricity_deg": anatomy.eccentricity_deg(points_over(region.shape)).mean(),
    }


def _locus_place(name: str) -> Row:
    locus = LOCUS_BY_NAME[name]
    temporal_deg, superior_deg = locus.retinal_deg
    return locus_labels(locus) | {"temporal_deg": temporal_deg, "superior_deg": superior_deg}


def _cropped_regions(state: VisitState, image_of: Callable[[int], EditedImage]) -> Iterator[Row]:
    """Pool the files that are one window each: all of them, and those of each locus."""
    parts = defaultdict(list)
    for image_id, crop in state.images.items():
        if crop.image.kind == ImageKind.WINDOW:
            window = square(centre_of(crop.shape), crop.scale.window_px)
            part = RegionPart.of_shape(image_of(image_id), window)
            parts[crop_labels(crop.image).get("locus")].append(part)
    if parts:
        everything = [part for at_locus in parts.values() for part in at_locus]
        labels = {"region": WHOLE, "kind": RegionKind.WHOLE.value}
        yield measure_parts(everything, None, with_mosaic=False) | labels
    for name in (locus.name for locus in LOCI if locus.name in parts):
        labels = {"region": name, "kind": RegionKind.PROTOCOL.value}
        yield measure_parts(parts[name], None) | labels | _locus_place(name)


def _as_stored(row: Row) -> Row:
    values = {column: row.get(column) for column in _COLUMNS} | {"aligned": False}
    return {
        name: None if pd.isna(value) or value == "" else value for name, value in values.items()
    }
