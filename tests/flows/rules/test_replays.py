"""What the rows of a replay are judged by."""

import json
import random

import pytest

from chalicelib.core.deadline import Deadline
from chalicelib.core.requests import Intent, Replay
from chalicelib.flows.intake.landing import register_request
from chalicelib.flows.queue.queue import load_waiting
from chalicelib.store.mongo.arrivals import deliveries
from tests.flows.rules.test_whole_records import RULES, ids, rejected
from tests.support.deliver import zipped
from tests.support.dock import csv_bytes
from tests.support.state import empty, stored_records

SETTINGS = [
    "",
    "mode = 'replace'",
    "mode = 'snapshot'",
    "replace_by = ['Set']",
    "delete_when = { Do = 'delete' }",
    "delete_when = { Do = 'delete' }\nnewer_by = 'V'",
    "delete_when = { Do = 'delete' }\nreplace_by = ['Set']\nnewer_by = 'V'",
]
CELLS = {
    "Set": ["x", "y"],
    "Title": ["A", "B", ""],
    "Start": [1, 5, ""],
    "End": [3, 9, ""],
    "V": [1, 2, 3],
    "Do": ["keep", "keep", "keep", "delete"],
}


def live_through(dock, seed, undone=0):
    """The first `undone` files are left out."""
    chance = random.Random(seed)

    def table():
        rows = ([one, *map(chance.choice, CELLS.values())] for one in chance.sample(range(6), 4))
        return csv_bytes(["ID", *CELLS], *rows)

    for step in range(7):
        if step and chance.random() < 0.1:
            dock.run("withdraw", "acme")
        content = table() if chance.random() < 0.8 else zipped(a=table(), b=table())
        if step >= undone and (receipt := dock.load(content, "--feed", "acme"))["status"] == "held":
            dock.json("approve", receipt["id"])
        if seed > 6 and seed % 2 and step > 1:  # rows that no rule rejects, whatever acme has said
            row = [chance.randrange(6), "Other", *chance.choice([(0, 1), (4, 4), (8, 9)])]
            dock.load(csv_bytes(["ID", "Title", "Start", "End"], row), "--feed", "other")


@pytest.mark.parametrize("seed", [*range(2 * len(SETTINGS)), 20, 52, 111])
def test_a_replay_gives_what_loading_the_files_under_todays_settings_would(dock, seed):
    then, today, undone = random.Random(-seed).choice(SETTINGS), SETTINGS[seed % len(SETTINGS)], seed % 3 == 1
    dock.configure(f"[feeds.other]\n[feeds.acme]\n{then}")
    live_through(dock, seed)
    if undone:
        dock.json("undo", 1)
    dock.configure(f"[feeds.other]\n[feeds.acme]\n{today}\n{RULES}")
    dock.json("replay", "acme")
    replayed = stored_records(dock.services)
    empty(dock.services)
    live_through(dock, seed, undone)
    assert replayed == stored_records(dock.services)


@pytest.mark.parametrize("resumed", [False, True])
@pytest.mark.parametrize(
    ("setting", "ending"),
    [
        ("delete_when = { Do = 'delete' }", "ID,Do\n1,delete\n2,delete\n"),
        ("mode = 'snapshot'", "ID,Title\n3,C\n4,D\n5,E\n"),
        ("replace_by = ['Set']", "ID,Set,Title\n3,x,C\n4,x,D\n5,x,E\n"),
        ("replace_by = ['Set']\ndelete_when = { Do = 'delete' }", "ID,Set,Do\n9,x,delete\n"),
        ("", None),
    ],
)
def test_a_replay_judges_no_row_by_a_claim_that_was_withdrawn(dock, setting, ending, resumed):
    dock.configure(f"[feeds.acme]\nnewer_by = 'V'\n{setting}\n{RULES}")
    others = "3,x,C,,,\n4,x,D,,,\n5,x,E,,,\n"
    dock.load(f"ID,Set,Title,Start,End,V\n1,x,A,1,2,\n2,x,B,1,2,\n{others}", "--feed", "acme")
    ended = dock.load(ending, "--feed", "acme") if ending else dock.json("withdraw", "acme")
    if ended["status"] == "held":
        dock.json("approve", ended["id"])
    last = dock.load(f"ID,Set,Title,Start,End,V\n1,x,A,5,,\n2,x,,1,,\n{others}", "--feed", "acme")
    before = stored_records(dock.services)
    assert rejected(last) == [("2", "required")] and sorted(ids(dock)) == ["1", "3", "4", "5"]
    replay = register_request(dock.services, "acme", "metadata", "replay", Intent(request=Replay()))
    while deliveries.queued(dock.services.database):
        load_waiting(dock.services, deadline=Deadline.after(0 if resumed else 600))
    assert rejected(dock.json("deliveries", replay.id)) == [("2", "required")]
    assert stored_records(dock.services) == before


