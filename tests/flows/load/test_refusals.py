"""Full disks, elections and a server's limits: each is named, and none holds up the queue for ever."""

import sqlite3
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from pymongo.collection import Collection
from pymongo.errors import BulkWriteError, OperationFailure

from chalicelib.flows.operate.sweep import sweep
from chalicelib.flows.queue.tries import MAX_TRIES
from chalicelib.flows.rewrite.timeline import Timeline
from chalicelib.store.bucket import folder
from tests.support.deliver import put

needs_full_device = pytest.mark.skipif(not Path("/dev/full").exists(), reason="There is no /dev/full")


def refuse(monkeypatch, method, error, times=1000):
    real, left = getattr(Collection, method), iter(range(times))

    def call(self, *arguments, **options):
        if self.name == "metadata" and next(left, None) is not None:
            raise error
        return real(self, *arguments, **options)

    monkeypatch.setattr(Collection, method, call)


def stepped_down():
    return BulkWriteError({"writeErrors": [], "writeConcernErrors": [{"code": 189, "errmsg": "stepped down"}]})


def test_an_insert_is_a_retryable_write(dock):
    dock.load("ID\n1\n")
    namespace = f"{dock.services.database.name}.metadata"
    oplog = dock.services.database.client.local["oplog.rs"]
    entry = oplog.find_one({"$or": [{"ns": namespace}, {"o.applyOps.ns": namespace}]}, sort=[("$natural", -1)])
    assert "txnNumber" in entry


def test_an_update_goes_on_after_an_election(dock, monkeypatch):
    dock.load("ID,Title\n1,One\n")
    refuse(monkeypatch, "bulk_write", stepped_down(), times=1)
    assert dock.load("ID,Title\n1,Uno\n")["updated"] == 1
    assert dock.query() == [{"ID": "1", "Title": "Uno"}]


@pytest.mark.parametrize(
    ("error", "words"),
    [
        (stepped_down(), "189"),
        (OperationFailure("bad auth : authentication failed", 8000), "refused the login"),
        (OperationFailure("you are over your space quota, using 513 MB of 512 MB", 8000), "storage is full"),
    ],
)
def test_a_refusal_that_passes_uses_up_no_tries(dock, monkeypatch, error, words):
    refuse(monkeypatch, "insert_many", error, times=MAX_TRIES + 1)
    put(dock.services, "titles.csv", "ID\n1\n")
    for _ in range(MAX_TRIES + 1):
        assert words in dock.run("pull").stderr
    assert dock.json("pull")[0]["status"] == "loaded"


@pytest.mark.parametrize(
    "words",
    ["cannot create a new collection -- already using 500 collections of 500", "Namespace db.authors is too long"],
)
def test_a_lasting_refusal_by_atlas_fails_the_file_in_its_words(dock, monkeypatch, words):
    refuse(monkeypatch, "insert_many", OperationFailure(words, 8000), times=1)
    receipt = dock.load("ID\n1\n")
    assert receipt["status"] == "failed" and words in receipt["error"]
    assert dock.json("retry", 1)["inserted"] == 1


@needs_full_device
def test_a_full_temporary_disk_fails_the_file_and_the_queue_moves_on(dock, monkeypatch):
    @contextmanager
    def full():
        yield Path("/dev/full")

    put(dock.services, "dropped.csv", "ID\n1\n")
    with monkeypatch.context() as patch:
        patch.setattr(folder, "scratch_file", full)
        patch.setattr(folder, "lasting_path", lambda file: None)  # as on a system without /proc
        [delivery] = sweep(dock.services)
    assert delivery.status == "failed" and "The temporary disk" in delivery.error
    assert dock.load("ID\n2\n")["inserted"] == 1


def test_an_undo_names_the_full_temporary_disk_and_can_be_asked_for_again(dock, monkeypatch):
    def spill(*_):
        with closing(sqlite3.connect("")) as full:
            full.executescript("PRAGMA max_page_count = 2; CREATE TABLE spill AS SELECT zeroblob(100000)")

    dock.load("ID\n1\n")
    with monkeypatch.context() as patch:
        patch.setattr(Timeline, "read", spill)
        for options in (["--dry-run"], []):
            assert "The temporary disk" in dock.run("undo", 1, *options).stderr
    assert dock.load("ID\n2\n")["inserted"] == 1
    assert dock.json("undo", 1)["status"] == "undone"


@needs_full_device
def test_output_to_a_full_disk_says_so(dock):
    dock.load("ID\n1\n")
    with open("/dev/full", "w") as full:
        process = dock.spawn("query", "--format", "csv", stdout=full, stderr=subprocess.PIPE, text=True)
    assert (process.communicate()[1], process.returncode) == ("Error: The disk that the output goes to is full.\n", 1)
