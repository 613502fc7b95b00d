import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from pypdf import PdfReader

from aocore.services.visits.visit_state import visit_state
from tests.fixtures.browser import settle
from tests.fixtures.fundus import LANDMARKS_DEG, in_montage, in_picture, infrared_png


def click_at(page, pane, point_xy, size_px):
    """Click an image's pixel in a pane that shows all of a square image."""
    expect(pane.locator("img.leaflet-tile-loaded").first).to_be_visible()
    box = pane.bounding_box()
    room = np.array([box["width"], box["height"]])
    x, y = room / 2 + (point_xy + 0.5 - size_px / 2) * room.min() / size_px
    pane.click(position={"x": x, "y": y})
    page.wait_for_timeout(300)
    settle(page)


def upload(page, name, data):
    file = {"name": name, "mimeType": "application/octet-stream", "buffer": data}
    page.locator("input[type=file]").first.set_input_files(file)


def test_fit_a_picture_use_it_and_save_a_figure_and_the_report(browse, actor, visit_id):
    page = browse(f"visit?visit={visit_id}")

    def press(name):
        page.get_by_role("button", name=name, exact=True).click()
        settle(page)

    def downloaded(name):
        with page.expect_download() as download:
            page.get_by_role("button", name=name).click()
        return download.value.path()

    page.get_by_text("Infrared", exact=True).click()
    expect(page.get_by_text("often carry the patient's name")).to_be_visible()
    assert "view=infrared" in page.url
    upload(page, "infrared.png", infrared_png())
    montage_px = visit_state(actor, visit_id).layout.shape[0]
    for number, degrees in enumerate(LANDMARKS_DEG, 1):
        expect(page.get_by_text(f"Landmark {number} of 3")).to_be_visible()
        settle(page)
        click_at(page, page.locator(".pane").first, in_montage(degrees), montage_px)
        expect(page.get_by_text("same spot in the picture.").first).to_contain_text("Now")
        click_at(page, page.locator(".pane").last, in_picture(degrees), 256)
    expect(page.get_by_text("Fitted on the vessels")).to_be_visible()

    page.get_by_text("Overlay", exact=True).click()
    expect(page.get_by_text("The picture agrees")).to_be_visible()
    settle(page)
    click_at(page, page.locator(".pane"), in_picture((0.5, 0)), 256)
    press("Put the fovea at my click")
    press("Confirm")
    expect(page.get_by_role("dialog")).to_have_count(0)
    fovea_xy = visit_state(actor, visit_id).anatomy.fovea_xy
    assert fovea_xy == pytest.approx(in_montage((0.5, 0)), abs=40)

    page.get_by_test_id("stFileUploader").filter(has_text="Test points").locator(
        "input"
    ).set_input_files(
        {"name": "a.csv", "mimeType": "text/csv", "buffer": b"id,x_deg,y_deg\n1,3,-0.6\n2,-4,0\n"}
    )
    expect(page.get_by_text("On the montage: 1 of 2")).to_be_visible()
    press("Add 2 regions")

    press("Save as figure")
    expect(page.get_by_role("checkbox", name="Include the fundus picture")).not_to_be_checked()
    figure = Image.open(downloaded("Download the figure"))
    assert figure.getpixel((figure.width - 5, figure.height // 3)) == (0, 0, 0)

    press("Report")
    page.get_by_label("Comment").fill("Stable, 稳定")
    press("Make the report")
    text = PdfReader(downloaded("Download PDF")).pages[0].extract_text()
    assert "Stable" in text
    assert "Point 1" in text
    assert "Point 2" not in text
