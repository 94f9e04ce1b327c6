"""/openapi.json: the registered routes, with what each takes and gives."""

import re
from collections.abc import Iterable
from types import UnionType
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import msgspec

from chalicelib.flows.query.paging import MAX_PAGE_SIZE
from chalicelib.flows.review.lookup import STATUSES
from chalicelib.handlers.bodies import Error, Json, Link
from chalicelib.handlers.routes.operations import DEFAULT_LISTED, MOST_LISTED
from chalicelib.handlers.routing import Route, Sends
from chalicelib.output.formats import FORMATS

_JSON = "application/json"
_TEXT: Json = {"type": "string"}
_COUNT: Json = {"type": "integer"}
_FLAG: Json = {"type": "boolean"}

_PARAMETERS: Json = {
    "query": {**_TEXT, "description": "A SELECT, or just a condition. Without it, every record."},
    "search": {**_TEXT, "description": "Only records that have all of these words, whatever their case and accents."},
    "record_ids": {**_FLAG, "description": "Add the column _record: the ID of the one record that a row comes from."},
    "format": {**_TEXT, "enum": list(FORMATS), "description": "Without it, what Accept asks for, or JSON."},
    "unwind": {"type": "array", "items": _TEXT, "description": "Paths of arrays to give one row an element."},
    "page_size": {**_COUNT, "minimum": 1, "maximum": MAX_PAGE_SIZE, "description": "The Link header then leads on."},
    "cursor": {**_TEXT, "description": "From the X-Next-Cursor header of the page before."},
    "as_of": {**_TEXT, "description": "A delivery's id or an ISO time: the answer as it was then."},
    "id": {**_TEXT, "description": "The record's ID as the partner wrote it."},
    "file": {**_TEXT, "description": "The file's name."},
    "status": {**_TEXT, "enum": STATUSES},
    "before": {**_TEXT, "description": "Only deliveries older than the one with this id."},
    "since": {**_TEXT, "default": "30d", "description": "A duration, or an ISO date or time in UTC."},
    "limit": {**_COUNT, "minimum": 1, "maximum": MOST_LISTED, "default": DEFAULT_LISTED},
    "link": {**_FLAG, "description": "Answer with {url}, and not the file or a redirect."},
    "preview": {**_FLAG, "description": "Change nothing, and answer with a preview to poll."},
    "based_on": {**_TEXT, "description": "The id or digest of a preview. If the outcome has changed, nothing is done."},
    "set": {"type": "object", "description": "Values by field. Null or empty text pins no value."},
    "unset": {"type": "array", "items": _TEXT, "description": "Fields; with none, all corrections of the record."},
}
"""Any other parameter is plain text."""

_TEXTS: Json = {"type": "array", "items": _TEXT}
_BY_COLUMN: Json = {"type": "object", "additionalProperties": _TEXT}
_OF_UPLOADS: Json = {
    "id": {"anyOf": [_TEXT, _TEXTS], "description": "The column or columns that identify the file's records."},
    "sheets": {"anyOf": [_TEXT, _TEXTS]},
    "header_row": {**_COUNT, "minimum": 1},
    "rename": {**_BY_COLUMN, "description": "The field that each of these columns is loaded as."},
    "types": {**_BY_COLUMN, "description": "text, number, boolean, date or date:FORMAT, by column."},
}
"""An upload's settings, which mean what a feed's keys do."""

_BOUND: Json = {"params": {"type": "object", "description": "The value of each :name in the query."}}
"""For bodies only, since generated clients spread an object over a URL in ways of their own."""

_NEEDS = {False: "Needs an admin key.", True: "Needs an admin key, or a partner's key for the feed."}

_SECURITY: Json = {
    "key": {"type": "apiKey", "in": "header", "name": "X-Api-Key"},
    "bearer": {"type": "http", "scheme": "bearer"},
    "basic": {"type": "http", "scheme": "basic", "description": "The key is the password."},
}


def describe(routes: Iterable[Route]) -> Json:
    paths: dict[str, Json] = {}
    schemas: Json = {}
    for route in routes:
        for method in route.methods:
            operation = {**_request(route, method), "responses": _responses(route, schemas)}
            paths.setdefault(route.path, {})[method.lower()] = operation
    return {
        "openapi": "3.1.0",
        "info": {"title": "feeddock", "version": "1"},
        "servers": [{"url": "."}],
        "paths": paths,
        "components": {"schemas": schemas, "securitySchemes": _SECURITY},
    }


def _request(route: Route, method: str) -> Json:
    known = _PARAMETERS | (_OF_UPLOADS if route.path.startswith("/uploads") else {})
    taken = {name: known.get(name, _TEXT) for name in route.takes}
    in_path = re.findall(r"{(\w+)}", route.path)
    parameters = [{"name": name, "in": "path", "required": True, "schema": _TEXT} for name in in_path]
    body = {}
    if method in ("GET", "DELETE"):
        parameters += [{"name": n, "in": "query", "required": n in route.needs, "schema": s} for n, s in taken.items()]
    else:
        taken |= _BOUND if "query" in taken else {}
        schema = {"type": "object", "properties": taken, "required": list(route.needs)}
        body = {"requestBody": {"content": {_JSON: {"schema": schema}}}}
    return {
        "operationId": route.view.__name__ + ("" if method == route.methods[0] else f"_by_{method.lower()}"),
        "summary": route.view.__doc__,
        "description": _NEEDS[route.partner] if route.admin else "",
        "security": [] if route.public else [{scheme: []} for scheme in _SECURITY],
        "parameters": parameters,
        **body,
    }


def _responses(route: Route, schemas: Json) -> Json:
    returned = get_type_hints(route.view, include_extras=True)["return"]
    sends: Sends = get_args(returned)[1] if get_origin(returned) is Annotated else Sends(returned)
    content = {kind: {"schema": _TEXT} for kind in sends.media_types}
    json_types = [sends.json] if _JSON in content else []
    if "link" in route.takes:
        json_types.append(Link)
    if json_types:
        content |= _as_json(json_types, schemas)
    answer: Json = {"description": "The answer.", "content": content}
    if sends.headers:
        header = {"description": sends.headers.__doc__, "schema": _TEXT}
        answer["headers"] = {field.encode_name: header for field in msgspec.structs.fields(sends.headers)}
    responses = {str(route.status): answer}
    if sends.redirects:
        responses["303"] = {"description": "The answer is a file at Location.", "content": _as_json([Link], schemas)}
    return {**responses, "default": {"description": "An error.", "content": _as_json([Error], schemas)}}


def _as_json(types: list[Any], schemas: Json) -> Json:
    """JSON of any of these types. The Structs in them are added to `schemas`."""
    # msgspec describes a union of Structs only if they have tags.
    members = [member for one in types for member in (get_args(one) if isinstance(one, UnionType) else [one])]
    choices, named = msgspec.json.schema_components(members, ref_template="#/components/schemas/{name}")
    schemas.update(named)
    return {_JSON: {"schema": choices[0] if len(choices) == 1 else {"anyOf": list(choices)}}}
