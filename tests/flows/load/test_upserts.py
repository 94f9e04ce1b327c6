"""What a delivery does to the stored records, and what its receipt says."""

import json
import os
import sys
from datetime import datetime

import pytest

from chalicelib.flows.intake.landing import adopt
from chalicelib.flows.operate.sweep import sweep
from chalicelib.store.mongo import overflow
from tests.support.deliver import deliver, put, zipped
from tests.support.state import stored_records

COUNTS = ("read", "inserted", "updated", "unchanged", "skipped", "rejected")


def counts(receipt):
    return {name: receipt[name] for name in COUNTS if receipt[name]}


def test_rows_are_upserted_by_id_and_every_row_is_accounted_for(dock):
    dock.load("ID,Title,Year\n1,One,1991\n2,Two,1992\n")
    receipt = dock.load("ID,Title,HDR\n1,Uno,\n2,Two,\n3,Tres,\n3,Three,Dolby\n,Nameless,\n")
    assert counts(receipt) == {"read": 5, "inserted": 1, "updated": 1, "unchanged": 1, "skipped": 1, "rejected": 1}
    assert receipt["new_fields"] == ["HDR"]
    assert {
        "sheet": None,
        "row": 6,
        "column": "ID",
        "message": "ID is empty",
        "kind": "id",
        "id": None,
        "value": None,
    } in receipt["issues"]
    assert dock.query("ORDER BY ID") == [
        {"ID": "1", "Title": "Uno", "Year": 1991, "HDR": None},
        {"ID": "2", "Title": "Two", "Year": 1992, "HDR": None},
        {"ID": "3", "Title": "Three", "Year": None, "HDR": "Dolby"},
    ]


def test_documents_are_plain(dock):
    dock.load("ID,Title,Released\n42,One,2024-01-31\n")
    [document] = dock.services.database.metadata.find()
    del document["_fd"]
    assert document == {"_id": "metadata_42", "ID": "42", "Title": "One", "Released": datetime(2024, 1, 31)}


def test_any_header_is_a_legal_name(dock):
    names = ["Audio 5.1", "$ Price", "_id", "_fd", "%2E", "Discount %"]
    for word in ("old", "new"):
        dock.load(f"ID,{','.join(names)}\n1,{','.join(f'{word} {name}' for name in names)}\n")
    assert dock.query() == [{"ID": "1", **{name: f"new {name}" for name in names}}]


def test_the_same_bytes_again_are_a_new_delivery(dock):
    for title in "ABA":
        deliver(dock.services, "titles.csv", f"ID,Title\n1,{title}\n")
    assert dock.query() == [{"ID": "1", "Title": "A"}]
    archived = [b"".join(dock.services.bucket.read(f"processed/acme/{number}/titles.csv")) for number in "123"]
    assert [content[-2:-1] for content in archived] == [b"A", b"B", b"A"]


def test_a_file_with_no_id_column_fails_alone_and_says_why(dock):
    put(dock.services, "a.csv", "Asset,Title\n1,One\n")
    put(dock.services, "b.csv", "ID,Title\n2,Two\n")
    assert [delivery.status for delivery in sweep(dock.services)] == ["failed", "loaded"]
    assert dock.query() == [{"ID": "2", "Title": "Two"}]
    assert b'no "ID" column' in b"".join(dock.services.bucket.read("failed/acme/1/a.csv.error.txt"))
    assert b"".join(dock.services.bucket.read("failed/acme/1/a.csv")) == b"Asset,Title\n1,One\n"


def test_a_table_with_no_rows_is_normal(dock):
    receipt = dock.load("ID,Title\n")
    assert (receipt["status"], counts(receipt), dock.query()) == ("loaded", {}, [])


def test_a_file_for_a_misspelt_feed_is_not_loaded(dock):
    dock.configure("[feeds.acme]")
    [delivery] = deliver(dock.services, "titles.csv", "ID\n1\n", feed="acne")
    assert delivery.status == "failed"
    assert 'Did you mean "acme"?' in delivery.error


def test_true_and_1_are_different_values(dock):
    for value, nested in ((1, [0]), (True, [False])):
        receipt = dock.load(json.dumps([{"ID": "a", "Flag": value}, {"ID": "b", "Nested": nested}]), name="a.json")
    assert receipt["updated"] == 2
    assert repr(stored_records(dock.services)) == repr(
        {"a": {"ID": "a", "Flag": True}, "b": {"ID": "b", "Nested": [False]}}
    )
    dock.run("undo", receipt["id"])
    assert repr(stored_records(dock.services)) == repr({"a": {"ID": "a", "Flag": 1}, "b": {"ID": "b", "Nested": [0]}})


