"""Answers as files in the bucket: one too large for a response, or an export that takes several runs."""

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from datetime import timedelta
from itertools import chain

from chalicelib.core.catalog import Catalog, pack, unpack
from chalicelib.core.errors import FeeddockError, NotFound, TooSlow, Unavailable
from chalicelib.core.model import Deadline, Record
from chalicelib.core.values import moment
from chalicelib.flows.query.answers import Answer, Query, catalog_of, prepare
from chalicelib.flows.services import Services
from chalicelib.output.formats import FORMATS, Format
from chalicelib.sql.compiler import check_source
from chalicelib.sql.plan import Place
from chalicelib.store.mongo import exports
from chalicelib.store.mongo.catalogs import read_catalog
from chalicelib.store.mongo.database import Document, database_errors

REQUESTS = "export-requests/"
RESULTS = "exports/"

_ANSWERS = f"{RESULTS}answers/"
_ANSWER_SECONDS = 3600
_RUN_SECONDS = 840
_GRACE_SECONDS = 20
"""How long past its deadline a run may wait for the batch that it has asked for."""
_MOST_TRIES = 4
_STALLED = timedelta(seconds=30)


def filename(collection: str, format: Format) -> str:
    return f"{collection}.{format.name}"


def store_answer(services: Services, name: str, format: Format, chunks: Iterable[bytes]) -> str:
    """A link to the complete answer. If the chunks fail, nothing is stored."""
    key = f"{_ANSWERS}{int(time.time())}-{os.urandom(16).hex()}.{format.name}"
    services.bucket.put(key, chunks)
    return services.bucket.link(key, name, format.content_type)


def request_export(services: Services, query: Query, format: Format) -> Document:
    """A faulty query is refused here, except that the names of a collection that needs a scan wait for the run."""
    catalog = read_catalog(services.database, query.collection)
    if catalog:
        prepare(services, query, catalog)
    else:
        check_source(query.sql, query.collection)
    request = {"collection": query.collection, "query": query.sql, "unwind": query.unwind, "format": format.name}
    export = exports.add_export(services.database, request)
    with suppress(Unavailable):  # The sweep asks again.
        _trigger(services)
    return export


def find_export(services: Services, export_id: str) -> Document:
    export = exports.find_export(services.database, export_id)
    if export is None:
        raise NotFound("There is no such export.", "An export is kept for a day. Ask for a new one.")
    return export


def describe_export(services: Services, export: Document) -> Document:
    """Its state, and once it is done a fresh link."""
    format = FORMATS[export["format"]]
    name = filename(export["collection"], format)
    done = export["status"] == "done"
    return {
        "id": export["_id"],
        **{key: export[key] for key in ("status", "collection", "format", "rows", "bytes")},
        "filename": name,
        "url": services.bucket.link(export["parts"][0], name, format.content_type) if done else None,
        "error": export.get("error"),
        "requested": moment(export["requested"]),
        "expires": moment(export["expires"]),
    }


def run_exports(services: Services, deadline: Deadline) -> None:
    """Advance the waiting exports, and leave a request for whatever then remains.

    No step starts after the first tenth of the run, so one that cannot be divided has nearly all of a run's time.
    """
    for request in services.bucket.list(REQUESTS):
        services.bucket.delete(request)
    deadline = Deadline(min(deadline.at, Deadline.after(_RUN_SECONDS).at))
    began = time.monotonic()
    while export := exports.claim_export(services.database, max(deadline.left, 0) + 3 * _GRACE_SECONDS):
        _advance(services, export, deadline)
        if deadline.left < 9 * (time.monotonic() - began):
            break
    if exports.any_waiting(services.database):
        _trigger(services)


def tend_exports(services: Services) -> None:
    """Ask again for exports whose run died or whose chain of runs AWS cut, and remove the files that have expired."""
    if exports.any_waiting(services.database, _STALLED):
        _trigger(services)
    files = services.bucket.list(RESULTS)
    living = exports.living_exports(services.database) if files else set()
    for file in files:
        made = file.key.removeprefix(_ANSWERS).partition("-")[0]
        fresh = int(made) + _ANSWER_SECONDS > time.time() if made.isdecimal() else file.key.split("/")[1] in living
        if not fresh:
            services.bucket.delete(file)


