"""Giving each document the rows of another table that match it: the step behind every join and subquery.

Equalities between the two sides find the rows: through an index if there is one, and otherwise by sorting both sides
together. Only where there is no equality does each document go through all the rows.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from chalicelib.core.errors import BadQuery
from chalicelib.core.values import Kind
from chalicelib.sql.plan import Relation, sort_by
from chalicelib.sql.stages.evaluator import Evaluator, variables_in
from chalicelib.sql.stages.filters import filtered
from chalicelib.sql.syntax.tree import SUBQUERIES, Node, equal_sides
from chalicelib.sql.values.columns import declared, expect_single_values
from chalicelib.sql.values.comparisons import equated, is_id, spells_dates
from chalicelib.sql.values.conversions import Value, apply, as_date, as_number, cast_to_text
from chalicelib.sql.values.mql import SCRATCH, Mql, Stage, constant, flattened, new_variable, or_else, present

_MARK = f"{SCRATCH}m"
_NO_KEY = constant({"no": "key"})
"""Stands for NULL: in a look-up, where NULL would find every record that lacks the field, and as a key for IS."""
_AS_KIND = {"text": cast_to_text, "number": as_number, "date": as_date}
_INDEXED_KINDS: frozenset[Kind] = frozenset({"text", "number", "date"})


class Equality(NamedTuple):
    condition: Node
    inner: Node
    """The side that is about the rows."""
    outer: Node
    """The side that is about the document, in the document's own terms."""

    @property
    def matches_null(self) -> bool:
        return bool(self.condition.value == "IS")

    @property
    def has_id(self) -> bool:
        return any(side.op == "column" and side.value.is_id for side in (self.inner, self.outer))


@dataclass(frozen=True)
class Match:
    rows: Relation
    conditions: Sequence[Node]
    """What a row must meet. They refer to the document through variables."""
    variables: Mapping[str, Node]
    """What each variable holds."""
    correlated: bool = False
    """Whether the stages of `rows` use variables too, so that they must run for each document."""

    @property
    def equalities(self) -> list[Equality]:
        found = []
        for condition in self.conditions if not self.correlated else ():
            sides = equal_sides(condition)
            for inner, outer in zip(sides, reversed(sides), strict=True):
                if inner.has("column") and outer.has("outer") and not (inner.has("outer") or outer.has("column")):
                    in_own_terms = outer.replacing("outer", lambda node: self.variables[node.value.name])
                    found.append(Equality(condition, inner, in_own_terms))
        return found

    def without(self, equalities: Sequence[Equality]) -> list[Node]:
        return [one for one in self.conditions if not any(one is equality.condition for equality in equalities)]

    def indexed(self) -> Equality | None:
        """The equality that an index can serve, the ID's before any other."""
        usable = [
            one for one in self.equalities if not one.matches_null and is_indexed(self.rows, one.inner, one.outer)
        ]
        return min(usable, key=lambda one: not one.inner.value.is_id, default=None)


@dataclass(frozen=True)
class Finish:
    """What becomes of one document's rows."""

    stages: Sequence[Stage] = ()
    correlated: bool = False
    """Whether the stages must run for each document: they use variables, or they make a row even of none."""
    first_only: bool = False
    in_order: bool = False
    """Whether a look-up is to give the rows in the order of their keys."""


def is_indexed(rows: Relation, inner: Node, wanted: Node) -> bool:
    """Whether an index finds every row in which this is equal to what is wanted."""
    if inner.op != "column" or not rows.indexed:
        return False
    stored = declared(inner)
    if _is_stored_id(rows, inner):
        return True
    if inner.value.dotted not in rows.indexed or inner.value.text or not stored.kinds <= _INDEXED_KINDS:
        return False
    other = _type_of(wanted)
    if is_id(other):
        return True
    # Text that is read as a number or a date has more spellings than can be looked up.
    if stored.type == other.type and not (spells_dates(stored) or spells_dates(other)):
        return True
    return stored.type != "text" and not stored.strays and (stored.type == "date" or not spells_dates(other))


