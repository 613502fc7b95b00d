import threading

import pytest
from typer.testing import CliRunner

from aocore.cli import build_app
from aocore.errors import InputError, StoreError
from aocore.services.cohort.exports import csv_files, export_tables
from aocore.services.jobs.workers import drain, serving
from aocore.services.patients import records
from aocore.store import backup as backups
from aocore.store.database import DATABASE_NAME
from aocore.store.tables import AuditEntry, Subject
from tests.fixtures.grading import add_visits, grade_all, start_study
from tests.fixtures.patients import add_patient, rows


def run(*arguments):
    return CliRunner().invoke(build_app(), ["backup", *map(str, arguments)], catch_exceptions=False)


def exports(actor):
    return csv_files(export_tables(actor))


def test_backup_erase_everything_recover_gives_identical_exports(actor, store, tmp_path):
    add_patient(actor, group="healthy", axial_length_mm=23.4)
    study_id = start_study(actor, add_visits(actor, 1, 4), [actor.name])
    grade_all(actor, study_id, lambda turn: 2 + turn.id % 2)
    before, files = exports(actor), {path.name for path in store.files}
    assert all(len(table.splitlines()) > 1 for table in before.values())

    run("create", tmp_path / "backups")
    (backup,) = (tmp_path / "backups").iterdir()
    for subject in rows(store, Subject):
        records.erase(actor, Subject, subject.id)
    assert list(store.files) == []
    assert exports(actor) != before

    store.close()
    assert "whole" in run("verify", backup).output
    assert "Recovered" in run("recover", backup).output
    assert exports(actor) == before
    assert {path.name for path in store.files} == files
    assert "whole" in run("verify").output
    assert "whole" in run("verify", backup).output


def test_a_backup_made_during_writes_is_one_consistent_moment(actor, store, tmp_path):
    stop = threading.Event()

    def write():
        while not stop.is_set():
            with store.write() as db:
                db.add(Subject())
                actor.record("added a subject")

    add_patient(actor)
    writer = threading.Thread(target=write)
    writer.start()
    try:
        backup, manifest = backups.make_backup(store, tmp_path / "backups")
    finally:
        stop.set()
        writer.join()
    store.close()
    backups.recover(backup, store.folder)
    added = [entry for entry in rows(store, AuditEntry) if entry.action == "added a subject"]
    assert len(added) == len(rows(store, Subject))
    assert len(manifest.files) == 1


@pytest.mark.parametrize("part", [DATABASE_NAME, "files/*/*"])
def test_a_damaged_backup_is_refused_and_the_store_stays(actor, store, tmp_path, part):
    add_patient(actor)
    backup, _ = backups.make_backup(store, tmp_path / "backups")
    add_patient(actor, seed=1)
    (path,) = backup.glob(part)
    path.write_bytes(path.read_bytes()[:-1] + b"\x01")
    with pytest.raises(StoreError, match="damaged"):
        backups.recover(backup, store.folder)
    assert len(rows(store, Subject)) == 2


def test_a_damaged_original_stops_no_backup_and_is_mended_from_one(actor, store, tmp_path):
    _, image = add_patient(actor)
    add_patient(actor, seed=1)
    good, _ = backups.make_backup(store, tmp_path / "backups")
    store.files.path(image.sha256).write_bytes(b"rot")
    _, manifest = backups.make_backup(store, tmp_path / "backups")
    assert (manifest.lost, len(manifest.files)) == ([image.sha256], 1)
    with pytest.raises(StoreError, match="data folder: 1"):
        run("verify")
    assert "mended: 1" in run("mend", good).output
    assert backups.damaged_files(store) == []


def test_recovery_replaces_a_damaged_database_and_sets_it_aside(actor, store, tmp_path):
    add_patient(actor)
    drain(store, workers=0)
    backup, _ = backups.make_backup(store, tmp_path / "backups")
    store.close()
    (store.folder / DATABASE_NAME).write_bytes(b"rot")
    aside = backups.recover(backup, store.folder)
    assert (aside / DATABASE_NAME).read_bytes() == b"rot"
    assert len(rows(store, Subject)) == 1


def test_recovery_waits_for_the_server_to_stop(store, tmp_path):
    backup, _ = backups.make_backup(store, tmp_path / "backups")
    with serving(store), pytest.raises(StoreError, match="Stop the server"):
        backups.recover(backup, store.folder)


def test_wrong_folders_are_named(store, tmp_path):
    with pytest.raises(InputError, match="outside the data folder"):
        backups.make_backup(store, store.folder / "backups")
    with pytest.raises(InputError, match="not a whole backup"):
        backups.recover(tmp_path, store.folder)
