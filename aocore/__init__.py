"""Restore, grade and measure adaptive-optics images of the living retina.

`read` opens a file; `analyse`, `restore` and `stitch` work on it; `measure` measures regions of a
result, and `save` writes it. They are loaded when first used, so that commands start at once.
"""

import importlib
from typing import Any

__version__ = "0.2.0"
__all__ = [
    "ImageFile",
    "ImageResult",
    "InputError",
    "Montage",
    "Region",
    "Restoration",
    "analyse",
    "analyze",
    "box",
    "measure",
    "polygon",
    "read",
    "read_regions",
    "restore",
    "ring",
    "sample_tile",
    "save",
    "stitch",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.api"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
