"""The check that every request passes: pages, the WebSocket, tiles, media, uploads, downloads."""

import ipaddress
from contextlib import suppress
from urllib.parse import urlencode, urlsplit

import anyio
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.status import WS_1008_POLICY_VIOLATION
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from aocore.errors import AocoreError, StoreError
from aocore.services.auth.access import Actor
from aocore.services.auth.accounts import needs_login
from aocore.services.auth.guests import is_open_to_guests
from aocore.ui.common.navigation import PAGES
from aocore.ui.common.session import actor_of, is_guest, served_store
from aocore.ui.server import owner
from aocore.ui.server.login import LOGIN_PATH, refusal_page

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self' data: blob:; style-src 'self' 'unsafe-inline'; "
        "script-src 'self' blob: 'unsafe-inline' 'wasm-unsafe-eval'; "
        "object-src 'none'; base-uri 'self'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_PAGE_PERMISSIONS = {f"/{page.url_path}": page.permission for page in PAGES}
_RECHECK_S = 1.0
_CLOSE = {"type": "websocket.close", "code": WS_1008_POLICY_VIOLATION}


def is_local(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


class Gate:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                if not scope["path"].startswith("/static/"):
                    headers["Cache-Control"] = "no-store"
            await send(message)

        connection = HTTPConnection(scope)
        refusal = await run_in_threadpool(_refusal, connection)
        if scope["type"] == "http":
            return await (refusal or self.app)(scope, receive, send_with_headers)
        if refusal:
            return await send(_CLOSE)
        return await self._while_admitted(connection, scope, receive, send)

    async def _while_admitted(
        self, connection: HTTPConnection, scope: Scope, receive: Receive, send: Send
    ) -> None:
        """Run a WebSocket, and close it when its login ends or the demo stops taking guests."""
        is_closed = False

        async def send_until_closed(message: Message) -> None:
            if not is_closed:
                await send(message)

        async def watch() -> None:
            nonlocal is_closed
            with suppress(AocoreError):
                while await run_in_threadpool(_is_still_admitted, connection):
                    await anyio.sleep(_RECHECK_S)
            is_closed = True
            with suppress(OSError):  # The browser has left already.
                await send(_CLOSE)

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(watch)
            await self.app(scope, receive, send_until_closed)
            tasks.cancel_scope.cancel()


def _is_still_admitted(connection: HTTPConnection) -> bool:
    actor: Actor = connection.state.actor
    return actor.is_signed_in() and (not is_guest(actor) or is_open_to_guests(actor))


def _refusal(connection: HTTPConnection) -> Response | None:
    url, headers = connection.url, connection.headers
    if "origin" in headers and urlsplit(headers["origin"]).netloc != headers["host"]:
        return PlainTextResponse("Requests from other sites are refused.", 403)
    try:
        # Behind a proxy on this computer, uvicorn has taken these from the forwarding headers.
        if not (is_local(url.hostname) and is_local(connection.client and connection.client.host)):
            if not needs_login(served_store()):
                return PlainTextResponse(
                    "Without accounts, aocore serves its own computer only.", 403
                )
            if url.scheme not in ("https", "wss"):
                return PlainTextResponse("Over a network, aocore is served by https only.", 403)
        actor = actor_of(connection.cookies)
        if actor is not None and actor.login is None:
            if accepted := owner.accept_key(connection):
                return accepted
            if is_guest(actor) and owner.is_owner(connection):
                actor = actor_of(owner.add_key(connection))
            elif is_guest(actor) and not is_open_to_guests(actor):
                return refusal_page()
        connection.state.actor = actor
    except StoreError as error:
        return PlainTextResponse(str(error), 503)
    path = connection.scope["path"]
    if actor is None:
        if path == LOGIN_PATH:
            return None
        if "text/html" not in headers.get("accept", ""):
            return PlainTextResponse("Sign in first.", 401)
        target = f"{path}?{url.query}".rstrip("?") if path in _PAGE_PERMISSIONS else ""
        return RedirectResponse(f"{LOGIN_PATH}?{urlencode({'next': target})}", 303)
    if path in _PAGE_PERMISSIONS and not actor.can(_PAGE_PERMISSIONS[path]):
        return RedirectResponse("/", 303)
    return None
