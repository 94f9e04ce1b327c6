"""UNION ALL: the rows of several queries, one after another, under the first one's names."""

from collections.abc import Sequence
from dataclasses import replace

from chalicelib.core.catalog import Field, Fields, sum_fields
from chalicelib.sql.names.collation import is_blind
from chalicelib.sql.plan import Relation, SortKey
from chalicelib.sql.syntax.tree import Node, Source
from chalicelib.sql.values.columns import Computed, column_of, read, shaped, show
from chalicelib.sql.values.conversions import one_of, shared_origin
from chalicelib.sql.values.mql import SCRATCH, Mql, Stage, or_else


def united(parts: Sequence[Relation], source: Source) -> Relation:
    widths = [len(part.fields) for part in parts]
    if len(set(widths)) > 1:
        counts = " and ".join(map(str, dict.fromkeys(widths)))
        raise source.error(f"The parts of this UNION have {counts} columns", "Select NULL for what a part lacks.")
    fields: Fields = {}
    rows: list[dict[str, Mql]] = [
        {"_id": {"part": number, **{f"k{place}": or_else(f"${key.path}") for place, key in enumerate(part.keys)}}}
        for number, part in enumerate(parts)
    ]
    for place, stacked in enumerate(zip(*(part.fields.items() for part in parts), strict=True)):
        key = f"{SCRATCH}c{place}"
        values, shape = _common([column_of(own_key, one, source.position) for own_key, one in stacked])
        fields[key] = replace(shape, name=stacked[0][1].name)
        for row, value in zip(rows, values, strict=True):
            row[key] = value
    first, *others = (part.then([{"$replaceWith": row}]) for part, row in zip(parts, rows, strict=True))
    unions: list[Stage] = [{"$unionWith": {"coll": part.collection, "pipeline": part.stages}} for part in others]
    return Relation(first.collection, [*first.stages, *unions], fields, [SortKey("_id")])


def _common(columns: list[Node]) -> tuple[list[Mql], Field]:
    """Each part's value for one column, and the shape that they share. Each value keeps the type that it had."""
    if any(column.value.leaf.children or "array" in column.value.leaf.elements for column in columns):
        shapes = ({"": column.value.leaf} for column in columns)
        return [show(column.value)[0] for column in columns], _with_every_kind(sum_fields(*shapes)[""], columns)
    values: list[Mql] = []
    typed = list(map(read, columns))
    # A part that selects a literal, such as NULL, does not take its order from the column.
    leaves = [column.value.leaf for column in columns]
    varying = [
        one for one, leaf in zip(typed, leaves, strict=True) if not (isinstance(leaf, Computed) and leaf.value.literal)
    ]
    value = replace(one_of(typed, values.extend), origin=shared_origin(varying))
    return values, shaped(value, blind=any(map(is_blind, columns)))[1]


def _with_every_kind(total: Field, columns: list[Node]) -> Field:
    """A sum loses the kinds that computed columns list with a count of 0."""
    for column in columns:
        total.kinds = dict.fromkeys(column.value.leaf.kinds, 1) | total.kinds
        total.elements = dict.fromkeys(column.value.leaf.elements, 1) | total.elements
    return total
