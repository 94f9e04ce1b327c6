"""Keys, errors and the operations routes, over real HTTP."""

import csv
import io
import json
import time
import urllib.request
from datetime import timedelta

import pytest
import requests

from chalicelib.handlers.api import Api
from chalicelib.store.mongo.database import now
from chalicelib.store.mongo.keys import add_key
from tests.support.dock import csv_bytes

PUBLIC = {"/", "/health", "/openapi.json"}
FOR_READERS = {
    "/me",
    "/records/{collection}",
    "/records/{collection}/csv",
    "/records/{collection}/count",
    "/fields/{collection}",
    "/record/{collection}",
    "/history/{collection}",
    "/sources/{collection}",
    "/conflicts/{collection}",
    "/changes/{collection}",
    "/exports",
    "/exports/{id}",
}


def caller(served, key):
    def call(method, path, **options):
        return requests.request(method, served + path, headers={"X-Api-Key": key}, **options)

    return call


@pytest.fixture
def admin(dock, served):
    return caller(served, dock.key("--admin"))


def eventually(call, path, done):
    for _ in range(300):
        if done(found := call("GET", path).json()):
            return found
        time.sleep(0.1)
    raise AssertionError(found)


def previewed(call, path):
    asked = call("POST", path, json={"preview": True})
    assert asked.status_code == 202, asked.text
    return eventually(call, f"/previews/{asked.json()['id']}", lambda found: found["status"] == "done")["result"]


def routes():
    return [(method, path) for path, methods in Api().routes.items() for method in methods if method != "OPTIONS"]


def test_every_route_but_three_needs_a_key_and_operations_need_an_admin(dock, served):
    dock.load("ID\n1\n")
    reader = dock.key()
    for method, route in routes():
        path = route.format(collection="metadata", id="1")
        statuses = [caller(served, key)(method, path).status_code for key in ("", "fd_wrong", reader)]
        if route in PUBLIC:
            assert statuses == [200, 200, 200], route
        else:
            assert statuses[:2] == [401, 401], route
            assert (statuses[2] == 403) == (
                route not in FOR_READERS or (route.startswith("/record/") and method != "GET")
            ), route


def test_a_keys_collections_limit_every_route(dock, served):
    dock.configure('[feeds.acme]\n[feeds.garage]\ncollection = "cars"')
    dock.load("ID\n1\n", "--feed", "acme")
    dock.load("ID\n1\n", "--feed", "garage")
    call = caller(served, dock.key("--admin", "--collection", "cars"))
    for method, route in routes():
        if route.startswith("/deliveries/") or "{collection}" in route:
            refusal = 403 if "{collection}" in route else 404
            assert call(method, route.format(collection="metadata", id="1")).status_code == refusal, route
    assert call("POST", "/uploads", json={"feed": "acme", "file": "a.csv"}).status_code == 403
    assert call("POST", "/exports", json={"collection": "metadata"}).status_code == 403
    assert call("GET", "/deliveries?collection=metadata").status_code == 403
    assert [one["feed"] for one in call("GET", "/deliveries").json()] == ["garage"]
    assert [one["name"] for one in call("GET", "/feeds").json()] == ["garage"]
    assert call("GET", "/me").json()["collections"] == ["cars"]


def test_only_loaded_and_named_collections_are_served(dock, admin):
    dock.services.database.cars.insert_one({"Make": "Saab"})
    for name in ("cars", "_feeddock.keys", "system.views", "a%00b"):
        assert admin("GET", f"/records/{name}").status_code == 404
    dock.configure("[collections.cars]")
    assert admin("GET", "/records/cars").json() == [{"Make": "Saab"}]


