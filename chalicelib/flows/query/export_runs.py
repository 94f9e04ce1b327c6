"""Writing background exports, over as many runs as each takes."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import timedelta

import orjson
from msgspec.structs import replace

from chalicelib.core.answers.problem import Problem
from chalicelib.core.catalog import Catalog, pack, unpack
from chalicelib.core.deadline import Deadline
from chalicelib.core.errors import BadConfig, FeeddockError, TooSlow, Unavailable
from chalicelib.core.model import Record
from chalicelib.flows.query.access import Query
from chalicelib.flows.query.answer_files import RESULTS, remove_expired
from chalicelib.flows.query.answers import NOT_WHOLE, Answer, inputs_again, inputs_of, prepare
from chalicelib.flows.services import Services
from chalicelib.output.formats import FORMATS, Format
from chalicelib.sql.inputs import QueriedCollection, QueryInputs
from chalicelib.sql.plan import Place
from chalicelib.store.mongo.answers import exports
from chalicelib.store.mongo.answers.exports import ExportState, ExportStatus, SavedCollection, SavedInputs
from chalicelib.store.mongo.database import database_errors
from chalicelib.store.mongo.keys import valid_key

REQUESTS = "export-requests/"
_RUN_SECONDS = 840
_GRACE_SECONDS = 20
"""How long past its deadline a run may wait for the batch that it has asked for."""
_MOST_TRIES = 4
_STALLED = timedelta(seconds=30)
_CHECK_SECONDS = 1.0
"""How often a run asks whether its export is still wanted."""


class Cancelled(FeeddockError):
    code = "cancelled"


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
        trigger_run(services)


def tend_exports(services: Services) -> None:
    """Ask again for exports whose run died or whose chain of runs AWS cut, and remove the files that have expired."""
    if exports.any_waiting(services.database, _STALLED):
        trigger_run(services)
    remove_expired(services)


def trigger_run(services: Services) -> None:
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
        status: ExportStatus = "cancelled" if isinstance(error, Cancelled) else "failed"
        export = replace(export, status=status, error=Problem.of(error))
    exports.release_export(services.database, export, pause)


def _check_wanted(services: Services, export: ExportState) -> None:
    if export.owner and not valid_key(services.database, export.owner):
        raise Cancelled("The key that started the export was revoked, or has expired.")
    if not exports.still_held(services.database, export):
        raise Cancelled("The export was cancelled.")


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
