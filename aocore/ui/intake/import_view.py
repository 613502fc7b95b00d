"""The Import page's inputs: the files, what is known of them, and the sheets."""

import datetime as dt
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePath

import streamlit as st

from aocore.geometry import UM_PER_PX_RANGE
from aocore.io.cells import typed_number
from aocore.io.folders import NO_IMAGES, sort_files
from aocore.io.images import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from aocore.io.names import folder_patient, parse_shot_name
from aocore.io.placements import FIXATION_RANGE_DEG, Details, image_sheet_template
from aocore.io.sources import Source
from aocore.io.spreadsheets import workbook_bytes
from aocore.services.auth.access import Actor, Permission
from aocore.services.intake.folders import allowed_folders
from aocore.services.intake.import_request import folder_files
from aocore.services.intake.subject_sheet import sheet_template
from aocore.services.patients.subjects import EYES, note_identities_seen
from aocore.ui.common.text import escape
from aocore.ui.common.widgets import download, showing_errors

_SHEET_TYPES = ["csv", "tsv", "txt", "xlsx", "xls", "ods"]
_BY_PATH, _FOLDER_UPLOAD, _FILE_UPLOAD = (
    "Folder on this computer",
    "Upload a folder",
    "Upload files",
)
_POSITION_LABELS = {"temporal_deg": "Degrees temporal", "superior_deg": "Degrees superior"}
_EXAMPLE_FOLDERS = 3
_PROGRESS_EVERY_S = 0.4


def choose_files(actor: Actor, key: str) -> dict[PurePath, Source]:
    st.subheader("Images")
    way = st.radio(
        "Where the images are",
        [_BY_PATH, _FOLDER_UPLOAD, _FILE_UPLOAD],
        horizontal=True,
        label_visibility="collapsed",
    )
    if way != _BY_PATH:
        uploads = st.file_uploader(
            "Images and videos",
            # From a folder every file is taken, so that each is accounted for.
            None if way == _FOLDER_UPLOAD else [*IMAGE_SUFFIXES, *VIDEO_SUFFIXES],
            accept_multiple_files="directory" if way == _FOLDER_UPLOAD else True,
            key=f"{way} {key}",
        )
        files: dict[PurePath, Source] = {}
        for number, upload in enumerate(uploads):
            name = PurePath(upload.name)
            files[PurePath(str(number), name) if name in files else name] = upload.getvalue()
        return files
    typed = st.text_input(
        "The camera's export folder",
        placeholder="Paste its path and press Enter",
        key=f"folder {key}",
        autocomplete="off",
    )
    if not actor.can(Permission.CONFIGURE):
        allowed = ", ".join(map(str, allowed_folders(actor))) or "none yet, so upload it instead"
        st.caption(f"It must lie in a folder that an administrator allows: {escape(allowed)}.")
    if folder := typed.strip().strip('"'):
        with showing_errors():
            files = folder_files(actor, Path(folder))
            if not files:
                st.warning(NO_IMAGES)
            return files
    return {}


def choose_subject_sheet(actor: Actor, key: str) -> bytes | None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader("Patient factors (optional)")
        download("Template", lambda: sheet_template(actor), "subjects.xlsx", type="tertiary")
    sheet = st.file_uploader(
        "A sheet with a row for each eye at each visit, now or after the images",
        _SHEET_TYPES,
        key=f"subject sheet {key}",
    )
    return sheet.getvalue() if sheet else None


def describe_files(
    actor: Actor, files: Mapping[PurePath, Source], key: str
) -> tuple[Details, bytes | None, int | None]:
    """Ask for what the files' names leave out: the form, an image sheet, and the IDs' folder."""
    images = sorted(sort_files(files)[0])
    if not images:
        return Details(), None, None
    id_part = _choose_id_folder(actor, images, key)
    others = [name for name in images if parse_shot_name(name.name) is None]
    title = f"Images without a camera name: {len(others)}" if others else "Advanced"
    with st.expander(title, expanded=others == images):
        st.caption(
            "Montages, cropped windows and other cameras' images need an eye, date and scale."
        )
        cells = iter(st.columns(6 if len(others) == 1 else 4))
        patient_id = next(cells).text_input("Patient ID", key=f"id {key}", autocomplete="off")
        eye = next(cells).selectbox("Eye", EYES, None, EYES.__getitem__, key=f"eye {key}")
        day = next(cells).date_input(
            "Date", None, dt.date(2000, 1, 1), "today", format="YYYY-MM-DD", key=f"date {key}"
        )
        # Typed as text, since a browser's number field can read 0,775 as 775.
        scale = next(cells).text_input("µm per pixel", key=f"scale {key}", autocomplete="off")
        position = {
            field: (label, cell.text_input(label, key=f"{field} {key}", autocomplete="off"))
            for cell, (field, label) in zip(cells, _POSITION_LABELS.items(), strict=False)
        }
        sheet = st.file_uploader(
            "Or a sheet with a row for each file, which can also give positions",
            _SHEET_TYPES,
            key=f"image sheet {key}",
        )
        download(
            "Download this sheet's template", lambda: _image_template(actor, others), "images.xlsx"
        )
    form = Details(
        patient_id.strip() or None,
        eye,
        day,
        um_per_px=typed_number(scale, "The scale in µm per pixel", UM_PER_PX_RANGE),
        **{
            field: typed_number(text, label, FIXATION_RANGE_DEG)
            for field, (label, text) in position.items()
        },
    )
    return form, sheet.getvalue() if sheet else None, id_part


@contextmanager
def reading_progress() -> Iterator[Callable[[float, str], None]]:
    """Yield `show(share, text)`, which draws a bar only if the files take a while to read."""
    bar, shown_at = st.empty(), time.monotonic()

    def show(share: float, text: str) -> None:
        nonlocal shown_at
        if time.monotonic() - shown_at > _PROGRESS_EVERY_S:
            bar.progress(share, text.capitalize())
            shown_at = time.monotonic()

    try:
        yield show
    finally:
        bar.empty()


def _choose_id_folder(actor: Actor, images: list[PurePath], key: str) -> int | None:
    """Offer each level of the folders above the files that name no patient."""
    folders_by_part: dict[int, set[str]] = defaultdict(set)
    for name in images:
        shot = parse_shot_name(name.name)
        if not ((shot and shot.patient) or folder_patient(name)):
            for part, folder in enumerate(name.parts[:-1]):
                folders_by_part[part].add(folder)
    shared = [part for part, folders in folders_by_part.items() if len(folders) == 1]
    parts = [part for part in folders_by_part if part not in shared[:-1]]
    if not parts:
        return None

    def describe(part: int | None) -> str:
        if part is None:
            return "No: leave those files unassigned"
        folders = sorted(folders_by_part[part])
        if not actor.can(Permission.VIEW_IDENTITY):
            return f"Yes: the {len(folders):,} at level {part - parts[0] + 1}"
        more = ", …" if len(folders) > _EXAMPLE_FOLDERS else ""
        return f"Yes: {', '.join(folders[:_EXAMPLE_FOLDERS])}{more}"

    return st.selectbox(
        "Some files name no patient. Are their folders named by patient ID?",
        [None, *parts],
        format_func=describe,
        key=f"id folder {key}",
        width=560,
    )


def _image_template(actor: Actor, names: list[PurePath]) -> bytes:
    listed: list[PurePath] = []
    if actor.can(Permission.VIEW_IDENTITY):
        note_identities_seen(actor, "image sheet")
        listed = names
    return workbook_bytes({"images": image_sheet_template(listed)}, text_columns=["patient_id"])
