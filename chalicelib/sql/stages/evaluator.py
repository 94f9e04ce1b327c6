"""A checked tree as expressions over one stream of documents."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import cast

from chalicelib.core.catalog import Field
from chalicelib.sql.functions.registry import Function, function_of
from chalicelib.sql.stages.parameters import typed_alike, typed_operands
from chalicelib.sql.syntax.tree import SUBQUERIES, Node
from chalicelib.sql.values import columns
from chalicelib.sql.values.columns import expect_single_values, shaped
from chalicelib.sql.values.comparisons import compare, is_among, is_between, negate, not_a_date
from chalicelib.sql.values.conversions import FALSE, TRUE, Value, apply, as_truth, as_value, literal, one_of
from chalicelib.sql.values.like import is_like
from chalicelib.sql.values.mql import SCRATCH, Mql, Stage, cond, depth, is_null, new_variable
from chalicelib.sql.values.ordering import common_order
from chalicelib.sql.values.text_size import limited

_SHALLOW, _TALL = 4, 8
_DEEPEST = 18
"""Atlas's shared tiers take 50 levels of nesting. One more operation, and what surrounds it, must fit above this."""


@dataclass(frozen=True, slots=True)
class Variable:
    """A value that is worked out elsewhere, as one of the query around a subquery is."""

    name: str
    value: Value = field(compare=False)


def outer(value: Value, position: int) -> Node:
    """A new variable for values of this type."""
    name = new_variable()
    return Node("outer", Variable(name, replace(value, mql=f"$${name}", literal=None)), position=position)


def variables_in(nodes: Iterable[Node]) -> set[str]:
    return {node.value.name for root in nodes for node in root.walk() if node.op == "outer"}


