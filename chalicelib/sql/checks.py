"""A collection's `checks`: conditions on one record, compiled as a query's WHERE is."""

from dataclasses import dataclass
from datetime import datetime

from chalicelib.core.catalog import Catalog, Fields
from chalicelib.core.errors import BadQuery
from chalicelib.sql.compiler import compile_query
from chalicelib.sql.names.paths import Path, find
from chalicelib.sql.sources import Sources, Stored
from chalicelib.sql.syntax.statements import parse
from chalicelib.sql.syntax.tree import STAR, SUBQUERIES, FromItem, Node, Select, Statement, branch
from chalicelib.sql.values.mql import Stage

_RECORDS = "records"


@dataclass(frozen=True, slots=True)
class Check:
    text: str
    paths: list[Path]
    """The known fields that it reads."""
    failing: list[Stage]
    """Leaves the records for which it is false. As in SQL's CHECK, unknown passes."""


def compile_check(text: str, fields: Fields, now: datetime) -> Check:
    """A name that is not among `fields` is NULL."""
    paths: list[Path] = []

    def known_or_null(name: Node) -> Node:
        if (path := find(fields, name.value)) is None:
            return Node("literal", None, position=name.position, text="NULL")
        paths.append(path)
        return name

    source = FromItem(_RECORDS, 1, _RECORDS)
    failing = branch("not", None, _condition(text).replacing("name", known_or_null))
    statement = Statement(Select(sources=(source,), where=failing), (source,))
    plan = compile_query(statement, Sources({_RECORDS: Stored(Catalog(_RECORDS, fields))}), (), now)
    return Check(text, paths, plan.stages)


def _condition(text: str) -> Node:
    select = parse(text).select
    clauses = select.sources, select.group, select.having, select.order, select.offset, select.limit is not None
    if select.where is None or select.items != (STAR,) or any(clauses) or select.where.has(*SUBQUERIES):
        raise BadQuery("A check is one condition on one record, without SELECT.", "For example: End >= Start")
    return select.where
