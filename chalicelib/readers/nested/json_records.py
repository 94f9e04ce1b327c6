"""JSON and JSON Lines, split into records as they stream by."""

from collections.abc import Iterator
from itertools import chain
from typing import Any, BinaryIO

from chalicelib.core.config import Feed
from chalicelib.core.errors import BadFile
from chalicelib.core.model import Issue
from chalicelib.core.names import fold
from chalicelib.readers.assemble.chunks import too_large
from chalicelib.readers.assemble.read_notes import ReadNotes
from chalicelib.readers.naming import FieldSettings
from chalicelib.readers.nested.documents import ParsedRecord
from chalicelib.readers.nested.json_stream import JsonCursor, JsonItem, TooLarge
from chalicelib.readers.nested.path_nodes import too_deep
from chalicelib.readers.text import open_text

_NAMED = 20


def json_records(source: BinaryIO, encoding: str, feed: Feed, notes: ReadNotes) -> Iterator[ParsedRecord]:
    """The objects of an array, of a run of lines, or of the array that one outer object wraps."""
    with open_text(source, encoding) as text:
        cursor = JsonCursor(text)
        try:
            for number, value, size in _items(cursor, feed, notes):
                if type(value) is dict:
                    yield number, value, size
                else:
                    notes.count_rows(1)
                    notes.reject(Issue("The record is not a JSON object", row=number, kind="row"))
        except TooLarge:
            raise too_large(f"the value at line {cursor.line}") from None
        except RecursionError:
            raise too_deep() from None


def _items(cursor: JsonCursor, feed: Feed, notes: ReadNotes) -> Iterator[JsonItem]:
    outer = _OuterObject(cursor, feed)
    if cursor.peek() == "[":
        items = cursor.elements()
        if (first := next(items, None)) and type(first[1]) is not dict:
            raise BadFile(
                "it is a JSON array, but not of objects.", 'Each record must be like {"ID": 1, "Title": "…"}.'
            )
        yield from chain([first], items) if first else ()
    elif outer.is_next(notes):
        yield from outer.records(notes)
    else:
        while cursor.peek():
            yield cursor.line, *cursor.value()
    if cursor.peek():
        raise cursor.malformed("Extra data")


class _OuterObject:
    """An outer object, such as {"count": 2, "titles": [...]}, that is no record itself."""

    def __init__(self, cursor: JsonCursor, feed: Feed) -> None:
        self._cursor, self._record = cursor, fold(feed.record) if feed.record else None
        self._settings = FieldSettings(feed)
        self._loaded: str | None = None
        self._left_out: list[str] = []
        self._saw_empty = False

    def is_next(self, notes: ReadNotes) -> bool:
        try:
            outer, alone = self._cursor.preview()
        except TooLarge:
            return True
        arrays = [name for name, array in _arrays(outer) if self._holds_records(name, array[:1])] if alone else []
        if self._record or not self._has_id(outer):
            return bool(arrays) or (alone and any(not array for _, array in _arrays(outer)) and not self._has_id(outer))
        if arrays:
            message = (
                f'The file is read as one record. If its records are in "{arrays[0]}", set record = "{arrays[0]}".'
            )
            notes.issues.append(Issue(message, row=1, kind="header"))
        return False

    def records(self, notes: ReadNotes) -> Iterator[JsonItem]:
        yield from self._inside()
        for name in self._left_out:
            notes.issues.append(
                Issue(f'The objects in "{name}" are not loaded. To load them, set record = "{name}".', kind="file")
            )
        if self._loaded is None and not self._saw_empty:
            raise TooLarge

    def _inside(self) -> Iterator[JsonItem]:
        for name in self._cursor.names():
            if self._cursor.peek() == "{":
                yield from self._inside()
            elif self._cursor.peek() == "[":
                yield from self._array(name)
            else:
                self._cursor.value()

    def _array(self, name: str) -> Iterator[JsonItem]:
        items = self._cursor.elements()
        first = next(items, None)
        self._saw_empty |= first is None
        if first and self._holds_records(name, [first[1]]):
            if self._loaded is not None:
                message = f'both "{self._loaded}" and "{name}" hold records.'
                raise BadFile(message, f'Set record = "{self._loaded}", or the other, for the feed.')
            self._loaded = name
            yield from chain([first], items)
        elif first and type(first[1]) is dict and not self._record and len(self._left_out) < _NAMED:
            self._left_out.append(name[:80])
        for _ in items:
            pass

    def _holds_records(self, name: str, first: list[Any]) -> bool:
        return fold(name) == self._record if self._record else any(map(self._has_id, first))

    def _has_id(self, value: Any) -> bool:
        names = [fold(self._settings.renamed(name)) for name in value] if type(value) is dict else []
        return any(f"{self._settings.ids[0]}.".startswith((f"{name}.", f"{name}/")) for name in names)


def _arrays(value: Any) -> Iterator[tuple[str, list[Any]]]:
    for name, inner in value.items() if type(value) is dict else ():
        yield from [(name, inner)] if type(inner) is list else _arrays(inner)
