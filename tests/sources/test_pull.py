"""Scheduling, settling, failures and crashes, on plain FTP."""

import os
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import pytest
from msgspec.structs import replace

from chalicelib.core import limits
from chalicelib.core.config import parse_config
from chalicelib.core.deadline import Deadline
from chalicelib.core.errors import NotFound, Unavailable
from chalicelib.flows.intake import landing
from chalicelib.flows.pull import checkpoints, cycle, download
from chalicelib.flows.pull.schedule import pull
from chalicelib.flows.queue.queue import load_waiting
from chalicelib.store.mongo.database import now, own
from chalicelib.store.mongo.leases import hold
from chalicelib.store.mongo.pulls.feeds import feed_states
from tests.support.faults import Fault, under
from tests.support.servers import DAY, PASSWORD, free_port


@pytest.fixture
def acme(serve, dock):
    partner = serve()
    dock.configure(partner.feed())
    return partner


def state(dock):
    return feed_states(dock.services.database)["acme"]


def delivered(dock):
    return [delivery["file"] for delivery in own(dock.services.database, "deliveries").find().sort("_id")]


def unreadable(*names):
    class Hooks:
        def ftp_RETR(self, file):
            return self.respond("550 No.") if os.path.basename(file) in names else super().ftp_RETR(file)

    return Hooks


def test_files_of_one_moment_land_by_name(acme, pulls):
    for name in ("part_10.csv", "part_2.csv", "part_1.csv"):
        os.utime(acme.put(name, name), (1_700_000_000,) * 2)
    assert pulls.names() == ["part_1.csv", "part_2.csv", "part_10.csv"]


def test_a_feed_is_pulled_when_due_or_when_its_settings_change(acme, dock):
    dock.configure(acme.feed() + "[feeds.uploads]\n")
    assert [pulled.feed for pulled in pull(dock.services)] == ["acme"]
    assert timedelta(minutes=14) < state(dock).due - state(dock).checked <= timedelta(minutes=15)
    acme.log.clear()
    assert (pull(dock.services), acme.log) == ([], [])
    dock.configure(acme.feed(every="0s"))
    assert [len(pull(dock.services)) for _ in range(2)] == [1, 1]


def test_named_feeds(acme, dock):
    dock.configure(acme.feed() + "[feeds.uploads]\n")
    assert "has no url" in pull(dock.services, ["uploads"], force=True)[0].error
    with pytest.raises(NotFound, match='Did you mean "acme"'):
        pull(dock.services, ["acmee"])


def test_a_backlog_goes_on_in_the_next_run(acme, dock):
    for name in "abc":
        acme.put(name, name, age=DAY)
    runs = [pull(dock.services, deadline=Deadline.after(0)) for _ in range(4)]
    assert [[one.file for pulled in run for one in pulled.deliveries] for run in runs] == [["a"], ["b"], ["c"], []]


def test_a_scheduled_pull_comes_back_for_a_fresh_file(acme, dock, pulls):
    dock.configure(acme.feed(settle="1m"))
    acme.put("old.csv", "1", age=DAY)
    acme.put("other zone.csv", "2", age=11 * 3600)
    acme.put("fresh.csv", "3")
    pulled = pulls(force=False)
    assert [delivery.file for delivery in pulled.deliveries] == ["old.csv"]
    assert pulled.unsettled == ["other zone.csv", "fresh.csv"]
    assert state(dock).due <= now() + timedelta(minutes=1)


def test_a_forced_pull_waits_for_a_fresh_file(acme, dock, pulls):
    dock.configure(acme.feed(settle="0.2s"))
    acme.put("fresh.csv", "1")
    assert pulls.files() == [("fresh.csv", "1")]


def test_a_forced_pull_does_not_wait_past_its_deadline(acme, dock, pulls):
    dock.configure(acme.feed(settle="100s"))
    acme.put("fresh.csv", "1")
    assert pulls(deadline=Deadline.after(50)).unsettled == ["fresh.csv"]


def test_an_old_time_on_a_new_file_proves_nothing(acme, dock, pulls):
    dock.configure(acme.feed(settle="1h"))
    pulls()
    acme.put("preserved.csv", "half", age=30 * DAY)
    assert pulls().unsettled == ["preserved.csv"]


