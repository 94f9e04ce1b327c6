"""Answers as of an earlier delivery or time."""

from datetime import timedelta

import pytest

from chalicelib.core.deadline import Deadline
from chalicelib.flows.migrate.upgrade import upgrade
from chalicelib.flows.operate.retention import tend
from chalicelib.flows.query import export_runs, paging
from chalicelib.handlers.routes import records
from chalicelib.store.mongo.answers import pasts
from chalicelib.store.mongo.database import now, own
from tests.flows.query.test_exports import finished
from tests.store.test_upgrade import restored
from tests.support.faults import recover
from tests.support.state import receipts
from tests.support.work import examined

QUERIES = [
    "",
    "Title = 'b'",
    "SELECT * FROM metadata ORDER BY Year DESC LIMIT 3",
    "SELECT Title, COUNT(*) AS N, MAX(Year) AS Latest FROM metadata GROUP BY Title",
    "SELECT m.ID, a.Land FROM metadata m LEFT JOIN avails a ON a.Film = m.ID ORDER BY m.ID, a.Land",
    "SELECT ID FROM metadata WHERE ID IN (SELECT Film FROM avails) UNION SELECT Land FROM avails",
    "SELECT ID, (SELECT COUNT(*) FROM metadata o WHERE o.Year < m.Year) AS Before FROM metadata m",
]


def ordered(rows):
    return sorted(rows, key=repr)


@pytest.mark.parametrize("inline_bytes", [pasts.INLINE_BYTES, 0])
def test_queries_pages_and_exports_answer_as_they_did(dock, api, monkeypatch, inline_bytes):
    monkeypatch.setattr(pasts, "INLINE_BYTES", inline_bytes)
    dock.load("ID,Film,Land\nx,f1,FR\ny,f2,US\nz,f2,DE\n", "--collection", "avails")
    dock.load("ID,Title,Year\n" + "".join(f"f{number},{'abc'[number % 3]},{1990 + number}\n" for number in range(9)))
    dock.load("ID,Rating\nf1,$5\nf4,PG\n")
    then = {sql: ordered(dock.query(sql)) for sql in QUERIES}
    dock.run("undo", "3")
    dock.load("ID,Title,Year,Late\nf1,c,unknown,x\nf8,b,,\nf9,b,2020,\n")
    dock.run("delete", "f2")
    dock.load("ID,Film,Land\nx,f3,IT\n", "--collection", "avails")
    for sql, rows in then.items():
        assert ordered(dock.query(sql)) != rows
        assert ordered(dock.query(sql, "--as-of", "3")) == rows, sql
        pages = api.pages("/records/metadata", query=sql, as_of=3, page_size=2)
        assert ordered(row for page in pages for row in page.json()) == rows, sql
    done = finished(api, api.post("/exports", json={"query": QUERIES[4], "as_of": 3}))
    assert ordered(api.get(done["url"], headers={"X-Api-Key": None}).json()) == then[QUERIES[4]]
    assert bool(own(dock.services.database, "pasts").count_documents({})) == (not inline_bytes)


def test_times_as_people_give_them(dock, api):
    first = dock.load("ID,Title\n1,Old\n")
    own(dock.services.database, "deliveries").update_one({"_id": 1}, {"$set": {"finished": now() - timedelta(hours=2)}})
    dock.load("ID,Title\n1,New\n")
    shown, hour_ago = dock.json("deliveries", first["id"])["finished"], now() - timedelta(hours=1)
    east = f"{hour_ago + timedelta(hours=3):%Y-%m-%dT%H:%M:%S}+03:00"
    for as_of, titles in {
        shown: ["Old"],
        f"{hour_ago}": ["Old"],
        east: ["Old"],
        "2001-01-01": [],
        "2999-01-01": ["New"],
    }.items():
        assert [row["Title"] for row in api.get(f"/records/metadata?as_of={as_of}").json()] == titles, as_of
    [row] = dock.query("SELECT DATETIME('now') AS Now FROM metadata", "--as-of", shown)
    assert row["Now"][:19].replace(" ", "T") == shown[:19]
    statuses = [api.get(f"/records/metadata?as_of={one}").status_code for one in ("yesterday", "9999-99", "7")]
    assert statuses == [400, 400, 404]


def test_a_key_learns_nothing_that_is_not_its_own(dock, api):
    dock.configure("[views.live]\nquery = \"SELECT ID FROM metadata WHERE Start <= DATE('now')\"")
    dock.load("ID,Start\n1,2020-01-01\n2,2900-01-01\n")
    api.headers["X-Api-Key"] = dock.key("--collection", "live")
    assert len(api.get("/records/live?as_of=2999-01-01").json()) == 1
    hidden, absent = (api.get(f"/records/live?as_of={number}") for number in (1, 9))
    assert (hidden.status_code, hidden.text) == (404, absent.text)
    assert "This key needs a time" in hidden.text


def test_what_came_later_is_null_or_empty(dock, api):
    joined = "SELECT m.ID, m.Late, a.Land FROM metadata m LEFT JOIN avails a ON a.Film = m.ID"
    dock.configure(f'[views.live]\nquery = "{joined}"\n[views.most]\nquery = "SELECT * EXCEPT (Late) FROM metadata"')
    dock.load("ID,Title\n1,One\n")
    dock.load("ID,Late,Other\n1,5,x\n")
    dock.load("ID,Film,Land,Title\nx,1,FR,One\n", "--collection", "avails")
    rows = [{"ID": "1", "Late": None, "Land": None}]
    assert api.get("/records/live?as_of=1").json() == dock.query(joined, "--as-of", "1") == rows
    assert api.get("/records/most?as_of=1").json() == [{"ID": "1", "Title": "One"}]
    assert dock.query("late > 3", "--as-of", "1") == dock.query("SELECT ID, Title", "--as-of", "2001-01-01") == []
    done = finished(api, api.post("/exports", json={"collection": "live", "as_of": 1}))
    assert api.get(done["url"], headers={"X-Api-Key": None}).json() == rows
    assert api.get("/records/metadata?as_of=1&query=Never>1").status_code == 400


