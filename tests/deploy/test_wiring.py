"""What a warm function does when secrets and settings change, or when the database goes silent."""

import json
import select
import socket
import socketserver
import threading
import time
from contextlib import contextmanager
from types import SimpleNamespace
from urllib.parse import quote, unquote, urlsplit

import pytest
from pymongo.errors import InvalidOperation

from chalicelib import wiring
from chalicelib.aws import secrets
from chalicelib.aws.clients import client
from chalicelib.aws.secrets import read_secret, reading_ahead, store_secret
from chalicelib.core.errors import BadConfig, Unavailable
from chalicelib.store.bucket.s3 import S3Bucket
from tests.deploy.lambdas import request_event


@pytest.fixture
def secret(s3_dock, s3_bucket, monkeypatch):
    """The name of the secret that holds the URI, which is read again at each use."""
    monkeypatch.setattr(wiring, "FRESH_SECONDS", 0)
    monkeypatch.setenv("FEEDDOCK_MONGODB_URI", f"secret:{s3_bucket}")
    store_secret(s3_bucket, s3_dock.environment["FEEDDOCK_MONGODB_URI"].encode())
    return s3_bucket


def test_a_client_is_kept_until_its_login_is_rotated_and_then_closed(secret, s3_dock):
    def log_in_as(user, password):
        uri = s3_dock.environment["FEEDDOCK_MONGODB_URI"].replace("://", f"://{user}:{quote(password)}@")
        store_secret(secret, uri.encode())
        return wiring.services().database

    for user in ("old", "new"):
        s3_dock.services.database.command("createUser", user, pwd=f"{user}:p@ss", roles=["readWrite"])
    first = log_in_as("old", "old:p@ss")
    assert wiring.services().database is first
    with pytest.raises(Unavailable, match="refused the login"):
        log_in_as("new", "wrong")
    [user] = log_in_as("new", "new:p@ss").command("connectionStatus")["authInfo"]["authenticatedUsers"]
    assert user["user"] == "new"
    with pytest.raises(InvalidOperation, match="after close"):
        for _ in range(500):
            first.command("ping")
            time.sleep(0.01)


def test_an_outage_of_secrets_manager_leaves_a_warm_function_working(secret, monkeypatch):
    first = wiring.services().database
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("AWS_ENDPOINT_URL_SECRETS_MANAGER", f"http://127.0.0.1:{closed.getsockname()[1]}")
        client.cache_clear()
        try:
            assert wiring.services().database is first
        finally:
            client.cache_clear()


@pytest.mark.parametrize(("trusted_seconds", "first"), [(3600, b"at the start"), (0, b"rotated")])
def test_a_secret_that_is_read_as_a_function_starts_serves_once_while_fresh(
    secret, monkeypatch, trusted_seconds, first
):
    monkeypatch.setenv("LAMBDA_TASK_ROOT", "/var/task")
    monkeypatch.setattr(secrets, "_AHEAD_SECONDS", trusted_seconds)
    store_secret(secret, b"at the start")
    with reading_ahead(f"secret:{secret}"):
        pass
    store_secret(secret, b"rotated")
    assert [read_secret(f"secret:{secret}") for _ in range(2)] == [first, b"rotated"]


def test_a_function_starts_without_its_secret_and_the_request_says_what_is_wrong(secret, monkeypatch):
    monkeypatch.setenv("LAMBDA_TASK_ROOT", "/var/task")
    with reading_ahead("secret:missing"):
        pass
    with pytest.raises(BadConfig, match="has no secret missing"):
        read_secret("secret:missing")


def test_a_published_feeds_file_is_picked_up(s3_dock, s3_bucket, monkeypatch):
    monkeypatch.setattr(wiring, "FRESH_SECONDS", 0)
    monkeypatch.setenv("FEEDDOCK_CONFIG", f"s3://{s3_bucket}/config/feeds.toml")
    for name in ("first", "second"):
        assert s3_dock.run("config", "push", s3_dock.file("new.toml", f"[feeds.{name}]")).exit_code == 0
        assert list(wiring.services().config().feeds) == [name]


def test_links_name_the_bucket_s_own_region(monkeypatch):
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    monkeypatch.setenv("AWS_DEFAULT_REGION", "eu-west-1")
    client.cache_clear()
    try:
        assert urlsplit(S3Bucket("name").upload_link("key")).netloc == "name.s3.eu-west-1.amazonaws.com"
    finally:
        client.cache_clear()


@contextmanager
def relay(mongodb_server, silent):
    """A port that leads to mongod. While `silent` is set, it takes all that is sent and passes nothing on."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.socket(socket.AF_UNIX) as server:
                server.connect(unquote(urlsplit(mongodb_server).netloc))
                other = {server: self.request, self.request: server}
                while data := (source := select.select(list(other), [], [])[0][0]).recv(65536):
                    if not silent.is_set():
                        other[source].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as listener:
        listener.daemon_threads = True
        threading.Thread(target=listener.serve_forever, args=(0.02,), daemon=True).start()
        yield listener.server_address[1]
        listener.shutdown()


def test_a_silent_database_is_an_error_of_ours_and_not_the_gateway_s_timeout(dock, mongodb_server, monkeypatch):
    from app import app

    def health(seconds):
        reply = app(request_event("/health"), SimpleNamespace(get_remaining_time_in_millis=lambda: seconds * 1000))
        return reply["statusCode"], json.loads(reply["body"])

    silent = threading.Event()
    with relay(mongodb_server, silent) as port:
        uri = f"mongodb://127.0.0.1:{port}/{dock.services.database.name}?directConnection=true"
        monkeypatch.setenv("FEEDDOCK_MONGODB_URI", uri)
        assert health(30)[0] == 200
        silent.set()
        status, body = health(1)
        assert (status, body["error"]["message"]) == (503, "MongoDB or the bucket did not answer in time.")
        silent.clear()
        assert health(30)[0] == 200
        wiring.services().database.client.close()
