"""A file's content, given by its path or as uploaded bytes.

No message here or elsewhere in this package quotes a path: the camera writes names into them.
"""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import SEEK_END, BytesIO
from pathlib import Path
from typing import BinaryIO

from aocore.errors import InputError

Source = Path | bytes
MAX_FILE_MB = 4000


@contextmanager
def open_source(source: Source, limit_mb: int = MAX_FILE_MB) -> Iterator[BinaryIO]:
    """Open for reading, unless the file is missing, empty or too large."""
    try:
        stream = BytesIO(source) if isinstance(source, bytes) else source.open("rb")
    except OSError as error:
        raise InputError(f"The file cannot be opened: {error.strerror}.") from None
    with stream:
        size_mb = stream.seek(0, SEEK_END) / 1e6
        if size_mb == 0:
            raise InputError("The file is empty.")
        if size_mb > limit_mb:
            raise InputError(
                f"The file is too large: it has {size_mb:,.0f} MB and the limit is {limit_mb:,} MB."
            )
        stream.seek(0)
        yield stream


def bytes_of(source: Source) -> bytes:
    with open_source(source) as stream:
        return stream.read()


def sha256_of(source: Source) -> str:
    with open_source(source) as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()  # type: ignore[call-overload]
