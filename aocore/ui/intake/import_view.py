"""The parts of the Import page."""

import datetime as dt
from collections.abc import Mapping
from pathlib import Path, PurePath

import streamlit as st

from aocore.geometry import UM_PER_PX_RANGE
from aocore.io.folders import NO_IMAGES, select_images
from aocore.io.images import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from aocore.io.names import parse_shot_name
from aocore.io.placements import FIXATION_RANGE_DEG, Details, image_sheet_template
from aocore.io.sources import Source
from aocore.io.spreadsheets import workbook_bytes
from aocore.services.auth.access import Actor, Permission
from aocore.services.intake.folders import allowed_folders
from aocore.services.intake.import_plan import ImportPlan, ImportPreview, folder_files
from aocore.services.intake.importing import ImportReport, analysis_problems
from aocore.services.intake.subject_sheet import sheet_template
from aocore.services.patients.subjects import EYES, note_identities_seen
from aocore.ui.common.text import escape
from aocore.ui.common.widgets import download, job_progress, link_to, showing_errors

_SHEET_TYPES = ["csv", "tsv", "txt", "xlsx"]
_BY_PATH, _FOLDER_UPLOAD, _FILE_UPLOAD = (
    "Folder on this computer",
    "Upload a folder",
    "Upload files",
)
_POSITION_LABELS = {"temporal_deg": "Degrees temporal", "superior_deg": "Degrees superior"}
_MOST_LINES_SHOWN = 200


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
            [*IMAGE_SUFFIXES, *VIDEO_SUFFIXES],
            accept_multiple_files="directory" if way == _FOLDER_UPLOAD else True,
            key=f"{way} {key}",
        )
        files: dict[PurePath, Source] = {}
        for number, upload in enumerate(uploads):
            name = PurePath(upload.name)
            files[PurePath(str(number), name) if name in files else name] = upload.getvalue()
        return files
    typed = st.text_input("The camera's export folder", key=f"folder {key}", autocomplete="off")
    st.caption(
        "Paste its path and press Enter. You see what was found before anything is imported."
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
    st.subheader("Patient factors (optional)")
    sheet = st.file_uploader(
        "A sheet with a row for each eye at each visit, now or after the images",
        _SHEET_TYPES,
        key=f"subject sheet {key}",
    )
    download("Download the template", lambda: sheet_template(actor), "subjects.xlsx")
    return sheet.getvalue() if sheet else None


def describe_other_files(
    actor: Actor, files: Mapping[PurePath, Source], key: str
) -> tuple[Details, bytes | None]:
    """The form and the sheet for images whose names do not say whose they are."""
    images = sorted(select_images(files))
    if not images:
        return Details(), None
    others = [name for name in images if parse_shot_name(name.name) is None]
    title = f"Images without a camera name: {len(others)}" if others else "Advanced"
    with st.expander(title, expanded=others == images):
        st.caption(
            "Montages, cropped windows and other cameras' images need an eye, date and scale."
        )
        cells = iter(st.columns(6 if len(others) == 1 else 4))
        form = Details(
            patient_id=next(cells)
            .text_input("Patient ID", key=f"id {key}", autocomplete="off")
            .strip()
            or None,
            eye=next(cells).selectbox("Eye", EYES, None, EYES.__getitem__, key=f"eye {key}"),
            visit_date=next(cells).date_input(
                "Date", None, dt.date(2000, 1, 1), format="YYYY-MM-DD", key=f"date {key}"
            ),
            um_per_px=next(cells).number_input(
                "µm per pixel", *UM_PER_PX_RANGE, None, format="%.4f", key=f"scale {key}"
            ),
            **{
                field: cell.number_input(
                    label, *FIXATION_RANGE_DEG, None, 1.0, key=f"{field} {key}"
                )
                for cell, (field, label) in zip(cells, _POSITION_LABELS.items(), strict=False)
            },
        )
        sheet = st.file_uploader(
            "Or a sheet with a row for each file, which can also give positions",
            _SHEET_TYPES,
            key=f"image sheet {key}",
        )
        download(
            "Download this sheet's template", lambda: _image_template(actor, others), "images.xlsx"
        )
    return form, sheet.getvalue() if sheet else None


def confirm(plan: ImportPlan, found: ImportPreview) -> bool:
    """Show what would be imported, under the button that starts it."""
    with st.container(horizontal=True, vertical_alignment="center"):
        go = st.button("Import", type="primary", disabled=not (plan.placed or plan.subject_sheet))
        if plan.placed:
            st.markdown(
                f"**Found {_count(len(plan.placed), 'image')} in "
                f"{_count(len(found.visits), 'visit')} of {_count(found.subjects, 'subject')}.**"
            )
        if plan.subject_sheet:
            rows = len(plan.subject_sheet)
            st.write(f"Rows of the sheet that match a visit: {found.sheet_rows_used} of {rows}.")
    if plan.unplaced:
        st.warning(
            f"{_count(len(plan.unplaced), 'image')} without a camera name will be left out, "
            "unless you give the eye, date and scale above."
        )
    _show_lines("Notes", found.notes, expanded=len(found.notes) < 4)
    if plan.placed:
        st.dataframe(found.visits, hide_index=True, placeholder="")
        if found.visits["Note"].any():
            st.caption("Nobody is joined on a guess. Merge or assign them later under Subjects.")
    if plan.other_files:
        st.caption(f"Videos beside their image and other files, passed over: {plan.other_files}.")
    return go


def show_outcome(actor: Actor, job_id: int) -> None:
    """The last import: its progress, then its report and the analyses that follow it."""
    with st.container(border=True):
        progress = job_progress(actor, job_id)
        if progress.result:
            report = ImportReport(**progress.result)
            st.markdown(f"**Last import.** {report.headline}")
            progress = job_progress(actor)
            problems = report.problems + analysis_problems(actor, report.visit_ids)
            _show_lines("Files that could not be used", problems, expanded=True)
            _show_lines("Notes", report.notes)
            if report.visit_ids and not progress.busy:
                link_to("visit", "Open the visit", visit=report.visit_ids[-1])
        if progress.busy:
            st.caption("You can close this tab: the work carries on.")


def _image_template(actor: Actor, names: list[PurePath]) -> bytes:
    listed: list[PurePath] = []
    if actor.can(Permission.VIEW_IDENTITY):
        note_identities_seen(actor, "image sheet")
        listed = names
    return workbook_bytes({"images": image_sheet_template(listed)}, text_columns=["patient_id"])


def _show_lines(title: str, lines: list[str], expanded: bool = False) -> None:
    if lines:
        with st.expander(f"{title}: {len(lines)}", expanded):
            st.markdown("\n".join(f"- {escape(line)}" for line in lines[:_MOST_LINES_SHOWN]))


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