def test_the_same_file_again_mends_what_another_tool_has_changed(dock):
    content = "ID,Title,Year\n" + "".join(f"é{n},Film {n},{'#N/A' if n == 7 else 1900 + n}\n" for n in range(50))
    dock.load(content)
    before, table = stored_records(dock.services), dock.services.database.metadata
    changes = [{"$set": {"Title": "Film x"}}, {"$set": {"Year": "1901"}}, {"$unset": {"Year": ""}}]
    for number, change in enumerate([*changes, {"$unset": {"_fd": ""}}, {"$set": {"Note": "kept"}}]):
        table.update_one({"_id": f"metadata_é{number}"}, change)
    assert counts(dock.load(content)) == {"read": 50, "updated": 2, "unchanged": 48}
    after = {one.pop("_id").removeprefix("metadata_"): one for one in table.find({}, {"_fd": 0})}
    assert after == before | {"é4": before["é4"] | {"Note": "kept"}}


def test_stored_records_that_fill_several_replies_are_all_met(dock):
    dock.load("ID,Title,Text\n" + "".join(f"{n},Old,{'x' * 1_000_000}\n" for n in range(40)))
    receipt = dock.load("ID,Title\n" + "".join(f"{n},New\n" for n in range(40)))
    assert counts(receipt) == {"read": 40, "updated": 40}


def test_a_field_has_the_type_of_most_of_the_values_stored_now(dock):
    for _ in range(3):
        dock.load("ID,Year\n1,TBD\n2,TBD\n3,TBD\n")
    dock.load("ID,Year\n1,1991\n2,1992\n")
    assert {field["name"]: field["type"] for field in dock.json("fields")} == {"ID": "text", "Year": "number"}


def test_retyping_a_column_is_no_news(dock):
    dock.load("ID,Code\n1,1917\n")
    dock.configure('[feeds.acme]\ntypes = { Code = "text" }')
    receipt = dock.load("ID,Code\n1,1917\n", "--feed", "acme")
    assert counts(receipt) == {"read": 1, "unchanged": 1}
    assert dock.query() == [{"ID": "1", "Code": "1917"}]
    assert {change["delivery"] for change in dock.json("history", 1)} == {"1"}


@pytest.mark.parametrize(
    ("stored", "sent", "applies"),
    [
        ("2024-02-01", "2024-01-31", False),
        ("2024-02-01", "2024-02-01", True),
        ("2024-02-01", "2024-02-02", True),
        ("2024-02-01", "", False),
        ("", "2020-01-01", True),
        ("9", "10", True),
        ("2024-02-01T10:00:00+03:00", "2024-02-01T08:00:00Z", True),
    ],
)
def test_newer_by_never_moves_a_record_backwards(dock, stored, sent, applies):
    dock.configure('[feeds.register]\nrecord = "Company"\nnewer_by = "Extract.Date"')
    for name, date in (("Old", stored), ("New", sent)):
        xml = f'<All><Company ID="1" Name="{name}"><Extract Date="{date}" By="x"/></Company></All>'
        receipt = dock.load(xml, "--feed", "register", name="day.xml")
    assert counts(receipt) == {"read": 1, "updated" if applies else "skipped": 1}
    assert receipt["issue_count"] == (not applies)
    assert dock.query("SELECT Name") == [{"Name": "New" if applies else "Old"}]


def test_newer_by_says_when_it_cannot_work(dock):
    xml = '<All><Company ID="1" Date="31.01.2024"/></All>'
    receipts = []
    for settings in (
        'newer_by = "Date"',
        'newer_by = "Dated"',
        'newer_by = "@Date"\ntypes = { Date = "date:%d.%m.%Y" }',
    ):
        dock.configure(f'[feeds.register]\nrecord = "Company"\n{settings}')
        receipts.append(dock.load(xml, "--feed", "register", name="day.xml"))
    unread, misspelt, right = receipts
    assert 'holds "31.01.2024"' in unread["error"]
    assert 'No record has "Dated"' in misspelt["issues"][0]["message"]
    assert right["updated"] == 1
    assert [issue["message"] for issue in right["issues"]] == ['"Date" changes its type from text to date.']


def test_a_dry_run_writes_nothing_and_gives_the_receipt_of_the_real_load(dock):
    dock.load("ID,Title\n1,One\n")
    archive = dock.file("two.zip", zipped(a="ID,Title,Year\n1,Uno,1991\n2,Two,\n,x,\n", b="ID,Title\n2,Dos\n1,Uno\n"))
    before = dock.query(), dock.json("deliveries"), dock.services.bucket.list("")
    preview = dock.load(archive, "--dry-run")
    assert (dock.query(), dock.json("deliveries"), dock.services.bucket.list("")) == before
    real = dock.load(archive)
    assert (preview["status"], counts(real)) == (
        "preview",
        {"read": 5, "inserted": 1, "updated": 2, "unchanged": 1, "rejected": 1},
    )
    shared = (*COUNTS, "new_fields", "issues", "sheets", "changes")
    assert [preview[name] for name in shared] == [real[name] for name in shared]


