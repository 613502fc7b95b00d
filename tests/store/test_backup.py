import shutil
import threading
from pathlib import Path

import pytest
from typer.testing import CliRunner

from aocore.cli import build_app
from aocore.errors import InputError, StoreError
from aocore.services.cohort.exports import csv_files, export_tables
from aocore.services.jobs.workers import drain, serving
from aocore.services.patients import subjects
from aocore.store import backup as backups
from aocore.store.database import DATABASE_NAME
from aocore.store.opening import open_store
from aocore.store.recovery import recover
from aocore.store.tables import AuditEntry, StoredAnalysis, Subject
from tests.fixtures.grading import add_visits, grade_all, start_study
from tests.fixtures.patients import add_patient, rows


def run(*arguments):
    return CliRunner().invoke(build_app(), ["backup", *map(str, arguments)], catch_exceptions=False)


def exports(actor):
    return csv_files(export_tables(actor))


def test_backup_lose_everything_recover_gives_identical_exports(actor, store, tmp_path):
    add_patient(actor, group="healthy", axial_length_mm=23.4)
    study_id = start_study(actor, add_visits(actor, 1, 4), [actor.name])
    grade_all(actor, study_id, lambda turn: 2 + turn.id % 2)
    before, files = exports(actor), {path.name for path in store.files}
    for name in ("subjects", "visits", "images", "windows", "grades"):
        assert len(before[f"{name}.csv"].splitlines()) > 1

    run("create", tmp_path / "backups")
    (backup,) = (tmp_path / "backups").iterdir()
    store.close()
    shutil.rmtree(store.folder)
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
        backup, manifest, _ = backups.make_backup(store, tmp_path / "backups")
    finally:
        stop.set()
        writer.join()
    store.close()
    recover(backup, store.folder)
    added = [entry for entry in rows(store, AuditEntry) if entry.action == "added a subject"]
    assert len(added) == len(rows(store, Subject))
    assert len(manifest.files) == 1


@pytest.mark.parametrize("part", [DATABASE_NAME, "files/*/*"])
def test_a_damaged_backup_is_refused_and_the_store_stays(actor, store, tmp_path, part):
    add_patient(actor)
    backup, *_ = backups.make_backup(store, tmp_path / "backups")
    add_patient(actor, seed=1)
    (path,) = backup.glob(part)
    path.write_bytes(path.read_bytes()[:-1] + b"\x01")
    with pytest.raises(StoreError, match="damaged"):
        recover(backup, store.folder)
    assert len(rows(store, Subject)) == 2


def test_a_damaged_original_stops_no_backup_and_is_mended_from_one(actor, store, tmp_path):
    _, image = add_patient(actor)
    add_patient(actor, seed=1)
    good, *_ = backups.make_backup(store, tmp_path / "backups")
    store.files.path(image.sha256).write_bytes(b"rot")
    _, manifest, _ = backups.make_backup(store, tmp_path / "backups")
    assert (manifest.lost, len(manifest.files)) == ([image.sha256], 1)
    with pytest.raises(StoreError, match=r"original images in .*, 1 is damaged"):
        run("verify")
    assert backups.last_good_backup(store).folder == good
    assert "mended: 1" in run("mend", good).output
    assert backups.damaged_files(store) == {}


def test_recovery_replaces_a_damaged_database_and_sets_it_aside(actor, store, tmp_path):
    add_patient(actor)
    drain(store, workers=0)
    backup, *_ = backups.make_backup(store, tmp_path / "backups")
    store.close()
    (store.folder / DATABASE_NAME).write_bytes(b"rot")
    aside = recover(backup, store.folder).aside
    assert (aside / DATABASE_NAME).read_bytes() == b"rot"
    assert len(rows(store, Subject)) == 1


def test_recovery_waits_for_the_server_to_stop(actor, store, tmp_path):
    subjects.create_subject(actor)
    backup, *_ = backups.make_backup(store, tmp_path / "backups")
    with serving(store), pytest.raises(StoreError, match="Stop the server"):
        recover(backup, store.folder)