def test_a_file_that_grows_is_not_taken(serve, dock, pulls, monkeypatch):
    growing = [True]

    class Uploading:
        def ftp_MLST(self, path):
            if growing and path.endswith("a.csv"):
                status = os.stat(path)
                with open(path, "a") as file:
                    file.write("+")
                os.utime(path, (status.st_mtime,) * 2)
            return super().ftp_MLST(path)

    partner = serve(hooks=Uploading)
    dock.configure(partner.feed())
    path = partner.put("a.csv", "a", age=3 * DAY)
    partner.put("b.csv", "b", age=2 * DAY)
    pulled = pulls()
    assert (pulled.deliveries, pulled.error, pulled.unsettled) == ([], None, ["a.csv", "b.csv"])
    assert dock.services.bucket.list("landing/") == []

    monkeypatch.setattr(cycle, "MOST_UNREAD_VERSIONS", 2)
    assert "a.csv never stops changing" in pulls().error
    assert delivered(dock) == ["b.csv"]
    growing.clear()
    assert pulls.files() == [("a.csv", path.read_text())]


def test_a_download_cut_short_is_tried_again(serve, dock, pulls):
    cuts = [1]

    class Cutting:
        def ftp_RETR(self, file):
            if cuts and cuts.pop():
                return self.push_dtp_data(b"wh", cmd="RETR")
            return super().ftp_RETR(file)

    partner = serve(hooks=Cutting)
    partner.put("a.csv", "whole", age=DAY)
    dock.configure(partner.feed())
    assert pulls.files() == [("a.csv", "whole")]
    assert len(partner.downloads()) == 2


def test_a_file_that_cannot_be_fetched_holds_later_ones_until_it_is_failed(serve, dock, pulls):
    hooks = unreadable("b.csv")
    partner = serve(hooks=hooks)
    dock.configure(partner.feed(after="delete"))
    for name in ("a.csv", "b.csv", "c.csv"):
        partner.put(name, name, age=DAY)
    for _ in range(2):
        assert "b.csv cannot be fetched" in pulls().error
        assert delivered(dock) == ["a.csv"]
    failed, later = pulls().deliveries
    assert (failed.file, failed.status, later.file) == ("b.csv", "failed", "c.csv")
    assert "550 No." in failed.error
    assert (pulls.files(), os.listdir(partner.root)) == ([], ["b.csv"])
    del hooks.ftp_RETR
    assert pulls.files() == [("b.csv", "b.csv")]


def test_a_file_over_the_limit_fails_unread(acme, dock, pulls):
    dock.configure(acme.feed(after="delete"))
    os.truncate(acme.put("huge.zip", ""), limits.FILE_BYTES + 1)
    [failed] = pulls().deliveries
    assert (failed.status, acme.downloads(), os.listdir(acme.root)) == ("failed", [], ["huge.zip"])
    assert "400 MB" in failed.error
    assert pulls.files() == []


def test_a_failing_bucket_fails_no_file_and_deletes_none(acme, dock, pulls, monkeypatch):
    def put(key, chunks):
        list(chunks)
        raise Unavailable("The bucket is down.")

    dock.configure(acme.feed(after="delete"))
    acme.put("a.csv", "a", age=DAY)
    with monkeypatch.context() as patch:
        patch.setattr(dock.services.bucket, "put", put)
        assert {pulls().error for _ in range(4)} == {"The bucket is down."}
    assert (delivered(dock), os.listdir(acme.root)) == ([], ["a.csv"])
    assert pulls.files() == [("a.csv", "a")]


def test_a_failed_delete_is_tried_again_without_a_second_delivery(serve, dock, pulls):
    class Locked:
        def ftp_DELE(self, path):
            self.respond("550 Locked.")

    partner = serve(hooks=Locked)
    dock.configure(partner.feed(after="delete"))
    partner.put("a.csv", "a", age=DAY)
    partner.put("b.csv", "b")
    for _ in range(2):
        assert "a.csv has landed, but was not deleted" in pulls().error
    del Locked.ftp_DELE
    assert (pulls.files(), delivered(dock), os.listdir(partner.root)) == ([], ["a.csv", "b.csv"], [])


@pytest.mark.parametrize("rewritten", ["two", "longer"])
def test_a_file_rewritten_after_landing_is_not_deleted(acme, dock, pulls, rewritten):
    dock.configure(acme.feed(after="delete"))
    stamp = acme.put("a.csv", "one").stat().st_mtime
    assert pulls.names(landed=lambda _: os.utime(acme.put("a.csv", rewritten), (stamp, stamp))) == ["a.csv"]
    assert pulls.files() == [("a.csv", rewritten)]
    assert os.listdir(acme.root) == []


