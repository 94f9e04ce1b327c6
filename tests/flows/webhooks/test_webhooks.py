"""Webhooks are signed, in order, at least once, and in nobody's way."""

import os
import threading
from dataclasses import replace

import pytest

from chalicelib import wiring
from chalicelib.aws.secrets import read_secret, stored_secret
from chalicelib.core.config import parse_config
from chalicelib.core.errors import BadConfig
from chalicelib.flows.operate.sweep import sweep
from chalicelib.flows.webhooks import send
from chalicelib.local.demo.certificates import issue
from chalicelib.store.mongo.database import own
from tests.support.deliver import deliver, put
from tests.support.faults import Fault, recover, under
from tests.support.receiver import SECRET, receiving, section
from tests.support.state import backup, lose_database

ACME = "[feeds.acme]\nhold_above = 0.5\n"


@pytest.fixture
def receiver(dock, monkeypatch):
    monkeypatch.setenv("APPS_SECRET", SECRET)
    with receiving() as server:
        dock.configure(ACME + section(server))
        yield server


def heard(server):
    return [(event["type"], event["data"].get("id")) for event in server.events]


def titles(word):
    return "ID,Title\n" + "".join(f"{number},{word}\n" for number in range(20))


def alerts_of(dock, sweeps=1):
    raised = []
    for _ in range(sweeps):
        sweep(replace(dock.services, notify=lambda *alert: raised.append(". ".join(alert))))
    return raised


def test_each_outcome_is_told_once_it_shows_in_answers(dock, receiver):
    shown = []
    receiver.before_answer = lambda _: shown.append(dock.services.database["metadata"].count_documents({}))
    deliver(dock.services, "Фильмы.csv", titles("Old"))
    assert (heard(receiver), shown) == ([("delivery.loaded", "1")], [20])
    assert receiver.events[0]["data"].items() >= {"file": "Фильмы.csv", "feed": "acme", "inserted": 20}.items()
    deliver(dock.services, "2.csv", titles("New"))
    deliver(dock.services, "3.csv", "Title\nNo ID\n")
    dock.run("approve", "2")
    dock.run("undo", "2")
    assert heard(receiver)[1:] == [
        *[("delivery.held", "2"), ("alert", None), ("delivery.failed", "3"), ("alert", None)],
        *[("delivery.loaded", "2"), ("delivery.undone", "2")],
    ]
    assert receiver.events[2]["data"]["subject"] == "File held. acme: 2.csv"


@pytest.mark.parametrize("status", [500, 307])
def test_a_failing_receiver_raises_one_alert_and_then_hears_all_in_order(dock, receiver, status):
    receiver.status = status
    with receiving() as other:
        dock.configure(ACME + section(receiver) + section(other, "other", 'events = ["delivery.undone", "alert"]'))
        deliver(dock.services, "1.csv", "ID\n1\n")
        deliver(dock.services, "2.csv", "ID\n2\n")
        dock.run("undo", "1")
        assert len(receiver.tries) == 1, "loads leave a failing webhook to the sweep"
        [alert] = alerts_of(dock, sweeps=3)
        assert heard(other) == [("delivery.undone", "1"), ("alert", None)]
    assert alert.startswith(f"Webhook is failing. apps. The receiver answered {status}")
    assert "hush" not in alert
    assert receiver.tries == [receiver.tries[0]] * 4
    receiver.status = 204
    dock.run("pull")
    assert heard(receiver) == [("delivery.loaded", "1"), ("delivery.loaded", "2"), ("delivery.undone", "1")]
    assert receiver.events[0]["data"]["status"] == "loaded"


def test_files_load_while_a_receiver_hangs(dock, receiver, monkeypatch):
    asked, answer = threading.Event(), threading.Event()
    receiver.before_answer = lambda _: (asked.set(), answer.wait(20))
    first = threading.Thread(target=deliver, args=(dock.services, "1.csv", "ID\n1\n"))
    first.start()
    assert asked.wait(20)
    assert dock.load("ID\n2\n")["status"] == "loaded"
    assert not receiver.events
    answer.set()
    first.join()
    assert heard(receiver) == [("delivery.loaded", "1"), ("delivery.loaded", "2")]

    answer.clear()
    monkeypatch.setattr(send, "ANSWER_SECONDS", 0.05)
    deliver(dock.services, "3.csv", "ID\n3\n")
    assert "did not answer in time" in alerts_of(dock)[0]
    answer.set()


