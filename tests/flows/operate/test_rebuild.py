"""`feeddock rebuild` after the database was lost or restored."""

import shutil

import pytest

from chalicelib.flows.intake.ledger_turns import record_earlier_turns
from tests.support.state import backup, lose_database, receipts, visible

FEEDS = """
[feeds.whole]
mode = "snapshot"
[feeds.lab]
rename = { Name = "Title" }
"""


def busy_week(dock):
    """Yields after each turn."""
    dock.configure(FEEDS)
    yield dock.load("ID,Title,Year\n1,One,1999\n2,Two,2000\n3,Three,2001\n", "--feed", "whole", "--note", "First")
    yield dock.load("ID,Name\n1,Uno\n,Nameless\n", "--feed", "lab")
    yield dock.load("Title\nNo ID\n")
    yield dock.json("set", "2", "Title=Deux", "--note", "French")
    yield dock.load("ID,Title\n9,Nine\n,Nameless\n", "--feed", "whole")
    yield dock.json("reject", 5)
    yield dock.load("ID,Title\n8,Eight\n", "--feed", "whole")
    yield dock.json("approve", 7)
    yield dock.json("undo", 7)
    yield dock.load("ID,Title,Year\n1,One,1980\n", "--correct")
    dock.configure(FEEDS.replace('"Title"', '"Label"') + "priority = -1")
    yield dock.json("replay", "lab")
    yield dock.json("delete", "3")
    yield dock.json("withdraw", "lab")
    yield dock.json("undo", 13)
    yield dock.load("ID,Title\n7,Seven\n,Nameless\n", "--feed", "whole")


def everything(dock):
    seen = visible(dock.services, "12389")
    files = [key for key in seen["bucket"] if not key.startswith("staged/")]
    return {**seen, "receipts": receipts(dock.services), "bucket": files}


@pytest.mark.parametrize("kind", ["dock", "s3_dock"])
def test_a_lost_database_comes_back_whole_with_no_feeds_file_and_no_alert(request, kind, caplog):
    dock = request.getfixturevalue(kind)
    list(busy_week(dock))
    before = everything(dock)
    assert {one["status"] for one in before["receipts"]} == {"loaded", "held", "failed", "rejected", "undone"}
    lose_database(dock.services)
    (dock.folder / "feeds.toml").unlink()
    planned = dock.json("rebuild", "--dry-run")
    assert (planned["turns"], planned["deliveries"], receipts(dock.services)) == (15, 11, [])
    assert dock.json("rebuild") == {**planned, "dry_run": False, "different": [], "missing": [], "gaps": []}
    assert everything(dock) == before
    assert dock.json("rebuild")["turns"] == 0
    dock.configure(FEEDS.replace('"Title"', '"Label"') + "priority = -1")
    caplog.clear()
    assert dock.run("pull").exit_code == 0 and "Alert" not in caplog.text
    assert dock.json("approve", 15)["status"] == "loaded"


def test_any_backup_is_brought_up_to_date(dock):
    backups = [backup(dock.services.database) for _ in busy_week(dock)]
    before = everything(dock)
    for restore in backups[::3]:
        restore()
        assert dock.run("rebuild").exit_code == 0
        assert everything(dock) == before


def test_turns_that_the_ledger_lacks_are_written_from_the_database(dock):
    list(busy_week(dock))
    before = everything(dock)
    shutil.rmtree(dock.services.bucket.root / "ledger/earlier")
    assert [record_earlier_turns(dock.services) for _ in range(2)] == [14, 0]
    lose_database(dock.services)
    assert dock.run("rebuild").exit_code == 0
    assert everything(dock) == before
