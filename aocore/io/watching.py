"""Noticing new image files in a folder, and handing each over once it is whole.

It polls, because network shares send no reliable notice of a change. An export folder can hold
years of shots, so only its top and the folders that changed lately are listed every time; the
others take turns. A folder's own time only hurries that: on exFAT, Windows never changes it.
"""

import os
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from aocore.io.images import IMAGE_SUFFIXES

# Shots this recent when watching starts belong to the sitting in progress.
CATCH_UP_S = 30 * 60
# How long a file must stay as it is, when it looks finished and when it does not. A PNG says
# where it ends, and so need not wait.
QUIET_S = 0.1
STALLED_S = 10.0
LARGEST_SHOT_MB = 100
_ACTIVE_S = 10 * 60
_WORST_CLOCK_ERROR_S = 24 * 3600
# At each poll, quiet folders take turns for this long, but at least so many.
_TURNS_S = 0.008
_LEAST_TURNS = 10
_PNG_START, _PNG_END = b"\x89PNG", b"IEND\xaeB`\x82"


@dataclass(frozen=True)
class Arrival:
    """`data` is None for a file that cannot be read, or is too large to be a shot."""

    path: Path = field(repr=False)
    data: bytes | None = field(repr=False)
    arrived_at_s: float


@dataclass
class _Folder:
    modified_ns: int | None = None
    active_until_s: float = 0.0
    names: frozenset[str] = frozenset()


@dataclass
class _File:
    arrived_at_s: float
    changed_at_s: float
    size_and_time: tuple[int, int] | None = None
    handed_over: bool = False


class FolderWatch:
    def __init__(self, root: Path, clock: Callable[[], float] = time.time) -> None:
        self.root = root
        self.is_present = True
        self._clock = clock
        self._started = False
        self._folders: dict[Path, _Folder] = {}
        self._turns: deque[Path] = deque()
        self._active: set[Path] = set()
        self._files: dict[Path, _File] = {}

    def start(self) -> None:
        """Take the first look, which in a large archive is slow, ahead of the first shot."""
        self._started = self._list(self.root)

    def poll(self) -> Arrival | None:
        """Return the newest file that is ready. A file that changes afterwards comes again."""
        self.is_present = self._list(self.root)
        if not self.is_present:
            return None
        self._started = True
        self._list_subfolders()
        for path in list(self._files):
            self._follow(path)
        waiting = [path for path, file in self._files.items() if not file.handed_over]
        waiting.sort(key=lambda path: (self._files[path].arrived_at_s, path.name), reverse=True)
        return next(filter(None, map(self._take, waiting)), None)

    def _list_subfolders(self) -> None:
        now = self._clock()
        self._active = {path for path in self._active if self._folders[path].active_until_s > now}
        for path in self._active - {self.root}:
            self._list(path)
        until_s = time.monotonic() + _TURNS_S
        for turn in range(len(self._turns)):
            if turn >= _LEAST_TURNS and time.monotonic() > until_s:
                break
            self._turns.rotate()
            self._list(self._turns[0])

    def _list_if_changed(self, path: Path, modified_ns: int) -> None:
        if path not in self._folders:
            self._turns.append(path)
        folder = self._folders.setdefault(path, _Folder())
        if folder.modified_ns != modified_ns and self._list(path):
            folder.modified_ns = modified_ns
            if self._started or modified_ns / 1e9 > self._clock() - _ACTIVE_S:
                self._activate(path)

    def _activate(self, path: Path) -> None:
        self._folders[path].active_until_s = self._clock() + _ACTIVE_S
        self._active.add(path)

    def _list(self, path: Path) -> bool:
        try:
            with os.scandir(path) as scan:
                entries = [entry for entry in scan if not entry.name.startswith((".", "~"))]
        except OSError:
            return False
        folder = self._folders.setdefault(path, _Folder())
        for entry in entries:
            with suppress(OSError):
                if entry.is_dir(follow_symlinks=False):
                    self._list_if_changed(Path(entry.path), entry.stat().st_mtime_ns)
                elif entry.name not in folder.names and _is_image(entry):
                    self._notice(entry)
        # A share that is not mounted can look like an empty folder, so no name is ever forgotten.
        if new_names := {entry.name for entry in entries} - folder.names:
            folder.names |= new_names
            if self._started:
                self._activate(path)
        return True

    def _notice(self, entry: os.DirEntry[str]) -> None:
        now, status = self._clock(), entry.stat()
        # A copy keeps its modification time but not the other, so this is an archive that a late
        # mount has brought into view.
        if max(status.st_mtime, status.st_ctime) < now - _WORST_CLOCK_ERROR_S:
            return
        arrived_at_s = now if self._started else min(now, status.st_mtime)
        if arrived_at_s > now - CATCH_UP_S:
            self._files[Path(entry.path)] = _File(arrived_at_s, now)

    def _follow(self, path: Path) -> None:
        file, now = self._files[path], self._clock()
        try:
            status = path.stat()
            size_and_time = status.st_size, status.st_mtime_ns
        except OSError:
            size_and_time = None
        if size_and_time != file.size_and_time:
            file.size_and_time, file.changed_at_s, file.handed_over = size_and_time, now, False
        elif now - file.changed_at_s > _ACTIVE_S and (file.handed_over or size_and_time is None):
            del self._files[path]
            if size_and_time is None:
                self._folders[path.parent].names -= {path.name}

    def _take(self, path: Path) -> Arrival | None:
        file = self._files[path]
        quiet_s = self._clock() - file.changed_at_s
        is_png = path.suffix.lower() == ".png"
        if file.size_and_time is None or (quiet_s < QUIET_S and not is_png):
            return None
        data = None
        if file.size_and_time[0] <= LARGEST_SHOT_MB * 1e6:
            with suppress(OSError):  # On Windows the writer's lock keeps readers out.
                data = path.read_bytes()
        if data is not None and len(data) != file.size_and_time[0]:
            return None
        if quiet_s < STALLED_S and not (data and _looks_finished(data)):
            return None
        file.handed_over = True
        return Arrival(path, data, file.arrived_at_s)


def _is_image(entry: os.DirEntry[str]) -> bool:
    return entry.name.lower().endswith(IMAGE_SUFFIXES) and entry.is_file(follow_symlinks=False)


def _looks_finished(data: bytes) -> bool:
    """Check the end: a copy may claim its full size first, and is zeros where it has not got to."""
    return _PNG_END in data[-4096:] if data.startswith(_PNG_START) else any(data[-1024:])
