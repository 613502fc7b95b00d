from playwright.sync_api import expect

from aocore.services.patients.study_data import own_values
from aocore.services.patients.subjects import list_visits
from tests.fixtures.browser import settle
from tests.intake.importing import noise, shot

SHEET = "Pat-Nr;Auge;Achslänge;VA;Zentrum\n007;R;23,1;0,8;Nord\nP02;R;25,2;0,5;Süd\n"


def test_a_messy_folder_with_a_sheet_to_explain_and_then_a_correction(
    browse, server, actor, tmp_path
):
    export = tmp_path / "FAKEFOLDER"
    files = {
        shot("FAKEA_One_007"): noise(0),
        shot("FAKEA_One_007 - Kopie"): noise(0),
        shot("FAKEA_One_007", "OS", "20240131094000"): noise(1)[:900],
        f"P01/{shot(time='20240131110000')}": noise(2),
        f"P02/{shot(time='20240131111200')}": noise(3),
        "P02/[scan](x).png": noise(4),
        "Thumbs.db": b"x",
    }
    for name, data in files.items():
        (export / name).parent.mkdir(parents=True, exist_ok=True)
        (export / name).write_bytes(data)
    page = browse("import")

    def see(text):
        expect(page.get_by_text(text).first).to_be_visible()
        settle(page)

    def type_in(label, text):
        page.get_by_label(label, exact=True).fill(text)
        page.keyboard.press("Enter")
        settle(page)

    def choose(label, option):
        page.get_by_role("combobox", name=label).click()
        page.keyboard.type(option[:8])
        page.get_by_role("option", name=option, exact=True).click()
        settle(page)

    def upload(label, files):
        uploader = page.get_by_test_id("stFileUploader").filter(has_text=label)
        uploader.locator("input").set_input_files(files)

    def start():
        page.get_by_role("button", name="Import", exact=True).click()

    type_in("The camera's export folder", str(tmp_path / "missing"))
    see("The folder cannot be read")
    type_in("The camera's export folder", str(export))
    page.get_by_text("Images without a camera name: 1").click()
    type_in("µm per pixel", "0,7726")
    page.get_by_text("Images without a camera name: 1").click()
    counts = "Files: 7. New images: 3. Copies: 1. Left out: 1. Cannot be used: 1. Other files: 1."
    see(f"{counts} They belong to 3 visits of 1 subject.")
    see("P02/[scan](x).png")
    choose("Are their folders named by patient ID?", "Yes: P01, P02")
    see("3 visits of 3 subjects")

    upload("each eye", {"name": "s.csv", "mimeType": "text/csv", "buffer": SHEET.encode("cp1252")})
    see("no column named patient_id")
    for heading, meaning in (("Auge", "Eye"), ("Pat-Nr", "Patient ID")):
        choose("Explain a column", heading)
        choose("It holds", meaning)
    see("A question about the subject sheet")
    page.get_by_text("Decimal acuity", exact=True).click()
    see("Kept as your own: Achslänge, Zentrum.")
    page.get_by_role("tab", name="Subject sheet").click()
    choose("Explain a column", "Achslänge")
    choose("It holds", "Axial length (mm)")
    see("Kept as your own: Zentrum.")
    start()
    see("You can close this tab")
    page.close()

    page = browse("import")
    see(f"{counts} They belong to 3 visits of 3 subjects.")
    see("Open the visit")
    visits = list_visits(actor).sort_index().fillna(0)
    assert visits.axial_length_mm.tolist() == [23.1, 0, 25.2]
    assert visits.acuity_letters.tolist() == [80, 0, 70]
    assert own_values(actor, 3, 3) == {"Zentrum": "Süd"}

    corrected = tmp_path / "corrected" / "FAKEC_Three_19700203_F"
    corrected.mkdir(parents=True)
    (corrected / shot("FAKEC_Three_009")).write_bytes(noise(0))
    page.get_by_text("Upload a folder").click()
    upload("Images and videos", corrected.parent)
    see("This file names another patient.")
    page.get_by_text("Move the stored images").click()
    see("Moved: 1.")
    start()
    see("Last import. Files: 1. Moved: 1.")
    page.goto("/subjects?subject=4")
    see("FAKEC, Three · ID 009 · born 1970-02-03")
    expect(page.get_by_role("textbox", name="Age")).to_have_value("53")
    assert "FAKE" not in server.log + str(browse.urls) + str(list(actor.store.folder.rglob("*")))
