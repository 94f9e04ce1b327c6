"""A checked query as a plan: from its rows, group, drop duplicates, sort, and choose the columns."""

from dataclasses import replace

from chalicelib.core.catalog import Fields
from chalicelib.core.names import BOOKKEEPING
from chalicelib.sql.names.collation import collated, is_blind
from chalicelib.sql.names.tables import starred
from chalicelib.sql.plan import QueryPlan, Relation, SortKey
from chalicelib.sql.stages.evaluator import Evaluator
from chalicelib.sql.stages.grouping import GroupEvaluator
from chalicelib.sql.stages.memory import copy_checks
from chalicelib.sql.syntax.tree import STAR, Node, OrderTerm, Select, SelectItem
from chalicelib.sql.values.columns import Computed, declared, expect_single_values
from chalicelib.sql.values.conversions import apply
from chalicelib.sql.values.mql import SCRATCH, Mql, Stage, cond, is_null, or_else
from chalicelib.sql.values.ordering import expect_an_order, is_spelled, sortable

MAX_SORT_KEYS = 32


def plan_select(select: Select, rows: Relation, evaluator: Evaluator) -> QueryPlan:
    """`rows` are those that FROM and WHERE leave, and `evaluator` is theirs."""
    rows = rows.then(copy_checks(select))
    if select.group or select.aggregates or select.distinct:
        return _summary(select, rows, evaluator)
    keys = [key for order in select.order for key in _stored_key(order, rows) or _computed_keys(order, evaluator)]
    # The tie is broken in the direction of the last key, so that one index serves both ASC and DESC.
    backwards = bool(keys) and keys[-1].descending and rows.id_prefix is not None
    keys += [rows.keys[0]._replace(descending=True) if backwards else rows.keys[0], *rows.keys[1:]]
    stages = [*rows.stages, *evaluator.flush()]
    if select.items == (STAR,):
        fields, id_key = starred(rows.fields), rows.id_key
        present = ("_id", BOOKKEEPING, *(key.path for key in rows.keys), *rows.fields)
        hidden = [key for key in present if key not in fields]
        finish = [{"$project": dict.fromkeys([*hidden, *evaluator.scratch] or [SCRATCH], 0)}]
    else:
        fields, columns = _columns(select.items, evaluator, compared=False)
        ids = (key for key, item in zip(fields, select.items, strict=True) if _is_id(item.node))
        id_key = next(ids, None)
        # Columns are worked out last, for the rows that LIMIT leaves, unless that would undo the sort.
        stages += evaluator.flush() if evaluator.reordered else []
        finish = [*evaluator.flush(), _projection(columns)]
    keys, streams = _unique(keys, select), rows.streams and not evaluator.reordered
    sorts = bool(select.order) or (rows.sorted and evaluator.reordered)
    return QueryPlan(rows.collection, fields, stages, keys, sorts, finish, select.limit, select.offset, streams, id_key)


def _summary(select: Select, rows: Relation, row_evaluator: Evaluator) -> QueryPlan:
    """The plan of an answer whose rows are groups or distinct values."""
    grouped = select.group or select.aggregates
    groups = GroupEvaluator(select, row_evaluator, [key.path for key in rows.keys]) if grouped else None
    evaluator = groups or row_evaluator
    having = [{"$match": {"$expr": evaluator.holds(select.having)}}] if select.having else []
    fields, columns = _columns(select.items, evaluator, compared=True)
    keys = [key for order in select.order for key in _computed_keys(order, evaluator)]
    thinning: list[Stage] = []
    if select.distinct:
        items = zip(columns, select.items, strict=True)
        folded = {key: evaluator.value(collated([item.node])[0]).mql for key, item in items if is_blind(item.node)}
        kept = {key.path: {"$max" if key.descending else "$min": f"${key.path}"} for key in keys}
        kept |= {key: {"$min": columns[key]} for key in folded}
        thinning = [{"$group": {"_id": {key: or_else(mql) for key, mql in (columns | folded).items()}, **kept}}]
        columns = {key: f"${key}" if key in folded else f"$_id.{key}" for key in columns}
    stages = [*rows.stages, *(groups.stages() if groups else []), *evaluator.flush(), *having, *thinning]
    keys = _unique([*keys, SortKey("_id")], select)
    return QueryPlan(rows.collection, fields, stages, keys, True, [_projection(columns)], select.limit, select.offset)


