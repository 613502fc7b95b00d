"""What the dashboard does to an image, how well that was measured to work, and its limits."""

import streamlit as st

from aocore.settings import MODELS_DIR, VALIDATION_DIR
from aocore.ui.common.manual import title_and_body

st.title("Methods")
st.warning(
    "**Not yet validated:** whole rtx1 shots or visits, rtx1 windows graded by people, and "
    "diseased eyes. Every model learnt "
    "from simulated retinas. To measure the grader on this clinic's images, run a grading study."
)
overview, words, figures, models = st.tabs(
    ["In plain words", "Glossary", "Measured accuracy", "Model cards"],
    key="methods",
    on_change="rerun",
)

with overview:
    steps = {
        "1. Count": "A network marks each cone on the image as it was taken, and predicts the "
        "error of its own count. A density is given with its 95% interval, and only where that "
        "is narrow enough to use.",
        "2. Say why not": "Elsewhere the cause is named: blur, noise, a vessel, cones too fine "
        "for the camera, unclear, or *no cones seen*. That last one is not proof of loss. Cones "
        "that survive can look normal, so read each density beside the share with none seen.",
        "3. Grade": "Each 50 µm window also gets a category, for what a person can see: **3** if "
        "cones show in all four quarters, **2** if not, and **1** if it is cut off. It says "
        "nothing of disease, and does not decide whether there is a density.",
        "4. Restore": "The blur is estimated and reversed, for viewing. This can sharpen what is "
        "there, but cannot draw a cone, and it changes no grade and no count.",
    }
    for column, (step, text) in zip(
        st.columns(len(steps), border=True), steps.items(), strict=True
    ):
        column.markdown(f"#### {step}\n{text}")

if words.open:
    words.markdown(title_and_body(VALIDATION_DIR.with_name("glossary.md"))[1])

if figures.open:
    areas = {path.stem.capitalize(): path for path in sorted(VALIDATION_DIR.glob("*.md"))}
    area = figures.segmented_control("Area", list(areas), default="Counts", required=True)
    figures.markdown(title_and_body(areas[area])[1].partition("\n")[2])

if models.open:
    for card in sorted(MODELS_DIR.glob("*.md")):
        title, body = title_and_body(card)
        models.expander(title).markdown(body)
