"""Regions on one image, for the Analyse page."""

from functools import partial

import shapely
import streamlit as st

from aocore import palette
from aocore.analysis import Analysis
from aocore.geometry import ScaleSource
from aocore.image import RetinalImage
from aocore.io.regions import read_regions
from aocore.io.spreadsheets import csv_bytes
from aocore.services.analyse.images import get_image
from aocore.services.auth.access import Actor
from aocore.services.visits import drawn_regions, window_edits
from aocore.services.visits.edited_images import image_with_edits
from aocore.services.visits.window_edits import EditArea
from aocore.ui.common.text import escape
from aocore.ui.common.viewer import Outline, Pane, ViewerImage, viewer
from aocore.ui.common.widgets import download, showing_errors
from aocore.ui.visits.map_layers import cause_layer, cones_layer
from aocore.ui.visits.region_figures import (
    regions_table,
    show_figures,
    show_mosaic_metrics,
    show_naming,
)
from aocore.visit.findings import PER_DEG2, PER_MM2
from aocore.visit.regions import measure_image_regions
from aocore.visit.retina_map import RetinaMap
from aocore.visit.shapes import Region, Shape


def show_image_regions(
    actor: Actor, image_id: int, original: RetinalImage, analysis: Analysis
) -> None:
    """Let a person draw, measure and edit regions. They go with the image into its visit."""
    regions, image = drawn_regions.image_regions(actor, image_id), image_with_edits(actor, image_id)
    stored, scale = get_image(actor, image_id), analysis.scale
    unit = PER_MM2 if scale.px_per_mm else PER_DEG2
    table = measure_image_regions(image, list(regions.values())).set_axis(list(regions))
    key = f"open region of image {image_id}"
    if (wanted := st.session_state.pop(f"next {key}", None)) or st.session_state.get(
        key
    ) not in regions:
        st.session_state[key] = wanted or next(iter(regions), None)
    picture, panel = st.columns([5, 3], gap="medium")
    chosen, edits_cones = None, False
    with panel:
        if regions:
            names = {region_id: region.name for region_id, region in regions.items()}
            chosen = st.selectbox("Region", list(names), format_func=names.__getitem__, key=key)
            show_figures(table.loc[chosen], unit)
            with st.container(horizontal=True, vertical_alignment="center"):
                edits_cones = st.toggle(
                    "Edit cones", help="Click a mark to remove it, or a cone to add one."
                )
                show_mosaic_metrics(table.loc[chosen])
            show_naming(actor, chosen, names[chosen], lambda: None)
        else:
            st.markdown(
                "**Choose Box, Polygon or Ring** on the image, and draw a region to measure."
            )
            _offer_file(actor, image_id)

    def draw(shape: Shape) -> None:
        region = Region(drawn_regions.free_name(actor, image_id), shape)
        [st.session_state[f"next {key}"]] = drawn_regions.add_image_regions(
            actor, image_id, [region]
        )
        st.rerun()

    def move(region_id: str, by_xy: tuple[float, float]) -> None:
        drawn_regions.move_region(actor, int(region_id), by_xy)
        st.rerun()

    pane = Pane(
        ViewerImage.of(original.pixels, scale.um_per_px, stored.sha256),
        layers=[
            cause_layer(RetinaMap.of_image(image)),
            cones_layer(image.marks(edits_cones), edits_cones),
        ],
        outlines=[
            Outline(
                r.shape,
                r.name,
                palette.CHOSEN_COLOUR if n == chosen else palette.REGION_COLOUR,
                str(n),
            )
            for n, r in regions.items()
        ],
        px_per_deg=scale.px_per_deg,
        scale_is_assumed=scale.source is ScaleSource.ASSUMED,
        is_simulated=stored.simulated,
    )
    with picture, showing_errors():
        shown = ("Cause", "Cones") if edits_cones else ("Cause",)
        click = viewer(
            [pane], key="image regions", height=400, show=shown, on_draw=draw, on_move=move
        )
        if click and chosen and edits_cones:
            area = EditArea(stored.visit_id, {image_id: regions[chosen].shape}, f"region {chosen}")
            window_edits.toggle_cone(actor, area, image_id, (click.x, click.y))
            st.rerun()
        elif click:
            at = [n for n, r in regions.items() if shapely.contains_xy(r.shape, click.x, click.y)]
            if at:
                st.session_state[f"next {key}"] = min(at, key=lambda n: regions[n].shape.area)
                st.rerun()
    for note in st.session_state.get(f"notes on regions {image_id}", []):
        st.caption(escape(note))
    if regions:
        st.dataframe(regions_table(table.assign(label=table["region"]), unit), hide_index=True)
        download("Download regions.csv", partial(csv_bytes, table, decimals=6), "regions.csv")


def _offer_file(actor: Actor, image_id: int) -> None:
    label = "Or load them: a table of boxes, or ImageJ's .roi or RoiSet.zip"
    file = st.file_uploader(label, key=f"regions file {image_id}")
    if file is not None:
        with showing_errors():
            notes = st.session_state[f"notes on regions {image_id}"] = []
            regions = read_regions(file.getvalue(), notes.append)
            drawn_regions.add_image_regions(actor, image_id, regions)
            st.rerun()
