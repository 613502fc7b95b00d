"""A walk through every page as every role, with names and markup planted in the store."""

from playwright.sync_api import expect

from aocore.services.auth import accounts
from aocore.services.auth.access import Role
from aocore.services.jobs.workers import drain
from aocore.store.tables import Subject
from aocore.ui.common.navigation import pages_for, steps_by_section
from tests.fixtures.browser import go_to, settle
from tests.fixtures.grading import add_visits, start_study
from tests.fixtures.patients import PLANTED, add_patient, planted_in, rows, tile_png

PASSWORD = "a fake password"
MARKUP = "**Zq** <i>Zq</i> ![](/Zq) :red[Zq] :smile: $Zq$ `Zq` www.zq.test -> a@zq.test &amp;"
ACCOUNTS = {role: f"FAKE {role}" for role in Role} | {Role.ADMINISTRATOR: "**Zq** <i>Zq</i> FAKE"}


def sign_in(browse, role, path=""):
    """The page, and everything that the server has sent it over the WebSocket."""
    page, received = browse(path), []
    page.on("websocket", lambda socket: socket.on("framereceived", lambda f: received.append(f)))
    page.get_by_label("Name").fill(ACCOUNTS[role])
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    settle(page)
    return page, received


def open_page(page, title):
    step = page.locator(".st-key-steps").get_by_role("link", name=title, exact=True)
    if step.count():  # This spares a run of the section's first page.
        step.click()
        expect(page).to_have_title(title)
        settle(page)
    else:
        go_to(page, title)
    assert page.get_by_text("Zq", exact=True).count() == 0, f"{title} rendered markup"
    assert page.locator("a[href*='zq.test'], img[src*=Zq], .katex").count() == 0
    assert page.get_by_text("may not").count() == 0, f"{title} asks for more than it is listed with"


def walk(page, actor):
    sections = list(steps_by_section(actor))
    if len(sections) == 1:  # One page needs no menu.
        expect(page).to_have_title("Grade")
        expect(page.get_by_test_id("stSidebarNavLink")).to_have_count(0)
        return
    expect(page.get_by_test_id("stSidebarNavLink")).to_have_text(sections)
    for listed in pages_for(actor):
        open_page(page, listed.title)


def test_a_full_walk_shows_each_role_its_own_and_leaks_no_name(
    actor, actor_as, store, browse, server
):
    for role, name in ACCOUNTS.items():
        accounts.add_account(actor, name, role, PASSWORD)
    start_study(actor, add_visits(actor, 1, 4), ["FAKE grader"], name=MARKUP[:60])
    names = (PLANTED[0], f"{PLANTED[1]} {MARKUP}", PLANTED[2])
    visit, _ = add_patient(actor, names=names, group=MARKUP, axial_length_mm=23)
    drain(store, workers=0)

    page, received = sign_in(browse, Role.ADMINISTRATOR, f"subjects?visit={visit.id}")
    expect(page.get_by_text(f"{PLANTED[0]}, {names[1]} · ID").last).to_be_visible()
    expect(page.get_by_text(ACCOUNTS[Role.ADMINISTRATOR])).to_be_visible()
    assert planted_in(b"".join(received))
    open_page(page, "Analyse")
    shot = f"OD_20240131093000_X4.0T_Y0.0_Z30.0_{'_'.join(PLANTED)}.png"
    files = {shot: tile_png(1), "**Zq** <i>Zq :smile:.png": b""}
    page.locator("input[type=file]").set_input_files(
        [{"name": name, "mimeType": "image/png", "buffer": data} for name, data in files.items()]
    )
    expect(page.get_by_text("**Zq** <i>Zq :smile:: The file is empty")).to_be_visible()
    page.get_by_label("Scale (µm per pixel)", exact=True).fill("0.77")
    page.keyboard.press("Enter")
    expect(page.locator(".pane")).to_have_count(2)
    walk(page, actor)

    for role in (Role.CLINICIAN, Role.RESEARCHER, Role.GRADER):
        theirs, received = sign_in(browse, role, "audit")
        walk(theirs, actor_as(role))
        assert bool(planted_in(b"".join(received))) is (role is Role.CLINICIAN)
        accounts.remove_account(actor, ACCOUNTS[role])
        if role is Role.GRADER:
            expect(theirs.get_by_role("heading", name="Sign in")).to_be_visible()
        theirs.context.close()

    stored_names = " ".join(path.name for path in store.folder.rglob("*"))
    assert not planted_in(" ".join([server.log, stored_names, *browse.urls]))
    assert not [url for url in browse.urls if "Zq" in url]
    assert "Traceback" not in server.log

    page.goto(f"/subjects?visit={visit.id}")
    page.get_by_role("tab", name="Identity").click()
    page.get_by_label("First name").fill(PLANTED[1])
    page.get_by_role("button", name="Save identity").click()
    expect(page.get_by_text(f"{PLANTED[0]}, {PLANTED[1]} · ID").last).to_be_visible()
    settle(page)
    page.get_by_role("tab", name="Erase").click()
    page.get_by_role("combobox", name="What to erase").click()
    page.get_by_role("option", name="Subject S0002").click()
    settle(page)
    page.get_by_role("button", name="Erase for good").click()
    page.get_by_label("Type S0002 to confirm").fill("s0002")
    page.get_by_role("button", name="Confirm").dblclick()
    expect(page.get_by_text("Erased: Subject S0002")).to_be_visible()
    assert [subject.code for subject in rows(store, Subject)] == ["S0001"]
    assert not any(planted_in(path.read_bytes()) for path in store.folder.glob("*.sqlite*"))
