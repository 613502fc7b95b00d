from playwright.sync_api import expect
from pypdf import PdfReader

from aocore.services.visits.protocol_windows import stored_windows
from aocore.services.visits.visit_state import visit_state
from tests.fixtures.browser import settle
from tests.fixtures.visits import import_visit, strip_retina, write_visit


def test_import_move_the_fovea_edit_a_cone_reload_and_download(browse, actor, tmp_path):
    retina = strip_retina(-3)
    page = browse("visit")
    expect(page.get_by_text("There are no visits with images yet")).to_be_visible()

    def press(name, role="button"):
        page.get_by_role(role, name=name, exact=True).click()
        settle(page)

    def type_in(label, text):
        page.get_by_label(label, exact=True).fill(text)
        page.keyboard.press("Enter")
        settle(page)

    def click_picture(within, right_px=0):
        pane = within.locator(".pane")
        expect(pane.locator("img.leaflet-tile-loaded").first).to_be_visible()
        size = pane.bounding_box()
        pane.click(position={"x": size["width"] / 2 + right_px, "y": size["height"] / 2})

    def count():
        return stored_windows(actor, 1).query("locus == '3N'")["cone_count"].iloc[0]

    page.get_by_text("Import the camera's folder").click()
    type_in("The camera's export folder", str(write_visit(tmp_path / "export", retina)))
    page.get_by_text("Advanced").click()
    type_in("µm per pixel", "0.7726")
    press("Import")
    page.get_by_text("Open the visit").click()
    expect(page.get_by_text("not confirmed")).to_be_visible()
    expect(page.get_by_text("sharp with no cones seen: temporal")).to_be_visible()
    expect(page.get_by_text("Orientation unconfirmed")).to_be_visible()

    automatic_xy = visit_state(actor, 1).anatomy.fovea_xy
    page.get_by_text("Move the fovea").click()
    expect(page.get_by_text("Click the centre of the fovea")).to_be_visible()
    settle(page)
    click_picture(page, right_px=20)
    expect(page.get_by_text("Fovea confirmed by")).to_be_visible()
    settle(page)
    moved_xy = visit_state(actor, 1).anatomy.fovea_xy
    assert 60 < moved_xy[0] - automatic_xy[0] < 160

    page.get_by_role("combobox", name="Locus").fill("3° nasal")
    page.get_by_role("option", name="3° nasal").click()
    dialog, found = page.get_by_role("dialog"), count()
    dialog.get_by_text("Edit cones").click()
    settle(page)
    click_picture(dialog)
    expect(dialog.get_by_text(" a cone", exact=False).last).to_contain_text("UTC")
    edited = count()
    assert abs(edited - found) == 1

    page.reload()
    expect(dialog.get_by_role("row", name="Mid")).to_contain_text(f"({edited:.0f} cones)")
    expect(dialog.get_by_role("row", name="Mid")).to_contain_text("edited")
    press("Close")
    expect(page.get_by_text("Fovea confirmed by")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download PDF").click()
    text = PdfReader(download.value.path()).pages[0].extract_text()
    assert "Fovea confirmed by" in text
    assert "Edits to grades and cones: 1" in text

    page.get_by_text("Move the fovea").click()
    expect(page.get_by_text("Click the centre of the fovea")).to_be_visible()
    settle(page)
    click_picture(page, right_px=-40)
    expect(page.get_by_text("the windows will move away from them").first).to_be_visible()
    press("Leave it")
    assert (visit_state(actor, 1).anatomy.fovea_xy == moved_xy).all()

    import_visit(actor, write_visit(tmp_path / "later", retina, year=2025))
    page.reload()
    page.get_by_text("Follow-up →").click()
    expect(page.get_by_text("None changed beyond noise")).to_be_visible()
    expect(page.locator(".pane")).to_have_count(2)
    settle(page)
