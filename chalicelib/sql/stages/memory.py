"""How much of a row's memory each part of a query may take."""

from collections import Counter
from collections.abc import Sequence

from chalicelib.core.limits import RECORD_BYTES
from chalicelib.sql.functions.registry import function_of
from chalicelib.sql.names.tables import Table
from chalicelib.sql.syntax.tree import Select
from chalicelib.sql.values.columns import show
from chalicelib.sql.values.mql import Stage
from chalicelib.sql.values.text_size import if_it_fits, share


def text_bytes(select: Select, tables: Sequence[Table]) -> int:
    """How long each text may be that one of the query's functions copies."""
    count = 0
    roots = [*select.expressions, *(table.on for table in tables if table.on)]
    for node in (node for root in roots for node in root.walk()):
        if (function := function_of(node)) and function.copies_text:
            count += max(sum(argument.op != "literal" for argument in node.args), 1)
        count += node.op in ("aggregate", "distinct") and node.value == "GROUP_CONCAT"
    return share(count)


def copy_checks(select: Select) -> list[Stage]:
    """Each column, sort key, group key and aggregate may hold its own copy of a field. Many copies must be small."""
    holders = [*select.expressions, *select.aggregates]
    copies = Counter(path for root in holders for path in {node.value for node in root.walk() if node.op == "column"})
    checks = [
        if_it_fits(True, {"$bsonSize": {"value": show(path)[0]}}, share(count))
        for path, count in copies.items()
        if share(count) < RECORD_BYTES
    ]
    return [{"$match": {"$expr": {"$and": checks}}}] if checks else []
