"""feeddock beside what people would use in its place."""

import csv
import hashlib
import json
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from benchmarks.harness import Bench, Run, Site
from benchmarks.inputs import made, shaped_file, table_file, titles
from tests.support import register
from tests.support.servers import PASSWORD, USER, ftp_partner

ROWS = 60_000
COMPANIES = 20_000
SMALL_FILES, SMALL_ROWS = 100, 50
REGISTER_FEED = "[feeds.egrul]\n" + "".join(f'{key} = "{value}"\n' for key, value in register.FEED.items())

_CALAMINE = "calamine and bulk upserts"
_DAYS = {"First load": 0, "The very same bytes": 0, "2% changed": 0.02, "Every row changed": 1}
"""In the order of loading, each with the share of its rows that differ from the first file's."""


class Result(NamedTuple):
    ours: float
    theirs: float


class Comparison(NamedTuple):
    work: str
    beside: str
    target: float | None
    measure: Callable[[Bench], Result]


def standard(suffix: str, changed: float = 0) -> Path:
    return table_file(f"titles-{ROWS}-{changed}{suffix}", titles(ROWS, changed))


def digest(records: Iterable[dict[str, Any]]) -> tuple[int, int]:
    """The same for the same records, in any order and however each side spells a number or a date."""

    def plain(value: Any) -> Any:
        if isinstance(value, dict) and "$date" in value:
            value = value["$date"][:10]
        if isinstance(value, datetime):
            value = value.date()
        return json.dumps(value, sort_keys=True) if isinstance(value, dict | list) else str(value).removesuffix(".0")

    count = total = 0
    for record in records:
        values = sorted((key, plain(v)) for key, v in record.items() if key[0] != "_" and v not in (None, ""))
        count, total = count + 1, total + int.from_bytes(hashlib.md5(repr(values).encode()).digest())
    return count, total


def _loads(
    bench: Bench, *sides: Callable[[Site], list[Run]], feeds: str = "", collection: str = "metadata"
) -> list[Result]:
    """Each side makes its loads in an empty database. Gives the result of each load."""

    def side(loads: Callable[[Site], list[Run]]) -> tuple[list[float], object]:
        with bench.site(feeds) as site:
            return [run.seconds for run in loads(site)], digest(site.database[collection].find())

    return list(map(Result, *bench.alternate(*(partial(side, loads) for loads in sides))))


def _ours(site: Site, file: Path) -> Run:
    return site.feeddock("load", file)


def _theirs(site: Site, suffix: str, changed: float) -> Run:
    if suffix in (".xls", ".xlsx"):
        return site.script("calamine_upserts", standard(suffix, changed))
    # mongoimport merges by _id, so it is handed a file that has one.
    keyed = ([f"metadata_{row[0]}" if at else "_id", *row] for at, row in enumerate(titles(ROWS, changed)))
    options = ["--mode=merge", *(["--type=csv", "--headerline", "--ignoreBlanks"] if suffix == ".csv" else [])]
    return site.tool("mongoimport", *options, table_file(f"titles-{ROWS}-{changed}-keyed{suffix}", keyed))


@cache
def _days(suffix: str, bench: Bench) -> dict[str, Result]:
    """One feed's files, day after day. A load is timed as it follows the one before, so all four cost one run."""
    results = _loads(
        bench,
        lambda site: [_ours(site, standard(suffix, changed)) for changed in _DAYS.values()],
        lambda site: [_theirs(site, suffix, changed) for changed in _DAYS.values()],
    )
    return dict(zip(_DAYS, results, strict=True))


def _day(work: str, suffix: str, bench: Bench) -> Result:
    return _days(suffix, bench)[work]


def _json_lines(bench: Bench) -> Result:
    return _loads(bench, lambda site: [_ours(site, standard(".jsonl"))], lambda site: [_theirs(site, ".jsonl", 0)])[0]


def _shape(shape: str, size: int, bench: Bench) -> Result:
    file = shaped_file(shape, size, ".xlsx")
    return _loads(bench, lambda site: [_ours(site, file)], lambda site: [site.script("calamine_upserts", file)])[0]


def register_file(companies: int) -> Path:
    return made(f"register-{companies}.zip", lambda path: register.write_register(path, companies))


def _register(bench: Bench) -> Result:
    file = register_file(COMPANIES)
    return _loads(
        bench,
        lambda site: [site.feeddock("load", file, "--feed", "egrul")],
        lambda site: [site.script("xml_replaces", file)],
        feeds=REGISTER_FEED,
        collection="companies",
    )[0]


def _small_files(bench: Bench) -> Result:
    with bench.site() as home, ftp_partner(home.folder) as partner:
        for number in range(SMALL_FILES):
            file = table_file(f"small-{number}.xls", titles(SMALL_ROWS, seed=number))
            partner.put(f"{number:03}.xls", file.read_bytes(), age=7 * 86400)
        login = (urlsplit(partner.url).port, USER, PASSWORD, partner.root.name)
        pulls = (lambda site: [site.feeddock("pull")], lambda site: [site.script("ftp_upserts", *login)])
        return _loads(bench, *pulls, feeds=partner.feed())[0]


