"""What a site has chosen for Check: the folder to watch, the threshold and the loci to cover."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path

from aocore.quality.coverage import DEFAULT_PROTOCOL_DEG
from aocore.quality.verdict import DEFAULT_KEEP_SHARE
from aocore.services.auth.access import Call, Permission, reads, writes
from aocore.services.intake.folders import allowed_folder, allowed_folders
from aocore.store.site import get_setting, put_setting

_SETTINGS = "check"


@dataclass(frozen=True)
class CheckSettings:
    folder: str | None = None
    keep_share: float = DEFAULT_KEEP_SHARE
    nearest_deg: int = DEFAULT_PROTOCOL_DEG[0]
    furthest_deg: int = DEFAULT_PROTOCOL_DEG[1]


@reads(Permission.OPERATE)
def check_settings(call: Call) -> CheckSettings:
    return CheckSettings(**get_setting(call.db, _SETTINGS, {}))


@reads(Permission.OPERATE)
def folder_to_watch(call: Call) -> Path | None:
    """Return the chosen folder, for as long as an administrator allows it."""
    chosen = check_settings(call).folder
    return next((folder for folder in allowed_folders(call) if str(folder) == chosen), None)


@writes(Permission.OPERATE, "changed the watched folder")
def watch_folder(call: Call, folder: Path | None) -> None:
    chosen = str(allowed_folder(call, folder)) if folder else None
    put_setting(call.db, _SETTINGS, asdict(replace(check_settings(call), folder=chosen)))


@writes(Permission.OPERATE, "changed the check's threshold or protocol")
def set_criteria(call: Call, keep_share: float, protocol_deg: tuple[int, int]) -> None:
    """Save the threshold, which holds for shots from now on, and the range of loci."""
    nearest, furthest = protocol_deg
    call.about(f"keep from {keep_share:.0%}; loci from {nearest} to {furthest} degrees")
    settings = CheckSettings(check_settings(call).folder, keep_share, nearest, furthest)
    put_setting(call.db, _SETTINGS, asdict(settings))
