"""A query as a tree. Checking it replaces each "name" by a "column" or an "outer", and keeps its form."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from chalicelib.core.errors import BadQuery

MAX_HEIGHT = 200
MAX_TERMS = 200_000
CHARACTERS_PER_TERM = 10
"""A long literal counts as several terms, since each use of it is a copy in the pipeline."""

SUBQUERIES = ("scalar", "exists", "among", "found")


@dataclass(frozen=True, slots=True)
class Node:
    """
    | op | value | args |
    |---|---|---|
    | literal | text, number, bool, None, or the datetime of 'now' | |
    | name | the parts of the path as written, with a number for each `[1]` | |
    | star | the parts of the path as written | the names after EXCEPT |
    | column | a Path | |
    | outer | a Variable, which holds a value of the query around this one | |
    | scalar, exists | a Select; once checked, a Subquery | once checked, what its variables hold |
    | among, found | the same. "found" is an IN that is false where it would be unknown | the operand, then the same |
    | collate | | the operand of COLLATE NOCASE |
    | folded | | an operand to compare without case or accents |
    | call, aggregate, distinct | the function's name | its arguments |
    | operator | + * / % or the two bars | its operands |
    | compare | = <> < <= > >= | left, right |
    | and, or, not, null, true | "IS" for the "or" that `a IS b` becomes | the operands |
    | in | | the operand, then literals |
    | between | | the operand, low, high |
    | like | the escape character | the operand, the pattern |
    | case | | condition, result, ..., the result otherwise |
    | cast | the type | the operand |
    """

    op: str
    value: Any = None
    args: tuple["Node", ...] = ()
    position: int = field(default=1, compare=False)
    text: str = ""
    """How a literal or a name was written. It tells `0123` from `123`, and `TRUE` from `1`."""
    height: int = field(default=1, compare=False)
    size: int = field(default=1, compare=False)
    is_parameter: bool = field(default=False, compare=False)

    def walk(self) -> Iterator["Node"]:
        yield self
        for argument in self.args:
            yield from argument.walk()

    def replacing(self, op: str, change: Callable[["Node"], "Node"]) -> "Node":
        """The same tree with each node of this op changed."""
        if self.op == op:
            return change(self)
        return replace(self, args=tuple(one.replacing(op, change) for one in self.args)) if self.args else self

    def has(self, *ops: str) -> bool:
        return any(node.op in ops for node in self.walk())

    def error(self, what: str, hint: str | None = None) -> BadQuery:
        return BadQuery(f"{what} (position {self.position}).", hint, self.position)


def branch(op: str, value: Any, *args: Node, position: int = 0, terms: int = 1) -> Node:
    """A node over others, within the limits that keep every later pass quick."""
    height = 1 + max((argument.height for argument in args), default=0)
    size = terms + sum(argument.size for argument in args)
    node = Node(op, value, args, position or args[0].position, "", height, size)
    if height > MAX_HEIGHT:
        raise node.error(f"The query nests more than {MAX_HEIGHT} operations")
    check_size(size, node)
    return node


def conjuncts(condition: Node | None) -> list[Node]:
    """The conditions that must all hold."""
    if condition is None:
        return []
    return [one for part in condition.args for one in conjuncts(part)] if condition.op == "and" else [condition]


def equal_sides(condition: Node) -> tuple[Node, ...]:
    """The two sides of `=` or IS; none for any other condition."""
    if condition.op == "or" and condition.value == "IS":
        return condition.args[1].args[0].args
    return condition.args if condition.op == "compare" and condition.value == "=" else ()


def check_size(size: int, last: Node) -> None:
    if size > MAX_TERMS:
        hint = (
            "An alias or a name from WITH counts each time that it is used, and so does the subject of a CASE or "
            "an IN. A subquery counts twice."
        )
        raise last.error(f"The query has more than {MAX_TERMS:,} terms", hint)


@dataclass(frozen=True, slots=True)
class SelectItem:
    node: Node
    name: str
    aliased: bool = False


@dataclass(frozen=True, slots=True)
class OrderTerm:
    node: Node
    descending: bool
    nulls_first: bool


STAR = SelectItem(Node("star", ()), "*")


@dataclass(frozen=True, slots=True)
class FromItem:
    """One of the things after FROM, with the way in which it is joined to those before it."""

    rows: "str | tuple[Select, ...]"
    """The name of a collection or a view, or the queries whose rows it has, one after another."""
    position: int
    alias: str | None = None
    columns: tuple[str, ...] = ()
    """Other names for its columns, as WITH can give."""
    left: bool = False
    on: Node | None = None
    using: tuple[Node, ...] = ()

    def error(self, what: str, hint: str | None = None) -> BadQuery:
        return Node("name", position=self.position).error(what, hint)


@dataclass(frozen=True, slots=True, eq=False)
class Select:
    items: tuple[SelectItem, ...] = (STAR,)
    distinct: bool = False
    sources: tuple[FromItem, ...] = ()
    where: Node | None = None
    group: tuple[Node, ...] = ()
    having: Node | None = None
    order: tuple[OrderTerm, ...] = ()
    limit: int | None = None
    offset: int = 0

    @property
    def expressions(self) -> list[Node]:
        """Every expression of every clause."""
        terms = [*(one.node for one in self.items), *self.group, *(one.node for one in self.order)]
        return [*terms, *filter(None, [self.where, self.having])]

    @property
    def aggregates(self) -> list[Node]:
        roots = [*(one.node for one in self.items), *(one.node for one in self.order), *filter(None, [self.having])]
        return [node for root in roots for node in root.walk() if node.op in ("aggregate", "distinct")]


@dataclass(frozen=True, slots=True)
class Statement:
    select: Select
    named: tuple[FromItem, ...]
    """Each mention of a collection or a view, at any depth."""
