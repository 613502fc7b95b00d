"""`aocore serve`: the dashboard."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from aocore.errors import InputError

app = typer.Typer()


@app.command()
def serve(
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8501,
    address: Annotated[
        str, typer.Option(help="Where to listen. Any other needs accounts and TLS.")
    ] = "127.0.0.1",
    host: Annotated[
        list[str] | None, typer.Option(help="A name that colleagues reach this server by.")
    ] = None,
    cert: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="TLS certificate (PEM).")
    ] = None,
    key: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="Its private key (PEM).")
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open a browser, if run from a terminal.")] = True,
) -> None:
    """Serve the dashboard on the data folder."""
    from aocore.ui.server import launch

    if (cert is None) != (key is None):
        raise InputError("Give --cert and --key together.")
    launch.serve(
        port=port,
        address=address,
        hosts=host or (),
        tls=(cert, key) if cert and key else None,
        open_browser=browser and sys.stdout.isatty(),
    )
