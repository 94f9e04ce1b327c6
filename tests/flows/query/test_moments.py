"""Answers show whole deliveries, or say that they may not; and their ETags."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from chalicelib.core.deadline import Deadline
from chalicelib.core.errors import TooSlow
from chalicelib.flows.operate.sweep import sweep
from chalicelib.flows.query import export_runs, exports
from chalicelib.flows.query.access import Query
from chalicelib.flows.query.answers import NOT_WHOLE, inputs_of, prepare
from chalicelib.flows.query.indexes import ensure_indexes
from chalicelib.flows.query.moments import moment_at
from chalicelib.flows.queue.queue import load_waiting
from chalicelib.output.formats import FORMATS
from chalicelib.store.mongo.answers import pasts, snapshots
from chalicelib.store.mongo.database import own
from chalicelib.store.mongo.keys import list_keys
from tests.cli.test_embedded_database import standalone
from tests.support.deliver import act, deliver, put
from tests.support.dock import Dock
from tests.support.faults import Fault, recover, under
from tests.support.readers import Mirror, answered

JOIN = "SELECT m.Title, a.Title AS Avail FROM metadata m JOIN avails a ON a.ID = m.ID WHERE m.ID = 0"


@pytest.fixture(autouse=True)
def no_triggers(monkeypatch):
    """These tests load and export by themselves."""
    monkeypatch.setattr("chalicelib.handlers.local._Triggers.on_new_objects", lambda *_: None)


def titles(word, count=100):
    return "ID,Title\n" + "".join(f"{number},{word}\n" for number in range(count))


@contextmanager
def left_half_done(dock, content, feed="manual"):
    """Its records are written, and its loader has died before the receipt."""

    class Dying(Fault):
        def run(self, name, error, call):
            self.at = name if any(one.endswith((".bulk_write", ".insert_many")) for one in self.calls) else None
            return super().run(name, error, call)

    put(dock.services, "half.csv", content, feed)
    with under(fault := Dying(kind="kill"), dock.services) as faulty:
        sweep(faulty)
    assert fault.struck
    yield
    recover(dock.services)


def outlast_snapshots(dock):
    database, before = dock.services.database, snapshots.time_now(dock.services.database)
    was = database.client.admin.command("setParameter", minSnapshotHistoryWindowInSeconds=0)["was"]
    try:
        for _ in range(500):
            own(database, "scratch").insert_one({})
            if moment_at(database, ["avails"], before) is None:
                return
            time.sleep(0.02)
        raise AssertionError("The snapshot is still there")
    finally:
        database.client.admin.command("setParameter", minSnapshotHistoryWindowInSeconds=was)


def test_a_delivery_under_way_shows_nowhere_until_no_snapshot_is_left(dock, api):
    dock.load(titles("Old"))
    before = api.get("/records/metadata")
    (mirror := Mirror(dock.services)).follow()
    with left_half_done(dock, "ID,Title,Year\n0,New,1999\n500,New,\n"):
        assert dock.services.database["metadata"].count_documents({"Title": "New"})
        during = api.get("/records/metadata")
        assert (during.json(), during.headers["ETag"]) == (before.json(), before.headers["ETag"])
        assert "X-Warning" not in during.headers
        assert [one["name"] for one in dock.json("fields")] == ["ID", "Title"]
        assert [api.get(f"/{route}/metadata?id=500").status_code for route in ("record", "history")] == [404, 404]

        outlast_snapshots(dock)
        late = api.get("/records/metadata", headers={"If-None-Match": before.headers["ETag"]})
        assert (late.status_code, late.headers["X-Warning"], late.headers.get("ETag")) == (200, NOT_WHOLE, None)
        assert NOT_WHOLE in dock.run("query").stderr
        assert (mirror.follow(), len(Mirror(dock.services).follow())) == ([], 100)
        assert answered(dock.services, as_of="1") == (before.json(), {"ID", "Title"}, None)
    assert len(dock.query("Title = 'New'")) == len(mirror.follow()) == 2


def test_a_first_delivery_under_way_leaves_the_collection_empty(dock, api):
    with left_half_done(dock, titles("New")):
        assert api.get("/records/metadata").json() == []


def test_a_join_goes_back_to_before_all_that_overlap(dock):
    dock.configure('[feeds.acme]\ncollection = "avails"')
    dock.load(titles("Old"))
    dock.load(titles("Old"), "--feed", "acme")
    with left_half_done(dock, titles("New")), left_half_done(dock, titles("New"), "acme"):
        assert dock.services.database["avails"].count_documents({"Title": "New"})
        assert answered(dock.services, JOIN)[::2] == ([{"Title": "Old", "Avail": "Old"}], None)


@pytest.mark.parametrize("meanwhile", [None, "ID,Title\n5999,New\n", "delete"])
def test_an_answer_that_outlasts_its_snapshot_goes_on_or_says_why_not(dock, meanwhile):
    dock.load(titles("Old", 6000))
    answer = prepare(dock.services, Query("metadata"), inputs_of(dock.services, Query("metadata")))
    batches = answer.batches()
    rows = next(batches)
    if meanwhile:
        dock.run("delete", rows[0]["ID"]) if meanwhile == "delete" else dock.load(meanwhile)
    outlast_snapshots(dock)
    if meanwhile == "delete":
        with pytest.raises(TooSlow, match="outlasted"):
            list(batches)
        return
    rows += [row for batch in batches for row in batch]
    assert sorted(int(row["ID"]) for row in rows) == list(range(6000))
    assert (answer.moment.time, answer.warning()) == (None, NOT_WHOLE if meanwhile else None)


@pytest.mark.parametrize("outlasts", [False, True])
def test_an_export_in_several_runs_is_of_one_moment_or_says_so(dock, outlasts):
    services = dock.services
    dock.load(titles("Old"))
    dock.key()
    [key] = list_keys(services.database)
    started = exports.request_export(services, key, Query("metadata"), FORMATS["csv"])
    export_runs.run_exports(services, Deadline.after(0))
    dock.load(titles("New"))
    if outlasts:
        outlast_snapshots(dock)
    export_runs.run_exports(services, Deadline.after(100))
    done = exports.find_export(services, key, started.id)
    assert (done.status, done.rows, b"New" in b"".join(services.bucket.read(done.parts[0]))) == ("done", 100, outlasts)
    assert exports.describe_export(services, done).warning == (NOT_WHOLE if outlasts else None)


def test_a_standalone_server_says_so(tmp_path, monkeypatch):
    with standalone(tmp_path) as uri, Dock(uri.rpartition("/")[0], tmp_path / "dock").selected(monkeypatch) as dock:
        checked = dock.run("check")
        assert (checked.exit_code, "need a replica set" in checked.stdout) == (0, True)
        dock.load(titles("Old"))
        assert dock.run("query").stderr == ""
        answer = prepare(dock.services, Query("metadata"), inputs_of(dock.services, Query("metadata")))
        with left_half_done(dock, titles("New")):
            assert NOT_WHOLE in dock.run("query").stderr
            assert {change["record"]["Title"] for change in Mirror(dock.services).follow()} == {"Old"}
        assert answer.warning() == NOT_WHOLE
        assert dock.query("SELECT DISTINCT Title", "--as-of", "1") == [{"Title": "Old"}]


def test_304_while_the_answer_cannot_have_changed(dock, api):
    view = '[collections.cars]\n[views.few]\nquery = "SELECT ID FROM metadata LIMIT {}"'
    dock.configure(view.format(2))
    dock.load(titles("Old"))
    dock.load(titles("Old"), "--collection", "avails")
    dock.services.database["cars"].insert_one({"Make": "Saab"})
    asked = {
        "all": ("metadata", {}),
        "csv": ("metadata", {"format": "csv"}),
        "page": ("metadata", {"page_size": 5}),
        "bound": ("metadata", {"query": "ID = :id", "param.id": "1"}),
        "join": ("metadata", {"query": JOIN}),
        "then": ("avails", {"as_of": "2"}),
        "view": ("few", {}),
        "now": ("metadata", {"query": "SELECT DATETIME('now') AS Now"}),
        "cars": ("cars", {}),
    }

    def get(name, tag=None):
        return api.get(f"/records/{asked[name][0]}", params=asked[name][1], headers={"If-None-Match": tag})

    def changed():
        statuses = {name: get(name, tags[name]).status_code for name in asked}
        assert set(statuses.values()) == {200, 304}
        return {name for name in asked if statuses[name] == 200} - {"now"}

    tags = {name: get(name).headers.get("ETag") for name in asked}
    assert len(set(tags.values())) == len(tags)
    same = get("all", f'"other", {tags["all"]}')
    assert (same.status_code, same.content, same.headers["ETag"]) == (304, b"", tags["all"])
    assert changed() == {"cars"}
    dock.configure(view.format(3))
    dock.load(titles("New"), "--collection", "avails")
    assert changed() == {"cars", "view", "join", "then"}
    time.sleep(1)
    assert get("now", tags["now"]).status_code == 200
    dock.run("undo", "1")
    assert get("all", tags["all"]).json() == []
    api.headers["X-Api-Key"] = dock.key("--collection", "cars")
    assert get("all", "*").status_code == 403


def test_a_search_during_a_load_does_without_an_index_that_is_newer(dock):
    dock.load(titles("Old"))
    with left_half_done(dock, titles("New")):
        dock.configure('[collections.metadata]\nsearch = ["Title"]')
        ensure_indexes(dock.services, "metadata")
        assert dock.query("SELECT COUNT(*) AS N", "--search", "old") == [{"N": 100}]
    assert dock.query("SELECT COUNT(*) AS N", "--search", "old", "--as-of", "1") == [{"N": 100}]


def test_readers_that_run_beside_loads_undos_and_a_rollback(dock, monkeypatch):
    monkeypatch.setattr(pasts, "INLINE_BYTES", 0)
    services, count = dock.services, 4500
    dock.load(titles("Old", count))
    dock.services.database["metadata"].create_index("Code", unique=True, sparse=True)
    clash = titles("Bad,", count).replace("Title", "Title,Code") + "x,Bad,same\ny,Bad,same\n"

    def write():
        ended = deliver(services, "2.csv", titles("New", count), "manual") + deliver(services, "3.csv", clash, "manual")
        act(services, "undo", "2")
        return [one.status for one in ended + load_waiting(services)]

    sql, mirror = "SELECT Title, COUNT(*) AS N FROM metadata GROUP BY Title", Mirror(services)
    old, new = ([{"Title": word, "N": count}] for word in ("Old", "New"))

    def answer():
        assert answered(services, sql)[::2] in [(old, None), (new, None)]

    def look_back():
        assert answered(services, sql, "1")[::2] == (old, None)

    def follow():
        mirror.follow()
        assert Counter(record["Title"] for record in mirror.records.values()) in [{"Old": count}, {"New": count}]

    def until_written(read):
        while not writing.done():
            read()

    with ThreadPoolExecutor(4) as pool:
        writing = pool.submit(write)
        list(pool.map(until_written, [answer, look_back, follow]))
    assert writing.result() == ["loaded", "failed", "undone"]
