"""Whichever call fails, and however, the end is that of an undisturbed run."""

from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from chalicelib.core.deadline import NEVER, Deadline
from chalicelib.flows.intake.landing import adopt
from chalicelib.flows.operate.retention import tend
from chalicelib.flows.operate.sweep import answer_event, sweep
from chalicelib.flows.queue.queue import load_waiting
from chalicelib.flows.queue.tries import MAX_TRIES
from chalicelib.store.mongo import leases
from chalicelib.store.mongo.answers import snapshots
from tests.support.deliver import act, deliver, put, zipped
from tests.support.faults import Fault, let_leases_run_out, recover, under
from tests.support.state import empty, history, stored_records, visible

IDS = [str(number) for number in range(1, 8)]
FIRST = "ID,Title,Year\n1,One,1991\n2,Two,1992\n3,Three,1993\n"


# Its members name some records twice, so they need batches of their own, in order.
SECOND = zipped(
    a="ID,Title,Rating\n1,Uno,PG\n2,Two,\n4,Four,R\n,No ID,\n",
    b="ID,Title\n4,Cuatro\n5,Five\n",
    c="ID,Year\n3,2003\n5,2005\n6,2006\n",
)


def a_load(services):
    deliver(services, "first.csv", FIRST)
    put(services, "second.zip", SECOND)


def an_undo(services):
    a_load(services)
    deliver(services, "third.csv", "ID,Title\n1,Uno\n6,Six\n")
    act(services, "undo", "2")


def a_rollback(services):
    deliver(services, "first.csv", FIRST)
    put(services, "clash.zip", zipped(a="ID,Title,Rating\n1,Uno,PG\n4,Four,R\n", b="ID,Title\n4,Cuatro\n7,Two\n"))


def a_run_of_files(services):
    for number, content in enumerate((FIRST, "Title\nNo ID\n", "ID,Title,Rating\n1,Uno,PG\n4,Four,R\n")):
        put(services, f"{number}.csv", content)


@pytest.mark.parametrize("kind", ["before", "after", "kill"])
@pytest.mark.parametrize("scene", [a_load, an_undo, a_rollback, a_run_of_files])
def test_a_fault_at_any_call_changes_nothing_in_the_end(dock, scene, kind):
    services = dock.services
    services.database.metadata.create_index("Title", unique=True, sparse=True)
    scene(services)
    recover(services)
    undisturbed = visible(services, IDS)
    assert undisturbed["receipts"][0]["status"] == ("failed" if scene is a_rollback else "loaded")

    for at in count():
        empty(services)
        scene(services)
        fault = Fault(at, kind)
        with under(fault, services) as faulty:
            answer_event(faulty, "landing/acme/any")
        recover(services)
        assert visible(services, IDS) == undisturbed, fault.calls
        if not fault.struck:
            break
    assert at > 20


def test_a_load_that_fails_midway_leaves_nothing(dock):
    services = dock.services
    services.database.metadata.create_index("Title", unique=True, sparse=True)
    a_rollback(services)
    before = visible(services, IDS)
    recover(services)
    after = visible(services, IDS)
    assert "MongoDB refused a record" in after["receipts"][0]["error"]
    for part in ("records", "fields", "history"):
        assert after[part] == before[part]


@pytest.mark.parametrize(
    ("scene", "then"), [(a_load, "a later file"), (a_load, "an undo"), (a_run_of_files, "a later file")]
)
def test_a_paused_loader_cannot_write_over_its_successor(dock, scene, then):
    services = dock.services

    def successor():
        recover(services)
        if then == "an undo":
            act(services, "undo", "2")
            load_waiting(services)
        else:
            deliver(services, "third.csv", "ID,Title,Year\n1,Un,1\n3,Trois,3\n4,Quatre,4\n5,Cinq,5\n")

    scene(services)
    successor()
    undisturbed = visible(services, IDS)

    for at in count():
        empty(services)
        scene(services)
        fault = Fault(at, successor)
        with under(fault, services) as paused:
            answer_event(paused, "landing/acme/second.zip")
        if not fault.struck:
            break
        # One that was paused after its work was done leaves the queue to the next.
        recover(services)
        assert visible(services, IDS) == undisturbed, fault.calls
    assert at > 20


def test_a_paused_loader_cannot_publish_what_its_successor_has_rolled_back(dock):
    services = dock.services
    deliver(services, "first.csv", FIRST)
    before = visible(services, IDS)
    put(services, "second.csv", "ID,Title,Year\n4,Four,1994\n")

    def successor():
        for stored in services.bucket.list("landing/"):
            services.bucket.delete(stored)
        recover(services)

    with under(Fault("_feeddock.catalogs.update_one", successor), services) as paused:
        answer_event(paused, "landing/acme/second.csv")
    after = visible(services, IDS)
    assert after["receipts"][0]["status"] == "failed"
    assert (after["records"], after["fields"]) == (before["records"], before["fields"])


