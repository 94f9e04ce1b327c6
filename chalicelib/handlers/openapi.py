"""/openapi.json: the registered routes, with what each takes and gives."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from chalicelib.flows.query.paging import MAX_PAGE_SIZE
from chalicelib.flows.review.lookup import STATUSES
from chalicelib.handlers.operations import DEFAULT_DELIVERIES, MOST_DELIVERIES
from chalicelib.handlers.routing import Route
from chalicelib.output.formats import FORMATS

Json = dict[str, Any]

_TEXT: Json = {"type": "string"}
_COUNT: Json = {"type": "integer"}
_FLAG: Json = {"type": "boolean"}
_MAYBE_TEXT: Json = {"type": ["string", "null"]}


def _object(**properties: Json) -> Json:
    return {"type": "object", "properties": properties}


def _list(items: Json) -> Json:
    return {"type": "array", "items": items}


def _named(name: str) -> Json:
    return {"$ref": f"#/components/schemas/{name}"}


def _each(names: str, schema: Json) -> Json:
    return dict.fromkeys(names.split(), schema)


_PARAMETERS: Json = {
    "query": {**_TEXT, "description": "A SELECT, or just a condition. Without it, every record."},
    "format": {"enum": list(FORMATS), "default": "json"},
    "unwind": {**_list(_TEXT), "description": "Paths of arrays to give one row an element."},
    "page_size": {**_COUNT, "minimum": 1, "maximum": MAX_PAGE_SIZE, "description": "The Link header then leads on."},
    "cursor": {**_TEXT, "description": "From the X-Next-Cursor header of the page before."},
    "collection": _TEXT,
    "id": {**_TEXT, "description": "The record's ID as the partner wrote it."},
    "feed": _TEXT,
    "file": {**_TEXT, "description": "The file's name."},
    "status": {"enum": STATUSES},
    "before": {**_TEXT, "description": "Only deliveries older than the one with this id."},
    "limit": {**_COUNT, "minimum": 1, "maximum": MOST_DELIVERIES, "default": DEFAULT_DELIVERIES},
    "link": {**_FLAG, "description": "Answer with {url}, and not the file or a redirect."},
    "preview": {**_FLAG, "description": "Change nothing, and answer with a preview to poll."},
}

_SCHEMAS: Json = {
    "Error": _object(error=_object(code=_TEXT, message=_TEXT, hint=_MAYBE_TEXT, position=_COUNT)),
    "Link": _object(url=_TEXT),
    "Receipt": _object(
        **_each("id error pending received finished retry_of", _MAYBE_TEXT),
        **_each("feed collection file status", _TEXT),
        **_each("read inserted updated unchanged skipped rejected overwritten issue_count", _COUNT),
        new_fields=_list(_TEXT),
        issues=_list(_object(**_each("sheet column", _MAYBE_TEXT), row={"type": ["integer", "null"]}, message=_TEXT)),
        changes=_list(_object(field=_TEXT, records=_COUNT, of=_COUNT, summary=_TEXT, examples=_list(_object()))),
        sheets=_list(_object()),
        approved=_FLAG,
        undone={"type": ["object", "null"]},
    ),
    "Preview": _object(
        **_each("id action collection", _TEXT),
        status={"enum": ["waiting", "running", "done", "failed"]},
        error=_MAYBE_TEXT,
        result={"oneOf": [_named("Receipt"), {"type": "null"}]},
    ),
    "Export": _object(**_each("id status collection format", _TEXT), rows=_COUNT, url=_MAYBE_TEXT),
}


class _Shape(NamedTuple):
    gives: Json
    needs: str = ""
    status: int = 200
    types: tuple[str, ...] = ("application/json",)
    redirects: bool = False


_ACTION = _Shape({"anyOf": [_named("Receipt"), _named("Preview")]}, status=202)
_SHAPES = {
    "/": _Shape(_TEXT, types=("text/html",)),
    "/health": _Shape(_object(status=_TEXT)),
    "/openapi.json": _Shape(_object()),
    "/me": _Shape(_object(name=_TEXT, admin=_FLAG, collections=_list(_TEXT))),
    "/records/{collection}": _Shape(
        _list(_object()),
        types=tuple(one.content_type.partition(";")[0] for one in FORMATS.values()),
        redirects=True,
    ),
    "/exports": _Shape(_named("Export"), status=202),
    "/exports/{id}": _Shape(_named("Export")),
    "/fields/{collection}": _Shape(_list(_object(name=_TEXT, path=_list(_TEXT), type=_TEXT, array=_FLAG, id_part={}))),
    "/record/{collection}": _Shape(_object(), needs="id", redirects=True),
    "/history/{collection}": _Shape(
        _list(_object(**_each("time action field delivery feed file", _TEXT), old={}, new={}, sheet={}, row={})),
        needs="id",
        redirects=True,
    ),
    "/feeds": _Shape(_list(_object(**_each("name collection state", _TEXT), **_each("last_check error", _MAYBE_TEXT)))),
    "/deliveries": _Shape(_list(_named("Receipt"))),
    "/deliveries/{id}": _Shape(_named("Receipt")),
    "/deliveries/{id}/issues": _Shape(_TEXT, types=("text/csv",), redirects=True),
    "/deliveries/{id}/file": _Shape(_named("Link"), redirects=True),
    **{f"/deliveries/{{id}}/{action}": _ACTION for action in ("undo", "approve", "reject", "retry")},
    "/previews/{id}": _Shape(_named("Preview")),
    "/uploads": _Shape(_object(**_each("id feed file url", _TEXT)), needs="file", status=201),
    "/uploads/{id}/confirm": _ACTION,
}


def describe(routes: Iterable[Route]) -> Json:
    paths: dict[str, Json] = {}
    for one in routes:
        paths.setdefault(one.path, {}).update({method.lower(): _operation(one, method) for method in one.methods})
    return {
        "openapi": "3.1.0",
        "info": {"title": "feeddock", "version": "1"},
        "servers": [{"url": "."}],
        "paths": paths,
        "components": {
            "schemas": _SCHEMAS,
            "securitySchemes": {"key": {"type": "apiKey", "in": "header", "name": "X-Api-Key"}},
        },
    }


def _operation(route: Route, method: str) -> Json:
    shape = _SHAPES[route.path]
    taken = {name: _PARAMETERS[name] for name in route.takes}
    in_path = re.findall(r"{(\w+)}", route.path)
    parameters = [{"name": name, "in": "path", "required": True, "schema": _TEXT} for name in in_path]
    body = {}
    if method == "GET":
        parameters += [{"name": n, "in": "query", "required": n == shape.needs, "schema": s} for n, s in taken.items()]
    else:
        body = {"requestBody": {"content": _as_json({**_object(**taken), "required": shape.needs.split()})}}
    content = {kind: {"schema": shape.gives if kind == "application/json" else _TEXT} for kind in shape.types}
    responses = {str(shape.status): {"description": "The answer.", "content": content}}
    if shape.redirects:
        responses["303"] = {"description": "The answer is a file at Location.", "content": _as_json(_named("Link"))}
    responses["default"] = {"description": "An error.", "content": _as_json(_named("Error"))}
    return {
        "summary": route.view.__doc__,
        "description": "Needs an admin key." if route.admin else "",
        "security": [] if route.public else [{"key": []}],
        "parameters": parameters,
        **body,
        "responses": responses,
    }


def _as_json(schema: Json) -> Json:
    return {"application/json": {"schema": schema}}
