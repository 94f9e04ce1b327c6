"""A query as a tree. Checking it replaces each "name" by a "column", and changes nothing else of its form."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from chalicelib.core.errors import BadQuery

MAX_HEIGHT = 200
MAX_TERMS = 200_000
CHARACTERS_PER_TERM = 10
"""A long literal counts as several terms, since each use of it is a copy in the pipeline."""


@dataclass(frozen=True, slots=True)
class Node:
    """
    | op | value | args |
    |---|---|---|
    | literal | text, number, bool, None, or the datetime of 'now' | |
    | name, star | the parts of the path as written | |
    | column | a Path | |
    | call, aggregate, distinct | the function's name | its arguments |
    | operator | + * / % or the two bars | its operands |
    | compare | = <> < <= > >= | left, right |
    | and, or, not, null, true | | the operands |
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

    def walk(self) -> Iterator["Node"]:
        yield self
        for argument in self.args:
            yield from argument.walk()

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


def check_size(size: int, last: Node) -> None:
    if size > MAX_TERMS:
        hint = "An alias counts each time that it is used, and so does the subject of a CASE or an IN."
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
class Select:
    items: tuple[SelectItem, ...] = (STAR,)
    distinct: bool = False
    source: Node | None = None
    alias: str | None = None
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
