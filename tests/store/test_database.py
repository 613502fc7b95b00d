import errno
import gc
import os
import shutil
import sqlite3
import stat
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from filelock import Timeout
from sqlalchemy import delete, text, update
from sqlalchemy.exc import IntegrityError

from aocore.errors import StoreError
from aocore.store import migrations
from aocore.store.database import DATABASE_NAME, MIGRATION_BACKUPS, Store
from aocore.store.opening import open_store
from aocore.store.tables import AuditEntry, Identity, Subject, whole_schema
from tests.fixtures.patients import add_patient, planted_in, rows


def test_the_revisions_build_exactly_the_declared_schema(store):
    with store.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), whole_schema()) == []


def test_every_reference_cascades_so_that_erasing_needs_no_code_per_table():
    keys = [key for table in whole_schema().tables.values() for key in table.foreign_keys]
    assert [key.parent for key in keys if key.ondelete not in ("CASCADE", "SET NULL")] == []


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes.")
def test_a_new_data_folder_is_private(empty_store_folder):
    assert stat.S_IMODE(empty_store_folder.stat().st_mode) == 0o700


def test_a_migration_backs_up_first_and_keeps_the_rows(tmp_path):
    old = Store(tmp_path)
    migrations._upgrade(old, "0001")
    with old.write() as db:
        db.execute(text("INSERT INTO subjects DEFAULT VALUES"))
    old.close()
    with closing(open_store(tmp_path)) as store:
        assert [subject.code for subject in rows(store, Subject)] == ["S0001"]
        with closing(sqlite3.connect(tmp_path / MIGRATION_BACKUPS / "0001.sqlite")) as copy:
            assert copy.execute("SELECT * FROM alembic_version, subjects").fetchall() == [
                ("0001", 1, "S0001")
            ]


def test_a_store_from_a_newer_release_is_refused_untouched(store):
    with store.write() as db:
        db.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    store.close()

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in store.folder.rglob("*")}

    before = contents()
    with pytest.raises(StoreError, match="newer release"):
        open_store(store.folder)
    assert contents() == before


def test_images_that_lost_their_database_are_not_swept_away(actor, store):
    add_patient(actor)
    store.close()
    (store.folder / DATABASE_NAME).unlink()
    with pytest.raises(StoreError, match="lost its database"):
        open_store(store.folder)
    assert len(list(store.files)) == 1


def test_a_damaged_database_is_named(store):
    store.close()
    (store.folder / DATABASE_NAME).write_bytes(b"not a database" * 1000)
    with pytest.raises(StoreError, match="database is damaged"):
        open_store(store.folder)


@pytest.mark.parametrize("change", [update(AuditEntry).values(actor="other"), delete(AuditEntry)])
def test_the_audit_trail_is_append_only(actor, store, change):
    actor.record("did something")
    with pytest.raises(IntegrityError, match="append-only"), store.write() as db:
        db.execute(change)


def test_a_read_cannot_write(store):
    with pytest.raises(StoreError, match="read-only"), store.read() as db:
        db.execute(delete(Subject))


def test_errors_do_not_quote_patients(store):
    with pytest.raises(IntegrityError) as error, store.write() as db:
        db.add(Identity(subject_id=99, last_name="PLANTEDLAST"))
    assert not planted_in(str(error.value))


def test_a_full_disk_under_the_database_saves_nothing_and_harms_nothing(actor, store):
    def overfill():
        with store.write() as db:
            db.execute(text("PRAGMA max_page_count = 1"))
            db.add(Subject())
            actor.record("x" * 100_000)

    with pytest.raises(StoreError, match="disk is full"):
        overfill()
    store.close()
    actor.record("carried on")
    assert rows(store, Subject) == []
    assert [entry.action for entry in rows(store, AuditEntry)] == ["carried on"]


def test_a_full_disk_under_the_files_leaves_no_part_of_one(store, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(StoreError, match="disk is full"), store.write():
        store.put_file(b"pixels")
    assert [path.suffix for path in store.files] == [".unsaved"]
    store.sweep()
    assert list(store.files) == []


def test_a_sweep_takes_only_the_stores_own_unused_files(actor, store):
    _, image = add_patient(actor)
    with store.write():
        store.put_file(b"unused")
    stranger = store.files.folder / "ab" / "notes.txt"
    stranger.parent.mkdir(exist_ok=True)
    stranger.write_text("mine")
    store.sweep()
    assert [path.name for path in store.files] == [image.sha256]
    assert stranger.exists()


def test_a_file_whose_transaction_failed_is_swept(store):
    def fail():
        with store.write():
            store.put_file(b"pixels")
            raise StoreError("Something else went wrong.")

    with pytest.raises(StoreError):
        fail()
    assert store.sweep()
    assert list(store.files) == []


def test_no_one_else_writes_until_a_commit_and_its_checkpoint_have_ended(store, monkeypatch):
    """SQLite checkpoints inside `commit`, after it has let the next writer in."""
    commit, could_write = store.engine.dialect.do_commit, []

    def commit_and_try(connection):
        commit(connection)
        try:
            with store.lock("write").acquire(blocking=False):
                could_write.append(True)
        except Timeout:
            could_write.append(False)

    monkeypatch.setattr(store.engine.dialect, "do_commit", commit_and_try)
    with store.write() as db:
        db.add(Subject())
    assert could_write == [False]


@pytest.mark.skipif(os.name == "nt", reason="Windows does not let an open file be replaced.")
def test_a_command_that_outlives_its_database_saves_nothing_more(actor, store):
    actor.record("started")
    (store.folder / DATABASE_NAME).rename(store.folder / "moved")
    with pytest.raises(StoreError, match="replaced or removed"):
        actor.record("carried on")


def test_a_files_folder_that_cannot_be_written_is_named(store):
    store.files.folder.write_bytes(b"")  # Unlike a mode, this stops root too.
    with pytest.raises(StoreError, match="files cannot be written to"), store.write():
        store.put_file(b"pixels")


def test_a_data_folder_that_cannot_be_locked_is_named(actor, store):
    shutil.rmtree(store.folder / "locks")
    (store.folder / "locks").write_bytes(b"")
    for change in (store.sweep, lambda: actor.record("did something")):
        with pytest.raises(StoreError, match=r"The data folder .* cannot be written to"):
            change()


def test_a_store_that_is_let_go_closes_its_database(store):
    store.close()
    other, log = open_store(store.folder), store.folder / f"{DATABASE_NAME}-wal"
    assert log.exists()
    del other
    gc.collect()
    assert not log.exists()  # SQLite deletes it when the last connection closes.
