"""The words of a search: a pattern that finds each, and the terms under which MongoDB's text index lists it.

The pattern alone decides what matches. It ends words and skips marks only where the index does too, so the index finds
every record that the pattern does.
"""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from itertools import product
from math import prod

from chalicelib.core.errors import BadQuery
from chalicelib.sql.functions.letter_case import plain_letters, without_case

MAX_WORDS, MAX_LETTERS = 32, 100
_MOST_TERMS = 1024

BREAKS = (
    "\t-\r -/:-@\\[-^`{-~\x85\xa0-\xa7\xa9\xab\xac\xae\xb0\xb1\xb6\xbb\xbf\xd7\xf7\u037e\u0387\u0589\u058a\u05be\u05c3"
    "\u060c\u061b\u061f\u06d4\u0964\u0965\u1361-\u1368\u2000-\u200a\u2010-\u2029\u202f-\u203e\u2041-\u2053\u2055-\u205f"
    "\u2190-\u245f\u2500-\u2775\u2794-\u2bff\u2e00-\u2e7f\u3000-\u3003\u3008-\u3020\uff01\uff0c-\uff0e\uff1a\uff1b\uff1f"
)
"""The spaces and punctuation between words."""
MARKS = "\u0300-\u0344\u0346-\u034e\u0350-\u0357\u0591-\u05a1\u05a3-\u05bd\u05bf\u05c1\u05c2\u05c4\u064b-\u0652"
"""Accents that stand after their letter, with the vowel signs of Hebrew and Arabic."""
_UNSPACED = "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uff66-\uff9f\U00020000-\U0003ffff"
"""Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese, which put no spaces between words."""
_OLD_CYRILLIC = "\u1c80-\u1c8a"
"""Shapes of common letters that only scholars use. Each would double the terms of most Russian words."""


@dataclass(frozen=True, slots=True)
class Word:
    text: str
    pattern: str
    terms: tuple[str, ...]
    """Empty if the index cannot find it."""

    @property
    def may_be_value(self) -> bool:
        """Whether it may be in the spelling of a number, a date or a boolean."""
        return self.text in ("true", "false") or bool(re.search("[0-9]", self.text))


def words_of(search: str) -> list[Word]:
    """A search of nothing but punctuation looks for just that."""
    text = unicodedata.normalize("NFC", search.encode(errors="replace").decode())
    words = re.findall(f"[^{BREAKS}]+", without_case(re.sub(f"[{MARKS}]", "", text)))
    pieces = list(dict.fromkeys(words or text.split()))
    if len(pieces) > MAX_WORDS or any(len(piece) > MAX_LETTERS for piece in pieces):
        raise BadQuery(f"A search can have {MAX_WORDS} words, of up to {MAX_LETTERS} letters each.")
    return [_word(piece) if words else Word(piece, _escaped(piece), ()) for piece in pieces]


def _word(text: str) -> Word:
    parts = _parts().findall(text)
    pattern = "".join(map(_pattern, parts))
    if re.search(f"[{_UNSPACED}]", text):
        return Word(text, pattern, ())
    choices = list(map(_terms, parts))
    listed = text.isprintable() and prod(map(len, choices)) <= _MOST_TERMS
    terms = tuple(map("".join, product(*choices))) if listed else ()
    return Word(text, f"(?<![^{BREAKS}]){pattern}(?![^{BREAKS}])", terms)


def _pattern(part: str) -> str:
    letters = _spellings().get(part, "")
    if len(part) == 1:
        return f"[{_escaped(part + letters)}][{MARKS}]*+"
    return f"(?:[{letters}][{MARKS}]*+|{''.join(map(_pattern, part))})"


def _terms(part: str) -> list[str]:
    """The index takes off case and accents, but keeps `ø` apart from `o`, and `ß` from `ss`."""
    apart = product(*map(_terms, part)) if len(part) > 1 else [(part,)]
    return sorted({*map("".join, apart), *map(_as_listed, _spellings().get(part, ""))})


def _as_listed(letter: str) -> str:
    """A letter stays as it is if the index may not know it, or may give it another small form, as with `İ`."""
    if unicodedata.ucd_3_2_0.category(letter) == "Cn" or len(letter.casefold()) > 1:
        return letter
    return unicodedata.normalize("NFD", letter)[0].casefold()


def _escaped(text: str) -> str:
    return "".join(letter if letter.isalnum() else f"\\x{{{ord(letter):x}}}" for letter in text)


@cache
def _spellings() -> dict[str, str]:
    """The letters that stand for each plain one, or for several as `ß` does."""
    found: dict[str, str] = defaultdict(str)
    is_old = re.compile(f"[{_OLD_CYRILLIC}]").match
    for letter, plain in plain_letters().items():
        if plain and letter.isalpha() and not is_old(letter):
            found[plain] += letter
    return dict(found)


@cache
def _parts() -> re.Pattern[str]:
    several = sorted((plain for plain in _spellings() if len(plain) > 1), key=len, reverse=True)
    return re.compile("|".join([*several, "."]), re.DOTALL)
