"""Files named by the SHA-256 of their content: originals, and arrays computed from them."""

import errno
import hashlib
import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from aocore.errors import StoreError
from aocore.store.disk import write_whole

DISK_FULL_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_ADVICE = "Run `aocore backup verify`, which says how to mend it. Nothing else is affected."
_PACKED_ARRAYS_START = b"PK\x03\x04"


class DamagedFileError(StoreError):
    """A stored file cannot be used. `cause` ends the sentence "The file ..."."""

    def __init__(self, sha256: str, cause: str) -> None:
        super().__init__(sha256, cause)
        self.sha256, self.cause = sha256, cause

    def __str__(self) -> str:
        return f"The stored file {self.sha256[:12]} {self.cause}. {_ADVICE}"


@dataclass(frozen=True)
class FileStore:
    folder: Path

    def path(self, sha256: str) -> Path:
        return self.folder / sha256[:2] / sha256

    def put(self, data: bytes) -> str:
        """Write a file whole or not at all. Writing it again mends a damaged copy."""
        sha256 = hashlib.sha256(data).hexdigest()
        path = self.path(sha256)
        with suppress(OSError):
            if path.read_bytes() == data:
                return sha256
        with self._writing_beside(path):
            write_whole(path, data)
        return sha256

    def mark_unsaved(self, sha256: str) -> Path | None:
        """Mark a file that is about to be written for the first time, and return the mark.

        The mark stays if the transaction never commits, and shows that the file can go.
        """
        mark = self.path(sha256).with_suffix(".unsaved")
        with self._writing_beside(mark):
            if not self.path(sha256).exists():
                mark.touch()
            return mark if mark.exists() else None

    def read(self, sha256: str) -> bytes:
        try:
            data = self.path(sha256).read_bytes()
        except FileNotFoundError:
            raise DamagedFileError(sha256, "is missing") from None
        except OSError as error:
            raise DamagedFileError(sha256, f"cannot be read ({error.strerror})") from None
        if hashlib.sha256(data).hexdigest() != sha256:
            raise DamagedFileError(sha256, "is damaged")
        return data

    def __iter__(self) -> Iterator[Path]:
        """List the store's own files, whole or partial, and nothing that someone else put here."""
        return self.folder.glob(f"??/{'[0-9a-f]' * 64}*")

    @contextmanager
    def _writing_beside(self, path: Path) -> Iterator[None]:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            yield
        except OSError as error:
            if error.errno in DISK_FULL_ERRORS:
                raise
            raise StoreError(
                f"{self.folder} cannot be written to ({error.strerror}), so this was not saved. "
                "Check its permissions, and that its disk is connected."
            ) from None


def holds_packed_arrays(path: Path) -> bool:
    """Return whether `pack_arrays` made this file, which is then no original."""
    try:
        with path.open("rb") as file:
            return file.read(len(_PACKED_ARRAYS_START)) == _PACKED_ARRAYS_START
    except OSError:
        return False


def pack_arrays(arrays: Mapping[str, Any]) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def unpack_arrays(data: bytes) -> Mapping[str, np.ndarray]:
    """Return the arrays by name. Each is decoded when it is asked for."""
    return np.load(io.BytesIO(data))