@pytest.mark.parametrize("after", ["keep", "delete"])
@pytest.mark.parametrize("then", ["one", "other"])
@pytest.mark.parametrize(
    "step", [(landing, "_register"), (download.FileState, "count_landing")], ids=["put", "registered"]
)
def test_a_crash_while_landing_loses_and_repeats_nothing(acme, dock, pulls, monkeypatch, after, then, step):
    def crash(*arguments):
        raise Unavailable("Crash.")

    dock.configure(acme.feed(after=after))
    acme.put("a.csv", "one", age=DAY)
    with monkeypatch.context() as patch:
        patch.setattr(*step, crash)
        assert pulls().error == "Crash."
    if then != "one":
        acme.put("a.csv", then)
    pulls()
    bucket = dock.services.bucket
    assert [b"".join(bucket.read(one.key)).decode() for one in bucket.list("landing/")] == sorted({"one", then})
    assert len(delivered(dock)) == len({"one", then})


def test_a_small_file_costs_the_database_only_its_place_in_the_queue(acme, dock, monkeypatch):
    monkeypatch.setattr(checkpoints, "CHECKPOINT_SECONDS", 3600)

    def calls_for(names):
        for name in names:
            acme.put(name, name, age=DAY)
        with under(counted := Fault(), dock.services) as services:
            assert [one.file for one in pull(services, force=True)[0].deliveries] == list(names)
        return len([call for call in counted.calls if call != "bucket.put"])

    assert calls_for("abcdef") - calls_for("g") <= 2 * 5


def test_landings_that_a_dead_pull_had_not_saved_are_found_again(acme, dock, pulls, monkeypatch):
    def die_after_c(delivery):
        if delivery.file == "c":
            raise Unavailable("Crash.")

    monkeypatch.setattr(checkpoints, "CHECKPOINT_SECONDS", 3600)
    for name in "abcd":
        acme.put(name, name, age=DAY)
    assert pulls(landed=die_after_c).error == "Crash."
    load_waiting(dock.services)
    acme.put("b", "new")
    assert pulls.files() == [("d", "d"), ("b", "new")]
    acme.log.clear()
    pulls()
    assert {os.path.basename(path) for verb, path in acme.log if verb == "RETR"} <= {"b"}
    assert delivered(dock) == ["a", "b", "c", "d", "b"]


def test_bytes_are_not_taken_for_landed_when_a_paused_pull_has_landed_others(acme, dock, pulls, monkeypatch):
    def after_the_paused_pull(services, feed, name, chunks, state):
        patch.undo()
        landing.land_pulled(services, feed, name, [b"old"], replace(state, offered="another digest"))
        return landing.land_pulled(services, feed, name, chunks, state)

    acme.put("a", "new", age=DAY)
    with monkeypatch.context() as patch:
        patch.setattr(download, "land_pulled", after_the_paused_pull)
        assert pulls.files() == []
    assert pulls.files() == [("a", "new")]
    assert delivered(dock) == ["a", "a"]


def test_a_pull_stops_when_the_database_falls_behind_the_bucket_under_it(acme, dock, pulls, monkeypatch):
    def restore(delivery):
        load_waiting(dock.services)
        own(dock.services.database, "deliveries").delete_many({})

    monkeypatch.setattr(checkpoints, "CHECKPOINT_SECONDS", 0)
    for name in "ab":
        acme.put(name, name, age=DAY)
    assert "The bucket is ahead of the database" in pulls(landed=restore).error
    assert (delivered(dock), dock.services.bucket.list("landing/")) == ([], [])


def test_a_kept_file_that_drops_out_of_one_listing_is_not_new(acme, pulls):
    path = acme.put("a.csv", "a", age=DAY)
    pulls()
    path.unlink()
    pulls()
    acme.put("a.csv", "a")
    assert pulls.files() == []


def test_pulls_at_once_land_each_file_once(acme, dock, pulls):
    names = [f"{number:02}.csv" for number in range(20)]
    for name in names:
        acme.put(name, name, age=DAY)
    with ThreadPoolExecutor(3) as pool:
        landed = [name for some in pool.map(lambda _: pulls.names(), range(3)) for name in some]
    assert sorted(landed) == delivered(dock) == names


def test_a_paused_pull_stops_once_another_has_taken_over(acme, dock, pulls):
    def overtaken(delivery):
        own(dock.services.database, "feeds").update_one({"_id": "acme"}, {"$unset": {"held_until": ""}})
        pulls()

    for name in "abc":
        acme.put(name, name, age=DAY)
    assert pulls.names(landed=overtaken) == ["a"]
    acme.put("b", "new")
    assert pulls.files() == [("b", "new")]
    assert delivered(dock) == ["a", "b", "c", "b"]


