"""Clicks in Chromium, until the page is drawn with its images, on a server that has just started.
The store holds 500 subjects' rows, a 10,000 px montage, and ten 20-tile visits of one eye, which
are the same shots, each time shifted."""

import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
from playwright.sync_api import Locator, Page

from aocore.geometry import EXPORT_UM_PER_PX
from aocore.services.auth.access import Actor, local_actor
from aocore.services.jobs.job_queue import progress_of
from aocore.services.patients.subjects import list_visits
from aocore.ui.cohort.sections import SECTIONS
from aocore.ui.common.navigation import steps_by_section
from benchmarks import inputs
from benchmarks.dashboard import answer_s, dashboard
from benchmarks.large_store import build_large_store
from benchmarks.timing import command
from tests.fixtures.browser import settle

_YEARS = range(2030, 2040)  # After every other visit, so that this patient heads the list.
_FIRST_VISIT_PAGE = "Open Visit, the first time"


def run() -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        store = Path(scratch, "store")
        first_s, *_, tenth_s = fill(store)
        actor = local_actor(store)
        with closing(actor.store), dashboard(store) as page:
            figures = {f"{label} (s)": waited_s for label, waited_s in Walk(page, actor).all()}
        figures["`aocore demo`, until its first montage shows (s)"] = _demo_s(Path(scratch, "new"))
    opening_s = figures[f"{_FIRST_VISIT_PAGE} (s)"]
    return figures | {
        "A 20-tile visit, from folder to page (s)": first_s + opening_s,
        "The same, as an eye's tenth (s)": tenth_s + opening_s,
    }


def _demo_s(data_folder: Path) -> float:
    start = time.perf_counter()
    with dashboard(data_folder, "demo") as page:
        page.goto("/visit")
        page.locator("img.leaflet-tile-loaded").first.wait_for()
        return time.perf_counter() - start


def fill(store: Path) -> list[float]:
    """Fill a store, and return the seconds that each of the eye's imports took."""
    build_large_store(store).close()
    shots, imports_s = inputs.twenty_shots(), []
    with patch.dict(os.environ, AOCORE_DATA=str(store)):
        for shift_px, year in enumerate(_YEARS):
            shifted = (replace(shot, pixels=np.roll(shot.pixels, shift_px, 0)) for shot in shots)
            inputs.write_visit(store.with_name(str(year)), shifted, year)
            imports_s.append(command("import", store.with_name(str(year))).seconds)
        whose = ("--patient-id", "FAKE-MONTAGE", "--eye", "OS", "--date", "2020-01-01")
        montage = inputs.write_montage(store.with_name("montage"), shots[-1])
        command("import", montage, *whose, "--um-per-px", EXPORT_UM_PER_PX)
    return imports_s


class Walk:
    """Each method that yields gives a click's name and its seconds."""

    def __init__(self, page: Page, actor: Actor) -> None:
        self.page, self.actor = page, actor

    def all(self) -> Iterator[tuple[str, float]]:
        latest_id = list_visits(self.actor).index[0]
        self.page.goto("/accounts")
        settle(self.page)
        self.page.wait_for_timeout(5000)
        yield from self.clinic()
        for section, (first, *others) in steps_by_section(self.actor).items():
            yield f"Open {first.title}", self.go(section)
            for step in others:
                link = self.page.locator(".st-key-steps").get_by_role("link", name=step.title)
                yield f"Open {step.title}", self.click(link)
        yield from self.research()
        self.page.goto(f"/subjects?visit={latest_id}")
        settle(self.page)
        yield from self.analyse()

    def clinic(self) -> Iterator[tuple[str, float]]:
        page = self.page
        self.go("Patients")
        page.wait_for_timeout(3000)  # To find the patient. The browser loads its charts meanwhile.
        yield "Open a patient's record", self.click(page.get_by_text("DEMO01"))
        yield _FIRST_VISIT_PAGE, self.click(page.get_by_text("Open the visit"))
        yield "Open Follow-up, the first time", self.click(page.get_by_text("Follow-up →"))
        yield "Follow-up: side by side", self.click(page.get_by_text("Side by side"))
        yield "Open Visit again", self.click(page.get_by_text("Visit →", exact=True))
        yield "Visit: show it restored", self.click(page.get_by_text("Restored", exact=True))
        yield "Visit: open a region", self.choose("Region", "3° nasal")
        yield "Visit: close up", self.click(page.get_by_text("Close up and correct"))
        yield "Visit: overrule the model", self.choose("Overrule the model", "not visible")
        self.wait_for_jobs()
        yield "Visit: undo", self.press("button", "Undo")
        self.wait_for_jobs()
        self.click(page.get_by_text("Edit cones"))
        yield "Visit: edit a cone", self.click_picture()
        self.wait_for_jobs()
        self.press("button", "Undo")
        self.wait_for_jobs()
        self.press("button", "← Whole visit")
        self.press("button", "Report")
        yield "Visit: make the report", self.press("button", "Make the report")
        page.get_by_role("button", name="Close").click()
        self.click(page.get_by_text("Move the fovea"))
        yield "Visit: move the fovea", self.click_picture()
        self.wait_for_jobs()
        yield "Visit: first view of the 10,000 px montage", self.choose("Visit", "2020-01-01")

    def research(self) -> Iterator[tuple[str, float]]:
        self.go("Research")
        yield "Cohort: Windows", self.press("radio", "Windows")
        self.press("link", "Statistics")
        for section in list(SECTIONS)[1:]:
            yield f"Statistics: {section}", self.press("radio", section)

    def analyse(self) -> Iterator[tuple[str, float]]:
        yield "Analyse: open a stored tile", self.click(self.page.get_by_text("See its images"))
        yield "Analyse: click a window", self.click_picture()
        for tab in ("Regions", "Blur", "Compare methods"):
            yield f"Analyse: {tab}", self.press("tab", tab)

    def click(self, target: Locator) -> float:
        settle(self.page)
        return answer_s(self.page, target.click)

    def press(self, role: str, name: str) -> float:
        return self.click(self.page.get_by_role(role, name=name, exact=True).first)

    def go(self, section: str) -> float:
        return self.click(self.page.get_by_test_id("stSidebarNavLink").filter(has_text=section))

    def choose(self, box: str, option: str) -> float:
        self.page.get_by_role("combobox", name=box).fill(option)
        return self.click(self.page.get_by_role("option", name=option).first)

    def click_picture(self) -> float:
        return self.click(self.page.locator(".pane").first)

    def wait_for_jobs(self) -> None:
        while progress_of(self.actor).busy:
            self.page.wait_for_timeout(500)
        self.page.wait_for_timeout(1500)  # The page looks once a second.
        settle(self.page)