def _trigger(services: Services) -> None:
    services.bucket.put(f"{REQUESTS}{os.urandom(16).hex()}", [b"{}"])


def _advance(services: Services, export: Document, deadline: Deadline) -> None:
    pause = timedelta(0)
    try:
        if export["tries"] > _MOST_TRIES:
            raise FeeddockError(f"The export was interrupted {_MOST_TRIES} times in a row.", "Ask for it again.")
        with database_errors():
            step = _join if export.get("written") else _write
            changes = {**step(services, export, deadline), "tries": 0}
    except Unavailable:
        changes, pause = {}, _STALLED
    except FeeddockError as error:
        if isinstance(error, TooSlow):
            hint = "Narrow the query, sort by an index or not at all, and ask for CSV or JSON."
            error = TooSlow("This export has a step that takes longer than one run may.", hint)
        changes = {"status": "failed", "error": {"code": error.code, "message": error.message, "hint": error.hint}}
    exports.release_export(services.database, export, changes, pause)


def _write(services: Services, export: Document, deadline: Deadline) -> Document:
    """Write rows to a new part until they or the time run out. Every part has the columns of the first."""
    query = Query(export["collection"], export["query"], tuple(export["unwind"]))
    format = FORMATS[export["format"]]
    limit = format.reading_time(Deadline(deadline.at + _GRACE_SECONDS))
    if "fields" in export:
        catalog = Catalog(query.collection, unpack(export["fields"]), export["managed"], id_key=export["id_key"])
    else:
        catalog = catalog_of(services, query.collection, limit)
    part = _Part(prepare(services, query, catalog), export, deadline, limit)
    stored = services.bucket.put(_key(export), part.chunks(format))
    parts = [*export["parts"], stored.key]
    changes = {"parts": parts, "rows": part.rows, "bytes": export["bytes"] + stored.size, "written": part.complete}
    if part.complete:
        return {**changes, "status": "done" if len(parts) == 1 else "running"}
    return {
        **changes,
        "keys": part.keys,
        "fields": pack(catalog.fields),
        "managed": catalog.managed,
        "id_key": catalog.id_key,
    }


def _join(services: Services, export: Document, deadline: Deadline) -> Document:
    stored = services.bucket.put(_key(export), chain.from_iterable(map(services.bucket.read, export["parts"])))
    return {"parts": [stored.key], "status": "done"}


def _key(export: Document) -> str:
    return f"{RESULTS}{export['_id']}/{export['run']}.{export['format']}"


class _Part:
    def __init__(self, answer: Answer, export: Document, deadline: Deadline, limit: Deadline) -> None:
        self._answer, self._deadline, self._limit = answer, deadline, limit
        self.rows: int = export["rows"]
        self.keys: Sequence[object] = export.get("keys", [])
        self.complete = False

    def chunks(self, format: Format) -> Iterator[bytes]:
        fields, first = self._answer.plan.fields, not self.rows
        if format.lines is None:
            yield from format.write(fields, self._batches(divisible=False))
            return
        yield format.lines.head(fields) if first else b""
        yield from format.lines.body(fields, self._batches(divisible=True), first)
        yield format.lines.tail if self.complete else b""

    def _batches(self, divisible: bool) -> Iterator[list[Record]]:
        before = self.rows
        pipeline = self._answer.plan.resumable(Place(self.rows, self.keys) if self.rows else None)
        try:
            with closing(self._answer.batches(self._limit, pipeline)) as batches:
                for rows in batches:
                    self.rows, self.keys = self.rows + len(rows), self._answer.plan.take_keys(rows)[-1]
                    yield rows
                    if divisible and self._deadline.passed:
                        return
            self.complete = True
        except TooSlow:
            if not divisible or self.rows == before:
                raise