def test_a_replay_judges_no_row_by_one_that_it_has_rejected(dock):
    dock.configure("[feeds.acme]")
    dock.load("ID,Title,Start,End\n1,A,5,4\n2,B,1,2\n", "--feed", "acme")
    dock.load("ID,End\n1,9\n", "--feed", "acme")
    dock.configure(f"[feeds.acme]\n{RULES}")
    assert rejected(dock.json("replay", "acme")) == [("1", "check"), ("1", "required")]
    assert ids(dock) == ["2"]


def test_in_a_replay_another_feeds_later_value_still_wins(dock):
    dock.configure(f"[feeds.acme]\n[feeds.other]\n{RULES}")
    dock.load("ID,Title,Start\n1,A,8\n", "--feed", "acme")
    dock.load("ID,Start\n1,2\n", "--feed", "other")
    dock.load("ID,End\n1,5\n", "--feed", "acme")
    assert rejected(dock.json("replay", "acme")) == []
    assert dock.query() == [{"ID": "1", "Title": "A", "Start": 2, "End": 5}]


@pytest.mark.parametrize("required", ["", "Title = { required = true }"])
@pytest.mark.parametrize("way", ["archive", "replay"])
def test_an_invalid_nested_value_gives_way_to_the_last_valid_one(dock, way, required):
    files = {f"m{days}": json.dumps({"ID": 1, "Title": "A", "Term": {"Days": days}}) for days in (30, 400, 500)}
    rules = f'[feeds.acme]\n[collections.metadata.fields]\n"Term.Days" = {{ max = 365 }}\n{required}'
    dock.configure(rules if way == "archive" else "[feeds.acme]")
    for content in [zipped(**files)] if way == "archive" else files.values():
        dock.load(content, "--feed", "acme")
    dock.configure(rules)
    if way == "replay":
        dock.json("replay", "acme")
    assert dock.query("SELECT Term") == [{"Term": {"Days": 30}}]


def test_a_replay_goes_by_another_feeds_replay(dock):
    dock.configure("[feeds.acme]\n[feeds.other]")
    dock.load("ID,Name\n1,A\n", "--feed", "other")
    dock.load("ID,Price\n1,5\n", "--feed", "acme")
    dock.configure(f"[feeds.acme]\n[feeds.other]\nrename = {{ Name = 'Title' }}\n{RULES}")
    dock.json("replay", "other")
    assert rejected(dock.json("replay", "acme")) == []
    assert stored_records(dock.services) == {"1": {"ID": "1", "Title": "A", "Price": 5}}


def test_a_replay_brings_back_no_value_of_an_undone_file(dock):
    dock.configure('[feeds.acme]\n[collections.metadata.fields]\n"Term.Days" = { max = 365 }')
    dock.load('{"ID": 1, "Term": {"Days": 30}}', "--feed", "acme")
    dock.load('{"ID": 2, "Term": {"Days": 1}}', "--feed", "acme")
    dock.json("undo", 1)
    dock.load('{"ID": 1, "Term": {"Days": 400, "Kind": "rental"}}', "--feed", "acme")
    dock.json("replay", "acme")
    assert stored_records(dock.services)["1"]["Term"] == {"Kind": "rental"}
