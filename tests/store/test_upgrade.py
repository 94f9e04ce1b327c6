"""What the first release stored opens whole. The story and what the release made of it are in format1/story.py."""

import subprocess
from dataclasses import replace

import pytest
from msgspec import to_builtins

from chalicelib import wiring
from chalicelib.core.catalog import Field
from chalicelib.core.errors import Unavailable
from chalicelib.flows.migrate.upgrade import upgrade
from chalicelib.flows.query.exports import describe_export, find_export
from chalicelib.flows.review.history import record_history
from chalicelib.store.mongo.contents import catalogs
from chalicelib.store.mongo.database import about, needs_upgrade, own
from chalicelib.store.mongo.keys import find_key
from chalicelib.store.mongo.migrations.counts import count_texts_in
from tests.store.format1 import release
from tests.support import faults
from tests.support.faults import Fault, let_leases_run_out, recover, under
from tests.support.state import lose_database, receipts, stored_records


def restored(dock, path=release.FIXTURE):
    story = release.restore(dock.services.database, dock.folder / "bucket", path)
    catalogs._cache.clear()
    dock.configure(story["feeds"])
    return story


@pytest.fixture
def story(dock):
    """`dock` as the release left it, and then upgraded."""
    story = restored(dock)
    upgrade(dock.services)
    return story


def answer(dock, collection):
    return in_order(dock.query(f"SELECT * FROM {collection}"))


def in_order(records):
    return sorted(records, key=lambda record: str(sorted(record.items())))


def is_within(old, new):
    """Today's form may have more keys."""
    if isinstance(old, dict):
        return all(key in new and is_within(value, new[key]) for key, value in old.items())
    return len(old) == len(new) and all(map(is_within, old, new)) if isinstance(old, list) else old == new


def check_all_goes_on_as_in_the_release(dock, story):
    for receipt in story["receipts"]:
        timeless = {name: value for name, value in receipt.items() if name not in ("received", "finished")}
        assert is_within(timeless, dock.json("deliveries", receipt["id"])), receipt["id"]
    recover(dock.services)
    for collection, seen in story["seen"].items():
        assert answer(dock, collection) == in_order(seen["records"]), collection
        for record_id, changes in seen["history"].items():
            today = to_builtins(record_history(dock.services, collection, record_id)) if changes else []
            timeless = [{**change, "time": None} for change in today]
            assert is_within([{**change, "time": None} for change in changes], timeless), (collection, record_id)
    for action, receipt, records in story["afterwards"]:
        today = dock.json(*action)
        assert (today["status"], answer(dock, receipt["collection"])) == (receipt["status"], in_order(records)), action
        if receipt["undone"]:
            names = ["restored", "removed", "kept", "removed_fields"]
            assert [today["undone"][name] for name in names] == [receipt["undone"][name] for name in names], action


def test_receipts_answers_history_approvals_and_undos_are_those_of_the_release(dock, story):
    check_all_goes_on_as_in_the_release(dock, story)
    for collection in ("metadata", "companies", "shared"):
        assert catalogs.read_state(dock.services.database, collection).fields == {}


