import pytest
import requests

from chalicelib import wiring
from chalicelib.core.config import parse_config
from chalicelib.core.errors import BadConfig

APP = "https://app.example.com"


def allowed(response):
    return response.headers.get("Access-Control-Allow-Origin")


def test_only_a_named_origin_is_allowed(dock, served):
    dock.load("ID\n1\n")
    url, key = f"{served}/records/metadata", dock.key()
    assert allowed(requests.options(url, headers={"Origin": APP})) is None
    dock.configure('[api]\ncors = ["HTTPS://App.example.com:443/"]')
    for origin in (APP, f"{APP}.other.example", f"{APP}:8443", "http://app.example.com", "null"):
        for method, sent, status in [("OPTIONS", "", 204), ("GET", key, 200), ("POST", "wrong", 401)]:
            response = requests.request(method, url, headers={"Origin": origin, "X-Api-Key": sent})
            assert (response.status_code, allowed(response)) == (status, APP if origin == APP else None)
            assert "Origin" in response.headers["Vary"]


def test_a_query_needs_no_feeds_file(dock, served, monkeypatch):
    dock.load("ID\n1\n")
    url, key = f"{served}/records/metadata", {"X-Api-Key": dock.key()}
    dock.configure("[api")
    assert requests.post(url, headers={**key, "Origin": served}).json() == [{"ID": "1"}]
    monkeypatch.setattr(wiring, "_parsed", None)  # Reading it would now be a 500.
    assert requests.get(url, headers=key).json() == [{"ID": "1"}]


@pytest.mark.parametrize(
    "line",
    [
        'cors = ["*"]',
        'cors = ["null"]',
        'cors = ["https://*.a.com"]',
        'cors = ["a.com"]',
        f'cors = ["{APP}/page"]',
        f'cors = "{APP}"',
        "crs = []",
    ],
)
def test_what_is_no_list_of_origins_is_refused(line):
    with pytest.raises(BadConfig, match=r"^\[api\].*https://app.example.com"):
        parse_config(f"[api]\n{line}".encode())