def test_wrong_folders_are_named(store, tmp_path):
    with pytest.raises(InputError, match="outside the data folder"):
        backups.make_backup(store, store.folder / "backups")
    with pytest.raises(InputError, match="not a whole backup"):
        recover(tmp_path, store.folder)


def test_no_backup_is_made_of_a_missing_or_unused_store(store, tmp_path, monkeypatch):
    for folder in (store.folder, tmp_path / "mistyped"):
        monkeypatch.setenv("AOCORE_DATA", str(folder))
        with pytest.raises(StoreError, match="system user that runs aocore") as error:
            run("create", tmp_path / "backups")
        assert str(folder) in str(error.value)
    assert [path.name for path in tmp_path.iterdir()] == ["data"]


def test_damaged_results_are_computed_again_wherever_they_are_found(actor, store, tmp_path):
    add_patient(actor)
    drain(store, workers=0)
    backup, *_ = backups.make_backup(store, tmp_path / "backups")
    next(backup.rglob(rows(store, StoredAnalysis)[0].results_file)).unlink()
    for sha256 in store.files_in_use() - store.files_in_use(originals_only=True):
        store.files.path(sha256).write_bytes(b"rot")
    with pytest.raises(StoreError, match="whole again"):
        run("verify")
    assert "is whole" in run("verify").output

    store.close()
    shutil.rmtree(store.folder)
    assert "analysed again: 1" in run("recover", backup).output
    assert "is whole" in run("verify").output


def test_one_damaged_original_need_not_cost_the_whole_backup(actor, store, tmp_path):
    _, image = add_patient(actor)
    add_patient(actor, seed=1)
    backup, *_ = backups.make_backup(store, tmp_path / "backups")
    next(backup.rglob(image.sha256)).unlink()
    store.close()
    shutil.rmtree(store.folder)
    assert recover(backup, store.folder, allow_damaged=True).lost_originals == 1
    assert len(rows(store, Subject)) == 2


def test_an_unreadable_original_is_named_and_the_destination_is_not_blamed(actor, store, tmp_path):
    _, image = add_patient(actor)
    store.files.path(image.sha256).unlink()
    store.files.path(image.sha256).mkdir()  # Unlike a mode, this stops root too.
    with pytest.raises(StoreError, match=r"in the data folder, 1 cannot be read \("):
        run("create", tmp_path / "backups")
    assert backups.last_good_backup(store) is None


def hold_open(monkeypatch, is_held):
    """Refuse to rename some paths, as Windows does while a virus scanner reads them."""
    replace = Path.replace

    def replace_unless_held(path, target):
        if is_held(path):
            raise PermissionError(13, "The file is being used by another process")
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", replace_unless_held)
    monkeypatch.setattr("aocore.store.disk._RETRY_WAITS_S", (0, 0))


def test_a_verified_backup_that_is_held_open_is_named_later(actor, store, tmp_path, monkeypatch):
    add_patient(actor)
    with monkeypatch.context() as held:
        hold_open(held, Path.is_dir)
        with pytest.raises(StoreError, match="whole and verified"):
            backups.make_backup(store, tmp_path / "backups")
    open_store(store.folder).close()
    (backup,) = (tmp_path / "backups").iterdir()
    assert backups.last_good_backup(store).folder == backup
    assert len(backups.verify_backup(backup).files) == 1


@pytest.mark.parametrize(
    ("held_name", "outcome", "subjects_after"),
    [(DATABASE_NAME, "Nothing was recovered", 2), ("files", "when aocore next starts", 1)],
)
def test_a_recovery_that_meets_a_held_file_does_as_it_says(
    actor, store, tmp_path, monkeypatch, held_name, outcome, subjects_after
):
    add_patient(actor)
    backup, *_ = backups.make_backup(store, tmp_path / "backups")
    add_patient(actor, seed=1)
    store.close()
    with monkeypatch.context() as held:
        hold_open(held, lambda path: path == store.folder / held_name)
        with pytest.raises(StoreError, match=outcome):
            recover(backup, store.folder)
    open_store(store.folder).close()
    assert len(rows(store, Subject)) == len(list(store.files)) == subjects_after
