"""Nested rows as linked CSV files: one for the rows, and one for each path that repeats."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from chalicelib.core.catalog import Field, Fields
from chalicelib.core.model import Record
from chalicelib.core.names import fold
from chalicelib.output.delimited import csv_head, csv_rows

ROW = "_row"

_NOT_IN_FILE_NAMES = re.compile(r"[^\w .@#-]|(?<=\.)\.|^[. -]")
_NAME_BYTES = 230

_Steps = tuple[str, ...]


@dataclass
class _Table:
    file: str
    keys: list[str]
    """The headers of the columns that lead to its parents, and of its own place."""
    columns: list[tuple[str, _Steps, bool]] = field(default_factory=list)
    """Each header, the way from an element to its value, and whether an object there has columns of its own."""
    below: list[tuple[_Steps, "_Table"]] = field(default_factory=list)
    rows: list[Record] = field(default_factory=list)

    @property
    def fields(self) -> Fields:
        headers = [*self.keys, *(header for header, _, _ in self.columns)]
        return {str(place): Field(header) for place, header in enumerate(headers)}

    def add(self, keys: list[Any], element: Any, inherited: list[Any]) -> None:
        cells = list(keys)
        for _, steps, spread in self.columns:
            value = _at(element, steps)
            cells.append(None if spread and type(value) is dict else value)
        self.rows.append({str(place): cell for place, cell in enumerate(cells)})
        for steps, table in self.below:
            found = _at(element, steps)
            if found is None:
                continue
            for place, inner in enumerate(found if type(found) is list else [found], 1):
                table.add([*inherited, place], inner, [*inherited, place])


def tables(name: str, fields: Fields, key: str | None, batches: Iterable[list[Record]]) -> Iterator[tuple[str, bytes]]:
    """Pieces of the files, each with its file's name. `key` is the field that tells rows apart, if one does."""
    layout = _Layout(name, fields[key].name if key else ROW)
    top = layout.table((), [] if key else [ROW])
    for stored, one in fields.items():
        layout.place(top, one, (stored,), (one.name,), ())
    yield from ((table.file, csv_head(table.fields)) for table in layout.tables)
    number = 0
    for rows in batches:
        for row in rows:
            number += 1
            top.add([] if key else [number], row, [row.get(key) if key else number])
        for table in layout.tables:
            if table.rows:
                yield table.file, csv_rows(table.fields, table.rows)
                table.rows = []


class _Layout:
    def __init__(self, name: str, key: str) -> None:
        self._name, self._key = name, key
        self._files: set[str] = set()
        self.tables: list[_Table] = []

    def table(self, path: _Steps, keys: list[str]) -> _Table:
        """A partner's names cannot lead out of the folder, nor two of them to one file on any disk."""
        safe = _NOT_IN_FILE_NAMES.sub("_", ".".join([self._name, *path]))
        file = stem = safe.encode()[:_NAME_BYTES].decode(errors="ignore")
        copy = 1
        while fold(file) in self._files:
            copy += 1
            file = f"{stem}-{copy}"
        self._files.add(fold(file))
        self.tables.append(_Table(f"{file}.csv", keys))
        return self.tables[-1]

    def place(self, table: _Table, one: Field, steps: _Steps, names: _Steps, above: _Steps) -> None:
        """`steps` and `names` lead to the field from an element of the table, whose own path is `above`."""
        if "array" in one.kinds or one.repeats:
            above = (*above, *names)
            parents = table.keys if table is not self.tables[0] else [self._key]
            inner = self.table(above, [*parents, f"{'.'.join(above)}#"])
            table.below.append((steps, inner))
            table, steps, names = inner, (), ()
        if not one.children or {*one.kinds} - {"object", "array"} or {*one.elements} - {"object"}:
            table.columns.append((".".join(names) or one.name, steps, bool(one.children)))
        for child in one.children.values():
            self.place(table, child, (*steps, child.name), (*names, child.name), above)


def _at(value: Any, steps: _Steps) -> Any:
    for step in steps:
        value = value.get(step) if type(value) is dict else None
    return value
