"""What the rules declare of a field, in the catalog: its type, which no values outvote, and whether it is a list."""

from collections.abc import Iterable

from chalicelib.core.catalog import TEXT_KEY, Field, Fields, field_at, path_to, walk
from chalicelib.rules.fields import FieldRule


def declare_types(fields: Fields, rules: Iterable[FieldRule], id_names: Iterable[str]) -> None:
    """In place. An ID is always a single text."""
    ids = {path_to(name, fields) for name in id_names}
    for _, one in walk(fields):
        one.declared = None
    for rule in rules:
        if (path := path_to(rule.name, fields)) and path not in ids:
            one = field_at(fields, path)
            if rule.declared.list and not rule.declared.split:
                one.repeats = one.repeats or 1
            if holder := _holder_of_values(one):
                holder.declared = rule.kind


def _holder_of_values(one: Field) -> Field | None:
    """An XML element with attributes has its value in its text."""
    return one.children.get(TEXT_KEY) if one.children else one
