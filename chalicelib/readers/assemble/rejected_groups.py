"""The `replace_by` group of a rejected row, as far as it can be read."""

from collections.abc import Iterable
from typing import Any

from chalicelib.core.model import LooseGroup, Marker
from chalicelib.core.names import fold
from chalicelib.core.values import as_text
from chalicelib.readers.inference.date_keys import key_spelling
from chalicelib.readers.tabular.sheet import Unreadable


def loose_group(values: Iterable[Any]) -> LooseGroup:
    """Spelled so that a cell as it was sent is like the value that it would have become."""
    texts = ("" if one is None or isinstance(one, Unreadable | Marker | list) else as_text(one) for one in values)
    return tuple(fold(key_spelling(text.strip())).removesuffix(".0") or None for text in texts)
