"""With no accounts, only the system user who started aocore gets in."""

import ctypes
import json
import os
import re
import socket
import subprocess
import sys

import pytest

from aocore.errors import NotAllowedError
from aocore.services.auth.access import Role
from aocore.services.auth.accounts import add_account
from aocore.services.auth.guests import is_open_to_guests
from aocore.services.intake.folders import allow_folder, disallow_folder
from aocore.services.intake.import_request import folder_files
from aocore.store.site import SIMULATED, put_setting
from aocore.ui.common import session
from aocore.ui.server import owner
from tests.auth.test_gate import GUARDED, ask, socket_of
from tests.fixtures.patients import add_patient

NOBODY = 65534
WEBSOCKET = "/_stcore/stream"
HANDSHAKE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "ZmFrZWZha2VmYWtlZmFrZQ==",
}
# A client that loads all it needs as root, and then becomes another user before it connects.
CLIENT = f"""
import encodings.idna, http.client, json, os, sys
port, requests = json.load(sys.stdin)
os.setgid({NOBODY})
os.setuid({NOBODY})
for method, path, headers in requests:
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request(method, path, headers=headers)
    answer = connection.getresponse()
    print(json.dumps([answer.status, answer.getheader("Set-Cookie"), answer.read().decode()]))
"""


@pytest.fixture
def as_another_user():
    if getattr(os, "geteuid", lambda: -1)() != 0:
        if os.environ.get("CI") and sys.platform == "linux":
            pytest.fail("CI must run as root, to act as a second system user.")
        pytest.skip("Only root can act as a second system user.")

    def send(server, *requests):
        sent = json.dumps([server.port, requests])
        answers = subprocess.check_output([sys.executable, "-c", CLIENT], input=sent, text=True)
        return [json.loads(line) for line in answers.splitlines()]

    return send


def test_a_second_system_user_is_refused_on_every_route(as_another_user, server, store):
    paths = (*GUARDED, "/login", "/static/js/index.js", "/_stcore/host-config", "/?key=wrong")
    requests = [(verb, path, {}) for path in paths for verb in ("GET", "POST", "PUT", "DELETE")]
    answers = as_another_user(server, *requests)
    assert [status for status, _, _ in answers] == [403] * len(requests)
    assert all("link with a key" in page and "users add" in page for _, _, page in answers)
    assert as_another_user(server, ("GET", WEBSOCKET, HANDSHAKE))[0][0] == 403

    assert ask(server, "/").status_code == 200
    with socket_of(server):
        pass
    # The owner's own connection is open, but naming it in a header does not make it yours.
    with socket.create_connection(("127.0.0.1", server.port)) as owners:
        named = {"X-Forwarded-For": "{}:{}".format(*owners.getsockname())}
        assert as_another_user(server, ("GET", "/", named))[0][0] == 403

    (path,) = re.findall(rf"http://localhost:{server.port}(/\?key=\S+)", server.log)
    [(status, cookie, _)] = as_another_user(server, ("GET", path, {}))
    assert (status, "HttpOnly" in cookie) == (303, True)
    key = {"Cookie": cookie.split(";")[0]}
    answers = as_another_user(
        server, ("GET", "/subjects", key), ("GET", WEBSOCKET, HANDSHAKE | key)
    )
    assert [status for status, _, _ in answers] == [200, 101]

    with store.write() as db:
        put_setting(db, SIMULATED, True)
    pages = (("GET", "/subjects", {}), ("GET", "/accounts", {}), ("GET", "/accounts", key))
    assert [status for status, _, _ in as_another_user(server, *pages)] == [200, 303, 200]
    assert ask(server, "/accounts").status_code == 200


def test_a_guest_of_the_demo_cannot_read_the_owners_folders_or_add_an_account(
    store, tmp_path, monkeypatch
):
    monkeypatch.setattr(session, "served_store", lambda: store)
    (tmp_path / "camera").mkdir()
    (shot := tmp_path / "camera" / "FAKE.png").touch()
    guest = session.actor_of({session.key_cookie(): "wrong"})
    with pytest.raises(NotAllowedError):
        folder_files(guest, shot.parent)
    with pytest.raises(NotAllowedError):
        allow_folder(guest, str(shot.parent))
    with pytest.raises(NotAllowedError):
        add_account(guest, "FAKE guest", Role.ADMINISTRATOR, "a fake password")
    with_key = session.actor_of({session.key_cookie(): session.OWNERS_KEY})
    assert list(folder_files(with_key, shot.parent)) == [shot]


def test_the_demo_takes_guests_until_it_could_show_a_real_patient(actor, store, tmp_path):
    assert not is_open_to_guests(actor)
    with store.write() as db:
        put_setting(db, SIMULATED, True)
    add_patient(actor, names=("SIMULATED", "Patient", "DEMO01"))
    folder = allow_folder(actor, str(tmp_path))
    assert not is_open_to_guests(actor)
    disallow_folder(actor, folder)
    assert is_open_to_guests(actor)
    add_patient(actor, seed=1)
    assert not is_open_to_guests(actor)


@pytest.mark.parametrize("host", ["127.0.0.1", "::ffff:127.0.0.1", "::1"])
@pytest.mark.parametrize("is_own", [owner.is_own_socket, owner.is_own_process])
def test_an_open_connection_of_our_own_is_known_and_a_closed_one_is_not(is_own, host):
    if is_own is owner.is_own_socket and sys.platform != "linux":
        pytest.skip("Only Linux has this table.")
    if host == "::1" and os.name == "nt" and hasattr(ctypes.windll.ntdll, "wine_get_version"):
        pytest.skip("Wine lists IPv6 connections under process 0.")
    listening_on, family = (
        ("::1", socket.AF_INET6) if host == "::1" else ("127.0.0.1", socket.AF_INET)
    )
    try:
        listener = socket.create_server((listening_on, 0), family=family)
    except OSError:
        pytest.skip("This computer has no IPv6.")
    with listener:
        try:
            client = socket.create_connection((host, listener.getsockname()[1]))
        except OSError:
            pytest.skip("This computer does not carry IPv4 over IPv6 sockets.")
        accepted, peer = listener.accept()
        with accepted:
            ends = (peer[:2], accepted.getsockname()[:2])
            with client:
                client.sendall(b"GET")  # Wine names a socket's process only once it is used.
                assert is_own(*ends)
            assert not is_own(*ends)
