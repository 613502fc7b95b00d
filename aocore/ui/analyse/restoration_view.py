"""The estimated blur by region, and the restoration methods side by side."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import streamlit as st
from joblib import Parallel, delayed

from aocore import palette
from aocore.geometry import SENSOR_UM_PER_PX
from aocore.image import RetinalImage, resample
from aocore.optics.psf import DEFAULT_OPTICS
from aocore.optics.zernike import NOLL_NAMES
from aocore.restoration import Blur, Restoration, restore
from aocore.restoration.measures import measure
from aocore.restoration.wavefront import nearest_terms
from aocore.settings import RestoreMethod
from aocore.ui.analyse.analysis_view import labelled_pane
from aocore.ui.common.charts import show_figure
from aocore.ui.common.viewer import Pane, ViewerImage, viewer

_METHOD_NAMES = {
    RestoreMethod.NONE: "Original",
    RestoreMethod.AUTO: "Default (auto)",
    RestoreMethod.FOREST: "Lazareva (forest)",
    RestoreMethod.ALM: "Blind deconvolution (alm)",
}
_STREHL_WORDS = (
    "The Strehl ratio says how sharp the optics are: 1 is a perfect lens, and lower is more "
    "blurred. It is estimated from the image alone, not measured by the camera."
)
_SHOWN_PSF_PX = 15
_ENLARGED_PSF_PX = 60
_SHOWN_REGIONS = 8  # along each side
_FIGURE_HEIGHT = 430
_COMPARED_UM = 600


def show_blur(blur: Blur | None, note: str, key: str) -> None:
    """Show each region's PSF and its Zernike terms. `key` changes whenever the blur does."""
    if blur is None:
        st.info(
            note or "This image was not restored. Choose a method under Advanced to see its blur."
        )
        return
    step = -(-max(blur.evidence.shape) // _SHOWN_REGIONS)
    regions = {
        f"Row {row + 1}, column {column + 1}": (row, column)
        for row, column in np.argwhere(~blur.held_back)
    }
    picture, terms, words = st.columns([1.15, 1.15, 0.8])
    with picture:
        show_figure(
            _psf_figure(blur, step),
            "What a point of light looks like",
            f"PSF and Strehl ratio by region; {_SHOWN_PSF_PX * SENSOR_UM_PER_PX:.0f} µm squares",
            _FIGURE_HEIGHT,
        )
    with words:
        st.metric("Strehl ratio", blur.strehl and f"{blur.strehl:.2f}")
        st.caption(_STREHL_WORDS if blur.strehl else "This method does not estimate it.")
        clearest = int(blur.evidence[~blur.held_back].argmax())
        chosen = st.selectbox(
            "Zernike terms of", regions, clearest, key=f"region {key}", disabled=len(regions) == 1
        )
        st.caption(
            f"Fitted for {DEFAULT_OPTICS.wavelength_nm:g} nm and a {DEFAULT_OPTICS.pupil_mm:g} mm "
            "pupil. One image cannot tell the sign of defocus, so it is shown as positive."
        )
        if blur.borrowed.any():
            st.caption("\\* Too few cones here: the blur comes from the neighbouring regions.")
        if note:
            st.caption(note)
    with terms:
        fitted = nearest_terms(blur.psfs[regions[chosen]])
        bars = go.Bar(
            x=list(fitted.values()),
            y=[NOLL_NAMES[term] for term in fitted],
            orientation="h",
            marker_color=palette.BLUE,
            showlegend=False,
            hovertemplate="%{y}: %{x:.3f} µm<extra></extra>",
        )
        figure = go.Figure(bars).update_yaxes(autorange="reversed").update_xaxes(title="µm RMS")
        show_figure(figure, "Nearest Zernike terms", chosen, _FIGURE_HEIGHT)


def show_method_comparison(image: RetinalImage, key: str, is_simulated: bool = False) -> None:
    """Show every method's result side by side. `key` changes whenever the image does."""
    if st.session_state.get("compared key") != key:
        part = _middle_part(image)
        with st.spinner("Restoring by each method"):
            in_threads = Parallel(-1, prefer="threads")
            results = in_threads(delayed(restore)(part, method) for method in _METHOD_NAMES)
        st.session_state["compared"] = results, _measures_table(part, results)
        st.session_state["compared key"] = key
    results, table = st.session_state["compared"]

    um_per_px = image.scale.um_per_px
    grey_range = ViewerImage.of(results[1].pixels, um_per_px, key).grey_range
    panes = [
        Pane(
            ViewerImage.of(r.pixels, um_per_px, f"{r.method} {key}", grey_range),
            _METHOD_NAMES[r.method],
        )
        for r in results
    ]
    panes = [labelled_pane(pane, image.scale, is_simulated) for pane in panes]
    focus = (*_clearest_place(results[1]), min(results[1].pixels.shape[1], 130 / um_per_px))
    viewer(panes, key="method viewer", height=270, show=(), focus=focus)
    st.dataframe(table, hide_index=True, placeholder="")
    cropped = "This shows the middle of the image. " * (
        results[0].pixels.shape != image.pixels.shape
    )
    st.caption(
        f"{cropped}All four share one grey scale. Noise also raises contrast and sharpness, so "
        f"the highest figures need not mark the best method. {_STREHL_WORDS}"
    )


def _psf_figure(blur: Blur, step: int) -> go.Figure:
    """Every `step`th region's PSF in its place, each scaled to its own peak."""
    psfs, strehl, borrowed, held_back = (
        values[::step, ::step]
        for values in (blur.psfs, blur.region_strehl, blur.borrowed, blur.held_back)
    )
    side, trim = _ENLARGED_PSF_PX, (psfs.shape[-1] - _SHOWN_PSF_PX) // 2
    squares = np.full((*strehl.shape, side + 2, side + 2), np.nan)
    labels = []
    for (row, column), ratio in np.ndenumerate(strehl):
        text, colour = "not<br>restored", palette.GREY
        if not held_back[row, column]:
            psf = resample(psfs[row, column, trim:-trim, trim:-trim], (side, side))
            squares[row, column, 1:-1, 1:-1] = np.clip(psf / psf.max(), 0, 1) ** 0.7
            text, colour = f"{ratio:.2f}" if np.isfinite(ratio) else "", palette.YELLOW
            if borrowed[row, column]:
                text += "*"
        x, y = (column + 0.5) * (side + 2), (row + 1) * (side + 2)
        font = {"color": colour, "size": 11}
        labels.append(
            {"x": x, "y": y, "yanchor": "bottom", "text": text, "font": font, "showarrow": False}
        )
    mosaic = np.block([list(row) for row in squares]).astype(np.float32)
    figure = go.Figure(go.Heatmap(z=mosaic, colorscale="gray", showscale=False, hoverinfo="skip"))
    figure.update_layout(annotations=labels).update_xaxes(visible=False)
    return figure.update_yaxes(visible=False, autorange="reversed", scaleanchor="x")


def _clearest_place(restoration: Restoration) -> tuple[float, float]:
    """The centre (x, y) of the region with the clearest mosaic, or else of the image."""
    evidence = restoration.blur.evidence if restoration.blur else np.zeros((1, 1))
    region = np.array(np.unravel_index(evidence.argmax(), evidence.shape))
    y, x = (region + 0.5) * restoration.pixels.shape / evidence.shape
    return float(x), float(y)


def _middle_part(image: RetinalImage) -> RetinalImage:
    """Crop to as much as all the methods can restore within a second."""
    side_px = round(_COMPARED_UM / image.scale.um_per_px)
    starts = (max(0, (size - side_px) // 2) for size in image.pixels.shape)
    middle = tuple(slice(start, start + side_px) for start in starts)
    return RetinalImage(image.pixels[middle], image.covered[middle], image.scale)


def _measures_table(image: RetinalImage, results: list[Restoration]) -> pd.DataFrame:
    measures = [measure(image, result.sensor) for result in results]
    return pd.DataFrame(
        {
            "Method": [_METHOD_NAMES[result.method] for result in results],
            "Contrast": [round(one.contrast, 3) for one in measures],
            "Sharpness": [round(one.sharpness, 2) for one in measures],
            "Strehl ratio": [result.strehl and round(result.strehl, 2) for result in results],
            "Note": [result.note for result in results],
        }
    )
