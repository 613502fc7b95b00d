import pytest
from argon2 import PasswordHasher, profiles
from sqlalchemy import update
from typer.testing import CliRunner

from aocore.cli import build_app
from aocore.errors import InputError, NotAllowedError
from aocore.services.auth import accounts
from aocore.services.auth.access import IDLE_LIMIT, Role
from aocore.store.tables import Account, AuditEntry, Login, utc_now
from tests.fixtures.patients import rows

PASSWORD = "a fake password"
HERE = "127.0.0.1"


@pytest.fixture
def admin(actor, monkeypatch):
    monkeypatch.setattr(accounts, "_HASHER", PasswordHasher.from_parameters(profiles.CHEAPEST))
    accounts.add_account(actor, "FAKE admin", Role.ADMINISTRATOR, PASSWORD)
    return "FAKE admin"


def test_the_command_adds_an_account_with_an_argon2_hash(store):
    def users(*arguments, typed=""):
        return CliRunner().invoke(build_app(), ["users", *arguments], typed, catch_exceptions=False)

    assert "no accounts" in users("list").output
    added = users("add", "FAKE admin", "--role", "administrator", typed=f"{PASSWORD}\n" * 2)
    assert PASSWORD not in added.output
    assert users("list").output == "FAKE admin\tadministrator\n"
    assert rows(store, Account)[0].password_hash.startswith("$argon2id$")
    assert accounts.browser_actor(store, "", "anyone") is None


@pytest.mark.parametrize(
    ("name", "password", "cause"),
    [("fake ADMIN", PASSWORD, "in use"), (" ", PASSWORD, "1 to 40"), ("FAKE b", "short", "12")],
)
def test_bad_accounts_are_refused(actor, admin, name, password, cause):
    with pytest.raises(InputError, match=cause):
        accounts.add_account(actor, name, Role.GRADER, password)


def test_there_is_always_an_administrator(actor, request):
    with pytest.raises(InputError, match="first account"):
        accounts.add_account(actor, "FAKE grader", Role.GRADER, PASSWORD)
    admin = request.getfixturevalue("admin")
    with pytest.raises(InputError, match="only administrator"):
        accounts.remove_account(actor, admin)
    with pytest.raises(InputError, match="only administrator"):
        accounts.set_role(actor, admin, Role.GRADER)
    assert accounts.list_accounts(actor) == {admin: Role.ADMINISTRATOR}


@pytest.mark.parametrize("name", ["FAKE admin", "FAKE nobody"])
def test_failed_logins_are_slowed_whether_or_not_the_name_exists(store, admin, monkeypatch, name):
    now = [0.0]
    monkeypatch.setattr(accounts.time, "monotonic", lambda: now[0])
    for wait_s in (0, 0, 2, 4, 8):
        with pytest.raises(NotAllowedError, match="is wrong"):
            accounts.sign_in(store, name, "a wrong guess", HERE)
        if wait_s:
            with pytest.raises(NotAllowedError, match=f"Wait {wait_s} seconds"):
                accounts.sign_in(store, name.upper(), PASSWORD, HERE)
        now[0] += wait_s
    assert accounts.sign_in(store, admin, PASSWORD, HERE)
    assert "FAKE nobody" not in [entry.actor for entry in rows(store, AuditEntry)]


def test_one_address_cannot_try_name_after_name(store, admin):
    for number in range(10):
        with pytest.raises(NotAllowedError, match="is wrong"):
            accounts.sign_in(store, f"FAKE {number}", "a wrong guess", HERE)
    with pytest.raises(NotAllowedError, match="Wait"):
        accounts.sign_in(store, "FAKE next", "a wrong guess", HERE)


def test_an_idle_login_expires_and_cannot_be_revived(store, admin):
    token = accounts.sign_in(store, admin, PASSWORD, HERE)
    actor = accounts.browser_actor(store, token, "")
    assert token not in rows(store, Login)[0].token_sha256
    for idle, survives in ((0.99 * IDLE_LIMIT, True), (1.01 * IDLE_LIMIT, False)):
        with store.write() as db:
            db.execute(update(Login).values(active_at=utc_now() - idle))
        accounts.keep_signed_in(actor)
        assert actor.is_signed_in() is survives
        assert (utc_now() - rows(store, Login)[0].active_at < IDLE_LIMIT / 2) is survives


def test_a_new_password_or_role_ends_earlier_logins(actor, store, admin):
    accounts.add_account(actor, "FAKE grader", Role.GRADER, PASSWORD)
    first = accounts.sign_in(store, "FAKE grader", PASSWORD, HERE)
    grader = accounts.browser_actor(store, first, "")
    with pytest.raises(NotAllowedError, match="is wrong"):
        accounts.change_own_password(grader, "a wrong guess", "another fake one", HERE)
    with pytest.raises(InputError, match="12"):
        accounts.change_own_password(grader, PASSWORD, "short", HERE)
    second = accounts.change_own_password(grader, PASSWORD, "another fake one", HERE)
    assert [entry.action for entry in rows(store, AuditEntry) if entry.actor == grader.name] == [
        "signed in",
        "failed to change their password",
        "changed their password",
    ]
    assert accounts.browser_actor(store, first, "") is None
    assert accounts.browser_actor(store, second, "").role is Role.GRADER
    accounts.set_role(actor, "FAKE grader", Role.RESEARCHER)
    assert accounts.browser_actor(store, second, "") is None


def test_the_commands_say_when_they_are_on_the_wrong_data_folder(tmp_path, monkeypatch):
    folder = tmp_path / "mistyped"
    monkeypatch.setenv("AOCORE_DATA", str(folder))
    listed = CliRunner().invoke(build_app(), ["users", "list"])
    assert f"no aocore data in {folder}" in listed.output
    given_up = CliRunner().invoke(build_app(), ["users", "add", "FAKE", "--role=administrator"], "")
    assert f"no aocore data in {folder}, so this starts a new, empty" in given_up.output
    assert not folder.exists()
