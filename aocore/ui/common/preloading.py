"""Loading the browser's heavy parts while a person reads a light page."""

from functools import cache
from pathlib import Path

import streamlit as st

# Streamlit fetches these only when a page first needs them, which holds that page up for a second.
_HEAVY_PARTS = ("PlotlyChart", "DataFrame")
_SCRIPT = """export default ({ data }) => {
  setTimeout(() => data.forEach((url) => import(location.origin + url)), 500);
};"""


def preload_charts_and_tables() -> None:
    st.components.v2.component("preload", js=_SCRIPT)(data=_urls())


@cache
def _urls() -> list[str]:
    folder = Path(st.__file__).parent / "static"
    files = (file for part in _HEAVY_PARTS for file in folder.glob(f"static/js/{part}.*.js"))
    return [f"/{file.relative_to(folder).as_posix()}" for file in files]
