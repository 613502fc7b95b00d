"""Remembering results that several threads may ask for at the same moment."""

import threading
from collections.abc import Callable
from typing import Any

from cachetools import LRUCache, cached


def computed_once(maxsize: int) -> Callable[[Callable[..., Any]], Any]:
    """Cache like `lru_cache`, but let a second caller wait for a result that is under way.

    A viewer asks for many tiles at once, and each would otherwise do the same slow work.
    """
    return cached(LRUCache(maxsize), condition=threading.Condition())