def test_an_archive_with_a_broken_member_loads_the_rest_and_exits_1(dock):
    result = dock.run("load", dock.file("two.zip", zipped(good="ID\n1\n", bad="Title\nOne\n")), "--json")
    [receipt] = json.loads(result.stdout)
    assert (result.exit_code, receipt["status"], receipt["inserted"]) == (1, "loaded", 1)
    assert "bad.csv" in receipt["error"]


def test_a_journal_entry_may_be_larger_than_a_document(dock, monkeypatch):
    monkeypatch.setattr(overflow, "_PIECE_BYTES", 40)
    dock.load("ID,Title\n1,One\n")
    dock.run("undo", dock.load("ID,Title\n1,Uno\n")["id"])
    assert dock.query() == [{"ID": "1", "Title": "One"}]
    assert dock.services.database["_feeddock.overflow"].count_documents({}) > 3


def test_loading_into_an_existing_collection_keeps_its_documents_and_fields(dock):
    dock.services.database.cars.insert_one({"ID": "old", "Make": "Saab"})
    dock.load("ID,Colour\nnew,Red\n", "--collection", "cars")
    assert dock.query("SELECT * FROM cars ORDER BY ID") == [
        {"ID": "new", "Make": None, "Colour": "Red"},
        {"ID": "old", "Make": "Saab", "Colour": None},
    ]
    assert dock.query("SELECT Make FROM cars WHERE ID = 'old'") == [{"Make": "Saab"}]


def test_another_programs_nan_is_no_change(dock):
    dock.services.database.cars.insert_one({"_id": "cars_1", "ID": "1", "Miles": float("nan")})
    first, again = (dock.load("ID,Colour\n1,Red\n", "--collection", "cars") for _ in range(2))
    assert (first["overwritten"], [one["field"] for one in first["changes"]], again["unchanged"]) == (0, ["Colour"], 1)


def test_a_collection_whose_keys_would_be_stored_otherwise_is_refused(dock):
    dock.services.database.cars.insert_one({"_id": "cars_1", "Audio 5.1": "no"})
    assert 'the key "Audio 5.1"' in dock.load("ID,Audio 5.1\n1,yes\n", "--collection", "cars")["error"]
    assert dock.query("SELECT * FROM cars") == [{"_id": "cars_1", "Audio 5.1": "no"}]


def test_a_view_fails_the_file_and_not_the_queue(dock):
    dock.services.database.command("create", "recent", viewOn="cars", pipeline=[])
    assert dock.load("ID\n1\n", "--collection", "recent")["status"] == "failed"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux allows such names")
def test_a_file_whose_name_is_not_utf8_has_a_dry_run(dock):
    (path := dock.folder / os.fsdecode(b"caf\xe9.csv")).write_text("ID\n1\n")
    assert dock.load(path, "--dry-run")["inserted"] == 1


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells who is writing, and allows such names")
def test_a_file_is_not_taken_while_it_is_being_copied_into_the_folder(dock):
    folder = dock.folder / "bucket/landing/acme"
    folder.mkdir(parents=True)
    with (folder / os.fsdecode(b"caf\xe9.csv")).open("wb", buffering=0) as file:
        file.write(b"ID,Price\n1,25")
        assert sweep(dock.services) == []
        file.write(b"00\n")
    assert [delivery.file for delivery in sweep(dock.services)] == ["caf\\xe9.csv"]
    assert dock.query() == [{"ID": "1", "Price": 2500}]


def test_a_file_never_goes_to_a_collection_that_its_feed_does_not_fill(dock):
    put(dock.services, "titles.csv", "ID\n1\n")
    adopt(dock.services)
    dock.configure('[feeds.acme]\ncollection = "companies"')
    assert [delivery.status for delivery in sweep(dock.services)] == ["failed"]
    assert (dock.json("retry", 1)["collection"], dock.query()) == ("companies", [])


def test_a_batch_may_be_larger_than_one_command(dock):
    # Two bytes a number in the file become thirteen in BSON.
    rows = "".join(json.dumps({"ID": n, "Samples": [1] * 500_000}, separators=",:") + "\n" for n in range(3))
    assert [dock.load(rows, name="a.jsonl")[count] for count in ("inserted", "unchanged")] == [3, 3]
