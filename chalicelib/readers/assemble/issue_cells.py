"""The ID and the value of the cell that an issue is about."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from chalicelib.core.model import Issue, Marker
from chalicelib.core.values import cell_text
from chalicelib.readers.assemble.chunks import Chunk
from chalicelib.readers.tabular.sheet import Unreadable

_Row = tuple[str | None, int | None]


def with_cells(issues: Iterable[Issue], chunks: Callable[[], Iterator[Chunk]]) -> Iterator[Issue]:
    """A column knows its cells only by their rows, so the rest is looked up. `issues` are gone through twice."""
    wanted: dict[_Row, set[str | None]] = {}
    for issue in issues:
        if issue.row and issue.id is None and issue.kind not in ("id", "row", "header"):
            wanted.setdefault((issue.sheet, issue.row), set()).add(issue.column)
    ids: dict[_Row, str] = {}
    values: dict[tuple[_Row, str | None], str] = {}
    for chunk in chunks() if wanted else ():
        found = {row: one for row, one in zip(chunk.rows, chunk.ids, strict=True) if (chunk.sheet, row) in wanted}
        ids |= {(chunk.sheet, row): one for row, one in found.items()}
        names = {name for row in found for name in wanted[chunk.sheet, row]}
        for column, cells in chunk.columns.items():
            name = column.field.name
            for row, cell in zip(cells.rows, cells.values, strict=True) if name in names else ():
                if row in found and name in wanted[chunk.sheet, row] and cell != "" and not isinstance(cell, Marker):
                    text = cell.shown if isinstance(cell, Unreadable) else cell_text(cell)
                    values.setdefault(((chunk.sheet, row), name), text)
    for issue in issues:
        if issue.id is None and (place := (issue.sheet, issue.row)) in ids:
            yield replace(issue, id=ids[place], value=issue.value or values.get((place, issue.column)))
        else:
            yield issue
