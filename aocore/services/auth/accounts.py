"""Accounts, and signing in and out."""

import hashlib
import math
import secrets
import threading
import time
from collections import OrderedDict
from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from aocore.errors import InputError, NotAllowedError
from aocore.services.auth.access import (
    IDLE_LIMIT,
    Actor,
    Call,
    Permission,
    Role,
    account_of_login,
    has_accounts,
    reads,
    writes,
)
from aocore.store.database import Store
from aocore.store.erasure import note_removals
from aocore.store.site import get_setting, put_setting
from aocore.store.tables import Account, Login, utc_now
from aocore.store.upkeep_tables import RemovalKind

SHORTEST_PASSWORD = 12
LONGEST_NAME = 40
DEFAULT_PROFILE = "Local user"
_PROFILES = "profiles"
_HASHER = PasswordHasher()


class Throttle:
    """Past a few free failures, each one doubles the wait before the next try."""

    LONGEST_WAIT_S = 300
    _REMEMBERED = 10_000

    def __init__(self, free_failures: int) -> None:
        self._free_failures = free_failures
        self._failures: OrderedDict[object, tuple[int, float]] = OrderedDict()

    def wait_s(self, key: object) -> float:
        count, failed_at = self._failures.get(key, (0, 0.0))
        if count < self._free_failures:
            return 0.0
        wait_s = min(2 ** (count - self._free_failures + 1), self.LONGEST_WAIT_S)
        return max(0.0, failed_at + wait_s - time.monotonic())

    def fail(self, key: object) -> None:
        count, _ = self._failures.pop(key, (0, 0.0))
        self._failures[key] = (count + 1, time.monotonic())
        if len(self._failures) > self._REMEMBERED:
            self._failures.popitem(last=False)

    def clear(self, key: object) -> None:
        self._failures.pop(key, None)


_BY_NAME = Throttle(free_failures=3)
_BY_ADDRESS = Throttle(free_failures=10)
# Otherwise many guesses sent together would all pass before the first was counted.
_ONE_TRY_AT_A_TIME = threading.Lock()


@reads(Permission.MANAGE_ACCOUNTS)
def list_accounts(call: Call) -> dict[str, Role]:
    return {account.name: Role(account.role) for account in _current_accounts(call)}


@reads(Permission.MANAGE_STUDIES)
def people(call: Call) -> list[str]:
    """List the names that can be given work: accounts or, until there are any, local profiles."""
    if has_accounts(call.db):
        return [account.name for account in _current_accounts(call)]
    return sorted({DEFAULT_PROFILE, *get_setting(call.db, _PROFILES, [])})


@writes(Permission.MANAGE_ACCOUNTS, "added an account")
def add_account(call: Call, name: str, role: Role, password: str) -> None:
    name = _checked_name(name)
    if call.db.get(Account, name):
        raise InputError("That name is in use, or was. Grades and the audit trail go by name.")
    if role is not Role.ADMINISTRATOR and not has_accounts(call.db):
        raise InputError("The first account must be an administrator.")
    call.db.add(Account(name=name, role=role, password_hash=_hash(password)))
    call.about(f"{name} ({role})")


@writes(Permission.MANAGE_ACCOUNTS, "changed a role")
def set_role(call: Call, name: str, role: Role) -> None:
    account = _sign_out_everywhere(call, name)
    call.about(f"from {account.role} to {role}")
    account.role = role
    _require_an_administrator(call)


@writes(Permission.MANAGE_ACCOUNTS, "reset a password")
def reset_password(call: Call, name: str, password: str) -> None:
    _sign_out_everywhere(call, name).password_hash = _hash(password)


@writes(Permission.MANAGE_ACCOUNTS, "removed an account")
def remove_account(call: Call, name: str) -> None:
    account = _sign_out_everywhere(call, name)
    account.password_hash = None
    _require_an_administrator(call)
    note_removals(call.db, RemovalKind.ACCOUNT, [account.name])


def needs_login(store: Store) -> bool:
    with store.read() as db:
        return has_accounts(db)


def lacks_administrator(store: Store) -> bool:
    """Return whether a login is needed, but no administrator is left to manage the accounts."""
    active = select(Account).where(Account.password_hash.is_not(None))
    with store.read() as db:
        return has_accounts(db) and db.scalar(active.filter_by(role=Role.ADMINISTRATOR)) is None


def typed_twice(password: str, again: str) -> str:
    """Return a new password, if its repetition agrees with it."""
    if password != again:
        raise InputError("The two new passwords differ. Type them again.")
    return password


def sign_in(store: Store, name: str, password: str, address: str) -> str:
    """Start a login and return its token. An unknown name fails just as a wrong password does."""
    account = _check_password(store, name, password, address, "failed to sign in")
    with store.write() as db:
        _require_unchanged(db, account)
        Actor(store, account.name, Role(account.role)).record("signed in", address)
        return _start_login(db, account)