@pytest.mark.parametrize("status", ["failed", "held", "rejected"])
def test_a_delivery_that_was_never_applied_is_no_moment(dock, api, status):
    dock.configure('[feeds.acme]\nmode = "snapshot"')
    dock.load("ID,Title\n1,Up\n", "--feed", "acme")
    dock.load("Title\nHeat\n" if status == "failed" else "ID,Title\n2,Heat\n", "--feed", "acme")
    if status == "rejected":
        dock.run("reject", 2)
    reply = api.get("/records/metadata?as_of=2")
    assert reply.status_code == 409
    assert reply.json()["error"]["message"] == f"Delivery 2 was never applied: its status is {status}."


def test_there_is_no_looking_back_past_the_history_or_without_one(dock, api, cars):
    cars.insert_one({"Make": "Saab"})
    dock.load("ID\n1\n")
    dock.load("ID\n2\n")
    assert api.get("/records/cars?as_of=1").status_code == 400
    own(dock.services.database, "journal").update_many({}, {"$set": {"time": now() - timedelta(days=91)}})
    tend(dock.services)
    assert api.get("/records/metadata?as_of=1").status_code == 410
    assert api.post("/exports", json={"as_of": "1"}).status_code == 410
    assert len(api.get("/records/metadata?as_of=2").json()) == 2


def test_many_changes_need_an_export_which_may_take_several_runs(dock, api, monkeypatch):
    for module in (records, paging):
        monkeypatch.setattr(module, "MOST_CHANGED", 50)
    for word in ("Old", "New"):
        dock.load("ID,Title\n" + "".join(f"{number},{word}\n" for number in range(60)))
    for more in ("", "&page_size=5"):
        assert api.get(f"/records/metadata?as_of=1{more}").json()["error"]["code"] == "needs_export"
    assert "SELECT COUNT(*)" in api.get("/records/metadata/count?as_of=1").json()["error"]["hint"]
    run = export_runs._write
    monkeypatch.setattr(export_runs, "_write", lambda services, export, _: run(services, export, Deadline.after(0)))
    done = finished(api, api.post("/exports", json={"as_of": "1"}))
    assert [row["Title"] for row in api.get(done["url"], headers={"X-Api-Key": None}).json()] == ["Old"] * 60
    assert done["warning"] is None


def test_a_look_back_reads_only_what_has_changed_and_what_is_asked_for(dock, api):
    dock.load("ID,Title\n" + "".join(f"{number},Old\n" for number in range(3000)))
    dock.load("ID,Title\n7,New\n")
    with examined(dock.services.database) as read:
        assert [row["Title"] for row in dock.query("ID IN (7, 8)", "--as-of", "1")] == ["Old", "Old"]
        pages = api.pages("/records/metadata", as_of=1, page_size=10)
        assert len(next(pages).json() + next(pages).json()) == 20
    assert read.total() < 100


def test_looking_back_to_before_the_upgrade_from_format_1(dock):
    restored(dock)
    upgrade(dock.services)
    recover(dock.services)
    undone = dock.json("deliveries", "--feed", "register")[-1]
    assert undone["status"] == "undone"
    [then] = dock.query("SELECT * FROM companies WHERE Code = 62", "--as-of", undone["id"])
    assert (str(then["Code"]), then["Seat"]) == ("62", {"Zip": "011"})
    first = [one for one in receipts(dock.services) if one["collection"] == "metadata" and one["inserted"]][-1]
    assert set(dock.query("", "--as-of", first["id"])[0]) == set(first["new_fields"]) < set(dock.query()[0])
    before, time = dock.query(), now().isoformat()
    dock.load("ID,Late\nr1,x\n")
    assert ordered(dock.query("", "--as-of", time)) == ordered(before)


def test_a_look_back_uses_the_index_of_words_and_those_of_collections_that_have_not_changed(dock, api):
    dock.configure('[collections.metadata]\nsearch = ["Title"]\n[collections.avails]\nindexes = ["Film"]')
    dock.load("ID,Film\n" + "".join(f"a{number},f{number}\n" for number in range(500)), "--collection", "avails")
    dock.load("ID,Title\nf1,Rare\nf2,Rare\n" + "".join(f"f{number},Common\n" for number in range(3, 500)))
    dock.load("ID,Title\nf2,Common\nf3,Rare\n")
    tend(dock.services)
    join = "SELECT a.ID, m.Title FROM metadata m JOIN avails a ON a.Film = m.ID"
    with examined(dock.services.database) as read:
        assert ordered(dock.query("SELECT ID", "--search", "rare", "--as-of", "2")) == [{"ID": "f1"}, {"ID": "f2"}]
        assert dock.query(f"{join} WHERE m.ID = 'f2'", "--as-of", "2") == [{"ID": "a2", "Title": "Rare"}]
        assert sorted(row["ID"] for row in dock.query(join, "--search", "rare", "--as-of", "2")) == ["a1", "a2"]
    assert read.total() < 150
    turned = "SELECT a.ID FROM avails a JOIN metadata m ON a.Film = m.ID WHERE a.ID > 'a'"
    found = api.get("/records/metadata", params={"query": turned, "search": "rare", "as_of": 2}).json()
    assert sorted(row["ID"] for row in found) == ["a1", "a2"]
