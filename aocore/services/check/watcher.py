"""The server's thread that checks each new shot in the camera's export folder."""

import datetime as dt
import threading
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from aocore.analysis import analyse
from aocore.errors import AocoreError, InputError
from aocore.geometry import EXPORT_UM_PER_PX, Scale
from aocore.image import RetinalImage
from aocore.io.watching import LARGEST_SHOT_MB, Arrival, FolderWatch
from aocore.services.auth.access import Actor, Call, Permission, reads
from aocore.services.check.checked_shots import check_settings, check_shot, is_whole_export
from aocore.services.intake.folders import allowed_folders
from aocore.services.jobs.job_queue import background
from aocore.services.jobs.workers import log_failure

_POLL_S = 0.1
# Listing a very large folder may take no more than this share of the time.
_LISTING_SHARE = 0.25


@dataclass(frozen=True)
class WatchStatus:
    folder: Path | None = None
    is_present: bool = True
    is_checking: bool = False
    failure: tuple[dt.datetime, str] | None = None
    """When the last file that could not be checked arrived, and why."""


# By data folder. Pages run in the watcher's process, and none of this should outlive it.
_STATUS: dict[Path, WatchStatus] = {}


@reads(Permission.OPERATE)
def watch_status(call: Call) -> WatchStatus:
    return _STATUS.get(call.store.folder, WatchStatus())


@background
def _watch(actor: Actor, stop: threading.Event) -> None:
    watch, pause_s = None, 0.0
    while not stop.wait(pause_s):
        watch = _follow_settings(actor, watch)
        started = time.monotonic()
        arrival = watch.poll() if watch else None
        pause_s = max(_POLL_S, (time.monotonic() - started) * (1 / _LISTING_SHARE - 1))
        if watch:
            _report(actor, is_present=watch.is_present, is_checking=arrival is not None)
        if arrival:
            _check(actor, arrival)
            pause_s = 0.0


def _follow_settings(actor: Actor, watch: FolderWatch | None) -> FolderWatch | None:
    """The watch on the chosen folder, for as long as an administrator allows that folder."""
    chosen = check_settings(actor).folder
    folder = next((folder for folder in allowed_folders(actor) if str(folder) == chosen), None)
    if folder == (watch and watch.root):
        return watch
    watch = FolderWatch(folder) if folder else None
    if watch:
        _load_models()
        watch.start()
    _STATUS[actor.store.folder] = WatchStatus(folder)
    return watch


def _check(actor: Actor, arrival: Arrival) -> None:
    arrived_at = dt.datetime.fromtimestamp(arrival.arrived_at_s, dt.UTC).replace(tzinfo=None)
    try:
        if arrival.data is None:
            raise InputError(f"It is locked, or larger than {LARGEST_SHOT_MB} MB.")
        if not is_whole_export(arrival.data, arrival.path):
            raise InputError(
                "It is not a 1500 x 1500 export with an rtx1 name, so its scale is not known. "
                "To check it, drop it on this page."
            )
        check_shot(actor, arrival.data, arrival.path, arrived_at=arrived_at)
    except AocoreError as error:
        _report(actor, failure=(arrived_at, str(error)))
    except Exception as error:
        log_failure(error)
        _report(actor, failure=(arrived_at, "Something went wrong; the server's log says where."))


def _report(actor: Actor, **changes: object) -> None:
    _STATUS[actor.store.folder] = replace(watch_status(actor), **changes)  # type: ignore[arg-type]


def _load_models() -> None:
    """So that the first shot is no slower than the rest."""
    noise = np.random.default_rng(0).random((256, 256))
    analyse(RetinalImage.from_array(noise, Scale(EXPORT_UM_PER_PX)))
