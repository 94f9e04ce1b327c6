"""CSV that Excel opens properly. Whole columns are spelled at once, which is several times faster than cell by cell."""

import codecs
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from types import NoneType
from typing import Any

import orjson
from bson import Int64

from chalicelib.core.catalog import Fields
from chalicelib.core.flat import FORMULA_STARTS, guarded
from chalicelib.core.model import Record
from chalicelib.output.flat import columns, headers
from chalicelib.output.spelling import to_text

_NUMBERS = {int, Int64, float, bool}
_NEEDS_QUOTES = re.compile(r'[",\r\n]')
_ANY_FORMULA = re.compile(r"\x00'*[=+\-@\t\r]")


def csv_head(fields: Fields) -> bytes:
    # Without the mark, Excel reads UTF-8 as the system's own code page.
    names = headers(fields)
    return codecs.BOM_UTF8 + (",".join(_texts(names)) + "\r\n").encode() if names else b""


def csv_rows(fields: Fields, rows: list[Record]) -> bytes:
    cells = [_cells(values) for values in columns(fields, rows)]
    if len(cells) == 1:
        cells = [[cell or '""' for cell in cells[0]]]  # A blank line would be no row at all.
    return ("\r\n".join(map(",".join, zip(*cells, strict=True))) + "\r\n").encode()


def _cells(values: Sequence[Any]) -> Sequence[str]:
    if type(values[0]) is str:
        with suppress(TypeError):  # Joining is the quickest way to learn that all are text.
            return _texts(values)
    types = set(map(type, values)) - {NoneType}
    if types <= _NUMBERS:
        return orjson.dumps(values)[1:-1].decode().replace("null", "").split(",")
    if types == {str}:
        return _texts([value or "" for value in values])
    if types == {datetime} and "." not in (text := orjson.dumps(values)[1:-1].decode()):
        return text.replace("T00:00:00", "").replace('"', "").replace("null", "").split(",")
    return _texts(list(map(to_text, values)))


def _texts(texts: Sequence[str]) -> Sequence[str]:
    together = "\0" + "\0".join(texts)
    if any(start in together for start in FORMULA_STARTS) and _ANY_FORMULA.search(together):
        texts = list(map(guarded, texts))
    if any(mark in together for mark in '"\r\n'):
        return ['"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text for text in texts]
    return [f'"{text}"' if "," in text else text for text in texts] if "," in together else texts
