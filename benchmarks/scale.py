"""How the CPU time of a register's load is shared between the collection's one writer and its preparers."""

import statistics
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.compare import REGISTER_FEED
from benchmarks.harness import Bench, Site, print_head, print_row, server_cpu
from benchmarks.inputs import made
from tests.support import register

COMPANIES, ARCHIVES = 40_000, 8

_TIMED_COMMAND = """
import os
from chalicelib.cli.main import feeddock
feeddock(standalone_mode=False)
spent = os.times()
print(spent.user + spent.system, spent.children_user + spent.children_system)
"""


def _archives(count: int, issued: str = "2024-01-31") -> list[Path]:
    size = COMPANIES // count
    write = partial(register.write_register, companies=size, issued=issued)
    return [made(f"register-{size}-{at}-{issued}.zip", partial(write, start=at * size)) for at in range(count)]


def _load(site: Site, files: list[Path]) -> list[float]:
    """The seconds that pass, and those of the writer's, the preparers' and mongod's CPU."""
    before = server_cpu(site.database)
    run = site.process(sys.executable, "-c", _TIMED_COMMAND, "load", *files, "--feed", "egrul")
    if site.database.companies.count_documents({}) != COMPANIES:
        raise SystemExit("Some companies are missing.")
    writer, preparers = map(float, (run.output or Path()).read_text().splitlines()[-1].split())
    return [run.seconds, writer, preparers, server_cpu(site.database) - before]


def _loads(bench: Bench) -> Iterator[tuple[str, list[float]]]:
    with bench.site(REGISTER_FEED) as site:
        yield "First load, one archive", _load(site, _archives(1))
    with bench.site(REGISTER_FEED) as site:
        yield f"First load, {ARCHIVES} archives", _load(site, _archives(ARCHIVES))
        yield "The same again", _load(site, _archives(ARCHIVES))
        yield "Again, every company with a later date", _load(site, _archives(ARCHIVES, "2024-02-29"))


def time_shares(bench: Bench) -> None:
    columns = "Seconds", "Writer's CPU", "Preparers' CPU", "mongod's CPU", "Writer's share"
    print_head("The writer's share", f"{COMPANIES:,} companies", *columns)
    runs = [dict(_loads(bench)) for _ in range(bench.runs)]
    for work in runs[0]:
        _, writer, preparers, _ = figures = list(map(statistics.median, zip(*(run[work] for run in runs), strict=True)))
        print_row(work, *(f"{one:.1f}" for one in figures), f"{writer / (writer + preparers):.0%}")
