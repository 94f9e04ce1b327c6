"""The column that says which record a row comes from."""

from dataclasses import replace

from chalicelib.core.names import document_id, fold
from chalicelib.sql.plan import QueryPlan
from chalicelib.sql.values.columns import shaped
from chalicelib.sql.values.conversions import Value
from chalicelib.sql.values.mql import SCRATCH, Mql, cond, constant, convert, let

RECORD = "_record"
RECORD_KEY = f"{SCRATCH}record"


def record_path(plan: QueryPlan, collection: str) -> str | None:
    """Where each row has the `_id` of its one record of the collection, if it has just one."""
    paths = [key.path for key in plan.keys if key.record_of == collection]
    return paths[0] if len(paths) == 1 else None


def with_record_ids(plan: QueryPlan, collection: str) -> QueryPlan:
    """The column comes last. Any other of its name is numbered, so that none can pass for it."""
    names = {one.name for one in plan.fields.values()}
    spare = (name for number in range(1, 2 * len(names) + 1) if (name := f"{RECORD}:{number}") not in names)
    fields = {
        key: replace(one, name=next(spare)) if fold(one.name) == RECORD else one for key, one in plan.fields.items()
    }
    fields[RECORD_KEY] = replace(shaped(Value(None, "text"))[1], name=RECORD)
    path = record_path(plan, collection)
    if path is None:
        return replace(plan, fields=fields)
    *others, last = plan.finish
    columns = last["$project"] | ({RECORD_KEY: 1} if any(last["$project"].values()) else {})
    noting = {"$set": {RECORD_KEY: _after(document_id(collection, ""), f"${path}")}}
    return replace(plan, fields=fields, finish=[*others, noting, {"$project": columns}])


def _after(prefix: str, stored_id: Mql) -> Mql:
    """Null for a document that another program has added."""

    def rest(text: Mql) -> Mql:
        is_ours = {"$eq": [{"$indexOfCP": [text, constant(prefix)]}, 0]}
        return cond(is_ours, {"$substrCP": [text, len(prefix), 2**30]})

    return let(rest, convert(stored_id, "string"))
