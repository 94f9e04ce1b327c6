"""`feeddock rebuild` after the database was lost or restored."""

import os
import shutil
from contextlib import suppress
from datetime import timedelta

import pytest

from chalicelib.core.config import Feed
from chalicelib.core.requests import Intent
from chalicelib.flows.intake.bucket_ahead import BucketAhead, check_not_ahead
from chalicelib.flows.intake.landing import adopt, land, refuse
from chalicelib.flows.intake.ledger_turns import record_earlier_turns
from chalicelib.flows.load import load
from chalicelib.flows.operate.retention import tend
from chalicelib.flows.pull.schedule import pull
from chalicelib.flows.queue.queue import load_waiting
from chalicelib.flows.rebuild.rebuild import rebuild
from chalicelib.store.mongo.database import now, own
from tests.support.deliver import put
from tests.support.faults import Fault, let_leases_run_out, under
from tests.support.servers import DAY, ftp_partner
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


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("call", ["_feeddock.journal.insert_one", "metadata.bulk_write", "bucket.move"])
def test_a_backup_from_the_middle_of_a_load(dock, monkeypatch, call, large):
    services, backups = dock.services, []
    dock.configure(FEEDS)
    dock.load("ID,Title\n1,One\n2,Two\n3,Three\n", "--feed", "whole")
    if large:
        monkeypatch.setattr(load, "LARGE_BYTES", 0)
    put(services, "next.csv", "ID,Year\n1,1999\n2,2000\n8,2008\n", "whole")
    adopt(services)
    with under(Fault(call, lambda: backups.append(backup(services.database))), services) as watched:
        load_waiting(watched)
    before = everything(dock)
    backups[0]()
    let_leases_run_out(services)
    if call != "bucket.move":
        assert "the end of delivery 2" in dock.run("pull").output
    assert dock.run("rebuild").exit_code == 0
    assert everything(dock) == before
    assert dock.run("undo", 2).exit_code == 0
    assert dock.query("SELECT Title FROM metadata ORDER BY ID") == [{"Title": one} for one in ("One", "Two", "Three")]


def test_a_killed_rebuild_keeps_other_work_waiting_and_can_be_run_again(dock):
    services = dock.services
    dock.load("ID,Title\n1,One\n,Nameless\n")
    dock.load("ID,Title\n1,Uno\n2,Two\n")
    before = everything(dock)
    lose_database(services)
    with under(counting := Fault(), services) as counted:
        rebuild(counted)
    last = max(at for at, call in enumerate(counting.calls) if call == "_feeddock.deliveries.replace_one")
    for at in range(last, 0, -4):
        lose_database(services)
        with under(Fault(at, "kill"), services) as faulty:
            rebuild(faulty)
        with pytest.raises(BucketAhead):
            check_not_ahead(services.database, services.bucket)
        let_leases_run_out(services)
        assert rebuild(services).different == []
        assert everything(dock) == before


def test_a_file_that_was_recorded_but_not_yet_moved_loads_once(dock):
    put(dock.services, "one.csv", "ID\n1\n")
    adopt(dock.services)
    with under(Fault("bucket.move", "kill"), dock.services) as faulty:
        load_waiting(faulty)
    lose_database(dock.services)
    assert (dock.json("rebuild")["waiting"], dock.run("pull").exit_code) == (0, 0)
    assert [one["status"] for one in receipts(dock.services)] == ["loaded"]
    assert everything(dock)["bucket"] == ["processed/acme/1/one.csv"]


def test_a_waiting_file_loads_afterwards_with_its_options(dock):
    intent = Intent(options={"id": ["Code"], "collection": "cars"}, note="Late", author="ops")
    land(dock.services, "manual", "cars", "cars.csv", [b"Code\nx\n"], intent=intent)
    dock.load("ID\n1\n")
    lose_database(dock.services)
    report = dock.json("rebuild")
    assert (report["gaps"], report["waiting"], dock.run("pull").exit_code) == ([1], 1, 0)
    latest = receipts(dock.services)[0]
    assert [latest[key] for key in ("id", "collection", "note", "author")] == ["3", "cars", "Late", "ops"]
    assert dock.query("SELECT * FROM cars") == [{"Code": "x"}]
    assert dock.services.bucket.list("landing") == []


def test_history_that_had_expired_changes_no_decision(dock):
    database, long_ago = dock.services.database, now() - timedelta(days=100)
    dock.configure("[feeds.lab]")
    dock.load("ID,Title\n1,Old\n", "--feed", "lab")
    dock.load("ID,Title\n1,New\n", "--feed", "lab")
    own(database, "journal").update_many({}, {"$set": {"time": long_ago}})
    own(database, "deliveries").update_many({}, {"$set": {"finished": long_ago}})
    dock.run("pull")
    dock.load("ID,Title\n2,Two\n", "--feed", "lab")
    assert dock.load("ID,Title\n1,Old\n", "--correct")["updated"] == 1
    dock.configure('[feeds.lab]\nrename = { Title = "Name" }')
    dock.json("replay", "lab")
    lose_database(dock.services)
    dock.configure('[collections.metadata]\nhistory = "0s"')
    assert dock.run("rebuild").exit_code == 0
    assert everything(dock)["records"] == {"1": {"ID": "1", "Title": "Old"}, "2": {"ID": "2", "Name": "Two"}}


