"""An old and a new value, cut short for a receipt."""

from typing import Any

import orjson

from chalicelib.core.values import shown

_EXCERPT_CHARACTERS = 200
_LEAD_CHARACTERS = 40


def excerpts(old: Any, new: Any) -> tuple[Any, Any]:
    """Two values for a receipt. Of long texts, the part where they begin to differ."""
    pair = [orjson.dumps(one).decode() if isinstance(one, dict | list) else one for one in (shown(old), shown(new))]
    texts = [one for one in pair if isinstance(one, str)]
    if max(map(len, texts), default=0) <= _EXCERPT_CHARACTERS:
        return pair[0], pair[1]
    start = max(_common_length(*texts) - _LEAD_CHARACTERS, 0) if len(texts) == 2 else 0
    return _cut(pair[0], start), _cut(pair[1], start)


def _common_length(one: str, other: str) -> int:
    return next(
        (at for at, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1]), min(len(one), len(other))
    )


def _cut(value: Any, start: int) -> Any:
    if not isinstance(value, str):
        return value
    stop = start + _EXCERPT_CHARACTERS
    return ("…" if start else "") + value[start:stop] + ("…" if len(value) > stop else "")
