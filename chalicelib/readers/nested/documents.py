"""The records of a JSON or XML file, as chunks."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain, compress
from operator import itemgetter
from typing import Any

from chalicelib.core import limits
from chalicelib.core.catalog import TEXT_KEY, Field, Fields, add_counts, meanings
from chalicelib.core.config import Feed
from chalicelib.core.errors import BadFile
from chalicelib.core.model import Issue, Record, SheetReport
from chalicelib.readers.assemble.chunks import Chunk, Spots, runs
from chalicelib.readers.assemble.record_ids import Faults, id_texts, join_ids
from chalicelib.readers.assemble.row_notes import Tally
from chalicelib.readers.inference.cells import Cells
from chalicelib.readers.inference.columns import Column
from chalicelib.readers.naming import Settings
from chalicelib.readers.nested.shapes import Outline, Shape
from chalicelib.readers.tabular.header import id_hint

Found = tuple[int, Record, int]
"""A record as it was parsed, between its number and the bytes that it took in the file."""

_RUN_BYTES = 384 * 1024  # few enough records to stay in the processor's cache
_MOST_SPARSE = 4


class Documents:
    """Top-level values of JSON are typed as a table's columns are. All else stays as sent, unless `types` names it."""

    def __init__(self, parse: Callable[[Tally], Iterator[Found]], feed: Feed, known: Fields, xml: bool) -> None:
        self.typed_by_hand = not xml
        self.room = (160 if xml else 48) * limits.MB
        self.parse, self._settings = parse, Settings(feed)
        self._outline = Outline(self._settings, xml)
        self._top = Shape(Field(""), Field("", children=known), (), self._outline)
        self.fields = self._top.field.children
        self._columns: dict[tuple[Shape, bool], Column] = {}
        self._blanks: Counter[Column] = Counter()
        """Empty texts that keep their places in arrays."""
        self._read = 0

    def chunks(self, tally: Tally) -> Iterator[Chunk]:
        read = 0
        for run in runs(self.parse(tally), itemgetter(2), _RUN_BYTES):
            rows, records = [row for row, _, _ in run], [record for _, record, _ in run]
            read += len(run)
            tally.meet(len(run), sum(map(len, records)))
            # Not all the file's keys so far, which a second pass would know more of: both must give the same chunks.
            shapes = self._top.take_keys(records)
            if not (flat := self.typed_by_hand and _is_table(records, len(shapes))):
                self._top.take_objects(records, shapes)
            faults: Faults = {}
            ids = self._ids(records, faults)
            if faults:
                for at, (column, message) in sorted(faults.items()):
                    tally.reject(Issue(message, None, rows[at], column))
                keep = [at not in faults for at in range(len(run))]
                rows, records, ids = (
                    list(compress(rows, keep)),
                    list(compress(records, keep)),
                    list(compress(ids, keep)),
                )
            if records:
                size = sum(size for _, _, size in run)
                if flat:
                    yield Chunk(None, rows, ids, size, dict(self._flat_columns(shapes, rows, records)))
                else:
                    yield self._chunk(rows, records, ids, size)
        if self._outline.counting:
            self._end_first_pass(read)

    def _end_first_pass(self, read: int) -> None:
        self._read, self._outline.counting = read, False
        for name in self._settings.id_names if read else ():
            if not self._shape(name):
                raise self._no_id(name)
        # A column counts its single values itself, once their type is settled.
        for column in self._columns.values():
            for kind in ("text", "number", "boolean"):
                column.counts.pop(kind, None)
            add_counts(column.counts, {"text": self._blanks[column]})

    def reports(self) -> list[SheetReport]:
        return [SheetReport(None, None, self._read, {one.name: _kind(one) for one in self.fields.values()})]

    def _shape(self, name: str) -> Shape | None:
        return next(filter(None, map(self._outline.paths.get, meanings(name))), None)

    def _no_id(self, name: str) -> BadFile:
        paths = sorted((shape.path for shape in self._outline.paths.values()), key=lambda path: path.count("."))
        shown = ", ".join(paths[:12]) + (", …" if len(paths) > 12 else "")
        return BadFile(f'no record has "{name}". They have {shown or "no fields"}.', id_hint(name, paths))

    def _ids(self, records: list[Record], faults: Faults) -> list[str]:
        """Also turns the values that make up the IDs into text."""
        parts = []
        for name in self._settings.id_names:
            part = [""] * len(records)
            parts.append(part)
            for shape, in_array, spots in self._spots(self._shape(name), records):
                wrong: Faults = {}
                cells = Cells(spots.values(), spots.owners).marked(self._settings.clear)
                texts = id_texts(name, self._column(shape, in_array, is_id=True).prepare(cells), wrong)
                spots.put(texts)
                faults.update((spots.owners[at], fault) for at, fault in wrong.items())
                for owner, text in zip(spots.owners, texts, strict=True):
                    if part[owner] not in ("", text):
                        faults[owner] = name, f"{name} has several values"
                    part[owner] = text
        return join_ids(self._settings.id_names, parts, faults)

    def _flat_columns(
        self, shapes: dict[str, Shape], rows: list[int], records: list[Record]
    ) -> Iterator[tuple[Column, Cells]]:
        for key, shape in shapes.items():
            values = ["" if (value := one.get(key)) is None else value for one in records]
            if (cells := Cells(values, rows)).filled:
                column = self._column(shape, False)
                yield column, cells if column.is_id else column.prepare(cells.marked(self._settings.clear))

    def _chunk(self, rows: list[int], records: list[Record], ids: list[str], size: int) -> Chunk:
        columns: dict[Column, Cells] = {}
        places: dict[Column, Spots] = {}
        for shape, in_array, spots in self._typed_spots(records):
            column = self._column(shape, in_array)
            cells = Cells(spots.values(), [rows[owner] for owner in spots.owners])
            if not column.is_id:
                top_level = len(shape.keys) == 1 and not in_array
                cells = column.prepare(cells.marked(self._settings.clear) if top_level else cells)
            columns[column], places[column] = cells, spots
            self._blanks[column] += cells.blanks
        return Chunk(None, rows, ids, size, columns, records, list(places.values()))

    def _typed_spots(self, records: list[Record]) -> Iterator[tuple[Shape, bool, Spots]]:
        named = [self._shape(name) for name in (*self._settings.id_names, *self._settings.types)]
        for shape in dict.fromkeys(named):
            yield from self._spots(shape, records)
        if self.typed_by_hand or self._settings.clear:
            for key, spots in _top_spots(records).items():
                if (shape := self._top.children[key]) not in named:
                    yield shape, False, spots

    def _spots(self, shape: Shape | None, records: list[Record]) -> Iterator[tuple[Shape, bool, Spots]]:
        """The values at a path, alone and in arrays. An element with attributes stands for its text."""
        for one in filter(None, (shape, shape and shape.children.get(TEXT_KEY))):
            found = {False: Spots(), True: Spots()}
            for owner, record in enumerate(records):
                _locate(record, one.keys[0], one.keys[1:], owner, found)
            yield from ((one, in_array, spots) for in_array, spots in found.items() if spots.owners)

    def _column(self, shape: Shape, in_array: bool, is_id: bool = False) -> Column:
        if (shape, in_array) not in self._columns:
            path = shape.path.casefold().removesuffix(f".{TEXT_KEY}")
            named = {self._shape(name): kind for name, kind in self._settings.types.items()}
            declared = named.get(shape) or named.get(self._outline.paths.get(path, shape))
            plain, nested = not (declared or self.typed_by_hand), in_array or len(shape.keys) > 1
            column = Column(shape.field, shape.known, declared, is_id=is_id, plain=plain, nested=nested)
            column.counts = shape.field.elements if in_array else shape.field.kinds
            self._columns[shape, in_array] = column
        return self._columns[shape, in_array]


