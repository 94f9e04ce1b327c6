"""The README's example and docs/start.md are typed into a shell, and must print what the pages show."""

import json
import os
import pty
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from chalicelib.local import mongod
from tests.docs.pages import ROOT, blocks, commands
from tests.support.servers import free_port

PATIENCE_SECONDS = 30


class Shell:
    """One bash, whose standard output is a terminal. Standard error is not, so that no progress bar is drawn."""

    def __init__(self, folder):
        self.folder, self.errors = folder, folder / "stderr.txt"
        environment = {name: value for name, value in os.environ.items() if not name.startswith("FEEDDOCK_")}
        environment |= {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "no_proxy": "*"}
        self.screen, terminal = pty.openpty()
        self.bash = subprocess.Popen(
            ["bash"], cwd=folder, env=environment, stdin=subprocess.PIPE, stdout=terminal, start_new_session=True
        )
        os.close(terminal)

    def type(self, command):
        """What the command prints, with standard error last. It must succeed."""
        self.bash.stdin.write(f"{{ {command}\n}} </dev/null 2>'{self.errors}'; echo \"<exit $?>\"\n".encode())
        self.bash.stdin.flush()
        screen = b""
        while not (ended := re.search(rb"<exit (\d+)>\r\n", screen)):
            screen += os.read(self.screen, 65536)
        printed = re.sub(r"\x1b\[[\d;]*m|\r", "", screen[: ended.start()].decode()) + self.errors.read_text("utf-8")
        assert ended[1] == b"0", f"{command}\n{printed}"
        return printed

    def close(self):
        os.killpg(self.bash.pid, signal.SIGKILL)
        self.bash.communicate()
        os.close(self.screen)


@pytest.fixture
def shell(tmp_path):
    shell = Shell(tmp_path)
    yield shell
    shell.close()
    for home in tmp_path.rglob(".feeddock"):
        mongod.stop(home)


def shows(shown, printed):
    with suppress(ValueError):
        printed = json.dumps(json.loads(printed), ensure_ascii=False) + "\n"
    return re.fullmatch(re.escape(shown).replace("…", ".+"), printed)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "It did not happen in time."
        time.sleep(0.1)


def follow(shell, block):
    for command, shown in commands(block):
        if block.waits:
            wait_until(lambda command=command, shown=shown: shows(shown, shell.type(command)))
            continue
        printed = shell.type(command)
        assert shows(shown, printed), f"$ {command}\n{printed}\nThe page shows:\n{shown}"
        if server := re.search(r"(?:-p|--port) (\d+) .*> (\S+) 2>&1 &$", command):
            wait_for_server(server[1], shell.folder / server[2])


def wait_for_server(port, log):
    wait_until(lambda: log.exists() and f"127.0.0.1:{port}" in log.read_text())


def test_the_example_in_the_readme(shell, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples", ignore=shutil.ignore_patterns(".feeddock"))
    for block in blocks("README.md", "console"):
        follow(shell, block)
    assert (tmp_path / "examples/catalogue/.feeddock/bucket/processed/shop").is_dir()


def test_getting_started(shell, tmp_path):
    ports = {"2121": str(free_port()), "8000": str(free_port())}
    _installing, *steps = blocks("docs/start.md", "sh", "console")
    for block in steps:
        follow(shell, block._replace(code=re.sub("|".join(ports), lambda port: ports[port[0]], block.code)))
    assert "Console: http://" in (tmp_path / "serve.log").read_text()
