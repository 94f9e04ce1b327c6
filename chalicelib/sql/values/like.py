"""LIKE as a regular expression that cannot stall.

Each `%` starts an atomic group. Taking the first place where a piece fits is always right, so nothing is tried twice.
"""

from chalicelib.core.values import as_text as spelled
from chalicelib.sql.syntax.tree import Node
from chalicelib.sql.values.conversions import FALSE, TRUE, UNKNOWN, Value, cast_to_text
from chalicelib.sql.values.mql import Mql, cond, constant, let, replaced, strict
from chalicelib.sql.values.text_size import byte_length, if_it_fits

MAX_PATTERN = 1000
OPTIONS = "is"

_LONGEST_REGEX = 32 * 1024  # MongoDB takes none longer.
_START, _ANY, _END = r"\A(?:", ")(?>.*?", r"\z)"


def regex_of(pattern: Node, escape: str | None) -> str:
    text = spelled(pattern.value)
    if len(text) > MAX_PATTERN:
        raise pattern.error(f"A LIKE pattern may have {MAX_PATTERN:,} characters at most")
    pieces = [""]
    characters = iter(text)
    for character in characters:
        if character == escape:
            pieces[-1] += _quoted(following) if (following := next(characters, "")) else "(?!)"
        elif character == "%":
            pieces += [""] * (bool(pieces[-1]) or len(pieces) == 1)
        else:
            pieces[-1] += "." if character == "_" else _quoted(character)
    if len(pieces) == 3 and not pieces[0] and not pieces[2]:
        return pieces[1]
    open_ended = len(pieces) > 1 and not pieces[-1]
    return _START + (_ANY.join(pieces[:-1]) + ")" if open_ended else _ANY.join(pieces) + _END)


def is_like(node: Node, text: Value, pattern: Value) -> Value:
    if pattern.literal and pattern.type != "null":
        regex = constant(regex_of(pattern.literal, node.value))
    elif node.value and pattern.type != "null":
        raise node.error("ESCAPE needs a pattern in single quotes")
    else:
        regex = _regex_of_value(cast_to_text(pattern).mql)

    def test(subject: Mql, expression: Mql) -> Mql:
        return cond({"$regexMatch": {"input": subject, "regex": expression, "options": OPTIONS}}, TRUE, FALSE)

    return Value(strict(test, cast_to_text(text).mql, regex, otherwise=UNKNOWN), "truth")


def _regex_of_value(pattern: Mql) -> Mql:
    pattern = let(lambda text: if_it_fits(text, byte_length(text), _LONGEST_REGEX), pattern)
    for old, new in (("\\", r"\\"), ("\0", r"\x00"), ("_", "."), ("%", _ANY)):
        pattern = replaced(pattern, old, rf"\E{new}\Q")
    return {"$concat": [rf"{_START}\Q", pattern, rf"\E{_END}"]}


def _quoted(character: str) -> str:
    return character if character.isalnum() or not character.isascii() else f"\\x{ord(character):02x}"
