"""A collection's `checks`: conditions on one record, compiled as a query's WHERE is."""

from dataclasses import dataclass, replace
from datetime import datetime

from chalicelib.core.catalog import Catalog, Field, Fields, add_counts
from chalicelib.core.errors import BadQuery
from chalicelib.sql.compiler import compile_query
from chalicelib.sql.inputs import QueriedCollection, QueryInputs
from chalicelib.sql.names.paths import Path, find
from chalicelib.sql.syntax.statements import parse
from chalicelib.sql.syntax.tree import STAR, SUBQUERIES, FromItem, Node, Select, Statement, branch
from chalicelib.sql.values.mql import Stage

_RECORDS = "records"
_WHOLE = "all of "
"""Names the copy of a field that is not unwound, for ARRAY_LENGTH and `tags[1]`."""


@dataclass(frozen=True, slots=True)
class Check:
    text: str
    paths: list[Path]
    """The known fields that it reads."""
    failing: list[Stage]
    """Leaves the records for which it is false, once for each such element. As in SQL's CHECK, unknown passes."""


def compile_check(text: str, fields: Fields, now: datetime) -> Check:
    """A name that is not among `fields` is NULL. Arrays are unwound, so that each element is judged."""
    paths: list[Path] = []
    arrays: list[str] = []
    copies: dict[str, str] = {}

    def resolved(node: Node, is_counted: bool = False) -> Node:
        if node.op != "name":
            counts = node.op == "call" and str(node.value).upper() == "ARRAY_LENGTH"
            return replace(node, args=tuple(resolved(one, counts) for one in node.args))
        if (path := find(fields, node.value)) is None:
            return Node("literal", None, position=node.position, text="NULL")
        paths.append(path)
        if path.element or (is_counted and path.many):
            copies[f"{_WHOLE}{path.top}"] = path.top
            return replace(node, value=(f"{_WHOLE}{node.value[0]}", *node.value[1:]))
        if path.many:
            arrays.append(path.name)
        return node

    source = FromItem(_RECORDS, 1, _RECORDS)
    statement = Statement(Select(sources=(source,), where=branch("not", None, resolved(_condition(text)))), (source,))
    read = {path.top: _with_unread_dates(fields[path.top]) for path in paths}
    read |= {copy: replace(read[key], name=f"{_WHOLE}{read[key].name}") for copy, key in copies.items()}
    plan = compile_query(
        statement, QueryInputs({_RECORDS: QueriedCollection(Catalog(_RECORDS, read))}), tuple(arrays), now
    )
    copying: list[Stage] = [{"$set": {copy: f"${key}" for copy, key in copies.items()}}] if copies else []
    return Check(text, paths, [*copying, *plan.stages])


def _with_unread_dates(one: Field) -> Field:
    """A query is refused on dates with two readings. To a check they are dates whose value is unknown."""
    texts = dict(one.texts)
    if doubtful := texts.pop("doubtful", 0):
        add_counts(texts, {"date": doubtful})
    return replace(one, texts=texts, children={key: _with_unread_dates(child) for key, child in one.children.items()})


def _condition(text: str) -> Node:
    select = parse(text).select
    clauses = select.sources, select.group, select.having, select.order, select.offset, select.limit is not None
    if select.where is None or select.items != (STAR,) or any(clauses) or select.where.has(*SUBQUERIES):
        raise BadQuery("A check is one condition on one record, without SELECT.", "For example: End >= Start")
    return select.where
