"""Small files that wait in a row share requests, and nobody can tell."""

import threading
from itertools import count

from chalicelib.core.requests import Intent
from chalicelib.flows.intake.landing import adopt, land
from chalicelib.flows.load import resent
from chalicelib.flows.queue.queue import load_waiting
from chalicelib.store.bucket.s3 import S3Bucket
from chalicelib.store.mongo import outbox
from chalicelib.store.mongo.arrivals import deliveries
from tests.support.deliver import deliver, put
from tests.support.faults import Fault, recover, under
from tests.support.readers import Watching, answered
from tests.support.receiver import receiving, section
from tests.support.state import empty, history, visible


def wait_in_line(services, *contents):
    for content in contents:
        put(services, f"{deliveries.newest_turn(services.database)}.csv", content)
        adopt(services)


def numbered(numbers):
    return [f"ID,Title\n{number},Film\n" for number in numbers]


def statuses(services):
    return [one.status for one in reversed(deliveries.select(services.database))]


def test_each_further_file_costs_six_commands(dock):
    def commands_for(numbers):
        wait_in_line(dock.services, *numbered(numbers))
        with under(counted := Fault(), dock.services) as services:
            assert len(load_waiting(services)) == len(numbers)
        return len([call for call in counted.calls if not call.startswith("bucket.")])

    commands_for([0])
    assert commands_for(range(1, 8)) - commands_for([8, 9]) <= 5 * 6


def test_the_end_is_that_of_loading_them_one_by_one(dock):
    dock.configure('[feeds.acme]\ndelete_when = { Action = "Delete" }')
    services, ids = dock.services, ["1", "2", "3"]
    contents = [
        "ID,Title,Year\n1,One,1991\n2,Two,1992\n",
        "ID,Action\n1,Delete\n",
        "Title\nNo ID\n",
        "ID,title,Year\n1,Uno,soon\n3,Three,1993\n",
        "ID,Title,Rating\n2,Dos,PG\n",
    ]
    for number, content in enumerate(contents):
        deliver(services, f"{number}.csv", content)
    one_by_one = visible(services, ids)
    empty(services)
    wait_in_line(services, *contents)
    load_waiting(services)
    assert visible(services, ids) == one_by_one
    assert statuses(services) == ["loaded", "loaded", "failed", "loaded", "loaded"]


def test_an_answer_always_has_just_the_files_whose_receipts_say_loaded(dock):
    def look():
        rows, _, warning = answered(dock.services)
        assert (len(rows), warning) == (statuses(dock.services).count("loaded"), None)
        seen.add(len(rows))

    seen = set()
    deliver(dock.services, "first.csv", "ID,Title\n0,Film\n")
    wait_in_line(dock.services, *numbered([1, 2, 3]))
    with under(Watching(look), dock.services) as services:
        load_waiting(services)
    assert seen == {1, 2, 3, 4}


def test_a_file_is_loaded_once_though_the_next_cannot_be_fetched(dock):
    class SecondFetch(Fault):
        def run(self, name, error, call):
            self.at = "bucket.fetch" if "bucket.fetch" in self.calls else None
            return super().run(name, error, call)

    wait_in_line(dock.services, *numbered([1, 2]))
    with under(SecondFetch(), dock.services) as services:
        load_waiting(services)
    assert statuses(dock.services) == ["loaded", "waiting"]
    recover(dock.services)
    assert len(history(dock.services, "1")) == len(history(dock.services, "2"))


def test_a_file_is_remembered_only_once_its_outcome_is_saved(dock, monkeypatch):
    monkeypatch.setattr(resent, "SMALLEST_BYTES", 0)
    wait_in_line(dock.services, *numbered([1, 2]))
    seen = []
    pause = Fault("_feeddock.last_files.replace_one", lambda: seen.extend(statuses(dock.services)))
    with under(pause, dock.services) as services:
        load_waiting(services)
    assert seen == ["loaded", "waiting"]


def test_an_outcome_whose_answer_was_lost_has_one_event(dock):
    with receiving() as server:  # loading sends nothing
        dock.configure(f"[feeds.acme]\n{section(server)}")
    for at in count():
        empty(dock.services)
        wait_in_line(dock.services, *numbered([1, 2]))
        with under(fault := Fault(at, "after"), dock.services) as services:
            load_waiting(services)
        recover(dock.services)
        assert [event.turn for event in outbox.events_of_deliveries(dock.services.database)] == [1, 2], fault.calls
        if not fault.struck:
            break


def test_in_s3_they_are_archived_side_by_side(s3_dock, monkeypatch):
    def move_once_all_do(bucket, stored, key):
        if key.startswith("processed/"):
            together.wait()
        move(bucket, stored, key)

    services, move, together = s3_dock.services, S3Bucket.move, threading.Barrier(3, timeout=30)
    monkeypatch.setattr(S3Bucket, "move", move_once_all_do)
    for content in numbered([1, 2, 3]):
        land(services, "manual", "metadata", "a.csv", [content.encode()], intent=Intent(note="Noted"))
    load_waiting(services)
    left = sorted(one.key for one in services.bucket.list("") if not one.key.startswith("ledger/"))
    assert left == [f"processed/manual/{number}/a.csv" for number in (1, 2, 3)]


def test_a_snapshot_rejects_the_held_one_just_before_it(dock):
    dock.configure('[feeds.acme]\nmode = "snapshot"')
    days = {"monday": 100, "tuesday": 20, "wednesday": 100}
    files = [
        dock.file(f"{day}.csv", "ID,Day\n" + "".join(f"{number},{day}\n" for number in range(rows)))
        for day, rows in days.items()
    ]
    dock.run("load", *files, "--feed", "acme")
    assert [one["status"] for one in dock.json("deliveries")] == ["loaded", "rejected", "loaded"]