def attach(evaluator: Evaluator, match: Match, finish: Finish, name: str) -> None:
    """Give each of the evaluator's documents its finished rows, in this working field: an array, or null for none."""
    equalities = match.equalities
    equality = match.indexed()
    # Documents that share a key would each have its rows read and finished again.
    repeats = finish.stages and not (finish.correlated or match.without(equalities))
    if equality and (equality.has_id or not repeats):
        _look_up(evaluator, name, match, finish, equality)
    elif equalities:
        _sort_together(evaluator, name, match, finish, equalities)
    else:
        ordering = [sort_by(match.rows.keys)] if finish.in_order else []
        pipeline = [*match.rows.stages, *ordering, *_rest(evaluator, match, match.conditions, finish)]
        lookup = {"from": match.rows.collection, "let": _values(evaluator, match), "pipeline": pipeline, "as": name}
        evaluator.run([{"$lookup": lookup}])


def keys_of(evaluator: Evaluator, inner: Evaluator, equalities: Sequence[Equality]) -> tuple[list[Value], list[Value]]:
    """For the documents and for the rows, the values that are the same exactly if the equalities hold."""
    pairs = [_equated(evaluator.value(one.outer), inner.value(one.inner)) for one in equalities]
    keys = [
        [_with_null_as_key(side) if one.matches_null else side for side in pair]
        for one, pair in zip(equalities, pairs, strict=True)
    ]
    return [pair[0] for pair in keys], [pair[1] for pair in keys]


def _with_null_as_key(key: Value) -> Value:
    return Value(or_else(key.mql, [_NO_KEY] if key.many else _NO_KEY), "mixed", many=key.many)


def merge(
    evaluator: Evaluator, name: str, keys: Sequence[Value], rows: Relation, row_keys: Sequence[Value], finish: Finish
) -> None:
    """Set `name` to the finished rows whose keys are the document's, or to null if there is none.

    The rows of each key become one document. It is sorted in before those with its key, and handed down to them.
    """
    places = [f"{_MARK}{place}" for place in range(len(keys))]
    gather = {"$firstN": {"input": "$row", "n": 1}} if finish.first_only else {"$push": "$row"}
    grouped = [
        *rows.stages,
        {"$replaceWith": {"row": "$$ROOT", **_keyed(places, row_keys)}},
        *_unwinding(places, row_keys),
        {"$match": {place: {"$ne": None} for place in places}},
        {"$group": {"_id": {place: f"${place}" for place in places}, name: gather}},
        {"$replaceWith": {_MARK: True, name: f"${name}", **{place: f"$_id.{place}" for place in places}}},
        *_over_array(name, finish.stages, {}),
    ]
    window = {"partitionBy": {place: f"${place}" for place in places}, "sortBy": {_MARK: -1}}
    stages = [
        {"$set": {**_keyed(places, keys), name: None}},
        *_unwinding(places, keys),
        {"$unionWith": {"coll": rows.collection, "pipeline": grouped}},
        {"$setWindowFields": {**window, "output": {name: {"$locf": f"${name}"}}}},
        {"$match": {_MARK: None}},
        {"$unset": places},
    ]
    if any(key.many for key in keys):
        document = {"$unsetField": {"field": name, "input": "$$ROOT"}}
        stages += [
            {"$group": {"_id": document, "found": {"$push": or_else(f"${name}", [])}}},
            {"$replaceWith": {"$mergeObjects": ["$_id", {name: {"$setUnion": [flattened("$found")]}}]}},
        ]
    evaluator.reordered = True
    evaluator.run(stages)


def explained(error: BadQuery) -> BadQuery:
    """MongoDB's error in our words, if one of the documents that `merge` gathers was too large for it."""
    if not any(f"First element: {start}{_MARK}" in error.message for start in ("", "_id: { ")):
        return error
    hint = "Add the joined field to its collection's indexes, or select fewer of that collection's columns."
    return BadQuery("Too many rows share one value for a join without an index.", hint)


