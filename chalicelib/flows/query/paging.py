"""An answer in pages. No query stays open between them: a cursor holds the last row's sort keys, and 'now'."""

import base64
import hashlib
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

import bson
from bson.codec_options import CodecOptions, DatetimeConversion
from bson.errors import BSONError

from chalicelib.core.catalog import Catalog
from chalicelib.core.deadline import Deadline
from chalicelib.core.errors import BadRequest
from chalicelib.core.model import Record
from chalicelib.core.values import kind_of
from chalicelib.flows.query.access import Query
from chalicelib.flows.query.answers import Answer, inputs_of, prepare
from chalicelib.flows.query.past import MOST_CHANGED
from chalicelib.flows.services import Services
from chalicelib.output.formats import Lines
from chalicelib.sql.plan import Place
from chalicelib.store.mongo.answers.exports import keep_cursor, kept_cursor
from chalicelib.store.mongo.cache import DatabaseCache
from chalicelib.store.mongo.database import Document

MAX_PAGE_SIZE = 10_000
DEFAULT_PAGE_SIZE = 1000

_LONGEST_CURSOR = 1000
_KEPT = "."
_SCAN_SECONDS = 600
_CURSOR_OPTIONS: CodecOptions[Document] = CodecOptions(datetime_conversion=DatetimeConversion.DATETIME_AUTO)
_scanned: DatabaseCache[Catalog] = DatabaseCache()


@dataclass(frozen=True)
class Room:
    """How much a response can carry, and how much of that some bytes take."""

    size: int
    cost: Callable[[bytes], int]


@dataclass(frozen=True)
class Page:
    chunks: list[bytes]
    cursor: str | None
    """None on the last page."""

    @property
    def expires(self) -> bool:
        """Whether its cursor works only for a while."""
        return bool(self.cursor and self.cursor.startswith(_KEPT))


class Paged(NamedTuple):
    """An answer, and how far its earlier pages have come."""

    query: Query
    answer: Answer
    after: Place | None


def prepare_page(services: Services, query: Query, cursor: str, deadline: Deadline) -> Paged:
    saved = _opened(services, cursor) if cursor else None
    query = replace(query, now=saved["t"]) if saved else query
    inputs = inputs_of(
        services, query, deadline, lambda name: _scan(services, name, bool(cursor), deadline), MOST_CHANGED
    )
    answer = prepare(services, query, inputs)
    if saved and answer.hides and not cursor.startswith(_KEPT):
        raise _foreign_cursor()
    return Paged(query, answer, _place_of(saved, query, answer) if saved else None)


def read_page(paged: Paged, lines: Lines, size: int, room: Room, deadline: Deadline) -> Page:
    """Up to `size` rows: fewer if they would not fit, but at least one."""
    query, answer, after = paged
    fields = answer.plan.fields
    chunks = [lines.head(fields)]
    free = room.size - room.cost(chunks[0])
    count, more = 0, False
    with closing(answer.batches(deadline, answer.plan.resumable(after, size + 1))) as batches:
        for rows in batches:
            keys = answer.plan.take_keys(rows)
            taken, chunk = _fitting(rows[: size - count], lambda some: lines.rows(fields, some), room, free, not count)
            if taken:
                chunks += [lines.between * bool(count), chunk]
                free -= room.cost(chunk) + len(lines.between)
                count += taken
                after = Place((after.rows if after else 0) + taken, keys[taken - 1])
            if more := taken < len(rows):
                break
    return Page([*chunks, lines.tail], _cursor_of(after, query, answer) if more and after else None)


def _cursor_of(place: Place, query: Query, answer: Answer) -> str:
    packed = bson.encode({"q": _fingerprint(query, answer), "n": place.rows, "k": place.keys, "t": query.now})
    cursor = base64.urlsafe_b64encode(packed).decode().rstrip("=")
    # A view's sort keys may be of fields that it leaves out, so they must be neither read nor made up.
    return (
        cursor
        if len(cursor) <= _LONGEST_CURSOR and not answer.hides
        else _KEPT + keep_cursor(answer.table.database, cursor)
    )


def _fitting(
    rows: list[Record], encode: Callable[[list[Record]], bytes], room: Room, free: int, first: bool
) -> tuple[int, bytes]:
    while rows:
        chunk = encode(rows)
        if room.cost(chunk) <= free or (first and len(rows) == 1):
            return len(rows), chunk
        rows = rows[: len(rows) // 2]
    return 0, b""


def _opened(services: Services, cursor: str) -> Document:
    if cursor.startswith(_KEPT):
        cursor = kept_cursor(services.database, cursor.removeprefix(_KEPT))
    with suppress(BSONError, ValueError, OverflowError):
        saved = bson.decode(base64.urlsafe_b64decode(cursor + "=="), _CURSOR_OPTIONS)
        if isinstance(saved.get("t"), datetime):
            return saved
    raise _foreign_cursor()


def _place_of(saved: Document, query: Query, answer: Answer) -> Place:
    with suppress(ValueError, KeyError, TypeError, OverflowError):
        values = list(zip(answer.plan.keys, saved["k"], strict=True))
        fits = all(_kind(value) == key.type for key, value in values if key.plain and value is not None)
        if fits and saved["q"] == _fingerprint(query, answer) and kind_of(saved["n"]) == "number" and saved["n"] >= 0:
            return Place(int(saved["n"]), [value for _, value in values])
    raise _foreign_cursor()


def _foreign_cursor() -> BadRequest:
    hint = "Send it unchanged with the same other parameters. If a type, view or index has changed, start again."
    return BadRequest("This cursor does not belong to this query.", hint)


def _kind(value: object) -> str:
    return "number" if isinstance(value, bson.Decimal128) else kind_of(value)


def _fingerprint(query: Query, answer: Answer) -> bytes:
    asked: tuple[object, ...] = (
        query.collection,
        query.sql.strip(),
        query.unwind,
        sorted(query.parameters.items()),
        query.search,
    )
    asked += (query.as_of,) if query.as_of else ()
    # The order of a join's rows depends on the indexes that it can use.
    indexes = [sorted(stored.indexed) for stored in answer.inputs.collections.values()]
    meaning = (asked, answer.inputs.views, indexes, [key.type for key in answer.plan.keys])
    return hashlib.sha256(repr(meaning).encode()).digest()[:8]


def _scan(services: Services, collection: str, continuing: bool, deadline: Deadline) -> Catalog:
    """The pages that follow a first one share its scan of a collection that feeddock did not load."""
    from chalicelib.store.mongo.contents.scan import scan_catalog

    catalog = _scanned.get(services.database, collection) if continuing else None
    if catalog is None:
        catalog = scan_catalog(services.database, collection, deadline)
        _scanned.put(services.database, collection, catalog, _SCAN_SECONDS)
    return catalog
