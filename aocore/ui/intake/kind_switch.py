"""Overruling whether a shot is of the cones or of the vessels."""

import streamlit as st

from aocore.errors import AocoreError
from aocore.kinds import ImageKind
from aocore.services.analyse import images
from aocore.services.auth.access import Actor
from aocore.store.tables import Image
from aocore.ui.common.text import escape

_HELP = (
    "A shot with a far focus and next to no cones is taken for one of the vessels. It is stored, "
    "but neither stitched nor counted in its visit."
)


def kind_switch(actor: Actor, image: Image) -> None:
    """Offer the other kind. The button is bound to this image and that kind."""
    if image.kind not in images.SHOT_KINDS:
        return
    is_vessels = image.kind == ImageKind.VESSELS
    other = ImageKind.TILE if is_vessels else ImageKind.VESSELS

    def switch() -> None:
        try:
            images.set_kind(actor, image.id, other)
        except AocoreError as error:
            st.toast(escape(error))

    label = "It is a cone shot" if is_vessels else "It is a vessel shot"
    st.button(label, f"kind {image.id} {other}", _HELP, on_click=switch)
