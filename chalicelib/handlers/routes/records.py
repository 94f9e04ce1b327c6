"""The routes that answer queries: at once, in pages, or as a background export."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Annotated
from urllib.parse import quote, urlencode

import msgspec
import orjson
from chalice.app import Response

from chalicelib.core.errors import BadRequest, TooSlow
from chalicelib.core.names import DEFAULT_COLLECTION, fold
from chalicelib.flows.query import exports
from chalicelib.flows.query.access import Query, spelled_collection
from chalicelib.flows.query.answer_files import filename
from chalicelib.flows.query.answers import Answer, inputs_of, prepare
from chalicelib.flows.query.exports import Export, describe_export, find_export, request_export
from chalicelib.flows.query.paging import DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE, prepare_page, read_page
from chalicelib.flows.query.past import MOST_CHANGED, NeedsExport
from chalicelib.flows.query.tags import is_among, tag_of
from chalicelib.handlers.accept import preferred
from chalicelib.handlers.bodies import Count, Json, NextPage
from chalicelib.handlers.credentials import LINK_PARAMETER, link_secret
from chalicelib.handlers.routing import BOUND, Call, Sends, route
from chalicelib.handlers.sizes import any_size, room_for
from chalicelib.output.formats import FORMATS, Format, format_named
from chalicelib.sql.compiler import statement_of

_LONGEST_LINK = 7000
_BY_MEDIA_TYPE = {format.content_type.partition(";")[0]: format for format in FORMATS.values()}
_ANY_FORMAT = Sends(list[Json], list(_BY_MEDIA_TYPE), redirects=True, headers=NextPage)
_CSV = Sends(media_types=["text/csv"], redirects=True, headers=NextPage)


@route("/records/{collection}", ["GET", "POST"], takes="query search format unwind record_ids as_of page_size cursor")
def records(call: Call, collection: str) -> Annotated[Response, _ANY_FORMAT]:
    """The records that answer a query."""
    accepted = _BY_MEDIA_TYPE[preferred(call.request.headers.get("accept", ""), _BY_MEDIA_TYPE)]
    return _records(call, collection, format_named(call.text("format") or accepted.name))


@route("/records/{collection}/csv", takes="query search unwind record_ids as_of page_size cursor")
def records_as_csv(call: Call, collection: str) -> Annotated[Response, _CSV]:
    """The records that answer a query, as CSV: for generated clients that know one media type an operation."""
    return _records(call, collection, FORMATS["csv"])


@route("/records/{collection}/count", ["GET", "POST"], takes="query search unwind as_of")
def count_records(call: Call, collection: str) -> Count:
    """How many rows answer a query."""
    try:
        answer = _unpaged(call, _query(call, collection))
        count = answer.count(call.deadline)
    except (NeedsExport, TooSlow) as error:
        error.hint = "Send SELECT COUNT(*) FROM (your SELECT) to POST /exports, or use `feeddock query --count`."
        raise
    call.headers |= _warning(answer)
    return Count(count)


def _unpaged(call: Call, query: Query) -> Answer:
    return prepare(call.services, query, inputs_of(call.services, query, call.deadline, most_changed=MOST_CHANGED))


def _warning(answer: Answer) -> dict[str, str]:
    return {"X-Warning": warning} if (warning := answer.warning()) else {}


def _records(call: Call, collection: str, format: Format) -> Response:
    query = _query(call, collection)
    size, cursor = call.whole_number("page_size", MAX_PAGE_SIZE), call.text("cursor")
    paged = None
    if not (size or cursor):
        answer = _unpaged(call, query)
    elif format.lines is None:
        raise BadRequest("A workbook cannot be paged.", "Leave out page_size, or ask for another format.")
    else:
        paged = prepare_page(call.services, query, cursor, call.deadline)
        answer = paged.answer
    tag = tag_of(answer, query, (format.name, size, cursor))
    if tag and is_among(tag, call.request.headers.get("if-none-match", "")):
        return Response(b"", {"ETag": tag}, 304)
    onward = {}
    if paged and format.lines:
        page = read_page(paged, format.lines, size or DEFAULT_PAGE_SIZE, room_for(call, format), call.deadline)
        chunks: Iterable[bytes] = page.chunks
        if page.cursor:
            onward = msgspec.to_builtins(NextPage(f'<{_link(call, collection, page.cursor)}>; rel="next"', page.cursor))
        tag = None if page.expires else tag
    else:
        chunks = format.write(answer.plan.fields, answer.batches(format.reading_time(call.deadline)))
    response = any_size(call, filename(collection, format), format, chunks, **onward)
    call.headers |= _warning(answer) or ({"ETag": tag} if tag and response.status_code == 200 else {})
    return response


@route("/exports", ["POST"], takes="collection query search format unwind record_ids as_of", status=202)
def start_export(call: Call) -> Export:
    """Start an export."""
    collection = call.text("collection") or _source(call)
    call.require(collection, views=True)
    format = format_named(call.text("format") or "json")
    export = request_export(call.services, call.key, _query(call, collection), format)
    call.headers["Location"] = f"{_root(call)}/exports/{export.id}"
    return describe_export(call.services, export)


@route("/exports/{id}")
def export(call: Call, id: str) -> Export:
    """An export's state and, once it is done, its link."""
    found = find_export(call.services, call.key, id)
    call.require(found.collection, views=True)
    return describe_export(call.services, found)


