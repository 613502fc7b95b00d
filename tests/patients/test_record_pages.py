"""The forms of the Subjects and Accounts pages."""

import pytest
from streamlit.testing.v1 import AppTest

from aocore.services.auth import accounts
from aocore.services.auth.access import Role
from aocore.services.patients import subjects
from aocore.store.tables import Subject, Visit
from aocore.ui.common import session, widgets
from aocore.ui.common.navigation import PAGE_BY_NAME
from tests.fixtures.patients import DAY, add_patient, rows


@pytest.fixture
def open_page(actor, monkeypatch):
    monkeypatch.setattr(session, "actor_of", lambda _: actor)
    monkeypatch.setattr(widgets, "link_to", lambda *_, **__: None)  # Links need the shell.

    def run(name, **query):
        page = AppTest.from_file(PAGE_BY_NAME[name].path, default_timeout=90)
        page.query_params.update(query)
        return page.run()

    return run


def find(widgets, label):
    return next(widget for widget in widgets if widget.label.startswith(label))


def press(page, label):
    find(page.button, label).click().run()
    assert not page.exception


def test_factors_are_corrected_and_an_impossible_one_is_named(actor, open_page):
    visit, _ = add_patient(actor, age=40)
    page = open_page("subjects", subject=str(visit.subject_id))
    find(page.text_input, "Axial length").set_value("240")
    press(page, "Save factors")
    assert "cannot be 240" in page.error[0].value
    find(page.text_input, "Axial length").set_value("24,1")
    find(page.text_input, "Age").set_value("")
    press(page, "Save factors")
    saved = subjects.get_visit(actor, visit.id)
    assert (saved.axial_length_mm, saved.age) == (24.1, None)


def test_a_record_shows_one_patient_and_a_lost_one_shows_nobody(actor, store, open_page):
    first, _ = add_patient(actor)
    add_patient(actor, 1, ("FAKEOTHER", "Fake", "008"))
    page = open_page("subjects", visit=str(first.id))
    assert (page.title[0].value, len(page.dataframe[0].value)) == ("S0001", 1)
    find(page.text_input, "Trial ID").set_value("T-01")
    find(page.text_input, "Visit label").set_value("Month 6")
    next(button for button in page.button if button.label == "Save").click().run()
    assert (rows(store, Subject)[0].trial_id, rows(store, Visit)[0].label) == ("T-01", "Month 6")
    for query in ({"subject": "9"}, {"visit": "9"}, {"subject": "x"}):
        page = open_page("subjects", **query)
        assert (len(page.info), len(page.dataframe)) == (1, 0)


def test_a_sitting_is_assigned_and_its_new_subject_merged(actor, store, open_page):
    known, _ = add_patient(actor)
    sitting = subjects.add_visit(actor, None, "OS", DAY)
    page = open_page("subjects", visit=str(sitting.id))
    find(page.selectbox, "It belongs to").select_index(0).run()
    press(page, "Move the visit")
    press(page, "Confirm")
    assert [visit.subject_id for visit in rows(store, Visit)] == [1, 2]
    find(page.selectbox, "This subject is the same").select(known.subject_id).run()
    press(page, "Merge the subjects")
    press(page, "Confirm")
    assert [visit.subject_id for visit in rows(store, Visit)] == [1, 1]


def test_a_subject_without_visits_is_erased_only_on_typing_its_code(actor, store, open_page):
    subjects.create_subject(actor)
    page = open_page("subjects", subject="1")
    find(page.selectbox, "What to erase").select_index(0).run()
    press(page, "Erase for good")
    for typed, left in (("S0002", 1), ("S0001", 0)):
        find(page.text_input, "Type S0001").set_value(typed)
        press(page, "Confirm")
        assert len(rows(store, Subject)) == left


def test_an_account_is_added_given_a_role_and_removed(actor, open_page):
    accounts.add_account(actor, "FAKE admin", Role.ADMINISTRATOR, "a fake password")
    page = open_page("accounts")
    find(page.text_input, "Name").set_value("FAKE new")
    for label in ("Password", "Password again"):
        find(page.text_input, label).set_value("a fake password")
    press(page, "Add the account")
    find(page.selectbox, "Account").select("FAKE new").run()
    find(page.selectbox, "New role").select("researcher").run()
    press(page, "Change role")
    press(page, "Confirm")
    assert accounts.list_accounts(actor)["FAKE new"] is Role.RESEARCHER
    press(page, "Remove the account")
    press(page, "Confirm")
    assert list(accounts.list_accounts(actor)) == ["FAKE admin"]
