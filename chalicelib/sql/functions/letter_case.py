"""UPPER, LOWER and NOCASE in every script. MongoDB changes only A to Z, so other letters are looked up in a table."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from string import ascii_lowercase, ascii_uppercase

from chalicelib.sql.syntax.literals import date_in
from chalicelib.sql.values.conversions import Value, by_kind, literal
from chalicelib.sql.values.mql import Mql, cond, constant, let, matches, reduced, replaced, strict
from chalicelib.sql.values.ordering import order_of

_LAST_CASED = 0x1E943
_BEYOND_ASCII = r"[^\x00-\x7f]"
_FINAL_SIGMA = r"(?<=\p{L})Σ(?!\p{L})"
_ACCENTS = re.compile("[\\u0300-\\u036f]")
_WITHOUT_STROKES = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe"})


def upper(text: Mql) -> Mql:
    return {"$toUpper": [cond(matches(text, _BEYOND_ASCII), _translated(text, str.upper), text)]}


def lower(text: Mql) -> Mql:
    translated = let(lambda one: _translated(one, _small), _with_final_sigmas(text))
    return {"$toLower": [cond(matches(text, _BEYOND_ASCII), translated, text)]}


def folded(value: Value) -> Value:
    """The value as COLLATE NOCASE compares it. Dates stay, since their T and Z are no letters."""
    if value.literal and value.type == "text" and not date_in(value.literal.value):
        return literal(replace(value.literal, value=without_case(value.literal.value)))
    if value.literal or order_of(value) == "date":
        return value

    def fold(text: Mql) -> Mql:
        small = {"$toLower": [cond(matches(text, _BEYOND_ASCII), _translated(text, _plain), text)]}
        return strict(lambda _: small, text)

    return value.with_mql(by_kind(value, {"text": lambda text: let(fold, text)}, keep=True))


def without_case(text: str) -> str:
    """Also without accents."""
    return "".join(map(_plain, text))


def plain_letters() -> dict[str, str]:
    """What `without_case` makes of each letter that it changes."""
    old, new = (letters.split(" ") for letters in _table(_plain))
    return dict(zip([*ascii_uppercase, *old], [*ascii_lowercase, *new], strict=True))


def _plain(letter: str) -> str:
    if unicodedata.category(letter) not in ("Lu", "Ll", "Lt", "Mn"):
        return letter
    bare = _ACCENTS.sub("", unicodedata.normalize("NFD", letter.casefold()))
    return bare.translate(_WITHOUT_STROKES)


def _small(letter: str) -> str:
    return letter.lower()[0]  # Python adds a combining dot to the i of İ, which nobody would type.


def _translated(text: Mql, change: Callable[[str], str]) -> Mql:
    """One replacement for each different letter, so the time grows only with the text's length."""
    old, new = ({"$split": [constant(letters), " "]} for letters in _table(change))
    letters = {"$setUnion": [let(lambda found: f"{found}.match", _found(text, _pattern(change)))]}

    def replace_letter(result: Mql, letter: Mql) -> Mql:
        return replaced(result, letter, {"$arrayElemAt": [new, {"$indexOfArray": [old, letter]}]})

    return reduced(letters, text, replace_letter)


def _with_final_sigmas(text: Mql) -> Mql:
    """Greek has another small sigma at the end of a word."""

    def replace_sigma(result: Mql, found: Mql) -> Mql:
        after = {"$substrCP": [result, {"$add": [f"{found}.idx", 1]}, 2**30]}
        return {"$concat": [{"$substrCP": [result, 0, f"{found}.idx"]}, "ς", after]}

    return reduced(_found(text, _FINAL_SIGMA), text, replace_sigma)


def _found(text: Mql, pattern: str) -> Mql:
    return {"$regexFindAll": {"input": text, "regex": pattern}}


@cache
def _table(change: Callable[[str], str]) -> tuple[str, str]:
    letters = [letter for letter in map(chr, range(128, _LAST_CASED + 1)) if change(letter) != letter]
    return " ".join(letters), " ".join(map(change, letters))


@cache
def _pattern(change: Callable[[str], str]) -> str:
    """Finds each letter of the table once, where it stands last."""
    runs: list[list[str]] = []
    for letter in _table(change)[0].split(" "):
        if runs and ord(runs[-1][-1]) + 1 == ord(letter):
            runs[-1].append(letter)
        else:
            runs.append([letter])
    ranges = "".join(run[0] if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs)
    return rf"(?s)([{ranges}])(?!.*?\1)"
