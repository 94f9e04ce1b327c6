"""The columns that an export makes of a nested field, put together again: `Meta.a`, and arrays as JSON text."""

import io
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

from chalicelib.core.catalog import Field, Fields, KeyPath, add_fields
from chalicelib.core.errors import BadFile
from chalicelib.core.model import Issue, Marker, Record
from chalicelib.core.values import GAP, as_text
from chalicelib.readers.assemble.chunks import Chunk
from chalicelib.readers.assemble.read_notes import ReadNotes
from chalicelib.readers.inference.cells import Cells
from chalicelib.readers.inference.columns import Column
from chalicelib.readers.naming import FieldSettings
from chalicelib.readers.nested.json_stream import JsonCursor, TooLarge
from chalicelib.readers.nested.path_nodes import PathIndex, PathNode
from chalicelib.readers.tabular.sheet import Unreadable

_NUMBER = re.compile(r"-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[Ee][-+]?\d+)?", re.ASCII)


def holds_json(known: Field) -> bool:
    """Whether an export may have arrays or objects in this field's own column."""
    return bool(known.repeats) or "array" in known.kinds or "object" in known.kinds


class NestedField(Column):
    """A top-level field whose values are arrays or objects. They are made whole before the first pass sees them."""

    def __init__(self, field: Field, known: Field, settings: FieldSettings, sheet: str | None) -> None:
        super().__init__(field, known, None, sheet)
        self.lacking: list[str] = []
        """The object's columns that the sheet does not have. If there are any, the stored objects are kept."""
        self._told = False
        self._index = PathIndex(settings, xml=False)
        self._top = PathNode(Field(""), Field("", children={self.key: known}), ("",), self._index)

    def cells(self, values: dict[int, Any]) -> Cells:
        """From its values by row, with names as they were sent."""
        rows = sorted(values)
        if self.lacking:
            self.marked = True
            return Cells([Marker.KEEP] * len(rows), rows)
        size = len(str(values))
        records = [{self.field.name: values[row]} for row in rows]
        self._top.take_objects(records, self._top.take_keys(records))
        cells = Cells([record[self.key] for record in records], rows)
        cells.size = size
        return cells

    def survey(self, cells: Cells, notes: ReadNotes) -> None:
        if self.lacking and not self._told:
            self._told = True
            message = (
                f'The columns of "{self.field.name}" are not loaded: without "{self.lacking[0]}" they would erase it.'
            )
            hint = "Send all of that field's columns, or rename these."
            notes.issues.append(Issue(f"{message} {hint}", self.sheet, cells.rows[0], self.field.name, kind="header"))

    def settle(self, *_: Any) -> None:
        self._index.counting = False
        counted: Fields = {key: replace(one, files=0) for key, one in self._top.field.children.items()}
        add_fields({self.key: self.field}, counted)

    def convert(self, cells: Cells) -> list[Any]:
        return cells.values


class NestedColumn(Column):
    """A column that holds one path of a NestedField. With no `path`, it is the field's own column."""

    def __init__(self, whole: NestedField, path: tuple[str, ...], *about: Any, **options: Any) -> None:
        """`path` has the names that lead to it from the top-level field. The rest is as for any Column."""
        super().__init__(*about, **options)
        self.whole, self.path = whole, path


def fields_along(fields: Fields, path: KeyPath) -> list[Field]:
    """The fields on the way to a path, and the one at its end."""
    return [fields[path[0]], *fields_along(fields[path[0]].children, path[1:])] if path else []


def nested_again(chunk: Chunk) -> Chunk:
    """The chunk with a NestedField in place of its columns. Single values stay in the field's own column."""
    nested_columns = [column for column in chunk.columns if isinstance(column, NestedColumn)]
    if not nested_columns:
        return chunk
    columns = dict(chunk.columns)
    wholes: dict[NestedField, dict[int, Any]] = {}
    for column in nested_columns:
        cells, values = columns[column], wholes.setdefault(column.whole, {})
        if column.path:
            _add_leaves(values, column, cells)
            del columns[column]
        elif f"{GAP}[" in cells.text or f"{GAP}{{" in cells.text:
            found = {row: one for row, cell in zip(cells.rows, cells.values, strict=True) if (one := _json(cell)) != ""}
            values.update(found)
            rest = ["" if row in found else cell for row, cell in zip(cells.rows, cells.values, strict=True)]
            columns[column] = Cells(rest, cells.rows)
    columns.update((whole, whole.cells(values)) for whole, values in wholes.items() if values)
    return replace(chunk, columns=columns)


def _add_leaves(values: dict[int, Any], column: NestedColumn, cells: Cells) -> None:
    for row, cell in zip(cells.rows, cells.values, strict=True):
        if cell != "" and cell is not Marker.CLEAR:
            holder: Record = values.setdefault(row, {})
            for name in column.path[:-1]:
                holder = holder.setdefault(name, {}) if type(holder) is dict else holder
            if type(holder) is not dict:
                raise BadFile(f'row {row} has a value for "{column.field.name}", and another for a field above it.')
            holder[column.path[-1]] = _leaf(cell, column.known)


def _leaf(cell: Any, known: Field) -> Any:
    """A nested value has the type that its field has."""
    if isinstance(cell, Unreadable):
        return cell.shown
    if type(cell) is not str:
        return as_text(cell) if known.type == "text" and type(cell) is not bool else cell
    if holds_json(known) and (parsed := _json(cell)) != "":
        return parsed
    if "boolean" in known.kinds and cell.lower() in ("true", "false"):
        return cell.lower() == "true"
    if "number" in known.kinds and (known.type == "number" or "text" not in known.kinds) and _NUMBER.fullmatch(cell):
        return JsonCursor(io.StringIO(cell)).value()[0]
    return cell


def _json(cell: Any) -> Any:
    """The array or object that a cell spells, or else ""."""
    if type(cell) is str and cell.startswith(("[", "{")):
        cursor = JsonCursor(io.StringIO(cell))
        with suppress(BadFile, TooLarge):
            value, _ = cursor.value()
            return "" if cursor.peek() else value
    return ""
