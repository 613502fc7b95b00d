"""`aocore backup`: copying the data folder, checking a copy, and recovering from one."""

from collections.abc import Collection, Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from aocore.errors import StoreError
from aocore.wording import counted

if TYPE_CHECKING:
    from aocore.services.auth.access import Actor

app = typer.Typer()
commands = typer.Typer(help="Back up the data folder, or recover it.", no_args_is_help=True)
app.add_typer(commands, name="backup")

Backup = Annotated[Path, typer.Argument(help="A dated folder that `create` made.")]


@commands.command()
def create(folder: Annotated[Path, typer.Argument(help="Best on another disk.")]) -> None:
    """Write a verified backup in a new dated folder. The server may keep running."""
    from aocore.services.auth.access import local_actor
    from aocore.services.upkeep.backups import back_up

    actor = local_actor(create=False)
    with closing(actor.store):
        typer.echo(f"Backing up the data folder {actor.store.folder}", err=True)
        backup, manifest = back_up(actor, folder, _track)
    typer.echo(f"Backed up and verified the database and {_files(manifest.files)}: {backup}")
    if manifest.lost:
        typer.echo(f"It lacks {_files(manifest.lost)} of damaged results, to be computed again.")


@commands.command()
def verify(backup: Annotated[Path | None, typer.Argument()] = None) -> None:
    """Check every byte of a backup or, with none named, of the data folder."""
    from aocore.services.auth.access import local_actor
    from aocore.store.backup import damaged_files, verify_backup

    if backup is not None:
        manifest = verify_backup(backup, _track)
        typer.echo(f"The backup is whole: the database and {_files(manifest.files)}.")
        if manifest.lost:
            typer.echo(f"It lacks {_files(manifest.lost)}, damaged before it was made.")
        return
    actor = local_actor(create=False)
    with closing(actor.store) as store:
        if strays := store.stray_originals():
            typer.echo(
                f"The database knows nothing of {_files(strays)} of original images, as when an "
                "older copy of it has been put back. They are kept, but no backup holds them. "
                "Put the newer database back, or import those images again."
            )
        if _repair(actor, damaged_files(store, _track)):
            raise StoreError("The data folder is whole again, but its disk may be failing.")
    typer.echo(f"The data folder is whole: {store.folder}")


@commands.command()
def mend(backup: Backup) -> None:
    """Replace the data folder's damaged files from a backup, and change nothing else."""
    from aocore.services.auth.access import local_actor
    from aocore.store import backup as backups

    actor = local_actor(create=False)
    with closing(actor.store):
        mended, left = backups.mend(actor.store, backup, _track)
        actor.record("mended files from a backup", f"{mended} from {backup.name}")
        typer.echo(f"Files mended: {mended}.")
        _repair(actor, left)


@commands.command()
def recover(
    backup: Backup,
    allow_damaged: Annotated[
        bool, typer.Option("--allow-damaged", help="Go on without its damaged original images.")
    ] = False,
) -> None:
    """Return the data folder to a backup. What it held is set aside, not deleted."""
    from aocore.services.analyse.analyses import queue_missing
    from aocore.services.auth.access import local_actor
    from aocore.services.auth.accounts import lacks_administrator
    from aocore.services.jobs.workers import drain
    from aocore.services.visits.eye_updates import queue_unmeasured
    from aocore.store import recovery
    from aocore.store.database import data_folder

    done = recovery.recover(backup, data_folder(), _track, allow_damaged)
    actor = local_actor()
    with closing(actor.store) as store:
        actor.record("recovered from a backup", backup.name)
        typer.echo(f"Recovered the data folder {store.folder}.")
        if done.repeated:
            typer.echo(f"Erased or removed again: {', '.join(done.repeated)}.")
        if not done.knew_the_store:
            typer.echo(
                "This folder could not tell what happened after the backup. New study codes skip "
                f"{recovery.SKIPPED_IDS:,} numbers, so that none is given twice. Check that every "
                "erasure, and every change to an account, still holds."
            )
        if lacks_administrator(store):
            typer.echo("No administrator is left. Add one with `aocore users add`.")
        if done.aside:
            typer.echo(
                f"The former content, with its patient data, is in {done.aside}. Delete it when "
                "you are sure; the next erasure does."
            )
        if done.results_to_compute:
            typer.echo(f"Images with damaged results, analysed again: {done.results_to_compute}")
        if done.results_to_compute or done.repeated:
            queue_missing(actor)
            queue_unmeasured(actor)
            drain(store)
    if done.lost_originals:
        raise StoreError(
            f"Original images that the backup lacked: {done.lost_originals}. Import them again, "
            "or run `aocore backup mend` with another backup."
        )


def _repair(actor: Actor, damage: dict[str, str]) -> int:
    """Compute damaged results again, and return of how many images. Raise if originals are lost."""
    from aocore.services.jobs.workers import drain
    from aocore.services.upkeep.repairs import repair
    from aocore.store.backup import describe_damage

    done = repair(actor, damage)
    if done.images_queued:
        typer.echo(f"Images with damaged results, analysed again: {done.images_queued}")
        drain(actor.store)
    if done.lost_originals:
        raise StoreError(
            f"Of the original images in {actor.store.folder}, "
            f"{describe_damage(done.lost_originals)}. Import them again, or run "
            "`aocore backup mend` with an earlier backup."
        )
    return done.images_queued


def _files(files: Collection[object]) -> str:
    return counted(len(files), "file")


def _track(hashes: Collection[str]) -> Iterator[str]:
    with typer.progressbar(hashes) as bar:
        yield from bar
