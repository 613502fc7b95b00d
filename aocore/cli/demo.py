"""`aocore demo`: the dashboard on simulated patients."""

import sys
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def demo(
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8501,
    browser: Annotated[bool, typer.Option(help="Open a browser, if run from a terminal.")] = True,
    child: Annotated[bool, typer.Option(hidden=True)] = False,  # For the dashboard's own button.
) -> None:
    """Serve the dashboard on a separate store, which fills with simulated patients."""
    from aocore.services.auth.access import local_actor
    from aocore.services.demo import demo_folder, start_demo
    from aocore.services.jobs.workers import exit_with_parent
    from aocore.ui.server import launch

    if child:
        exit_with_parent()
    actor = local_actor(demo_folder())
    start_demo(actor)
    actor.store.close()
    typer.echo(f"The simulated store is {actor.store.folder}; delete it to start afresh.")
    launch.serve(actor.store.folder, port, open_browser=browser and sys.stdout.isatty())
