"""Grading at the size of Sampson's study: 10,250 windows and three graders, in a large store."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from sqlalchemy import insert, select, update

from aocore.io.images import png_bytes
from aocore.quality.model import shipped_model
from aocore.services.auth.access import Actor, Role
from aocore.services.jobs.workers import drain
from aocore.services.studies import grading, site_models, study_setup
from aocore.services.studies.agreement import study_agreement
from aocore.services.studies.study_windows import networks_in_use
from aocore.store.grading_tables import (
    Adjudication,
    GradingAssignment,
    StudyWindow,
    WindowEvidence,
    WindowPicture,
)
from aocore.store.tables import Image, Job, JobState
from aocore.studies.display import EXAMPLES
from benchmarks.dashboard import dashboard
from benchmarks.large_store import build_large_store
from benchmarks.timing import seconds

GRADERS = ["FAKE Ann", "FAKE Bo", "FAKE Cy"]
_PRESSES = 40
# From a key press to the end of the first frame that shows the next window.
_TIME_ONE_PRESS = """async (frame, key) => {
    const before = frame.firstChild, start = performance.now();
    document.dispatchEvent(new KeyboardEvent("keydown", {key}));
    do await new Promise((resume) => requestAnimationFrame(() => setTimeout(resume)));
    while (frame.firstChild === before || !frame.firstChild.complete);
    return performance.now() - start;
}"""


def run() -> dict[str, float]:
    rng = np.random.default_rng(0)
    figures: dict[str, float] = {}

    def timed(label: str, work: Callable[[], object]) -> None:
        figures[label] = seconds(work)

    with tempfile.TemporaryDirectory() as folder:
        store = build_large_store(Path(folder) / "data")
        actor = Actor(store, "FAKE administrator", Role.ADMINISTRATOR)
        timed("List the visits for a new study (s)", lambda: study_setup.gradable_visits(actor))
        timed(
            "Start a study of 10,250 windows (s)",
            lambda: study_setup.create_study(actor, "FAKE", range(1, 501), GRADERS, rng, 10_250),
        )
        _stand_in_for_pixels(actor, rng)
        figures["Key press to next window, slowest of 40 (ms)"] = _slowest_press_ms(store.folder)
        _grade_everything(actor)
        timed("Study progress (s)", lambda: study_setup.study_status(actor, 1))
        timed("Next windows to adjudicate (s)", lambda: grading.disputed_deck(actor, 1))
        timed("Agreement, overall and by group (s)", lambda: study_agreement(actor, 1))
        timed("Readiness to adapt (s)", lambda: site_models.readiness(actor))
        site_models.start_adapting(actor)
        timed("Adapt to 10,250 windows (s)", lambda: drain(store, workers=0))
        store.close()
    return figures


def _stand_in_for_pixels(actor: Actor, rng: np.random.Generator) -> None:
    """The large store has no images to cut windows from."""
    pictures = [png_bytes(example.draw()) for example in EXAMPLES]
    with actor.store.write() as db:
        db.execute(update(Job).values(state=JobState.DONE))
        db.execute(update(Image).values(error="No pixels"))
        ids = db.scalars(select(StudyWindow.id)).all()
        rows = [{"window_id": i, "png": pictures[i % len(pictures)]} for i in ids]
        db.execute(insert(WindowPicture), rows)
        features = rng.normal(size=(len(ids), len(shipped_model().weights))).astype("<f4")
        alike = {"networks": networks_in_use(), "truncated": False, "cifar_category": 2}
        rows = [
            {"window_id": i, "lape": rng.uniform(0, 75), "features": row.tobytes(), **alike}
            for i, row in zip(ids, features, strict=True)
        ]
        db.execute(insert(WindowEvidence), rows)


def _grade_everything(actor: Actor) -> None:
    """About one window in seven is disputed, as in the paper, and then adjudicated."""
    with actor.store.write() as db:
        slips = (GradingAssignment.id % 20 == 0).cast(GradingAssignment.id.type)
        db.execute(
            update(GradingAssignment).values(category=2 + (GradingAssignment.window_id + slips) % 2)
        )
        disputed = db.scalars(select(GradingAssignment.window_id).where(slips == 1).distinct())
        rows = [{"window_id": i, "category": 2 + i % 2, "entered_by": actor.name} for i in disputed]
        db.execute(insert(Adjudication), rows)


def _slowest_press_ms(data_folder: Path) -> float:
    with dashboard(data_folder) as page:
        page.goto("/login")
        page.get_by_label("Name").fill(GRADERS[0])
        page.get_by_role("button", name="Continue").click()
        page.goto("/grade")
        page.get_by_role("button", name="Start grading").click()
        page.locator(".frame img").wait_for()
        waits_ms = []
        for press in range(_PRESSES):
            page.wait_for_timeout(150)
            waits_ms.append(page.locator(".frame").evaluate(_TIME_ONE_PRESS, "123"[press % 3]))
        return max(waits_ms)
