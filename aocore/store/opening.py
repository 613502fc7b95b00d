"""Opening a data folder."""

from pathlib import Path

from aocore.errors import StoreError
from aocore.store.database import DATABASE_NAME, Store, data_folder
from aocore.store.migrations import migrate


def open_store(folder: Path | None = None) -> Store:
    """Open the store in a folder, creating it or bringing it up to this release's schema."""
    folder = (folder or data_folder()).resolve()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not (folder / DATABASE_NAME).exists():
            folder.chmod(0o700)
    except OSError as error:
        raise StoreError(f"The data folder {folder} cannot be used: {error.strerror}.") from None
    store = Store(folder)
    try:
        migrate(store)
    except BaseException:
        store.close()
        raise
    return store