def test_keys_are_stored_hashed_and_can_be_revoked(dock, served):
    key = dock.run("keys", "add", "analyst").stdout.strip()
    assert key not in str(list(dock.services.database["_feeddock.keys"].find())) + dock.run("keys", "list").stdout
    assert caller(served, key)("GET", "/me").json()["name"] == "analyst"
    dock.run("keys", "revoke", "analyst")
    refused = caller(served, key)("GET", "/me")
    assert (refused.status_code, set(refused.json()["error"])) == (401, {"code", "message", "hint"})
    assert refused.headers["X-Request-Id"]


def test_a_key_ends_on_time_though_mongodb_removes_it_later(dock, served):
    keys = [add_key(dock.services.database, f"k{hours}", lasts=timedelta(hours=hours)) for hours in (1, -1)]
    assert [caller(served, key)("GET", "/me").status_code for key in keys] == [200, 401]


def test_a_request_with_no_accept_header_is_answered(served):
    assert json.load(urllib.request.urlopen(f"{served}/health")) == {"status": "ok"}


def test_a_bug_shows_no_stack_trace(dock, admin):
    dock.load("ID\n1\n")
    dock.services.database["_feeddock.deliveries"].update_many({}, {"$unset": {"file": ""}})
    failed = admin("GET", "/deliveries/1")
    assert failed.status_code == 500
    assert failed.headers["X-Request-Id"] in failed.json()["error"]["hint"]
    assert "ValidationError" not in failed.text


def test_deliveries_are_listed_filtered_and_paged(dock, admin):
    for content in ("ID\n1\n", "Title\nOne\n", "ID\n2\n"):
        dock.load(content)
    for query, ids in {"": "321", "status=failed": "2", "limit=2": "32", "before=2": "1", "feed=acme": ""}.items():
        assert "".join(one["id"] for one in admin("GET", f"/deliveries?{query}").json()) == ids
    for query in ("status=fail", "limit=0", "limit=x", "feed=a&feed=b"):
        assert admin("GET", f"/deliveries?{query}").status_code == 400
    assert admin("GET", "/deliveries/1").json() == dock.json("deliveries", 1)
    assert admin("GET", "/deliveries/nope").status_code == 404


def test_a_misspelt_parameter_is_refused_and_not_left_out(dock, admin):
    dock.configure("[feeds.acme]")
    dock.load("ID\n1\n")
    for method, path, meant in [
        ("GET", "/deliveries?staus=failed", "status"),
        ("POST", "/uploads?fed=acme&file=a.csv", "feed"),
        ("POST", "/deliveries/1/undo?preveiw=true", "preview"),
        ("GET", "/history/metadata?id=1&lnk=1", "link"),
    ]:
        refused = admin(method, path)
        assert (refused.status_code, refused.json()["error"]["hint"]) == (400, f'Did you mean "{meant}"?')
    assert admin("GET", "/record/metadata?id=1&link=false").json() == {"ID": "1"}


def test_all_issues_and_the_original_file_download(dock, admin):
    content = csv_bytes(["ID", "Title"], ["1", "One"], *(["", f"Film {n}"] for n in range(2500)))
    receipt = dock.load(content, name="=Фильмы; 100%.csv")
    assert (len(receipt["issues"]), receipt["issue_count"]) == (100, 2500)
    download = admin("GET", "/deliveries/1/issues").content
    rows = list(csv.DictReader(io.StringIO(download.decode("utf-8-sig"))))
    assert [int(row["row"]) for row in rows] == list(range(3, 2503))
    assert not rows[0]["file"].startswith("=")
    assert dock.run("deliveries", 1, "--issues").stdout_bytes == download
    assert admin("GET", "/deliveries/1/file").content == content
    link = admin("GET", "/deliveries/1/file?link=1").json()["url"]
    assert requests.get(link).content == content
    assert requests.get(link.replace("processed", "failed")).status_code == 403
    assert requests.put(link, b"other").status_code == 403


