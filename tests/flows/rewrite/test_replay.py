"""`feeddock replay`."""

import pytest

from chalicelib.core.deadline import Deadline
from chalicelib.core.requests import Intent, Replay
from chalicelib.flows.correct.requests import send_request
from chalicelib.flows.operate.sweep import sweep
from chalicelib.flows.queue.queue import load_waiting
from tests.support.faults import Fault, under
from tests.support.work import examined


def three_weeks_under_the_wrong_name(dock):
    dock.configure("[feeds.acme]\n[feeds.lab]")
    dock.load("ID,Title,Runtime\n1,One,80\n2,Two,80\n3,Three,80\n", "--feed", "lab")
    dock.load("ID,Mins\n1,91\n2,92\n3,93\n", "--feed", "acme")
    dock.load("ID,Runtime\n2,200\n", "--feed", "lab")
    dock.run("set", 3, "Runtime=300")
    dock.load("ID,Mins\n4,94\n", "--feed", "acme")
    dock.configure('[feeds.acme]\nrename = { Mins = "Runtime" }\n[feeds.lab]')


def runtimes(dock):
    return [record["Runtime"] for record in dock.query("ORDER BY ID")]


def test_files_are_read_again_in_their_old_places_and_that_can_be_undone(dock):
    three_weeks_under_the_wrong_name(dock)
    before = dock.query()
    receipt = dock.json("replay", "acme")
    assert (receipt["updated"], receipt["removed_fields"], runtimes(dock)) == (4, ["Mins"], [91, 200, 300, 94])
    assert dock.json("history", 1)[0]["action"] == "replay"
    dock.run("undo", receipt["id"])
    assert dock.query() == before


def test_a_replayed_file_can_still_be_undone(dock):
    three_weeks_under_the_wrong_name(dock)
    dock.run("replay", "acme")
    dock.run("undo", 2)
    assert runtimes(dock) == [80, 200, 300, 94]


def test_a_replay_that_runs_out_of_time_goes_on(dock):
    three_weeks_under_the_wrong_name(dock)
    send_request(dock.services, "acme", "metadata", Intent(request=Replay()))
    runs = next(run for run in range(1, 20) if sweep(dock.services, Deadline.after(0)))
    assert (runs > 2, runtimes(dock)) == (True, [91, 200, 300, 94])


def test_a_file_that_todays_settings_cannot_read_fails_the_whole_replay(dock):
    three_weeks_under_the_wrong_name(dock)
    before = dock.query(), dock.json("fields")
    dock.configure('[feeds.acme]\nid = "Asset"\n[feeds.lab]')
    assert dock.json("replay", "acme")["status"] == "failed"
    assert (dock.query(), dock.json("fields"), dock.services.bucket.list("staged/")) == (*before, [])


def test_a_replay_moves_records_to_a_new_id(dock):
    dock.configure("[feeds.acme]")
    dock.load("ID,SKU\n1,a\n2,b\n", "--feed", "acme")
    dock.configure('[feeds.acme]\nid = "SKU"\nid_prefix = "x:"')
    receipt = dock.json("replay", "acme")
    assert (receipt["inserted"], receipt["removed"]) == (2, 2)
    assert dock.load("ID,SKU\n1,a\n", "--feed", "acme")["unchanged"] == 1
    assert [record["SKU"] for record in dock.query("ORDER BY SKU")] == ["x:a", "x:b"]


@pytest.mark.parametrize(
    ("setting", "named"), [('id_prefix = "r:"', ["1", "2"]), ('rename = { Titel = "Title" }', ["1"]), ("", [])]
)
def test_corrections_that_a_replay_leaves_behind_are_named(dock, setting, named):
    dock.configure("[feeds.acme]")
    dock.load("ID,Titel\n1,One\n2,Two\n3,Three\n", "--feed", "acme")
    dock.run("set", 1, "Titel=Fixed")
    dock.run("delete", 2)
    dock.configure(f"[feeds.acme]\n{setting}")
    for options in (["--dry-run"], []):
        assert [one["message"].split('"')[1] for one in dock.json("replay", "acme", *options)["issues"]] == named


def test_judging_many_files_in_their_old_places_reads_the_journal_only_a_few_times(dock):
    dock.configure("[feeds.acme]\n[feeds.lab]")
    for day in range(12):
        dock.load(f"ID,Start\n1,{day}\n", "--feed", "lab")
        dock.load(f"ID,End\n1,{day + 1 if day % 4 else day - 1}\n", "--feed", "acme")
    dock.configure('[feeds.acme]\n[feeds.lab]\n[collections.metadata]\nchecks = ["End > Start"]')
    with examined(dock.services.database) as read:
        receipt = dock.json("replay", "acme", "--dry-run")
    assert [issue["value"] for issue in receipt["issues"]] == ["-1", "3", "7"]
    assert read["_feeddock.journal"] < 5 * 24


def test_a_later_file_is_judged_by_fields_that_earlier_ones_did_not_need(dock):
    dock.configure("[feeds.acme]\n[feeds.lab]")
    dock.load("ID,Title\n1,One\n", "--feed", "lab")
    dock.load('[{"ID": 1, "Cut": {"Minutes": 90}}]', "--feed", "acme", name="first.json")
    dock.load('[{"ID": 1, "Audio": {"Channels": 2}}]', "--feed", "acme", name="second.json")
    dock.load("ID,Title\n1,Uno\n", "--feed", "lab")
    rules = 'Title = { required = true }\n"Audio.Channels" = { required = true }'
    dock.configure(f"[feeds.acme]\n[feeds.lab]\n[collections.metadata.fields]\n{rules}")
    assert [issue["member"] for issue in dock.json("replay", "acme")["issues"]] == ["first.json"]


def test_a_replay_does_not_save_all_that_it_has_read_after_each_file(dock, monkeypatch):
    monkeypatch.setattr("chalicelib.flows.load.job.SAVE_SECONDS", 3600)
    dock.configure("[feeds.acme]")
    saves = []
    for _ in range(2):
        for number in range(4):
            dock.load(f"ID,Title\n{number},Old\n", "--feed", "acme")
        send_request(dock.services, "acme", "metadata", Intent(request=Replay()))
        with under(fault := Fault(), dock.services) as watched:
            assert [done.outcome.unchanged for done in load_waiting(watched)] == [4]
        saves.append(sum("update" in call for call in fault.calls))
    assert saves[1] < saves[0] + 4
