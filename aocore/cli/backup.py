"""`aocore backup`: copying the data folder, checking a copy, and recovering from one."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Annotated

import typer

from aocore.errors import StoreError

app = typer.Typer()
commands = typer.Typer(help="Back up the data folder, or recover it.", no_args_is_help=True)
app.add_typer(commands, name="backup")

Backup = Annotated[Path, typer.Argument(help="A dated folder that `create` made.")]


@commands.command()
def create(folder: Annotated[Path, typer.Argument(help="Best on another disk.")]) -> None:
    """Write a verified backup in a new dated folder. The server may keep running."""
    from aocore.services.auth.access import local_actor
    from aocore.store.backup import make_backup

    actor = local_actor()
    backup, manifest = make_backup(actor.store, folder, _track)
    actor.record("made a backup", backup.name)
    typer.echo(f"Backed up and verified the database and {len(manifest.files)} files: {backup}")
    _report_damage(len(manifest.lost))


@commands.command()
def verify(backup: Annotated[Path | None, typer.Argument()] = None) -> None:
    """Check every byte of a backup or, with none named, of the data folder."""
    from aocore.store.backup import damaged_files, verify_backup
    from aocore.store.opening import open_store

    if backup is None:
        _report_damage(len(damaged_files(open_store(), _track)))
        typer.echo("The data folder is whole.")
    else:
        manifest = verify_backup(backup, _track)
        typer.echo(f"The backup is whole: the database and {len(manifest.files)} files.")
        if manifest.lost:
            typer.echo(f"It lacks {len(manifest.lost)} that were damaged before it was made.")


@commands.command()
def mend(backup: Backup) -> None:
    """Replace the data folder's damaged files from a backup, and change nothing else."""
    from aocore.services.auth.access import local_actor
    from aocore.store import backup as backups

    actor = local_actor()
    mended, left = backups.mend(actor.store, backup, _track)
    actor.record("mended files from a backup", f"{mended} from {backup.name}")
    typer.echo(f"Files mended: {mended}.")
    _report_damage(left)


@commands.command()
def recover(backup: Backup) -> None:
    """Return the data folder to a backup. What it held is set aside, not deleted."""
    from aocore.services.auth.access import local_actor
    from aocore.store import backup as backups
    from aocore.store.database import data_folder

    aside = backups.recover(backup, data_folder(), _track)
    local_actor().record("recovered from a backup", backup.name)
    typer.echo("Recovered. Erase again any subject, and remove any account, that went since.")
    if aside:
        typer.echo(
            f"The former content, with its patient data, is in {aside}. Delete it when sure."
        )


def _track(hashes: Collection[str]) -> Iterator[str]:
    with typer.progressbar(hashes) as bar:
        yield from bar


def _report_damage(files: int) -> None:
    if files:
        raise StoreError(
            f"Damaged or missing files in the data folder: {files}. Import their images again, or "
            "run `aocore backup mend` with an earlier backup."
        )
