"""UPPER and LOWER in every script. MongoDB's own change only A to Z, so the other letters are looked up in a table."""

from collections.abc import Callable
from functools import cache

from chalicelib.sql.values.mql import Mql, cond, constant, let, matches, reduced, replaced

_LAST_CASED = 0x1E943
_BEYOND_ASCII = r"[^\x00-\x7f]"
_FINAL_SIGMA = r"(?<=\p{L})Σ(?!\p{L})"


def upper(text: Mql) -> Mql:
    return {"$toUpper": [cond(matches(text, _BEYOND_ASCII), _translated(text, str.upper), text)]}


def lower(text: Mql) -> Mql:
    translated = let(lambda one: _translated(one, _small), _with_final_sigmas(text))
    return {"$toLower": [cond(matches(text, _BEYOND_ASCII), translated, text)]}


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
