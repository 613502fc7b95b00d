"""What an empty store offers in place of its list of patients."""

import socket
import subprocess
import sys
import threading
import time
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


class _DemoServer:
    """`aocore demo`, run beside this server and for no longer."""

    def __init__(self) -> None:
        self.port = 0
        self._process: subprocess.Popen[bytes] | None = None
        self._starting = threading.Lock()

    @property
    def is_alive(self) -> bool:
        return self._process is not None and self._process.poll() is None

    @property
    def is_serving(self) -> bool:
        with socket.socket() as probe:
            return self.is_alive and probe.connect_ex(("127.0.0.1", self.port)) == 0

    def start(self) -> None:
        """Start it unless it runs, and wait until it answers."""
        with self._starting:
            if not self.is_alive:
                with socket.create_server(("127.0.0.1", 0)) as free:
                    self.port = free.getsockname()[1]
                options = [f"--port={self.port}", "--no-browser", "--child"]
                command = [sys.executable, "-m", "aocore", "demo", *options]
                self._process = subprocess.Popen(command, stdin=subprocess.PIPE)
        deadline = time.monotonic() + _DEMO_PATIENCE_S
        while not self.is_serving:
            if not self.is_alive or time.monotonic() > deadline:
                raise AocoreError("The demo did not start. Run `aocore demo` to see why.")
            time.sleep(0.2)


_DEMO = _DemoServer()


def _offer_demo(actor: Actor) -> None:
    # The demo listens on the server's own computer, where a browser elsewhere cannot reach it.
    is_here = urlsplit(st.context.url or "").hostname in ("localhost", "127.0.0.1", "::1")
    if not (is_here and actor.can(Permission.CONFIGURE)):
        st.markdown("Run `aocore demo` on your own computer.")
    elif _DEMO.is_serving:
        st.link_button("Open the demo", f"http://localhost:{_DEMO.port}", type="primary")
        st.caption("Later, run `aocore demo`.")
    elif st.button("Start the demo"):
        with st.spinner("Starting the demo"):
            _DEMO.start()
        st.rerun()
