"""The odds model, the exports, and the Cohort and Statistics pages on 500 subjects."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
from playwright.sync_api import Page, sync_playwright

from aocore.io.spreadsheets import workbook_bytes
from aocore.services.access import Actor, Role
from aocore.services.exports import csv_files, export_tables
from aocore.store.database import Store
from aocore.validation.factors import fit_simulated, simulate_cohort
from benchmarks.files import seconds
from benchmarks.large_store import build_large_store
from tests.fixtures.browser import Server

# What is on screen last, once each section is complete.
_SECTIONS = {
    "Categories": "Categories by group",
    "LAPE": "LAPE by category",
    "Poor windows": "Poor windows by subject",
    "By eccentricity": "(cones/mm²) by eccentricity",
    "What affects quality": "What goes with a poor window",
}


@contextmanager
def dashboard(store: Store) -> Iterator[Page]:
    """A Chromium page on a live server of this store."""
    with patch.dict(os.environ, AOCORE_DATA=str(store.folder)), sync_playwright() as playwright:
        server = Server(store.folder.parent / "server.log")
        try:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 1366, "height": 768}, base_url=server.url)
            page.set_default_timeout(120_000)
            yield page
        finally:
            server.stop()
            store.close()


def wait_for_text(page: Page, text: str) -> None:
    """Playwright's own waits look ever less often, which would add up to half a second."""
    page.wait_for_function("text => document.body.innerText.includes(text)", arg=text, polling=20)


def run() -> dict[str, float]:
    cohort = simulate_cohort(np.random.default_rng(0))
    figures = {
        "Odds ratios of 50 subjects x 205 windows (s)": seconds(lambda: fit_simulated(cohort))
    }
    with tempfile.TemporaryDirectory() as scratch:
        store = build_large_store(Path(scratch, "data"))
        actor = Actor(store, "benchmark", Role.RESEARCHER)
        tables = export_tables(actor)
        fifty = {name: table.head(len(table) // 10) for name, table in tables.items()}
        figures["CSV export of 500 subjects (s)"] = seconds(lambda: csv_files(export_tables(actor)))
        figures["Excel workbook of 50 subjects (s)"] = seconds(lambda: workbook_bytes(fifty))
        with dashboard(store) as page:

            def click(role: str, name: str, then: str) -> float:
                control = page.get_by_role(role, name=name, exact=True)
                return seconds(lambda: (control.click(), wait_for_text(page, then)))

            page.goto("/subjects")
            page.wait_for_load_state("networkidle")
            figures["Cohort page opens, 500 subjects (s)"] = click("link", "Cohort", "Rows: 10,000")
            figures["Statistics page opens, 500 subjects (s)"] = click(
                "link", "Statistics", "Mean ±"
            )
            for section, text in _SECTIONS.items():
                figures[f"Statistics: {section}, 500 subjects (s)"] = click("radio", section, text)
    return figures


if __name__ == "__main__":
    for label, value in run().items():
        print(f"{label}: {value:.2f}")
