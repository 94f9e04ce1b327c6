"""Whole processes, timed in turn against one mongod."""

import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from chalicelib import wiring
from chalicelib.local import mongod
from chalicelib.store.mongo.database import Database

# A child's peak memory counts from its parent's, so the parent is this small program.
_LAUNCHER = """
import os, sys, time
_, output, *command = sys.argv
to_file = [(os.POSIX_SPAWN_OPEN, 1, output, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)]
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(command[0], command, os.environ, file_actions=to_file), 0)
print(time.perf_counter() - start, usage.ru_maxrss)
sys.exit(bool(status))
"""


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float = 0
    output: Path | None = None


class Site:
    """A new, empty database and bucket."""

    def __init__(self, server: str, folder: Path, feeds: str = "") -> None:
        self.folder = folder
        self.uri = f"{server}/b{os.urandom(6).hex()}"
        (folder / "feeds.toml").write_text(feeds, encoding="utf-8")
        self.settings = wiring.Settings(str(folder / "feeds.toml"), self.uri, str(folder / "bucket"), folder)
        self.database: Database = wiring.services(self.settings).database

    def feeddock(self, *arguments: Any) -> Run:
        return self.process(Path(sys.executable).with_name("feeddock"), *arguments)

    def script(self, name: str, *arguments: Any) -> Run:
        return self.process(sys.executable, Path(__file__).with_name("rivals.py"), name, self.uri, *arguments)

    def tool(self, name: str, *arguments: Any) -> Run:
        program = mongod.program(name, "mongo-tools")
        return self.process(program, "--quiet", f"--uri={self.uri}", "--collection=metadata", *arguments)

    def process(self, *command: Any) -> Run:
        settings, output = self.settings, self.folder / "output"
        ours = {
            "FEEDDOCK_CONFIG": settings.config,
            "FEEDDOCK_MONGODB_URI": self.uri,
            "FEEDDOCK_BUCKET": settings.bucket,
        }
        launcher = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, (output, *command))]
        done = subprocess.run(launcher, env={**os.environ, **ours}, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(f"{command} failed: {done.stderr}")
        seconds, peak = map(float, done.stdout.split())
        return Run(seconds, peak / (2**20 if sys.platform == "darwin" else 2**10), output)


@dataclass(frozen=True)
class Bench:
    server: str
    runs: int

    @contextmanager
    def site(self, feeds: str = "") -> Iterator[Site]:
        with tempfile.TemporaryDirectory(prefix="feeddock-bench-") as folder:
            site = Site(self.server, Path(folder), feeds)
            try:
                yield site
            finally:
                site.database.client.drop_database(site.database)

    def alternate(self, *sides: Callable[[], tuple[list[float], object]]) -> list[list[float]]:
        """For each side, the median seconds of each of its steps. The digests of their results must agree."""
        times: list[list[list[float]]] = [[] for _ in sides]
        digests = set()
        for run in range(self.runs):
            for at in range(len(sides))[:: -1 if run % 2 else 1]:
                seconds, digest = sides[at]()
                times[at].append(seconds)
                digests.add(digest)
        if len(digests) != 1:
            raise SystemExit(f"The results differ: {digests}")
        return [list(map(statistics.median, zip(*runs, strict=True))) for runs in times]


@contextmanager
def replica_set() -> Iterator[str]:
    """The embedded database: one node with an oplog and majority writes."""
    with tempfile.TemporaryDirectory(prefix="feeddock-bench-") as home:
        try:
            yield mongod.start(Path(home)).rpartition("/")[0]
        finally:
            mongod.stop(Path(home))


def server_cpu(database: Database) -> float:
    """The seconds that mongod has spent so far."""
    spent = database.client.admin.command("serverStatus")["extra_info"]
    return sum(spent.get(name, 0) for name in ("user_time_us", "system_time_us")) / 1e6


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_head(title: str, *columns: str) -> None:
    print(f"\n## {title}\n")
    print_row(*columns)
    print("|" + "---|" * len(columns))
