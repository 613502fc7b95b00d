"""Install aocore into .venv, then run or test it, on any system: `python scripts/tasks.py run`.

It needs nothing but Python, since it runs before anything is installed.
"""

import argparse
import os
import subprocess
import sys
import venv
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
VENV = CHECKOUT / ".venv"
PROGRAMS = VENV / ("Scripts" if os.name == "nt" else "bin")
# Two test processes that each start a thread for every core would only get in each other's way.
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def call(program: str, *arguments: str, **environment: str) -> None:
    """Run one of the environment's programs, and stop here if it fails."""
    command = [str(PROGRAMS / program), *arguments]
    if status := subprocess.call(command, cwd=CHECKOUT, env=os.environ | environment):
        sys.exit(status)


def install(purpose: str, *pip_arguments: str) -> None:
    """Install packages, unless that was done since their lists last changed."""
    stamp = VENV / f"{purpose}.installed"
    changed = max((CHECKOUT / n).stat().st_mtime for n in ("requirements.txt", "pyproject.toml"))
    if stamp.exists() and stamp.stat().st_mtime >= changed:
        return
    print("Installing into .venv. The first time takes a few minutes.", flush=True)
    if not PROGRAMS.exists():
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    call("python", "-m", "pip", "install", "-q", "-r", "requirements.txt", *pip_arguments)
    stamp.touch()


def run() -> None:
    install("run", "-e", ".")
    call("aocore", "serve")


def install_dev() -> None:
    install("dev", "-e", ".[dev]")


def lint() -> None:
    install_dev()
    call("ruff", "check", ".")
    call("ruff", "format", "--check", ".")
    call("mypy")
    call("lint-imports")


def test() -> None:
    lint()
    call("python", "-m", "tests.fixtures.find_browser")
    call("pytest", "-q", "-n", "2", **ONE_THREAD)


if __name__ == "__main__":
    tasks = {"run": run, "test": test, "lint": lint, "install-dev": install_dev}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=tasks)
    try:
        tasks[parser.parse_args().task]()
    except KeyboardInterrupt:
        sys.exit(130)
