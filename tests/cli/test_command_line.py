"""The command as a process: its embedded defaults, exit statuses, and installation."""

import json
import os
import pty
import re
import socket
import stat
import subprocess
import sys
import time
import uuid
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
import requests

from chalicelib.local import mongod
from tests.support.servers import DAY, ftp_partner


@pytest.fixture
def laptop(tmp_path):
    """Runs commands in an empty folder with no settings at all."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("FEEDDOCK_")}

    def run(*arguments, **settings):
        command = [sys.executable, "-m", "chalicelib.cli", *arguments]
        return subprocess.run(command, cwd=tmp_path, env=environment | settings, capture_output=True, text=True)

    (tmp_path / "titles.csv").write_text("ID,Title\n1,One\n")
    yield run
    mongod.stop(tmp_path / ".feeddock")


def test_the_embedded_database_starts_by_itself_keeps_its_data_and_is_private(laptop, tmp_path):
    assert laptop("load", "titles.csv").returncode == 0
    address = Path(unquote(urlsplit(mongod.start(tmp_path / ".feeddock")).netloc))
    assert [stat.S_IMODE(path.stat().st_mode) for path in (address.parent, tmp_path / ".feeddock")] == [0o700, 0o700]
    listening = re.findall(
        r'"Listening on","attr":\{"address":"([^"]+)"', (tmp_path / ".feeddock/mongod.log").read_text()
    )
    assert listening == [str(address)]
    assert "Stopped" in laptop("stop").stderr
    assert "not running" in laptop("stop").stderr
    assert json.loads(laptop("query", "--format", "json").stdout) == [{"ID": "1", "Title": "One"}]


def test_an_unreachable_database_is_a_clear_error_and_the_file_waits(laptop, tmp_path):
    waiting = tmp_path / ".feeddock/bucket/landing/acme/titles.csv"
    waiting.parent.mkdir(parents=True)
    waiting.write_text("ID\n1\n")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        uri = f"mongodb://me:hunter2@127.0.0.1:{closed.getsockname()[1]}/db"
        result = laptop("pull", FEEDDOCK_MONGODB_URI=uri)
    assert (result.returncode, result.stdout) == (1, "")
    assert "MongoDB cannot be reached" in result.stderr
    assert "hunter2" not in result.stderr and "Traceback" not in result.stderr
    assert [one["status"] for one in json.loads(laptop("pull", "--json").stdout)] == ["loaded"]


def test_a_database_refuses_another_bucket_and_a_newer_format(dock, laptop):
    other = laptop("deliveries", **{**dock.environment, "FEEDDOCK_BUCKET": "elsewhere"})
    assert "belongs with the bucket" in other.stderr
    dock.services.database["_feeddock.about"].update_one({}, {"$inc": {"format": 1}})
    assert "Upgrade feeddock" in laptop("deliveries", **dock.environment).stderr


@pytest.mark.parametrize(
    ("content", "options", "status"),
    [
        ("ID,Title\n,One\n1,Two\n", [], 0),
        ("Title\nOne\n", [], 1),
        ("ID\n1\n", ["--collection", "_feeddock.keys"], 2),
        ("ID\n1\n", ["--feed", "acne"], 2),
        ("ID\n1\n", ["--encoding", "ansii"], 2),
    ],
)
def test_exit_statuses(dock, content, options, status):
    dock.configure("[feeds.acme]")
    assert dock.run("load", dock.file("titles.csv", content), *options).exit_code == status


def test_a_partners_text_cannot_steer_the_terminal(dock):
    path = dock.file("\x1b[2Jtitles.json", json.dumps([{"ID": "1", "\x1b]0;x": "\x1b[31m"}]))
    for command in (["load", path], ["deliveries"], ["deliveries", 1], ["history", 1], ["fields"]):
        output = dock.run(*command).output
        assert "\\x1b" in output and "\x1b" not in output


def test_pull_tells_each_failure_once_and_the_topic_still_hears_of_it(dock, aws):
    name = uuid.uuid4().hex
    topic, queue = aws("sns").create_topic(Name=name)["TopicArn"], aws("sqs").create_queue(QueueName=name)["QueueUrl"]
    arn = aws("sqs").get_queue_attributes(QueueUrl=queue, AttributeNames=["QueueArn"])["Attributes"]["QueueArn"]
    aws("sns").subscribe(TopicArn=topic, Protocol="sqs", Endpoint=arn)
    dock.load("Name\nOne\n", name="earlier.csv")
    with ftp_partner(dock.folder / "acme") as acme:
        acme.put("bad.csv", "Title\nOne\n", age=DAY)
        acme.put("ragged.csv", "ID,Title\n1,One\n,Two\n", age=DAY)
        dock.configure(acme.feed("acme") + acme.feed("locked", password="env:UNSET_PASSWORD"))
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        shown = dock.spawn("pull", extra={"FEEDDOCK_ALERT_TOPIC": topic}, **output).communicate()[0]
    assert [shown.count(words) for words in ("Row 1 has Title", "rejected", "UNSET_PASSWORD")] == [1, 1, 1]
    assert re.findall(r"(?m)^Alert: (.*?\.csv|.*)", shown) == ["File failed. manual: earlier.csv"]
    assert len(aws("sqs").receive_message(QueueUrl=queue, MaxNumberOfMessages=10)["Messages"]) == 4


def test_an_alert_cannot_steer_the_terminal(dock):
    dock.load("Name\nOne\n", name="\x9b2Jtitles.csv")
    shown = dock.spawn("pull", stderr=subprocess.PIPE, text=True).communicate()[1]
    assert "Alert: File failed. manual: \\x9b2Jtitles.csv" in shown and "\x9b" not in shown


def test_a_filter_that_finds_nothing_does_not_deny_all_deliveries(dock):
    assert dock.run("deliveries").stderr == "No deliveries yet.\n"
    dock.load("ID\n1\n")
    assert dock.run("deliveries", "--status", "failed").stderr == "No delivery matches.\n"


def test_a_terminal_shows_a_progress_bar(dock):
    screen, terminal = pty.openpty()
    path = dock.file("titles.csv", "ID\n" + "".join(f"{n}\n" for n in range(30_000)))
    process = dock.spawn("load", path, stderr=terminal, stdout=subprocess.DEVNULL, extra={"TERM": "xterm"})
    os.close(terminal)
    shown = b""
    with suppress(OSError):  # how Linux says that the other end has closed
        while chunk := os.read(screen, 4096):
            shown += chunk
    assert process.wait() == 0
    assert b"Loading titles.csv" in shown


def test_serve_signs_its_owner_in_and_loads_what_is_dropped(dock):
    with dock.spawn("serve", "--port", 0, stdout=subprocess.PIPE, text=True) as server:
        try:
            address, key = re.search(
                r"(http://127\S+)/#key=(\S+)", server.stdout.readline() + server.stdout.readline()
            ).groups()
            dock.services.bucket.put("landing/acme/titles.csv", [b"ID\n1\n"])
            for _ in range(300):
                if (records := requests.get(f"{address}/records/metadata", headers={"X-Api-Key": key}).json()) == [
                    {"ID": "1"}
                ]:
                    break
                time.sleep(0.1)
        finally:
            server.terminate()
    assert (records, server.returncode, dock.json("keys", "list")) == ([{"ID": "1"}], 0, [])
