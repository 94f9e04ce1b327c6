"""Answers as files in the bucket: one too large for a response, or an export that takes several runs."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from datetime import timedelta

import orjson
from msgspec import Struct
from msgspec.structs import replace

from chalicelib.core.catalog import Catalog, pack, unpack
from chalicelib.core.errors import BadConfig, Conflict, FeeddockError, Forbidden, NotFound, TooSlow, Unavailable
from chalicelib.core.model import Deadline, Record
from chalicelib.core.problem import Problem
from chalicelib.core.values import moment
from chalicelib.flows.query.access import Query, access_of
from chalicelib.flows.query.answers import NOT_WHOLE, Answer, inputs_again, inputs_of, prepare
from chalicelib.flows.query.as_of import then_of
from chalicelib.flows.services import Services
from chalicelib.output.formats import FORMATS, Format
from chalicelib.sql.inputs import QueriedCollection, QueryInputs
from chalicelib.sql.plan import Place
from chalicelib.store.mongo import exports
from chalicelib.store.mongo.catalogs import was_loaded
from chalicelib.store.mongo.database import database_errors
from chalicelib.store.mongo.exports import ExportState, ExportStatus, SavedCollection, SavedInputs
from chalicelib.store.mongo.keys import Key, valid_key

REQUESTS = "export-requests/"
RESULTS = "exports/"
MOST_UNDER_WAY = 5
"""Of one key."""

_ANSWERS = f"{RESULTS}answers/"
_ANSWER_SECONDS = 3600
_RUN_SECONDS = 840
_GRACE_SECONDS = 20
"""How long past its deadline a run may wait for the batch that it has asked for."""
_MOST_TRIES = 4
_STALLED = timedelta(seconds=30)
_CHECK_SECONDS = 1.0
"""How often a run asks whether its export is still wanted."""


class Export(Struct, kw_only=True):
    """A background export. Only one that is done has a `url`. A `warning` says that it may hold part of a delivery."""

    id: str
    status: ExportStatus
    collection: str
    format: str
    rows: int
    bytes: int
    filename: str
    url: str | None
    error: Problem | None
    warning: str | None
    requested: str | None
    expires: str | None


class TooManyExports(FeeddockError):
    code = "too_many_requests"
    status = 429


class _Cancelled(FeeddockError):
    code = "cancelled"


def filename(collection: str, format: Format) -> str:
    return f"{collection}.{format.name}"


def store_answer(services: Services, name: str, format: Format, chunks: Iterable[bytes]) -> str:
    """A link to the complete answer. If the chunks fail, nothing is stored."""
    key = f"{_ANSWERS}{int(time.time())}-{os.urandom(16).hex()}.{format.name}"
    services.bucket.put(key, chunks)
    return services.bucket.link(key, name, format.content_type)


def request_export(services: Services, key: Key, query: Query, format: Format) -> ExportState:
    """A faulty query is refused here, except that names which need a scan or a look back wait for the run."""
    access = access_of(services, query)
    if query.as_of:
        then_of(services, query, access.collections)
    elif all(was_loaded(services.database, name) for name in access.collections):
        prepare(services, query, inputs_of(services, query))
    export = ExportState(
        owner=key.id,
        collection=query.collection,
        query=query.sql,
        unwind=query.unwind,
        parameters=orjson.dumps(query.parameters).decode(),
        search=query.search,
        record_ids=query.record_ids,
        named=tuple(access.named),
        as_of=query.as_of,
        format=format.name,
    )
    if not exports.add_export(services.database, export, MOST_UNDER_WAY):
        hint = "Wait for one to end, or cancel one with DELETE /exports/{id}."
        raise TooManyExports(f"A key can have {MOST_UNDER_WAY} exports under way.", hint)
    with suppress(Unavailable):  # The sweep asks again.
        _trigger(services)
    return export


def find_export(services: Services, key: Key, export_id: str) -> ExportState:
    export = exports.find_export(services.database, export_id)
    if export is None or not all(map(key.covers, (export.collection, *export.named))):
        raise NotFound("There is no such export.", "An export is kept for a day. Ask for a new one.")
    return export


def cancel_export(services: Services, key: Key, export_id: str) -> ExportState:
    if find_export(services, key, export_id).owner != key.id and not key.admin:
        raise Forbidden("Only the key that started an export, or an admin key, can cancel it.")
    exports.cancel_export(services.database, export_id, Problem.of(_Cancelled("The export was cancelled.")))
    export = find_export(services, key, export_id)
    if export.status != "cancelled":
        raise Conflict("The export has already ended.")
    return export


def describe_export(services: Services, export: ExportState) -> Export:
    """Its state, and once it is done a fresh link."""
    format = FORMATS[export.format]
    name = filename(export.collection, format)
    return Export(
        id=export.id,
        status=export.status,
        collection=export.collection,
        format=export.format,
        rows=export.rows,
        bytes=export.bytes,
        filename=name,
        url=services.bucket.link(export.parts[0], name, format.content_type) if export.status == "done" else None,
        error=export.error,
        warning=export.warning,
        requested=moment(export.requested),
        expires=moment(export.expires),
    )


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


def _advance(services: Services, export: ExportState, deadline: Deadline) -> None:
    pause = timedelta(0)
    try:
        if export.tries > _MOST_TRIES:
            raise FeeddockError(f"The export was interrupted {_MOST_TRIES} times in a row.", "Ask for it again.")
        with database_errors():
            _check_wanted(services, export)
            advanced = _join(services, export) if export.written else _write(services, export, deadline)
            _check_wanted(services, export)
        export = replace(advanced, tries=0)
    except Unavailable:
        pause = _STALLED
    except FeeddockError as error:
        if isinstance(error, BadConfig):
            # Its message quotes the feeds file, which not every key may see.
            error = BadConfig("A setting is wrong.", "Run the query on the command line to see which.")
        if isinstance(error, TooSlow):
            hint = "Narrow the query, sort by an index or not at all, and ask for CSV or JSON."
            error = TooSlow("This export has a step that takes longer than one run may.", hint)
        status: ExportStatus = "cancelled" if isinstance(error, _Cancelled) else "failed"
        export = replace(export, status=status, error=Problem.of(error))
    exports.release_export(services.database, export, pause)


def _check_wanted(services: Services, export: ExportState) -> None:
    if export.owner and not valid_key(services.database, export.owner):
        raise _Cancelled("The key that started the export was revoked, or has expired.")
    if not exports.still_held(services.database, export):
        raise _Cancelled("The export was cancelled.")


def _watch(services: Services, export: ExportState) -> Callable[[], None]:
    """A `_check_wanted` that is cheap enough to call for each batch."""
    next_check = Deadline.after(_CHECK_SECONDS)

    def check() -> None:
        nonlocal next_check
        if next_check.passed:
            _check_wanted(services, export)
            next_check = Deadline.after(_CHECK_SECONDS)

    return check


def _write(services: Services, export: ExportState, deadline: Deadline) -> ExportState:
    """Write rows to a new part until they or the time run out. Every part has the columns of the first."""
    key = valid_key(services.database, export.owner) if export.owner else None
    query = Query(
        export.collection,
        export.query,
        export.unwind,
        orjson.loads(export.parameters),
        key,
        export.requested,
        export.search,
        export.record_ids,
        export.as_of,
    )
    format = FORMATS[export.format]
    limit = format.reading_time(Deadline(deadline.at + _GRACE_SECONDS))
    if export.sources:
        inputs = inputs_again(services, query, _restored(export.sources), export.time, limit)
    else:
        inputs, export = inputs_of(services, query, limit), replace(export, rows=0, bytes=0, parts=[])
    answer, at = prepare(services, query, inputs), inputs.moment
    part = _PieceWriter(answer, export, deadline, limit, _watch(services, export))
    stored = services.bucket.put(_key(export), part.chunks(format))
    export = replace(export, parts=[*export.parts, stored.key], rows=part.rows, bytes=export.bytes + stored.size)
    moved = bool(export.sources) and not query.as_of and export.versions != at.versions
    warning = export.warning or (NOT_WHOLE if moved else answer.warning())
    export = replace(export, time=at.time, versions=at.versions, warning=warning)
    if part.complete:
        return replace(export, written=True, status="done" if len(export.parts) == 1 else "running")
    return replace(export, last_sort_keys=part.keys, sources=_saved(inputs))


def _saved(inputs: QueryInputs) -> SavedInputs:
    collections = [
        SavedCollection(name, pack(one.catalog.fields), one.catalog.managed, one.catalog.id_key, sorted(one.indexed))
        for name, one in inputs.collections.items()
    ]
    return SavedInputs(collections, dict(inputs.views), dict(inputs.names))


def _restored(saved: SavedInputs) -> QueryInputs:
    collections = {
        one.name: QueriedCollection(
            Catalog(one.name, unpack(one.fields), one.managed, id_key=one.id_key), frozenset(one.indexed)
        )
        for one in saved.collections
    }
    return QueryInputs(collections, saved.views, saved.names)


def _join(services: Services, export: ExportState) -> ExportState:
    def chunks() -> Iterator[bytes]:
        check = _watch(services, export)
        for part in export.parts:
            for chunk in services.bucket.read(part):
                check()
                yield chunk

    return replace(export, parts=[services.bucket.put(_key(export), chunks()).key], status="done")


def _key(export: ExportState) -> str:
    return f"{RESULTS}{export.id}/{export.run}.{export.format}"


class _PieceWriter:
    def __init__(
        self, answer: Answer, export: ExportState, deadline: Deadline, limit: Deadline, check: Callable[[], None]
    ) -> None:
        self._answer, self._deadline, self._limit, self._check = answer, deadline, limit, check
        self.rows = export.rows
        self.keys = export.last_sort_keys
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
                    self._check()
                    self.rows, self.keys = self.rows + len(rows), list(self._answer.plan.take_keys(rows)[-1])
                    yield rows
                    if divisible and self._deadline.passed:
                        return
            self.complete = True
        except TooSlow:
            if not divisible or self.rows == before:
                raise
