"""A field's declared type, in the catalog, where no number of other values outvotes it."""

from collections.abc import Iterable

from chalicelib.core.catalog import TEXT_KEY, Field, Fields, field_at, path_to, walk
from chalicelib.rules.fields import FieldRule


def declare_types(fields: Fields, rules: Iterable[FieldRule], id_names: Iterable[str]) -> None:
    """In place. An ID is always text."""
    ids = {path_to(name, fields) for name in id_names}
    for _, one in walk(fields):
        one.declared = None
    for rule in rules:
        if (path := path_to(rule.name, fields)) and path not in ids:
            for one in holders_of_values(field_at(fields, path)):
                one.declared = rule.kind


def holders_of_values(one: Field) -> list[Field]:
    """An XML element with attributes has its value in its text."""
    return [one.children[TEXT_KEY]] if TEXT_KEY in one.children else [] if one.children else [one]
