"""The Analyse page's Advanced fold: how one image is restored and scaled, and other graders."""

import streamlit as st

from aocore.geometry import UM_PER_PX_RANGE
from aocore.io.cells import typed_number
from aocore.services.auth.access import Actor
from aocore.services.intake import uploads
from aocore.settings import Grader, RestoreMethod
from aocore.store.tables import Image
from aocore.ui.common.widgets import showing_errors
from aocore.ui.intake.kind_switch import kind_switch
from aocore.ui.intake.upload_box import forget_notes

GRADERS = {
    Grader.CNN: "Default network",
    Grader.CIFAR: "Sampson's CIFAR network",
    Grader.LAPE_FOREST: "Sampson's LAPE forest",
    Grader.LAPE_LINEAR: "Sampson's linear LAPE",
}


def image_settings(actor: Actor, image: Image) -> Grader:
    """Show the settings, and return the grader to show. Only the default one's grades are saved."""
    saved, unsaved = st.columns([2, 1], gap="large")
    with saved, st.form(f"settings {image.id}", border=False):
        left, right = st.columns(2)
        methods = list(RestoreMethod)
        method = left.selectbox("Restoration", methods, methods.index(RestoreMethod(image.restore)))
        typed = ""
        if image.um_per_px:
            typed = right.text_input("This image's scale (µm per pixel)", str(image.um_per_px))
        if st.form_submit_button("Analyse again"):
            with showing_errors():
                um_per_px = typed_number(typed, "The scale", UM_PER_PX_RANGE)
                uploads.change_settings(actor, image.id, method, um_per_px)
                if um_per_px != image.um_per_px:
                    forget_notes(image.id)
                st.rerun()
    with unsaved:
        grader = st.selectbox(
            "Grader to compare (not saved)",
            list(GRADERS),
            format_func=GRADERS.__getitem__,
            key=f"grader {image.id}",
        )
        kind_switch(actor, image)
    return grader
