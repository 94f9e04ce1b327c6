"""Asking for a background export, and following or cancelling it."""

from contextlib import suppress

import orjson
from msgspec import Struct

from chalicelib.core.answers.problem import Problem
from chalicelib.core.errors import Conflict, FeeddockError, Forbidden, NotFound, Unavailable
from chalicelib.core.values import moment
from chalicelib.flows.query import export_runs
from chalicelib.flows.query.access import Query, access_of
from chalicelib.flows.query.answer_files import filename
from chalicelib.flows.query.answers import inputs_of, prepare
from chalicelib.flows.query.as_of import then_of
from chalicelib.flows.query.export_runs import Cancelled
from chalicelib.flows.services import Services
from chalicelib.output.formats import FORMATS, Format
from chalicelib.store.mongo.answers import exports
from chalicelib.store.mongo.answers.exports import ExportState, ExportStatus
from chalicelib.store.mongo.contents.catalogs import was_loaded
from chalicelib.store.mongo.keys import Key

MOST_UNDER_WAY = 5
"""Of one key."""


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
        export_runs.trigger_run(services)
    return export


def find_export(services: Services, key: Key, export_id: str) -> ExportState:
    export = exports.find_export(services.database, export_id)
    if export is None or not all(map(key.covers, (export.collection, *export.named))):
        raise NotFound("There is no such export.", "An export is kept for a day. Ask for a new one.")
    return export


def cancel_export(services: Services, key: Key, export_id: str) -> ExportState:
    if find_export(services, key, export_id).owner != key.id and not key.admin:
        raise Forbidden("Only the key that started an export, or an admin key, can cancel it.")
    exports.cancel_export(services.database, export_id, Problem.of(Cancelled("The export was cancelled.")))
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
