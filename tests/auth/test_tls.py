"""Serving with TLS: directly, and behind nginx with the manual's own configuration."""

import os
import re
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
import requests
import trustme
from playwright.sync_api import expect

from aocore.services.auth import accounts
from aocore.services.auth.access import Role
from aocore.store.tables import AuditEntry
from tests.fixtures.browser import PATIENCE_S, Server, settle
from tests.fixtures.patients import rows, tile_png

MANUAL = Path(__file__).parents[2] / "docs" / "clinic.md"
NAME = "aocore.localhost"  # Browsers take every name under localhost for this computer.
PASSWORD = "a fake password"
# What a system's own nginx.conf puts around a site's file.
NGINX_CONF = """
daemon off; master_process off; pid nginx.pid; error_log error.log;
events {}
http {
    access_log off; client_body_temp_path body; proxy_temp_path proxy;
    fastcgi_temp_path unused; uwsgi_temp_path unused; scgi_temp_path unused;
    include site.conf;
}
"""


@pytest.fixture
def tls_folder(actor, tmp_path):
    accounts.add_account(actor, "FAKE admin", Role.ADMINISTRATOR, PASSWORD)
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    certificate = authority.issue_cert(NAME, "127.0.0.1")
    certificate.cert_chain_pems[0].write_to_path(tmp_path / "cert.pem")
    certificate.private_key_pem.write_to_path(tmp_path / "key.pem")
    return tmp_path


@contextmanager
def nginx(folder, upstream_port):
    """Run the manual's server block, with only its name and ports changed. Yields its port."""
    program = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("nginx is not installed.")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (site,) = re.findall(r"```nginx\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL)
    changes = {
        "listen 443": f"listen 127.0.0.1:{port}",
        "aocore.clinic.example": NAME,
        "127.0.0.1:8501": f"127.0.0.1:{upstream_port}",
    }
    for old, new in changes.items():
        assert old in site
        site = site.replace(old, new)
    (folder / "site.conf").write_text(site)
    (folder / "nginx.conf").write_text(NGINX_CONF)
    with subprocess.Popen(
        [program, "-p", folder, "-c", "nginx.conf", "-e", "error.log"]
    ) as process:
        try:
            while not (folder / "nginx.pid").exists():
                assert process.poll() is None, (folder / "error.log").read_text()
                time.sleep(0.05)
            yield port
        finally:
            process.kill()


def check_certificate_and_login(folder, port):
    with requests.Session() as session:
        session.trust_env, session.verify = False, str(folder / "authority.pem")
        session.headers["Host"] = f"{NAME}:{port}"
        url = f"https://127.0.0.1:{port}"
        assert session.get(f"{url}/subjects").status_code == 401
        form = {"name": "FAKE admin", "password": PASSWORD}
        cookie = session.post(f"{url}/login", form, allow_redirects=False).headers["Set-Cookie"]
        assert {"Secure", "HttpOnly"} <= set(cookie.split("; "))


def sign_in(chromium, port):
    expect.set_options(timeout=PATIENCE_S * 1000)
    page = chromium.new_page(base_url=f"https://{NAME}:{port}", ignore_https_errors=True)
    page.set_default_timeout(PATIENCE_S * 1000)
    page.goto("/analyse")
    page.get_by_label("Name").fill("FAKE admin")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    settle(page)  # The page has come over the WebSocket.
    return page


def test_serving_with_a_certificate(tls_folder, chromium):
    tls = (f"--cert={tls_folder / 'cert.pem'}", f"--key={tls_folder / 'key.pem'}")
    server = Server(tls_folder / "server.log", f"--host={NAME}", *tls)
    try:
        check_certificate_and_login(tls_folder, server.port)
        expect(sign_in(chromium, server.port)).to_have_title("Analyse")
    finally:
        server.stop()


def test_serving_behind_nginx(tls_folder, store, chromium):
    server = Server(tls_folder / "server.log", f"--host={NAME}")
    try:
        with nginx(tls_folder, server.port) as port:
            check_certificate_and_login(tls_folder, port)
            page = sign_in(chromium, port)
            # Larger than nginx's own limit of 1 MB. A PNG ignores what follows its end.
            upload = {"name": "fake.png", "mimeType": "image/png"}
            upload["buffer"] = tile_png() + bytes(2_000_000)
            page.locator("input[type=file]").first.set_input_files([upload])
            expect(page.get_by_text("The scale of this image is not known")).to_be_visible()
            page.get_by_label("Scale (µm per pixel)", exact=True).fill("0.77")
            page.keyboard.press("Enter")
            page.locator("img.leaflet-tile-loaded").first.wait_for()
            page.goto("/audit")
            settle(page)
            with page.expect_download() as download:
                page.get_by_role("button", name="Download", exact=True).click()
            assert "signed in" in download.value.path().read_text(encoding="utf-8")
    finally:
        server.stop()
    assert "added an image" in [entry.action for entry in rows(store, AuditEntry)]
    assert "Traceback" not in server.log
