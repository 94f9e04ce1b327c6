"""A key that is limited to some collections learns nothing of the others."""

import pytest
import requests

from tests.handlers.test_operations_api import caller

FEEDS = '[feeds.garage]\ncollection = "cars"\n[feeds.merger]\ncollection = "hidden"\n'


@pytest.fixture
def limited(dock, served):
    dock.configure(FEEDS)
    return caller(served, dock.key("--admin", "--collection", "cars"))


def test_what_belongs_to_another_collection_looks_like_what_does_not_exist(dock, served, limited):
    admin = caller(served, dock.key("--admin"))
    dock.load("ID\n1\n", "--feed", "merger")
    upload = admin("POST", "/uploads", json={"feed": "merger", "file": "a.csv"}).json()["id"]
    preview = admin("POST", "/deliveries/1/undo", json={"preview": True}).json()["id"]
    export = admin("POST", "/exports", json={"collection": "hidden"}).json()["id"]
    for method, path, real in [
        *(("GET", "/deliveries/{}" + tail, "1") for tail in ("", "/issues", "/file")),
        *(("POST", "/deliveries/{}/" + action, "1") for action in ("undo", "approve", "reject", "retry")),
        ("GET", "/deliveries?before={}", "1"),
        ("GET", "/deliveries?collection={}", "hidden"),
        ("GET", "/deliveries?feed={}", "merger"),
        ("GET", "/previews/{}", preview),
        ("POST", "/uploads/{}/confirm", upload),
        ("POST", "/uploads?file=a.csv&feed={}", "merger"),
        ("GET", "/exports/{}", export),
        ("DELETE", "/exports/{}", export),
        ("POST", "/exports?query=SELECT * FROM {}", "hidden"),
        *(("GET", f"/{route}/{{}}", "hidden") for route in ("records", "record", "history", "fields")),
    ]:
        there, absent = (limited(method, path.format(name)) for name in (real, "777"))
        assert (there.status_code, there.text.replace(real, "777")) == (absent.status_code, absent.text), path


def test_a_hint_names_only_the_key_s_own_feeds(limited):
    assert "merger" not in limited("POST", "/uploads?file=a.csv&feed=mergr").text
    assert "garage" in limited("POST", "/uploads?file=a.csv&feed=garag").json()["error"]["hint"]


@pytest.mark.parametrize("feeds", ['[feeds.garage]\ncollection = "hidden"', "[feeds.garage-hidden]"])
def test_a_feed_that_has_moved_or_gone_does_not_say_where(dock, limited, feeds):
    dock.configure('[feeds.garage]\ncollection = "cars"\nhold_above = 0.1')
    for year in (1, 2):
        receipt = dock.load("ID,Year\n" + "".join(f"{n},{year}\n" for n in range(30)), "--feed", "garage")
    assert receipt["status"] == "held"
    upload = limited("POST", "/uploads", json={"feed": "garage", "file": "a.csv"}).json()
    requests.put(upload["url"], b"ID\n1\n").raise_for_status()
    dock.configure(feeds)
    for path in ("/deliveries/1/retry", "/deliveries/2/approve", f"/uploads/{upload['id']}/confirm"):
        for preview in (True, False):
            refused = limited("POST", path, json={"preview": preview})
            assert (refused.status_code, "hidden" in refused.text) == (403, False), path


def test_a_feed_shows_nothing_from_its_earlier_collection(dock, served, limited):
    dock.load("ID\n1\n", "--feed", "garage", name="own.csv")
    dock.configure('[feeds.garage]\ncollection = "hidden"')
    dock.load("ID\n1\n2\n", "--feed", "garage", name="hidden.csv")
    dock.load("hidden\n1\n", "--feed", "garage", name="hidden.csv")
    dock.configure(FEEDS)
    listing = limited("GET", "/feeds")
    [feed] = listing.json()
    assert "hidden" not in listing.text
    assert (feed["state"], feed["last_delivery"]["file"]) == ("healthy", "own.csv")
    assert sum(day["rows"] for day in feed["rows_by_day"]) == 1
    whole = caller(served, dock.key("--admin"))("GET", "/feeds").json()[0]
    assert (whole["state"], sum(day["rows"] for day in whole["rows_by_day"])) == ("failing", 3)


def test_a_fault_in_the_feeds_file_is_told_only_to_a_key_for_everything(dock, served, limited):
    everything = caller(served, dock.key("--admin"))
    dock.configure("[collections.hidden]\nwrong = 1")
    refused = limited("GET", "/me")
    assert (refused.json()["error"]["code"], "hidden" in refused.text) == ("bad_config", False)
    assert "hidden" in everything("GET", "/me").text
