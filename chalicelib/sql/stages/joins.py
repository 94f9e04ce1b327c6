"""FROM and WHERE: the tables as one stream of rows, with each condition applied as early as it can be."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from chalicelib.sql.names.paths import is_plain_key
from chalicelib.sql.names.tables import Table
from chalicelib.sql.plan import Relation, SortKey
from chalicelib.sql.stages.evaluator import Evaluator, outer
from chalicelib.sql.stages.filters import filtered
from chalicelib.sql.stages.matching import Finish, Match, attach, is_indexed
from chalicelib.sql.syntax.tree import SUBQUERIES, Node, Select, conjuncts, equal_sides
from chalicelib.sql.values.columns import read


def conditions_of(select: Select, tables: Sequence[Table]) -> list[Node]:
    """Those that every row must meet. For an inner join, ON and WHERE are the same."""
    return [
        one for root in (*(table.on for table in tables if not table.left), select.where) for one in conjuncts(root)
    ]


def joined(tables: Sequence[Table], conditions: list[Node], used: list[Node], evaluator: Evaluator) -> Relation:
    """`used` are all the expressions that are worked out on the rows afterwards."""
    if len(tables) == 1:
        return _own_rows(tables[0].rows, conditions, evaluator)
    used = [*used, *conditions, *(table.on for table in tables if table.on)]
    first, *others = _in_order(tables, conditions)
    own, waiting = _split(conditions, {first.root})
    rows = _table_rows(first, own, used, evaluator).then([{"$replaceWith": {first.root: "$$ROOT"}}])
    rows = Relation(rows.collection, rows.stages, {}, _keys(first), rows.streams)
    present = {first.root}
    for table in others:
        present.add(table.root)
        ready, waiting = _split(waiting, present)
        rows = _join(rows, table, ready, used, present, evaluator)
    # The order of pages must not depend on which table is the larger.
    return rows if rows.streams else replace(rows, keys=[key for table in tables for key in _keys(table)])


def narrowed(rows: Relation, used: Iterable[Node], root: str = "") -> Relation:
    """Only the fields that are used, so that no others are copied and sorted."""
    paths = (node.value for one in used for node in one.walk() if node.op == "column")
    keys = [*(key.path for key in rows.keys), *(path.top for path in paths if path.root == root)]
    return rows.then([{"$project": dict.fromkeys(keys, 1)}]) if all(map(is_plain_key, keys)) else rows


def _own_rows(rows: Relation, conditions: list[Node], evaluator: Evaluator) -> Relation:
    rows = filtered(rows, conditions, evaluator)
    if not any(one.has(*SUBQUERIES) for one in conditions) and not evaluator.reordered:
        return rows
    # A subquery behind an index would run again for each look-up.
    return replace(rows, indexed=frozenset(), streams=rows.streams and not evaluator.reordered)


def _table_rows(table: Table, conditions: list[Node], used: list[Node], evaluator: Evaluator) -> Relation:
    rows = _own_rows(table.rows, list(map(_at_top, conditions)), Evaluator(evaluator.text_bytes))
    return narrowed(rows, used, table.root)


def _join(
    rows: Relation, table: Table, ready: list[Node], used: list[Node], present: set[str], evaluator: Evaluator
) -> Relation:
    on = conjuncts(table.on) if table.left else ready
    if table.on and table.left and not _roots(table.on) <= present:
        raise table.on.error("This ON names a table that is joined later")
    own, mutual = _split(on, {table.root})
    match = _match(_table_rows(table, own, used, evaluator), table.root, mutual)
    later = ready
    if not table.left:
        # What finds no rows by itself is cheaper as a filter of the joined rows.
        rest = match.without(match.equalities)
        later = [one for one, inside in zip(mutual, match.conditions, strict=True) if inside in rest]
        match = replace(match, conditions=[equality.condition for equality in match.equalities])
    attach(evaluator, match, Finish(in_order=True), table.root)
    unwinding = {"$unwind": {"path": f"${table.root}", "preserveNullAndEmptyArrays": table.left}}
    rows = replace(rows.then([*evaluator.flush(), unwinding]), keys=[*rows.keys, *_keys(table)])
    return _own_rows(rows, later, evaluator)


def _match(rows: Relation, root: str, conditions: list[Node]) -> Match:
    """The conditions as the table's own rows see them: the other tables' columns are variables."""
    variables: dict[Node, Node] = {}

    def from_inside(node: Node) -> Node:
        if node.op == "column" and node.value.root == root:
            return _at_top(node)
        value = read(node) if node.op == "column" else node.value.value
        return variables.setdefault(node, outer(value, node.position))

    inside = [one.replacing("outer", from_inside).replacing("column", from_inside) for one in conditions]
    return Match(rows, inside, {variable.value.name: column for column, variable in variables.items()})


def _in_order(tables: Sequence[Table], conditions: list[Node]) -> list[Table]:
    """As written, except that an inner join waits until an equality ties it to the tables before it."""
    ties = list(filter(None, map(equal_sides, conditions)))
    ties += [sides[::-1] for sides in ties]
    order, rest = [tables[0]], list(tables[1:])
    while rest:
        present = {table.root for table in order}
        tied = [_roots(own) for own, other in ties if _roots(other) and _roots(other) <= present]
        ready = (one for one in rest if (_may_follow(one, rest, present) if one.left else {one.root} in tied))
        order.append(next(ready, rest[0]))
        rest = [table for table in rest if table is not order[-1]]
    first, second = order[:2]
    return [second, first, *order[2:]] if not second.left and _better_turned(first, second, conditions, ties) else order


def _better_turned(first: Table, second: Table, conditions: list[Node], ties: list[tuple[Node, ...]]) -> bool:
    finds_first, finds_second = _finds(first, second, ties), _finds(second, first, ties)
    if finds_first or finds_second:
        # The table that a condition narrows should lead, and the other be looked up.
        narrows_first, narrows_second = (bool(_split(conditions, {table.root})[0]) for table in (first, second))
        return finds_first and not narrows_first and (narrows_second or not finds_second)
    # Without an index the second table's rows of one key are held together, so it should be the smaller.
    tied = any((_roots(own), _roots(other)) == ({second.root}, {first.root}) for own, other in ties)
    return tied and _size(second) > _size(first)


def _size(table: Table) -> int:
    return max((sum(one.kinds.values()) for one in table.rows.fields.values()), default=0)


def _may_follow(table: Table, rest: list[Table], present: set[str]) -> bool:
    return table is rest[0] or bool(table.on and _roots(table.on) <= {*present, table.root})


def _finds(table: Table, by: Table, ties: list[tuple[Node, ...]]) -> bool:
    """Whether an index finds the table's rows for a row of the other."""
    between = [(own, other) for own, other in ties if (_roots(own), _roots(other)) == ({table.root}, {by.root})]
    return any(is_indexed(table.rows, _at_top(own), other) for own, other in between)


def _split(conditions: list[Node], roots: set[str]) -> tuple[list[Node], list[Node]]:
    """Those that need no other tables than these, and the rest."""
    return [one for one in conditions if _roots(one) <= roots], [one for one in conditions if _roots(one) - roots]


def _roots(expression: Node) -> set[str]:
    return {node.value.root for node in expression.walk() if node.op == "column"}


def _at_top(expression: Node) -> Node:
    return expression.replacing("column", lambda column: replace(column, value=column.value.under("")))


def _keys(table: Table) -> list[SortKey]:
    return [
        key._replace(path=f"{table.root}.{key.path}", plain=key.plain and not table.left) for key in table.rows.keys
    ]