@route("/exports/{id}", ["DELETE"])
def cancel_export(call: Call, id: str) -> Export:
    """Cancel an export that is under way."""
    return describe_export(call.services, exports.cancel_export(call.services, call.key, id))


def _source(call: Call) -> str:
    named = statement_of(call.text("query"), DEFAULT_COLLECTION, _bound(call)).named
    return spelled_collection(call.services, str(named[0].rows)) if named else DEFAULT_COLLECTION


def _query(call: Call, collection: str) -> Query:
    given = call.parameters.get("unwind") or []
    paths = given if isinstance(given, list) else [given]
    if not all(isinstance(path, str) for path in paths):
        raise BadRequest('Give "unwind" as a path or a list of paths.')
    query = Query(
        collection,
        call.text("query"),
        tuple(filter(None, paths)),
        _bound(call),
        call.key,
        search=call.text("search"),
        record_ids=call.flag("record_ids"),
        as_of=_as_of(call),
    )
    statement = query.statement
    only = statement.named[0] if len(statement.named) == 1 else None
    if (
        only
        and only.rows in (one.rows for one in statement.select.sources)
        and fold(str(only.rows)) != fold(collection)
    ):
        raise only.error(f'FROM must name "{collection}" here', "FROM can be left out.")
    return query


def _as_of(call: Call) -> str:
    given = call.parameters.get("as_of")
    return str(given) if type(given) is int else call.text("as_of")


def _bound(call: Call) -> Json:
    """The values of the query's parameters. In a URL, `params` is JSON text, which keeps their types."""
    given = call.parameters.get("params") or {}
    with suppress(orjson.JSONDecodeError):
        given = orjson.loads(given) if isinstance(given, str) else given
    if not isinstance(given, dict):
        raise BadRequest('Give "params" as a JSON object.', "In a URL, you can also write param.name=value.")
    return given | {name.removeprefix(BOUND): one for name, one in call.parameters.items() if name.startswith(BOUND)}


def _link(call: Call, collection: str, cursor: str) -> str:
    """The next page by GET. A query too long for a URL is left out: its caller posts it again to this link."""
    address = _root(call) + call.request.path.format(collection=quote(collection))
    onward = {"cursor": cursor, LINK_PARAMETER: link_secret(call.request) if call.key.link else ""}
    plain = {name: value for name, value in call.parameters.items() if not name.startswith(BOUND)}
    bound = _bound(call)
    link = _with_query(address, plain | {"params": bound and orjson.dumps(bound).decode()} | onward)
    return link if len(link) <= _LONGEST_LINK else _with_query(address, onward)


def _with_query(address: str, parameters: Json) -> str:
    given = {name: value for name, value in parameters.items() if value}
    return f"{address}?{urlencode(given, doseq=True, quote_via=quote)}"


def _root(call: Call) -> str:
    """The API's own address, with the stage or base path that API Gateway put before the route."""
    request = call.request
    route_depth = request.path.count("/")
    base = str(request.context.get("path") or "").rstrip("/").rsplit("/", route_depth)[0]
    host = request.headers.get("host")
    return f"{request.headers.get('x-forwarded-proto', 'http')}://{host}{base}" if host else base
