"""The records of a JSON or XML file, as chunks."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain, compress
from operator import itemgetter
from typing import Any

from chalicelib.core import limits
from chalicelib.core.catalog import TEXT_KEY, Field, Fields, add_counts, meanings, value_at
from chalicelib.core.config import Feed
from chalicelib.core.errors import BadFile
from chalicelib.core.model import Issue, Record, SheetReport
from chalicelib.readers.assemble.chunks import Chunk, ValueSlots, groups_by_size
from chalicelib.readers.assemble.read_notes import ReadNotes
from chalicelib.readers.assemble.record_ids import IdFaults, id_issue, id_texts, join_ids
from chalicelib.readers.inference.cells import Cells
from chalicelib.readers.inference.columns import Column
from chalicelib.readers.naming import FieldSettings
from chalicelib.readers.nested.path_nodes import PathIndex, PathNode
from chalicelib.readers.nested.reshape import reshaped
from chalicelib.readers.tabular.header import id_hint

ParsedRecord = tuple[int, Record, int]
"""A record's number, the record as it was parsed, and the bytes that it took in the file."""

_CHUNK_BYTES = 384 * 1024  # few enough records to stay in the processor's cache
_MOST_SPARSE = 4


class NestedContent:
    """JSON's top-level values are typed like a table's columns. All else stays as sent, unless `types` names it."""

    def __init__(
        self, parse: Callable[[ReadNotes], Iterator[ParsedRecord]], feed: Feed, known: Fields, xml: bool
    ) -> None:
        self.typed_by_hand = not xml
        self.room = (160 if xml else 48) * limits.MB
        self.parse, self._feed, self._settings = parse, feed, FieldSettings(feed)
        self._index = PathIndex(self._settings, xml)
        self._top = PathNode(Field(""), Field("", children=known), (), self._index)
        self.fields = self._top.field.children
        self._columns: dict[tuple[PathNode, bool], Column] = {}
        self._blanks: Counter[Column] = Counter()
        """Empty texts that keep their places in arrays."""
        self._read = 0

    def chunks(self, notes: ReadNotes) -> Iterator[Chunk]:
        read = 0
        for group in groups_by_size(reshaped(self.parse(notes), self._feed), itemgetter(2), _CHUNK_BYTES):
            rows, records = [row for row, _, _ in group], [record for _, record, _ in group]
            read += len(group)
            notes.count_rows(len(group), sum(map(len, records)))
            # Not all the file's keys so far, which a second pass would know more of: both must give the same chunks.
            nodes = self._top.take_keys(records)
            if not (flat := self.typed_by_hand and _is_table(records, len(nodes))):
                self._top.take_objects(records, nodes)
            faults: IdFaults = {}
            ids = self._ids(records, faults)
            if faults:
                for at, fault in sorted(faults.items()):
                    nodes_of_group = map(self._node, self._settings.group_names)
                    values = [value_at(records[at], node.keys) if node else None for node in nodes_of_group]
                    notes.reject(id_issue(fault, None, rows[at], ids[at]), values)
                keep = [at not in faults for at in range(len(group))]
                rows, records, ids = (
                    list(compress(rows, keep)),
                    list(compress(records, keep)),
                    list(compress(ids, keep)),
                )
            if records:
                size = sum(size for _, _, size in group)
                if flat:
                    yield Chunk(None, rows, ids, size, dict(self._flat_columns(nodes, rows, records)))
                else:
                    yield self._chunk(rows, records, ids, size)
        if self._index.counting:
            self._end_first_pass(read)
            for path, texts in self._index.unknowns.items():
                more = texts.total() - 1
                said = (
                    f"and {more:,} more are no values, and are read as blanks"
                    if more
                    else "is no value, and is read as a blank"
                )
                notes.issues.append(Issue(f'"{next(iter(texts))}" {said}.', None, None, path, kind="blank"))

    def _end_first_pass(self, read: int) -> None:
        self._read, self._index.counting = read, False
        for name in self._settings.needed_id_names if read else ():
            if not self._node(name):
                raise self._no_id(name)
        # A column counts its single values itself, once their type is settled.
        for column in self._columns.values():
            for kind in ("text", "number", "boolean"):
                column.counts.pop(kind, None)
            add_counts(column.counts, {"text": self._blanks[column]})

    def reports(self) -> list[SheetReport]:
        return [SheetReport(None, None, self._read, {one.name: _kind(one) for one in self.fields.values()})]

    def _node(self, name: str) -> PathNode | None:
        return next(filter(None, map(self._index.paths.get, meanings(name))), None)

    def _no_id(self, name: str) -> BadFile:
        paths = sorted((node.path for node in self._index.paths.values()), key=lambda path: path.count("."))
        shown = ", ".join(paths[:12]) + (", …" if len(paths) > 12 else "")
        return BadFile(f'no record has "{name}". They have {shown or "no fields"}.', id_hint(name, paths))

    def _ids(self, records: list[Record], faults: IdFaults) -> list[str]:
        """Also turns the values that make up the IDs into text."""
        components = []
        for name in self._settings.id_names:
            component = [""] * len(records)
            components.append(component)
            for node, in_array, slots in self._slots(self._node(name), records):
                wrong: IdFaults = {}
                cells = Cells(slots.values(), slots.owners).marked(self._settings.clear, self._settings.blank)
                texts = id_texts(name, self._column(node, in_array, is_id=True).prepare(cells), wrong)
                slots.put(texts)
                faults.update((slots.owners[at], fault) for at, fault in wrong.items())
                for owner, text in zip(slots.owners, texts, strict=True):
                    if component[owner] in ("", text):
                        component[owner] = text
                    elif name in self._settings.needed_id_names:
                        faults[owner] = name, f"{name} has several values"
                    else:
                        component[owner] += f",{text}"
        return join_ids(self._settings.id_names, components, faults)

    def _flat_columns(
        self, nodes: dict[str, PathNode], rows: list[int], records: list[Record]
    ) -> Iterator[tuple[Column, Cells]]:
        for key, node in nodes.items():
            values = ["" if (value := one.get(key)) is None else value for one in records]
            if (cells := Cells(values, rows)).filled:
                column = self._column(node, False)
                yield (
                    column,
                    cells if column.is_id else column.prepare(cells.marked(self._settings.clear, self._settings.blank)),
                )

    def _chunk(self, rows: list[int], records: list[Record], ids: list[str], size: int) -> Chunk:
        columns: dict[Column, Cells] = {}
        slots_by_column: dict[Column, ValueSlots] = {}
        for node, in_array, slots in self._typed_slots(records):
            column = self._column(node, in_array)
            cells = Cells(slots.values(), [rows[owner] for owner in slots.owners])
            if not column.is_id:
                top_level = len(node.keys) == 1 and not in_array
                cells = column.prepare(cells.marked(self._settings.clear) if top_level else cells)
            columns[column], slots_by_column[column] = cells, slots
            self._blanks[column] += cells.blanks
        return Chunk(None, rows, ids, size, columns, records, list(slots_by_column.values()))

    def _typed_slots(self, records: list[Record]) -> Iterator[tuple[PathNode, bool, ValueSlots]]:
        named = [self._node(name) for name in (*self._settings.id_names, *self._settings.types)]
        for node in dict.fromkeys(named):
            yield from self._slots(node, records)
        if self.typed_by_hand or self._settings.clear:
            for key, slots in _top_level_slots(records).items():
                if (node := self._top.children[key]) not in named:
                    yield node, False, slots

    def _slots(self, node: PathNode | None, records: list[Record]) -> Iterator[tuple[PathNode, bool, ValueSlots]]:
        """The values at a path, alone and in arrays. An element with attributes stands for its text."""
        for one in filter(None, (node, node and node.children.get(TEXT_KEY))):
            found = {False: ValueSlots(), True: ValueSlots()}
            for owner, record in enumerate(records):
                _locate(record, one.keys[0], one.keys[1:], owner, found)
            yield from ((one, in_array, slots) for in_array, slots in found.items() if slots.owners)

    def _column(self, node: PathNode, in_array: bool, is_id: bool = False) -> Column:
        if (node, in_array) not in self._columns:
            path = node.path.casefold().removesuffix(f".{TEXT_KEY}")
            named = {self._node(name): kind for name, kind in self._settings.types.items()}
            declared = named.get(node) or named.get(self._index.paths.get(path, node))
            plain, nested = not (declared or self.typed_by_hand), in_array or len(node.keys) > 1
            column = Column(node.field, node.known, declared, is_id=is_id, plain=plain, nested=nested)
            column.ruled = bool(declared) and bool(
                {node, self._index.paths.get(path)} & set(map(self._node, self._settings.ruled))
            )
            standards = {self._node(name): standard for name, standard in self._settings.standards.items()}
            column.standard = standards.get(self._index.paths.get(path, node))
            column.counts = node.field.elements if in_array else node.field.kinds
            self._columns[node, in_array] = column
        return self._columns[node, in_array]