def test_the_sweep_removes_what_a_paused_loader_inserted_before_it_died(dock):
    services = dock.services
    put(services, "first.csv", FIRST)
    with under(Fault("metadata.insert_many", "kill"), services) as dying:
        answer_event(dying, "landing/acme/first.csv")
    recover(services)
    its_insert = list(services.database.metadata.find())
    act(services, "undo", "1")
    load_waiting(services)

    services.database.metadata.insert_many(its_insert)
    tend(services)
    assert len(its_insert) == 3
    assert stored_records(services) == {}


def test_the_sweep_keeps_an_undone_deliverys_records_that_a_later_one_sent_too(dock):
    services = dock.services
    put(services, "first.csv", FIRST)
    with under(Fault("metadata.insert_many", "kill"), services) as dying:
        sweep(dying)
    recover(services)
    deliver(services, "again.csv", FIRST)
    act(services, "undo", "1")
    sweep(services)
    assert set(stored_records(services)) == {"1", "2", "3"}


def test_without_snapshots_a_query_during_a_load_has_every_field_of_the_records_written_so_far(dock):
    deliver(dock.services, "first.csv", FIRST)
    put(dock.services, "second.csv", "ID,Title,Rating\n1,Uno,\n4,1917,PG\n")
    with under(Fault("metadata.bulk_write", "kill"), dock.services) as dying:
        sweep(dying)
    snapshots.do_without(dock.services.database)
    assert dock.query("Rating = 'PG'") == [{"ID": "4", "Title": "1917", "Year": None, "Rating": "PG"}]


def test_a_file_that_kills_its_loader_is_failed_and_the_queue_moves_on(dock):
    services = dock.services
    put(services, "a-deadly.csv", "ID,Title\n9,Nine\n")
    put(services, "b-fine.csv", FIRST)
    for _ in range(MAX_TRIES):
        let_leases_run_out(services)
        with under(Fault("metadata.insert_many", "kill"), services) as dying:
            sweep(dying)
    recover(services)
    fine, deadly = dock.json("deliveries")
    assert (deadly["status"], fine["status"]) == ("failed", "loaded")
    assert f"stopped its loader {MAX_TRIES} times" in deadly["error"]
    assert set(stored_records(services)) == {"1", "2", "3"}


@pytest.mark.parametrize(
    ("call", "kind"),
    [("metadata.find", "before"), ("metadata.find", "outage"), ("bucket.fetch", "before")],
)
def test_an_outage_uses_up_no_tries(dock, call, kind):
    services = dock.services
    put(services, "first.csv", FIRST)
    for _ in range(MAX_TRIES + 2):
        let_leases_run_out(services)
        with under(fault := Fault(call, kind), services) as faulty:
            answer_event(faulty, "landing/acme/first.csv")
        assert fault.struck
    assert [one.key for one in services.bucket.list("landing/")] == ["landing/acme/first.csv"]
    recover(services)
    assert dock.json("deliveries", 1)["status"] == "loaded"


def many(start, stop, title):
    return "ID,Title\n" + "".join(f"{number},{title} {number}\n" for number in range(start, stop)) + ",No ID\n"


@pytest.mark.parametrize(
    "content",
    [many(0, 7000, "New"), zipped(**{f"m{n}": many(n * 600, n * 600 + 700, f"M{n}") for n in range(5)})],
    ids=["one table", "an archive"],
)
def test_a_load_near_its_deadline_saves_its_place_and_goes_on(dock, content):
    services, ids = dock.services, ["0", "650", "2999", "6999"]
    ends = []
    for deadline in (NEVER, Deadline.after(0)):
        empty(services)
        deliver(services, "first.csv", many(0, 3000, "Old"))
        put(services, "second", content)
        runs = next(run for run in range(1, 20) if sweep(services, deadline))
        loaded = visible(services, ids)
        act(services, "undo", "2")
        undo_runs = next(run for run in range(1, 20) if sweep(services, deadline))
        ends.append((loaded, visible(services, ids)))
    assert runs > 3 and undo_runs > 3
    assert ends[0] == ends[1]


def test_a_resumed_load_goes_on_from_its_saved_batches_however_the_file_would_be_read_now(dock, monkeypatch):
    put(dock.services, "titles.csv", many(0, 5000, "Film"))
    assert not sweep(dock.services, Deadline.after(0))
    monkeypatch.setattr("chalicelib.flows.load.read.read_file", None)
    [delivery] = sweep(dock.services)
    assert (delivery.status, delivery.outcome.inserted, len(stored_records(dock.services))) == ("loaded", 5000, 5000)
    assert dock.services.bucket.list("staged/") == []


