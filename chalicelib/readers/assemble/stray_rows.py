"""Each row that a column's one issue, such as `"TBD" and 3 more do not fit`, only counts."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from chalicelib.core.model import Issue, Marker
from chalicelib.core.values import Kind, as_text, kind_of
from chalicelib.readers.assemble.chunks import Chunk
from chalicelib.readers.tabular.sheet import Unreadable


def stray_rows(issues: Iterable[Issue], chunks: Callable[[], Iterator[Chunk]]) -> Iterator[Issue]:
    """`issues` are those of the settled columns, among others. An issue about values starts by quoting one."""
    told: dict[tuple[str | None, str | None], set[int | None]] = {}
    for issue in issues:
        if issue.column and issue.message.startswith('"'):
            told.setdefault((issue.sheet, issue.column), set()).add(issue.row)
    for chunk in chunks() if told else ():
        for column, cells in chunk.columns.items():
            if (rows := told.get((chunk.sheet, column.field.name))) and not column.is_id:
                for row, sent, value in zip(cells.rows, cells.values, column.convert(cells), strict=True):
                    if sent != "" and (fate := _fate(sent, value, column.kind)) and row not in rows:
                        text = as_text(value if type(value) is str and row in cells.currency_formats else sent)
                        yield Issue(f'"{text[:60]}" {fate}.', chunk.sheet, row, column.field.name, True)


def _fate(sent: Any, value: Any, kind: Kind) -> str | None:
    if isinstance(sent, Marker | Unreadable):
        return None
    if value == "":
        return "is no value, and is read as a blank"
    if value is Marker.KEEP:
        return "cannot be read for certain, so the stored value is kept"
    # Where a whole column is in doubt, its one issue says all there is to say.
    if kind != "text" and kind_of(value) != kind:
        return f"is no {kind}, and is kept as sent"
    return None
