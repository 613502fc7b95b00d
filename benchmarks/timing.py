"""Timing a call, or a command with its memory."""

import subprocess
import sys
import time
import timeit
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import psutil

MB = 1e6
_LOOK_EVERY_S = 0.05


@dataclass(frozen=True)
class Run:
    seconds: float
    total_mb: list[float]  # resident in all its processes, at each look


def seconds(work: Callable[[], object]) -> float:
    return best_seconds(work, repeats=1)


def best_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    return min(timeit.repeat(work, number=1, repeat=repeats))


def command(*arguments: object) -> Run:
    start, total_mb = time.perf_counter(), []
    process = psutil.Popen(
        [sys.executable, "-m", "aocore", *map(str, arguments)], stdout=subprocess.DEVNULL
    )
    while True:
        with suppress(psutil.Error):
            family = (process, *process.children(recursive=True))
            total_mb.append(sum(member.memory_info().rss for member in family) / MB)
        with suppress(psutil.TimeoutExpired):
            if process.wait(_LOOK_EVERY_S):
                raise RuntimeError(f"aocore {arguments[0]} failed.")
            return Run(time.perf_counter() - start, total_mb)
