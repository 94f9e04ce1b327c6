"""`hold_above`, approve and reject."""

import pytest

from tests.support.deliver import zipped
from tests.support.dock import csv_bytes


def send(dock, ids, title, column="Title"):
    return dock.load(csv_bytes(["ID", column], *([n, f"{title} {n}"] for n in ids)), "--feed", "acme")


@pytest.fixture
def stocked(dock):
    dock.configure("[feeds.acme]\nhold_above = 0.3")
    send(dock, range(100), "Old")
    return dock


def title(dock, record_id):
    return dock.query(f"SELECT Title WHERE ID = {record_id}")[0]["Title"]


def test_a_held_file_writes_nothing_blocks_nothing_and_says_what_it_would_change(stocked):
    before = stocked.query()
    rows = ([n, f"{'New' if n < 40 else 'Old'} {n}", "x"] for n in range(120))
    held = stocked.load(csv_bytes(["ID", "Title", "Extra"], *rows), "--feed", "acme")
    assert (held["status"], held["overwritten"]) == ("held", 40)
    change = next(change for change in held["changes"] if change["field"] == "Title")
    assert change["summary"] == "Title on 40 of 100 records"
    assert change["examples"][0] == {"id": "0", "old": "Old 0", "new": "New 0"}
    assert stocked.query() == before
    assert [one.key for one in stocked.services.bucket.list("held/")] == ["held/acme/2/titles.csv"]
    assert send(stocked, [1], "Later")["status"] == "loaded"


@pytest.mark.parametrize(
    ("ids", "column", "status"),
    [
        (range(9), "Title", "loaded"),
        (range(10), "Title", "held"),
        (range(100), "Tagline", "loaded"),
        (range(100, 200), "Title", "loaded"),
    ],
    ids=["a handful", "more than a handful", "a new column", "new records"],
)
def test_only_overwriting_many_records_trips_it(stocked, ids, column, status):
    assert send(stocked, ids, "New", column)["status"] == status


def test_approve_applies_it_as_a_new_arrival(stocked):
    held = send(stocked, range(100), "New")
    send(stocked, [1, 2], "Later")
    send(stocked, [3], "Old")
    assert stocked.json("approve", held["id"], "--dry-run")["newer_values"] == 3
    assert title(stocked, 1) == "Later 1"

    approved = stocked.json("approve", held["id"])
    assert (approved["id"], approved["status"], approved["updated"]) == (held["id"], "loaded", 100)
    assert title(stocked, 1) == "New 1"
    assert stocked.services.bucket.list("held/") == []

    stocked.run("undo", held["id"])
    assert (title(stocked, 0), title(stocked, 1)) == ("Old 0", "Later 1")


def test_reject_archives_it(stocked):
    held = send(stocked, range(100), "New")
    assert stocked.json("reject", held["id"])["status"] == "rejected"
    assert title(stocked, 1) == "Old 1"
    assert [one.key for one in stocked.services.bucket.list("") if "/2/" in one.key] == ["failed/acme/2/titles.csv"]


def test_a_record_counts_once_however_many_members_name_it(stocked):
    def member(column, ids, word):
        return csv_bytes(["ID", column], *([n, f"{word} {n}"] for n in ids))

    overwriting = zipped(**{name: member(name, range(100), "New") for name in ("Title", "A", "B", "C")})
    all_new = zipped(**{word: member("Title", range(100, 200), word) for word in ("First", "Second")})
    assert [stocked.load(one, "--feed", "acme")["status"] for one in (overwriting, all_new)] == ["held", "loaded"]
