"""Keeping a query from filling the server's memory with text.

How long a text gets depends on the records, so MongoDB checks that itself, before it builds one. All the functions of
a query share one allowance for each row.
"""

from chalicelib.core.errors import BadQuery
from chalicelib.core.limits import MB, RECORD_BYTES
from chalicelib.sql.values.conversions import Value
from chalicelib.sql.values.mql import Mql, cond, is_type, let, or_else

ROW_BYTES = 64 * MB
LONGEST_TEXT = 16 * MB

_SIGNAL = "feeddock: text too long"


def share(texts: int) -> int:
    """The bytes that each text may have, in a query that works on this many."""
    return min(ROW_BYTES // max(texts, 1), LONGEST_TEXT)


def byte_length(text: Mql) -> Mql:
    return {"$strLenBytes": or_else(text, "")}


def if_it_fits(value: Mql, size: Mql, most: int) -> Mql:
    """The value, or else the query fails. MongoDB has no operator for that, but a failed conversion names its input."""
    return cond({"$toInt": cond({"$gt": [size, most]}, _SIGNAL, 1)}, value)


def limited(value: Value, most: int) -> Value:
    """An argument of a function of text. Where any stored text would fit, it needs no check."""
    if most >= RECORD_BYTES or value.literal or "text" not in value.kinds:
        return value

    def checked(one: Mql) -> Mql:
        return if_it_fits(one, byte_length(cond(is_type(one, "string"), one)), most)

    return value.with_mql(let(checked, value.mql))


def explained(error: BadQuery) -> BadQuery:
    """MongoDB's error in our words, if `if_it_fits` caused it."""
    if _SIGNAL not in error.message:
        return error
    hint = (
        f"One text may have {LONGEST_TEXT // MB} MB, and all parts of a query share {ROW_BYTES // MB} MB a row. "
        "Use fewer of REPLACE, || and GROUP_CONCAT, and name a long field less often."
    )
    return BadQuery("The query builds a text that is too long.", hint)
