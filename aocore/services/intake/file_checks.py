"""What an import's plan needs to know of a file's content, remembered between previews."""

import hashlib
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from pathlib import Path

from aocore.errors import InputError
from aocore.io.intake import read_image_file
from aocore.io.placements import FilePlacement
from aocore.io.scales import UnknownScaleError
from aocore.io.sources import Source, sha256_of
from aocore.services.caches import clear_on_erasure

_MOST_REMEMBERED = 200_000
_REMEMBERED: dict[Hashable, FileCheck] = {}
clear_on_erasure(_REMEMBERED.clear)


@dataclass(frozen=True)
class FileCheck:
    """A file's hash and scale, or its `fault`. `pixels_sha256` is set if it was decoded."""

    sha256: str = ""
    pixels_sha256: str = ""
    um_per_px: float | None = None
    is_montage: bool = False
    notes: tuple[str, ...] = ()
    fault: str = ""
    lacks_scale: bool = False


def check_file(source: Source, placement: FilePlacement, *, decode: bool = False) -> FileCheck:
    """Read a file's header and hash. With `decode`, read a single still image's pixels too."""
    key = (_version(source), placement.name, placement.scale, decode)
    return _remembered(key, lambda: _check(source, placement, decode))


def hash_file(source: Source) -> str:
    """Return a file's SHA-256, or an empty string if it cannot be read."""
    return _remembered(_version(source), lambda: FileCheck(sha256_of(source))).sha256


def _remembered(key: Hashable, read: Callable[[], FileCheck]) -> FileCheck:
    if check := _REMEMBERED.get(key):
        return check
    try:
        check = read()
    except InputError as error:  # Not remembered: a file that was locked may open the next time.
        return FileCheck(fault=str(error))
    if len(_REMEMBERED) > _MOST_REMEMBERED:
        _REMEMBERED.clear()
    _REMEMBERED[key] = check
    return check


def _version(source: Source) -> Hashable:
    if not isinstance(source, Path):
        return hashlib.sha256(source).digest()
    try:
        status = source.stat()
    except OSError:
        return object()
    return source, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _check(source: Source, placement: FilePlacement, decode: bool) -> FileCheck:
    try:
        file = read_image_file(source, placement.name.name, placement.scale)
    except UnknownScaleError as error:
        return FileCheck(sha256_of(source), fault=str(error), lacks_scale=True)
    is_decoded = (decode or file.may_be_cut_off) and not (file.is_stack or file.is_montage)
    pixels = hashlib.sha256(file.image.pixels.tobytes()).hexdigest() if is_decoded else ""
    # A stack's notes tell of its frames, which take seconds to register.
    notes = () if file.is_stack else file.notes
    return FileCheck(file.sha256, pixels, file.um_per_px, file.is_montage, notes)
