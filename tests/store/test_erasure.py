"""An erasure is complete, and holds however the database goes back in time."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from argon2 import PasswordHasher, profiles
from sqlalchemy import insert, text

from aocore.errors import InputError, NotAllowedError
from aocore.services.auth import accounts
from aocore.services.auth.access import Role, local_actor
from aocore.services.patients import records, subjects
from aocore.store import migrations
from aocore.store.backup import make_backup
from aocore.store.database import DATABASE_NAME, Store
from aocore.store.erasure import clean_up_owed, erase_row
from aocore.store.ledger import LEDGER_NAME
from aocore.store.opening import open_store
from aocore.store.picture_tables import FundusPicture
from aocore.store.recovery import recover
from aocore.store.tables import AuditEntry, Image, Job, Subject, Visit
from aocore.store.upkeep_tables import MergedSubject, Removal
from tests.fixtures.patients import DAY, add_patient, planted_in, rows

OTHER = ("FAKELAST", "Fakefirst", "F2")
PASSWORD = "a fake password"


def names_left_in(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock"]
    return [path.name for path in files if planted_in(path.read_bytes())]


def codes(store):
    return [subject.code for subject in rows(store, Subject)]


def back_up(store):
    return make_backup(store, store.folder.parent / "backups")[0]


def go_back(store, backup, loss="nothing"):
    """Return to a backup, after some loss, or by copying its database by hand."""
    store.close()
    if loss == "by hand":
        shutil.copyfile(backup / DATABASE_NAME, store.folder / DATABASE_NAME)
        return open_store(store.folder).close()
    if loss == "database":
        (store.folder / DATABASE_NAME).write_bytes(b"rot")
    elif loss == "ledger":
        (store.folder / LEDGER_NAME).write_bytes(b"rot")
    elif loss == "folder":
        shutil.rmtree(store.folder)
    return recover(backup, store.folder)


@pytest.mark.parametrize("loss", ["nothing", "database", "ledger", "folder", "by hand"])
def test_the_erased_stay_erased_and_no_code_is_given_twice(actor, store, loss):
    add_patient(actor)
    _, kept = add_patient(actor, seed=1, names=OTHER)
    backup = back_up(store)
    assert records.erase(actor, Subject, 1)
    assert subjects.create_subject(actor).code == "S0003"
    go_back(store, backup, loss)
    assert codes(store) == ["S0002"]
    assert names_left_in(store.folder) == []
    assert [path.name for path in store.files] == [kept.sha256]
    assert ("erased again", "S0001") in [(e.action, e.about) for e in rows(store, AuditEntry)]
    assert subjects.create_subject(actor).code == ("S10003" if loss == "folder" else "S0004")


def test_another_stores_backup_loses_nobody_to_this_ones_erasures(actor, store, tmp_path):
    add_patient(actor)
    records.erase(actor, Subject, 1)
    elsewhere = local_actor(tmp_path / "elsewhere")
    with closing(elsewhere.store):
        add_patient(elsewhere, names=OTHER)
        backup = back_up(elsewhere.store)
    assert go_back(store, backup).repeated == []
    assert codes(store) == ["S0001"]


def test_an_erasure_follows_merges_and_spares_what_had_been_moved_away(actor, store):
    misfiled, misfiled_image = add_patient(actor)
    add_patient(actor, seed=1, eye="OS")
    add_patient(actor, seed=2, names=OTHER, eye="OS")
    backup = back_up(store)
    records.move_visit(actor, misfiled.id, 3)
    records.merge_subjects(actor, 1, 2)
    records.erase(actor, Subject, 2)
    assert go_back(store, backup).repeated == ["S0001", "S0002"]
    assert names_left_in(store.folder) == []
    owners = {visit.id: visit.subject_id for visit in rows(store, Visit)}
    assert {image.id: owners[image.visit_id] for image in rows(store, Image)} == {
        misfiled_image.id: None,
        3: 3,
    }


def test_an_erased_visit_or_image_is_erased_again_but_not_its_later_import(actor, store):
    _, image = add_patient(actor)
    visit, _ = add_patient(actor, seed=1, names=OTHER)
    before = back_up(store)
    records.erase(actor, Image, image.id)
    records.erase(actor, Visit, visit.id)
    _, again = add_patient(actor, names=OTHER)
    after = back_up(store)
    assert go_back(store, before).repeated == [f"visit {visit.id}", f"image {image.id}"]
    assert rows(store, Image) == []
    assert go_back(store, after).repeated == []
    assert [row.sha256 for row in rows(store, Image)] == [again.sha256] == [image.sha256]


def add_named_picture(store, visit_id):
    with store.write() as db:
        db.add(FundusPicture(visit_id=visit_id, kind="", sha256=store.put_file(b"PLANTEDLAST")))


@pytest.fixture
def before_joining(actor, store):
    """Back up three visits of one subject, join 1 to 2 and 2 to 3, and return the backup."""
    add_patient(actor, names=OTHER)
    add_named_picture(store, 1)
    days = [DAY.replace(year=year) for year in (2022, 2023)]
    for day in days:
        subjects.add_visit(actor, 1, "OD", day)
    backup = back_up(store)
    assert [records.move_visit(actor, n, 1, date=day) for n, day in enumerate(days, 1)] == [2, 3]
    return backup


def test_an_erased_visit_takes_along_those_that_had_joined_it(actor, store, before_joining):
    records.erase(actor, Visit, 3)
    go_back(store, before_joining)
    assert (rows(store, Visit), names_left_in(store.folder)) == ([], [])


def test_a_moved_visit_keeps_its_picture_and_what_had_joined_it(actor, store, before_joining):
    records.move_to_new_subject(actor, 3, "OD", DAY, keep_factors=False)
    records.erase(actor, Subject, 1)
    go_back(store, before_joining)
    (sitting,) = rows(store, Visit)
    kept = [*rows(store, Image), *rows(store, FundusPicture)]
    assert (sitting.subject_id, [row.visit_id for row in kept]) == (None, [sitting.id] * 2)


def test_visits_that_a_recovery_has_parted_are_erased_apart(actor, store, before_joining):
    go_back(store, before_joining)
    records.erase(actor, Visit, 3)
    go_back(store, before_joining)
    assert [visit.id for visit in rows(store, Visit)] == [1, 2]


def test_a_removed_picture_stays_removed(actor, store):
    visit, _ = add_patient(actor)
    add_named_picture(store, visit.id)
    backup = back_up(store)
    with store.write() as db:
        erase_row(db, db.get_one(FundusPicture, 1))
    assert go_back(store, backup).repeated == ["picture 1"]
    assert len(list(store.files)) == 1


@pytest.mark.parametrize("loss", ["nothing", "database"])
def test_a_removed_account_stays_removed(actor, store, monkeypatch, loss):
    monkeypatch.setattr(accounts, "_HASHER", PasswordHasher.from_parameters(profiles.CHEAPEST))
    for name in ("FAKE a", "FAKE b"):
        accounts.add_account(actor, name, Role.ADMINISTRATOR, PASSWORD)
    backup = back_up(store)
    accounts.remove_account(actor, "fake B")
    accounts.reset_password(actor, "FAKE a", "another fake one")
    go_back(store, backup, loss)
    assert list(accounts.list_accounts(actor)) == ["FAKE a"]
    if loss == "nothing":
        with pytest.raises(NotAllowedError, match="wrong"):
            accounts.sign_in(store, "FAKE a", PASSWORD, "127.0.0.1")


def test_an_erasure_clears_what_recoveries_upgrades_and_uploads_left(actor, store):
    add_patient(actor)
    go_back(store, back_up(store))
    for leftover in ("recovering/x", "before-migration/0001.sqlite", "uploads/abandoned/0"):
        (store.folder / leftover).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(store.folder / DATABASE_NAME, store.folder / leftover)
    assert len(names_left_in(store.folder)) >= 5
    assert records.erase(actor, Subject, 1)
    assert names_left_in(store.folder) == []


def test_a_locked_file_delays_only_its_own_deletion(actor, store, monkeypatch):
    _, image = add_patient(actor)
    unlink = Path.unlink

    def unlink_unless_held(path, missing_ok=False):
        if path.name == image.sha256:
            raise PermissionError(13, "The file is being used by another process")
        unlink(path, missing_ok)

    with monkeypatch.context() as held:
        held.setattr(Path, "unlink", unlink_unless_held)
        held.setattr(records, "_CLEAN_UP_WAITS_S", (0, 0))
        assert not records.erase(actor, Subject, 1)
    assert names_left_in(store.folder) == []
    assert list(clean_up_owed(store)) == ["files"]
    open_store(store.folder).close()
    assert (list(store.files), clean_up_owed(store)) == ([], {})


def test_a_long_reader_delays_the_clean_up_of_the_database(actor, store, monkeypatch):
    add_patient(actor)
    monkeypatch.setattr("aocore.store.database._READER_WAIT_S", 0.01)
    monkeypatch.setattr(records, "_CLEAN_UP_WAITS_S", (0,))
    with store.read() as db:
        db.execute(text("SELECT * FROM identities")).all()
        assert not records.erase(actor, Subject, 1)
    open_store(store.folder).close()
    assert (names_left_in(store.folder), clean_up_owed(store)) == ([], {})


def test_an_import_under_way_holds_an_erasure_back_and_is_not_recovered(actor, store):
    add_patient(actor)
    job = {"kind": "import-files", "title": "Importing", "live": False, "requested_by": "FAKE"}
    with store.write() as db:
        db.execute(insert(Job).values(**job, arguments='{"PLANTEDLAST.png": ""}'))
    backup = back_up(store)
    with pytest.raises(InputError, match="import is under way"):
        records.erase(actor, Subject, 1)
    with store.write() as db:
        db.execute(text("DELETE FROM jobs"))
    records.erase(actor, Subject, 1)
    go_back(store, backup)
    assert names_left_in(store.folder) == []


def test_an_older_database_put_back_by_hand_costs_no_original(actor, store):
    add_patient(actor)
    backup = back_up(store)
    _, newer = add_patient(actor, seed=1, names=OTHER)
    go_back(store, backup, "by hand")
    records.erase(actor, Subject, 1)
    assert [path.name for path in store.stray_originals()] == [newer.sha256]
    _, again = add_patient(actor, seed=1, names=OTHER)
    assert store.stray_originals() == []
    records.erase(actor, Image, again.id)
    assert list(store.files) == []


def test_an_upgrade_learns_earlier_erasures_from_the_audit_trail(tmp_path):
    migrations._upgrade(Store(tmp_path), "0004")
    trail = [
        ("merged subjects", "S0001 into S0002; visit 9 (S0002) from S0001 OD to S0002 OD"),
        ("merged subjects", "S0002 into S0003"),
        ("merged subjects", "S0004 into S0005"),
        ("moved a visit", "visit 7 (S0005) from S0003 OD to S0005 OD, new date"),
        ("erased", "S0003"),
        ("erased", "visit 12; of S0005"),
        ("erased", "image 30; of visit 7 (S0005)"),
    ]
    with closing(sqlite3.connect(tmp_path / DATABASE_NAME)) as old, old:
        old.executemany("INSERT INTO audit VALUES (NULL, '2024-01-31', 'FAKE', 'x', ?, ?)", trail)
        old.execute("INSERT INTO subjects (id) VALUES (5)")
        old.execute(f"INSERT INTO visits (id, subject_id, eye, date) VALUES (7, 5, 'OD', '{DAY}')")
        old.execute("INSERT INTO accounts VALUES ('FAKE gone', 'grader', NULL)")
    with closing(open_store(tmp_path)) as store:
        assert [f"{row.kind} {row.key}" for row in rows(store, Removal)] == [
            *("account FAKE gone", "image 30", "moved visit 7"),
            *("subject 1", "subject 2", "subject 3", "visit 12"),
        ]
        assert [(row.duplicate_id, row.subject_id) for row in rows(store, MergedSubject)] == [
            (4, 5)
        ]
