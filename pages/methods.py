"""What the dashboard does to an image, how well that was measured to work, and its limits."""

import streamlit as st

from aocore.settings import MODELS_DIR, VALIDATION_DIR
from aocore.ui.common.manual import title_and_body

st.title("Methods")
st.warning(
    "**Not yet validated:** rtx1 windows graded by people, and diseased eyes. Every model learnt "
    "from simulated retinas. To measure the grader on this clinic's images, run a grading study."
)
overview, figures, models = st.tabs(["In plain words", "Measured accuracy", "Model cards"])

with overview:
    steps = {
        "1. Grade": "The image is cut into 50 µm windows. A window is **category 3** if cones are "
        "visible in all four quarters, **2** if not, and **1** if more than 5% of it is missing. "
        "Grades are made on the image as it was taken.",
        "2. Say why": "A category 2 window gets a cause: blur, noise, a vessel or shadow, or "
        "*sharp, but no cones seen*. That last one is not proof that cones are lost.",
        "3. Count": "Cones are counted only in category 3 windows, and not within 2° of the "
        "fovea, if its place is known. In patchy disease the windows that can be counted may "
        "look normal, so read each density beside how many windows had none.",
        "4. Restore": "The blur is estimated and reversed, for viewing. This can sharpen what is "
        "there, but cannot draw a cone, and it changes no grade and no count.",
    }
    for column, (step, text) in zip(
        st.columns(len(steps), border=True), steps.items(), strict=True
    ):
        column.markdown(f"#### {step}\n{text}")

with figures:
    areas = {path.stem.capitalize(): path for path in sorted(VALIDATION_DIR.glob("*.md"))}
    area = st.segmented_control("Area", list(areas), default="Graders", required=True)
    st.markdown(title_and_body(areas[area])[1].partition("\n")[2])

with models:
    for card in sorted(MODELS_DIR.glob("*.md")):
        title, body = title_and_body(card)
        st.expander(title).markdown(body)
