"""Putting a recovered store in the place of the present one, so that a kill loses neither.

The new store is built in `recovering/`. Once a note there names the folder for the former content,
the swap is certain: whoever opens the data folder next finishes it.
"""

import datetime as dt
from pathlib import Path

from filelock import Timeout

from aocore.errors import StoreError
from aocore.store.database import DATABASE_NAME, Store
from aocore.store.disk import move, try_to_delete, unused_path, write_whole

BUILDING = "recovering"
_SET_ASIDE_PREFIX = "replaced-"
RECOVERY_LOCK = "recovery"
_MOVING_IN = "recovered"
_NOTE = "set-aside-in.txt"


def swap_in(folder: Path) -> Path | None:
    """Swap in the store that was built. Return where the former content went, if there was any."""
    aside = unused_path(folder / f"{_SET_ASIDE_PREFIX}{dt.datetime.now():%Y%m%d-%H%M%S}")
    write_whole(folder / BUILDING / _NOTE, aside.name.encode())
    try:
        _swap(folder)
    except OSError as error:
        if (folder / BUILDING).exists() and not any(aside.glob("*")):  # Nothing has moved yet.
            (folder / BUILDING / _NOTE).unlink()
            try_to_delete(aside)
            outcome = "Nothing was recovered. Close that program, and try again."
        else:
            outcome = "Close that program; the recovery is finished when aocore next starts."
        raise StoreError(
            f"A file in {folder} cannot be moved ({error.strerror}), as when another program "
            f"holds it open. {outcome}"
        ) from None
    return aside if aside.exists() else None


def set_aside_by_recoveries(folder: Path) -> list[Path]:
    return sorted(folder.glob(f"{_SET_ASIDE_PREFIX}*"))


def finish_interrupted_swap(store: Store) -> None:
    """Finish a swap that had begun, or delete a store that was still being built."""
    folder = store.folder
    if not ((folder / BUILDING).exists() or (folder / _MOVING_IN).exists()):
        return
    try:
        with store.lock(RECOVERY_LOCK).acquire(blocking=False):
            _swap(folder)
            discard_unfinished(folder)
    except Timeout:
        raise StoreError("The data folder is being recovered. Wait until that ends.") from None


def discard_unfinished(folder: Path) -> None:
    """Delete a store that was being built, unless its swap has begun."""
    if not (folder / BUILDING / _NOTE).exists():
        try_to_delete(folder / BUILDING)


def _swap(folder: Path) -> None:
    """Take the steps that remain. Each is one rename, so it is done or it is not."""
    building, moving_in = folder / BUILDING, folder / _MOVING_IN
    if (building / _NOTE).exists():
        aside = folder / (building / _NOTE).read_text(encoding="utf-8")
        for path in _content(folder):
            aside.mkdir(exist_ok=True)
            move(path, aside / path.name)
        move(building, moving_in)
    if (moving_in / _NOTE).exists():
        for path in _content(moving_in):
            move(path, folder / path.name)
        (moving_in / _NOTE).unlink()
    try_to_delete(moving_in)


def _content(folder: Path) -> list[Path]:
    return [*sorted(folder.glob(f"{DATABASE_NAME}*")), *folder.glob("files")]
