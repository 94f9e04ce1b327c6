"""Loads, queries, exports and undos, through the command line and the handlers, at two sizes ten times apart."""

import gzip
import time
from collections.abc import Callable, Iterator
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any

from pymongo import monitoring

from benchmarks.compare import REGISTER_FEED, register_file
from benchmarks.gateway import Handlers
from benchmarks.harness import Bench, Run, Site, print_head, print_row
from benchmarks.inputs import SHAPES, made, shaped_file, table_file, titles
from chalicelib.store.mongo.keys import add_key

SMALL, LARGE = 20_000, 200_000
FEEDS = f'{REGISTER_FEED}[feeds.acme]\n[collections.metadata]\nindexes = ["Title"]\n'
QUERIES = {
    "by ID": "ID = 'T7-0000100'",
    "by an indexed field": "Title = 'Amber Amber Amber' LIMIT 1",
    "LIKE": "SELECT ID WHERE Synopsis LIKE '%amber%ember%fable%north%'",
    "GROUP BY": "SELECT Genre, COUNT(*), AVG(Price) GROUP BY Genre",
    "top 100": "SELECT Title, Price * 2 AS twice ORDER BY twice DESC, Year LIMIT 100",
}
ACTIVITIES = "СвОКВЭД.СвОКВЭДДоп"


class _RoundTrips(monitoring.CommandListener):
    count = 0

    def started(self, event: Any) -> None:
        self.count += 1

    def succeeded(self, event: Any) -> None:
        pass

    failed = succeeded


_TRIPS = _RoundTrips()
Timing = tuple[str, float, float | None, int | None]
"""The work, its seconds, and its megabytes (for a process) or its round trips (for a handler)."""


def survey(bench: Bench, only: list[str]) -> None:
    monitoring.register(_TRIPS)
    print_head("Ten times the size", "Work", "Small, ms", "Large, ms", "Growth", "Large: peak MB", "Round trips")
    for name, group in (("formats", _formats), ("table", _table), ("register", _register)):
        if not only or name in only:
            runs = [(list(group(bench, SMALL)), list(group(bench, LARGE))) for _ in range(bench.runs)]
            for small, large in zip(*map(_medians, zip(*runs, strict=True)), strict=True):
                work, seconds, megabytes, trips = large
                counts = f"{megabytes:.0f}" if megabytes else "", f"{small[3]}, {trips}" if trips else ""
                times = (f"{1000 * one:,.{int(one < 0.01)}f}" for one in (small[1], seconds))
                print_row(work, *times, f"{seconds / small[1]:.1f}x", *counts)


def _medians(runs: tuple[list[Timing], ...]) -> list[Timing]:
    return [sorted(timings, key=itemgetter(1))[len(runs) // 2] for timings in zip(*runs, strict=True)]


def _process(work: str, run: Run) -> Timing:
    return work, run.seconds, run.megabytes, None


def _handler(work: str, call: Callable[[], object]) -> Timing:
    before, start = _TRIPS.count, time.perf_counter()
    call()
    return f"{work} (handler)", time.perf_counter() - start, None, _TRIPS.count - before


def _titles(rows: int, suffix: str, changed: float = 0) -> Path:
    return table_file(f"other-{rows}-{changed}{suffix}", titles(rows, changed, seed=7))


def _formats(bench: Bench, rows: int) -> Iterator[Timing]:
    files = {suffix: _titles(rows, suffix) for suffix in (".xlsx", ".csv", ".jsonl")}
    files[".xls (a quarter of the rows)"] = _titles(rows // 4, ".xls")
    plain = files[".csv"].read_bytes()
    files[".csv.gz"] = made(f"other-{rows}.csv.gz", lambda path: path.write_bytes(gzip.compress(plain, 1)))
    for shape in SHAPES:
        for suffix in (".xlsx",) if shape == "zero-padded" else (".xlsx", ".csv"):
            files[f"{suffix}, {shape}"] = shaped_file(shape, rows, suffix)
    for name, file in files.items():
        with bench.site() as site:
            yield _process(f"Load {name}", site.feeddock("load", file))


class _Handlers(Handlers):
    def __init__(self, site: Site) -> None:
        super().__init__(site.settings, add_key(site.database, "benchmark", admin=True))

    def warm(self, work: str, route: str, **parameters: Any) -> Timing:
        call = partial(self.call, route, **parameters)
        call()
        return _handler(work, call)


def _table(bench: Bench, rows: int) -> Iterator[Timing]:
    records, update = "/records/{collection}", _titles(rows, ".csv", 0.02)
    with bench.site(FEEDS) as site:
        handlers = _Handlers(site)
        yield _handler("First load", partial(handlers.load, "acme", _titles(rows, ".csv")))
        yield _process("Dry run", site.feeddock("load", update, "--dry-run"))
        yield _handler("Load with 2% changed", partial(handlers.load, "acme", update))
        yield _process("Start-up (deliveries)", site.feeddock("deliveries"))
        yield _process("History", site.feeddock("history", "T7-0000100"))
        yield handlers.warm("History", "/history/{collection}", id="T7-0000100")
        for name, sql in QUERIES.items():
            yield _process(f"Query, {name}", site.feeddock("query", sql, "--format", "json"))
            yield handlers.warm(f"Query, {name}", records, query=sql)
        for format in ("json", "csv", "xlsx"):
            yield _process(f"Everything as {format}", site.feeddock("query", "-o", site.folder / f"all.{format}"))
        yield _handler("Everything as json", partial(handlers.call, records))
        yield _handler("Export as csv", partial(handlers.export, format="csv"))
        for name, sql in (("default", ""), ("indexed", "ORDER BY Title")):
            cursor = ""
            for _ in range(rows // 10_000 - 1):
                cursor = handlers.call(records, query=sql, page_size=10_000, cursor=cursor)["headers"]["X-Next-Cursor"]
            yield handlers.warm(f"First page, {name} order", records, query=sql, page_size=100)
            yield handlers.warm(f"Late page, {name} order", records, query=sql, page_size=100, cursor=cursor)
        for route in ("/me", "/fields/{collection}", "/feeds", "/deliveries"):
            yield handlers.warm(f"GET {route}", route)
        undo = partial(handlers.act, "/deliveries/{id}/undo", delivery="2")
        yield _handler("Preview of an undo", partial(undo, preview=True))
        yield _handler("Undo of the 2%", undo)
        yield _process("Undo of the first load", site.feeddock("undo", "1"))


def _register(bench: Bench, rows: int) -> Iterator[Timing]:
    file = register_file(rows // 10)
    with bench.site(FEEDS) as site:
        yield _process("Load register XML", site.feeddock("load", file, "--feed", "egrul"))
        yield _handler("Load it again", partial(_Handlers(site).load, "egrul", file))
        sql = f"SELECT ОГРН, {ACTIVITIES}.КодОКВЭД FROM companies"
        yield _process("Unwind to CSV", site.feeddock("query", sql, "--unwind", ACTIVITIES, "--format", "csv"))
        yield _process(
            "Nested records as JSON", site.feeddock("query", "--collection", "companies", "--format", "json")
        )
