"""Opening a data folder, and finishing whatever a kill interrupted there."""

from pathlib import Path

from aocore.errors import StoreError
from aocore.store.backup import settle_unfinished_backup
from aocore.store.database import DATABASE_NAME, Store, data_folder
from aocore.store.erasure import catch_up_with_ledger, finish_erasures
from aocore.store.migrations import migrate
from aocore.store.swap import finish_interrupted_swap


class NoStoreError(StoreError):
    """The folder holds no database, and the command must not make one."""


def open_store(folder: Path | None = None, *, create: bool = True) -> Store:
    """Open the store in a folder, creating it or bringing it up to this release's schema."""
    store = Store((folder or data_folder()).resolve())
    try:
        _prepare_folder(store, create)
        migrate(store)
        catch_up_with_ledger(store)
        settle_unfinished_backup(store)
        finish_erasures(store)
    except BaseException:
        store.close()
        raise
    return store


def _prepare_folder(store: Store, create: bool) -> None:
    folder = store.folder
    try:
        finish_interrupted_swap(store)
        if (folder / DATABASE_NAME).exists() or any(store.files):
            return
        if not create:
            raise NoStoreError(
                f"There is no aocore data in {folder}. Run this as the system user that runs "
                "aocore, or set AOCORE_DATA to its data folder."
            )
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)
    except OSError as error:
        raise StoreError(f"The data folder {folder} cannot be used: {error.strerror}.") from None
