import numpy as np
from playwright.sync_api import expect

from aocore.io.images import png_bytes
from aocore.services.patients.subjects import list_visits
from benchmarks.import_kills import write_export
from tests.fixtures.browser import settle


def test_a_folder_and_its_sheet_and_then_an_upload(browse, server, actor, tmp_path):
    export = tmp_path / "FAKEFOLDER"
    write_export(export, np.random.default_rng(0))
    (export / "OS_20240131130000_X4.0N_Y0.0_Z30.0_FAKEA_One_007.png").write_bytes(b"")
    page = browse("import")

    def type_in(label, text):
        page.get_by_label(label, exact=True).fill(text)
        page.keyboard.press("Enter")
        settle(page)

    def upload(label, files):
        page.get_by_test_id("stFileUploader").filter(has_text=label).locator(
            "input"
        ).set_input_files(files)

    def start():
        settle(page)
        page.get_by_role("button", name="Import", exact=True).click()

    type_in("The camera's export folder", str(tmp_path / "missing"))
    expect(page.get_by_text("The folder cannot be read")).to_be_visible()
    type_in("The camera's export folder", str(export))
    expect(page.get_by_text("Found 7 images in 4 visits of 2 subjects")).to_be_visible()
    page.get_by_text("Advanced").click()
    type_in("µm per pixel", "0.7726")
    upload("each eye", export / "subjects.csv")
    expect(page.get_by_text("match a visit: 2 of 2")).to_be_visible()
    start()
    expect(page.get_by_text("You can close this tab")).to_be_visible()
    page.close()

    page = browse("import")
    expect(page.get_by_text("Images added: 6.")).to_be_visible()
    expect(page.get_by_text("The file is empty.")).to_be_visible()
    expect(page.get_by_text("Open the visit")).to_be_visible()
    assert sorted(list_visits(actor).axial_length_mm.dropna()) == [23, 25]

    crops = tmp_path / "crops" / "FAKEC_Three_19700203_F"
    crops.mkdir(parents=True)
    crop = np.random.default_rng(0).integers(1, 255, (65, 65), np.uint8)
    (crops / "[FAKEC](x).png").write_bytes(png_bytes(crop))
    page.get_by_text("Upload a folder").click()
    upload("Images and videos", crops.parent)
    expect(page.get_by_text("1 image without a camera name will be left out")).to_be_visible()
    sheet = b"file;patient_id;eye;date;x;um_per_px\n[FAKEC](x);009;L;31.01.2024;3T;0,7726"
    upload("each file", {"name": "images.csv", "mimeType": "text/csv", "buffer": sheet})
    expect(page.get_by_text("Found 1 image in 1 visit of 1 subject")).to_be_visible()
    start()
    expect(page.get_by_text("Images added: 1.")).to_be_visible()
    assert list_visits(actor).age.max() == 53  # From the uploaded folder's name.
    assert "FAKE" not in server.log + str(browse.urls) + str(list(actor.store.folder.rglob("*")))
