"""The sign-in page. It lies outside Streamlit, so that nothing is served before a login."""

from functools import cache
from urllib.parse import quote

from jinja2 import Template
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from aocore.errors import AocoreError
from aocore.services.auth import accounts
from aocore.ui.common.session import ASSETS_DIR, PROFILE_COOKIE, login_cookie, served_store

LOGIN_PATH = "/login"
_FORM_LIMITS = {"max_files": 0, "max_fields": 4, "max_part_size": 4096}
_PROFILE_KEPT_S = 365 * 24 * 3600


def _show(request: Request, error: AocoreError | None = None) -> Response:
    page = _render(
        needs_login=accounts.needs_login(served_store()),
        actor=request.state.actor,
        error=error,
        password_changed="changed" in request.query_params,
    )
    return HTMLResponse(page, status_code=403 if error else 200)


def refusal_page() -> Response:
    """Tell another user of this computer that they may not come in, and what to do."""
    return HTMLResponse(_render(is_refused=True), status_code=403)


def _render(**values: object) -> str:
    return _template().render(logo=(ASSETS_DIR / "logo.svg").read_text("utf-8"), **values)


@cache
def _template() -> Template:
    return Template((ASSETS_DIR / "login.html").read_text("utf-8"), autoescape=True)


async def _submit(request: Request) -> Response:
    form = {name: str(value) for name, value in (await request.form(**_FORM_LIMITS)).items()}
    try:
        return await run_in_threadpool(_accept, request, form)
    except AocoreError as error:
        return await run_in_threadpool(_show, request, error)


def _accept(request: Request, form: dict[str, str]) -> Response:
    store = served_store()
    name, password, old, new = (form.get(key, "") for key in ("name", "password", "old", "new"))
    address = request.client.host if request.client else ""
    # Whatever `next` holds, one slash before it keeps the browser on this server.
    target = "/" + request.query_params.get("next", "").lstrip("/\\")
    if not accounts.needs_login(store):
        cookie, value = PROFILE_COOKIE, quote(accounts.choose_profile(store, name))
    elif request.url.path == LOGIN_PATH:
        cookie, value = login_cookie(), accounts.sign_in(store, name, password, address)
    else:
        actor, new = request.state.actor, accounts.typed_twice(new, form.get("again", ""))
        cookie, value = login_cookie(), accounts.change_own_password(actor, old, new, address)
        target = f"{LOGIN_PATH}?changed"
    response = RedirectResponse(target, status_code=303)
    response.set_cookie(
        cookie,
        value,
        max_age=_PROFILE_KEPT_S if cookie == PROFILE_COOKIE else None,
        httponly=True,
        secure=request.url.scheme == "https",
    )
    return response


def _end(request: Request) -> Response:
    accounts.sign_out(request.state.actor)
    response = RedirectResponse(LOGIN_PATH, status_code=303)
    response.delete_cookie(login_cookie())
    return response


def _presence(request: Request) -> Response:
    if request.method == "POST":
        accounts.keep_signed_in(request.state.actor)
    return Response(status_code=204)


ROUTES = [
    Route(LOGIN_PATH, _show),
    Route(LOGIN_PATH, _submit, methods=["POST"]),
    Route(f"{LOGIN_PATH}/password", _submit, methods=["POST"]),
    Route(f"{LOGIN_PATH}/end", _end, methods=["POST"]),
    Route(f"{LOGIN_PATH}/presence", _presence, methods=["GET", "POST"]),
]
