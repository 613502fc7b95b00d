"""Showing an import's account, before it runs and afterwards."""

from collections.abc import Callable, Mapping
from pathlib import PurePath

import pandas as pd
import streamlit as st

from aocore.io.names import Patient
from aocore.io.sittings import shared_depth
from aocore.services.auth.access import Actor
from aocore.services.intake.import_account import FileLine, ImportAccount, Outcome, SheetAccount
from aocore.services.intake.import_jobs import account_of
from aocore.services.intake.importing import analysis_problems
from aocore.ui.common.text import escape
from aocore.ui.common.widgets import job_progress, link_to
from aocore.wording import counted

Names = Mapping[int, tuple[PurePath, Patient | None]]
"""Each file's path and patient by its number. It is empty for those who may not see them."""

_MOST_FILES_IN_WARNING = 4
_MOST_LINES_SHOWN = 8
_NO_NAMES = "Files are numbered in name order. Names are not stored: a new preview shows them."


def summary(account: ImportAccount) -> str:
    subjects = {line.subject for line in account.visits} - {"Unassigned"}
    visits = f"{counted(len(account.visits), 'visit')} of {counted(len(subjects), 'subject')}."
    parts = [account.headline, f"They belong to {visits}" if account.visits else ""]
    return " ".join(filter(None, parts + [sheet.headline for sheet in account.sheets]))


def show_account(
    account: ImportAccount, names: Names, explain: Callable[[str], None] | None = None
) -> None:
    """Show the files that need attention, and then a tab each for visits, files and sheets."""
    paths = _short_paths(names)
    _warn_of_files([line for line in account.files if line.outcome.needs_attention], paths)
    for note in account.notes:
        st.caption(escape(note))
    titles = ["Visits"] * bool(account.visits) + ["Files"] * bool(account.files)
    sheet_titles = [sheet.title.capitalize() for sheet in account.sheets]
    if not titles + sheet_titles:
        return
    for sheet in account.sheets:
        if others := sheet.other_columns:
            st.caption(escape(f"{others} See the tab {sheet.title.capitalize()}."))
    tabs = dict(zip(titles + sheet_titles, st.tabs(titles + sheet_titles), strict=True))
    if account.visits:
        with tabs["Visits"]:
            _show_visits(account, names)
    if account.files:
        with tabs["Files"]:
            _show_files(account, paths)
    for title, sheet in zip(sheet_titles, account.sheets, strict=True):
        with tabs[title]:
            _show_sheet(sheet, explain)


def show_outcome(actor: Actor, job_id: int, names: Names, *, is_brief: bool) -> None:
    """Show the last import: its progress, then its account and the analyses that follow it."""
    with st.container(border=True):
        progress = job_progress(actor, job_id)
        if progress.result and (account := account_of(progress.result)):
            st.markdown(f"**Last import.** {escape(summary(account))}")
            progress = job_progress(actor)
            for problem in analysis_problems(actor, account.visit_ids)[:_MOST_LINES_SHOWN]:
                st.error(escape(problem))
            needs_attention = any(outcome.needs_attention for outcome in account.counts)
            with st.expander("What became of each file and row", needs_attention and not is_brief):
                show_account(account, names)
                if account.files and not names:
                    st.caption(_NO_NAMES)
            if account.visit_ids and not progress.busy:
                link_to("visit", "Open the visit", visit=account.visit_ids[-1])
        if progress.busy:
            st.caption("You can close this tab: the work carries on.")


def _warn_of_files(lines: list[FileLine], paths: dict[int, str]) -> None:
    if not lines:
        return
    listed = []
    for line in lines[:_MOST_FILES_IN_WARNING]:
        file = f"File {line.number}, {paths.get(line.number, line.label)}"
        where = f": {line.visit}" if line.visit else ""
        listed.append(f"- {escape(file)}. **{line.outcome}**{escape(f'{where}. {line.remark}')}")
    if more := len(lines) - len(listed):
        listed.append(f"- {more:,} more, at the top of the tab Files.")
    st.warning("\n".join(listed))


def _show_visits(account: ImportAccount, names: Names) -> None:
    table = pd.DataFrame([line.as_row() for line in account.visits])
    if names:
        patients = [names[line.first_file][1] or Patient() for line in account.visits]
        table.insert(1, "Name", [patient.full_name for patient in patients])
        table.insert(2, "Patient ID", [patient.patient_id for patient in patients])
    st.dataframe(table, hide_index=True, placeholder="")
    if any(line.remark for line in account.visits):
        st.caption(
            "Nobody is joined on a guess. Merge or assign them later, in a patient's record."
        )


def _show_files(account: ImportAccount, paths: dict[int, str]) -> None:
    def importance(line: FileLine) -> tuple[bool, bool, bool]:
        is_other = line.outcome is Outcome.PASSED_OVER
        return not line.outcome.needs_attention, is_other, not line.remark

    rows = [
        {
            "No.": line.number,
            "File": paths.get(line.number, line.label),
            "Counted under": line.outcome.value,
            "Visit": line.visit,
            "Remark": line.remark,
        }
        for line in sorted(account.files, key=importance)
    ]
    st.dataframe(rows, hide_index=True, placeholder="")


def _show_sheet(sheet: SheetAccount, explain: Callable[[str], None] | None) -> None:
    if explain:
        explain(sheet.title)
    else:
        rows = [{"Column": heading, "Read as": words} for heading, words in sheet.columns.items()]
        st.dataframe(rows, hide_index=True)
    lines = sheet.notes + sheet.unused_rows
    if len(lines) > _MOST_LINES_SHOWN:
        st.dataframe({"Notes": lines}, hide_index=True)
    elif lines:
        st.markdown("\n".join(f"- {escape(line)}" for line in lines))


def _short_paths(names: Names) -> dict[int, str]:
    """Leave off the folders that all the files share."""
    shared = shared_depth(path for path, _ in names.values())
    return {number: "/".join(path.parts[shared:]) for number, (path, _) in names.items()}
