"""Each row that a column's one issue, such as `"TBD" and 3 more do not fit`, only counts."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from chalicelib.core.model import RULE_KINDS, Issue, IssueKind, Marker
from chalicelib.core.values import as_text, kind_of
from chalicelib.readers.assemble.chunks import Chunk
from chalicelib.readers.inference.columns import Column
from chalicelib.readers.tabular.sheet import Unreadable


def stray_rows(issues: Iterable[Issue], chunks: Callable[[], Iterator[Chunk]]) -> Iterator[Issue]:
    """`issues` are those of the settled columns, among others. An issue about values starts by quoting one."""
    told: dict[tuple[str | None, str | None], set[int | None]] = {}
    for issue in issues:
        if issue.column and issue.kind not in RULE_KINDS and issue.message.startswith('"'):
            told.setdefault((issue.sheet, issue.column), set()).add(issue.row)
    for chunk in chunks() if told else ():
        ids = dict(zip(chunk.rows, chunk.ids, strict=True))
        for column, cells in chunk.columns.items():
            if (rows := told.get((chunk.sheet, column.field.name))) and not column.is_id:
                for row, sent, value in zip(cells.rows, cells.values, column.convert(cells), strict=True):
                    if sent != "" and (fate := _fate(sent, value, column)) and row not in rows:
                        text = as_text(value if type(value) is str and row in cells.currency_formats else sent)
                        place, (kind, words) = (chunk.sheet, row, column.field.name), fate
                        yield Issue(f'"{text[:60]}" {words}.', *place, True, kind=kind, id=ids[row], value=text)


def _fate(sent: Any, value: Any, column: Column) -> tuple[IssueKind, str] | None:
    if isinstance(sent, Marker | Unreadable):
        return None
    if value == "":
        return "blank", "is no value, and is read as a blank"
    if value is Marker.KEEP:
        return "unreadable", "cannot be read for certain, so the stored value is kept"
    # Where a whole column is in doubt, its one issue says all there is to say.
    if column.kind != "text" and kind_of(value) != column.kind and not column.ruled:
        return "mixed", f"is no {column.kind}, and is kept as sent"
    return None
