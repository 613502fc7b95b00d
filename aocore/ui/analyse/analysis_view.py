"""One image's analysis: its headline figures, the viewer, and the numbers of a clicked window."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
import streamlit as st

from aocore.analysis import Analysis
from aocore.geometry import Scale, ScaleSource
from aocore.image import RetinalImage
from aocore.quality.categories import Category
from aocore.quality.details import window_details
from aocore.quality.status import NOT_JUDGED_LABEL, WindowStatus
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
    """Show the density with its interval, beside the shares of the image that it leaves out."""
    whole = analysis.whole
    if analysis.network_output.warning:
        st.warning(analysis.network_output.warning)
    density, *shares = st.columns([1.7, 1, 1, 1.3])
    unit, figures = _density_figures(whole.row())
    density.metric(
        f"Density (cones/{unit})",
        f"{figures[0]:,.0f}" if np.isfinite(figures[0]) else "Not measurable",
        _interval(*figures[1:]),
        delta_color="off",
        delta_arrow="off",
        help="Of the measured area only. The true density lies in the interval 95 times in 100.",
    )
    reasons = {status: share for status, share in whole.shares.items() if not status.is_judged}
    commonest = max(reasons, key=reasons.__getitem__, default=None)
    cards = [
        (WindowStatus.MEASURED.label, whole.measured_share, "", WindowStatus.MEASURED.explanation),
        (WindowStatus.NO_CONES.label, whole.no_cones_share, "", WindowStatus.NO_CONES.explanation),
        (
            NOT_JUDGED_LABEL,
            whole.not_judged_share,
            f"mostly: {commonest.label.lower()}" if commonest else "",
            "Blur, noise, vessels, or cones too fine for the camera. The Cause map shows which.",
        ),
    ]
    for cell, (label, share, remark, explanation) in zip(shares, cards, strict=True):
        cell.metric(
            label,
            f"{share:.0%}" if np.isfinite(share) else None,
            remark or "of the image",
            delta_color="off",
            delta_arrow="off",
            help=explanation,
        )


def show_images(
    image: RetinalImage, analysis: Analysis, key: str, is_simulated: bool = False
) -> None:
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
        labelled_pane(Pane(original, "Original", [*maps, *before], box), scale, is_simulated),
        labelled_pane(Pane(restored, "Restored", [*maps, *after], box), scale, is_simulated),
    ]
    images, numbers = st.columns([3.2, 1])
    with images:
        if click := viewer(panes, key="analysis viewer", height=390, show=("Cause",)):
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


def labelled_pane(pane: Pane, scale: Scale, is_simulated: bool) -> Pane:
    """Add what a saved figure must say of its scale and its origin."""
    assumed = scale.px_per_mm is None
    return replace(
        pane, px_per_deg=scale.px_per_deg, scale_is_assumed=assumed, is_simulated=is_simulated
    )


def _show_window(image: RetinalImage, analysis: Analysis, window: pd.Series) -> None:
    category, status = Category(window["category"]), WindowStatus(window["status"])
    if status is WindowStatus.MEASURED:
        unit, figures = _density_figures(window)
        lines = [f"**{figures[0]:,.0f} cones/{unit}**", _interval(*figures[1:])]
    else:
        lines = [f"**No density: {status.label.lower()}**", status.explanation]
    st.markdown("  \n".join(lines))
    doubt = ", but that is a close call" if window["review"] else ""
    st.caption(f"To the eye: {category.label} (category {category.value}){doubt}.")
    values: dict[str, list[str]] = {"Cones": [], "Density": []}
    for name in _MEASURES:
        values[name.capitalize()] = [_change(window[f"{name}_before"], window[f"{name}_after"])]
    if pd.notna(window["probability"]):
        values["Chance of category 3"] = [f"{np.clip(window['probability'], 0.01, 0.99):.0%}"]
    values["Focus measure (LAPE)"] = [f"{window['lape']:.1f}"]
    values["Centre (px)"] = [f"{window.x_px:g}, {window.y_px:g}"]
    for metric, value, unit in window_details(image, analysis.network_output, window).to_numpy():
        values.setdefault(metric, []).append(f"{_number(value)} {unit}")
    rows = "".join(
        f"<tr><td>{name}<td style='text-align: right; white-space: nowrap'><b>{'<br>'.join(texts)}"
        for name, texts in values.items()
        if any(texts)
    )
    st.html(f"<table style='width: 100%; font-size: 0.87rem; line-height: 1.3'>{rows}</table>")


def _density_figures(row: Mapping[str, float] | pd.Series) -> tuple[str, list[float]]:
    """Return the best known unit, and in it the density and its interval's ends."""
    per_deg2_only = np.isnan(row["density_per_mm2"]) and np.isfinite(row["density_per_deg2"])
    unit = "deg2" if per_deg2_only else "mm2"
    figures = [row[f"density{end}_per_{unit}"] for end in ("", "_low", "_high")]
    return unit.replace("2", "²"), figures


def _interval(low: float, high: float) -> str:
    return f"95% interval {low:,.0f} to {high:,.0f}" if np.isfinite(low) else ""


def _change(before: float, after: float) -> str:
    return f"{before:.3g} → {after:.3g}" if np.isfinite(before) else ""


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