def test_a_damaged_batch_fails_its_load_by_name_and_a_retry_reads_the_file(dock):
    bucket = dock.services.bucket
    put(dock.services, "titles.csv", many(0, 5000, "Film"))
    assert not sweep(dock.services, Deadline.after(0))
    for stored in bucket.list("staged/"):
        bucket.put(stored.key, [b"".join(bucket.read(stored.key))[:-1]])
    [delivery] = sweep(dock.services)
    assert delivery.status == "failed" and "is damaged in the bucket" in delivery.error
    assert stored_records(dock.services) == {}
    assert dock.json("retry", delivery.id)["inserted"] == 5000


def test_a_small_load_that_was_killed_begins_again_however_the_file_is_read_now(dock, monkeypatch):
    put(dock.services, "titles.csv", many(0, 5000, "Film"))
    with under(Fault("_feeddock.loaders.find", "kill"), dock.services) as dying:
        sweep(dying)
    monkeypatch.setattr("chalicelib.core.limits.BATCH_RECORDS", 700)
    recover(dock.services)
    assert (dock.json("deliveries", 1)["inserted"], len(stored_records(dock.services))) == (5000, 5000)
    assert [change["action"] for change in history(dock.services, "0")] == ["insert", "insert"]


def test_many_loaders_at_once_apply_each_file_once_and_in_order(dock):
    services = dock.services
    for number in range(20):
        put(services, f"{number:02}.csv", f"ID,Version\n1,{number}\n")
    with ThreadPoolExecutor(8) as pool:
        finished = [
            one
            for found in pool.map(lambda _: answer_event(services, "landing/acme/00.csv"), range(8))
            for one in found
        ]
    assert sorted(delivery.file for delivery in finished) == [f"{number:02}.csv" for number in range(20)]
    assert [change["new"] for change in history(services, "1") if change["field"] == "Version"] == list(range(20))[::-1]
    assert services.bucket.list("landing/") == []


def test_a_landing_key_overwritten_before_it_is_read_gives_two_deliveries(s3_dock):
    put(s3_dock.services, "titles.csv", "ID,Title,Year\n1,First,1991\n")
    deliver(s3_dock.services, "titles.csv", "ID,Title\n1,Second\n")
    assert s3_dock.query() == [{"ID": "1", "Title": "Second", "Year": 1991}]
    assert sorted(one.key for one in s3_dock.services.bucket.list("") if not one.key.startswith("ledger/")) == [
        "processed/acme/1/titles.csv",
        "processed/acme/2/titles.csv",
    ]


def test_a_folder_keeps_no_versions_so_an_overwritten_delivery_fails_openly(dock):
    put(dock.services, "titles.csv", "ID,Title\n1,First\n")
    adopt(dock.services)
    deliver(dock.services, "titles.csv", "ID,Title\n1,The second\n")
    second, first = dock.json("deliveries")
    assert "was replaced or removed" in first["error"]
    assert second["inserted"] == 1


def test_the_next_load_takes_over_from_a_killed_one(dock, monkeypatch):
    monkeypatch.setattr(leases, "LEASE_SECONDS", 1.0)
    put(dock.services, "first.csv", FIRST)
    with under(Fault("metadata.insert_many", "kill"), dock.services) as dying:
        answer_event(dying, "landing/acme/first.csv")
    assert dock.load("ID,Title\n1,Uno\n")["updated"] == 1


def test_an_undo_that_kills_its_loader_before_it_begins_is_given_up(dock):
    services = dock.services
    deliver(services, "first.csv", FIRST)
    act(services, "undo", "1")
    for _ in range(MAX_TRIES):
        let_leases_run_out(services)
        with under(Fault("metadata.find", "kill"), services) as dying:
            load_waiting(dying)
    recover(services)
    receipt = dock.json("deliveries", 1)
    assert (receipt["status"], receipt["pending"], len(dock.query())) == ("loaded", None, 3)
    assert "It was not undone" in receipt["error"]


def test_trouble_in_one_collection_does_not_hold_up_another(dock):
    dock.configure('[feeds.acme]\n[feeds.garage]\ncollection = "cars"')
    put(dock.services, "first.csv", FIRST)
    put(dock.services, "second.csv", FIRST, "garage")
    with under(Fault("metadata.insert_many"), dock.services) as faulty:
        sweep(faulty)
    assert [one["status"] for one in dock.json("deliveries")] == ["loaded", "loading"]
