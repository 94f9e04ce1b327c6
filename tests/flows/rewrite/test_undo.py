"""History and undo."""

from datetime import timedelta
from itertools import permutations

import pytest
import xlsxwriter

from chalicelib.flows.operate.retention import tend
from chalicelib.flows.queue.queue import load_waiting
from chalicelib.flows.queue.tries import MAX_TRIES
from chalicelib.store.mongo.database import now, own
from tests.support.deliver import act
from tests.support.dock import csv_bytes
from tests.support.faults import Fault, let_leases_run_out, recover, under
from tests.support.state import empty
from tests.support.work import examined


def titles(dock):
    return {record["ID"]: record["Title"] for record in dock.query()}


def test_history_names_each_change_with_its_file_sheet_and_row(dock):
    dock.load("ID,Rating\n0042,PG\n", name="first.csv")
    with xlsxwriter.Workbook(path := dock.folder / "second.xlsx") as book:
        for name, top, header, value in (("Story", 0, "Rating", "R"), ("Technical", 2, "Codec", "AV1")):
            sheet = book.add_worksheet(name)
            sheet.write_row(top, 0, ["ID", header])
            sheet.write_row(top + 1, 0, ["0042", value])
    dock.load(path)
    seen = ("action", "field", "old", "new", "feed", "file", "sheet", "row")
    changes = dock.json("history", " 0042")
    assert [tuple(change[name] for name in seen) for change in changes] == [
        ("update", "Codec", None, "AV1", "manual", "second.xlsx", "Technical", 4),
        ("update", "Rating", "PG", "R", "manual", "second.xlsx", "Story", 2),
        ("insert", "ID", None, "0042", "manual", "first.csv", None, 2),
        ("insert", "Rating", None, "PG", "manual", "first.csv", None, 2),
    ]
    assert changes[0]["time"].startswith(f"{now():%Y-%m-%d}")
    assert "second.xlsx" in dock.run("history", "0042").stdout
    assert 'no record "42"' in dock.run("history", "42").stderr


def test_undo_keeps_what_later_deliveries_sent_even_unchanged(dock):
    dock.load("ID,Title\n1,One\n2,Two\n3,Three\n")
    bad = dock.load("ID,Title,Junk\n1,Bad,x\n2,Bad,x\n3,Bad,x\n4,Bad,x\n5,Bad,x\n")
    dock.load("ID,Title\n2,Bad\n3,Later\n5,\n")

    preview = dock.json("undo", bad["id"], "--dry-run")
    assert titles(dock)["1"] == "Bad"
    done = dock.json("undo", bad["id"])

    assert (preview["status"], done["status"]) == ("preview", "undone")
    assert preview["undone"].items() <= done["undone"].items()
    assert [done["undone"][name] for name in ("restored", "removed", "removed_fields")] == [4, 1, ["Junk"]]
    assert dock.query("ORDER BY ID") == [
        {"ID": "1", "Title": "One"},
        {"ID": "2", "Title": "Bad"},
        {"ID": "3", "Title": "Later"},
        {"ID": "5", "Title": None},
    ]
    removed = [
        (change["action"], change["old"], change["new"])
        for change in dock.json("history", 4)
        if change["field"] == "Title"
    ]
    assert removed == [("undo", "Bad", None), ("insert", None, "Bad")]


def test_undoing_several_deliveries_in_any_order_leaves_none_of_their_values(dock):
    for order in permutations("234"):
        empty(dock.services)
        for title in ("Good", "Bad", "Bad", "Worse"):
            dock.load(f"ID,Title\n1,{title}\n" + ("" if title == "Good" else f"2,{title}\n"))
        for delivery_id in order:
            assert dock.run("undo", delivery_id).exit_code == 0
        assert titles(dock) == {"1": "Good"}, order


def test_undo_takes_back_nested_fields_and_repeats(dock):
    first = "<All><Film ID='1'><Genre>Drama</Genre></Film></All>"
    second = "<All><Film ID='2'><Genre>A</Genre><Genre>B</Genre><Cast Lead='x'/></Film></All>"
    dock.load(first, "--record", "Film", name="a.xml")
    before = dock.query(), dock.json("fields")
    dock.run("undo", dock.load(second, "--record", "Film", name="b.xml")["id"])
    assert (dock.query(), dock.json("fields")) == before


