import json
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import requests
from bson import Int64
from msgspec.structs import replace

from chalicelib.core.deadline import NEVER, Deadline
from chalicelib.core.errors import Conflict, Forbidden
from chalicelib.flows.query import answer_files, export_runs
from chalicelib.flows.query import exports as flow
from chalicelib.flows.query.access import Query
from chalicelib.output.formats import FORMATS
from chalicelib.store.mongo.answers import exports
from chalicelib.store.mongo.database import now, own
from chalicelib.store.mongo.keys import find_key, revoke_key

TITLES = "ID,Year\n" + "".join(f"{n:02},{1990 + n % 7}\n" for n in range(50))


def new_key(dock, *options):
    return find_key(dock.services.database, dock.key(*options))


def request(dock, sql="", format="json", key=None):
    return flow.request_export(dock.services, key or new_key(dock), Query("metadata", sql), FORMATS[format]).id


def state(dock, export_id):
    return flow.describe_export(dock.services, exports.find_export(dock.services.database, export_id))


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
    assert api.get(f"/exports/{done['id']}").status_code == 404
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
    while dock.services.bucket.list(export_runs.REQUESTS):
        assert state(dock, export_id).url is None
        export_runs.run_exports(dock.services, Deadline.after(0))
        runs += 1
        if runs == 1:
            dock.load("ID,Late\n07,x\n")
    assert runs > 3
    assert requests.get(state(dock, export_id).url).content == expected


def test_all_runs_of_an_export_have_one_now(dock):
    dock.load(TITLES)
    export_id, runs = request(dock, "SELECT ID, NOW() AS at ORDER BY Year - JULIANDAY('now')"), 0
    while dock.services.bucket.list(export_runs.REQUESTS):
        export_runs.run_exports(dock.services, Deadline.after(0))
        runs += 1
        assert runs < 20
    [part] = exports.find_export(dock.services.database, export_id).parts
    rows = json.loads(b"".join(dock.services.bucket.read(part)))
    assert runs > 3
    assert (len({row["ID"] for row in rows}), len(rows), len({row["at"] for row in rows})) == (50, 50, 1)


def test_the_sweep_revives_an_export_whose_run_died(dock):
    dock.load(TITLES)
    export_id, bucket = request(dock), dock.services.bucket
    bucket.delete(*bucket.list(export_runs.REQUESTS))
    dead = exports.claim_export(dock.services.database, 900)
    export_runs.tend_exports(dock.services)
    assert not bucket.list(export_runs.REQUESTS)
    let_time_pass(dock, "free_from")
    export_runs.tend_exports(dock.services)
    assert bucket.list(export_runs.REQUESTS)
    export_runs.run_exports(dock.services, NEVER)
    exports.release_export(dock.services.database, replace(dead, status="failed"))
    assert state(dock, export_id).status == "done"
    assert json.loads(b"".join(bucket.read(bucket.list(answer_files.RESULTS)[0].key))) == dock.query()


def test_an_export_that_kills_every_run_fails(dock):
    export_id = request(dock)
    for _ in range(4):
        exports.claim_export(dock.services.database, 0)
    export_runs.run_exports(dock.services, NEVER)
    assert "interrupted" in state(dock, export_id).error.message


def test_a_key_has_five_exports_under_way_however_they_are_asked_for(dock):
    dock.load(TITLES)
    key = new_key(dock)
    with ThreadPoolExecutor(12) as threads:
        asked = [threads.submit(request, dock, key=key) for _ in range(12)]
    taken = [one.result() for one in asked if not isinstance(one.exception(), flow.TooManyExports)]
    assert len(taken) == own(dock.services.database, "exports").count_documents({}) == 5
    assert state(dock, request(dock)).status == "waiting"  # another key's
    flow.cancel_export(dock.services, key, taken[0])
    request(dock, key=key)
    with pytest.raises(flow.TooManyExports):
        request(dock, key=key)
    export_runs.run_exports(dock.services, NEVER)
    assert [state(dock, one).status for one in taken] == ["cancelled", "done", "done", "done", "done"]
    request(dock, key=key)