def test_the_first_command_upgrades_and_keys_exports_issues_and_retries_still_work(dock):
    story, services = restored(dock), dock.services
    with dock.spawn("deliveries", "--json", stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as command:
        assert "Upgrading the database" in command.communicate()[1]
    key = find_key(services.database, story["key"])
    assert describe_export(services, find_export(services, key, story["export"])).rows == 12
    [rejecting] = [one["id"] for one in story["receipts"] if one["rejected"]]
    assert "ID is empty" in dock.run("deliveries", rejecting, "--issues").stdout
    assert dock.json("retry", rejecting)["unchanged"] == 12
    assert "collection_1_loaded_turn_1" in own(services.database, "deliveries").index_information()
    assert not [name for name in services.database.list_collection_names() if "format1" in name]


@pytest.mark.parametrize("stage", [{"on_lambda": True}, {"mongodb_uri": "secret:uri"}])
def test_a_stage_waits_for_its_deploy(dock, stage):
    restored(dock)
    settings = wiring.Settings.from_environment()
    with pytest.raises(Unavailable, match="make deploy"):
        wiring.connect(settings.mongodb_uri, wiring.bond(settings), wiring.upgrade_for(replace(settings, **stage)))
    assert about(dock.services.database)["format"] == 1


def test_claims_are_worked_out(dock, story):
    def sources(collection, record_id):
        fields = dock.json("sources", record_id, "--collection", collection)["fields"]
        return {one["field"]: {claim["feed"]: claim["value"] for claim in one["claims"]} for one in fields}

    assert sources("shared", "1")["Genre"] == {"one": "Drama", "other": "Crime"}
    assert sources("aged", "1")["Title"] == {"studio": "Uno"}
    assert sources("aged", "1")["Codec"] == {"_earlier": "AV1"}
    assert all(isinstance(one["_fd"], int) for one in dock.services.database.companies.find())

    again = "ID,Title,Year,Genre\n" + "".join(f"{number},Film {number},2001,Drama\n" for number in range(12))
    assert dock.load(again, "--feed", "one")["status"] == "loaded"
    dock.json("withdraw", "one", "--collection", "shared")
    assert {one["Genre"] for one in answer(dock, "shared")} == {"Crime"}
    dock.json("withdraw", "_earlier", "--collection", "aged")
    assert stored_records(dock.services, "aged") == {"1": {"ID": "1", "Title": "Uno"}}


def test_dates_in_keys_are_respelled_and_the_later_of_two_records_wins(dock, story):
    assert stored_records(dock.services, "avails") == {
        "A|2024-01-31": {"Title": "A", "Start": "2024-01-31", "Fee": 5, "Note": "early"},
        "B|2024-04-03": {"Title": "B", "Start": "2024-04-03", "Fee": 2},
        "C|2024-05-14": {"Title": "C", "Start": "2024-05-14", "Fee": 6},
    }
    assert list(stored_records(dock.services, "codes")) == ["14 May 2024|2024-05-14"]
    fees = [
        one["new"] for one in dock.json("history", "C|2024-05-14", "--collection", "avails") if one["field"] == "Fee"
    ]
    assert fees == [6, 3]
    assert "a date as 2024-05-14" in dock.run("history", "C|14 May 2024", "--collection", "avails").stderr
    dock.json("undo", [one["id"] for one in story["receipts"] if one["feed"] == "avails"][-1])
    assert dock.load("Title,Start,Fee\nA,31/01/2024,1\nC,14 May 2024,3\n", "--feed", "avails")["unchanged"] == 2
    assert catalogs.read_state(dock.services.database, "avails").fields["Fee"].kinds == {"number": 3}


def test_each_delivery_has_its_own_counts_of_texts(dock, story):
    def code():
        return catalogs.read_state(dock.services.database, "companies").fields["Code"]

    assert (code().texts, code().verbatim) == ({"number": 1, "placeholder": 1}, 2)
    dock.json("undo", [one["id"] for one in story["receipts"] if one["feed"] == "register"][-1])
    assert (code().texts, code().verbatim) == ({"number": 1}, 1)


def test_as_of_reaches_earlier_deliveries_with_the_fields_that_they_had(dock, story):
    loads = {one["feed"]: one["id"] for one in reversed(story["receipts"]) if one["status"] != "failed"}
    assert dock.query("SELECT DISTINCT Genre FROM shared", "--as-of", loads["one"]) == [{"Genre": "Drama"}]
    assert dock.run("query", "SELECT * FROM aged", "--as-of", loads["studio"]).exit_code == 1
    first = next(one for one in story["receipts"] if one["collection"] == "metadata" and one["inserted"])
    fields = {name for record in dock.query("", "--as-of", first["id"]) for name in record}
    assert fields == set(first["new_fields"])


def everything(services):
    names = [name for name in services.database.list_collection_names() if not name.startswith("_")]
    return {
        "documents": {name: list(services.database[name].find(sort=[("_id", 1)])) for name in names},
        "states": {name: catalogs.read_state(services.database, name) for name in names},
        "absent": list(own(services.database, "absent").find(sort=[("_id", 1)])),
        "journal": list(own(services.database, "journal").find({}, {"time": 0}, sort=[("_id", 1)])),
        "receipts": [{**one, "received": None, "finished": None} for one in receipts(services)],
        "bucket": sorted(one.key for one in services.bucket.list("")),
    }


def test_it_can_be_killed_again_and_again(dock, story, monkeypatch):
    """Each run gets further than the last before it is killed."""
    wanted = everything(dock.services)
    restored(dock)
    monkeypatch.setattr(faults, "DATABASE_CALLS", (*faults.DATABASE_CALLS, "update_many", "rename", "drop"))
    runs = 0
    while needs_upgrade(about(dock.services.database)):
        with under(Fault(int(1.3**runs) + runs, "kill"), dock.services) as faulty:
            upgrade(faulty)
        let_leases_run_out(dock.services)
        runs += 1
    assert runs > 15
    assert everything(dock.services) == wanted


def test_a_lost_database_is_rebuilt_from_the_upgraded_bucket(dock, story):
    recover(dock.services)
    # The bucket knows nothing of another program's index or documents.
    before = {name: answer(dock, name) for name in [*story["seen"], "avails"] if name not in ("failing", "adopted")}
    before["companies"][0]["Code"] = None  # Read again, its `none` among numbers is a blank.
    lose_database(dock.services)
    report = dock.json("rebuild")
    assert (report["missing"], report["gaps"]) == ([], [])
    assert {name: answer(dock, name) for name in before} == before


OLD_LOADER = """
import sys
from chalicelib import wiring
from chalicelib.config import Feed
from chalicelib.flows.land import land
from chalicelib.flows.queue import load_waiting
from chalicelib.store import leases
from tests.support.faults import Fault, under

def pause():
    print("paused", flush=True)
    sys.stdin.readline()

services = wiring.services()
land(services, Feed(name="manual"), "a.csv", [b"ID,Title\\n1,One\\n"])
load_waiting(services)
land(services, Feed(name="manual"), "b.csv", [b"ID,Title\\n1,Uno\\n2,Dos\\n"])
leases.LEASE_SECONDS = 0.5
for fault in Fault("_feeddock.journal.insert_one", pause), Fault():
    try:
        with under(fault, services) as paused:
            load_waiting(paused, ["metadata"])
    except Exception:
        pass
    land(services, Feed(name="manual"), "c.csv", [b"ID,Title\\n3,Three\\n"])
"""


def test_a_loader_of_the_release_cannot_write_afterwards(dock, tmp_path):
    if not release.check_out(checkout := tmp_path / "release"):
        pytest.skip("git lacks the release's commit")
    database = dock.services.database
    database.client.drop_database(database)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with release.start(checkout, dock.environment, "-c", OLD_LOADER, **pipes) as loader:
        assert loader.stdout.readline() == "paused\n"
        upgrade(dock.services)
        loader.communicate("\n")
    assert loader.returncode == 0
    assert dock.query() == [{"ID": "1", "Title": "One"}]
    with release.start(checkout, dock.environment, "-m", "chalicelib.cli", "pull", stderr=subprocess.PIPE) as command:
        assert b"from a newer feeddock" in command.communicate()[1]
    recover(dock.services)
    assert [one["Title"] for one in dock.query("ORDER BY ID")] == ["Uno", "Dos", "Three"]
    assert {one["status"] for one in receipts(dock.services)} == {"loaded"}


def test_every_kind_of_value_is_unchanged_when_its_file_is_read_again(dock, story):
    before = answer(dock, "varied")
    assert dock.json("replay", "varied")["unchanged"] == 1
    assert answer(dock, "varied") == before


def test_a_retry_warns_of_what_another_feed_sent_later(dock, story):
    [first] = [one["id"] for one in story["receipts"] if one["feed"] == "one"]
    assert dock.json("retry", first, "--dry-run")["newer_values"] == 12


def test_the_upgraded_ids_are_known_to_hold_dates(dock, story):
    receipt = dock.load("Title,Start,Fee\nB,03/04/2024,7\nC,20240514,7\n", "--feed", "avails")
    assert (receipt["inserted"], receipt["updated"], receipt["rejected"]) == (0, 1, 1)


def test_the_upgrade_counts_every_reading_of_a_text():
    texts = ["$5", "$1.5M", "9,50", "31.01.2024", "31/01/2024", "31-Jan-24", "Heat"]
    fields = {"T": Field("T", {"text": 7}), "N": Field("N", {"number": 9, "text": 7})}
    count_texts_in(fields, [{"T": one, "N": one} for one in texts])
    assert fields["T"].texts == {
        "amount": 2,
        "comma number": 1,
        "local date": 1,
        "day first": 1,
        "doubtful": 1,
        "word": 1,
    }
    assert fields["N"].texts == {"amount": 2, "doubtful": 1, "placeholder": 4}
