"""The local server treats a request as API Gateway does."""

import json
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest


@pytest.fixture
def get(dock, served):
    """Sends an address as it is written, which `requests` would not."""
    key = dock.key()

    def send(address, **headers):
        with closing(HTTPConnection(urlsplit(served).netloc)) as connection:
            connection.request("GET", address.removeprefix(served), headers={"X-Api-Key": key, **headers})
            response = connection.getresponse()
            return response.status, json.load(response), response.headers

    return send


def test_a_composite_id_must_be_percent_encoded_and_our_links_are(dock, get):
    dock.configure('[feeds.acme]\nid = ["A", "B"]')
    dock.load("A,B\n{x},y;\n{x},z;\n", "--feed", "acme")
    for raw in ("a|b", "{a", "a}"):
        status, body, _ = get(f"/record/metadata?id={raw}")
        assert (status, "%7C" in body["error"]["hint"]) == (400, True)
    assert get("/record/metadata?id=%7Bx%7D%7Cy%3B")[1] == {"A": "{x}", "B": "y;"}
    link = get("/records/metadata?page_size=1&query=A%7C%7CB%3C%3E'%7B%3B%7D'")[2]["Link"]
    assert get(link[1:].partition(">")[0])[1] == [{"A": "{x}", "B": "z;"}]


def test_a_raw_semicolon_splits_the_query_string(dock, get):
    dock.load("ID\n1\n2\n")
    assert get("/records/metadata?query=ID=2;page_size=5")[1] == [{"ID": "2"}]


def test_a_long_address_is_refused(dock, get):
    dock.load("ID\n1\n")
    assert [get("/records/metadata?query=" + "+" * n)[0] for n in (10_000, 10_300)] == [200, 414]


def test_connection_close_is_answered_in_kind(get):
    assert [get("/health", Connection=asked)[2]["Connection"] for asked in ("close", "TE, Close")] == ["close"] * 2
    assert get("/health")[2]["Connection"] is None
