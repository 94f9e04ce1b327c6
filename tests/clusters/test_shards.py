"""What only a sharded cluster does: chunks that move, several routers, and shard keys."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import pytest

from chalicelib.flows.query.answers import NOT_WHOLE
from chalicelib.flows.queue.queue import load_waiting
from chalicelib.store.mongo.database import connect, own
from tests.flows.query.test_moments import left_half_done, titles
from tests.support.clusters import SNAPSHOT_SECONDS, wait_until
from tests.support.readers import Mirror, answered
from tests.support.state import stored_records


def stored_titles(dock):
    return Counter(record["Title"] for record in stored_records(dock.services).values())


@contextmanager
def chunk_moving_under(command, cluster, namespace):
    """One shard is slow to begin the next such command, and gives its chunk away meanwhile."""
    chunk = cluster.chunks(namespace)[0]
    admin = cluster.shards[chunk["shard"]].members[0].admin
    slow = {"failCommands": [command], "namespace": namespace, "failInternalCommands": True}
    slow |= {"blockConnection": True, "blockTimeMS": 3000}
    count = admin.command("configureFailPoint", "failCommand", mode={"times": 1}, data=slow)["count"]

    def move():
        admin.command("waitForFailPoint", "failCommand", timesEntered=count + 1, maxTimeMS=30_000)
        cluster.move(namespace, chunk)

    with ThreadPoolExecutor() as pool:
        moving = pool.submit(move)
        yield
        moving.result()


def test_both_shards_hold_records(dock, sharded):
    dock.load(titles("Old"))
    counts = [member[dock.services.database.name]["metadata"].count_documents({}) for member in sharded.members]
    assert (sum(counts), all(counts)) == (100, True)


def test_an_update_reaches_the_records_of_a_chunk_that_moves(dock, sharded):
    dock.load(titles("Old"))
    with chunk_moving_under("update", sharded, dock.services.database["metadata"].full_name):
        assert dock.load(titles("New"))["updated"] == 100
    assert stored_titles(dock) == {"New": 100}


def test_a_removal_reaches_the_records_of_a_chunk_that_moves(dock, sharded):
    dock.load(titles("Old"))
    with chunk_moving_under("delete", sharded, dock.services.database["metadata"].full_name):
        assert dock.run("undo", "1").exit_code == 0
    assert stored_titles(dock) == {}


def test_an_answer_through_another_router_has_the_delivery_that_has_just_ended(dock, sharded, monkeypatch):
    name, bucket = dock.services.database.name, dock.services.bucket.name
    monkeypatch.setenv("FEEDDOCK_MONGODB_URI", f"mongodb://{sharded.routers[0]}/{name}")
    database = connect(f"mongodb://{sharded.routers[1]}/{name}", bucket)
    with database.client:
        for word in ("One", "Two", "Three"):
            dock.load(titles(word))
            assert answered(replace(dock.services, database=database), "SELECT DISTINCT Title")[0] == [{"Title": word}]


def test_a_delivery_under_way_stays_hidden_when_a_chunk_moves_until_no_snapshot_is_left(dock, sharded):
    services, sql = dock.services, "SELECT Title, COUNT(*) AS N FROM metadata GROUP BY Title"
    namespace, old = services.database["metadata"].full_name, ([{"Title": "Old", "N": 100}], None)

    def keep_snapshots(seconds):
        for member in sharded.members:
            member.admin.command("setParameter", minSnapshotHistoryWindowInSeconds=seconds)

    dock.load(titles("Old"))
    with left_half_done(dock, titles("New")):
        sharded.move(namespace, sharded.chunks(namespace)[0])
        assert answered(services, sql)[::2] == old
        keep_snapshots(0)
        try:
            wait_until(lambda: own(services.database, "scratch").insert_one({}) and answered(services, sql)[2])
        finally:
            keep_snapshots(SNAPSHOT_SECONDS)
        assert answered(services, sql)[::2] == ([{"Title": "New", "N": 100}], NOT_WHOLE)
        assert answered(services, sql, as_of="1")[::2] == old
        assert [change["record"]["Title"] for change in Mirror(services).follow()] == ["Old"] * 100


@pytest.mark.parametrize("key", [{"Title": "hashed"}, {"Title": 1}, {"_id": 1, "Title": 1}])
def test_deliveries_wait_while_their_collection_is_sharded_by_another_key(dock, sharded, key):
    table = dock.services.database["avails"]
    sharded.shard(table.full_name, key)
    refused = dock.run("load", dock.file("1.csv", titles("Old")), "--collection", "avails")
    assert (refused.exit_code != 0, table.count_documents({})) == (True, 0)
    for said in (refused.stderr, dock.run("check").stdout):
        assert "avails is sharded by Title, and not by _id alone" in said
    assert dock.load(titles("Old"))["inserted"] == 100

    table.drop()
    sharded.shard(table.full_name, {"_id": 1})
    assert [(one.status, one.outcome.inserted) for one in load_waiting(dock.services)] == [("loaded", 100)]
    assert dock.run("check").exit_code == 0
