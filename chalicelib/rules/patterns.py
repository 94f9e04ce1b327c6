"""A user's regular expression, matched in time that grows only with the length of the text."""

from collections.abc import Callable
from functools import lru_cache

from chalicelib.core.errors import BadConfig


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
    return whole.isinstance_python
