"""A live dashboard in Chromium, and how long it takes to answer."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from playwright.sync_api import Page, sync_playwright

from tests.fixtures.browser import Server
from tests.fixtures.find_browser import launch_browser

_QUIET_MS = 700
# Notes when the page's script ends and its charts are drawn, for the first time after it starts.
_WATCH = """() => {
    const app = document.querySelector("[data-testid=stApp]");
    const running = () => app.dataset.testScriptState !== "notRunning";
    const unfinished = "[data-stale=true], [data-testid=stSkeleton], "
        + "[data-testid=stPlotlyChart]:not(:has(.main-svg))";
    window.pressedAt = null;
    window.answered = new Promise((resolve, reject) => {
        setTimeout(() => reject(new Error("The page did not answer.")), 30000);
        new MutationObserver((_, observer) => {
            if (!running() || !window.pressedAt) return;
            observer.disconnect();
            const timer = setInterval(() => {
                if (running() || app.querySelector(unfinished)) return;
                clearInterval(timer);
                resolve(Date.now());
            }, 10);
        }).observe(app, {attributeFilter: ["data-test-script-state"]});
    });
    const pressed = () => window.pressedAt = Date.now();
    for (const kind of ["click", "keydown"]) addEventListener(kind, pressed, true);
}"""


@contextmanager
def dashboard(data_folder: Path, command: str = "serve") -> Iterator[Page]:
    with patch.dict(os.environ, AOCORE_DATA=str(data_folder)), sync_playwright() as playwright:
        server = Server(data_folder.parent / "server.log", command=command)
        try:
            browser = launch_browser(playwright)
            page = browser.new_page(viewport={"width": 1366, "height": 768}, base_url=server.url)
            page.set_default_timeout(120_000)
            yield page
        finally:
            server.stop()


def wait_for_text(page: Page, text: str) -> None:
    """Playwright's own waits look ever less often, which would add up to half a second."""
    page.wait_for_function("text => document.body.innerText.includes(text)", arg=text, polling=20)


def answer_s(page: Page, act: Callable[[], object]) -> float:
    """From a click or key press until the page is drawn and its last image tile has arrived."""
    asked, arrived_at = [], []
    listeners = {
        "request": lambda request: "/viewer/" in request.url and asked.append(request),
        **dict.fromkeys(
            ("requestfinished", "requestfailed"),
            lambda request: request in asked and arrived_at.append(time.time()),
        ),
    }
    for event, listener in listeners.items():
        page.on(event, listener)
    page.evaluate(_WATCH)
    act()
    drawn_ms, pressed_ms = page.evaluate("async () => [await answered, pressedAt]")
    page.wait_for_timeout(_QUIET_MS)
    while len(arrived_at) < len(asked):
        page.wait_for_timeout(_QUIET_MS)
    for event, listener in listeners.items():
        page.remove_listener(event, listener)
    if page.get_by_text("Something unforeseen").count():
        raise RuntimeError("The page failed.")
    return max([drawn_ms / 1000, *arrived_at]) - pressed_ms / 1000
