"""Installed in a clean environment, with no torch and no checkout in sight."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from aocore.io.images import png_bytes
from aocore.simulation.samples import simulated_tile
from tests.fixtures.browser import PATIENCE_S, Server, settle

pytestmark = pytest.mark.install
CHECKOUT = Path(__file__).resolve().parents[1]


def uv(*arguments):
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *arguments], check=True)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_analyze_and_demo_run(source, tmp_path, monkeypatch, chromium):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AOCORE_DATA", str(tmp_path / "data"))
    if source == "wheel":
        uv("build", "--wheel", "--out-dir", "dist", CHECKOUT)
        (package,) = Path("dist").glob("*.whl")
    elif (CHECKOUT / ".git").exists():
        package = f"git+{CHECKOUT.as_uri()}"
    else:
        pytest.skip("This is not a git checkout.")
    uv("venv", "--python", sys.executable, "clean")
    uv("pip", "install", "--python", "clean", "-c", CHECKOUT / "requirements.txt", package)
    python, aocore = (
        shutil.which(name, path=next(tmp_path.glob("clean/*/activate")).parent)
        for name in ("python", "aocore")
    )
    assert subprocess.run([python, "-c", "import torch"], capture_output=True).returncode

    pixels = simulated_tile(np.random.default_rng(0), size_px=300).pixels
    Path("tile.png").write_bytes(png_bytes(pixels))
    for options in ([], ["--restore=forest", "--grader=cifar"]):
        command = [aocore, "analyze", "tile.png", "--um-per-px=0.7726", "--out=out", *options]
        subprocess.run(command, check=True)
        assert pd.read_csv("out/summary.csv").usable_share[0] > 0.5

    server = Server(tmp_path / "server.log", python=python, command="demo")
    try:
        page = chromium.new_page(base_url=server.url)
        page.goto("/methods")
        settle(page)
        expect(page.get_by_text("Simulated data")).to_be_visible()
        for tab, text in (("Glossary", "Sign-off"), ("Measured accuracy", "Hard mosaics")):
            page.get_by_role("tab", name=tab).click()
            expect(page.get_by_text(text).first).to_be_visible()
        if source == "wheel":
            page.goto("/visit")
            page.locator("img.leaflet-tile-loaded").first.wait_for(timeout=2000 * PATIENCE_S)
    finally:
        server.stop()
    assert "Traceback" not in server.log
