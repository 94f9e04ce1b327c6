"""A user's regular expression, matched in time that grows only with the length of the text."""

import re
from collections.abc import Callable
from functools import lru_cache

from chalicelib.core.errors import BadConfig

_MOST_COPIES = 500
_TOKEN = re.compile(
    r"(?s)\\[pPxuUb]\{[^}]*\}|\\.|\[\^?\]?(?:\\.|\[:\w+:\]|[^]])*\]|\(\?[\w-]*[:)]"
    r"|\{\s*(?P<least>\d+)\s*(?P<range>,\s*(?P<most>\d*)\s*)?\}|."
)


@lru_cache(maxsize=256)
def matcher(pattern: str) -> Callable[[str], bool]:
    """Says whether the whole of a text matches."""
    from pydantic_core import SchemaError, SchemaValidator

    try:
        # Alone first, since the brackets below would balance a pattern such as `a)(b`.
        SchemaValidator({"type": "str", "pattern": pattern, "regex_engine": "rust-regex"})
        whole = SchemaValidator({"type": "str", "pattern": rf"\A(?:{pattern})\z", "regex_engine": "rust-regex"})
    except SchemaError as error:
        reason = str(error).splitlines()[-1].rpartition("rror: ")[2].strip(" .")
        raise BadConfig(f"has a pattern that cannot be used: {reason}.") from None
    if _copies(pattern) > _MOST_COPIES:
        message = f"has a pattern that would be slow: its counted repeats make over {_MOST_COPIES} copies."
        raise BadConfig(message, "Use + or * in the place of a large count.")
    return whole.isinstance_python


def _copies(pattern: str) -> int:
    """How many characters its counts add when they are written out. Each may cost a step for each letter of a value.

    A repeat outside brackets and before any choice, as in `.{1,4000}`, is at one place at a time, and costs nothing.
    """
    sizes, last, copies, has_chosen = [0], 0, 0, False
    for token in _TOKEN.finditer(pattern):
        text = token[0]
        if token["least"]:
            added = last * max(int(token["most"] or token["least"]) - 1, 0)
            copies += added if has_chosen or sizes[1:] else 0
            sizes[-1] += added
            last += added
            has_chosen |= bool(token["range"])
        elif text in ("*", "+", "?", "|"):
            has_chosen = True
        elif text.startswith("("):
            sizes += [] if text.endswith(")") else [0]
        else:
            last = sizes.pop() if text == ")" and sizes[1:] else 1
            sizes[-1] += last
    return copies
