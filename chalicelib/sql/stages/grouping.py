"""GROUP BY and the aggregates: an evaluator whose documents are groups."""

from dataclasses import replace

from chalicelib.core.catalog import Field
from chalicelib.sql.functions.letter_case import folded
from chalicelib.sql.functions.texts import join_all
from chalicelib.sql.names.collation import collated, is_blind
from chalicelib.sql.stages.evaluator import Evaluator
from chalicelib.sql.syntax.tree import Node, Select
from chalicelib.sql.values.columns import expect_single_values, shaped
from chalicelib.sql.values.conversions import Value, apply, as_number, cast_to_text
from chalicelib.sql.values.mql import Mql, Stage, cond, constant, is_null, or_else, present, strict
from chalicelib.sql.values.ordering import expect, expect_an_order, is_spelled, order_of, ranked, sortable, unranked


class GroupEvaluator(Evaluator):
    def __init__(self, select: Select, rows: Evaluator, identity: list[str]) -> None:
        """`identity` names the fields that tell rows apart."""
        super().__init__(rows.text_bytes)
        self._rows = rows
        self._accumulators: dict[str, Mql] = {}
        self._names: dict[str, str] = {}
        self._keys: dict[str, Mql] = {}
        self._known: dict[Node, Value] = {}
        self._arguments: dict[Node, Value] = {}
        self._identity = identity
        self._extremes = {node for node in select.aggregates if node.value in ("MIN", "MAX")}
        for node in select.group:
            name, value = f"g{len(self._keys)}", rows.value(node)
            self._keys[name] = or_else(value.mql)
            self._known[node] = value if value.literal else replace(value, mql=f"$_id.{name}")
        self._grouped = set(select.group)

    def stages(self) -> list[Stage]:
        """From rows to groups. To be asked once everything has been compiled."""
        stages = [*self._rows.flush(), {"$group": {"_id": self._keys or None, **self._accumulators}}]
        if not self._keys:
            # Without GROUP BY there is one row even when no record matches.
            stages += [
                {"$facet": {"all": [{"$limit": 1}]}},
                {"$replaceWith": or_else({"$first": "$all"}, {"_id": None})},
            ]
        return stages

    def shown(self, node: Node, compared: bool) -> tuple[Mql, Field]:
        if node.op != "column":
            return shaped(self.value(node))
        if node in self._grouped:
            mql, shape = shaped(self.value(node))
            return mql, replace(shape, children=node.value.leaf.children if not node.value.text else {})
        mql, shape = self._rows.shown(node, compared)
        return self._from_one_row(mql), shape

    def _build(self, node: Node) -> Value:
        if node not in self._known:
            if node.op == "column":
                value = self._rows.value(node)
                self._known[node] = replace(value, mql=self._from_one_row(value.mql))
            elif node.op in ("aggregate", "distinct"):
                self._known[node] = self._aggregate(node)
            else:
                return super()._build(node)
        return self._known[node]

    def _accumulate(self, operator: str, argument: Mql) -> str:
        accumulator = {operator: argument}
        name = self._names.setdefault(repr(accumulator), f"a{len(self._names)}")
        self._accumulators[name] = accumulator
        return f"${name}"

    def _from_one_row(self, mql: Mql) -> Mql:
        """As in SQLite, a field that is not grouped comes from the row of the only MIN or MAX, else from the first."""
        if len(self._extremes) != 1:
            return self._accumulate("$first", mql)
        [extreme] = self._extremes
        operator = f"${extreme.value.lower()}"
        rank = _reduced(operator, self._argument(extreme))
        absent = is_null(rank) if operator == "$min" else constant(False)
        ranked = {"rank": [absent, rank, *(f"${name}" for name in self._identity)], "value": mql}
        return f"{self._accumulate(operator, ranked)}.value"

    def _argument(self, node: Node) -> Value:
        if node not in self._arguments:
            self._arguments[node] = self._read_argument(node)
        return self._arguments[node]

    def _read_argument(self, node: Node) -> Value:
        if node.value == "COUNT":
            return self._rows.value(collated(node.args)[0])
        value = expect_single_values(self._rows.value(node.args[0]))
        if node.value in ("MIN", "MAX") and _ranks_folded(node, value):
            return apply(_for_folded_extreme, value, shared=True)
        if node.value in ("MIN", "MAX"):
            return apply(_for_extreme, value)
        return apply(cast_to_text, value) if node.value == "GROUP_CONCAT" else apply(as_number, expect(value, "number"))

    def _aggregate(self, node: Node) -> Value:
        if not node.args:
            return Value(or_else(self._accumulate("$sum", 1), 0), "number")
        value = self._argument(node)
        if node.value in ("MIN", "MAX"):
            operator = f"${node.value.lower()}"
            extreme = self._accumulate(operator, _reduced(operator, value))
            paired = is_spelled(value) or _ranks_folded(node, value)
            return replace(value, mql=unranked(extreme) if paired else extreme, many=False, literal=None)
        if node.op == "distinct" or node.value == "GROUP_CONCAT":
            return self._of_list(node, value)
        if node.value == "COUNT":
            return Value(or_else(self._accumulate("$sum", cond(is_null(value.mql), 0, 1)), 0), "number")
        counted = {"$size": present(or_else(value.mql, []))} if value.many else cond(is_null(value.mql), 0, 1)
        return _total(node.value, self._accumulate("$sum", _reduced("$sum", value)), self._accumulate("$sum", counted))

    def _of_list(self, node: Node, value: Value) -> Value:
        if value.many:
            raise node.error(f"This {node.value} cannot look inside an array", "Unwind the array.")
        items = present(or_else(self._accumulate("$addToSet" if node.op == "distinct" else "$push", value.mql), []))
        if node.value == "COUNT":
            return Value({"$size": items}, "number")
        if node.value != "GROUP_CONCAT":
            return _total(node.value, {"$sum": items}, {"$size": items})
        if node.op == "distinct":
            items = {"$sortArray": {"input": items, "sortBy": 1}}
        separator = node.args[1].value if len(node.args) > 1 else ","
        return Value(join_all(items, separator, self.text_bytes), "text")


def _for_extreme(value: Value) -> Value:
    """The greatest of some codes or zoned times is answered as it was sent."""
    order = order_of(expect_an_order(value))
    if order and is_spelled(value):
        return value.with_mql(ranked(value, order))
    return replace(sortable(value), origin=value.origin)


def _ranks_folded(node: Node, value: Value) -> bool:
    return is_blind(node) and value.type == "text" and not is_spelled(value)


def _for_folded_extreme(value: Value) -> Value:
    return value.with_mql(strict(lambda rank: {"rank": rank, "value": value.mql}, folded(sortable(value)).mql))


def _reduced(operator: str, value: Value) -> Mql:
    return {operator: value.mql} if value.many else value.mql


def _total(function: str, total: Mql, count: Mql) -> Value:
    if function == "TOTAL":
        return Value(or_else(total, 0), "number")
    return Value(cond(count, {"$divide": [total, count]} if function == "AVG" else total), "number")