def test_a_feed_that_another_pull_holds(acme, dock, pulls):
    with hold(dock.services.database, "feeds", "acme"):
        assert pull(dock.services) == []
        assert "Another pull" in pulls(deadline=Deadline.after(0)).error


def test_a_partner_that_never_answers_delays_no_other(acme, dock):
    acme.put("a.csv", "a", age=DAY)
    others_done = threading.Barrier(39, timeout=60)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        dead = acme.feed("dead", url=f"ftp://127.0.0.1:{mute.getsockname()[1]}", timeout="1h")
        dock.configure(dead + "".join(acme.feed(f"live{number}") for number in range(39)))
        results = pull(dock.services, landed=lambda _: others_done.wait() or mute.shutdown(socket.SHUT_RDWR))
    assert [(bool(pulled.error), len(pulled.deliveries)) for pulled in results] == [(True, 0)] + [(False, 1)] * 39


@pytest.mark.parametrize("scheme", ["ftp", "ftps+implicit", "sftp", "https"])
def test_unreachable_servers(acme, dock, pulls, scheme):
    dock.configure(acme.feed(url=f"{scheme}://acme@127.0.0.1:{free_port()}/"))
    assert "refused the connection" in pulls().error
    with socket.create_server(("127.0.0.1", 0)) as mute:
        dock.configure(acme.feed(url=f"{scheme}://acme@127.0.0.1:{mute.getsockname()[1]}/", timeout="0.1s"))
        assert "did not answer in time" in pulls().error


def test_a_failure_is_recorded_until_a_pull_works(acme, dock, pulls):
    dock.configure(acme.feed(url=f"ftp://127.0.0.1:{free_port()}"))
    pulls()
    first = state(dock)
    assert first.due - first.checked <= timedelta(minutes=1)
    time.sleep(0.002)
    assert (pulls().error, state(dock).failing_since) == (first.error, first.checked)
    dock.configure(acme.feed())
    pulls()
    assert (state(dock).error, state(dock).failing_since) == (None, None)


def test_a_wrong_password_is_tried_once_a_cycle(acme, dock, pulls):
    dock.configure(acme.feed(password=acme.secret("wrong", "wrong")))
    pulls()
    assert [verb for verb, _ in acme.log].count("PASS") == 1
    assert state(dock).due - state(dock).checked > timedelta(minutes=14)


def test_a_bug_stops_one_feed_and_tells_no_secret(acme, dock, pulls, monkeypatch, caplog):
    monkeypatch.setattr(cycle, "file_states", lambda *arguments: {}[PASSWORD])
    error = pulls().error
    assert "KeyError" in error
    assert "cycle.py" in caplog.text
    assert PASSWORD not in error + caplog.text


def test_the_example_feeds_file_is_valid():
    config = parse_config((Path(__file__).parents[2] / "examples/feeds.toml").read_bytes())
    assert {feed.url.partition(":")[0] for feed in config.feeds.values() if feed.url} == {
        "ftp",
        "ftps",
        "sftp",
        "https",
    }


def test_only_a_few_large_files_land_at_once_and_a_small_one_never_waits(acme, dock, monkeypatch):
    monkeypatch.setattr(cycle, "LARGE_AT_ONCE", 1)
    monkeypatch.setattr(cycle, "LARGE_BYTES", 5)
    acme.put("large.csv", "0123456789", age=DAY)
    acme.put("small.csv", "0", age=DAY)
    dock.configure("".join(acme.feed(name, files=f"{name[:5]}*") for name in ("large1", "large2", "small")))
    others_ended, finish = threading.Semaphore(0), dock.services.progress.finish
    land = download.land_pulled

    def land_last(services, feed, *arguments):
        if feed.name != "small":
            assert all(others_ended.acquire(timeout=10) for _ in range(2))
        return land(services, feed, *arguments)

    monkeypatch.setattr(download, "land_pulled", land_last)
    monkeypatch.setattr(dock.services.progress, "finish", lambda task: others_ended.release() or finish(task))
    results = pull(dock.services, deadline=Deadline.after(0))
    assert [pulled.error for pulled in results] == [None] * 3
    assert sorted(delivered(dock)) == ["large.csv", "small.csv"]
    monkeypatch.setattr(download, "land_pulled", land)
    pull(dock.services)
    assert sorted(delivered(dock)) == ["large.csv", "large.csv", "small.csv"]
