"""Who a subject is shown as, how they are found, and what an edit leaves in the audit trail."""

from datetime import date, datetime

from aocore.io.names import Patient
from aocore.services.intake.matching import other_patient_warning, visit_for
from aocore.services.patients import records, subjects
from aocore.services.patients.search import find_subjects
from aocore.store.tables import AuditEntry, Identity, Subject
from tests.fixtures.patients import DAY, rows


def add(actor, last_name, patient_id, **more):
    identity = Identity(last_name=last_name, first_name="Fake", patient_id=patient_id, **more)
    return subjects.create_subject(actor, identity).id


def test_every_spelling_finds_a_merged_subject_whose_kept_name_shows(actor, store):
    misspelt = add(actor, "FAKEMULELR", "070")
    kept = add(actor, "FAKEMÜLLER", "007", birth_date=date(1970, 2, 3))
    add(actor, "FAKEOTHER", "008")
    with store.write() as db:
        db.get(Subject, kept).trial_id = "T-12"
    records.merge_subjects(actor, misspelt, kept)
    for text in ("muller", "MUELLER, fake", "Müll", "mulelr", "007", "s0002", "t-12", "1970-02"):
        assert find_subjects(actor, text) == {kept}
    shown = subjects.shown_identities(actor, "a test")[kept]
    assert (shown.last_name, shown.patient_id) == ("FAKEMÜLLER", "007")


def test_an_import_by_id_alone_does_not_hide_the_name(actor):
    for patient in (Patient(patient_id="007"), Patient("FAKE", "A", "007"), Patient("", "", "007")):
        visit_for(actor, patient, "OD", datetime(2024, 1, 31))
    (shown,) = subjects.shown_identities(actor, "a test").values()
    assert subjects.describe_identity(shown) == "FAKE, A · ID 007"


def test_a_researcher_cannot_search_by_name_or_patient_id(actor, actor_as):
    subject_id = add(actor, "FAKEMÜLLER", "777")
    researcher = actor_as("researcher")
    assert [find_subjects(researcher, text) for text in ("muller", "777", "S0001")] == [
        set(),
        set(),
        {subject_id},
    ]


def test_another_subjects_id_or_file_brings_a_warning(actor):
    first, second = add(actor, "FAKEA", "a7"), add(actor, "FAKEB", "b8")
    assert "S0001" in subjects.identity_warning(actor, [Identity(patient_id="A7")], second)
    assert subjects.identity_warning(actor, [Identity(patient_id="A7")], first) == ""
    assert "S0002" in other_patient_warning(actor, Patient("FAKEA", "Fake"), second)
    assert other_patient_warning(actor, Patient("FAKEA", "Fake"), first) == ""


def test_a_new_visit_has_the_age_and_an_edit_is_audited_with_both_values(actor, store):
    visit = subjects.ensure_visit(
        actor, add(actor, "FAKE", "7", birth_date=date(1970, 2, 3)), "OD", DAY
    )
    assert visit.age == 53
    subjects.set_factors(actor, visit.id, {"age": "54", "axial_length_mm": "24,1"})
    about = rows(store, AuditEntry)[-1].about
    assert about.endswith("age from 53 to 54, axial_length_mm from empty to 24.1")
