"""The viewer's layers that are drawn from a visit's map of cells."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from PIL import Image
from scipy import ndimage

from aocore import palette
from aocore.caching import computed_once
from aocore.quality.status import CAUSES, STATUSES, WindowStatus
from aocore.services.visits.visit_state import VisitState
from aocore.ui.common import layers
from aocore.ui.common.viewer.tiles import TILE_PX, Layer, fingerprint
from aocore.visit.edits import edited_cones
from aocore.visit.findings import PER_MM2, DensityUnit
from aocore.visit.overview import Overview
from aocore.visit.progression import describe_change
from aocore.visit.retina_map import RetinaMap

_TINT_ALPHA = 90
_RAMP_ALPHA = 170
_SHADE_ALPHA = 140
_DENSITY_CELLS = 7  # About 85 µm.
_CHANGE_STOPS = (-0.5, -0.25, -0.1, 0.1, 0.25, 0.5)

Legend = Sequence[tuple[str, str]]


def visit_layers(
    state: VisitState, overview: Overview, retina: RetinaMap, unit: DensityUnit
) -> list[Layer]:
    return [
        cause_layer(retina),
        _density_layer(retina, state, unit),
        _when_shown(cones_layer(np.empty((0, 2))), state, lambda: _cones(state, overview, retina)),
        _when_shown(
            layers.quality(pd.DataFrame(columns=["x_px", "y_px", "category"]), 1),
            state,
            lambda: layers.quality(overview.windows, state.scale.window_px),
        ),
    ]


def cause_layer(retina: RetinaMap) -> Layer:
    """Tint what has no density by the reason, and name only the reasons that occur."""
    counts = np.bincount(retina.statuses.ravel(), minlength=len(STATUSES))
    reasons = (*CAUSES, WindowStatus.GRADED_POOR, WindowStatus.TRUNCATED)
    shown = [s for s in reasons if counts[s.code] or s is WindowStatus.NO_CONES]
    tints = np.zeros((len(STATUSES), 4), np.uint8)
    for status in shown:
        tints[status.code] = (*palette.rgb(status.colour), _TINT_ALPHA)
    legend = [(status.colour, status.label) for status in shown]
    return _cells_layer("Cause", retina, tints[retina.statuses], legend)


def change_layer(retina: RetinaMap, change: np.ndarray) -> Layer:
    """Colour the change in cones. Within about a tenth, which noise can make, it stays neutral."""
    low, steady, high = (
        np.array(palette.rgb(colour))
        for colour in (palette.LOWER_COLOUR, palette.STEADY_COLOUR, palette.HIGHER_COLOUR)
    )
    ramp = np.array([low, (2 * low + steady) / 3, steady, steady, (2 * high + steady) / 3, high])
    channels = np.column_stack([ramp, [210, 180, 50, 50, 180, 210]]).T
    known = np.isfinite(change)
    colours = np.zeros((*change.shape, 4), np.uint8)
    # Left clear, retina that could not be compared would look like retina that had not changed.
    no_cones = WindowStatus.NO_CONES
    colours[~retina.has(WindowStatus.NOT_IMAGED)] = (*palette.rgb(palette.INK), _SHADE_ALPHA)
    colours[retina.has(no_cones)] = (*palette.rgb(no_cones.colour), _TINT_ALPHA)
    colours[known] = np.column_stack([np.interp(change[known], _CHANGE_STOPS, c) for c in channels])
    labels = [describe_change(stop) for stop in _CHANGE_STOPS]
    labels[2:4] = ["within 10%", ""]
    swatches = [f"#{bytes(colour.astype(np.uint8)).hex()}" for colour in ramp]
    legend = [entry for entry in zip(swatches, labels, strict=True) if entry[1]]
    legend += [(no_cones.colour, "none seen before"), (palette.INK, "not compared")]
    return _cells_layer("Change", retina, colours, [("", "Cones:"), *legend])


def cones_layer(cones_xy: np.ndarray, with_uncounted: bool = False) -> Layer:
    layer = layers.cones(pd.DataFrame(cones_xy, columns=["x_px", "y_px"]).assign(measurable=True))
    legend = ((palette.CONE_MARK_COLOUR, "mark (not counted where tinted)"),)
    return replace(layer, legend=legend) if with_uncounted else layer


def _density_layer(retina: RetinaMap, state: VisitState, unit: DensityUnit) -> Layer:
    measured = retina.has(WindowStatus.MEASURED)
    colours = np.zeros((*measured.shape, 4), np.uint8)
    no_cones = WindowStatus.NO_CONES
    colours[retina.has(no_cones)] = (*palette.rgb(no_cones.colour), _TINT_ALPHA)
    legend = [("", "Nothing here has a density.")]
    px_per_unit = state.scale.px_per_mm if unit == PER_MM2 else state.scale.px_per_deg
    if measured.any() and px_per_unit:
        cones, cells = (
            ndimage.uniform_filter(values.astype(np.float32), _DENSITY_CELLS)[measured]
            for values in (retina.cone_counts, measured)
        )
        densities = cones / cells * (px_per_unit / retina.cell_px) ** 2
        low, high = np.percentile(densities, (2, 98))
        # A narrow range would stretch counting noise over the whole ramp.
        spare = max(0.0, 0.4 * high - (high - low)) / 2 + 1
        stops = np.linspace(max(low - spare, 0), high + spare, len(palette.DENSITY_RAMP))
        colours[measured, :3] = palette.density_colours(densities, stops[0], stops[-1])
        colours[measured, 3] = _RAMP_ALPHA
        labels = [f"{float(f'{stop:.2g}'):,g}" for stop in stops]
        legend = [("", f"{unit.label}:"), *zip(palette.DENSITY_RAMP, labels, strict=True)]
    return _cells_layer("Density", retina, colours, [*legend, (no_cones.colour, no_cones.label)])


def _cones(state: VisitState, overview: Overview, retina: RetinaMap) -> Layer:
    """Gather each counted cone from the tile that it was counted on."""
    counted_on = np.where(retina.has(WindowStatus.MEASURED), retina.image_ids, 0)
    parts = []
    for (image_id, tile), preview in zip(state.tiles.items(), overview.previews, strict=True):
        edits = state.edits_of(image_id)
        frame_xy = tile.to_frame(
            edited_cones(preview.cones_xy, edits, state.scale.px_per_sensor_px)
        )
        parts.append(frame_xy[retina.look_up(counted_on, frame_xy) == image_id])
    return cones_layer(np.concatenate(parts))


def _when_shown(empty: Layer, state: VisitState, make: Callable[[], Layer]) -> Layer:
    """Put off making a costly layer until someone turns it on."""
    made = computed_once(1)(make)
    return replace(empty, key=state.key + str(state.lag), tile=lambda *place: made().tile(*place))


def _cells_layer(name: str, retina: RetinaMap, colours: np.ndarray, legend: Legend) -> Layer:
    whole = Image.fromarray(colours)

    def tile(x: float, y: float, zoom: float) -> Image.Image:
        box = np.array([x, y, x + TILE_PX / zoom, y + TILE_PX / zoom]) / retina.cell_px
        return whole.transform((TILE_PX, TILE_PX), Image.Transform.EXTENT, tuple(box))

    return Layer(name, fingerprint(colours), tile, tuple(legend), is_fill=True)
