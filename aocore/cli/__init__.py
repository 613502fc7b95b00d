"""The `aocore` command. Each module in this package adds its commands through its `app`.

Commands import what they need when they run, so that `--help` answers at once.
"""

import importlib
import os
import pkgutil

import typer

from aocore.errors import AocoreError


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="Restore, grade and measure adaptive-optics images of the living retina.",
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        # Rich tracebacks print local variables, which can hold a patient's name.
        pretty_exceptions_enable=False,
    )
    for module in pkgutil.iter_modules(__path__):
        if not module.name.startswith("_"):
            app.add_typer(importlib.import_module(f"{__name__}.{module.name}").app)
    return app


def main() -> None:
    # aocore runs images side by side. Threads within its small matrices only get in their way.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        build_app()()
    except AocoreError as error:
        typer.echo(f"Error: {error}", err=True)
        raise SystemExit(1) from None
