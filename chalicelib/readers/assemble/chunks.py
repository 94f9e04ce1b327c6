"""What tables and nested records have in common, so that one piece of code makes parts of both."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import compress, repeat
from operator import delitem, eq, getitem, ne, setitem
from typing import Any, Protocol, TypeVar

from chalicelib.core import limits
from chalicelib.core.catalog import Fields
from chalicelib.core.errors import BadFile
from chalicelib.core.model import Record, SheetReport
from chalicelib.readers.assemble.read_notes import ReadNotes
from chalicelib.readers.assemble.seen_ids import SeenIds
from chalicelib.readers.inference.cells import Cells
from chalicelib.readers.inference.columns import Column

_MEMORY_PER_BYTE = 5


@dataclass(slots=True)
class ValueSlots:
    """Where the single values of one path are: in which record, and under which key or index of what."""

    owners: list[int] = field(default_factory=list)
    holders: list[Any] = field(default_factory=list)
    keys: list[Any] = field(default_factory=list)

    def add(self, owner: int, holder: Any, slot: str | int) -> None:
        self.owners.append(owner)
        self.holders.append(holder)
        self.keys.append(slot)

    def values(self) -> list[Any]:
        return list(map(getitem, self.holders, self.keys))

    def put(self, values: list[Any]) -> None:
        deque(map(setitem, self.holders, self.keys, values), 0)

    def drop_blanks(self, values: list[Any]) -> None:
        """In an array, the other elements keep their places."""
        for holder, slot in compress(zip(self.holders, self.keys, strict=True), map(eq, values, repeat(""))):
            if type(holder) is dict:
                del holder[slot]
            else:
                holder[slot] = None


@dataclass(frozen=True, slots=True)
class Chunk:
    """Rows whose types are not yet settled. Its rejected rows are gone, but an ID may repeat."""

    sheet: str | None
    rows: list[int]
    ids: list[str]
    size: int
    columns: dict[Column, Cells]
    nested: list[Record] | None = None
    """The records themselves, where they are more than their columns."""
    slots: Sequence[ValueSlots] = ()
    """For each column, where in `nested` its values belong."""

    def records(self) -> list[Record]:
        """To be called once the columns are settled."""
        if self.nested is None:
            return _records_of(self.columns, self.rows)
        for (column, cells), slots in zip(self.columns.items(), self.slots, strict=True):
            slots.put(values := column.convert(cells))
            if column.blanks_more:
                slots.drop_blanks(values)
        return self.nested

    def only(self, places: list[int]) -> "Chunk":
        """To be called once the columns are settled. Its size is at most this one's."""
        rows, ids = [self.rows[at] for at in places], [self.ids[at] for at in places]
        if self.nested is not None:
            return Chunk(self.sheet, rows, ids, self.size, {}, list(map(self.records().__getitem__, places)))
        wanted = set(rows)
        columns = {column: cells.only(wanted) for column, cells in self.columns.items()}
        return Chunk(self.sheet, rows, ids, self.size, {one: cells for one, cells in columns.items() if cells.filled})

    def pack(self) -> int:
        """Make it small, and give the bytes of memory that it then holds."""
        nested = 0 if self.nested is None else self.size * _MEMORY_PER_BYTE
        return nested + 100 * len(self.ids) + sum(map(Cells.pack, self.columns.values()))


class Content(Protocol):
    """The records of one file."""

    room: int
    """How many bytes of chunks are kept in memory; the rest wait on disk."""
    typed_by_hand: bool
    """False for XML, whose names and values are a program's and are taken as they are."""
    fields: Fields

    def chunks(self, notes: ReadNotes) -> Iterator[Chunk]:
        """One pass over the file. Each pass gives the same chunks, with the same Column objects."""

    def reports(self) -> list[SheetReport]:
        """How the file was read, once its columns are settled."""


@dataclass(frozen=True, slots=True)
class FirstPass:
    """What reading a file to its end has shown."""

    columns: list[Column]
    seen_ids: SeenIds
    size: int
    chunks: Callable[[], Iterator[Chunk]]
    """Gives the chunks again."""
    marked: bool = False
    """Whether a rule has put a Marker in the place of a value."""


_Item = TypeVar("_Item")


def groups_by_size(items: Iterable[_Item], size_of: Callable[[_Item], int], most: int) -> Iterator[list[_Item]]:
    """The items in lists of at most BATCH_RECORDS, or `most` bytes."""
    group: list[_Item] = []
    size = 0
    for item in items:
        if group and (size + size_of(item) > most or len(group) == limits.BATCH_RECORDS):
            yield group
            group, size = [], 0
        group.append(item)
        size += size_of(item)
    if group:
        yield group


def _records_of(columns: dict[Column, Cells], rows: list[int]) -> list[Record]:
    """Filling copies of one dict a column at a time is twice as fast as building each from its row."""
    whole = {column for column, cells in columns.items() if len(cells.rows) == len(rows)}
    dense = dict.fromkeys(one for one, cells in columns.items() if one in whole and cells.blanks * 2 < len(rows))
    records: list[Record] = list(map(dict.copy, repeat(dict.fromkeys(one.key for one in dense), len(rows))))
    by_row = dict(zip(rows, records, strict=True)) if len(whole) < len(columns) else {}
    for column, cells in columns.items():
        values, key = column.convert(cells), repeat(column.key)
        if column in dense:
            deque(map(setitem, records, key, values), 0)
            if cells.blanks or column.blanks_more:
                deque(map(delitem, compress(records, map(eq, values, repeat(""))), key), 0)
        else:
            owners = records if column in whole else map(by_row.__getitem__, cells.rows)
            filled = list(map(ne, values, repeat("")))
            deque(map(setitem, compress(owners, filled), key, compress(values, filled)), 0)
    return records


def too_large(where: str) -> BadFile:
    return BadFile(f"{where} is larger than {limits.RECORD_BYTES // limits.MB} MB, the limit for one record.")