def _is_table(records: list[Record], width: int) -> bool:
    """Records with no nesting, and not too sparse, are typed faster as columns, and are several times smaller."""
    values = chain.from_iterable(map(dict.values, records))
    dense = width * len(records) <= _MOST_SPARSE * sum(map(len, records))
    return dense and {dict, list}.isdisjoint(map(type, values))


def _kind(one: Field) -> str:
    return "array" if "array" in one.kinds else one.type


def _locate(holder: Any, slot: str | int, below: tuple[str, ...], owner: int, found: dict[bool, ValueSlots]) -> None:
    value = holder.get(slot) if type(holder) is dict else holder[slot]
    if type(value) is list:
        for at in range(len(value)):
            _locate(value, at, below, owner, found)
    elif type(value) is dict:
        if below:
            _locate(value, below[0], below[1:], owner, found)
    elif not below and value is not None:
        found[type(holder) is list].add(owner, holder, slot)


def _top_level_slots(records: list[Record]) -> dict[str, ValueSlots]:
    owners: dict[str, list[int]] = {}
    for owner, record in enumerate(records):
        for key, value in record.items():
            if type(value) is not dict and type(value) is not list:
                owners.setdefault(key, []).append(owner)
    return {key: ValueSlots(some, [records[at] for at in some], [key] * len(some)) for key, some in owners.items()}
