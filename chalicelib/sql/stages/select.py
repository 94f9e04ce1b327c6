"""A checked query as a plan: unwind, filter, group, drop duplicates, sort, and choose the columns."""

from dataclasses import replace

from chalicelib.core.catalog import Catalog, Fields
from chalicelib.core.names import BOOKKEEPING, document_id
from chalicelib.sql.names.resolve import starred
from chalicelib.sql.plan import QueryPlan, SortKey
from chalicelib.sql.stages.filters import FilterBuilder
from chalicelib.sql.stages.grouping import GroupScope
from chalicelib.sql.stages.memory import copy_checks, text_bytes
from chalicelib.sql.stages.scope import Scope
from chalicelib.sql.syntax.tree import STAR, OrderTerm, Select, SelectItem
from chalicelib.sql.values.columns import declared, expect_single_values
from chalicelib.sql.values.conversions import apply
from chalicelib.sql.values.mql import SCRATCH, Mql, Stage, cond, is_null, or_else
from chalicelib.sql.values.ordering import is_spelled, sortable

MAX_SORT_KEYS = 32


def plan_select(select: Select, catalog: Catalog, unwinding: list[str]) -> QueryPlan:
    """`catalog` is as unwinding leaves it."""
    rows = Scope(text_bytes(select))
    places = [f"{SCRATCH}u{turn}" for turn in range(len(unwinding))]
    stages: list[Stage] = [
        {"$unwind": {"path": f"${path}", "includeArrayIndex": place, "preserveNullAndEmptyArrays": True}}
        for path, place in zip(unwinding, places, strict=True)
    ]
    if select.where:
        stages += FilterBuilder(rows, catalog.id_key, document_id(catalog.collection, "")).stages(select.where)
    stages += copy_checks(select)
    if select.group or select.aggregates or select.distinct:
        return _summary(select, stages, rows, ["_id", *places])
    keys = [key for order in select.order for key in _stored_key(order, catalog) or _computed_keys(order, rows)]
    # The tie is broken in the direction of the last key, so that one index serves both ASC and DESC.
    backwards = bool(keys) and keys[-1].descending
    keys += [SortKey("_id", backwards, "text", plain=catalog.managed), *map(SortKey, places)]
    stages += rows.flush()
    if select.items == (STAR,):
        fields = starred(catalog.fields)
        hidden = [key for key in ("_id", BOOKKEEPING) if key not in fields]
        finish = [{"$project": dict.fromkeys([*hidden, *places, *rows.scratch], 0)}]
        finish = finish if finish[0]["$project"] else [{"$project": {SCRATCH: 0}}]
    else:
        fields, columns = _columns(select.items, rows, compared=False)
        finish = [*rows.flush(), _projection(columns)]
    return QueryPlan(fields, stages, _unique(keys, select), bool(select.order), finish, select.limit, select.offset)


def _summary(select: Select, stages: list[Stage], rows: Scope, identity: list[str]) -> QueryPlan:
    """The plan of an answer whose rows are groups or distinct values."""
    groups = GroupScope(select, rows, identity) if select.group or select.aggregates else None
    scope = groups or rows
    having = [{"$match": {"$expr": scope.holds(select.having)}}] if select.having else []
    fields, columns = _columns(select.items, scope, compared=True)
    keys = [key for order in select.order for key in _computed_keys(order, scope)]
    stages = [*stages, *(groups.stages() if groups else []), *scope.flush(), *having]
    if select.distinct:
        ranks = {key.path: {"$max" if key.descending else "$min": f"${key.path}"} for key in keys}
        stages.append({"$group": {"_id": {key: or_else(mql) for key, mql in columns.items()}, **ranks}})
        columns = {key: f"$_id.{key}" for key in columns}
    keys = _unique([*keys, SortKey("_id")], select)
    return QueryPlan(fields, stages, keys, True, [_projection(columns)], select.limit, select.offset)


def _columns(items: tuple[SelectItem, ...], scope: Scope, compared: bool) -> tuple[Fields, dict[str, Mql]]:
    fields: Fields = {}
    columns: dict[str, Mql] = {}
    taken: dict[str, int] = {}
    for place, item in enumerate(items):
        mql, shape = scope.shown(item.node, compared)
        # A field that keeps its key is copied faster than one that is renamed.
        kept = item.node.op == "column" and mql == f"${item.node.value.keys[0]}" and not compared
        key = mql[1:] if kept and mql[1:] not in fields else f"{SCRATCH}c{place}"
        name = item.name
        while name in taken:
            taken[item.name] += 1
            name = f"{item.name}:{taken[item.name]}"
        taken[name] = 0
        fields[key], columns[key] = replace(shape, name=name), mql
    return fields, columns


def _projection(columns: dict[str, Mql]) -> Stage:
    # Wrapped, since $project gives a bare null or number a meaning of its own.
    chosen = {
        key: 1 if mql == f"${key}" else mql if isinstance(mql, str) else or_else(mql) for key, mql in columns.items()
    }
    return {"$project": {"_id": 0, **(chosen or {SCRATCH: 1})}}


def _stored_key(order: OrderTerm, catalog: Catalog) -> list[SortKey]:
    """The field itself, if MongoDB's order of it is SQL's."""
    if order.node.op != "column" or order.nulls_first == order.descending:
        return []
    path = order.node.value
    value = declared(order.node)
    if value.many or value.strays or value.type == "object" or is_spelled(value) or not path.dotted:
        return []
    is_id = path.keys == (catalog.id_key,) and value.type == "text"
    return [SortKey("_id" if is_id else path.dotted, order.descending, value.type, plain=True)]


def _computed_keys(order: OrderTerm, scope: Scope) -> list[SortKey]:
    value = expect_single_values(scope.value(order.node))
    rank = apply(sortable, value)
    least = {"$max" if order.descending else "$min": rank.mql} if rank.many else rank.mql
    keys = [SortKey(scope.keep(or_else(least)), order.descending, rank.type)]
    unranked = is_null(f"${keys[0].path}")
    if order.nulls_first == order.descending:
        keys.insert(0, SortKey(scope.keep(unranked), order.nulls_first))
    if is_spelled(value) and not value.many and value.origin and value.origin.readings & {"word", "placeholder"}:
        # The words among numbers or dates sort with the NULLs, and there as text.
        keys.append(SortKey(scope.keep(cond(unranked, or_else(value.mql))), order.descending))
    return keys


def _unique(keys: list[SortKey], select: Select) -> list[SortKey]:
    first: dict[str, SortKey] = {}
    for key in keys:
        first.setdefault(key.path, key)
    if len(first) > MAX_SORT_KEYS and select.order:
        raise select.order[-1].node.error("ORDER BY has more terms than MongoDB can sort by")
    return list(first.values())
