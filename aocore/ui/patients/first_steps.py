"""What an empty store offers in place of its list of patients."""

import atexit
import socket
import subprocess
import sys
import time
from functools import cache
from urllib.parse import urlsplit

import streamlit as st

from aocore.errors import AocoreError
from aocore.services.auth.access import Actor, Permission
from aocore.ui.common.widgets import link_to

_DEMO_PATIENCE_S = 90


def first_steps(actor: Actor) -> None:
    st.markdown("There are no patients yet. Start in one of three ways.")
    demo, archive, single = st.columns(3, border=True)
    with demo:
        st.markdown(
            "#### Look around\nSee every page filled with simulated patients. They are kept apart "
            "from your own."
        )
        _offer_demo(actor)
    with archive:
        st.markdown(
            "#### Import your images\nChoose the camera's export folder. You see where each file "
            "will go before anything is saved."
        )
        link_to("import_", "Import a folder")
    with single:
        st.markdown(
            "#### Try one image\nDrop in a shot, and see it sharpened, with its cones and where "
            "they can be counted."
        )
        link_to("analyse", "Analyse an image")


def _offer_demo(actor: Actor) -> None:
    # The demo listens on the server's own computer, where a browser elsewhere cannot reach it.
    is_here = urlsplit(st.context.url or "").hostname in ("localhost", "127.0.0.1", "::1")
    if not (is_here and actor.can(Permission.CONFIGURE)):
        st.markdown("Run `aocore demo` on your own computer.")
    elif st.button("Start the demo"):
        with st.spinner("Starting the demo"):
            port = _serve_demo()
        st.link_button("Open the demo", f"http://localhost:{port}", type="primary")


@cache
def _serve_demo() -> int:
    """Run `aocore demo` for as long as this server runs, and return its port."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "aocore", "demo", f"--port={port}", "--no-browser"]
    process = subprocess.Popen(command)
    atexit.register(process.terminate)
    deadline = time.monotonic() + _DEMO_PATIENCE_S
    while process.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return port
        time.sleep(0.2)
    process.terminate()
    raise AocoreError("The demo did not start. Run `aocore demo` in a terminal to see why.")
