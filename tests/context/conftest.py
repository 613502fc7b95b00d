"""One small visit for these tests, and an infrared picture that shows only its vessels."""

import shutil

import pytest

from aocore.services.auth.access import local_actor
from aocore.store.opening import open_store
from tests.fixtures.fundus import SQUARE, square_retina
from tests.fixtures.visits import import_visit, write_visit


@pytest.fixture(scope="session")
def visit_store_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("context")
    actor = local_actor(folder / "store")
    import_visit(actor, write_visit(folder / "export", square_retina(), sitting=SQUARE))
    actor.store.close()
    return actor.store.folder


@pytest.fixture
def store(request, tmp_path, monkeypatch):
    """The store with that visit, for the tests that ask for `visit_id`; else an empty one."""
    source = "visit_store_folder" if "visit_id" in request.fixturenames else "empty_store_folder"
    folder = shutil.copytree(request.getfixturevalue(source), tmp_path / "data")
    monkeypatch.setenv("AOCORE_DATA", str(folder))
    store = open_store(folder)
    yield store
    store.close()


@pytest.fixture
def visit_id():
    return 1
