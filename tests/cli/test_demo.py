"""`feeddock demo`, run as a newcomer runs it."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest


@pytest.fixture
def start(tmp_path):
    """Starts the demo among settings of the user's own, which it must neither use nor change."""
    (tmp_path / "feeds.toml").write_text("not TOML")
    (tmp_path / "temporary").mkdir()
    own = {"FEEDDOCK_MONGODB_URI": "mongodb://127.0.0.1:9/mine", "FEEDDOCK_BUCKET": "mine", "FEEDDOCK_HOME": "home"}
    environment = {**os.environ, **own, "TMPDIR": str(tmp_path / "temporary"), "PYTHONIOENCODING": "utf-8"}

    def start(program=("-m", "chalicelib.cli")):
        command = [sys.executable, *program, "demo"]
        return subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, encoding="utf-8")

    yield start
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["feeds.toml", "temporary"]
    for arguments in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            assert bytes(tmp_path) not in arguments.read_bytes()


def test_the_demo_runs_the_whole_flow(start):
    with start() as demo:
        shown = demo.stdout.read()
    assert demo.returncode == 0, shown
    assert '{"Title":"The Last Night Ferry","Release Date":"2023-06-02","Minutes":121,"HDR":true}' in shown
    assert "012345678905" in shown
    assert "ID is empty" in shown
    after_the_resend = shown.partition("The correction lasts")[2].partition("$ feeddock sources")[0]
    assert re.search(r"101 +The Salt Road +2018", after_the_resend) and "Маяк" not in after_the_resend
    assert "Alert:" not in shown
    assert "1000000000003,ООО «Лунный пиксель»,62.01" in shown


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_demo_clears_up(start, ending):
    with start() as demo:
        assert any("$ feeddock pull" in line for line in demo.stdout)
        demo.send_signal(ending)
        assert "activities.csv" not in demo.stdout.read()
    assert demo.returncode == 1


INTERRUPTED_WHILE_STARTING_A_COMMAND = """
import runpy, signal, subprocess

class Interrupted(subprocess.Popen):
    def __init__(self, command, **options):
        super().__init__(command, **options)
        if "pull" in command:
            print("started", self.pid, flush=True)
            signal.raise_signal(signal.SIGINT)

subprocess.Popen = Interrupted
runpy.run_module("chalicelib.cli", run_name="__main__")
"""


def test_no_command_outlives_the_demo(start):
    with start(["-c", INTERRUPTED_WHILE_STARTING_A_COMMAND]) as demo:
        command = next(int(line.split()[1]) for line in demo.stdout if line.startswith("started"))
        demo.stdout.read()
    assert demo.returncode == 1
    with pytest.raises(ProcessLookupError):
        os.kill(command, 0)
