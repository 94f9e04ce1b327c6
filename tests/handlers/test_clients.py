"""What other programs send: Bearer and Basic keys, links, and Accept."""

import json
import urllib.request

import pytest
import requests

from chalicelib.handlers import telemetry
from chalicelib.handlers.routes import records

CSV = "\ufeffID\r\n1\r\n2\r\n".encode()


@pytest.fixture
def url(dock, served):
    dock.load("ID\n1\n2\n")
    return f"{served}/records/metadata"


@pytest.fixture
def link(dock, served, url):
    return dock.run("keys", "add", "sheet", "--link", "--collection", "metadata", "--api", served + "/").stdout.strip()


def test_a_key_is_taken_as_a_bearer_token_or_as_the_password_of_basic(dock, url):
    key = dock.key()
    for scheme in ("Bearer ", "bearer  "):
        assert requests.get(url, headers={"Authorization": scheme + key}).status_code == 200
    assert [requests.post(url, auth=(user, key)).status_code for user in ("", "Zoë")] == [200, 200]
    for wrong in ("Bearer", "Bearer fd_x", "Basic", "Basic x", "Basic é", "Basic Ov8=", f"Digest {key}", key):
        assert requests.get(url, headers={"Authorization": wrong}).status_code == 401, wrong


def test_basic_is_asked_for_but_not_of_the_console(dock, url):
    basic = urllib.request.HTTPBasicAuthHandler()
    basic.add_password("feeddock", url, "me", dock.key())
    with urllib.request.build_opener(basic).open(url) as response:
        assert len(json.load(response)) == 2
    assert "Basic" not in requests.get(url, headers={"X-Api-Key": "old"}).headers["WWW-Authenticate"]


def test_a_page_cannot_act_with_the_password_that_a_browser_remembers(dock, served, url):
    form = {"auth": ("", dock.key("--admin")), "headers": {"Origin": "https://other.example"}}
    assert requests.post(f"{served}/deliveries/1/undo", **form).status_code == 403


def test_a_link_reads_its_collection_until_it_is_revoked(dock, served, link):
    assert requests.get(link).content == CSV
    first = requests.get(link, params={"page_size": 1, "query": "ORDER BY ID DESC"})
    assert requests.get(first.links["next"]["url"]).content == "\ufeffID\r\n1\r\n".encode()
    secret = link.rpartition("key=")[2]
    for method, path in [("GET", "/records/other"), ("GET", "/deliveries"), ("POST", "/exports")]:
        for sent in ({"params": {"key": secret}}, {"headers": {"X-Api-Key": secret}}):
            assert requests.request(method, served + path, **sent).status_code == 403
    assert dock.json("keys", "list")[0]["link"]
    dock.run("keys", "revoke", "sheet")
    assert requests.get(link).status_code == 401


def test_no_other_key_goes_in_an_address(dock, url, monkeypatch):
    assert requests.get(url, params={"key": dock.key()}).status_code == 401
    for options in ([], ["--collection", "a", "--admin"], ["--collection", "a", "--api", "example.com"]):
        assert dock.run("keys", "add", "sheet", "--link", *options).exit_code == 2
    monkeypatch.setenv("FEEDDOCK_STAGE", "prod")
    assert "--api" in dock.run("keys", "add", "sheet", "--link", "--collection", "a").stderr


def test_a_link_s_key_stays_out_of_logs(link, monkeypatch, caplog, capfd):
    monkeypatch.setattr(records, "prepare", None)
    telemetry.logger().addHandler(caplog.handler)
    try:
        assert requests.get(link).status_code == 500
    finally:
        telemetry.logger().removeHandler(caplog.handler)
    logged = str([vars(record) for record in caplog.records]) + caplog.text + str(capfd.readouterr())
    assert ("Unexpected error" in logged, link.rpartition("key=")[2] in logged) == (True, False)


def test_accept_chooses_the_format_unless_one_is_named(dock, url):
    key = dock.key()

    def get(accept, **parameters):
        return requests.get(url, parameters, headers={"X-Api-Key": key, "Accept": accept})

    for accept, expected in {
        "text/csv": "text/csv",
        "*/*, Text/CSV; charset=utf-8": "text/csv",
        "application/json;q=0.5, text/*": "text/csv",
        "application/x-ndjson": "application/x-ndjson",
        "text/csv;q=0.5, application/json": "application/json",
        "text/csv;q=0": "application/json",
        "application/json, text/plain, */*": "application/json",
        "text/html,application/xml;q=0.9,*/*;q=0.8": "application/json",
        "image/png;q=x": "application/json",
    }.items():
        assert get(accept).headers["Content-Type"].partition(";")[0] == expected, accept
    assert (get("text/csv").content, len(get("text/csv", format="json").json())) == (CSV, 2)
