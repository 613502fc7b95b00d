"""Drop in images, see them restored and graded, and save them to a visit."""

import streamlit as st

from aocore.errors import AocoreError
from aocore.io.images import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from aocore.io.names import public_stem
from aocore.services.analyse import analyses, images
from aocore.services.intake import uploads
from aocore.services.jobs.job_queue import progress_of
from aocore.services.patients import subjects
from aocore.settings import AnalysisSettings, Grader, RestoreMethod
from aocore.store.tables import ImageKind
from aocore.ui.analyse.analysis_view import show_figures, show_images
from aocore.ui.analyse.restoration_view import show_blur, show_method_comparison
from aocore.ui.common.session import current_actor
from aocore.ui.common.text import escape
from aocore.ui.common.widgets import choose_id, download, job_progress, link_to, showing_errors
from aocore.ui.intake.save_form import save_form

GRADERS = {
    Grader.CNN: "Default network",
    Grader.CIFAR: "Sampson's CIFAR network",
    Grader.LAPE_FOREST: "Sampson's LAPE forest",
    Grader.LAPE_LINEAR: "Sampson's linear LAPE",
}

actor = current_actor()
state = st.session_state
uploaded: dict[int, uploads.Upload] = state.setdefault("uploads", {})
refused: list = state.setdefault("refused files", [])


def take_files() -> None:
    """Store the new files, and try those refused before, which may have lacked only a scale."""
    files = [*(file for file, _ in refused), *state[f"files {state.batch}"]]
    refused.clear()
    state.batch += 1  # A new key empties the uploader, so a later scale cannot touch these files.
    taken: list[uploads.Upload] = []
    progress = st.empty()
    for done, file in enumerate(files):
        progress.progress(done / len(files), f"Reading file {done + 1} of {len(files)}")
        try:
            data = file.getvalue()
            taken.append(uploads.upload(actor, data, file.name, state.scale, live=not taken))
        except AocoreError as error:
            refused.append((file, str(error)))
    progress.empty()
    uploaded.update({upload.image_id: upload for upload in taken})
    if taken:
        st.query_params["image"] = str(taken[0].image_id)


title, drop, scale, sample = st.columns([0.75, 2.4, 1.2, 1.2], vertical_alignment="bottom")
title.title("Analyse", anchor=False)
drop.file_uploader(
    "Images",
    list(IMAGE_SUFFIXES + VIDEO_SUFFIXES),
    accept_multiple_files=True,
    key=f"files {state.setdefault('batch', 0)}",
    on_change=take_files,
    label_visibility="collapsed",
)
scale.number_input(
    "Scale (µm per pixel)",
    value=None,
    format="%g",
    step=0.01,
    key="scale",
    on_change=take_files,
    placeholder="rtx1: not needed",
    help="Only for images that are not 1500 x 1500 exports with the camera's own file name.",
)
if sample.button("Try a simulated sample", width="stretch"):
    with st.spinner("Simulating a retina"):
        st.query_params["image"] = str(uploads.add_sample(actor))
for file, reason in refused:
    st.error(f"**{escape(public_stem(file.name))}**: {escape(reason)}")
if refused:
    st.button("Dismiss these files", on_click=refused.clear)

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
fellows = [
    other.id
    for other in listed.values()
    if (other.visit_id, other.simulated) == (image.visit_id, image.simulated)
]
is_busy = progress_of(actor, image_id=image.id).busy  # Its end reruns the page, and closes dialogs.
with actions, st.container(horizontal=True, vertical_alignment="center"):
    folders = {
        i: names[i] if i in uploaded or listed[i].simulated else f"image-{i}" for i in fellows
    }
    one = {image.id: folders[image.id]}
    download("Download results", lambda: uploads.results_zip(actor, one), "aocore-results.zip")
    if len(fellows) > 1:
        label = f"Download all {len(fellows)}"
        download(label, lambda: uploads.results_zip(actor, folders), "aocore-results.zip")
    if image.visit_id is not None:
        visit = subjects.get_visit(actor, image.visit_id)
        code = subjects.list_subjects(actor).get(visit.subject_id or 0)
        where = subjects.describe_visit(code, visit.eye, visit.date)
        link_to("subjects", f"Saved to {where}", visit=visit.id)
    else:
        if not image.simulated and st.button("Save to a visit", type="primary", disabled=is_busy):
            savable = {other: names[other.id] for other in unsaved if not other.simulated}
            patients = {i: upload.patient for i, upload in uploaded.items()}
            st.dialog("Save to a visit", width="large")(save_form)(actor, image, savable, patients)
        if st.button("Discard"):
            uploads.discard(actor, [image.id])
            del st.query_params["image"]
            st.rerun()
    if image.simulated:
        st.badge("Simulated image: not a real eye", color="orange")

if job_progress(actor, image_id=image.id).busy:
    st.stop()
results = st.container()
with st.expander("Advanced"), st.form(f"settings {image.id}", border=False):
    cells = st.columns(3)
    methods, graders = list(RestoreMethod), list(GRADERS)
    settings = AnalysisSettings(
        cells[0].selectbox("Restoration", methods, methods.index(RestoreMethod(image.restore))),
        cells[1].selectbox(
            "Grader", graders, graders.index(Grader(image.grader)), GRADERS.__getitem__
        ),
    )
    um_per_px = image.um_per_px and cells[2].number_input(
        "This image's scale (µm per pixel)", value=image.um_per_px, format="%g"
    )
    if st.form_submit_button("Analyse again"):
        uploads.change_settings(actor, image.id, settings, um_per_px)
        st.rerun()

with results, showing_errors():
    stored = analyses.require_current(actor, image.id)
    if image.kind == ImageKind.PIECE:
        st.info("This is part of a ready-made montage. Only its visit knows where the fovea is.")
        link_to("visit", "Open the visit", visit=image.visit_id or 0)
        st.stop()
    key = f"{stored.results_file} {stored.restoration_file}"
    if state.get("shown key") != key:
        state.shown = images.load_original(actor, image.id), analyses.load_analysis(actor, image.id)
        state["shown key"] = key
    original, analysis = state.shown
    show_figures(analysis)
    tabs = st.tabs(["Images", "Blur", "Compare methods"], key="analyse tab", on_change="rerun")
    if tabs[0].open:
        with tabs[0]:
            show_images(original, analysis, key)
    if tabs[1].open:
        with tabs[1]:
            show_blur(analysis.restoration.blur, analysis.restoration.note, key)
    if tabs[2].open:
        with tabs[2]:
            show_method_comparison(original, key)
    for note in (analysis.restoration.note, image.id in uploaded and uploaded[image.id].note):
        if note and tabs[0].open:
            st.caption(escape(note))
