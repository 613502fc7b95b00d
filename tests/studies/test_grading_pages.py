import json
import re
from base64 import b64decode

from playwright.sync_api import expect
from sqlalchemy import select

from aocore.services.studies.agreement import study_agreement
from aocore.store.grading_tables import Grade, GradingAssignment, WindowPicture
from tests.fixtures.browser import settle
from tests.fixtures.grading import GRADERS, add_visits, start_study

LOOK_MS = 270  # Longer than a double press.
# Window by window: what Ann, Bo and Cy answer, then what they settle on.
ANSWERS = {1: "1111", 2: "2222", 3: "3333", 4: "3333", 5: "3322", 6: "2333"}


def shown_window(page, store):
    """Recognise the window by its pixels, as a grader would."""
    png = b64decode(page.locator(".frame img").get_attribute("src").partition(",")[2])
    with store.read() as db:
        return db.scalars(select(WindowPicture.window_id).filter_by(png=png)).one()


def saved(page, count):
    expect(page.locator(".count")).to_have_text(count)
    expect(page.locator(".saving")).to_have_text("All saved")


def start_grading(browse, name):
    page = browse("grade", name)
    page.get_by_role("button", name="Start grading").click()
    expect(page.locator(".frame img")).to_be_visible()
    page.wait_for_timeout(LOOK_MS)
    return page


def test_three_graders_disagree_adjudicate_and_get_their_matrices(actor, store, browse):
    study_id = start_study(actor, add_visits(actor, 2, 3))
    pages = [start_grading(browse, name) for name in GRADERS]
    for _ in ANSWERS:
        for index, page in enumerate(pages):
            page.keyboard.press(ANSWERS[shown_window(page, store)][index])
        pages[0].wait_for_timeout(LOOK_MS)
    for page in pages:
        saved(page, "6 of 6 done")

    chair = pages[0]
    chair.get_by_role("link", name="Next, when all have finished").click()
    expect(chair.get_by_role("button", name="Cones visible")).to_contain_text("FAKE Ann, FAKE Bo")
    for _ in range(2):
        chair.wait_for_timeout(LOOK_MS)
        chair.keyboard.press(ANSWERS[shown_window(chair, store)][3])
    saved(chair, "2 of 2 done")

    expected = {
        "FAKE Ann": [[1, 0, 0], [0, 1, 1], [0, 1, 2]],
        "FAKE Bo": [[1, 0, 0], [0, 1, 1], [0, 0, 3]],
        "FAKE Cy": [[1, 0, 0], [0, 2, 0], [0, 0, 3]],
    }
    matrices = study_agreement(actor, study_id).matrices
    assert {name: matrices[name].tolist() for name in GRADERS} == expected
    chair.get_by_role("link", name="Next: see the agreement").click()
    people = chair.get_by_test_id("stPlotlyChart").first
    expect(people).to_contain_text("FAKE Ann67%")
    settle(chair)
    drawn = people.locator(".js-plotly-plot").evaluate(
        "plot => plot._fullData.map(trace => Array.from(trace.text, row => [...row]))"
    )
    assert drawn == list(expected.values())
    start_a_study_from_a_sheet(chair)


def start_a_study_from_a_sheet(page):
    page.get_by_role("link", name="Studies").click()
    page.get_by_text("Start a study").click()
    page.get_by_role("textbox", name="Name").fill("**FAKE** <b>study</b>")
    page.keyboard.press("Enter")
    settle(page)
    page.get_by_role("button", name="Start the study").click()
    expect(page.get_by_role("button", name="Download the pictures")).to_be_enabled()
    sheet = b"patient_id,eye,date,locus,position,grader,grade\n000,R,2024-01-31,10I,BR,*Di*,3\n"
    upload = {"name": "grades.csv", "mimeType": "text/csv", "buffer": sheet}
    page.locator("input[type=file]").set_input_files(upload)
    page.get_by_role("button", name="Import grades").dblclick()
    expect(page.get_by_text("Imported 1 grade.")).to_be_visible()
    expect(page.get_by_text("*Di*: 1 of 6")).to_be_visible()


def test_fast_doubled_and_unsent_presses_land_on_the_window_shown(actor, store, server, browse):
    start_study(actor, add_visits(actor, 1, 30), GRADERS[:1])
    page = start_grading(browse, GRADERS[0])
    meant = {}

    def press(key):
        page.wait_for_timeout(100)  # No key below follows itself, so this is no double press.
        if key != "u":
            meant[shown_window(page, store)] = int(key)
        page.keyboard.press(key)

    # Within one task, so that a busy machine cannot stretch the gap between the presses.
    meant[shown_window(page, store)] = 2
    page.evaluate(
        """async () => {
            const press = (init) => document.dispatchEvent(new KeyboardEvent('keydown', init));
            for (const key of '223') press({key});
            await new Promise((resume) => setTimeout(resume, 400));
            press({key: '3', repeat: true});
        }"""
    )
    saved(page, "1 of 30 done")
    expect(page.get_by_text("Double press ignored")).to_be_visible()

    for key in "123" * 6:
        press(key)
    press("u")
    assert shown_window(page, store) == list(meant)[-1]
    press("1")
    saved(page, "19 of 30 done")

    # Grades given while the server is down are sent from the next tab.
    server.stop()
    for key in "232":
        press(key)
    expect(page.locator(".saving")).to_have_text("Saving…")
    next_window = shown_window(page, store)
    context = page.context
    page.close()
    server.start()
    page = context.new_page()
    frames = []
    page.on("websocket", lambda socket: socket.on("framereceived", lambda f: frames.append(f)))
    page.goto("/grade")
    saved(page, "22 of 30 done")
    assert shown_window(page, store) == next_window
    with store.read() as db:
        standing = select(GradingAssignment.window_id, GradingAssignment.category).where(
            GradingAssignment.category.is_not(None)
        )
        assert dict(db.execute(standing).all()) == meant
        assert len(db.scalars(select(Grade)).all()) == 22 + 2  # With the undone one and its undo.

    # What reached the browser: the pad's data, whole, and no word of the subject anywhere.
    received = b"".join(frames).decode("latin-1")
    assert not re.search(r"FAKELAST|S0001|healthy|inferior|2024-01-31", received)
    data, _ = json.JSONDecoder().raw_decode(received, received.rindex('{"queue"'))
    assert set(data) == {"queue", "cards", "done", "total", "received", "finished"}
    assert all(set(card) == {"token", "picture", "category", "votes"} for card in data["cards"])
    assert not any(card["votes"] for card in data["cards"])
