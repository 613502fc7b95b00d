"""Who may do what, and the decorators that enforce and record it on every service call.

The check sits here, not in the pages, because Streamlit's callbacks and fragments skip the shell.
"""

import datetime as dt
import getpass
import re
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import wraps
from pathlib import Path
from typing import Any, Concatenate

from sqlalchemy import select
from sqlalchemy.orm import Session

from aocore.errors import InputError, NotAllowedError
from aocore.services.auth.roles import GRANTS, Permission, Role
from aocore.store.database import Store
from aocore.store.opening import open_store
from aocore.store.tables import Account, AuditEntry, Login, Subject, Visit, utc_now

IDLE_LIMIT = dt.timedelta(minutes=30)
SIGNED_OUT = "You are no longer signed in. Reload the page to sign in."


@dataclass(frozen=True)
class Actor:
    """Someone acting on a store.

    A browser's actor is checked on every call: against its `login`, or, without one, against there
    being no accounts. Commands and jobs can read the data folder anyway, so they are not.
    """

    store: Store
    name: str
    role: Role
    in_browser: bool = False
    is_job: bool = False
    login: str | None = field(default=None, repr=False)

    def can(self, permission: Permission) -> bool:
        return permission in GRANTS[self.role]

    def require(self, permission: Permission) -> None:
        if not self.can(permission):
            raise NotAllowedError(f"Your role ({self.role}) may not {permission.value}.")
        # A call's own change, such as a new password, must not stop it half way.
        if self.in_browser and not isinstance(self, Call) and not self.is_signed_in():
            raise NotAllowedError(SIGNED_OUT)

    def is_signed_in(self) -> bool:
        with self.store.read() as db:
            if self.login is None:
                return not has_accounts(db)
            account = account_of_login(db, self.login)
            return account is not None and account.role == self.role

    def record(self, action: str, about: str = "") -> None:
        """Add to the audit trail. Name records by study code or id, never by patient."""
        role = "background job" if self.is_job else self.role
        with self.store.write() as db:
            about = re.sub(r"\bvisit (\d+)", lambda named: _with_study_code(db, named), about)
            db.add(AuditEntry(actor=self.name, role=role, action=action, about=about))


@dataclass(frozen=True, kw_only=True)
class Call(Actor):
    """An actor inside a service call's transaction."""

    db: Session
    topics: list[str] = field(default_factory=list)

    def about(self, topic: str) -> None:
        """Say, for the audit entry, which records the call concerns."""
        self.topics.append(topic)

    def get[Row](self, table: type[Row], key: object) -> Row:
        row = self.db.get(table, key)
        if row is None:
            raise InputError("That record is no longer here: it has been erased or merged.")
        return row


# Every service call and what it needs, so that a test can try each role against each.
SERVICES: dict[Callable[..., Any], Permission] = {}


def local_actor(folder: Path | None = None, *, create: bool = True) -> Actor:
    """Return whoever runs a command here. Without `create`, a missing store is an error."""
    store = open_store(folder, create=create)
    return Actor(store, f"{getpass.getuser()} (command line)", Role.ADMINISTRATOR)


def _with_study_code(db: Session, named: re.Match[str]) -> str:
    """Add a visit's study code, so that a search for the code finds all that was done to it."""
    code = db.scalar(select(Subject.code).join(Visit).where(Visit.id == int(named[1])))
    return f"{named[0]} ({code})" if code else named[0]


def has_accounts(db: Session) -> bool:
    """Return whether an account was ever added. Removing accounts never ends the need to log in."""
    return db.scalar(select(Account.name).limit(1)) is not None


def account_of_login(db: Session, login: str) -> Account | None:
    return db.scalar(
        select(Account)
        .join(Login)
        .where(Login.token_sha256 == login, Login.active_at > utc_now() - IDLE_LIMIT)
    )


@dataclass(frozen=True)
class _InTransaction:
    permission: Permission
    audit: str | None
    writing: bool

    def __call__[**Arguments, Result](
        self, function: Callable[Concatenate[Call, Arguments], Result]
    ) -> Callable[Concatenate[Actor, Arguments], Result]:
        @wraps(function)
        def service(actor: Actor, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
            actor.require(self.permission)
            with actor.store.write() if self.writing else actor.store.read() as db:
                call = Call(**{f.name: getattr(actor, f.name) for f in fields(Actor)}, db=db)
                result = function(call, *args, **kwargs)
                if self.audit:
                    actor.record(self.audit, "; ".join(call.topics))
                    db.flush()
                return result

        SERVICES[service] = self.permission
        return service


def reads(permission: Permission, audit: str | None = None) -> _InTransaction:
    """Declare a service that sees one consistent state of the store."""
    return _InTransaction(permission, audit, writing=False)


def writes(permission: Permission, audit: str) -> _InTransaction:
    """Declare a service whose changes and audit entry are saved together or not at all."""
    return _InTransaction(permission, audit, writing=True)


def runs[**Arguments, Result](
    permission: Permission, audit: str | None = None
) -> Callable[
    [Callable[Concatenate[Actor, Arguments], Result]],
    Callable[Concatenate[Actor, Arguments], Result],
]:
    """Declare a service that takes long, and so opens short transactions of its own."""

    def decorate(
        function: Callable[Concatenate[Actor, Arguments], Result],
    ) -> Callable[Concatenate[Actor, Arguments], Result]:
        @wraps(function)
        def service(actor: Actor, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
            actor.require(permission)
            result = function(actor, *args, **kwargs)
            if audit:
                actor.record(audit)
            return result

        SERVICES[service] = permission
        return service

    return decorate