@pytest.mark.parametrize(("action", "status"), [("undo", "undone"), ("approve", "undone"), ("reject", "undone")])
def test_an_action_that_does_not_fit_is_refused(dock, action, status):
    dock.run("undo", dock.load("ID\n1\n")["id"])
    result = dock.run(action, 1)
    assert result.exit_code == 1
    assert f"Delivery 1 is {status}" in result.stderr


def age(dock, delivery, days):
    then = now() - timedelta(days=days)
    own(dock.services.database, "journal").update_many(
        {"delivery": delivery, "action": "load"}, {"$set": {"time": then}}
    )
    own(dock.services.database, "deliveries").update_one({"_id": delivery}, {"$set": {"finished": then}})


def test_the_journal_expires_and_undo_then_refuses(dock):
    dock.load("ID,Title\n1,One\n")
    dock.load("ID,Title\n1,Uno\n")
    age(dock, 1, days=91)
    tend(dock.services)
    assert [change["new"] for change in dock.json("history", 1)] == ["Uno"]
    for setting in ("", '[collections.metadata]\nhistory = "365d"'):
        dock.configure(setting)
        assert "its journal has expired" in dock.run("undo", 1).stderr
    dock.run("undo", 2)
    assert titles(dock) == {"1": "One"}


def test_retention_is_a_setting(dock):
    dock.configure('[collections.metadata]\nhistory = "365d"')
    dock.load("ID,Title\n1,One\n")
    age(dock, 1, days=91)
    tend(dock.services)
    assert dock.json("undo", 1)["status"] == "undone"


def test_an_expired_undone_value_does_not_come_back(dock):
    for title in ("Good", "Bad", "Worse"):
        dock.load(f"ID,Title\n1,{title}\n")
    dock.run("undo", 2)
    age(dock, 1, days=100)
    age(dock, 2, days=100)
    tend(dock.services)
    dock.run("undo", 3)
    assert titles(dock) == {"1": "Good"}


def test_retry_delivers_the_archived_file_under_todays_settings(dock):
    dock.configure("[feeds.acme]")
    failed = dock.load("Asset,Title\n1,One\n", "--feed", "acme")
    dock.configure('[feeds.acme]\nid = "Asset"')
    again = dock.json("retry", failed["id"])
    assert (failed["status"], again["status"], again["retry_of"], again["file"]) == (
        "failed",
        "loaded",
        "1",
        "titles.csv",
    )
    assert dock.query() == [{"Asset": "1", "Title": "One"}]


@pytest.mark.parametrize("setting", ['collection = "films"', 'types = { Year = "text" }'])
def test_retry_without_the_feeds_file_is_refused(dock, setting):
    dock.configure(f"[feeds.acme]\n{setting}")
    receipt = dock.load("ID,Year\n1,1995\n", "--feed", "acme")
    dock.configure("")
    result = dock.run("retry", receipt["id"])
    assert (result.exit_code, "no feeds are set up" in result.stderr) == (1, True)
    assert len(dock.json("deliveries")) == 1


def test_retry_needs_no_feeds_file_where_the_load_had_none(dock):
    receipt = dock.load("Asset,Year\n1,1995\n", "--feed", "acme", "--id", "Asset", "--collection", "films")
    assert dock.json("retry", receipt["id"])["unchanged"] == 1


def test_an_old_value_that_a_unique_index_refuses_stops_neither_the_rest_nor_the_queue(dock):
    dock.services.database.metadata.create_index("Title", unique=True)
    for rows in ("1,One\n2,Two", "1,Uno\n2,Dos", "3,One"):
        dock.load(f"ID,Title\n{rows}\n")
    result = dock.run("undo", 2)
    assert (result.exit_code, "could not be restored" in result.stderr) == (1, True)
    dock.load("ID,Title\n4,Four\n")
    assert titles(dock) == {"1": "Uno", "2": "Two", "3": "One", "4": "Four"}


@pytest.mark.parametrize("dies_at", [None, "metadata.bulk_write", "_feeddock.catalogs.update_one"])
def test_refused_records_are_not_counted_as_restored_however_often_the_undo_is_resumed(dock, dies_at):
    dock.services.database.metadata.create_index("Title", unique=True)
    for rows in ("1,One\n2,Two", "1,Uno\n2,Dos", "3,One"):
        dock.load(f"ID,Title\n{rows}\n")
    act(dock.services, "undo", "2")
    with under(Fault(dies_at, "kill"), dock.services) as dying:
        load_waiting(dying)
    recover(dock.services)
    receipt = dock.json("deliveries", 2)
    assert (receipt["undone"]["restored"], receipt["undone"]["refused"]) == (1, 1)
    assert '1 records could not be restored, such as "1"' in receipt["error"]


