"""Which .xlsx cells are plain: calamine reads them rightly, and they lie where they cannot exhaust its memory.

It shows no number formats, errors or missing results, so those cells are set aside or formatted afterwards. Patterns do
the work, since a sheet has millions of cells.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from chalicelib.readers.tabular.sheet import Row
from chalicelib.readers.workbooks.number_formats import SHOWN_KINDS
from chalicelib.readers.workbooks.xlsx.cells import column_index
from chalicelib.readers.workbooks.xlsx.workbook import XlsxWorkbook

_RECTANGLE_CELLS = 3_000_000
_COLUMNS_BY_LETTERS = {3: 18_278, 2: 702, 1: 26}
_ROW_NUMBER = re.compile(rb'<row[^>]*? r="(\d{1,7})"')
_NUMBER = r"-?\d{1,15}+(?:\.\d++)?+(?:[Ee][-+]?\d\d?)?+"
_TEXT = r"(?:[^<_\r]++|_(?!x))*+"
# The numbers in each kind of format that calamine reads as dates.py does.
_ORDINARY = {
    "date": r"[1-9]\d{3,5}+(?:\.\d++)?+",
    "time": r"0\.\d++|[1-9](?:\.\d++)?+E-0?\d|0",
    "duration": r"\d{1,6}+(?:\.\d++)?+(?:E-0?\d)?+",
}


class _Patterns(NamedTuple):
    plain_row: re.Pattern[bytes]
    other_cell: re.Pattern[bytes]


class SplitPiece(NamedTuple):
    """The markup of some rows, divided into what calamine may read and what cells.py must."""

    plain_rows: bytes
    other_cells: bytes
    has_shared: bool


def split_piece(rows: bytes, prefix: bytes, book: XlsxWorkbook) -> SplitPiece | None:
    """None when the markup is unusual, or the rows lie too far apart."""
    if prefix:
        rows = rows.replace(b"<" + prefix, b"<").replace(b"</" + prefix, b"</")
    first, last = _ROW_NUMBER.search(rows), _ROW_NUMBER.match(rows, max(rows.rfind(b"<row"), 0))
    if not first or not last or (b"!" in rows and b"<!" in rows):
        return None
    span = range(int(first[1]), int(last[1]) + 1)
    letters = _column_letters(len(rows), len(span))
    if not letters:
        return None
    has_shared = b' t="s"' in rows
    patterns = _patterns(book.kinds, letters, has_shared, book.zero_is_no_result)
    if patterns.plain_row.match(rows, first.start()) and _are_plain(rows, patterns, span):
        return SplitPiece(rows, b"", has_shared)
    pieces = patterns.other_cell.split(rows)
    plain = b"".join(pieces[::2])
    return SplitPiece(plain, b"".join(pieces[1::2]), has_shared) if _are_plain(plain, patterns, span) else None


def apply_formats(rows: dict[int, Row], split: SplitPiece, book: XlsxWorkbook) -> None:
    """Gives the numbers that calamine read from a piece the zeros or the currency of their formats."""
    if set(SHOWN_KINDS).isdisjoint(book.kinds):
        return
    for letters, number, style in _formatted_cell(book.kinds).findall(split.plain_rows):
        row, column = rows.get(int(number) - 1, []), column_index(letters.decode())
        if column < len(row) and type(row[column]) in (int, float):
            row[column] = book.styles[int(style)].read(row[column])


@lru_cache(maxsize=8)
def _formatted_cell(kinds: tuple[str, ...]) -> re.Pattern[bytes]:
    return re.compile(rf'<c r="([A-Z]++)(\d++)"(?:| t="n") s="({_indexes(kinds, *SHOWN_KINDS)})"'.encode())


def _are_plain(rows: bytes, patterns: _Patterns, span: range) -> bool:
    pieces = patterns.plain_row.split(rows)
    numbers = list(map(int, pieces[1::2]))
    return not b"".join(pieces[::2]).strip() and min(numbers) in span and max(numbers) in span


def _column_letters(size: int, rows: int) -> int:
    """How long a column's name may be, if the rectangle around some rows is to stay in proportion to their size."""
    room = min(4 * size, _RECTANGLE_CELLS) // rows if rows else 0
    return next((letters for letters, columns in _COLUMNS_BY_LETTERS.items() if columns <= room), 0)


