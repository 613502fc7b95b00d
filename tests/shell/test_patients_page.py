"""The page that the dashboard opens on, and the way from there to every other."""

import datetime as dt

import pandas as pd
from playwright.sync_api import expect

from aocore.services.jobs.workers import drain
from aocore.services.patients import subjects
from aocore.services.patients.worklist import Need, worklist
from aocore.ui.common.navigation import steps_by_section
from tests.fixtures.browser import settle
from tests.fixtures.patients import DAY, add_patient


def test_the_worklist_names_each_patients_most_pressing_need(actor):
    assert worklist(actor).empty
    needy, _ = add_patient(actor)
    later = subjects.ensure_visit(actor, needy.subject_id, "OD", DAY + dt.timedelta(days=365))
    subjects.ensure_visit(actor, needy.subject_id, "OS", later.date)
    sitting = subjects.add_visit(actor, None, "OS", DAY + dt.timedelta(days=1))
    unseen = subjects.create_subject(actor)

    first, second, third = worklist(actor).itertuples()
    assert (first.subject_id, first.date, first.visits) == (needy.subject_id, later.date, 2)
    assert (first.need, first.need_visit_id) == (Need.AXIAL_LENGTH, needy.id)
    assert (second.visit_id, second.need) == (sitting.id, Need.PATIENT)
    assert (third.subject_id, third.visits) == (unseen.id, 0)
    assert pd.isna(third.need)

    subjects.set_factors(actor, needy.id, {"axial_length_mm": 24})
    assert pd.isna(worklist(actor).need[0])


def test_the_sidebar_has_at_most_eight_entries(actor):
    assert len(steps_by_section(actor)) <= 8


def test_from_an_empty_store_to_a_patients_visit_and_back(actor, store, browse):
    page = browse()
    expect(page).to_have_title("Patients")
    expect(page.get_by_role("button", name="Start the demo")).to_be_visible()
    expect(page.get_by_role("link", name="Import a folder")).to_be_visible()

    visit, _ = add_patient(actor, names=("FÄKEMÜLLER", "Fake", "007"))
    add_patient(actor, seed=1, names=("FAKEOTHER", "Fake", "008"))
    drain(store, workers=0)
    page.reload()
    expect(page.get_by_text("FAKEOTHER")).to_be_visible()
    page.get_by_label("Search").fill("muller")
    expect(page.get_by_text("FAKEOTHER")).to_have_count(0)
    settle(page)
    assert "muller" not in page.url
    page.get_by_role("link", name=f"{DAY}").click()
    expect(page).to_have_title("Visit")
    settle(page)
    assert f"visit={visit.id}" in page.url
    page.go_back()
    expect(page).to_have_title("Patients")

    page.goto("/visit?visit=999")
    expect(page.get_by_text("That visit is no longer here")).to_be_visible()
    settle(page)
    assert "S000" not in page.get_by_test_id("stMain").inner_text()
    assert page.url.endswith("visit=999")
