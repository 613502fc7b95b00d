"""Every role against every route of a live server."""

from urllib.parse import quote

import pytest
import requests
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from aocore.errors import InputError, NotAllowedError
from aocore.services.auth import accounts
from aocore.services.auth.access import Role
from aocore.ui.common.navigation import PAGES
from aocore.ui.server import launch
from tests.fixtures.browser import Server

PASSWORD = "a fake password"
NAME = "aocore.test"
TILE = "/viewer/tiles/token/0/0/0"
GUARDED = (
    *(f"/{page.url_path}" for page in PAGES),
    *("/", "/index.html", "/media/file.png", "/_stcore/upload_file/a/b", "/_stcore/metrics"),
    *("/_stcore/health", "/app/static/file", "/viewer/leaflet/leaflet.js", TILE),
    *("/login/presence", "/login/end", "/login/password", "/login/../subjects"),
)
STAFF = "patients analyse import subjects visit follow_up cohort statistics methods studies grade"
PAGES_OF = {
    Role.ADMINISTRATOR: f"{STAFF} adjudicate agreement check adapt accounts audit backups",
    Role.CLINICIAN: f"{STAFF} adjudicate agreement check",
    Role.RESEARCHER: f"{STAFF} adjudicate agreement adapt",
    Role.GRADER: "grade",
}


@pytest.fixture
def clinic(actor, tmp_path):
    """A server with one account of each role, which a proxy would pass requests to."""
    for role in Role:
        accounts.add_account(actor, f"FAKE {role}", role, PASSWORD)
    server = Server(tmp_path / "server.log", f"--host={NAME}")
    yield server
    server.stop()


def ask(server, path, method="GET", data=None, cookie="", **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    with requests.Session() as session:
        session.trust_env = False
        return session.request(
            method,
            server.url + path,
            data=data,
            headers={"Cookie": cookie, **headers},
            allow_redirects=False,
        )


def sign_in(server, role, target="", **headers):
    form = {"name": f"FAKE {role}", "password": PASSWORD}
    return ask(server, f"/login?next={quote(target)}", "POST", form, **headers)


def socket_of(server, cookie="", origin=None):
    address = f"ws://127.0.0.1:{server.port}/_stcore/stream"
    return connect(address, origin=origin, additional_headers={"Cookie": cookie}, proxy=None)


def test_the_gate(clinic, actor):
    """One test, since a server takes seconds to start."""
    cookies = {role: sign_in(clinic, role).headers["Set-Cookie"].split(";")[0] for role in Role}
    check_that_all_is_shut(clinic, cookie="")
    check_each_roles_pages_and_tiles(clinic, cookies)
    check_foreign_hosts_and_origins(clinic, cookies[Role.ADMINISTRATOR])
    check_that_a_network_needs_tls(clinic)

    with socket_of(clinic, cookies[Role.CLINICIAN]) as socket:
        accounts.remove_account(actor, "FAKE clinician")
        check_that_all_is_shut(clinic, cookies[Role.CLINICIAN])
        with pytest.raises(ConnectionClosed):
            socket.recv(timeout=60)
    assert sign_in(clinic, Role.CLINICIAN).status_code == 403
    ask(clinic, "/login/end", "POST", cookie=cookies[Role.GRADER])
    assert ask(clinic, "/grade", cookie=cookies[Role.GRADER]).status_code == 401
    mistyped = {"old": PASSWORD, "new": "another fake one", "again": "another fake ome"}
    refused = ask(clinic, "/login/password", "POST", mistyped, cookies[Role.RESEARCHER])
    assert "passwords differ" in refused.text
    for old, status in (("a wrong guess", 403), (PASSWORD, 303)):
        form = {"old": old, "new": "another fake one", "again": "another fake one"}
        changed = ask(clinic, "/login/password", "POST", form, cookies[Role.RESEARCHER])
        assert changed.status_code == status
    assert sign_in(clinic, Role.RESEARCHER).status_code == 403
    assert "Traceback" not in clinic.log


def check_that_all_is_shut(server, cookie):
    for path in GUARDED:
        statuses = {ask(server, path, verb, cookie=cookie).status_code for verb in ("GET", "POST")}
        assert statuses == {401}, path
    cold_link = ask(server, "/visit?visit=3", cookie=cookie, Accept="text/html")
    assert cold_link.headers["Location"] == "/login?next=%2Fvisit%3Fvisit%3D3"
    with pytest.raises(InvalidStatus, match="403"):
        socket_of(server, cookie)


def check_each_roles_pages_and_tiles(server, cookies):
    for role, cookie in cookies.items():
        answers = {page.url_path: ask(server, f"/{page.url_path}", cookie=cookie) for page in PAGES}
        opened = {path for path, answer in answers.items() if answer.status_code == 200}
        assert opened == set(PAGES_OF[role].split())
        tile = ask(server, TILE, cookie=cookie)
        assert tile.status_code == (403 if role is Role.GRADER else 404)
        for answer in (tile, answers["grade"], ask(server, "/media/file.png", cookie=cookie)):
            assert answer.headers["Cache-Control"] == "no-store"
            assert "default-src 'self'" in answer.headers["Content-Security-Policy"]


def check_foreign_hosts_and_origins(server, cookie):
    assert ask(server, "/", cookie=cookie, Host="other.test").status_code == 400
    for origin in ("http://other.test", "null", "http://127.0.0.1:1"):
        assert ask(server, "/", cookie=cookie, Origin=origin).status_code == 403
        assert sign_in(server, Role.GRADER, Origin=origin).status_code == 403
        with pytest.raises(InvalidStatus, match="403"):
            socket_of(server, cookie, origin)
    for target in ("//other.test", "/\\other.test", "https://other.test", "/\t/other.test"):
        location = sign_in(server, Role.GRADER, target).headers["Location"]
        assert location[0] == "/"
        assert location[1] not in "/\\\t"


def check_that_a_network_needs_tls(server):
    assert sign_in(server, Role.GRADER, Host=NAME).status_code == 403
    assert sign_in(server, Role.GRADER, X_Forwarded_For="192.0.2.1").status_code == 403
    proxied = sign_in(server, Role.GRADER, Host=NAME, X_Forwarded_Proto="https")
    assert {"Secure", "HttpOnly"} <= set(proxied.headers["Set-Cookie"].split("; "))


def test_serving_a_network_is_refused_without_accounts_tls_or_a_name(actor, monkeypatch, tmp_path):
    started = []
    monkeypatch.setattr(launch.cli, "main", lambda arguments, **_: started.append(arguments))
    tls = (tmp_path / "cert.pem", tmp_path / "key.pem")
    for options in ({"address": "0.0.0.0", "tls": tls}, {"address": ""}, {"hosts": [NAME]}):
        with pytest.raises(NotAllowedError, match="Without accounts"):
            launch.serve(**options)
    accounts.add_account(actor, "FAKE admin", Role.ADMINISTRATOR, PASSWORD)
    with pytest.raises(NotAllowedError, match="needs TLS"):
        launch.serve(address="0.0.0.0", hosts=[NAME])
    with pytest.raises(InputError, match="--host"):
        launch.serve(address="0.0.0.0", tls=tls)
    assert started == []
    launch.serve(address="0.0.0.0", hosts=[NAME], tls=tls)
    assert f"--server.sslCertFile={tls[0]}" in started[0]
