"""How records are laid out in a CSV file or a workbook. Exports write this layout, and loads read it back."""

import re
from collections.abc import Iterator

from chalicelib.core.catalog import Field, Fields, KeyPath

EXPORT_SHEET = "feeddock"
"""The name of an exported sheet. Its cells hold stored values exactly, so a load has nothing to tidy in them."""

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_HARMLESS = re.compile(r"-(([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?|[0-9]+,[0-9]+)?")


def guarded(text: str) -> str:
    """With a `'` before it if Excel would take it for a formula. `'=1` gets a second, so that it loads back as is."""
    return f"'{text}" if _needs_guard(text) else text


def unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and _needs_guard(text) else text


def _needs_guard(text: str) -> bool:
    bare = text.lstrip("'")
    return bare.startswith(FORMULA_STARTS) and not _HARMLESS.fullmatch(bare)


def column_paths(fields: Fields) -> dict[str, KeyPath]:
    """What each column holds, by its header. A name such as `a.b` can meet that path; the later one is numbered."""
    found: dict[str, KeyPath] = {}
    for name, path in _columns(fields, "", ()):
        unique, copy = name, 0
        while unique in found:
            copy += 1
            unique = f"{name}:{copy}"
        found[unique] = path
    return found


def _columns(fields: Fields, prefix: str, above: KeyPath) -> Iterator[tuple[str, KeyPath]]:
    for key, field in fields.items():
        if has_own_column(field):
            yield prefix + field.name, (*above, key)
        if has_child_columns(field):
            yield from _columns(field.children, f"{prefix}{field.name}.", (*above, key))


def has_child_columns(field: Field) -> bool:
    return bool(field.children) and "object" in field.kinds and not field.repeats


def has_own_column(field: Field) -> bool:
    """An object has one only if its path holds a value, an array or `{}` in some record."""
    return not has_child_columns(field) or len(field.kinds) > 1 or field.empties > 0


def column_letters(at: int) -> str:
    return (column_letters(at // 26 - 1) if at >= 26 else "") + chr(ord("A") + at % 26)
