"""From SQL to a MongoDB pipeline: tokens, tree, checked tree, plan."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from chalicelib.core.catalog import Catalog
from chalicelib.core.errors import BadQuery
from chalicelib.core.names import fold
from chalicelib.sql.names.paths import unwound
from chalicelib.sql.names.resolve import resolve
from chalicelib.sql.plan import QueryPlan
from chalicelib.sql.stages.select import plan_select
from chalicelib.sql.syntax.statements import parse
from chalicelib.sql.syntax.tree import Select

MAX_UNWINDS = 16


def named_collection(sql: str) -> str | None:
    """The collection after FROM."""
    source = parse(sql).source
    return str(source.value[0]) if source else None


def check_source(sql: str, collection: str) -> Select:
    """The parsed query, if it is about this collection."""
    select = parse(sql)
    if select.source and fold(select.source.value[0]) != fold(collection):
        raise select.source.error(f'FROM must name "{collection}" here', "FROM can be left out.")
    return select


def compile_query(sql: str, catalog: Catalog, unwind: Sequence[str], now: datetime) -> QueryPlan:
    """`now` is what 'now' means, in UTC."""
    select = check_source(sql, catalog.collection)
    if len(unwind) > MAX_UNWINDS:
        raise BadQuery(f"At most {MAX_UNWINDS} paths can be unwound.")
    fields, unwinding = unwound(catalog.fields, unwind)
    catalog = replace(catalog, fields=fields) if unwinding else catalog
    try:
        return plan_select(resolve(select, catalog.collection, catalog.fields, now), catalog, unwinding)
    except RecursionError:
        raise BadQuery("The query is nested too deeply.", position=1) from None
