"""The embedded database survives a crash, an upgrade, and what people do to its folder."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest
from pymongo import MongoClient

from chalicelib import wiring
from chalicelib.local import mongod
from chalicelib.store.mongo.database import connect


@pytest.fixture
def run(tmp_path):
    """Runs a command with no setting but its home, which is named by a folder in `tmp_path`."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("FEEDDOCK_")}
    (tmp_path / "titles.csv").write_text("ID,Title\n1,One\n")
    homes = set()

    def run(home, *arguments):
        homes.add(home)
        command = [sys.executable, "-m", "chalicelib.cli", *arguments]
        done = subprocess.run(command, cwd=tmp_path, env=environment | {"FEEDDOCK_HOME": home}, capture_output=True)
        assert done.returncode == 0, done
        return json.loads(done.stdout)

    yield run
    for home in homes:
        mongod.stop(tmp_path / home)


@contextmanager
def standalone(home):
    """The server as the first release started it. Its journal reaches the disk only twice a second, unless asked."""
    (home / "mongodb").mkdir(parents=True, exist_ok=True)
    address = mongod._socket_path(home)
    options = [f"--dbpath={home / 'mongodb'}", f"--bind_ip={address}", "--nounixsocket", "--journalCommitInterval=500"]
    with subprocess.Popen([mongod.program(), *options], stdout=subprocess.DEVNULL) as server:
        try:
            while not mongod._answers(address):
                assert server.poll() is None
                time.sleep(0.02)
            yield mongod._uri(address)
        finally:
            server.kill()


def test_a_standalone_server_loses_no_acknowledged_write_and_becomes_a_replica_set(tmp_path):
    home = tmp_path / "home"
    with standalone(home) as uri:
        database = connect(f"{uri}?w=1&journal=false", "bucket")
        for number in range(300):
            database.films.insert_one({"_id": number})
        # Each write has waited for the disk, and so has had a flush of its own.
        assert database.command("serverStatus")["wiredTiger"]["log"]["log sync operations"] >= 300
    database.client.close()
    try:
        with standalone(home), MongoClient(mongod.start(home)) as client:
            assert client.admin.command("hello")["setName"]
            assert client.feeddock.films.count_documents({}) == 300
    finally:
        mongod.stop(home)


def test_a_home_can_be_killed_copied_moved_and_removed(run, tmp_path):
    def titles(home):
        return [record["Title"] for record in run(home, "query", "--format", "json")]

    run("first", "load", "titles.csv", "--json")
    os.kill(int((tmp_path / "first/mongodb/mongod.lock").read_text()), signal.SIGKILL)
    shutil.copytree(tmp_path / "first", tmp_path / "copy")
    assert titles("copy") == ["One"]

    (tmp_path / "copy").rename(tmp_path / "moved")  # with its server running
    assert titles("moved") == ["One"]

    shutil.rmtree(tmp_path / "moved")  # likewise
    [receipt] = run("moved", "load", "titles.csv", "--json")
    assert (receipt["id"], receipt["inserted"]) == ("1", 1)
    assert mongod.stop(tmp_path / "moved")
    assert titles("moved") == ["One"]


def test_a_process_that_lives_on_restarts_a_killed_server_at_its_next_use(tmp_path):
    settings = wiring.Settings(None, None, None, tmp_path / "home")
    try:
        wiring.services(settings).database.films.insert_one({})
        os.kill(int((settings.home / "mongodb/mongod.lock").read_text()), signal.SIGKILL)
        while mongod._answers(mongod._socket_path(settings.home)):
            time.sleep(0.02)
        database = wiring.services(settings).database
        assert database.films.count_documents({}) == 1
        database.client.close()
    finally:
        mongod.stop(settings.home)
