"""Install aocore into .venv, then run or test it, on any system: `python scripts/tasks.py run`.

It needs nothing but some Python 3, since it runs before anything is installed.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
VENV = CHECKOUT / ".venv"
PROGRAMS = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON_VERSION = (CHECKOUT / ".python-version").read_text(encoding="utf-8").strip()
# Two test processes that each start a thread for every core would only get in each other's way.
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def call(program: str, *arguments: str, **environment: str) -> None:
    """Run one of the environment's programs, and stop here if it fails."""
    command = [str(PROGRAMS / program), *arguments]
    # Without bytecode, each worker process and each test's server would compile aocore anew.
    environment = {**os.environ, **environment, "PYTHONDONTWRITEBYTECODE": ""}
    if status := subprocess.call(command, cwd=CHECKOUT, env=environment):
        sys.exit(status)


def is_right_python(*command: str) -> bool:
    try:
        answer = subprocess.run([*command, "--version"], capture_output=True, text=True)
    except OSError:
        return False
    return answer.stdout.startswith(f"Python {PYTHON_VERSION}.")


def venv_is_usable() -> bool:
    return is_right_python(str(PROGRAMS / "python"))


def find_python() -> list[str]:
    """Return the command that starts the version of Python which aocore needs."""
    for command in ([sys.executable], [f"python{PYTHON_VERSION}"], ["py", f"-{PYTHON_VERSION}"]):
        if is_right_python(*command):
            return command
    sys.exit(f"aocore needs Python {PYTHON_VERSION}. Install it from python.org, and try again.")


def install(purpose: str, *commands: str) -> None:
    """Run `python -m` with each command, unless that was done since the packages last changed."""
    stamp = VENV / f"{purpose}.installed"
    changed = max((CHECKOUT / n).stat().st_mtime for n in ("requirements.txt", "pyproject.toml"))
    if stamp.exists() and stamp.stat().st_mtime >= changed and venv_is_usable():
        return
    print("Installing into .venv. The first time takes a few minutes.", flush=True)
    if not venv_is_usable():
        subprocess.run([*find_python(), "-m", "venv", "--clear", str(VENV)], check=True)
    for command in commands:
        call("python", "-m", *command.split())
    stamp.touch()


def run() -> None:
    # pip follows a hospital's own proxy, index and certificates.
    install("run", "pip install -q -r requirements.txt -e .")
    call("aocore", "serve")


def install_dev() -> None:
    install("dev", "pip install -q uv", "uv pip install -q -r requirements.txt -e .[dev]")


def lint() -> None:
    install_dev()
    call("ruff", "check", ".")
    call("ruff", "format", "--check", ".")
    call("mypy")
    call("lint-imports")


def test() -> None:
    lint()
    call("python", "-m", "tests.fixtures.find_browser")
    call("pytest", "-q", "-n", "2", "--dist", "loadgroup", **ONE_THREAD)


def test_install() -> None:
    install_dev()
    call("pytest", "-q", "-n", "2", "-m", "install", **ONE_THREAD)


if __name__ == "__main__":
    tasks = {
        task.__name__.replace("_", "-"): task
        for task in (run, test, test_install, lint, install_dev)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=tasks)
    try:
        tasks[parser.parse_args().task]()
    except KeyboardInterrupt:
        sys.exit(130)
