"""Alerts reach SNS once an incident, and `feeds` shows the same state."""

import json
import socket
import uuid
from datetime import timedelta

import pytest

from chalicelib import wiring
from chalicelib.flows.operate.retention import tend
from chalicelib.flows.operate.sweep import sweep
from chalicelib.flows.pull.schedule import pull
from chalicelib.store.mongo.database import now, own
from chalicelib.store.mongo.leases import hold
from tests.support.deliver import put, zipped
from tests.support.dock import csv_bytes
from tests.support.work import examined


@pytest.fixture
def alerts(dock, aws, monkeypatch):
    """Sweeps twice, and gives the messages that have reached the topic since the last call."""
    name = uuid.uuid4().hex
    topic, queue = aws("sns").create_topic(Name=name)["TopicArn"], aws("sqs").create_queue(QueueName=name)["QueueUrl"]
    arn = aws("sqs").get_queue_attributes(QueueUrl=queue, AttributeNames=["QueueArn"])["Attributes"]["QueueArn"]
    aws("sns").subscribe(TopicArn=topic, Protocol="sqs", Endpoint=arn)
    monkeypatch.setenv("FEEDDOCK_ALERT_TOPIC", topic)

    def heard():
        for _ in range(2):
            sweep(wiring.services())
        found = aws("sqs").receive_message(QueueUrl=queue, MaxNumberOfMessages=10, VisibilityTimeout=600)
        return [json.loads(message["Body"])["Message"] for message in found.get("Messages", [])]

    return heard


def state(dock):
    return dock.json("feeds")[0]["state"]


@pytest.mark.parametrize(
    ("content", "words", "feed_state"),
    [
        ("Title\nOne\n", "File failed. acme: Фильмы.csv", "failing"),
        ("ID,Title\n1,One\n,Two\n", "1 of 2 rows were rejected", "healthy"),
        (zipped(good="ID\n1\n", bad="Title\nOne\n"), "File partly loaded", "failing"),
        (
            csv_bytes(["ID", "Title"], *([n, "New"] for n in range(20))),
            "It would change Title on 20 of 20 records",
            "holding",
        ),
    ],
    ids=["failed", "rejected rows", "broken member", "held"],
)
def test_a_troubled_file(dock, alerts, content, words, feed_state):
    dock.configure("[feeds.acme]\nhold_above = 0.3")
    put(dock.services, "fine.csv", csv_bytes(["ID", "Title"], *([n, "Old"] for n in range(20))))
    assert alerts() == []
    put(dock.services, "Фильмы.csv", content)
    [alert] = alerts()
    assert words in alert
    assert state(dock) == feed_state


def test_a_silent_partner_is_an_incident_each_time(dock, alerts):
    dock.configure('[feeds.acme]\nexpect_every = "1d"')
    assert (alerts(), state(dock)) == ([], "healthy")
    own(dock.services.database, "expected").update_many({}, {"$set": {"since": now() - timedelta(days=2)}})
    assert (len(alerts()), state(dock)) == (1, "late")
    put(dock.services, "titles.csv", "ID\n1\n")
    assert (alerts(), state(dock)) == ([], "healthy")
    own(dock.services.database, "deliveries").update_many({}, {"$set": {"received": now() - timedelta(hours=25)}})
    [alert] = alerts()
    assert "Partner is silent. acme" in alert


def test_a_feed_that_cannot_connect(dock, alerts):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        dock.configure(f'[feeds.acme]\nurl = "ftp://127.0.0.1:{closed.getsockname()[1]}/"')
        heard = []
        for _ in range(2):
            pull(dock.services, force=True)
            heard += alerts()
    [alert] = heard
    assert "Feed cannot be fetched. acme" in alert
    assert state(dock) == "failing"


def test_a_file_stuck_in_landing(dock, alerts):
    put(dock.services, "titles.csv", "ID\n1\n")
    with hold(dock.services.database, "loaders", "metadata"):
        assert alerts() == []
        own(dock.services.database, "deliveries").update_many({}, {"$set": {"queued": now() - timedelta(hours=1)}})
        [alert] = alerts()
    assert "File stuck in landing. acme: titles.csv" in alert
    assert alerts() == []


def test_without_a_topic_alerts_go_to_the_log(dock, caplog):
    dock.load("Title\nOne\n")
    tend(dock.services)
    assert "File failed. manual: titles.csv" in caplog.text


def test_a_feeds_state_does_not_read_its_old_deliveries_that_went_well(dock):
    dock.configure("[feeds.acme]")
    dock.load("ID,Title\n1,One\n", "--feed", "acme")
    table = own(dock.services.database, "deliveries")
    old = table.find_one(1, {"landed": 0}) | {"received": now() - timedelta(days=30)}
    table.insert_many([old | {"_id": n, "turn": n, "loaded_turn": n} for n in range(2, 201)])
    dock.load("Name\nOne\n", "--feed", "acme")
    with examined(dock.services.database) as read:
        assert [feed["problem_count"] for feed in dock.json("feeds")] == [1]
    assert read["_feeddock.deliveries"] < 50
