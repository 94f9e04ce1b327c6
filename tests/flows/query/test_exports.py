import json
import time
from datetime import timedelta

import pytest
import requests

from chalicelib.core.model import NEVER, Deadline
from chalicelib.flows.query import exports as flow
from chalicelib.flows.query.answers import Query
from chalicelib.output.formats import FORMATS
from chalicelib.store.mongo import exports
from chalicelib.store.mongo.database import now, own

TITLES = "ID,Year\n" + "".join(f"{n:02},{1990 + n % 7}\n" for n in range(50))


def request(dock, sql="", format="json"):
    return flow.request_export(dock.services, Query("metadata", sql), FORMATS[format])["_id"]


def state(dock, export_id):
    return flow.describe_export(dock.services, flow.find_export(dock.services, export_id))


def finished(api, started):
    assert started.status_code == 202, started.text
    for _ in range(300):
        found = api.get(started.headers["Location"]).json()
        if found["status"] in ("done", "failed"):
            return found
        time.sleep(0.05)
    raise AssertionError("The export never finished")


def let_time_pass(dock, field):
    own(dock.services.database, "exports").update_many({}, {"$set": {field: now() - timedelta(minutes=5)}})


def test_an_export_over_http_is_only_for_keys_that_may_read_it(dock, api):
    dock.load(TITLES, "--collection", "films")
    done = finished(api, api.post("/exports", json={"query": "SELECT ID FROM films LIMIT 2", "format": "csv"}))
    assert (done["status"], done["rows"], done["filename"]) == ("done", 2, "films.csv")
    assert api.get(done["url"], headers={"X-Api-Key": None}).content.decode("utf-8-sig") == "ID\r\n00\r\n01\r\n"
    assert api.post("/exports", json={"collection": "films", "query": "Yaer > 1"}).status_code == 400
    assert api.get("/exports/nothing").status_code == 404
    api.headers["X-Api-Key"] = dock.key("--collection", "other")
    assert api.get(f"/exports/{done['id']}").status_code == 403
    assert api.post("/exports", json={"query": "SELECT * FROM films"}).status_code == 403


def test_letter_case_does_not_count_in_an_export_s_from(dock, api):
    dock.load(TITLES, "--collection", "films")
    done = finished(api, api.post("/exports", json={"query": "SELECT ID FROM Films"}))
    assert (done["collection"], done["rows"]) == ("films", 50)


def test_an_export_that_fails_says_why_and_has_no_link(api, cars):
    cars.insert_one({"make": "Saab"})
    failed = finished(api, api.post("/exports", json={"collection": "cars", "query": "mkae = 1"}))
    assert (failed["status"], failed["url"], failed["error"]["hint"]) == ("failed", None, 'Did you mean "make"?')


@pytest.mark.parametrize("format", ["json", "jsonl", "csv"])
def test_an_export_goes_on_across_runs_with_the_same_columns(s3_dock, format):
    dock, sql = s3_dock, "ORDER BY Year DESC LIMIT 48 OFFSET 1"
    dock.load(TITLES)
    expected = dock.run("query", sql, "--format", format).stdout_bytes
    export_id, runs = request(dock, sql, format), 0
    while dock.services.bucket.list(flow.REQUESTS):
        assert state(dock, export_id)["url"] is None
        flow.run_exports(dock.services, Deadline.after(0))
        runs += 1
        if runs == 1:
            dock.load("ID,Late\n07,x\n")
    assert runs > 3
    assert requests.get(state(dock, export_id)["url"]).content == expected


def test_the_sweep_revives_an_export_whose_run_died(dock):
    dock.load(TITLES)
    export_id, bucket = request(dock), dock.services.bucket
    bucket.delete(*bucket.list(flow.REQUESTS))
    dead = exports.claim_export(dock.services.database, 900)
    flow.tend_exports(dock.services)
    assert not bucket.list(flow.REQUESTS)
    let_time_pass(dock, "free_from")
    flow.tend_exports(dock.services)
    assert bucket.list(flow.REQUESTS)
    flow.run_exports(dock.services, NEVER)
    exports.release_export(dock.services.database, dead, {"status": "failed"})
    assert state(dock, export_id)["status"] == "done"
    assert json.loads(b"".join(bucket.read(bucket.list(flow.RESULTS)[0].key))) == dock.query()


def test_an_export_that_kills_every_run_fails(dock):
    export_id = request(dock)
    for _ in range(4):
        exports.claim_export(dock.services.database, 0)
    flow.run_exports(dock.services, NEVER)
    assert "interrupted" in state(dock, export_id)["error"]["message"]


def test_exports_and_large_answers_expire(dock, monkeypatch):
    dock.load(TITLES)
    request(dock, format="xlsx")
    flow.run_exports(dock.services, NEVER)
    flow.store_answer(dock.services, "metadata", FORMATS["json"], [b"[]"])
    flow.tend_exports(dock.services)
    assert len(dock.services.bucket.list(flow.RESULTS)) == 2
    let_time_pass(dock, "expires")
    later = time.time() + 7200
    monkeypatch.setattr(time, "time", lambda: later)
    flow.tend_exports(dock.services)
    assert dock.services.bucket.list(flow.RESULTS) == []
