"""Starting the dashboard from a command."""

import os
import socket
import threading
import time
import webbrowser
from collections.abc import Sequence
from pathlib import Path

from streamlit.web import cli

from aocore.errors import InputError
from aocore.settings import BUNDLE_DIR
from aocore.ui.common.session import served_store
from aocore.ui.server.gate import is_local
from aocore.ui.server.web_app import LOCAL_HOSTS, check_exposure


def serve(
    folder: Path | None = None,
    port: int = 8501,
    *,
    address: str = "127.0.0.1",
    hosts: Sequence[str] = (),
    tls: tuple[Path, Path] | None = None,
    open_browser: bool = False,
) -> None:
    """Serve a store until interrupted. `hosts` are the names colleagues reach it by."""
    if folder is not None:
        os.environ["AOCORE_DATA"] = str(folder)
    hosts = [host.lower() for host in hosts]
    check_exposure(served_store(), address, hosts, has_tls=tls is not None)
    if not is_local(address) and not hosts:
        raise InputError("Give --host with the name that colleagues will type, as certified.")
    options = [
        f"--server.port={port}",
        f"--server.address={address}",
        "--logger.hideWelcomeMessage=true",
    ]
    if hosts:
        options += [f"--server.allowedHosts={host}" for host in (*LOCAL_HOSTS, *hosts)]
        options.append(f"--browser.serverAddress={hosts[0]}")
    if tls:
        options += [f"--server.sslCertFile={tls[0]}", f"--server.sslKeyFile={tls[1]}"]
    elif open_browser:
        threading.Thread(target=_open_when_up, args=(address, port), daemon=True).start()
    url = f"{'https' if tls else 'http'}://{hosts[0] if hosts and tls else 'localhost'}:{port}"
    print(f"Starting aocore at {url}. Stop it with Ctrl+C.")
    print(f"The data folder is {served_store().folder}", flush=True)
    cli.main(["run", str(BUNDLE_DIR / "app.py"), *options], standalone_mode=False)


def _open_when_up(address: str, port: int) -> None:
    while True:
        try:
            socket.create_connection((address, port)).close()
        except OSError:
            time.sleep(0.2)
        else:
            webbrowser.open(f"http://localhost:{port}")
            return
