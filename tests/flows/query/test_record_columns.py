"""What an answer can tell of its records: `_updated`, `_feeds`, `_record`, and how many there are."""

from datetime import datetime

import pytest

from chalicelib.flows.migrate.upgrade import upgrade
from chalicelib.store.mongo.contents import journal
from tests.store.test_upgrade import restored

FEEDS = """
[feeds.acme]
[feeds.zenith]
[views.titles]
query = "SELECT * FROM metadata"
[views.fresh]
query = "SELECT ID, _updated FROM metadata"
"""


@pytest.fixture
def loaded(dock):
    dock.configure(FEEDS)
    dock.load("ID,Title\n01,Heat\n02,Up\n03,Up\n", "--feed", "acme")


def updated(dock):
    return {row["ID"]: datetime.fromisoformat(row["_updated"]) for row in dock.query("SELECT * FROM fresh")}


def test_updated_moves_only_with_the_values(dock, loaded):
    first = updated(dock)
    receipt = dock.load("ID,Title\n01,Heat\n02,Down\n", "--feed", "zenith")
    dock.load("ID,Title\n01,Heat\n", "--feed", "acme", name="again.csv")
    second = updated(dock)
    assert second["01"] == second["03"] == first["01"] < second["02"]
    assert dock.query(f"_updated > '{first['01'].isoformat()}'") == [{"ID": "02", "Title": "Down"}]
    assert dock.query("SELECT ID ORDER BY _UPDATED DESC LIMIT 1") == [{"ID": "02"}]
    assert dock.run("undo", receipt["id"]).exit_code == 0
    third = updated(dock)
    assert third["01"] == first["01"] < second["02"] < third["02"]
    assert dock.query("SELECT DISTINCT _feeds") == [{"_feeds": ["acme"]}]
    journal.forget(dock.services.database, "metadata", 2**62)
    assert updated(dock) == third


def test_a_record_that_is_its_first_feeds_again_is_withdrawn_with_it(dock, loaded):
    receipt = dock.load("ID,Title\n01,Heat\n", "--feed", "zenith")
    dock.run("undo", receipt["id"])
    dock.configure('[feeds.acme]\nmode = "snapshot"\n[feeds.zenith]')
    receipt = dock.load("ID,Title\n02,Up\n03,Up\n", "--feed", "acme")
    if receipt["status"] == "held":
        dock.run("approve", receipt["id"])
    assert [row["ID"] for row in dock.query()] == ["02", "03"]


def test_feeds(dock, loaded, api):
    dock.load("ID,Title\n02,Down\n04,New\n", "--feed", "zenith")
    pages = api.pages(
        "/records/metadata", query="SELECT *, _feeds WHERE _feeds = 'zenith' ORDER BY _feeds", page_size=1
    )
    assert [row for page in pages for row in page.json()] == [
        {"ID": "02", "Title": "Down", "_feeds": ["acme", "zenith"]},
        {"ID": "04", "Title": "New", "_feeds": ["zenith"]},
    ]
    joined = "SELECT b.* FROM metadata a JOIN metadata b ON a.ID = b.ID WHERE b._feeds = 'zenith' AND a._feeds = 'acme'"
    assert dock.query(joined) == [{"ID": "02", "Title": "Down"}]
    assert dock.query("SELECT _feeds AS f, COUNT(*) AS n GROUP BY 1", "--unwind", "_feeds") == [
        {"f": "acme", "n": 3},
        {"f": "zenith", "n": 2},
    ]
    assert api.get("/records/titles", params={"query": "SELECT _feeds"}).status_code == 400


def test_a_partners_field_of_that_name_goes_first(dock, loaded):
    dock.load("ID,_Updated\n01,yes\n", "--feed", "acme")
    assert dock.query("SELECT _updated WHERE ID = '01'") == [{"_Updated": "yes"}]


def test_which_record_a_row_is_and_how_many_there_are(dock, loaded, api):
    dock.load("ID,Film\nx,01\ny,01\nz,09\n", "--collection", "avails")
    for sql, expected in {
        "": ["01", "02", "03"],
        "SELECT ID + 0 AS ID, 'x' AS _record ORDER BY ID DESC": ["03", "02", "01"],
        "SELECT Title ORDER BY ID DESC LIMIT 5 OFFSET 1": ["02", "01"],
        "SELECT * FROM (SELECT Title FROM metadata WHERE ID > '01')": ["02", "03"],
        "SELECT a.ID FROM avails a LEFT JOIN metadata m ON a.Film = m.ID ORDER BY 1": ["01", "01", None],
        "SELECT a.ID FROM metadata a JOIN metadata b ON a.ID = b.ID": [None] * 3,
        "SELECT MIN(ID) AS ID GROUP BY Title": [None] * 2,
        "SELECT DISTINCT ID": [None] * 3,
        "SELECT ID FROM metadata UNION ALL SELECT ID FROM avails": [None] * 6,
        "Title = 'None'": [],
    }.items():
        pages = api.pages("/records/metadata", query=sql, record_ids="true", page_size=2)
        assert [row["_record"] for page in pages for row in page.json()] == expected, sql
        whole = dock.query(sql, "--record-ids", "--collection", "metadata")
        assert [row["_record"] for row in whole] == expected, sql
        assert api.post("/records/metadata/count", json={"query": sql}).json() == {"count": len(expected)}, sql
    assert {row["_record"] for row in api.get("/records/titles?record_ids=true").json()} == {None}
    assert api.get("/records/titles/count?search=up").json() == {"count": 2}
    assert dock.run("query", "--count", "--search", "up").stdout == "2\n"


def test_records_of_the_first_release_know_when_they_changed(dock):
    restored(dock)
    upgrade(dock.services)
    times = {
        one["_updated"] for name in ("metadata", "companies") for one in dock.query(f"SELECT _updated FROM {name}")
    }
    assert None not in times
    assert len(times) > 2
