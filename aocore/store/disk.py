"""Changing files safely while a kill, or another program, may come between."""

import os
import shutil
import time
from pathlib import Path

# On Windows a virus scanner or an indexer holds a new file for a moment, and nothing may move it.
_RETRY_WAITS_S = (0.05, 0.1, 0.2, 0.5, 1.0, 2.0)


def move(source: Path, target: Path) -> None:
    """Rename a file or folder, trying again for a few seconds while it is held open."""
    for wait_s in _RETRY_WAITS_S:
        try:
            source.replace(target)
        except PermissionError:
            time.sleep(wait_s)
        else:
            return
    source.replace(target)


def write_whole(path: Path, data: bytes) -> None:
    """Write a file whole or not at all."""
    partial = path.with_suffix(".partial")
    try:
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        move(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def try_to_delete(path: Path) -> bool:
    """Delete as much of a file or folder as can be deleted now. Return whether it is gone."""
    try:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink(missing_ok=True)
        return not path.exists()
    except OSError:
        return False


def unused_path(path: Path) -> Path:
    """Return the path, with as many "+" after it as it takes to name nothing yet."""
    while path.exists():
        path = path.with_name(f"{path.name}+")
    return path
