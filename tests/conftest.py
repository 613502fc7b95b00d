import os
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = ["tests.fixtures.store", "tests.fixtures.browser"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_itemcollected(item):
    # One process runs a whole file or folder, so that what its tests share is built once.
    shares_fixtures = item.path.with_name("conftest.py").exists()
    group = item.path.parent.name if shares_fixtures else item.path.stem
    item.add_marker(pytest.mark.xdist_group(group))
    if "chromium" in item.fixturenames:
        item.add_marker("browser")


@pytest.fixture(scope="session")
def real_data():
    """The folder of third-party evaluation images, which is kept outside the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        if os.environ.get("CI"):
            pytest.fail("The evaluation images are missing.")
        pytest.skip("The evaluation images are not on this machine.")
    return folder
