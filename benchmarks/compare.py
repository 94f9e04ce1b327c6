"""feeddock beside what people would use in its place."""

import csv
import hashlib
import json
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from functools import partial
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
    bench: Bench, *sides: Callable[[Site, Path], Run], files: list[Path], feeds: str = "", collection: str = "metadata"
) -> Result:
    """Each side loads the files in turn into an empty database; the last is timed."""

    def side(load: Callable[[Site, Path], Run]) -> tuple[float, object]:
        with bench.site(feeds) as site:
            return [load(site, file) for file in files][-1].seconds, digest(site.database[collection].find())

    return Result(*bench.alternate(*(partial(side, load) for load in sides)))


def _ours(site: Site, file: Path) -> Run:
    return site.feeddock("load", file)


def _workbook(script: str, suffix: str, changed: float | None, bench: Bench) -> Result:
    files = [standard(suffix), *([] if changed is None else [standard(suffix, changed)])]
    return _loads(bench, _ours, lambda site, file: site.script(script, file), files=files)


def _text(suffix: str, bench: Bench) -> Result:
    # mongoimport merges by _id, so it is handed a file that has one.
    keyed = ([f"metadata_{row[0]}" if at else "_id", *row] for at, row in enumerate(titles(ROWS)))
    theirs = table_file(f"titles-{ROWS}-keyed{suffix}", keyed)
    options = ["--mode=merge", *(["--type=csv", "--headerline", "--ignoreBlanks"] if suffix == ".csv" else [])]
    return _loads(bench, _ours, lambda site, _: site.tool("mongoimport", *options, theirs), files=[standard(suffix)])


def register_file(companies: int) -> Path:
    return made(f"register-{companies}.zip", lambda path: register.write_register(path, companies))


def _register(bench: Bench) -> Result:
    return _loads(
        bench,
        lambda site, file: site.feeddock("load", file, "--feed", "egrul"),
        lambda site, file: site.script("xml_replaces", file),
        files=[register_file(COMPANIES)],
        feeds=REGISTER_FEED,
        collection="companies",
    )


def _small_files(bench: Bench) -> Result:
    with bench.site() as home, ftp_partner(home.folder) as partner:
        for number in range(SMALL_FILES):
            file = table_file(f"small-{number}.xls", titles(SMALL_ROWS, seed=number))
            partner.put(f"{number:03}.xls", file.read_bytes(), age=7 * 86400)
        login = (urlsplit(partner.url).port, USER, PASSWORD, partner.root.name)
        pulls = (lambda site, _: site.feeddock("pull"), lambda site, _: site.script("ftp_upserts", *login))
        return _loads(bench, *pulls, files=[Path()], feeds=partner.feed())


def _export(format: str, bench: Bench) -> Result:
    def side(export: Callable[[], Run]) -> tuple[float, object]:
        run = export()
        with (run.output or Path()).open(encoding="utf-8-sig", newline="") as file:
            records: Iterable[dict[str, Any]] = json.load(file) if format == "json" else csv.DictReader(file)
            if format == "csv":
                records = ({key: value.removesuffix("T00:00:00.000Z") for key, value in row.items()} for row in records)
            return run.seconds, digest(records)

    options = ["--jsonArray"] if format == "json" else ["--type=csv", f"--fields={','.join(next(titles(0)))}"]
    with bench.site() as site:
        _ours(site, standard(".csv"))
        exports = (partial(site.feeddock, "query", "--format", format), partial(site.tool, "mongoexport", *options))
        return Result(*bench.alternate(*(partial(side, export) for export in exports)))


def comparisons() -> Iterator[Comparison]:
    calamine, upserts = "calamine and bulk upserts", partial(_workbook, "calamine_upserts")
    for suffix in (".xls", ".xlsx"):
        yield Comparison(f"First load, {suffix}", calamine, 3, partial(upserts, suffix, None))
    for suffix in (".xls", ".xlsx"):
        yield Comparison(f"Load with 2% of rows changed, {suffix}", calamine, 2.5, partial(upserts, suffix, 0.02))
        yield Comparison(f"Load with every row changed, {suffix}", calamine, 1.3, partial(upserts, suffix, 1))
    yield Comparison(
        "First load, .xls", "xlrd and bulk upserts", None, partial(_workbook, "xlrd_upserts", ".xls", None)
    )
    yield Comparison("First load, CSV", "mongoimport", 2.5, partial(_text, ".csv"))
    yield Comparison("First load, JSON Lines", "mongoimport", None, partial(_text, ".jsonl"))
    yield Comparison("First load, ZIP of register XML", "xmltodict and bulk replaces", 2, _register)
    yield Comparison("Everything as JSON", "mongoexport", 2, partial(_export, "json"))
    yield Comparison("Everything as CSV", "mongoexport", 0.8, partial(_export, "csv"))
    yield Comparison("100 small files in one pull", "ftplib, xlrd and upserts", 1, _small_files)


def other_shapes() -> Iterator[Comparison]:
    """Not the zero-padded one, whose zeros the script loses."""

    def measure(shape: str, size: int, bench: Bench) -> Result:
        sides = _ours, lambda site, file: site.script("calamine_upserts", file)
        return _loads(bench, *sides, files=[shaped_file(shape, size, ".xlsx")])

    for shape, size in ("narrow", 20_000), ("wide and sparse", 200_000), ("text-heavy", 200_000), ("non-Latin", 20_000):
        yield Comparison(
            f"First load, .xlsx, {shape}", "calamine and bulk upserts", None, partial(measure, shape, size)
        )


def floor(bench: Bench, suffix: str) -> list[float]:
    """The seconds of feeddock's first load, of the reader alone, and of `insert_many` alone."""

    def side(work: Callable[[Site], float]) -> tuple[float, object]:
        with bench.site() as site:
            return work(site), None

    file = standard(suffix)
    works: list[Callable[[Site], float]] = [
        lambda site: _ours(site, file).seconds,
        lambda site: site.script("reader_alone", file).seconds,
        lambda site: float((site.script("inserts_alone", file).output or Path()).read_text()),
    ]
    return bench.alternate(*(partial(side, work) for work in works))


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
