"""What `tests/clusters` meets on real shards, played on the embedded database."""

import pytest
from pymongo.collection import Collection
from pymongo.errors import BulkWriteError, OperationFailure

from chalicelib.core.errors import Unavailable
from chalicelib.store.mongo import shards
from chalicelib.store.mongo.failures import explain
from tests.support.readers import answered
from tests.support.state import stored_records


def meet_once(monkeypatch, method, instead):
    """The next such call to the collection of records does `instead`."""
    real, to_come = getattr(Collection, method), [instead]

    def call(table, *arguments, **options):
        return to_come.pop()() if to_come and table.name == "metadata" else real(table, *arguments, **options)

    monkeypatch.setattr(Collection, method, call)


@pytest.fixture
def loaded(dock, monkeypatch):
    dock.load("ID,Title,Year\n1,Old,1999\n2,Old,2001\n")
    monkeypatch.setattr(shards, "has_shards", lambda _: True)
    return dock


def test_an_update_that_passes_records_over_is_made_again(loaded, monkeypatch):
    loaded.configure('[feeds.manual]\nmode = "replace"')
    meet_once(monkeypatch, "bulk_write", lambda: None)
    loaded.load("ID,Title,Year\n1,New,\n2,New,2002\n")
    assert stored_records(loaded.services) == {
        "1": {"ID": "1", "Title": "New"},
        "2": {"ID": "2", "Title": "New", "Year": 2002},
    }


def test_a_removal_that_passes_records_over_is_made_again(loaded, monkeypatch):
    meet_once(monkeypatch, "delete_many", lambda: None)
    assert loaded.run("undo", "1").exit_code == 0
    assert stored_records(loaded.services) == {}


def test_an_update_that_a_moving_chunk_cuts_short_is_made_again(loaded, monkeypatch):
    def cut_short():
        raise BulkWriteError({"writeErrors": [{"index": 0, "code": 175, "errmsg": ""}], "writeConcernErrors": []})

    meet_once(monkeypatch, "bulk_write", cut_short)
    assert loaded.load("ID,Title\n1,New\n")["updated"] == 1


def test_an_election_is_not_told_as_a_refusal():
    error = explain(OperationFailure("operation was interrupted", 6))
    assert (type(error), "changing its primary" in error.message) == (Unavailable, True)


def test_a_snapshot_from_before_the_collection_was_sharded_is_done_without(loaded, monkeypatch):
    def refuse():
        raise OperationFailure("Cannot find shardId the chunk belonged to at cluster time", 250)

    meet_once(monkeypatch, "aggregate", refuse)
    assert answered(loaded.services, "SELECT COUNT(*) AS N")[::2] == ([{"N": 2}], None)
