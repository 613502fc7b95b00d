"""The server's store, and who a browser is."""

import hashlib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from urllib.parse import unquote

import streamlit as st

from aocore.errors import NotAllowedError
from aocore.services.auth.access import SIGNED_OUT, Actor
from aocore.services.auth.accounts import browser_actor
from aocore.store.database import Store, data_folder
from aocore.store.opening import open_store

ASSETS_DIR = Path(__file__).parent / "assets"
PROFILE_COOKIE = "aocore-profile"

_open_once = cache(open_store)


def served_store() -> Store:
    return _open_once(data_folder())


def login_cookie() -> str:
    """Return a cookie name of this store's own, since browsers share cookies between ports."""
    return f"aocore-{hashlib.sha256(bytes(served_store().folder)).hexdigest()[:8]}"


def actor_of(cookies: Mapping[str, str]) -> Actor | None:
    profile = unquote(cookies.get(PROFILE_COOKIE, ""))
    return browser_actor(served_store(), cookies.get(login_cookie(), ""), profile)


def current_actor() -> Actor:
    actor = actor_of(st.context.cookies)
    if actor is None:
        raise NotAllowedError(SIGNED_OUT)
    return actor
