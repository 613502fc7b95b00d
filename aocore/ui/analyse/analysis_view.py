"""One image's analysis: its headline figures, the viewer, and the numbers of a clicked window."""

import numpy as np
import pandas as pd
import streamlit as st

from aocore.analysis import Analysis
from aocore.geometry import ScaleSource
from aocore.image import RetinalImage
from aocore.quality.categories import Category, Cause
from aocore.quality.details import window_details
from aocore.ui.common import layers
from aocore.ui.common.viewer import Marker, Pane, ViewerImage, viewer

_MEASURES = ("contrast", "sharpness")
_SCALE_SOURCES = {
    ScaleSource.GIVEN: "as given",
    ScaleSource.BENNETT: "from the axial length, by Bennett's formula",
    ScaleSource.METRICKS: "from the axial length, by Metricks' formula",
    ScaleSource.ASSUMED: "for an eye of 24 mm; densities per mm² need the axial length",
}


def show_figures(analysis: Analysis) -> None:
    windows = analysis.windows
    densities, unit = layers.density_of(windows)
    measurable = densities[np.isfinite(densities)]
    usable, density, *measures = st.columns([1, 2.3, 0.8, 0.8])
    usable.metric(
        "Cones visible",
        f"{analysis.usable_share:.0%}",
        f"{windows['review'].sum():,} windows uncertain",
        delta_color="off",
        delta_arrow="off",
        help="The share of 50 µm windows with cones visible in all four quadrants (category 3).",
    )
    density.metric(
        f"Density ({unit})",
        f"{measurable.mean():,.0f}" if measurable.size else "Not measurable",
        f"{measurable.size:,} of {len(windows):,} windows measurable · "
        f"{analysis.sharp_no_cone_windows:,} sharp, but no cones seen",
        delta_color="off",
        delta_arrow="off",
        help="The mean over the measurable windows only. It says nothing of the others.",
    )
    for cell, name in zip(measures, _MEASURES, strict=True):
        before, after = (getattr(analysis, f"{name}_{when}") for when in ("before", "after"))
        cell.metric(
            name.capitalize(),
            f"\N{MULTIPLICATION SIGN}{after / before:.2f}" if before > 0 else None,
            _change(before, after),
            delta_color="off",
            delta_arrow="off",
            help="Restored against original. Noise raises it too, so more is not always better.",
        )


def show_images(image: RetinalImage, analysis: Analysis, key: str) -> None:
    """Original and restored side by side. `key` changes whenever the analysis does."""
    windows, scale = analysis.windows, analysis.scale
    chosen_key = f"window {key}"
    window = windows.iloc[st.session_state[chosen_key]] if chosen_key in st.session_state else None
    box = [] if window is None else [Marker(window.x_px, window.y_px, size_px=scale.window_px)]
    maps = layers.all_layers(windows, analysis.cones, scale.window_px)
    before, after = zip(
        *(layers.before_and_after(windows, scale.window_px, name) for name in _MEASURES),
        strict=True,
    )
    restored = ViewerImage.of(analysis.restoration.pixels, scale.um_per_px, f"restored {key}")
    # One grey scale for both, or the original would be stretched to look as contrasty.
    original = ViewerImage.of(image.pixels, scale.um_per_px, f"original {key}", restored.grey_range)
    panes = [
        Pane(original, "Original", [*maps, *before], box),
        Pane(restored, "Restored", [*(m for m in maps if not m.is_fill), *after], box),
    ]
    images, numbers = st.columns([3.2, 1])
    with images:
        if click := viewer(panes, key="analysis viewer", height=390):
            distances = np.hypot(windows["x_px"] - click.x, windows["y_px"] - click.y)
            st.session_state[chosen_key] = distances.argmin()
            st.rerun()
    with numbers, st.container(height=445, border=True):
        if window is None:
            st.markdown(
                "**Click the image** for that window's numbers. Scroll to zoom to the cones."
            )
            st.caption(
                f"Scale: {scale.um_per_px:.4g} µm per pixel, {_SCALE_SOURCES[scale.source]}."
            )
        else:
            _show_window(image, analysis, window)


def _show_window(image: RetinalImage, analysis: Analysis, window: pd.Series) -> None:
    category = Category(window["category"])
    lines = [f"**Category {category.value}**: {category.label}"]
    if window["cause"]:
        lines.append(f"Cause: {Cause(window['cause']).label}")
    if window["review"]:
        lines.append(":orange[Uncertain: review by eye]")
    if window["missing_reason"]:
        lines.append(f"No density: {window['missing_reason']}")
    st.markdown("  \n".join(lines))
    values: dict[str, list[str]] = {"Cones": [], "Density": []}
    for name in _MEASURES:
        values[name.capitalize()] = [_change(window[f"{name}_before"], window[f"{name}_after"])]
    if pd.notna(window["probability"]):
        values["Chance of category 3"] = [f"{np.clip(window['probability'], 0.01, 0.99):.0%}"]
    values["LAPE"] = [f"{window['lape']:.1f}"]
    values["Centre (px)"] = [f"{window.x_px:g}, {window.y_px:g}"]
    for metric, value, unit in window_details(image, analysis.network_output, window).to_numpy():
        values.setdefault(metric, []).append(f"{_number(value)} {unit}")
    rows = "".join(
        f"<tr><td>{name}<td style='text-align: right; white-space: nowrap'><b>{'<br>'.join(texts)}"
        for name, texts in values.items()
        if any(texts)
    )
    st.html(f"<table style='width: 100%; font-size: 0.87rem; line-height: 1.3'>{rows}</table>")


def _change(before: float, after: float) -> str:
    return f"{before:.3g} → {after:.3g}" if np.isfinite(before) else ""


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
