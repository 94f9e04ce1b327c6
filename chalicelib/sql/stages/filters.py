"""Conditions as filters. A field against literals becomes a plain match, which an index can serve.

NOT is pushed down, and each comparison is asked whether it is true or whether it is false: NULL is neither.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any

from bson import ObjectId, Regex

from chalicelib.core.values import Kind
from chalicelib.sql.names.paths import Path
from chalicelib.sql.plan import Relation
from chalicelib.sql.stages.evaluator import Evaluator
from chalicelib.sql.syntax.literals import date_in
from chalicelib.sql.syntax.tree import Node, branch
from chalicelib.sql.values.columns import Computed, declared, expect_single_values
from chalicelib.sql.values.comparisons import MIRRORED, bounded, equals, ordered, spells_dates
from chalicelib.sql.values.conversions import Value, literal
from chalicelib.sql.values.like import OPTIONS, regex_of
from chalicelib.sql.values.mql import BARRIER, NOTHING, Filter, Stage, combined
from chalicelib.sql.values.ordering import is_spelled

_DEEPEST = 8
_OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}
_BSON_TYPES: dict[Kind, str] = {"text": "string", "number": "number", "boolean": "bool", "date": "date"}


def filtered(rows: Relation, conditions: Sequence[Node], evaluator: Evaluator) -> Relation:
    """The rows that meet all the conditions. What needs no working fields is matched first, where indexes are."""
    builder = _FilterBuilder(evaluator, rows.id_prefix)
    guarded = rows.stages[-1:] == [BARRIER]
    early: list[Filter] = []
    late: list[Filter] = []
    for condition in conditions:
        before = evaluator.waiting
        found = builder.filter(condition, True, _DEEPEST)
        (early if evaluator.waiting == before and not (guarded and _computes(found)) else late).append(found)
    stages = [*rows.stages[:-1], *_match(early), BARRIER] if guarded else [*rows.stages, *_match(early)]
    return replace(rows, stages=[*stages, *evaluator.flush(), *_match(late)])


def _match(filters: list[Filter]) -> list[Stage]:
    return [{"$match": combined("$and", filters)}] if filters else []


def _computes(found: Filter) -> bool:
    return "$expr" in found or any(map(_computes, [*found.get("$and", ()), *found.get("$or", ())]))


class _FilterBuilder:
    def __init__(self, evaluator: Evaluator, id_prefix: str | None) -> None:
        self._evaluator = evaluator
        self._id_prefix = id_prefix

    def filter(self, node: Node, truth: bool, room: int) -> Filter:
        if node.op == "not":
            return self.filter(node.args[0], not truth, room)
        if node.op in ("and", "or") and room:
            operator = "$and" if (node.op == "and") == truth else "$or"
            return combined(operator, [self.filter(part, truth, room - 1) for part in node.args])
        if node.op == "compare" and node.args[0].op == "literal":
            node = branch("compare", MIRRORED[node.value], *reversed(node.args))
        if node.op in ("compare", "in", "between", "like", "null") and _is_plain(node):
            return self._plain(node, truth) or self._expression(node, truth)
        return self._expression(node, truth)

    def _expression(self, node: Node, truth: bool) -> Filter:
        return {"$expr": self._evaluator.holds(node, truth)}

    def _plain(self, node: Node, truth: bool) -> Filter | None:
        path: Path = node.args[0].value
        if isinstance(path.leaf, Computed):
            return None
        if node.op == "null":
            return None if path.many else {path.dotted: None if truth else {"$ne": None}}
        value = expect_single_values(declared(node.args[0]))
        if node.op == "in" or (node.op == "compare" and node.value == "="):
            return self._among(node, value, truth)
        if node.op == "compare" and node.value == "<>":
            return None if path.many or spells_dates(value) else self._among(node, value, not truth)
        if (path.many or path.text) and not truth:
            return None
        if any(argument.value is None for argument in node.args[1:]):
            return None
        return self._like(node, value, truth) if node.op == "like" else self._range(node, value, truth)

    def _among(self, node: Node, value: Value, truth: bool) -> Filter | None:
        path, choices = node.args[0].value, node.args[1:]
        if truth and path.is_id and value.type == "text" and not value.strays:
            # An ID is its exact text.
            ids = [one for choice in choices for one in equals(replace(value, origin=None), choice)]
            if self._id_prefix is None:
                return {path.dotted: _any_of(list(map(str, ids)))}
            return {"_id": _any_of([f"{self._id_prefix}{one}" for one in ids])}
        if spells_dates(value):
            return self._near_dates(node, value, choices, choices) if truth else None
        wanted = [one for choice in choices for one in equals(value, choice)]
        if "other" in value.kinds and value.type == "text" and not all(ObjectId.is_valid(one.value) for one in choices):
            return None  # It may be the spelling of a UUID or of other bytes.
        if value.type == "boolean" and "text" in value.strays:
            return None  # `TRUE` counts in any letter case.
        if not truth:
            if path.many or not choices:
                return None
            unknown = any(choice.value is None for choice in choices)
            return (
                NOTHING if unknown else combined("$and", [*_at(path, {"$nin": wanted}), {path.dotted: {"$ne": None}}])
            )
        return combined("$or", _at(path, _any_of(wanted)))

    def _like(self, node: Node, value: Value, truth: bool) -> Filter | None:
        path: Path = node.args[0].value
        if value.kinds - {"text", "object"}:
            return None
        regex = Regex(regex_of(node.args[1], node.value), OPTIONS)
        return combined("$or", _at(path, regex if truth else {"$type": "string", "$not": regex}))

    def _near_dates(self, node: Node, value: Value, lows: Sequence[Node], highs: Sequence[Node]) -> Filter | None:
        """Dates that are stored as text: an index finds the days around the limits, whatever the zones are."""
        if value.kinds - {"text", "object"} or value.spellings:
            return None
        try:
            tests = {"$gte": min(_day(low, -1) for low in lows)} if lows else {}
            tests |= {"$lt": max(_day(high, 2) for high in highs)} if highs else {}
        except (ValueError, OverflowError):
            return None
        near = combined("$or", _at(node.args[0].value, tests)) if tests else NOTHING
        return combined("$and", [near, self._expression(node, True)])

    def _range(self, node: Node, value: Value, truth: bool) -> Filter | None:
        path, limits = node.args[0].value, node.args[1:]
        if is_spelled(value):
            lows = limits[:1] if node.value in (None, ">", ">=") else ()
            highs = limits[-1:] if node.value in (None, "<", "<=") else ()
            return self._near_dates(node, value, lows, highs) if truth and spells_dates(value) else None
        tests: Filter = {}
        for symbol, limit in zip((">=", "<=") if node.op == "between" else (node.value,), limits, strict=True):
            side, bound = ordered(value, literal(limit))
            if not side.type == bound.type == value.type or bound.literal is None:
                return None
            tests.update([bounded(symbol if truth else _OPPOSITE[symbol], bound.literal.value)])
        ways = _at(path, tests) if truth else [one for test in tests.items() for one in _at(path, dict([test]))]
        # MongoDB's own `<` passes over other kinds, as SQL's must, except for those that count as the field's type.
        counted = value.strays - {"object"} if value.type == "text" else value.strays & {"text"}
        if "other" in counted:
            return None
        ways += [one for kind in sorted(counted) for one in _at(path, {"$type": _BSON_TYPES[kind]})]
        exact = not counted and not (path.many and len(tests) > 1)
        return combined("$and", [combined("$or", ways), *([] if exact else [self._expression(node, truth)])])


def _is_plain(node: Node) -> bool:
    if node.args[0].op != "column" or any(argument.op != "literal" for argument in node.args[1:]):
        return False
    path: Path = node.args[0].value
    # A match looks one level into an array, and takes a key of digits there for a place.
    tricky = path.many and any("array" in step.elements or step.name.isdigit() for step in path.steps)
    return bool(path.dotted) and not tricky


def _at(path: Path, test: Any) -> list[Filter]:
    """The test on each place where the field keeps its single values."""
    return [{one.dotted: test} for one in path.places]


def _day(limit: Node, later: int) -> str:
    moment = date_in(str(limit.value))
    if moment is None:
        raise ValueError(limit.value)
    return (moment + timedelta(days=later)).date().isoformat()


def _any_of(values: list[Any]) -> Any:
    return values[0] if len(values) == 1 else {"$in": values}
