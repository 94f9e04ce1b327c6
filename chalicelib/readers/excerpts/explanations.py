"""The rows of a sheet without an excerpt's column of explanations."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice

from chalicelib.core.excerpts import EXPLANATIONS
from chalicelib.core.model import Issue
from chalicelib.readers.assemble.read_notes import ReadNotes
from chalicelib.readers.tabular.sheet import Line, Row, Sheet

_SEARCHED_ROWS = 200
_SURPLUS = f'The row still has cells to the right of "{EXPLANATIONS}". Put its values under their columns.'


def without_explanations(sheet: Sheet, name: str | None, notes: ReadNotes) -> Iterator[Row | Line]:
    """In runs, so that the rows of any other sheet pass at no cost."""
    lines = sheet.lines()

    def runs() -> Iterator[Iterable[Row | Line]]:
        for number, line in enumerate(islice(lines, _SEARCHED_ROWS), 1):
            if EXPLANATIONS in (row := sheet.cells(line)):
                notes.excerpt = True
                yield _blanked(row, enumerate(chain([row], map(sheet.cells, lines)), number), name, notes)
                return
            yield [line]
        yield lines

    return chain.from_iterable(runs())


def _blanked(header: Row, rows: Iterator[tuple[int, Row]], sheet: str | None, notes: ReadNotes) -> Iterator[Row]:
    place = header.index(EXPLANATIONS)
    named = {at for at, name in enumerate(header) if name != ""}
    for number, row in rows:
        if any(cell != "" and at not in named for at, cell in enumerate(row[place:], place)):
            notes.reject(Issue(_SURPLUS, sheet, number, kind="row"))
            yield []
        else:
            yield type(row)("" if at == place else cell for at, cell in enumerate(row))
