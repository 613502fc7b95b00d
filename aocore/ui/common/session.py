"""The server's store, and who a browser is."""

import hashlib
import secrets
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from urllib.parse import unquote

import streamlit as st

from aocore.errors import NotAllowedError
from aocore.services.auth.access import SIGNED_OUT, Actor, Role
from aocore.services.auth.accounts import browser_actor
from aocore.store.database import Store, data_folder
from aocore.store.opening import open_store

ASSETS_DIR = Path(__file__).parent / "assets"
PROFILE_COOKIE = "aocore-profile"
# Without accounts, this stands for the system user who started the server.
OWNERS_KEY = secrets.token_urlsafe(24)
# An administrator can read any folder with the server's rights, or add an account that can.
GUEST_ROLE = Role.CLINICIAN

_open_once = cache(open_store)


def served_store() -> Store:
    return _open_once(data_folder())


def login_cookie() -> str:
    """Return a cookie name of this store's own, since browsers share cookies between ports."""
    return f"aocore-{hashlib.sha256(bytes(served_store().folder)).hexdigest()[:8]}"


def key_cookie() -> str:
    return f"{login_cookie()}-key"


def is_owners_key(text: str) -> bool:
    return secrets.compare_digest(text.encode(errors="replace"), OWNERS_KEY.encode())


def is_guest(actor: Actor) -> bool:
    """Return whether a browser has neither a login nor the owner's key."""
    return actor.login is None and actor.role is GUEST_ROLE


def actor_of(cookies: Mapping[str, str]) -> Actor | None:
    """Return who is using a browser, or None if they must sign in."""
    profile = unquote(cookies.get(PROFILE_COOKIE, ""))
    actor = browser_actor(served_store(), cookies.get(login_cookie(), ""), profile)
    if actor and actor.login is None and not is_owners_key(cookies.get(key_cookie(), "")):
        return replace(actor, role=GUEST_ROLE)
    return actor


def current_actor() -> Actor:
    actor = actor_of(st.context.cookies)
    if actor is None:
        raise NotAllowedError(SIGNED_OUT)
    return actor