def test_undo_is_previewed_then_run_by_the_loader(dock, admin):
    dock.load("ID,Title\n1,One\n")
    dock.load("ID,Title\n1,Uno\n")
    assert previewed(admin, "/deliveries/2/undo")["undone"]["restored"] == 1
    assert admin("POST", "/deliveries/2/undo?dry_run=true").status_code == 400
    assert dock.query() == [{"ID": "1", "Title": "Uno"}]
    assert admin("POST", "/deliveries/2/undo").status_code == 202
    eventually(admin, "/deliveries/2", lambda found: found["status"] == "undone")
    assert admin("GET", "/history/metadata?id=1").json()[0].items() >= {"action": "undo", "new": "One"}.items()
    assert admin("POST", "/deliveries/2/undo").status_code == 409


def test_an_upload_waits_until_it_is_confirmed(dock, admin):
    dock.configure("[feeds.acme]")
    upload = admin("POST", "/uploads", json={"feed": "acme", "file": "../../titles.csv"}).json()
    confirm = f"/uploads/{upload['id']}/confirm"
    assert admin("POST", confirm).status_code == 409
    requests.put(upload["url"], b"ID,Title\n1,One\n").raise_for_status()
    assert previewed(admin, confirm)["inserted"] == 1
    assert dock.json("deliveries") == []
    assert [admin("POST", confirm).json()["id"] for _ in range(2)] == ["1", "1"]
    eventually(admin, "/deliveries/1", lambda found: found["status"] == "loaded")
    assert dock.query() == [{"ID": "1", "Title": "One"}]
    assert admin("GET", "/deliveries/1/file").content == b"ID,Title\n1,One\n"


def test_an_upload_takes_its_own_id_and_checks_it(dock, admin):
    assert admin("POST", "/uploads", json={"file": "a.csv", "encoding": "klingon"}).status_code == 400
    assert admin("POST", "/uploads", json={"file": "a.csv", "id": [7]}).status_code == 400
    upload = admin("POST", "/uploads", json={"file": "a.csv", "id": "No", "encoding": "windows-1251"}).json()
    requests.put(upload["url"], "No,Title\n1,Солярис\n".encode("cp1251")).raise_for_status()
    confirm = f"/uploads/{upload['id']}/confirm"
    assert previewed(admin, confirm)["inserted"] == 1
    admin("POST", confirm).raise_for_status()
    eventually(admin, "/deliveries/1", lambda found: found["status"] == "loaded")
    assert dock.query() == [{"No": "1", "Title": "Солярис"}]


def test_a_retry_is_no_sign_of_life_and_a_feed_can_be_holding_and_late(dock, admin, monkeypatch):
    dock.configure('[feeds.acme]\nhold_above = 0.3\nexpect_every = "1h"')
    for year in (1999, 2001):
        dock.load(csv_bytes(["ID", "Year"], *([n, year] for n in range(20))), "--feed", "acme")
    dock.json("retry", "1")
    [feed] = admin("GET", "/feeds").json()
    assert (feed["states"], feed["last_delivery"]["id"]) == (["holding"], "2")
    assert admin("GET", "/deliveries/1").json()["retried_as"] == "3"
    monkeypatch.setattr("chalicelib.flows.operate.feed_health.now", lambda: now() + timedelta(hours=2))
    assert "holding, late" in dock.run("feeds").stdout


@pytest.mark.parametrize(("mode", "left"), [("merge", ["2", "1"]), ("snapshot", [])])
def test_only_a_later_snapshot_mends_a_failed_file(dock, admin, mode, left):
    dock.configure(f'[feeds.acme]\nmode = "{mode}"')
    for text in ("Title\nOne\n", "ID,Title\n,One\n", "ID\n1\n"):
        dock.load(text, "--feed", "acme")
    assert [problem["delivery"] for problem in dock.json("feeds")[0]["problems"]] == left
    assert ("Every row was rejected" in dock.run("feeds").stdout) == bool(left)
    assert admin("POST", "/deliveries/3/dismiss").status_code == 409
    assert [one["id"] for one in dock.json("dismiss", "--feed", "acme")] == left
    assert dock.json("feeds")[0]["states"] == ["healthy"]
