from playwright.sync_api import expect
from streamlit.testing.v1 import AppTest

from aocore.services.jobs.workers import drain
from aocore.services.patients.study_data import own_values
from aocore.services.patients.subjects import list_visits
from aocore.ui.common import session
from aocore.ui.common.navigation import PAGE_BY_NAME
from aocore.ui.intake import import_account_view
from tests.fixtures.browser import settle
from tests.intake.importing import imported, noise, request, shot

SHEET = "Pat-Nr;Auge;Achslänge;VA;Zentrum\n007;R;23,1;0,8;Nord\nP02;R;25,2;0,5;Süd\n"


def test_a_messy_folder_with_a_sheet_to_explain(browse, server, actor, tmp_path):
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
    visits = list_visits(actor).sort_index().fillna(0)
    assert visits.axial_length_mm.tolist() == [23.1, 0, 25.2]
    assert visits.acuity_letters.tolist() == [80, 0, 70]
    assert own_values(actor, 3, 3) == {"Zentrum": "Süd"}
    assert "FAKE" not in server.log + str(browse.urls) + str(list(actor.store.folder.rglob("*")))


def test_a_corrected_name_is_offered_as_a_move(actor, store, tmp_path, monkeypatch):
    monkeypatch.setattr(session, "actor_of", lambda _: actor)
    monkeypatch.setattr(import_account_view, "link_to", lambda *_, **__: None)  # Needs the shell.
    imported(actor, request(shot("FAKEA_One_007")))
    (folder := tmp_path / "corrected").mkdir()
    (folder / shot("FAKEC_Three_009")).write_bytes(noise(0))
    page = AppTest.from_file(PAGE_BY_NAME["import_"].path, default_timeout=90).run()
    page.text_input[0].set_value(str(tmp_path / "missing")).run()
    assert "The folder cannot be read" in page.error[0].value
    page.text_input[0].set_value(str(folder)).run()
    assert "This file names another patient" in page.warning[0].value
    assert page.button[0].disabled
    page.checkbox[0].check().run()
    page.button[0].click().run()
    drain(store, workers=0)
    page.run()
    assert any("Last import" in text.value and "Moved" in text.value for text in page.markdown)
    assert list_visits(actor).code.tolist() == ["S0002"]
