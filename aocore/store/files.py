"""Files named by the SHA-256 of their content: originals, and arrays computed from them."""

import hashlib
import io
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from aocore.errors import StoreError

_RECOVERY = "Import the image again, or run: aocore backup mend. Nothing else is affected."


@dataclass(frozen=True)
class FileStore:
    folder: Path

    def path(self, sha256: str) -> Path:
        return self.folder / sha256[:2] / sha256

    def put(self, data: bytes) -> str:
        """Write a file whole or not at all. Writing it again mends a damaged copy."""
        sha256 = hashlib.sha256(data).hexdigest()
        path = self.path(sha256)
        if path.is_file() and path.read_bytes() == data:
            return sha256
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        try:
            with partial.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
        return sha256

    def read(self, sha256: str) -> bytes:
        try:
            data = self.path(sha256).read_bytes()
        except FileNotFoundError:
            raise StoreError(f"The stored file {sha256[:12]} is missing. {_RECOVERY}") from None
        if hashlib.sha256(data).hexdigest() != sha256:
            raise StoreError(f"The stored file {sha256[:12]} is damaged. {_RECOVERY}")
        return data

    def __iter__(self) -> Iterator[Path]:
        """The store's own files, whole or partial, and nothing that someone else put here."""
        return self.folder.glob(f"??/{'[0-9a-f]' * 64}*")


def pack_arrays(arrays: Mapping[str, Any]) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def unpack_arrays(data: bytes) -> Mapping[str, np.ndarray]:
    """The arrays by name. Each is decoded when it is asked for."""
    return np.load(io.BytesIO(data))