def change_own_password(actor: Actor, old: str, new: str, address: str) -> str:
    """Change the password, end the account's other logins, and return a new login's token."""
    failure = "failed to change their password"
    account = _check_password(actor.store, actor.name, old, address, failure)
    password_hash = _hash(new)
    with actor.store.write() as db:
        _require_unchanged(db, account)
        db.get_one(Account, actor.name).password_hash = password_hash
        db.execute(delete(Login).filter_by(account=actor.name))
        actor.record("changed their password", address)
        return _start_login(db, account)


def _check_password(store: Store, name: str, password: str, address: str, failure: str) -> Account:
    """Return the account that the password opens. A wrong one is recorded as `failure`."""
    name = name.strip()[: LONGEST_NAME + 1]
    throttles = (
        (_BY_NAME, (store.folder, name.casefold())),
        (_BY_ADDRESS, (store.folder, address)),
    )
    with _ONE_TRY_AT_A_TIME:
        if wait_s := max(throttle.wait_s(key) for throttle, key in throttles):
            raise NotAllowedError(f"Too many failed tries. Wait {math.ceil(wait_s)} seconds.")
        with store.read() as db:
            account = db.get(Account, name)
        if not _matches(account, password) or account is None:
            for throttle, key in throttles:
                throttle.fail(key)
            if account:
                Actor(store, account.name, Role(account.role)).record(failure, address)
            raise NotAllowedError("The name or the password is wrong.")
        for throttle, key in throttles:
            throttle.clear(key)
    return account


def _require_unchanged(db: Session, account: Account) -> None:
    if db.get_one(Account, account.name).password_hash != account.password_hash:
        raise NotAllowedError("This account has just been changed. Try again.")


def _start_login(db: Session, account: Account) -> str:
    token = secrets.token_urlsafe()
    db.execute(delete(Login).where(Login.active_at < utc_now() - IDLE_LIMIT))
    db.add(Login(token_sha256=_digest(token), account=account.name))
    return token


def choose_profile(store: Store, name: str) -> str:
    """Remember the name of someone who works here before there are accounts."""
    name = _checked_name(name)
    with store.write() as db:
        known = {profile.casefold(): profile for profile in get_setting(db, _PROFILES, [])}
        name = known.setdefault(name.casefold(), name)
        put_setting(db, _PROFILES, list(known.values()))
    return name


def browser_actor(store: Store, token: str, profile: str) -> Actor | None:
    """Return who is using a browser, from its cookies, or None if they must sign in."""
    with store.read() as db:
        if not has_accounts(db):
            return Actor(store, profile or DEFAULT_PROFILE, Role.ADMINISTRATOR, in_browser=True)
        account = account_of_login(db, _digest(token))
    if account is None:
        return None
    return Actor(store, account.name, Role(account.role), in_browser=True, login=_digest(token))


def keep_signed_in(actor: Actor) -> None:
    """Start the idle time anew, because the person did something."""
    if actor.login is not None and actor.is_signed_in():
        with actor.store.write() as db:
            db.execute(
                update(Login).filter_by(token_sha256=actor.login).values(active_at=utc_now())
            )


def sign_out(actor: Actor) -> None:
    with actor.store.write() as db:
        db.execute(delete(Login).filter_by(token_sha256=actor.login))
        actor.record("signed out")


def _current_accounts(call: Call) -> list[Account]:
    return [a for a in call.db.scalars(select(Account).order_by(Account.name)) if not a.removed]


def _sign_out_everywhere(call: Call, name: str) -> Account:
    account = call.db.get(Account, name)
    if account is None or account.removed:
        raise InputError("There is no account of that name.")
    call.db.execute(delete(Login).filter_by(account=account.name))
    call.about(account.name)
    return account


def _require_an_administrator(call: Call) -> None:
    if all(account.role != Role.ADMINISTRATOR for account in _current_accounts(call)):
        raise InputError("This is the only administrator. Add another first.")


def _checked_name(name: str) -> str:
    name = name.strip()
    if not (0 < len(name) <= LONGEST_NAME and name.isprintable()):
        raise InputError(f"A name has 1 to {LONGEST_NAME} characters, on one line.")
    return name


def _hash(password: str) -> str:
    if len(password) < SHORTEST_PASSWORD:
        raise InputError(f"A password needs at least {SHORTEST_PASSWORD} characters.")
    return _HASHER.hash(password)


def _matches(account: Account | None, password: str) -> bool:
    try:
        return _HASHER.verify((account and account.password_hash) or _decoy_hash(), password)
    except VerificationError:
        return False


@cache
def _decoy_hash() -> str:
    """Return a hash to check for a missing account, so timing does not tell which names exist."""
    return _HASHER.hash(secrets.token_urlsafe())


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
