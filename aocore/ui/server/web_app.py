"""The parts of the web server around Streamlit: routes, middleware and start-up."""

import asyncio
import gc
import importlib
import logging
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import streamlit as st
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware

from aocore.errors import AocoreError, NotAllowedError
from aocore.services.auth.accounts import needs_login
from aocore.services.caches import clear_on_erasure
from aocore.services.jobs.workers import serving
from aocore.store.database import Store
from aocore.ui.common.session import served_store
from aocore.ui.common.viewer import tiles
from aocore.ui.server import login, owner
from aocore.ui.server.gate import Gate, is_local

ROUTES = [*login.ROUTES, *tiles.ROUTES]
LOCAL_HOSTS = ("localhost", "127.0.0.1", "[::1]")
_COLLECT_EVERY_S = 30
# Loaded at the start, so that no first click waits for them. The rarely used load meanwhile.
_VIEWS = (
    "ui.analyse.analysis_view",
    "ui.visits.visit_view",
    "ui.cohort.sections",
    "ui.studies.grading_views",
)
_RARELY_USED = (
    "reports.visit_report",
    "restoration.lazareva",
    "restoration.forest",
    "restoration.alm",
)


def middleware() -> list[Middleware]:
    """Return the guards for the configured address. An unsafe one ends the process here."""
    address, hosts, certificate = (
        st.get_option(f"server.{name}") for name in ("address", "allowedHosts", "sslCertFile")
    )
    try:
        check_exposure(served_store(), address, hosts, has_tls=bool(certificate))
    except AocoreError as error:
        raise SystemExit(f"Error: {error}") from None
    hosts = [*LOCAL_HOSTS, *hosts]
    return [
        Middleware(TrustedHostMiddleware, allowed_hosts=hosts, www_redirect=False),
        Middleware(Gate),
    ]


def check_exposure(store: Store, address: str | None, hosts: list[str], has_tls: bool) -> None:
    """Refuse to serve a network without accounts, or in the clear."""
    if is_local(address) and all(host in LOCAL_HOSTS for host in hosts):
        return
    if not needs_login(store):
        raise NotAllowedError(
            "Without accounts, aocore serves this computer only. "
            "Add the first with: aocore users add NAME --role administrator"
        )
    if not is_local(address) and not has_tls:
        raise NotAllowedError(
            "Serving a network needs TLS. Give --cert and --key, or keep the address at 127.0.0.1 "
            "behind a proxy that provides it."
        )


@asynccontextmanager
async def lifespan(_: object) -> AsyncIterator[None]:
    # Streamlit logs an error's text, which may quote a name. The shell logs where it arose instead.
    for name in ("streamlit.error_util", "streamlit.runtime.app_session"):
        logging.getLogger(name).addFilter(lambda record: not record.exc_info)
    clear_on_erasure(tiles.SOURCES.clear)
    _load(_VIEWS)
    gc.freeze()  # Later collections then skip the libraries' own objects.
    threading.Thread(target=_load, args=[_RARELY_USED], daemon=True).start()
    _print_link_with_key()
    collecting = asyncio.create_task(_collect_garbage())
    with serving(served_store()):
        yield
    collecting.cancel()


def _print_link_with_key() -> None:
    if not needs_login(served_store()):
        scheme = "https" if st.get_option("server.sslCertFile") else "http"
        link = owner.link_with_key(f"{scheme}://localhost:{st.get_option('server.port')}")
        print(f"If you are refused, as through a tunnel, open {link} and keep it to yourself.")
        sys.stdout.flush()


def _load(modules: tuple[str, ...]) -> None:
    for module in modules:
        importlib.import_module(f"aocore.{module}")


async def _collect_garbage() -> None:
    """Free the cycles of pages' variables, which hold images but are too few to prompt Python."""
    while True:
        await asyncio.sleep(_COLLECT_EVERY_S)
        gc.collect()
