"""Telling the system user who started aocore from everyone else on the computer.

The system knows who owns the other end of a local connection. Where that is a tunnel or a
container's relay, a key that only the server's own output shows stands in for it.
"""

import ipaddress
import os
import socket
import struct
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlencode

import psutil
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import RedirectResponse, Response

from aocore.ui.common.session import OWNERS_KEY, is_owners_key, key_cookie

Address = tuple[str, int]

_KEY_PARAMETER = "key"
_ESTABLISHED = "01"


def link_with_key(url: str) -> str:
    return f"{url}/?{_KEY_PARAMETER}={OWNERS_KEY}"


def accept_key(connection: HTTPConnection) -> Response | None:
    """If the address holds the key, return the answer that moves it into a cookie."""
    if not is_owners_key(connection.query_params.get(_KEY_PARAMETER, "")):
        return None
    rest = [pair for pair in connection.query_params.multi_items() if pair[0] != _KEY_PARAMETER]
    path = "/" + connection.url.path.lstrip("/\\")
    response = RedirectResponse(f"{path}?{urlencode(rest)}".rstrip("?"), status_code=303)
    is_secure = connection.url.scheme == "https"
    response.set_cookie(key_cookie(), OWNERS_KEY, httponly=True, secure=is_secure)
    return response


def add_key(connection: HTTPConnection) -> dict[str, str]:
    """Add the key to a request's cookies, where pages look for it, and return them all."""
    headers = MutableHeaders(scope=connection.scope)
    headers["cookie"] = "; ".join([*headers.getlist("cookie"), f"{key_cookie()}={OWNERS_KEY}"])
    return HTTPConnection(connection.scope).cookies


def is_owner(connection: HTTPConnection) -> bool:
    """Return whether a request comes from the server's own system user."""
    client, server = connection.scope.get("client"), connection.scope.get("server")
    # uvicorn takes the client's address from this header, so it is then the caller's own word.
    if "x-forwarded-for" in connection.headers or not client or not server:
        return False
    if sys.platform == "linux":
        return is_own_socket(tuple(client), tuple(server))
    return is_own_process(tuple(client), tuple(server))


def is_own_socket(client: Address, server: Address) -> bool:
    """Look up the client's socket in Linux's table, which names its user.

    psutil would search every process's open files, which is slow and misses a sandboxed browser.
    """
    for family, table in ((socket.AF_INET, "tcp"), (socket.AF_INET6, "tcp6")):
        with suppress(OSError), Path("/proc/net", table).open() as rows:
            wanted = f" {_as_listed(client, family)} {_as_listed(server, family)} {_ESTABLISHED} "
            for row in rows:
                if wanted in row:
                    user_id, _, inode = row.split()[7:10]
                    # A socket that its process has closed has no inode, and is listed as root's.
                    return inode != "0" and int(user_id) == os.geteuid()
    return False


def is_own_process(client: Address, server: Address) -> bool:
    """Find the process that holds the client's socket, and compare its user with ours."""
    with suppress(psutil.Error):
        for process_id, local, remote in _connections():
            if (_plain(local), _plain(remote)) == (_plain(client), _plain(server)):
                return psutil.Process(process_id).username() == psutil.Process().username()
    return False


def _connections() -> Iterator[tuple[int, Address, Address]]:
    """List the open TCP connections: each one's process, its own end and the other."""
    try:
        found = [(each.pid, each) for each in psutil.net_connections("tcp")]
    except psutil.AccessDenied:  # macOS shows a user only their own, one process at a time.
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                found += [(process.pid, each) for each in process.net_connections("tcp")]
    for process_id, each in found:
        if process_id and each.status == psutil.CONN_ESTABLISHED:
            yield process_id, each.laddr, each.raddr


def _plain(address: Address) -> Address:
    """Write an IPv4 address the same way whether or not an IPv6 socket carries it."""
    host = ipaddress.ip_address(address[0])
    return str(getattr(host, "ipv4_mapped", None) or host), address[1]


def _as_listed(address: Address, family: int) -> str:
    """Write an address as Linux's table does. Raise OSError if that table cannot hold it."""
    host, port = _plain(address)
    if family == socket.AF_INET6 and ":" not in host:
        host = f"::ffff:{host}"
    words = struct.iter_unpack("=I", socket.inet_pton(family, host))
    return "".join(f"{word:08X}" for (word,) in words) + f":{port:04X}"
