"""Getting public files, from servers and proxies that these tests run on loopback."""

import hashlib
import shutil
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from cdlearn import InputError
from cdlearn.datasets.public import downloads, pins

pytestmark = pytest.mark.slow

CONTENT = bytes(range(256)) * 4
NAMES = ("good", "absent", "short", "other", "busy_once", "busy", "no_head")


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.seen.append((self.command, self.path, time.monotonic()))
        is_busy = self.path == "/busy" or (self.path == "/busy_once" and len(self.server.seen) == 1)
        refused = 405 if (self.command, self.path) == ("HEAD", "/no_head") else None
        self.send_response(refused or (429 if is_busy else 404 if self.path == "/absent" else 200))
        self.send_header("Retry-After", "1")
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write({"/short": CONTENT[:100], "/other": CONTENT[::-1]}.get(self.path, CONTENT))

    def do_CONNECT(self):
        self.send_error(407)

    def log_message(self, *arguments):
        pass


@contextmanager
def serving(monkeypatch, scheme="http", context=None):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.address = [], f"127.0.0.1:{server.server_port}"
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        for name in NAMES:
            pin = pins.Pin(f"{scheme}://{server.address}/{name}", hashlib.sha256(CONTENT).hexdigest())
            monkeypatch.setitem(pins.pins(), name, pin)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def server(monkeypatch):
    with serving(monkeypatch) as server:
        yield server


def test_download(server, tmp_path):
    assert downloads.obtain(tmp_path / "good").read_bytes() == CONTENT
    assert [path.name for path in tmp_path.iterdir()] == ["good"]


def test_a_folder_is_asked_for_once_and_fetched_whole(server, tmp_path, monkeypatch):
    for name in ("album/1.jpg", "album/2.jpg"):
        monkeypatch.setitem(pins.pins(), name, pins.pins()["good"])
    assert (downloads.unavailable([tmp_path / "album"]), len(server.seen)) == ({}, 1)
    assert [path.read_bytes() for path in downloads.obtain(tmp_path / "album").iterdir()] == [CONTENT] * 2


@pytest.mark.parametrize(("name", "message"), [("absent", "404"), ("short", "cut short"), ("other", "SHA-256")])
def test_a_failed_download_leaves_nothing(server, tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        downloads.obtain(tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_raw_then_mirror_then_address(server, tmp_path, monkeypatch):
    monkeypatch.setenv("CDLEARN_MIRROR", str(tmp_path))
    (tmp_path / "absent").write_bytes(CONTENT)
    (tmp_path / "good").write_bytes(b"a damaged mirror")
    for name in ("absent", "good"):
        assert downloads.obtain(tmp_path / "raw" / name).read_bytes() == CONTENT
    (tmp_path / "raw/good").write_bytes(b"my edit")
    with pytest.raises(InputError, match="move it away"):
        downloads.obtain(tmp_path / "raw/good")
    assert "move it away" in downloads.unavailable([tmp_path / "raw/good"])["good"]
    assert (tmp_path / "raw/good").read_bytes() == b"my edit"


def test_asking_downloads_nothing(server, tmp_path):
    reasons = downloads.unavailable(tmp_path / name for name in ("absent", "good", "no_head"))
    assert list(reasons) == ["absent"]
    assert {verb for verb, _, _ in server.seen} == {"HEAD"}
    assert not list(tmp_path.iterdir())


def test_a_busy_server_is_asked_again_when_it_wishes(server, tmp_path):
    assert downloads.obtain(tmp_path / "busy_once").read_bytes() == CONTENT
    (_, _, first), (_, _, second) = server.seen
    assert second - first >= 1


def test_a_server_that_stays_busy_is_left_alone(server, tmp_path):
    reasons = downloads.unavailable([tmp_path / "busy", tmp_path / "good"])
    assert all("answered 429" in reasons[name] for name in ("busy", "good"))
    assert [path for _, path, _ in server.seen] == ["/busy"] * 4


def test_a_proxy_that_wants_a_password(monkeypatch, tmp_path):
    with serving(monkeypatch, "https") as proxy:
        monkeypatch.setenv("https_proxy", f"http://{proxy.address}")
        monkeypatch.setenv("no_proxy", "none.invalid")
        assert "the proxy answered 407" in downloads.unavailable([tmp_path / "good"])["good"]


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_a_bad_certificate(monkeypatch, tmp_path):
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -keyout key.pem -out certificate.pem"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "certificate.pem", tmp_path / "key.pem")
    with serving(monkeypatch, "https", context), pytest.raises(InputError, match="certificate"):
        downloads.obtain(tmp_path / "good")