def _export(format: str, bench: Bench) -> Result:
    def side(export: Callable[[], Run]) -> tuple[list[float], object]:
        run = export()
        with (run.output or Path()).open(encoding="utf-8-sig", newline="") as file:
            records: Iterable[dict[str, Any]] = json.load(file) if format == "json" else csv.DictReader(file)
            if format == "csv":
                records = ({key: value.removesuffix("T00:00:00.000Z") for key, value in row.items()} for row in records)
            return [run.seconds], digest(records)

    options = ["--jsonArray"] if format == "json" else ["--type=csv", f"--fields={','.join(next(titles(0)))}"]
    with bench.site() as site:
        _ours(site, standard(".csv"))
        exports = (partial(site.feeddock, "query", "--format", format), partial(site.tool, "mongoexport", *options))
        [ours], [theirs] = bench.alternate(*(partial(side, export) for export in exports))
        return Result(ours, theirs)


def comparisons() -> Iterator[Comparison]:
    targets = {"2% changed": (4.5, 3, 6), "The very same bytes": (10, 10, 10), "First load": (3, 3, 3)}
    for work, figures in (targets | {"Every row changed": (1.5, 1.5, 1.5)}).items():
        for suffix, target in zip((".xls", ".xlsx", ".csv"), figures, strict=True):
            beside = "mongoimport" if suffix == ".csv" else _CALAMINE
            yield Comparison(f"{work}, {suffix}", beside, target, partial(_day, work, suffix))
    yield Comparison("First load, ZIP of register XML", "xmltodict and bulk replaces", 2.5, _register)
    yield Comparison("Everything as JSON", "mongoexport", 3, partial(_export, "json"))
    yield Comparison("Everything as CSV", "mongoexport", 1, partial(_export, "csv"))
    yield Comparison("100 small files in one pull", "ftplib, xlrd and upserts", 1, _small_files)
    yield Comparison("A text-heavy workbook", _CALAMINE, 1.5, partial(_shape, "text-heavy", 200_000))


def other_shapes() -> Iterator[Comparison]:
    """Not the zero-padded one, whose zeros the script loses."""
    for shape, size in ("narrow", 20_000), ("wide and sparse", 200_000), ("non-Latin", 20_000):
        yield Comparison(f"First load, .xlsx, {shape}", _CALAMINE, None, partial(_shape, shape, size))
    yield Comparison("First load, JSON Lines", "mongoimport", None, _json_lines)


def floor(bench: Bench, suffix: str) -> list[float]:
    """The seconds of feeddock's first load, of the reader alone, and of `insert_many` alone."""

    def side(work: Callable[[Site], float]) -> tuple[list[float], object]:
        with bench.site() as site:
            return [work(site)], None

    file = standard(suffix)
    works: list[Callable[[Site], float]] = [
        lambda site: _ours(site, file).seconds,
        lambda site: site.script("reader_alone", file).seconds,
        lambda site: float((site.script("inserts_alone", file).output or Path()).read_text()),
    ]
    return [seconds for [seconds] in bench.alternate(*(partial(side, work) for work in works))]


def warm_queries(bench: Bench) -> Iterator[tuple[str, Result]]:
    """The median milliseconds of one request through the handler, with a new value each time."""
    from chalice.app import Chalice

    from benchmarks.gateway import body_of, event
    from chalicelib.handlers.api import Api
    from chalicelib.store.mongo.keys import add_key

    with bench.site('[collections.metadata]\nindexes = ["File Name"]') as site:
        _ours(site, standard(".csv"))
        ours, bare, key = Api(site.settings), Chalice("bare"), add_key(site.database, "benchmark")

        @bare.route("/records/{collection}")
        def find(collection: str) -> str:
            assert bare.current_request and bare.current_request.query_params
            return json.dumps(
                list(site.database[collection].find(dict(bare.current_request.query_params))), default=str
            )

        sample = list(site.database.metadata.find().limit(3000))
        for name, field, stored in (("By ID", "ID", "_id"), ("By an indexed field", "File Name", "File Name")):
            times: tuple[list[float], list[float]] = [], []
            for record in sample:
                asked = ({"query": f"\"{field}\" = '{record[field]}'"}, {stored: record[stored]})
                for app, parameters, spent in zip((ours, bare), asked, times, strict=True):
                    request = event("/records/{collection}", key, parameters, collection="metadata")
                    start = time.perf_counter()
                    reply = app(request, None)
                    spent.append((time.perf_counter() - start) * 1000)
                    if [found["ID"] for found in json.loads(body_of(reply))] != [record["ID"]]:
                        raise SystemExit(f"A wrong answer: {reply}")
            yield name, Result(*map(statistics.median, times))
