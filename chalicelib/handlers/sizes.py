"""Answers of any size through a Lambda that can return 6 MB."""

from collections.abc import Iterable
from itertools import chain
from json.encoder import encode_basestring_ascii
from typing import Any

import msgspec
from chalice.app import Response

from chalicelib.flows.query.answer_files import store_answer
from chalicelib.flows.query.paging import Room
from chalicelib.handlers.bodies import Link
from chalicelib.handlers.routing import Call
from chalicelib.output.formats import Format, format_named
from chalicelib.store.bucket.objects import attachment

INLINE_BYTES = 5_900_000
"""What a body may take of Lambda's 6 MB, as it stands in the JSON that carries the response."""


def room_for(call: Call, format: Format) -> Room:
    return Room(INLINE_BYTES, _as_base64 if call.accepts_gzip or not format.lines else _as_json_text)


def any_size(call: Call, name: str, format: Format, chunks: Iterable[bytes], **headers: Any) -> Response:
    """The answer itself if it fits, else the way to its file. Either is sent only once the answer is complete."""
    room, rest = room_for(call, format), iter(chunks)
    kept, used = [], 0
    for chunk in rest:
        kept.append(chunk)
        used += room.cost(chunk)
        if used > room.size + len(kept) or call.flag("link"):
            return redirect(call, store_answer(call.services, name, format, chain(kept, rest)), **headers)
    headers["Content-Type"] = format.content_type
    if format.name in ("csv", "xlsx"):
        headers["Content-Disposition"] = attachment(name)
    return call.compressed(b"".join(kept), headers) if format.lines else Response(b"".join(kept), headers)


def json_of_any_size(call: Call, name: str, value: object) -> Response:
    return any_size(call, name, format_named("json"), [msgspec.json.encode(value)])


def redirect(call: Call, url: str, **headers: Any) -> Response:
    """A page cannot read where a redirect leads, so with `link` the address is the answer."""
    return call.json(Link(url)) if call.flag("link") else call.json(Link(url), 303, Location=url, **headers)


def _as_base64(chunk: bytes) -> int:
    return len(chunk) * 4 // 3


def _as_json_text(chunk: bytes) -> int:
    return len(encode_basestring_ascii(chunk.decode())) - 2
