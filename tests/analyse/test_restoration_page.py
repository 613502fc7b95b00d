"""The Blur and Compare methods tabs of the Analyse page."""

import numpy as np
from playwright.sync_api import expect

from aocore.io.images import png_bytes
from aocore.simulation.retina import Lesion
from aocore.simulation.samples import simulated_tile
from tests.fixtures.browser import settle


def test_the_blur_shows_by_region_and_the_methods_side_by_side(browse):
    lesion = Lesion(centre_um=(1750, 0), radius_um=560)
    tile = simulated_tile(np.random.default_rng(3), size_px=900, rms_um=0.12, lesions=(lesion,))
    page = browse("/analyse")
    page.locator("input[type=file]").set_input_files(
        {"name": "simulated.png", "mimeType": "image/png", "buffer": png_bytes(tile.pixels)}
    )
    expect(page.get_by_text("The scale of this image is not known")).to_be_visible()
    page.get_by_label("Scale (µm per pixel)", exact=True).fill("0.7726")
    page.keyboard.press("Enter")
    page.get_by_role("tab", name="Blur").click()
    expect(page.get_by_text("Nearest Zernike terms")).to_be_visible()
    expect(page.get_by_text("spherical aberration")).to_be_visible()
    expect(page.get_by_text("the blur comes from the neighbouring regions")).to_be_visible()
    expect(page.locator(".annotation")).to_have_count(9)

    page.get_by_role("tab", name="Compare methods").click()
    expect(page.get_by_text("All four share one grey scale")).to_be_visible()
    expect(page.locator(".pane")).to_have_count(4)
    expect(page.locator(".pane").last.locator("img.leaflet-tile-loaded").first).to_be_visible()
    settle(page)
