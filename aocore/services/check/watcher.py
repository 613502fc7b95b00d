"""The server's thread that checks each new shot in the camera's export folder."""

import datetime as dt
import threading
import time
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from aocore.analysis import analyse
from aocore.errors import AocoreError, InputError
from aocore.geometry import EXPORT_UM_PER_PX, RTX1_EXPORT_PX, Scale
from aocore.image import RetinalImage
from aocore.io.images import read_shape
from aocore.io.intake import ImageFile, read_image_file
from aocore.io.result_folder import written_files
from aocore.io.scales import UnknownScaleError
from aocore.io.watching import LARGEST_SHOT_MB, Arrival, FolderWatch
from aocore.services.auth.access import Actor, Permission, runs
from aocore.services.check.checked_shots import check_shot
from aocore.services.check.settings import folder_to_watch
from aocore.services.jobs.job_queue import background
from aocore.services.jobs.workers import log_failure

_POLL_S = 0.05
_SETTINGS_EVERY_S = 0.5
# Listing a very large folder may take no more than this share of the time.
_LISTING_SHARE = 0.25
# A watcher that has not reported for this long is stuck, as on a share that does not answer.
_STALLED_S = 15.0
# Anything smaller than the sensor is a thumbnail or a crop, and says nothing of the last shot.
_LEAST_SHOT_SIDE_PX = RTX1_EXPORT_PX // 2
_NOT_A_WHOLE_SHOT = (
    "It is not a 1500 x 1500 export with an rtx1 name, so its scale is not known. "
    "To check it, drop it on this page."
)


@dataclass(frozen=True)
class Failure:
    """A file that could not be checked. A small one is not a shot."""

    arrived_at: dt.datetime
    reason: str
    is_small: bool = False


@dataclass(frozen=True)
class WatchStatus:
    """A file `is_checking` until its verdict, and `is_storing` until all its results are saved."""

    folder: Path | None = None
    is_starting: bool = False
    is_present: bool = True
    is_checking: bool = False
    is_storing: bool = False
    files_done: int = 0
    failure: Failure | None = None
    reported_at_s: float = field(default_factory=time.monotonic, compare=False)

    @property
    def is_stalled(self) -> bool:
        is_silent = time.monotonic() - self.reported_at_s > _STALLED_S
        # A first look at an archive, or averaging raw frames, can take as long; the page says so.
        return self.folder is not None and is_silent and not (self.is_starting or self.is_checking)


# By data folder. Pages run in the watcher's process, and none of this should outlive it.
_STATUS: dict[Path, WatchStatus] = {}
_CHANGED = threading.Condition()


@runs(Permission.OPERATE)
def watch_status(actor: Actor) -> WatchStatus:
    return _status(actor)


@runs(Permission.OPERATE)
def await_change(actor: Actor, shown: WatchStatus, most_s: float) -> WatchStatus:
    """Return the status as soon as it is no longer `shown`, or after `most_s`."""
    with _CHANGED:
        _CHANGED.wait_for(lambda: _status(actor) != shown, most_s)
        return _status(actor)


@background
def _watch(actor: Actor, stop: threading.Event) -> None:
    watch, pause_s, settings_due_s = None, 0.0, 0.0
    while not stop.wait(pause_s):
        if time.monotonic() >= settings_due_s:
            watch = _follow_settings(actor, watch)
            settings_due_s = time.monotonic() + _SETTINGS_EVERY_S
        started = time.monotonic()
        arrival = watch.poll() if watch else None
        pause_s = max(_POLL_S, (time.monotonic() - started) * (1 / _LISTING_SHARE - 1))
        if watch:
            _report(actor, is_present=watch.is_present, is_checking=arrival is not None)
        if arrival:
            _check(actor, arrival)
            done = _status(actor).files_done + 1
            _report(actor, is_checking=False, is_storing=False, files_done=done)
            pause_s = 0.0


def _follow_settings(actor: Actor, watch: FolderWatch | None) -> FolderWatch | None:
    folder = folder_to_watch(actor)
    if folder == (watch and watch.root) == _status(actor).folder:
        return watch
    _report(actor, **vars(WatchStatus(folder, is_starting=folder is not None)))
    if folder is None:
        return None
    _load_models()
    watch = FolderWatch(folder)
    watch.start()
    _report(actor, is_starting=False)
    return watch


def _check(actor: Actor, arrival: Arrival) -> None:
    arrived_at = dt.datetime.fromtimestamp(arrival.arrived_at_s, dt.UTC).replace(tzinfo=None)
    try:
        if arrival.data is None:
            raise InputError(f"It is locked, or larger than {LARGEST_SHOT_MB} MB.")
        if file := _whole_shot(arrival.data, arrival.path):
            announce = partial(_report, actor, is_checking=False, is_storing=True)
            check_shot(actor, file, arrival.path, arrived_at, announce)
        elif arrival.path.name not in written_files(arrival.path.parent):
            is_small = max(read_shape(arrival.data)) < _LEAST_SHOT_SIDE_PX
            _report_failure(actor, Failure(arrived_at, _NOT_A_WHOLE_SHOT, is_small))
    except AocoreError as error:
        _report_failure(actor, Failure(arrived_at, str(error)))
    except Exception as error:
        log_failure(error)
        unforeseen = "Something went wrong; the server's log says where."
        _report_failure(actor, Failure(arrived_at, unforeseen))


def _whole_shot(data: bytes, path: Path) -> ImageFile | None:
    try:
        file = read_image_file(data, path.name)
    except UnknownScaleError:
        return None
    return file if file.is_whole_shot else None


def _report_failure(actor: Actor, failure: Failure) -> None:
    before = _status(actor).failure
    # A lost shot's thumbnail must not take the place of the news that the shot was lost.
    if not (failure.is_small and before and not before.is_small):
        _report(actor, failure=failure)


def _status(actor: Actor) -> WatchStatus:
    return _STATUS.get(actor.store.folder) or WatchStatus()


def _report(actor: Actor, **changes: Any) -> None:
    with _CHANGED:
        changes["reported_at_s"] = time.monotonic()
        _STATUS[actor.store.folder] = replace(_status(actor), **changes)
        _CHANGED.notify_all()


def _load_models() -> None:
    """Analyse some noise, so that the first shot is no slower than the rest."""
    noise = np.random.default_rng(0).random((256, 256))
    analyse(RetinalImage.from_array(noise, Scale(EXPORT_UM_PER_PX)))
