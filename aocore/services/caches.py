"""Caches that hold patients' data in memory, so that erasing a subject can empty them all."""

from collections.abc import Callable
from typing import Any, cast

from aocore.caching import computed_once

_CLEARERS: list[Callable[[], None]] = []


def erasable_cache[Function: Callable[..., Any]](maxsize: int) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        cached = computed_once(maxsize)(function)
        clear_on_erasure(cached.cache_clear)
        return cast(Function, cached)

    return decorate


def clear_on_erasure(clear: Callable[[], None]) -> None:
    _CLEARERS.append(clear)


def clear_caches() -> None:
    for clear in _CLEARERS:
        clear()