class Evaluator:
    """What is too deep for one expression is worked out ahead, in the stages that `flush` gives."""

    def __init__(self, text_bytes: int) -> None:
        """`text_bytes` is how long each text that a function takes or gives may be."""
        self.text_bytes = text_bytes
        self.scratch: list[str] = []
        self.reordered = False
        """Whether any of its stages has changed the order of the documents."""
        self._ahead: list[tuple[list[Stage], dict[str, Mql]]] = []
        """For each level, the stages that come first, and the working fields that are then set."""
        self._level = 0
        self._height = 0

    def value(self, node: Node) -> Value:
        return as_value(self._compile(node))

    def holds(self, node: Node, truth: bool = True) -> Mql:
        """Whether the condition is true, or whether it is false. It may be neither."""
        node = replace(node, op="found") if node.op == "among" and truth else node
        return {"$eq": [self._truth(node).mql, TRUE if truth else FALSE]}

    def shown(self, node: Node, compared: bool) -> tuple[Mql, Field]:
        """A column of the answer and its shape. Values that are to be `compared` come in their field's type."""
        if node.op == "column" and (node.value.leaf.children or not compared):
            return columns.show(node.value)
        return shaped(self.value(node))

    def keep(self, mql: Mql) -> str:
        """The name of a working field that holds this, once all that has been compiled so far is worked out."""
        self._level = len(self._ahead)
        return self._set_aside(mql)

    def new_field(self) -> str:
        self.scratch.append(f"{SCRATCH}{len(self.scratch)}")
        return self.scratch[-1]

    def run(self, stages: list[Stage]) -> None:
        """Have these stages follow all that has been compiled so far, and precede what is being compiled."""
        self._ahead.append((stages, {}))
        self._level = len(self._ahead) - 1

    def flush(self) -> list[Stage]:
        stages = [stage for first, fields in self._ahead for stage in (*first, *[{"$set": fields}] * bool(fields))]
        self._ahead, self._level = [], 0
        return stages

    @property
    def waiting(self) -> int:
        return sum(len(first) + len(fields) for first, fields in self._ahead)

    def _set_aside(self, mql: Mql) -> str:
        name = self.new_field()
        if self._level == len(self._ahead):
            self._ahead.append(([], {}))
        self._ahead[self._level][1][name] = mql
        self._level += 1
        return name

    def _compile(self, node: Node) -> Value:
        outer, self._level = self._level, 0
        above, self._height = self._height, node.height
        value = self._build(node)
        self._height = above
        # Short branches of a tall tree share one early stage. Left in place, each would cost the trunk a stage.
        if depth(value.mql) > (_SHALLOW if above - node.height > _TALL else _DEEPEST):
            value = replace(value, mql=f"${self._set_aside(value.mql)}")
        self._level = max(outer, self._level)
        return value

    def _truth(self, node: Node) -> Value:
        return as_truth(self._compile(node))

    def _build(self, node: Node) -> Value:
        match node.op:
            case "literal":
                return literal(node)
            case "column":
                return columns.read(node)
            case "outer":
                self._level = len(self._ahead)  # It may use any working field that there is so far.
                return cast(Variable, node.value).value
            case "collate":
                return self.value(node.args[0])
            case op if op in SUBQUERIES:
                return cast(Value, node.value.work_out(node, self))
            case "and" | "or":
                truths = list(map(self._truth, node.args))
                return Value({"$min" if node.op == "and" else "$max": [truth.mql for truth in truths]}, "truth")
            case "not":
                return negate(self._truth(node.args[0]))
            case "true":
                return Value(cond(self.holds(node.args[0]), TRUE, FALSE), "truth")
            case "in":
                choices = [self.value(one).literal or one if one.op == "folded" else one for one in node.args[1:]]
                operand = expect_single_values(self.value(node.args[0]))
                operand = typed_alike([operand, *map(literal, choices)])[0] if operand.literal else operand
                return apply(partial(is_among, choices=choices), operand)
            case "case":
                return self._case(node)
        return _operation(node, typed_operands(node, list(map(self.value, node.args))), self.text_bytes)

    def _case(self, node: Node) -> Value:
        tests = list(map(self.holds, node.args[:-1:2]))

        def choose(results: list[Mql]) -> Mql:
            branches = [{"case": test, "then": result} for test, result in zip(tests, results, strict=False)]
            return {"$switch": {"branches": branches, "default": results[-1]}}

        return one_of(typed_alike(list(map(self.value, (*node.args[1::2], node.args[-1])))), choose)


def _operation(node: Node, values: list[Value], text_bytes: int) -> Value:
    if node.op == "null":
        return Value(cond(is_null(values[0].mql), TRUE, FALSE), "truth")
    function = function_of(node)
    if function and function.on_arrays:
        return function.build(*values)
    _check_operands(node, values)
    if function:
        return _call(function, values, text_bytes)
    if node.op == "between":
        return apply(is_between, *values, shared=True)
    return apply(partial(compare, node.value) if node.op == "compare" else partial(is_like, node), *values)


def _call(function: Function, values: list[Value], text_bytes: int) -> Value:
    build = partial(function.build, text_bytes) if function.grows_text else function.build
    if not function.copies_text:
        return apply(build, *values)
    return apply(lambda *singles: build(*(limited(one, text_bytes) for one in singles)), *values)


def _check_operands(node: Node, values: list[Value]) -> None:
    for value in values:
        expect_single_values(value)
    compares = node.op in ("compare", "between")
    if compares and common_order(values) == "date":
        for argument, value in zip(node.args, values, strict=True):
            if value.type == "number" and not value.origin:  # Without its quotes, 2020-01-31 is a subtraction.
                raise not_a_date(argument)
    if node.op == "operator" and node.value != "||" and common_order(values) == "date":
        hint = "For a later day, use DATE(x, '+7 days'); for the days between two, JULIANDAY(x) - JULIANDAY(y)."
        raise node.error("A date cannot be used in arithmetic", hint)
    if sum(value.many for value in values) > (2 if compares or node.op == "like" else 1):
        hint = "It would pair each element of one with every element of the other. Unwind the array."
        raise node.error("This cannot work on several arrays at once", hint)
