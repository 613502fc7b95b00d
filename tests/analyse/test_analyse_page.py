"""The main job, end to end: from an uploaded image to the cohort table."""

import base64
import io
import re

import numpy as np
import pandas as pd
from PIL import Image
from playwright.sync_api import expect

from tests.fixtures.browser import go_to, settle

READ_TILE = """image => {
    const canvas = Object.assign(document.createElement("canvas"), { width: 512, height: 512 });
    canvas.getContext("2d").drawImage(image, 0, 0);
    return canvas.toDataURL().split(",")[1];
}"""


def first_tile(pane, layer):
    tile = pane.locator(f"{layer} img.leaflet-tile-loaded").first
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(tile.evaluate(READ_TILE)))))[
        :400, :400
    ]


def test_an_upload_is_restored_graded_saved_and_in_the_cohort_after_a_restart(
    browse, server, real_data
):
    page = browse("login")
    page.get_by_label("Name").fill("FAKE Åsa")
    page.get_by_role("button", name="Continue").click()
    expect(page.get_by_text("FAKE Åsa · Change")).to_be_visible()
    go_to(page, "Analyse")
    field = (real_data / "flood" / "field.tif").read_bytes()
    files = {"field.tif": field, "empty.png": b"", "cut.tif": field[:5000]}
    page.locator("input[type=file]").set_input_files(
        [{"name": name, "mimeType": "image/tiff", "buffer": data} for name, data in files.items()]
    )
    expect(page.get_by_text("field: The scale of this image is not known")).to_be_visible()
    page.get_by_label("Scale (µm per pixel)", exact=True).fill("1,55")
    page.keyboard.press("Enter")
    expect(page.get_by_text("1.55 µm per pixel, as given")).to_be_visible()
    expect(page.get_by_text("empty: The file is empty")).to_be_visible()
    expect(page.get_by_text(re.compile("cut: .*cut off"))).to_be_visible()
    page.get_by_role("button", name="Dismiss").click()
    settle(page)

    original, restored = page.locator(".pane").all()
    assert (
        np.abs(first_tile(original, ".picture") - 1.0 * first_tile(restored, ".picture")).max() > 9
    )
    quality_map = first_tile(original, ".leaflet-layer:not(.picture)")
    assert len(np.unique(quality_map.reshape(-1, 4), axis=0)) >= 2
    expect(page.get_by_text("Why there is no density:").first).to_be_visible()

    # The 900 px field is fitted to the pane, so its middle is the middle window's.
    original.click()
    centre = page.get_by_role("row", name="Centre (px)").inner_text()
    assert np.allclose([float(n) for n in re.findall(r"[\d.]+", centre)], 449.5, atol=10)
    page.get_by_role("button", name="True pixels").click()
    restored.click(position={"x": 60, "y": 200})
    expect(page.get_by_role("row", name="Centre (px)")).not_to_have_text(
        centre, use_inner_text=True
    )
    settle(page)
    assert [pane.get_attribute("data-zoom") for pane in (original, restored)] == ["0", "0"]

    page.get_by_role("button", name="Save to a visit").click()
    page.get_by_role("combobox", name="Eye").click()
    page.get_by_role("option", name="Left eye").click()
    for label, text in {"Group": "FAKE group", "Age": "54", "Axial length": "23,5"}.items():
        page.get_by_role("textbox", name=label).fill(text)
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_text("Saved to S0001 · OS")).to_be_visible()

    page.close()
    server.restart()
    page = browse("subjects?subject=1")
    expect(page.get_by_role("textbox", name="Axial length")).to_have_value("23.5")
    expect(page.get_by_test_id("stProgress")).to_have_count(0)
    go_to(page, "Cohort")
    page.get_by_test_id("stButtonGroup").get_by_text("Images", exact=True).click()
    settle(page)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download this table").click()
    (row,) = pd.read_csv(download.value.path()).to_dict("records")
    assert {"S0001", "OS", "FAKE group", 54, 23.5} <= set(row.values())
    assert 0 < row["usable_share"] < 1