def test_an_undo_that_keeps_dying_midway_is_rolled_back_and_frees_the_queue(dock):
    dock.load("ID,Title\n1,One\n")
    dock.load("ID,Title\n1,Uno\n2,Dos\n")
    act(dock.services, "undo", "2")
    for _ in range(MAX_TRIES):
        let_leases_run_out(dock.services)
        with under(Fault("metadata.bulk_write", "kill"), dock.services) as dying:
            load_waiting(dying)
    recover(dock.services)
    assert "It was not undone" in dock.json("deliveries", 2)["error"]
    assert titles(dock) == {"1": "Uno", "2": "Dos"}
    assert (dock.json("undo", 2)["status"], titles(dock)) == ("undone", {"1": "One"})


def test_issues_expire_with_history_but_not_a_held_files(dock):
    dock.configure('[feeds.a]\nmode = "snapshot"')
    nameless = ",x\n" * 150
    for rows in ("1,One\n", ""):
        dock.load(f"ID,Title\n{rows}{nameless}", "--feed", "a")
    for delivery in (1, 2):
        age(dock, delivery, days=91)
    tend(dock.services)
    assert [len(dock.json("deliveries", delivery, "--issues")) for delivery in (1, 2)] == [100, 150]


def test_undoing_a_resent_file_reads_only_the_records_that_it_changed(dock):
    dock.configure('[feeds.acme]\nmode = "snapshot"')
    rows = dict.fromkeys(range(500), "Old")
    for changed in ({}, {7: "Bad"}, {8: "Later"}):
        dock.load(csv_bytes(["ID", "Title"], *(rows | changed).items()), "--feed", "acme")
    with examined(dock.services.database) as read:
        undone = dock.json("undo", 3)["undone"]
    assert (undone["restored"], undone["kept"]) == (2, 498)
    assert titles(dock) == {str(number): title for number, title in (rows | {7: "Bad"}).items()}
    assert read["metadata"] < 20


@pytest.mark.parametrize("replayed", [False, True])
def test_a_row_that_changed_nothing_is_undone_too_once_the_record_rests_on_it(dock, replayed):
    dock.configure('[feeds.acme]\n[feeds.lab]\nid_prefix = "lab:"')
    dock.load("ID,Title\n1,One\n", "--feed", "acme")
    dock.load("ID,Title\n1,Two\n", "--feed", "lab")
    dock.load("ID,Title\n1,One\n", "--feed", "acme")
    if replayed:  # the lab's file now comes between the two with a title of its own
        dock.configure("[feeds.acme]\n[feeds.lab]")
        dock.json("replay", "lab")
    else:
        dock.json("undo", 1)
    assert titles(dock)["1"] == "One"
    dock.json("undo", 3)
    assert [record["Title"] for record in dock.query()] == ["Two"]


@pytest.mark.parametrize("work", ["undo", "replay", "expiry"])
def test_deliveries_whose_history_has_expired_are_not_read_again(dock, work):
    database = dock.services.database
    dock.configure("[feeds.acme]")
    dock.load("ID,Title\n1,One\n", "--feed", "acme")
    age(dock, 1, days=91)
    first = own(database, "deliveries").find_one(1, {"landed": 0})
    own(database, "deliveries").insert_many([first | {"_id": n, "turn": n, "loaded_turn": n} for n in range(2, 201)])
    for day in range(1, 4):
        dock.load(f"ID,Title\n1,Day {day}\n", "--feed", "acme")
    age(dock, 201, days=91)
    tend(dock.services)
    age(dock, 202, days=91)
    with examined(database) as read:
        if work == "expiry":
            tend(dock.services)
            assert [change["new"] for change in dock.json("history", 1)] == ["Day 3"]
        elif work == "undo":
            assert dock.json("undo", 203, "--dry-run")["undone"]["restored"] == 1
        else:
            assert dock.json("replay", "acme", "--dry-run")["unchanged"] == 1
    assert read["_feeddock.deliveries"] < 50
