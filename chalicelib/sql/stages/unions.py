"""UNION ALL: the rows of several queries, one after another, under the first one's names."""

from collections.abc import Sequence
from dataclasses import replace

from chalicelib.core.catalog import Field, Fields, sum_fields
from chalicelib.sql.names.collation import is_blind
from chalicelib.sql.names.paths import Path
from chalicelib.sql.plan import Relation, SortKey
from chalicelib.sql.syntax.literals import date_in
from chalicelib.sql.syntax.tree import FromItem, Node
from chalicelib.sql.values.columns import Computed, read, shaped, show
from chalicelib.sql.values.comparisons import is_id
from chalicelib.sql.values.conversions import apply, as_date, cast_to_text, one_of, shared_origin
from chalicelib.sql.values.mql import SCRATCH, Mql, Stage, or_else


def united(parts: Sequence[Relation], source: FromItem) -> Relation:
    widths = [len(part.fields) for part in parts]
    if len(set(widths)) > 1:
        counts = " and ".join(map(str, dict.fromkeys(widths)))
        raise source.error(f"The parts of this UNION have {counts} columns", "Select NULL for what a part lacks.")
    fields: Fields = {}
    rows: list[dict[str, Mql]] = [
        {"_id": {"part": number, **{f"k{place}": or_else(f"${key.path}") for place, key in enumerate(part.keys)}}}
        for number, part in enumerate(parts)
    ]
    for place, stacked in enumerate(zip(*(_columns(part, source) for part in parts), strict=True)):
        key = f"{SCRATCH}c{place}"
        values, shape = _common(stacked)
        fields[key] = replace(shape, name=stacked[0].value.name)
        for row, value in zip(rows, values, strict=True):
            row[key] = value
    first, *others = (part.then([{"$replaceWith": row}]) for part, row in zip(parts, rows, strict=True))
    unions: list[Stage] = [{"$unionWith": {"coll": part.collection, "pipeline": part.stages}} for part in others]
    return Relation(first.collection, [*first.stages, *unions], fields, [SortKey("_id")])


def _columns(part: Relation, source: FromItem) -> list[Node]:
    paths = (Path((key,), (one,), is_id=key == part.id_key) for key, one in part.fields.items())
    return [Node("column", path, position=source.position) for path in paths]


def _common(columns: Sequence[Node]) -> tuple[list[Mql], Field]:
    """Each part's value for one column, and the shape that they share."""
    if any(column.value.leaf.children or "array" in column.value.leaf.elements for column in columns):
        shapes = ({"": column.value.leaf} for column in columns)
        return [show(column.value)[0] for column in columns], _with_every_kind(sum_fields(*shapes)[""], columns)
    values: list[Mql] = []
    typed = list(map(read, columns))
    literals = [_literal_of(column.value.leaf) for column in columns]
    # A part that selects a literal, such as NULL, does not take its order from the column.
    varying = [one for one, literal in zip(typed, literals, strict=True) if not literal]
    if any(map(is_id, typed)):
        typed = [apply(cast_to_text, one) if one.type == "number" else one for one in typed]
    if any(one.type == "date" for one in typed):
        dated = [literal and date_in(str(literal.value)) for literal in literals]
        typed = [as_date(one) if is_date else one for one, is_date in zip(typed, dated, strict=True)]
    value = replace(one_of(typed, values.extend), origin=shared_origin(varying))
    return values, shaped(value, blind=any(map(is_blind, columns)))[1]


def _literal_of(shape: Field) -> Node | None:
    return shape.value.literal if isinstance(shape, Computed) else None


def _with_every_kind(total: Field, columns: Sequence[Node]) -> Field:
    """A sum loses the kinds that computed columns list with a count of 0."""
    for column in columns:
        total.kinds = dict.fromkeys(column.value.leaf.kinds, 1) | total.kinds
        total.elements = dict.fromkeys(column.value.leaf.elements, 1) | total.elements
    return total