def _is_id(node: Node) -> bool:
    return node.op == "column" and bool(node.value.is_id)


def _columns(items: tuple[SelectItem, ...], evaluator: Evaluator, compared: bool) -> tuple[Fields, dict[str, Mql]]:
    fields: Fields = {}
    columns: dict[str, Mql] = {}
    taken: dict[str, int] = {}
    for place, item in enumerate(items):
        mql, shape = evaluator.shown(item.node, compared)
        # A field that keeps its key is copied faster than one that is renamed.
        kept = item.node.op == "column" and mql == f"${item.node.value.keys[0]}" and not compared
        key = mql[1:] if kept and mql[1:] not in fields and not mql.startswith(f"${SCRATCH}") else f"{SCRATCH}c{place}"
        if isinstance(shape, Computed):
            shape = replace(shape, blind=is_blind(item.node))
        name = item.name
        while name in taken:
            taken[item.name] += 1
            name = f"{item.name}:{taken[item.name]}"
        taken[name] = 0
        fields[key], columns[key] = replace(shape, name=name), mql
    return fields, columns


def _projected(key: str, mql: Mql) -> Mql:
    if mql == f"${key}":
        return 1
    # Wrapped, since $project gives a bare null or number a meaning of its own.
    return mql if isinstance(mql, str) else or_else(mql)


def _projection(columns: dict[str, Mql]) -> Stage:
    chosen = {key: _projected(key, mql) for key, mql in columns.items()}
    return {"$project": {"_id": 0, **(chosen or {SCRATCH: 1})}}


def _stored_key(order: OrderTerm, rows: Relation) -> list[SortKey]:
    """The field itself, if MongoDB's order of it is SQL's."""
    if (
        order.node.op != "column"
        or isinstance(order.node.value.leaf, Computed)
        or order.nulls_first == order.descending
    ):
        return []
    path = order.node.value
    value = expect_an_order(declared(order.node))
    if value.many or value.strays or value.type == "object" or is_spelled(value) or not path.dotted:
        return []
    is_id = path.is_id and rows.id_prefix is not None and value.type == "text"
    key = SortKey(path.dotted, order.descending, value.type, plain=True)
    return [key._replace(path="_id", record_of=rows.keys[0].record_of) if is_id else key]


def _computed_keys(order: OrderTerm, evaluator: Evaluator) -> list[SortKey]:
    value = expect_an_order(expect_single_values(evaluator.value(order.node)))
    rank = apply(sortable, value)
    least = {"$max" if order.descending else "$min": rank.mql} if rank.many else rank.mql
    keys = [SortKey(evaluator.keep(or_else(least)), order.descending, rank.type)]
    unranked = is_null(f"${keys[0].path}")
    if order.nulls_first == order.descending:
        keys.insert(0, SortKey(evaluator.keep(unranked), order.nulls_first))
    if (
        is_spelled(value)
        and not value.many
        and value.origin
        and value.origin.readings & {"word", "amount", "placeholder"}
    ):
        # The words among numbers or dates sort with the NULLs, and there as text.
        keys.append(SortKey(evaluator.keep(cond(unranked, or_else(value.mql))), order.descending))
    return keys


def _unique(keys: list[SortKey], select: Select) -> list[SortKey]:
    first: dict[str, SortKey] = {}
    for key in keys:
        first.setdefault(key.path, key)
    if len(first) > MAX_SORT_KEYS and select.order:
        raise select.order[-1].node.error("ORDER BY has more terms than MongoDB can sort by")
    return list(first.values())