@lru_cache(maxsize=32)
def _patterns(kinds: tuple[str, ...], letters: int, has_shared: bool, zero_is_no_result: bool) -> _Patterns:
    column = f' r="[A-Z]{{1,{letters}}}+'
    rest = "|".join(_plain_cells(kinds, has_shared, zero_is_no_result))
    row = rf'<row[^>]*? r="(\d{{1,7}})"[^>]*+>(?:(?<=/>)|\s*+(?:<c{column}\1"(?:{rest}))*+\s*+</row>)'
    other = rf'(<c(?!{column}\d++"(?:{rest}))(?= )(?=[^>]*? r=")[^>]*+>(?:(?<=/>)|.*?</c>))'
    return _Patterns(re.compile(row.encode()), re.compile(other.encode(), re.DOTALL))


def _plain_cells(kinds: tuple[str, ...], has_shared: bool, zero_is_no_result: bool) -> list[str]:
    """What may follow a plain cell's reference, the most common first."""
    any_style = r'(?: s="\d++")?+'
    formula = r"<f[^>]*+>(?:(?<=/>)|[^<]*+</f>)" + ("(?!<v>0<)" if zero_is_no_result else "")

    def cell(style: str, kind: str, content: str) -> str:
        return f"(?:{style}{kind}|{kind}{style})>{content}</c>"

    def value(text: str) -> str:
        return f"(?:<v>|{formula}<v>)(?:{text})</v>"

    number_styles = rf'(?!{_indexes(kinds, *_ORDINARY)}")\d++'
    unstyled = "|" if kinds[0] == "number" else ""
    # Text of a cell's own could not be told from the index of a shared string.
    own_text = [
        cell(any_style, ' t="inlineStr"', f'<is><t(?: xml:space="preserve")?>{_TEXT}</t></is>'),
        cell(any_style, ' t="str"', value(_TEXT)),
    ]
    return [
        *_shortcuts(kinds, number_styles, has_shared),
        *([cell(any_style, ' t="s"', r"<v>\d{1,9}+</v>")] if has_shared else own_text),
        cell(f'(?: s="{number_styles}"{unstyled})', '(?: t="n")?+', value(_NUMBER)),
        *(
            cell(f' s="{_indexes(kinds, kind)}"', '(?: t="n")?+', value(numbers))
            for kind, numbers in _ORDINARY.items()
            if kind in kinds
        ),
        cell(any_style, ' t="b"', value("[01]")),
        r"[^>]*+>(?:(?<=/>)|</c>)",
    ]


def _shortcuts(kinds: tuple[str, ...], number_styles: str, has_shared: bool) -> list[str]:
    """Patterns for the commonest cells. The general patterns match them too, in twice the steps."""
    shared, number, day = r' t="s"><v>\d++</v></c>', r"><v>[\d.]{1,15}+</v></c>", r"><v>[1-9]\d{4}</v></c>"
    unstyled = [number] if kinds[0] == "number" else []
    styled = [f'{_indexes(kinds, "date")}"(?:| t="n"){day}', f'{number_styles}"(?:| t="n"){number}']
    if has_shared:
        unstyled.insert(0, shared)
        styled.insert(0, rf'\d++"{shared}')
    return [*unstyled, f' s="(?:{"|".join(styled)})']


def _indexes(kinds: tuple[str, ...], *wanted: str) -> str:
    """A pattern for the styles of these kinds, grouped by tens because a workbook may have thousands."""
    tens: dict[str, str] = {}
    for index, kind in enumerate(kinds):
        if kind in wanted:
            tens[str(index)[:-1]] = tens.get(str(index)[:-1], "") + str(index)[-1]
    return "(?:{})".format("|".join(f"{start}[{ends}]" for start, ends in tens.items()) or "(?!)")
