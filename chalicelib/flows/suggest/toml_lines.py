"""Settings as the feeds file spells them."""

import json
import re
from collections.abc import Iterator
from typing import Any

from chalicelib.core.config.shapes import TomlTable


def toml_lines(settings: TomlTable) -> Iterator[str]:
    """A table has a line for each column, so that the choices for several doubts can stand together."""
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from (f"{key}.{toml_key(name)} = {_value(one)}" for name, one in value.items())
        else:
            yield f"{key} = {_value(value)}"


def toml_key(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else _value(name)


def _value(value: Any) -> str:
    if isinstance(value, list):
        return _value(value[0]) if len(value) == 1 else f"[{', '.join(map(_value, value))}]"
    text = json.dumps(value, ensure_ascii=False)
    return "".join(one if one.isprintable() else f"\\U{ord(one):08x}" for one in text)