def test_a_cancelled_export_keeps_its_place_until_its_run_lets_go(dock, monkeypatch):
    monkeypatch.setattr(flow, "MOST_UNDER_WAY", 1)
    key = new_key(dock)
    export_id = request(dock, key=key)
    held = exports.claim_export(dock.services.database, 900)
    flow.cancel_export(dock.services, key, export_id)
    with pytest.raises(flow.TooManyExports):
        request(dock, key=key)
    exports.release_export(dock.services.database, replace(held, status="done"))
    assert state(dock, export_id).status == "cancelled"
    request(dock, key=key)


def test_its_own_key_or_an_admin_s_cancels_an_export(dock, api, monkeypatch):
    monkeypatch.setattr(export_runs, "trigger_run", lambda _: None)
    dock.load(TITLES)
    started = [api.post("/exports") for _ in range(6)]
    assert [one.status_code for one in started] == [202] * 5 + [429]
    first, second, third = (one.json()["id"] for one in started[:3])
    cancelled = api.delete(f"/exports/{first}").json()
    assert (cancelled["status"], cancelled["url"], cancelled["error"]["code"]) == ("cancelled", None, "cancelled")
    assert api.delete(f"/exports/{first}").json() == api.get(f"/exports/{first}").json() == cancelled
    with pytest.raises(Forbidden):
        flow.cancel_export(dock.services, new_key(dock), second)
    assert flow.cancel_export(dock.services, new_key(dock, "--admin"), second).status == "cancelled"
    export_runs.run_exports(dock.services, NEVER)
    with pytest.raises(Conflict):
        flow.cancel_export(dock.services, new_key(dock, "--admin"), third)


@pytest.mark.parametrize("how", ["cancel", "revoke", "expire"])
@pytest.mark.parametrize("format", ["csv", "xlsx"])
def test_an_export_stops_in_the_middle_of_a_run(dock, monkeypatch, how, format):
    dock.load(TITLES)
    key, database, read, batches = new_key(dock), dock.services.database, [], export_runs.Answer.batches
    export_id = request(dock, format=format, key=key)
    stop = {
        "cancel": lambda: flow.cancel_export(dock.services, key, export_id),
        "revoke": lambda: (revoke_key(database, key.name), dock.run("keys", "add", key.name)),
        "expire": lambda: own(database, "keys").update_many({}, {"$set": {"expires": now()}}),
    }[how]

    def stopped_after_one(*arguments):
        for rows in batches(*arguments):
            read.extend(rows)
            stop()
            yield rows

    monkeypatch.setattr(export_runs, "_CHECK_SECONDS", 0)
    monkeypatch.setattr(export_runs.Answer, "batches", stopped_after_one)
    export_runs.run_exports(dock.services, NEVER)
    assert 0 < len(read) < 50
    assert (state(dock, export_id).status, dock.services.bucket.list(answer_files.RESULTS)) == ("cancelled", [])


def test_exports_of_format_1_open_and_go_on(dock):
    dock.load(TITLES)
    times = {"requested": now(), "free_from": now(), "expires": now() + timedelta(days=1)}
    asked = {"collection": "metadata", "query": "", "unwind": [], "format": "csv", "tries": 0, "parts": [], **times}
    error = {"code": "too_slow", "message": "Slow.", "hint": None}
    own(dock.services.database, "exports").insert_many(
        [
            {"_id": "new", **asked, "status": "waiting", "rows": 0, "bytes": 0},
            {"_id": "old", **asked, "status": "failed", "rows": 9, "bytes": Int64(2**33), "run": "r", "error": error},
        ]
    )
    export_runs.run_exports(dock.services, NEVER)
    assert (state(dock, "new").status, state(dock, "new").rows) == ("done", 50)
    assert (state(dock, "old").bytes, state(dock, "old").error.message) == (2**33, "Slow.")


def test_exports_and_large_answers_expire(dock, monkeypatch):
    dock.load(TITLES)
    request(dock, format="xlsx")
    export_runs.run_exports(dock.services, NEVER)
    answer_files.store_answer(dock.services, "metadata", FORMATS["json"], [b"[]"])
    export_runs.tend_exports(dock.services)
    assert len(dock.services.bucket.list(answer_files.RESULTS)) == 2
    let_time_pass(dock, "expires")
    later = time.time() + 7200
    monkeypatch.setattr(time, "time", lambda: later)
    export_runs.tend_exports(dock.services)
    assert dock.services.bucket.list(answer_files.RESULTS) == []
