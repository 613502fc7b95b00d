"""Each view of the Cohort and Statistics pages at 5,000 visits: a million windows' rows.

A view is timed as the page's script, without a browser, and after one run of the page.
"""

import os
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

from streamlit.testing.v1 import AppTest

from aocore.cohort.codebook import TABLES
from aocore.services.auth.access import Actor, Role
from aocore.ui.cohort.cohort_filters import kept
from aocore.ui.cohort.sections import QUALITY_SECTIONS, SECTIONS
from aocore.ui.common import session
from aocore.ui.common.navigation import PAGE_BY_NAME
from benchmarks.large_store import build_large_store
from benchmarks.timing import seconds


def run() -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        build_large_store(Path(folder), subjects=833, visits_each=6).close()
        return {f"{label} (s)": seconds(page.run) for label, page in views(Path(folder))}


def views(folder: Path) -> Iterator[tuple[str, AppTest]]:
    """Yield each view's page, ready to run."""
    choices = {
        "cohort": [{"table": name} for name in TABLES if name != "provenance"],
        "statistics": [
            *({"section": name} for name in SECTIONS if name != "Image quality"),
            *(
                {"section": "Repeatability", "repeats": n}
                for n in ("Repeated shots", "Fellow eyes")
            ),
            *({"section": "Image quality", "quality section": name} for name in QUALITY_SECTIONS),
        ],
    }
    with patch.dict(os.environ, AOCORE_DATA=str(folder)), closing(session.served_store()) as store:
        actor = Actor(store, "benchmark", Role.ADMINISTRATOR)
        with patch.object(session, "actor_of", lambda cookies: actor):
            for name, views_of_page in choices.items():
                page = AppTest.from_file(PAGE_BY_NAME[name].path, default_timeout=600).run()
                for view in views_of_page:
                    for choice, value in view.items():
                        page.session_state[kept(choice)["key"]] = value
                    yield f"{name.capitalize()}: {list(view.values())[-1]}", page
                    if page.exception:
                        raise RuntimeError(page.exception[0].message)
