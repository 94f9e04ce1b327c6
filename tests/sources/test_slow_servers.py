"""Servers that are never silent for as long as the timeout, and never finish."""

import asyncio
import socket
import threading
import time
from contextlib import suppress

import pytest

from chalicelib.core.deadline import Deadline
from chalicelib.flows.operate.feed_health import feed_statuses
from chalicelib.flows.pull import download
from chalicelib.local.demo.https_server import RegisterSite
from tests.support.servers import DAY

TIMEOUT = "0.4s"
PAUSE = 0.02


def ftp_server(verb, piece=b"x"):
    class Endless:
        def more(self):
            time.sleep(PAUSE)
            return piece

    class Hooks:
        use_sendfile = False

        def push_dtp_data(self, data, isproducer=False, file=None, cmd=None):
            super().push_dtp_data(*((Endless(), True) if cmd == verb else (data, isproducer)), file, cmd)

    return {"hooks": Hooks}


def https_server(path, start=b"HTTP/1.1 200 OK\r\nContent-Length: 99999999\r\n\r\n", piece=b"x"):
    class Site(RegisterSite):
        def do_GET(self):
            if self.path != path:
                return super().do_GET()
            self.wfile.write(start)
            while True:
                self.wfile.write(piece)
                time.sleep(PAUSE)

    return {"site": Site}


def sftp_server(piece=b"x"):
    class Hooks:
        async def read(self, file, offset, size):
            await asyncio.sleep(PAUSE)
            return piece

    return {"hooks": Hooks}


@pytest.mark.parametrize(
    ("protocol", "server"),
    [
        pytest.param("ftp", ftp_server("MLSD"), id="ftp-listing"),
        pytest.param("ftp", ftp_server("RETR"), id="ftp-file"),
        pytest.param("ftps", ftp_server("RETR"), id="ftps-file"),
        pytest.param("https", https_server("/outbox/"), id="https-page"),
        pytest.param("https", https_server("/outbox/", b"HTTP/1.1 200 OK\r\nServer: "), id="https-headers"),
        pytest.param("https", https_server("/outbox/a.csv"), id="https-file"),
        pytest.param("sftp", sftp_server(), id="sftp-file"),
    ],
)
def test_a_trickle_fails_the_feed(serve, dock, pulls, protocol, server):
    partner = serve(protocol, **server)
    partner.put("a.csv", "a" * 5000, age=DAY)
    dock.configure(partner.feed(timeout=TIMEOUT))
    pulled = pulls()
    assert pulled.deliveries == []
    assert ("If it is only slow" if protocol == "sftp" else "sends too slowly") in pulled.error
    assert [feed.state for feed in feed_statuses(dock.services)] == ["failing"]


def test_a_greeting_that_trickles(dock, pulls):
    def greet():
        with listener.accept()[0] as connection, suppress(OSError):
            while True:
                connection.sendall(b"220-Welcome\r\n")
                time.sleep(PAUSE)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=greet, daemon=True).start()
        dock.configure(f'[feeds.acme]\nurl = "ftp://127.0.0.1:{listener.getsockname()[1]}"\ntimeout = "{TIMEOUT}"')
        assert "sends too slowly" in pulls().error


@pytest.mark.parametrize(
    ("protocol", "server"),
    [("ftp", ftp_server("MLSD", b"x" * 5000)), ("https", https_server("/outbox/", piece=b"x" * 5000))],
)
def test_a_steady_answer_goes_on_until_the_pull_s_time_is_up(serve, dock, pulls, monkeypatch, protocol, server):
    monkeypatch.setattr(download, "_OVERTIME_SECONDS", 0)
    monkeypatch.setattr(download, "_LAST_REQUEST_SECONDS", 0)
    dock.configure(serve(protocol, **server).feed(timeout=TIMEOUT))
    assert "did not finish in the time that a pull has" in pulls(deadline=Deadline.after(1.2)).error
