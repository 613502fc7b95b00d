"""The three categories, taught by simulated examples."""

from functools import cache

import numpy as np
import streamlit as st

from aocore import palette
from aocore.image import resample
from aocore.io.images import png_bytes
from aocore.studies.display import EXAMPLES, Example
from aocore.ui.studies.grading_pad import CATEGORY_RULES

_SHOWN_PX = 261


def tutorial() -> None:
    st.markdown(
        "Cones are bright, round spots of about one size. Yellow lines mark the quadrants. "
        "These examples are **simulated**."
    )
    for category, (name, rule) in CATEGORY_RULES.items():
        with st.container(horizontal=True, gap="medium"):
            st.markdown(f"#### Key {category}\n**{name}**  \n{rule}", width=200)
            for example in EXAMPLES:
                if example.category == category:
                    st.image(_picture(example), example.caption, width=160, output_format="PNG")


@cache
def _picture(example: Example) -> bytes:
    grey = resample(example.draw().astype(np.float32), (_SHOWN_PX, _SHOWN_PX)).clip(0, 255)
    picture = np.dstack([grey] * 3).astype(np.uint8)
    picture[_SHOWN_PX // 2] = picture[:, _SHOWN_PX // 2] = palette.rgb(palette.YELLOW)
    return png_bytes(picture)
