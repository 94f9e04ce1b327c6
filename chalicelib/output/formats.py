"""The formats of an answer. Each takes batches of shaped rows, none of them empty, and gives bytes."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import orjson

from chalicelib.core.catalog import Fields
from chalicelib.core.deadline import Deadline
from chalicelib.core.errors import BadRequest
from chalicelib.core.model import Record
from chalicelib.output.delimited import csv_head, csv_rows
from chalicelib.output.spelling import to_json


@dataclass(frozen=True)
class Lines:
    """A format whose rows can be written in several goes, and the pieces put end to end."""

    head: Callable[[Fields], bytes]
    rows: Callable[[Fields, list[Record]], bytes]
    between: bytes = b""
    tail: bytes = b""

    def body(self, fields: Fields, batches: Iterable[list[Record]], first: bool = True) -> Iterator[bytes]:
        for rows in batches:
            yield self.rows(fields, rows) if first else self.between + self.rows(fields, rows)
            first = False


@dataclass(frozen=True)
class Format:
    name: str
    content_type: str
    lines: Lines | None
    """None for a workbook, which is built in one go."""

    def reading_time(self, deadline: Deadline) -> Deadline:
        """By when the rows must be read. A workbook is packed only after its last."""
        return deadline if self.lines else Deadline.after(deadline.left * 0.7)

    def write(self, fields: Fields, batches: Iterable[list[Record]]) -> Iterator[bytes]:
        if self.lines is None:
            from chalicelib.output.workbook import workbook

            yield from workbook(fields, batches)
            return
        body = self.lines.body(fields, batches)
        # Nothing is given before the database has answered, so a query that fails at once leaves no output.
        yield self.lines.head(fields) + next(body, b"")
        yield from body
        yield self.lines.tail


def format_named(name: str) -> Format:
    if name.lower() not in FORMATS:
        raise BadRequest(f'There is no format "{name}".', f"The formats are {', '.join(FORMATS)}.")
    return FORMATS[name.lower()]


def _objects(fields: Fields, rows: list[Record]) -> list[Record]:
    """Every row with every field, in one order."""
    blank: Record = dict.fromkeys(fields)
    names = [field.name for field in fields.values()]
    full = [blank | row for row in rows]
    # A row is longer if a field has arrived since the answer began.
    if names == list(fields) and max(map(len, full)) == len(names):
        return full
    return [dict(zip(names, row.values(), strict=False)) for row in full]


def _json_rows(fields: Fields, rows: list[Record]) -> bytes:
    return to_json(_objects(fields, rows))[1:-1]


def _json_lines(fields: Fields, rows: list[Record]) -> bytes:
    # Growing one buffer frees each line at once; orjson gives every result kilobytes of room.
    lines = bytearray()
    for row in _objects(fields, rows):
        lines += to_json(row, orjson.OPT_APPEND_NEWLINE)
    return bytes(lines)


FORMATS = {
    one.name: one
    for one in (
        Format("json", "application/json", Lines(lambda _: b"[", _json_rows, b",", b"]\n")),
        Format("jsonl", "application/x-ndjson", Lines(lambda _: b"", _json_lines)),
        Format("csv", "text/csv; charset=utf-8", Lines(csv_head, csv_rows)),
        Format("xlsx", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", None),
    )
}
