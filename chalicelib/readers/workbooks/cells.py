"""Cell values that several formats store alike."""

import math
import re
import struct
from collections.abc import Sequence
from typing import Any

from chalicelib.readers.tabular.sheet import Unreadable
from chalicelib.readers.workbooks.number_formats import GENERAL, NumberFormat

NO_RESULT = Unreadable("a formula with no saved result")
ERRORS = {0: "#NULL!", 7: "#DIV/0!", 15: "#VALUE!", 23: "#REF!", 29: "#NAME?", 36: "#NUM!", 42: "#N/A"}

_ESCAPE = re.compile(r"(?:_x[0-9A-Fa-f]{4}_)+")
_STYLED_RK = struct.Struct("<Hi")
_REMEMBERED = 200_000


def error_cell(code: int) -> Unreadable:
    return Unreadable(ERRORS.get(code, "an error"))


def number_cell(number: float, style: NumberFormat) -> Any:
    return style.read(number) if math.isfinite(number) else Unreadable("#NUM!")


def written_number(text: str, style: NumberFormat) -> Any:
    """A number that is stored as text. Digits that a float would change stay as they are, as does what is no number."""
    try:
        number = float(text)
    except ValueError:
        return text
    if len(text) > 15 and math.isfinite(number) and text.isdigit() and int(text) != number:
        return text
    return number_cell(number, style)


def unescape(text: str) -> str:
    """Excel writes a character that XML cannot carry as `_x000D_`."""
    if "_x" not in text:
        return text
    return _ESCAPE.sub(lambda found: bytes.fromhex(re.sub("[_x]", "", found[0])).decode("utf-16-be", "replace"), text)


def style_at(styles: Sequence[NumberFormat], index: int) -> NumberFormat:
    return styles[index] if index < len(styles) else GENERAL


class PackedNumbers(dict[bytes, Any]):
    """The cells of Excel's "RK" numbers, by two bytes of style and four of number. Columns repeat, so they are kept."""

    def __init__(self, styles: Sequence[NumberFormat]) -> None:
        self._styles = styles

    def __missing__(self, key: bytes) -> Any:
        style, rk = _STYLED_RK.unpack(key)
        number = float(rk >> 2) if rk & 2 else struct.unpack("<d", struct.pack("<4xi", rk & ~3))[0]
        cell = number_cell(number / 100 if rk & 1 else number, style_at(self._styles, style))
        if len(self) < _REMEMBERED:
            self[key] = cell
        return cell
