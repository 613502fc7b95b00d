"""Every role against every service call."""

import ast
import importlib
import inspect
import pkgutil
from dataclasses import replace

import pytest

from aocore import services
from aocore.errors import InputError, NotAllowedError
from aocore.services.auth import accounts, audit
from aocore.services.auth.access import SERVICES, Permission, Role
from aocore.services.jobs import job_queue
from aocore.services.patients import subjects
from aocore.settings import BUNDLE_DIR
from aocore.store.tables import AuditEntry, Subject
from tests.fixtures.patients import add_patient, planted_in, rows

MODULES = [
    importlib.import_module(module.name)
    for module in pkgutil.walk_packages(services.__path__, f"{services.__name__}.")
]
# Written out apart from the product's own table: Administrator, Clinician, Researcher, Grader.
ALLOWED = {
    "ACRG": "GRADE",
    "ACR": "VIEW_RESULTS ANALYSE IMPORT EDIT_FACTORS EDIT_VISIT EXPORT MANAGE_STUDIES ADJUDICATE",
    "AC": "VIEW_IDENTITY OPERATE CORRECT_RECORDS",
    "AR": "ADAPT",
    "A": "CONFIGURE ERASE MANAGE_ACCOUNTS VIEW_AUDIT",
}
ROLES_OF = {Permission[name]: roles for roles, names in ALLOWED.items() for name in names.split()}
# These concern only the caller's own login.
OWN_LOGIN = {accounts.keep_signed_in, accounts.sign_out, accounts.change_own_password}


def is_refused(service, actor):
    """The check comes first, so an allowed call gets as far as this unknown argument."""
    with pytest.raises((NotAllowedError, TypeError)) as error:
        service(actor, no_such_argument=None)
    return error.type is NotAllowedError


@pytest.mark.parametrize("role", Role)
def test_each_role_gets_exactly_its_services(actor_as, role):
    refused = {service for service in SERVICES if is_refused(service, actor_as(role))}
    assert refused == {s for s, needs in SERVICES.items() if role.name[0] not in ROLES_OF[needs]}
    assert set(SERVICES.values()) == set(Permission)


def test_a_grader_reaches_their_own_queue_and_nothing_else():
    theirs = {service.__name__ for service, needs in SERVICES.items() if needs is Permission.GRADE}
    assert theirs == {"my_studies", "my_deck", "save_grades"}


def test_a_removed_account_and_a_local_profile_lose_every_service(actor, store):
    profile = accounts.browser_actor(store, "", "FAKE profile")
    for name in ("FAKE first", "FAKE second"):
        accounts.add_account(actor, name, Role.ADMINISTRATOR, "a fake password")
    token = accounts.sign_in(store, "FAKE second", "a fake password", "127.0.0.1")
    second = accounts.browser_actor(store, token, "")
    assert not is_refused(subjects.list_visits, second)
    accounts.remove_account(actor, "FAKE second")
    assert all(is_refused(service, who) for service in SERVICES for who in (profile, second))


def test_pages_call_nothing_with_an_actor_that_skips_the_check():
    used = {
        getattr(node, "attr", None) or getattr(node, "id", None)
        for folder in ("pages", "aocore/ui")
        for path in (BUNDLE_DIR / folder).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
    }
    unguarded = {
        function
        for module in MODULES
        for name, function in inspect.getmembers(module, inspect.isfunction)
        if name in used and function not in SERVICES and function.__module__ == module.__name__
        # One that takes a `call` needs a transaction, which only a service can open.
        if name[0] != "_" and next(iter(inspect.signature(function).parameters), "") == "actor"
    }
    assert unguarded == OWN_LOGIN


def test_workers_know_every_module_that_declares_work():
    modules = {task.__module__ for task in (*job_queue._NAME_AND_TITLE, *job_queue._BACKGROUND)}
    assert {name for name in modules if name.startswith("aocore.")} == set(
        job_queue.DECLARING_MODULES
    )


def test_a_refused_change_leaves_neither_data_nor_an_audit_entry(actor, store):
    visit, _ = add_patient(actor, age=40)
    entries = len(rows(store, AuditEntry))
    with pytest.raises(InputError):
        subjects.set_factors(actor, visit.id, {"age": 50, "axial_length_mm": 240})
    assert subjects.get_visit(actor, visit.id).age == 40
    assert len(rows(store, AuditEntry)) == entries


def test_a_study_code_finds_what_was_done_to_its_visits(actor):
    add_patient(actor, age=40)
    add_patient(actor, seed=1, age=50)
    found = audit.audit_entries(actor, "s0002 FACTORS", since=None, limit=10)
    assert found[["action", "about"]].to_numpy().tolist() == [
        ["set patient factors", "visit 2 (S0002): age from empty to 50"]
    ]


def test_seeing_an_identity_is_recorded_once_a_look_and_without_the_name(actor, store):
    add_patient(actor)
    for viewer in (actor, actor, replace(actor, name="FAKE other")):
        subjects.list_identities(viewer, "Subjects", rows(store, Subject)[0].id)
    entries = rows(store, AuditEntry)
    assert [(e.actor, e.about) for e in entries if e.action == "viewed identities"] == [
        (actor.name, "S0001 on Subjects"),
        ("FAKE other", "S0001 on Subjects"),
    ]
    assert not planted_in(" ".join(entry.about for entry in entries))


@pytest.mark.parametrize(
    ("search", "expected"),
    [
        ("visit 1", ["visit 1: image 12"]),
        ("IMAGE  1 visit", ["visit 12: image 1"]),
        ("S1000", []),
        ("müller", ["FAKE MÜLLER"]),
    ],
)
def test_a_search_matches_whole_numbers_and_any_case(actor, search, expected):
    for about in ("visit 1: image 12", "visit 12: image 1", "S10001", "FAKE MÜLLER"):
        actor.record("did something", about)
    assert audit.audit_entries(actor, search, since=None, limit=10)["about"].tolist() == expected
