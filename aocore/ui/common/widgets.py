"""Small pieces that several pages share."""

import mimetypes
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import streamlit as st

from aocore.errors import AocoreError
from aocore.services.auth.access import Actor, Permission
from aocore.services.jobs.job_queue import Progress, progress_of
from aocore.services.patients.subjects import (
    describe_identity,
    describe_visit,
    list_subjects,
    list_visits,
    shown_identities,
)
from aocore.ui.common.navigation import PAGE_BY_NAME, pages_for
from aocore.ui.common.session import current_actor
from aocore.ui.common.text import escape


@contextmanager
def showing_errors() -> Iterator[None]:
    """Show what went wrong in the block, and carry on with the page."""
    try:
        yield
    except AocoreError as error:
        st.error(escape(error))


def link_to(page_name: str, label: str, **ids: int) -> None:
    """A link to another page, if this person may open it."""
    page = PAGE_BY_NAME[page_name]
    if page in pages_for(current_actor()):
        query = {name: str(value) for name, value in ids.items()}
        st.page_link(page.path, label=f":blue[{label} →]", query_params=query)


def download(label: str, data: bytes | Callable[[], bytes], file_name: str, **options: Any) -> None:
    """A download button. A callable runs only on the click, outside the page's own run."""
    # Streamlit tells large files apart by a sample of their bytes and their type, so two exports
    # could share an address. A parameter on the type gives each its own, and makes it unguessable.
    mime = mimetypes.guess_type(file_name)[0] or "application/octet-stream"
    options.setdefault("key", f"download {label} {file_name}")
    st.download_button(
        label, data, file_name, f"{mime}; id={secrets.token_hex()}", on_click="ignore", **options
    )


def job_progress(
    actor: Actor,
    job_id: int | None = None,
    visit_id: int | None = None,
    image_id: int | None = None,
) -> Progress:
    """A bar for one job, a visit's or image's jobs, or all. The page reruns when they end."""

    @st.fragment(run_every=0.7)
    def bar() -> None:
        now = progress_of(actor, job_id, visit_id, image_id)
        if not now.busy:
            st.rerun()
        st.progress(min(now.share, 1.0), escape(now.text))

    progress = progress_of(actor, job_id, visit_id, image_id)
    with st.container():  # Always there, or what follows would shift and forget its open tab.
        if progress.busy:
            bar()
        elif job_id or visit_id or image_id:
            for failure in progress.failures:
                st.error(escape(failure))
    return progress


def rerun_when(is_ready: Callable[[], object], every_s: float = 1) -> None:
    """Rerun the page as soon as a result is there, while other work still runs."""

    @st.fragment(run_every=every_s)
    def watch() -> None:
        if is_ready():
            st.rerun()

    watch()


def choose_id(label: str, labels: dict[int, str], name: str, **options: Any) -> int:
    """Choose a record. The choice is kept in the address as `?name=id`, and across pages.

    If the address names a record that is gone, the page stops here rather than show another.
    """
    key = f"chosen {name}"
    by_text = {str(record_id): record_id for record_id in labels}
    last_or_first = by_text.get(st.session_state.get(f"last {name}", ""), next(iter(labels)))
    asked = st.query_params.get(name)
    st.session_state[key] = by_text.get(asked) if asked else last_or_first

    def remember() -> None:
        if st.session_state[key] is not None:
            st.query_params[name] = st.session_state[f"last {name}"] = str(st.session_state[key])

    chosen = st.selectbox(
        label, list(labels), format_func=labels.__getitem__, key=key, on_change=remember, **options
    )
    if chosen is None:
        st.warning(f"That {name} is no longer here: it has been erased or merged. Choose another.")
        st.stop()
    remember()
    return chosen


def visit_labels(actor: Actor) -> dict[int, str]:
    """The visits that have images, newest first."""
    visits = list_visits(actor).query("images > 0")
    return {int(v.Index): describe_visit(v.code, v.eye, v.date) for v in visits.itertuples()}


def subject_labels(actor: Actor, where: str) -> dict[int, str]:
    """Study codes by subject id, with who each is for those who may know."""
    labels = list_subjects(actor)
    if actor.can(Permission.VIEW_IDENTITY):
        for subject_id, identity in shown_identities(actor, where).items():
            labels[subject_id] += f" · {describe_identity(identity)}"
    return labels
