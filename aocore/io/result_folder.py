"""Writing results without overwriting anyone else's file, and knowing them again among inputs.

Each folder that aocore writes into holds a list of the files that it wrote there, with their
hashes. A file that is not on the list, or has been edited since, is never replaced or removed.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath, PurePosixPath

from aocore.errors import InputError
from aocore.io.sources import Source, bytes_of
from aocore.io.unlisted_results import TELLTALE_FILES, recognise_results

LIST_FILE = "aocore-files.json"


def check_writable(out: Path, paths: Iterable[str]) -> None:
    """Refuse if writing any of these paths under `out` would overwrite someone else's file."""
    with _reporting_faults():
        for folder, names in _by_folder(out, paths).items():
            _require_ours(folder, names, _written_in(folder))


def write_results(out: Path, files: Mapping[str, bytes], replacing: Iterable[str] = ()) -> None:
    """Write files by their path under `out`, or none of them if one would overwrite another's.

    Earlier results among `replacing` are removed, so that none outlives the run that it is from.
    """
    wanted, outdated = _by_folder(out, files), _by_folder(out, replacing)
    with _reporting_faults():
        lists = {folder: _written_in(folder) for folder in {**outdated, **wanted}}
        for folder, names in wanted.items():
            _require_ours(folder, names, lists[folder])
        for folder, written in lists.items():
            new = {name: files[path] for name, path in wanted.get(folder, {}).items()}
            _update_folder(folder, written, new, outdated.get(folder, {}))


def written_files(folder: Path) -> list[str]:
    """Name the files in one folder that aocore wrote."""
    with _reporting_faults():
        return list(_written_in(folder))


def results_among[AnyPath: PurePath](files: Mapping[AnyPath, Source]) -> set[AnyPath]:
    """Return those of a folder's or an upload's files that aocore wrote, edited since or not."""
    marked = {path.parent for path in files if path.name in (LIST_FILE, *TELLTALE_FILES)}
    by_folder: dict[AnyPath, dict[str, Source]] = defaultdict(dict)
    for path, source in files.items():
        if path.parent in marked:
            by_folder[path.parent][path.name] = source
    results = set()
    for folder, sources in by_folder.items():
        if LIST_FILE in sources:
            names = {LIST_FILE, *_read_list(sources[LIST_FILE])}
        else:
            names = recognise_results(folder.name, sources)
        results |= {folder / name for name in names & sources.keys()}
    return results


def _by_folder(out: Path, paths: Iterable[str]) -> dict[Path, dict[str, str]]:
    folders: dict[Path, dict[str, str]] = defaultdict(dict)
    for path in paths:
        folders[out / PurePosixPath(path).parent][PurePosixPath(path).name] = path
    return folders


def _written_in(folder: Path) -> dict[str, list[str]]:
    """Return the hashes that each of aocore's files in a folder may have, by its name."""
    if (folder / LIST_FILE).is_file():
        return _read_list(folder / LIST_FILE)
    if not folder.is_dir():
        return {}
    names = recognise_results(folder.name, {path.name: path for path in folder.iterdir()})
    return {name: [_sha256(folder / name)] for name in names if (folder / name).is_file()}


def _read_list(source: Source) -> dict[str, list[str]]:
    """A damaged list names no file, so it leaves every file protected."""
    try:
        return {name: list(hashes) for name, hashes in json.loads(bytes_of(source)).items()}
    except InputError, ValueError, TypeError, AttributeError:
        return {}


def _require_ours(folder: Path, names: Iterable[str], written: Mapping[str, list[str]]) -> None:
    for name in names:
        if (folder / name).exists() and not _is_unchanged(folder / name, written):
            why = "has been changed since aocore wrote it" if name in written else "is not aocore's"
            raise InputError(
                f"The output folder holds a {name} that {why}, and it will not be overwritten. "
                "Move it, or choose another output folder."
            )


def _is_unchanged(path: Path, written: Mapping[str, list[str]]) -> bool:
    return path.name in written and path.is_file() and _sha256(path) in written[path.name]


def _update_folder(
    folder: Path, written: dict[str, list[str]], new: Mapping[str, bytes], outdated: Collection[str]
) -> None:
    if not (new or written):
        return
    for name in written.keys() & outdated - new.keys():
        if _is_unchanged(folder / name, written):
            (folder / name).unlink()
    kept = {name: hashes for name, hashes in written.items() if (folder / name).exists()}
    if not (new or kept):
        (folder / LIST_FILE).unlink(missing_ok=True)
        with suppress(OSError):  # It holds someone else's files too.
            folder.rmdir()
        return
    folder.mkdir(parents=True, exist_ok=True)
    # The list comes first and keeps the last hash too, so it stays true if writing is cut off.
    for name, data in new.items():
        earlier = [_sha256(folder / name)] if name in kept else []
        kept[name] = [hashlib.sha256(data).hexdigest(), *earlier]
    _write_whole(folder / LIST_FILE, json.dumps(kept, indent=1).encode())
    for name, data in new.items():
        _write_whole(folder / name, data)


def _write_whole(path: Path, data: bytes) -> None:
    partial = path.with_name(f".{path.name}.aocore-partial")
    try:
        partial.write_bytes(data)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


@contextmanager
def _reporting_faults() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"The results cannot be written: {error.strerror}.") from None
