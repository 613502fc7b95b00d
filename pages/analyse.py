"""Drop in images, see them restored and graded, and save them to a visit."""

from functools import partial

import streamlit as st

from aocore.kinds import ImageKind
from aocore.services.analyse import analyses, images
from aocore.services.analyse.freshness import pending_images
from aocore.services.intake import uploads
from aocore.services.patients import subjects
from aocore.settings import Grader
from aocore.ui.analyse.analysis_view import show_figures, show_images
from aocore.ui.analyse.restoration_view import show_blur, show_method_comparison
from aocore.ui.common.confirmation import confirm_button
from aocore.ui.common.session import current_actor
from aocore.ui.common.text import escape
from aocore.ui.common.widgets import choose_id, download, job_progress, link_to, showing_errors
from aocore.ui.intake.image_settings import GRADERS, image_settings
from aocore.ui.intake.save_form import save_form
from aocore.ui.intake.upload_box import upload_box
from aocore.ui.visits.image_regions_view import show_image_regions

ZIP_NAME = "aocore-results.zip"

actor = current_actor()
state = st.session_state
uploaded = upload_box(actor)

unsaved = images.visit_images(actor, None)
listed = {image.id: image for image in unsaved}
if (asked := st.query_params.get("image", "")).isdecimal() and len(asked) < 10:
    with showing_errors():
        if (visit_id := images.get_image(actor, int(asked)).visit_id) is not None:
            listed = {image.id: image for image in images.visit_images(actor, visit_id)} | listed
if not listed:
    st.info(
        "Drop one or many images above to see each restored and graded, window by window. "
        "With none at hand, try the simulated sample."
    )
    link_to("import_", "For the camera's whole export folder, use Import")
    st.stop()

names = {i: uploaded[i].name if i in uploaded else image.label for i, image in listed.items()}
labels = {i: names[i] + " · not saved" * (image.visit_id is None) for i, image in listed.items()}
chooser, actions = st.columns([2, 3], vertical_alignment="center")
with chooser:
    image = listed[choose_id("Image", labels, "image", label_visibility="collapsed")]
folder_names = {
    i: names[i] if i in uploaded or other.simulated else f"image-{i}"
    for i, other in listed.items()
    if (other.visit_id, other.simulated) == (image.visit_id, image.simulated)
}
pending = pending_images(actor, folder_names)


@st.fragment(run_every=1.0 if pending - {image.id} else None)
def download_all() -> None:
    """Wait for the other images by itself, so that no dialog is closed when they are done."""
    waiting = len(pending_images(actor, folder_names))
    label = f"Download all {len(folder_names)}" + (f" ({waiting} to go)" if waiting else "")
    download(
        label, lambda: uploads.results_zip(actor, folder_names), ZIP_NAME, disabled=waiting > 0
    )


with actions, st.container(horizontal=True, vertical_alignment="center"):
    is_pending, one = image.id in pending, {image.id: folder_names[image.id]}
    has_no_result = is_pending or image.error is not None
    download(
        "Download results",
        lambda: uploads.results_zip(actor, one),
        ZIP_NAME,
        disabled=has_no_result,
    )
    if len(folder_names) > 1:
        download_all()
    if image.visit_id is not None:
        visit = subjects.get_visit(actor, image.visit_id)
        code = subjects.list_subjects(actor).get(visit.subject_id or 0)
        where = subjects.describe_visit(code, visit.eye, visit.date)
        link_to("subjects", f"Saved to {where}", visit=visit.id)
    else:
        # The end of the analysis reruns the page, which would close the dialog.
        if not image.simulated and st.button(
            "Save to a visit", type="primary", disabled=is_pending
        ):
            savable = {other: names[other.id] for other in unsaved if not other.simulated}
            patients = {i: upload.patient for i, upload in uploaded.items()}
            st.dialog("Save to a visit", width="large")(save_form)(actor, image, savable, patients)
        confirm_button(
            "Discard",
            f"Discard {names[image.id]} and its results? Your own file is not touched.",
            partial(uploads.discard, actor, [image.id]),
            key="discard",
            then=st.query_params.clear,
        )
    if image.simulated:
        st.badge("Simulated image: not a real eye", color="orange")

with st.container():  # So that a notice does not move, and thereby close, the fold below.
    if image.id in uploaded and uploaded[image.id].notes:
        st.info(escape(" ".join(uploaded[image.id].notes)))
    if image.kind == ImageKind.VESSELS:
        st.info("This is a vessel shot, so a visit leaves it out. Overrule that under Advanced.")
    progress = job_progress(actor, image_id=image.id)
if progress.busy:
    st.stop()
if is_pending and not pending_images(actor, [image.id]):
    st.rerun()  # It ended while the buttons above were being drawn.
results = st.container()
with st.expander("Advanced"):
    grader = image_settings(actor, image)

with results, showing_errors():
    stored = analyses.require_current(actor, image.id)
    if image.kind == ImageKind.PIECE:
        st.info("This is part of a ready-made montage. Only its visit knows where the fovea is.")
        link_to("visit", "Open the visit", visit=image.visit_id or 0)
        st.stop()
    key = f"{stored.results_file} {stored.restoration_file} {grader}"
    if state.get("shown key") != key:
        original = images.load_original(actor, image.id)
        if grader is Grader.CNN:
            analysis = analyses.load_analysis(actor, image.id, original)
        else:
            with st.spinner("Grading"):
                analysis = uploads.compare_grader(actor, image.id, grader)
        state.shown, state["shown key"] = (original, analysis), key
    original, analysis = state.shown
    if grader is not Grader.CNN:
        st.warning(
            f"These are the grades of {GRADERS[grader]}, for comparison. They are not saved: "
            "visits, downloads and exports use the default network's."
        )
    show_figures(analysis)
    titles = ["Images", "Regions", "Blur", "Compare methods"]
    pictures, regions, blur, methods = st.tabs(titles, key="analyse tab", on_change="rerun")
    if pictures.open:
        with pictures:
            show_images(original, analysis, key)
            if analysis.restoration.note:
                st.caption(escape(analysis.restoration.note))
    if regions.open:
        with regions:
            show_image_regions(actor, image.id, original, analysis)
    if blur.open:
        with blur:
            show_blur(analysis.restoration.blur, analysis.restoration.note, key)
    if methods.open:
        with methods:
            show_method_comparison(original, key)
