"""JSON read a value at a time, with every number kept exact."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from chalicelib.core import limits
from chalicelib.core.errors import BadFile
from chalicelib.core.model import Record
from chalicelib.core.values import identical
from chalicelib.readers.inference.cells import whole
from chalicelib.readers.inference.text_values import exact_float

JsonItem = tuple[int, Any, int]
"""A value's number, the value, and about how many bytes it took."""

_BLOCK = 256 * 1024
_SPACE = re.compile(r"[ \t\r\n]*")


class TooLarge(Exception):
    """The next value is larger than a record may be. The cursor has not moved."""


class JsonCursor:
    """A place in JSON text, of which only a window is in memory."""

    def __init__(self, source: TextIO) -> None:
        self._source, self._text, self._at, self._ended = source, "", 0, False
        self.line = 1

    def peek(self) -> str:
        """The next character that is not white space, or "" at the end."""
        while True:
            self._move(_SPACE.match(self._text, self._at).end())  # type: ignore[union-attr]
            if self._at < len(self._text) or not self._fill():
                return self._text[self._at : self._at + 1]

    def value(self) -> tuple[Any, int]:
        """The next value, and about how many bytes it took."""
        self.peek()
        value, end = self._decode()
        size = (end - self._at) * (1 if self._text.isascii() else 2)
        self._move(end)
        return value, size

    def preview(self) -> tuple[Any, bool]:
        """The next value, and whether nothing follows it. The cursor stays where it is."""
        value, end = self._decode()
        length = end - self._at
        self._fill()
        return value, not self._text[self._at + length :].strip()

    def elements(self) -> Iterator[JsonItem]:
        for number in self._members("]"):
            yield number, *self.value()

    def names(self) -> Iterator[str]:
        """The caller takes each key's value."""
        for _ in self._members("}"):
            if self.peek() != '"':
                raise self.malformed("Expecting a name in double quotes")
            name, _ = self.value()
            self._expect(":")
            yield name

    def malformed(self, problem: str, at: int | None = None) -> BadFile:
        line = self.line + self._text.count("\n", self._at, self._at if at is None else at)
        hint = "Look for a stray comma, a comment, or a file that is cut short."
        return BadFile(f"it is not valid JSON at line {line}: {problem.removesuffix(' at').lower()}.", hint)

    def _members(self, closing: str) -> Iterator[int]:
        self._move(self._at + 1)
        number = 0
        while self.peek() != closing:
            if number:
                self._expect(",")
            number += 1
            yield number
        self._move(self._at + 1)

    def _expect(self, mark: str) -> None:
        if self.peek() != mark:
            raise self.malformed(f"Expecting '{mark}'")
        self._move(self._at + 1)

    def _decode(self) -> tuple[Any, int]:
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
                # A number at the edge of the window may go on beyond it.
                if end + 2 < len(self._text) or self._ended:
                    break
            except json.JSONDecodeError as error:
                if self._ended or not (error.pos + 20 > len(self._text) or error.msg.startswith("Unterminated")):
                    raise self.malformed(error.msg, error.pos) from None
            except _RepeatedKey as error:
                raise BadFile(f'the record at line {self.line} has "{error}" twice, with different values.') from None
            if len(self._text) - self._at > limits.RECORD_BYTES:
                raise TooLarge
            self._fill()
        if end - self._at > limits.RECORD_BYTES:
            raise TooLarge
        return value, end

    def _move(self, to: int) -> None:
        self.line += self._text.count("\n", self._at, to)
        self._at = to

    def _fill(self) -> bool:
        more = self._source.read(max(_BLOCK, len(self._text) - self._at))
        self._text, self._at, self._ended = self._text[self._at :] + more, 0, not more
        return bool(more)


class _RepeatedKey(Exception):
    pass


def _object(pairs: list[tuple[str, Any]]) -> Record:
    record = dict(pairs)
    if len(record) < len(pairs):
        for name, value in pairs:
            if value is not record[name] and not identical(value, record[name]):
                raise _RepeatedKey(name[:80])
    return record


def _integer(text: str) -> int | str:
    """A number that the database cannot hold exactly stays text."""
    return int(text) if len(text) < 19 or (len(text) < 21 and abs(int(text)) < 2**63) else text


def _decimal(text: str) -> float | str:
    number = exact_float(text)
    return text if number is None else whole(number)


_DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_int=_integer, parse_float=_decimal, parse_constant=str)
