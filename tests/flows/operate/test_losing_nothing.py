"""A restored database, a copied folder, absent settings and a failing step cost no data."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta

import pytest

from chalicelib.aws.alerts import publish_alert
from chalicelib.core.errors import Unavailable
from chalicelib.flows.intake.landing import adopt, land
from chalicelib.flows.operate.sweep import sweep
from chalicelib.flows.queue.queue import load_waiting
from chalicelib.store.bucket.folder import FolderBucket
from chalicelib.store.mongo.database import now, own
from tests.support.deliver import deliver, put
from tests.support.faults import Fault, under
from tests.support.state import backup, lose_database


def archived(services):
    return {one.key: b"".join(services.bucket.read(one.key)) for one in services.bucket.list("processed/")}


@pytest.mark.parametrize(("kind", "marked"), [("dock", True), ("dock", False), ("s3_dock", True)])
def test_after_a_restore_all_work_waits_and_says_why(request, kind, marked, caplog):
    dock = request.getfixturevalue(kind)
    services = dock.services
    dock.load("ID\n1\n")
    restore = backup(services.database)
    dock.load("ID\n2\n")
    assert dock.run("check").exit_code == 0
    restore()
    if not marked:
        shutil.rmtree(services.bucket.root / "ledger")
    before = archived(services)
    for command in (["check"], ["load", dock.file("titles.csv", "ID\n3\n")], ["pull"], ["undo", 1], ["retry", 1]):
        result = dock.run(*command)
        assert result.exit_code == 1 and "The bucket is ahead of the database" in result.output, command
    put(services, "dropped.csv", "ID\n4\n")
    with pytest.raises(Unavailable, match="feeddock rebuild"):
        sweep(services)
    assert "Alert: Bucket is ahead" in caplog.text
    assert archived(services) == before
    assert [one.key for one in services.bucket.list("landing/")] == ["landing/acme/dropped.csv"]
    assert (dock.query(), len(dock.json("deliveries"))) == ([{"ID": "1"}], 1)


def test_an_archived_file_is_never_overwritten(dock):
    dock.load("ID\n1\n")
    dock.services.bucket.put("processed/manual/2/titles.csv", [b"ID\n9\n"])
    assert "The bucket is ahead" in dock.run("check").output
    dock.load("ID\n2\n")
    assert sorted(archived(dock.services).values()) == [b"ID\n1\n", b"ID\n2\n", b"ID\n9\n"]
    assert dock.json("retry", 2)["unchanged"] == 1


@pytest.mark.parametrize("fate", ["written over", "written over with its old time", "replaced", "removed"])
def test_a_dropped_file_is_archived_whatever_befalls_it_while_it_loads(dock, monkeypatch, fate):
    services, fetch = dock.services, FolderBucket.fetch
    dropped, first, second = services.bucket.root / "landing/acme/titles.csv", b"ID,N\n1,1\n", b"ID,N\n2,2\n"

    @contextmanager
    def fetch_then_meddle(bucket, stored):
        monkeypatch.setattr(FolderBucket, "fetch", fetch)
        with fetch(bucket, stored) as path:
            before = dropped.stat()
            if fate in ("replaced", "removed"):
                dropped.unlink()
            if fate != "removed":
                dropped.write_bytes(second)
            if fate == "written over with its old time":
                os.utime(dropped, ns=(before.st_atime_ns, before.st_mtime_ns))
            yield path

    monkeypatch.setattr(FolderBucket, "fetch", fetch_then_meddle)
    deliver(services, "titles.csv", first)
    sweep(services)
    sent = [first] if fate == "removed" else [first, second]
    assert list(archived(services).values()) == sent
    assert dock.json("replay", "acme")["status"] == "loaded"
    assert dock.query() == [{"ID": "1", "N": 1}, {"ID": "2", "N": 2}][: len(sent)]
    assert services.bucket.list("landing/") == services.bucket.list(".") == []


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_the_archive_does_not_follow_a_file_that_was_linked_into_the_bucket(dock, link):
    services, source = dock.services, dock.file("export.csv", "ID,Price\n1,10\n")
    (folder := services.bucket.root / "landing/acme").mkdir(parents=True)
    link(source, folder / "titles.csv")
    sweep(services)
    source.write_text("ID,Price\n1,99\n")
    assert list(archived(services).values()) == [b"ID,Price\n1,10\n"]
    assert services.bucket.list("landing/") == []


def test_a_rebuild_finds_a_dropped_file_that_went_just_before_it_was_archived(dock):
    put(dock.services, "titles.csv", b"ID,N\n1,1\n")
    with under(Fault("bucket.move", "kill"), dock.services) as doomed:
        sweep(doomed)
    (dock.services.bucket.root / "landing/acme/titles.csv").unlink()
    lose_database(dock.services)
    assert dock.json("rebuild")["missing"] == []
    assert dock.query() == [{"ID": "1", "N": 1}]
    assert list(archived(dock.services).values()) == [b"ID,N\n1,1\n"]


@pytest.mark.parametrize("copy", [shutil.copy, shutil.copy2], ids=["new times", "same times"])
def test_files_that_wait_in_a_copied_folder_load_once(dock, tmp_path, copy):
    services = dock.services
    put(services, "dropped.csv", "ID\n1\n")
    adopt(services)
    land(services, "acme", "metadata", "landed.csv", [b"ID\n2\n"])
    shutil.copytree(services.bucket.root, tmp_path / "copy", copy_function=copy)
    sweep(copied := replace(services, bucket=FolderBucket(tmp_path / "copy")))
    assert [(one["file"], one["status"]) for one in dock.json("deliveries")] == [
        ("landed.csv", "loaded"),
        ("dropped.csv", "loaded"),
    ]
    assert copied.bucket.list("landing/") == []


@pytest.mark.parametrize(
    ("then", "today", "kept"),
    [
        ('[collections.metadata]\nhistory = "365d"', None, True),
        ("", None, True),
        ('[collections.metadata]\nhistory = "365d"', '[feeds.cars]\ncollection = "cars"', True),
        ('[collections.metadata]\nhistory = "365d"', "[feeds.other]", True),
        ("[feeds.acme]", "", True),
        ("[feeds.acme]", "[feeds.acme]", False),
        ('[collections.metadata]\nhistory = "365d"', '[collections.metadata]\nhistory = "90d"', False),
    ],
)
def test_history_does_not_expire_by_settings_that_are_absent(dock, monkeypatch, tmp_path, then, today, kept):
    dock.configure(then)
    dock.load("ID\n1\n")
    long_ago = now() - timedelta(days=100)
    own(dock.services.database, "journal").update_many({}, {"$set": {"time": long_ago}})
    own(dock.services.database, "deliveries").update_many({}, {"$set": {"finished": long_ago}})
    if today is None:
        monkeypatch.delenv("FEEDDOCK_CONFIG")
        monkeypatch.chdir(tmp_path)
    else:
        dock.configure(today)
    assert dock.run("pull").exit_code == 0
    assert (dock.run("undo", 1).exit_code == 0) == kept


def test_a_refused_alert_holds_up_neither_other_alerts_nor_the_sweep(dock):
    heard = []

    def notify(subject, text):
        if "first" in subject:
            raise Unavailable("Refused.")
        heard.append(subject)

    for name in ("first.csv", "second.csv"):
        put(dock.services, name, "Title\nOne\n")
    dock.services.bucket.put("uploads/abandoned", [b""])
    with pytest.raises(Unavailable, match="Refused"):
        sweep(replace(dock.services, notify=notify))
    assert (heard, dock.services.bucket.list("uploads/")) == (["File failed. acme: second.csv"], [])


def test_a_sweep_that_cannot_list_still_loads_what_is_queued(dock):
    deliver(dock.services, "first.csv", "ID\n1\n")
    put(dock.services, "second.csv", "ID\n2\n")
    adopt(dock.services)
    with under(Fault("bucket.list"), dock.services) as faulty:
        sweep(faulty)
    assert load_waiting(dock.services) == [] and len(dock.query()) == 2


def test_an_alert_holds_only_what_sns_takes(aws, monkeypatch):
    sent = []
    monkeypatch.setattr(aws("sns"), "publish", lambda **message: sent.append(message))
    publish_alert("topic", "File failed. a\x01\x7f\n\udcffя.csv", "b\x00")
    assert sent[0]["Subject"] == "File failed. a?? ??.csv"
    assert sent[0]["Message"] == "File failed. a??\n?я.csv\n\nb?"


def test_what_a_killed_download_leaves_is_removed_but_not_a_live_one(dock):
    bucket = dock.services.bucket
    script = f"""
import os, pathlib
from chalicelib.store.bucket.folder import FolderBucket
chunks = (chunk or os.kill(os.getpid(), {int(signal.SIGKILL)}) for chunk in (b"half", None))
FolderBucket(pathlib.Path({bucket.name!r})).put("landing/acme/killed.csv", chunks)"""
    subprocess.run([sys.executable, "-c", script])
    [left] = (bucket.root / ".partial").iterdir()

    def slowly():
        yield b"ID\n"
        sweep(dock.services)
        assert not os.path.exists(left)
        yield b"1\n"

    assert bucket.put("landing/acme/live.csv", slowly()).size == 5
