"""From a shot's last byte in the watched folder to its verdict in Chromium."""

import os
import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
from playwright.sync_api import Page

from aocore.geometry import RTX1_EXPORT_PX, RTX1_PX_PER_DEG
from aocore.io.images import png_bytes
from aocore.io.watching import FolderWatch
from aocore.services.analyse.images import ImageFacts, add_image
from aocore.services.auth.access import local_actor
from aocore.services.check.settings import watch_folder
from aocore.services.intake.folders import allow_folder
from aocore.services.jobs.job_queue import progress_of
from aocore.simulation.samples import simulated_tile
from benchmarks.dashboard import dashboard, wait_for_text
from benchmarks.timing import seconds

_SHOTS = 5
_BATCH = 150
_OLD_FOLDERS = 10_000


def run() -> dict[str, float]:
    pixels = simulated_tile(np.random.default_rng(0)).pixels
    files = [png_bytes(np.roll(pixels, n, axis=0)) for n in range(2 * _SHOTS + _BATCH)]
    with tempfile.TemporaryDirectory() as scratch:
        export = Path(scratch, "export")
        for n in range(_OLD_FOLDERS):
            (export / f"patient {n // 20}" / f"shot {n}").mkdir(parents=True)
        _age(export)
        watch = FolderWatch(export)
        watch.poll()
        figures = {f"One look at a folder of {_OLD_FOLDERS:,} old shots (s)": seconds(watch.poll)}
        actor = local_actor(Path(scratch, "data"))
        watch_folder(actor, allow_folder(actor, str(export)))
        with closing(actor.store), dashboard(actor.store.folder) as page:

            def shoot(number: int) -> tuple[float, float]:
                """Return the seconds until the banner's verdict, and until the rest of the page."""
                name = f"OS_202401310930{number:02}_X4.5T_Y0.0_Z30.0_FAKELAST_Fakefirst_FAKE1.png"
                (export / name).write_bytes(files.pop())
                to_verdict_s, to_page_s = (
                    seconds(partial(_wait_for, page, part, f"Shot {number} ·"))
                    for part in (".check-live", "h2")
                )
                page.wait_for_timeout(1000)
                return to_verdict_s, to_verdict_s + to_page_s

            page.goto("/check")
            wait_for_text(page, "Take a shot")
            alone, whole_page = zip(*(shoot(n + 1) for n in range(_SHOTS)), strict=True)
            facts = ImageFacts(RTX1_EXPORT_PX, RTX1_EXPORT_PX, px_per_deg=RTX1_PX_PER_DEG)
            for _ in range(_BATCH):
                add_image(actor, files.pop(), facts)
            during = [shoot(n + 1)[0] for n in range(_SHOTS, 2 * _SHOTS)]
            if not progress_of(actor).busy:
                raise RuntimeError("The batch ended before the shots did.")
    return figures | {
        "Last byte to verdict on screen, median (s)": float(np.median(alone)),
        f"Last byte to verdict on screen, slowest of {_SHOTS} (s)": max(alone),
        f"The same during a batch import, slowest of {_SHOTS} (s)": max(during),
        "Last byte to the shot's picture and map, median (s)": float(np.median(whole_page)),
    }


def _wait_for(page: Page, selector: str, text: str) -> None:
    page.wait_for_function(
        "([css, t]) => [...document.querySelectorAll(css)].some(e => e.innerText.includes(t))",
        arg=[selector, text],
        polling=20,
    )


def _age(folder: Path) -> None:
    for path in folder.rglob("*"):
        os.utime(path, (0, 1))