def _is_table(records: list[Record], width: int) -> bool:
    """Records with no nesting, and not too sparse, are typed faster as columns, and are several times smaller."""
    values = chain.from_iterable(map(dict.values, records))
    dense = width * len(records) <= _MOST_SPARSE * sum(map(len, records))
    return dense and {dict, list}.isdisjoint(map(type, values))


def _kind(one: Field) -> str:
    return "array" if "array" in one.kinds else one.type


def _locate(holder: Any, slot: str | int, below: tuple[str, ...], owner: int, found: dict[bool, Spots]) -> None:
    value = holder.get(slot) if type(holder) is dict else holder[slot]
    if type(value) is list:
        for at in range(len(value)):
            _locate(value, at, below, owner, found)
    elif type(value) is dict:
        if below:
            _locate(value, below[0], below[1:], owner, found)
    elif not below and value is not None:
        found[type(holder) is list].add(owner, holder, slot)


def _top_spots(records: list[Record]) -> dict[str, Spots]:
    owners: dict[str, list[int]] = {}
    for owner, record in enumerate(records):
        for key, value in record.items():
            if type(value) is not dict and type(value) is not list:
                owners.setdefault(key, []).append(owner)
    return {key: Spots(some, [records[at] for at in some], [key] * len(some)) for key, some in owners.items()}
