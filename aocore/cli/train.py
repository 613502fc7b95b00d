"""`aocore train`: rebuild shipped models."""

import importlib
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from aocore.errors import InputError

app = typer.Typer()


class Model(StrEnum):
    """Each names a module of `aocore.training`."""

    SURVEY = "survey"
    GRADING = "grading"
    CIFAR = "cifar"
    BLUR_NETWORK = "blur_network"
    PSF_FOREST = "psf_forest"


@app.command()
def train(
    models: Annotated[list[Model], typer.Argument(help="Which to rebuild, in this order.")],
    out: Annotated[Path, typer.Option(help="Folder for the models and their checkpoints.")],
    seed: int = 0,
) -> None:
    """Rebuild shipped models from the simulator. An interrupted run goes on where it stopped."""
    out.mkdir(parents=True, exist_ok=True)
    for model in models:
        try:
            module = importlib.import_module(f"aocore.training.{model}")
        except ModuleNotFoundError as error:
            raise InputError(
                f'Training needs {error.name}. In a checkout, run: pip install ".[train]"'
            ) from None
        module.train(out, seed)
