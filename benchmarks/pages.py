"""Clicks in Chromium, until the page is drawn with its images, on a server that has just started.
The store holds 500 subjects' rows, two 20-tile visits of one eye, and a 10,000 px montage."""

import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

from playwright.sync_api import Locator, Page

from aocore.geometry import EXPORT_UM_PER_PX
from aocore.ui.common.navigation import PAGES
from benchmarks import inputs
from benchmarks.dashboard import answer_s, dashboard
from benchmarks.large_store import build_large_store
from benchmarks.timing import command, seconds
from tests.fixtures.browser import settle

_SECTIONS = ("Categories", "LAPE", "Poor windows", "By eccentricity", "What affects quality")


def run() -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        import_s = fill(Path(scratch))
        with dashboard(Path(scratch, "store")) as page:
            figures = {f"{label} (s)": waited_s for label, waited_s in walk(page)}
        figures["`aocore demo`, until its first montage shows (s)"] = _demo_s(Path(scratch, "new"))
    whole_s = import_s + figures["Open Visit (s)"]
    return figures | {"A 20-tile visit, from folder to finished page (s)": whole_s}


def _demo_s(data_folder: Path) -> float:
    start = time.perf_counter()
    with dashboard(data_folder, "demo") as page:
        page.goto("/")
        page.locator("img.leaflet-tile-loaded").first.wait_for()
        return time.perf_counter() - start


def fill(folder: Path) -> float:
    """Returns the seconds that the newest visit's import took."""
    build_large_store(folder / "store").close()
    with patch.dict(os.environ, AOCORE_DATA=str(folder / "store")):
        for year in (2025, 2026):
            shots = inputs.twenty_shots(year)
            inputs.write_visit(folder / str(year), shots, year + 1)
            import_s = command("import", folder / str(year)).seconds
        whose = ("--patient-id", "FAKE-MONTAGE", "--eye", "OS", "--date", "2020-01-01")
        montage = inputs.write_montage(folder / "montage", shots[-1])
        command("import", montage, *whose, "--um-per-px", EXPORT_UM_PER_PX)
    return import_s


def walk(page: Page) -> Iterator[tuple[str, float]]:
    def click(target: Locator) -> float:
        return answer_s(page, target.click)

    def press(role: str, name: str) -> float:
        return click(page.get_by_role(role, name=name, exact=True).first)

    def go(title: str) -> float:
        return click(page.get_by_test_id("stSidebarNavLink").filter(has_text=title))

    def choose(box: str, option: str) -> float:
        page.get_by_role("combobox", name=box).fill(option)
        return click(page.get_by_role("option", name=option).first)

    def click_picture(within: Page | Locator) -> float:
        return click(within.locator(".pane").first)

    page.goto("/accounts")
    settle(page)
    page.wait_for_timeout(5000)
    for listed in PAGES:
        yield f"Open {listed.title}", go(listed.title)

    go("Statistics")
    for section in _SECTIONS:
        yield f"Statistics: {section}", press("radio", section)
    go("Cohort")
    yield "Cohort: Windows", press("radio", "Windows")

    yield "Open Follow-up again", go("Follow-up")
    yield "Open Visit again", go("Visit")
    yield "Visit: show it restored", click(page.get_by_text("Restored", exact=True))
    yield "Visit: open a locus", choose("Locus", "3° nasal")
    dialog = page.get_by_role("dialog")
    yield "Visit: overrule a grade", press("button", "Grade 2")
    yield "Visit: undo", press("button", "Undo")
    click(dialog.get_by_text("Edit cones"))
    yield "Visit: edit a cone", click_picture(dialog)
    press("button", "Undo")
    press("button", "Close")
    click(page.get_by_text("Move the fovea"))
    yield "Visit: move the fovea", click_picture(page)
    with page.expect_download():
        start = page.get_by_role("button", name="Download PDF").click
        yield "Visit: download the PDF", seconds(lambda: (start(), page.wait_for_event("download")))
    yield "Visit: first view of the 10,000 px montage", choose("Visit", "2020-01-01")

    go("Subjects")
    yield "Analyse: open a stored tile", click(page.get_by_text("See its images"))
    yield "Analyse: click a window", click_picture(page)
    for tab in ("Blur", "Compare methods"):
        yield f"Analyse: {tab}", press("tab", tab)