@pytest.mark.parametrize("undone", [1, 2], ids=["a file", "a replay's file"])
def test_a_backup_keeps_what_a_later_undo_needs_though_it_has_expired_since(dock, undone):
    dock.configure("[feeds.lab]")
    dock.load("ID,Title\n1,Old\n", "--feed", "lab")
    dock.load("ID,Title\n1,New\n", "--feed", "lab")
    if undone == 2:
        dock.json("replay", "lab")
    restore = backup(dock.services.database)
    dock.json("undo", undone)
    dock.configure('[feeds.lab]\n[collections.metadata]\nhistory = "0s"')
    tend(dock.services)
    before = dock.query()
    restore()
    with suppress(BucketAhead):
        tend(dock.services)
    assert (dock.run("rebuild").exit_code, dock.query()) == (0, before)


def test_what_is_missing_or_different_is_reported_and_the_rest_is_applied(dock):
    root = dock.services.bucket.root
    for content in ("ID\n1\n", "ID\n1\n2\n", "ID\n3\n"):
        dock.load(content)
    (root / "processed/manual/1/titles.csv").unlink()
    shutil.rmtree(root / "ledger/newest")
    lose_database(dock.services)
    assert [one["id"] for one in dock.json("rebuild", "--dry-run")["missing"]] == ["1", "3"]
    result = dock.run("rebuild")
    assert result.exit_code == 1
    assert "Missing: delivery 1, manual: titles.csv. processed/manual/1/titles.csv is not" in result.stderr
    assert "inserted was 1 and is 2" in result.stderr
    assert [one["status"] for one in receipts(dock.services)] == ["failed", "loaded", "failed"]
    assert (dock.json("retry", 3)["id"], len(dock.query())) == ("4", 3)
    assert dock.run("rebuild").exit_code == 0


def test_a_backup_whose_queue_ran_otherwise_is_refused(dock):
    land(dock.services, "manual", "metadata", "first.csv", [b"ID\n1\n"])
    restore = backup(dock.services.database)
    lose_database(dock.services)
    dock.load("ID\n2\n")
    restore()
    assert "Rebuild into an empty database" in dock.run("rebuild").output


def test_a_file_that_could_not_be_fetched_keeps_its_receipt(dock):
    refuse(dock.services, Feed(name="acme"), "huge.zip", "It is too large.", "token")
    dock.run("pull")
    before = receipts(dock.services)
    lose_database(dock.services)
    assert (dock.run("rebuild").exit_code, receipts(dock.services)) == (0, before)


@pytest.mark.parametrize("ledger_from", ["loader", "database"])
def test_pulls_afterwards_take_only_what_is_new(dock, tmp_path, ledger_from):
    def pulled():
        [result] = pull(dock.services, force=True)
        load_waiting(dock.services)
        return [one.file for one in result.deliveries]

    with ftp_partner(tmp_path / "partner") as partner:
        dock.configure(partner.feed())
        for days, title in ((5, "First"), (4, "Second!")):
            partner.put("old.csv", f"ID,Title\n1,{title}\n", age=days * DAY)
            assert pulled() == ["old.csv"]
        dock.load("ID,Title\n1,Newer\n")
        if ledger_from == "database":
            shutil.rmtree(dock.services.bucket.root / "ledger")
            own(dock.services.database, "deliveries").update_many({}, {"$unset": {"pulled": "", "ranking": ""}})
            record_earlier_turns(dock.services)
        partner.put("waiting.csv", "ID\n2\n", age=3 * DAY)
        pull(dock.services, force=True)
        lose_database(dock.services)
        assert dock.run("rebuild").exit_code == 0
        partner.put("waiting.csv", "ID\n33\n", age=2 * DAY)
        assert pulled() == ["waiting.csv"]
        assert everything(dock)["records"] == {"1": {"ID": "1", "Title": "Newer"}, "2": {"ID": "2"}, "33": {"ID": "33"}}
        partner.put("old.csv", "ID,Title\n1,The third\n", age=DAY)
        assert (pulled(), everything(dock)["records"]["1"]["Title"]) == (["old.csv"], "The third")


def test_a_file_that_landed_but_is_still_to_be_deleted_does_not_come_again(dock, tmp_path):
    with ftp_partner(tmp_path / "partner", rights="elr") as partner:
        dock.configure(partner.feed(after="delete"))
        partner.put("old.csv", "ID\n1\n", age=DAY)
        for _ in range(2):
            dock.run("pull")
            assert (len(receipts(dock.services)), os.listdir(partner.root)) == (1, ["old.csv"])
            lose_database(dock.services)
            dock.run("rebuild")


def test_a_replay_of_a_file_with_a_preset_and_a_retry_come_back_as_they_were(dock):
    dock.configure("[feeds.lab]")
    dock.load("Code,Title\n1,One\n", "--feed", "lab", "--preset", "egrul", "--id", "Code")
    dock.json("retry", 1)
    dock.configure('[feeds.lab]\nrename = { Title = "Name" }')
    dock.json("replay", "lab")
    before = everything(dock)
    assert (before["records"]["1"]["Name"], before["receipts"][-1]["retried_as"]) == ("One", "2")
    lose_database(dock.services)
    assert (dock.run("rebuild").exit_code, everything(dock)) == (0, before)


def test_nothing_is_applied_until_the_pgp_key_can_be_read(dock, monkeypatch):
    monkeypatch.setenv("LAB_KEY", "a key")
    dock.configure('[feeds.lab]\npgp_key = "env:LAB_KEY"')
    dock.load("ID\n1\n", "--feed", "lab")
    lose_database(dock.services)
    monkeypatch.delenv("LAB_KEY")
    assert "the PGP secret env:LAB_KEY" in dock.run("rebuild").output
    assert receipts(dock.services) == []
