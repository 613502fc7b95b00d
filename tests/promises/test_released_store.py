"""A data folder and a backup that a release made open whole. stores/ says how each was made."""

import hashlib
import shutil
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from aocore.cli import build_app
from aocore.services.auth import accounts
from aocore.services.auth.access import local_actor
from aocore.services.jobs.job_queue import progress_of
from aocore.services.jobs.workers import drain
from aocore.store.database import DATABASE_NAME
from tests.fixtures.browser import Server, settle

ARCHIVES = sorted(Path(__file__).with_name("stores").glob("*.tar.xz"))
ADMINISTRATOR, PASSWORD = "FAKE admin", "a fake password"
# What a release may compute again or renumber. Every other table holds what people entered.
DERIVED = {
    "alembic_version",
    "sqlite_sequence",
    "jobs",
    "analyses",
    "montage_tiles",
    "protocol_windows",
    "window_evidence",
}
DERIVED_COLUMNS = {"checked_shots": ["loci"]}


@pytest.fixture(scope="module", params=ARCHIVES, ids=lambda path: path.name.partition(".")[0])
def unpacked(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(request.param) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture
def released(unpacked, tmp_path, monkeypatch):
    """A copy to work in. Its queued import names its files from here."""
    folder = shutil.copytree(unpacked, tmp_path / "released")
    monkeypatch.chdir(folder)
    monkeypatch.setenv("AOCORE_DATA", str(folder / "data"))
    return folder


def aocore(*arguments):
    result = CliRunner().invoke(build_app(), arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output


def tables_of(data_folder):
    with closing(sqlite3.connect(data_folder / DATABASE_NAME)) as db:
        names = [
            name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type='table'")
        ]
        return {name: pd.read_sql(f'SELECT * FROM "{name}"', db) for name in names}


def assert_nothing_entered_is_lost(before, data_folder):
    after = tables_of(data_folder)
    for name in before.keys() - DERIVED:
        columns = before[name].columns.drop(DERIVED_COLUMNS.get(name, []))
        old, new = (
            set(table[columns].to_csv(index=False, float_format="%.17g").splitlines())
            for table in (before[name], after[name])
        )
        assert old <= new, name
    for sha256 in before["images"].sha256:
        [original] = data_folder.glob(f"files/**/{sha256}")
        assert hashlib.sha256(original.read_bytes()).hexdigest() == sha256


def test_the_store_opens_whole_and_its_queued_work_runs(released):
    before = tables_of(released / "data")
    actor = local_actor()
    with closing(actor.store):
        assert_nothing_entered_is_lost(before, released / "data")
        assert accounts.sign_in(actor.store, ADMINISTRATOR, PASSWORD, "127.0.0.1")
        aocore("export", "--out", "before-the-queue")
        drain(actor.store, workers=0)
        assert progress_of(actor).failures == ()
    aocore("export", "--out", "tables")
    aocore("backup", "verify")

    after = tables_of(released / "data")
    assert len(after["visits"]) == len(before["visits"]) + 1
    assert len(after["images"]) == len(before["images"]) + 2
    assert set(after["analyses"].image_id) == set(after["images"].id)
    assert len(pd.read_csv("tables/grades.csv")) >= len(before["grades"])
    for folder in ("before-the-queue", "tables"):
        windows = pd.read_csv(f"{folder}/windows.csv").query("subject == 'S0001' and locus == '3N'")
        assert windows.overruled_category.dropna().tolist() == [2]
        assert windows.cones_edited.any()
    assert windows.density_per_mm2.notna().any()


def test_the_backup_recovers(released):
    before = tables_of(released / "backup")
    shutil.rmtree(released / "data")
    aocore("backup", "verify", "backup")
    aocore("backup", "recover", "backup")
    assert_nothing_entered_is_lost(before, released / "data")
    aocore("backup", "verify")


def test_the_dashboard_shows_it(released, chromium):
    server = Server(released / "server.log")
    try:
        page = chromium.new_page(base_url=server.url)
        page.goto("/login")
        page.get_by_label("Name").fill(ADMINISTRATOR)
        page.get_by_label("Password", exact=True).fill(PASSWORD)
        page.get_by_role("button", name="Sign in").click()
        for path in ("visit?visit=1", "follow_up", "check", "agreement", "adapt", "cohort"):
            page.goto(f"/{path}")
            settle(page)
            assert page.get_by_test_id("stAlertContentError").count() == 0, path
    finally:
        server.stop()
    assert " at\n" not in server.log