def test_no_death_of_the_loader_loses_or_invents_an_event(dock, receiver):
    services, number = dock.services, 0
    while True:
        number += 1
        put(services, f"{number}.csv", f"ID\n{number}\n")
        with under(fault := Fault(number, "outage"), services) as faulty:
            sweep(faulty)
        for table in ("webhooks", "duties"):
            own(services.database, table).update_many({}, {"$unset": {"held_until": ""}})
        recover(services)
        sweep(services)
        if not fault.struck or "_feeddock.incidents.distinct" in fault.calls:
            break
    loaded = [("delivery.loaded", one["id"]) for one in reversed(dock.json("deliveries", "--limit", 200))]
    assert list(dict.fromkeys(one for one in heard(receiver) if one[0] != "alert")) == loaded
    assert len(loaded) == number > 20


def test_a_new_webhook_hears_nothing_of_the_past(dock, receiver):
    dock.configure(ACME)
    deliver(dock.services, "1.csv", "ID\n1\n")
    dock.configure(ACME + section(receiver))
    deliver(dock.services, "2.csv", "ID\n2\n")
    assert heard(receiver) == [("delivery.loaded", "2")]


def test_a_receiver_s_certificate_is_checked(dock, monkeypatch):
    monkeypatch.setenv("APPS_SECRET", SECRET)
    authority = issue("Authority")
    with receiving(dock.file("server.pem", issue("Receiver", authority).pem())) as server:
        dock.configure(section(server))
        dock.load("ID\n1\n")
        assert "no valid certificate" in alerts_of(dock)[0]
        monkeypatch.setenv("SSL_CERT_FILE", str(dock.file("ca.pem", authority.certificate_pem())))
        assert not alerts_of(dock)
        assert heard(server) == [("delivery.loaded", "1")]


def test_check_tells_of_a_secret_that_cannot_sign(dock, receiver, monkeypatch):
    assert dock.run("check").exit_code == 0
    monkeypatch.setenv("APPS_SECRET", "open sesame")
    result = dock.run("check")
    assert "FAILED  webhook apps: env:APPS_SECRET is not" in result.stdout
    assert "sesame" not in result.stdout


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ('url = "http://apps.example.com/"\nsecret = "env:A"', "Plain http is only for this machine"),
        ('url = "http://localhost.example.com/"\nsecret = "env:A"', "Plain http is only for this machine"),
        ('url = "https://me:pw@apps.example.com/"\nsecret = "env:A"', "must not hold a user"),
        ('url = "https://apps.example.com/"\nsecret = "whsec_abcd"', "must not hold the secret itself"),
        ('url = "https://apps.example.com/"', "needs a secret"),
        ('secret = "env:A"', "url"),
        ('url = "https://apps.example.com/"\nsecret = "env:A"\nevents = "delivery.load"', '"delivery.loaded"?'),
    ],
)
def test_a_wrong_section_is_refused(lines, message):
    with pytest.raises(BadConfig) as refusal:
        parse_config(f"[webhooks.apps]\n{lines}".encode())
    assert message in str(refusal.value)


def test_the_secret_reaches_a_stage_by_config_push(s3_dock, s3_bucket, monkeypatch):
    monkeypatch.setenv("APPS_SECRET", SECRET)
    s3_dock.configure('[webhooks.apps]\nurl = "https://apps.example.com/"\nsecret = "env:APPS_SECRET"')
    assert s3_dock.run("config", "push").exit_code == 0
    reference = wiring.read_config(f"{os.environ['FEEDDOCK_BUCKET']}/config/feeds.toml").webhooks["apps"].secret
    assert reference.startswith(f"secret:{s3_bucket}/webhooks/")
    assert read_secret(reference) == SECRET.encode()
    s3_dock.configure("")
    assert s3_dock.run("config", "push").exit_code == 0
    assert stored_secret(reference.removeprefix("secret:")) is None


def test_a_rebuild_sends_no_old_events(dock, receiver):
    receiver.status = 500
    deliver(dock.services, "1.csv", "ID\n1\n")
    restore = backup(dock.services.database)
    receiver.status = 204
    deliver(dock.services, "2.csv", "Title\nNo ID\n")
    sweep(dock.services)
    for replace_database in (restore, lambda: lose_database(dock.services)):
        receiver.events.clear()
        replace_database()
        assert dock.run("rebuild").exit_code == 0
        sweep(dock.services)
        assert heard(receiver) == []
    deliver(dock.services, "3.csv", "ID\n3\n")
    assert heard(receiver) == [("delivery.loaded", "3")]