def _look_up(evaluator: Evaluator, name: str, match: Match, finish: Finish, equality: Equality) -> None:
    rows, wanted = match.rows, expect_single_values(evaluator.value(equality.outer))
    by_id = _is_stored_id(rows, equality.inner)
    if by_id:
        forms = [
            apply(lambda one: Value({"$concat": [constant(rows.id_prefix), cast_to_text(one).mql]}, "text"), wanted)
        ]
    else:
        forms = [apply(_AS_KIND[kind], wanted) for kind in sorted(declared(equality.inner).kinds)]
    if len(forms) == 1 and not wanted.many:
        probe = or_else(forms[0].mql, _NO_KEY)
    else:
        lists = [or_else(form.mql, []) if form.many else [form.mql] for form in forms]
        probe = present({"$concatArrays": [*lists, [_NO_KEY]]})
    exact = by_id or declared(equality.inner).kinds == wanted.kinds == {wanted.type}
    conditions = match.without([equality] if exact else [])
    ordering = [sort_by(rows.keys)] if finish.in_order and (wanted.many or not by_id) else []
    lookup = {
        "from": rows.collection,
        "localField": name,
        "foreignField": "_id" if by_id else equality.inner.value.dotted,
        "let": _values(evaluator, match, None if finish.correlated else conditions),
        "pipeline": [*rows.stages, *_rest(evaluator, match, conditions, finish), *ordering],
        "as": name,
    }
    evaluator.run([{"$set": {name: probe}}, {"$lookup": lookup}])


def _sort_together(evaluator: Evaluator, name: str, match: Match, finish: Finish, equalities: list[Equality]) -> None:
    inner = Evaluator(evaluator.text_bytes)
    keys, row_keys = keys_of(evaluator, inner, equalities)
    rows, others = match.rows.then(inner.flush()), match.without(equalities)
    if others or finish.correlated or (finish.stages and any(key.many for key in keys)):
        merge(evaluator, name, keys, rows, row_keys, Finish())
        evaluator.run(_over_array(name, _rest(evaluator, match, others, finish), _values(evaluator, match)))
    else:
        merge(evaluator, name, keys, rows, row_keys, finish)


def _rest(evaluator: Evaluator, match: Match, conditions: Sequence[Node], finish: Finish) -> list[Stage]:
    matching = filtered(replace(match.rows, stages=[]), conditions, Evaluator(evaluator.text_bytes))
    return [*matching.stages, *[{"$limit": 1}] * finish.first_only, *finish.stages]


def _values(evaluator: Evaluator, match: Match, used_by: Sequence[Node] | None = None) -> dict[str, Mql]:
    names = match.variables if used_by is None else sorted(variables_in(used_by))
    return {name: evaluator.value(match.variables[name]).mql for name in names}


def _over_array(name: str, stages: Sequence[Stage], variables: dict[str, Mql]) -> list[Stage]:
    """Run stages on the rows that a working field holds."""
    rows = new_variable()
    pipeline = [{"$documents": f"$${rows}"}, *stages]
    lookup = {"let": {**variables, rows: or_else(f"${name}", [])}, "pipeline": pipeline, "as": name}
    return [{"$lookup": lookup}] if stages else []


def _is_stored_id(rows: Relation, column: Node) -> bool:
    return rows.id_prefix is not None and is_id(declared(column))


def _type_of(node: Node) -> Value:
    """What is known of a value without planning any stages for it."""
    return Value(None, "mixed") if node.has("aggregate", "distinct", *SUBQUERIES) else Evaluator(0).value(node)


def _equated(left: Value, right: Value) -> tuple[Value, Value]:
    left, right = (replace(expect_single_values(side), literal=None) for side in (left, right))
    one_left, one_right = replace(left, many=False), replace(right, many=False)
    return apply(lambda one: equated(one, one_right)[0], left), apply(lambda one: equated(one_left, one)[1], right)


def _keyed(places: list[str], keys: Sequence[Value]) -> dict[str, Mql]:
    values = [{"$setUnion": [or_else(key.mql, [None])]} if key.many else or_else(key.mql) for key in keys]
    return dict(zip(places, values, strict=True))


def _unwinding(places: list[str], keys: Sequence[Value]) -> list[Stage]:
    paths = [f"${place}" for place, key in zip(places, keys, strict=True) if key.many]
    return [{"$unwind": {"path": path, "preserveNullAndEmptyArrays": True}} for path in paths]
