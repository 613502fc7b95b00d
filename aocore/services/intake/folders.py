"""The folders on the server's computer that pages may read. An administrator chooses them."""

from pathlib import Path

from aocore.errors import InputError, NotAllowedError
from aocore.services.auth.access import Call, Permission, reads, writes
from aocore.store.site import get_setting, put_setting

_ALLOWED = "allowed folders"


@reads(Permission.IMPORT)
def allowed_folders(call: Call) -> list[Path]:
    return [Path(folder) for folder in get_setting(call.db, _ALLOWED, [])]


@reads(Permission.IMPORT)
def allowed_folder(call: Call, folder: Path) -> Path:
    """Return the folder with its links followed, if it then lies in an allowed one."""
    resolved = folder.resolve()
    if not any(map(resolved.is_relative_to, allowed_folders(call))):
        raise NotAllowedError("An administrator has not allowed that folder.")
    return resolved


@writes(Permission.CONFIGURE, "allowed a folder")
def allow_folder(call: Call, typed: str) -> Path:
    # Windows' "Copy as path" adds the quotes.
    folder = Path(typed.strip().strip('"'))
    try:
        found = folder.is_absolute() and folder.is_dir()
    except OSError as error:
        raise InputError(f"That folder cannot be opened: {error.strerror}.") from None
    if not found:
        raise InputError(
            "There is no such folder on the computer that runs aocore. Give its full path."
        )
    folder = folder.resolve()
    if folder == Path(folder.anchor) and not folder.drive:
        raise InputError("That is the whole computer. Give the folder that the camera exports to.")
    put_setting(call.db, _ALLOWED, sorted(map(str, {*allowed_folders(call), folder})))
    return folder


@writes(Permission.CONFIGURE, "stopped allowing a folder")
def disallow_folder(call: Call, folder: Path) -> None:
    put_setting(call.db, _ALLOWED, [str(kept) for kept in allowed_folders(call) if kept != folder])
