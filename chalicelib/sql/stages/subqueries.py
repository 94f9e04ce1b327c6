"""Subqueries inside an expression: one value, EXISTS and IN."""

from dataclasses import dataclass, replace
from functools import partial

from chalicelib.sql.names.collation import collated
from chalicelib.sql.names.paths import Path
from chalicelib.sql.names.tables import Table
from chalicelib.sql.plan import QueryPlan
from chalicelib.sql.stages.evaluator import Evaluator, Variable, outer, variables_in
from chalicelib.sql.stages.joins import conditions_of, joined, narrowed
from chalicelib.sql.stages.matching import Finish, Match, attach, keys_of, merge
from chalicelib.sql.stages.memory import text_bytes
from chalicelib.sql.stages.select import plan_select
from chalicelib.sql.syntax.tree import Node, Select, SelectItem, branch
from chalicelib.sql.values.columns import expect_single_values, read
from chalicelib.sql.values.comparisons import compare
from chalicelib.sql.values.conversions import FALSE, TRUE, UNKNOWN, Value, apply
from chalicelib.sql.values.mql import NOWHERE, cond, flattened, is_null, new_variable, or_else


def plan_checked(select: Select, tables: list[Table]) -> QueryPlan:
    evaluator = Evaluator(text_bytes(select, tables))
    return plan_select(select, joined(tables, conditions_of(select, tables), select.expressions, evaluator), evaluator)


def _only_column(plan: QueryPlan, root: str, position: int) -> Value:
    """The value in a row of the answer, which is at `root`."""
    [(key, one)] = plan.fields.items()
    return read(Node("column", Path((key,), (one,), root, is_id=key == plan.id_key), position=position))


def _known(value: Value) -> Node:
    """A node for what has been compiled already."""
    return Node("outer", Variable(new_variable(), value))


@dataclass(frozen=True, eq=False)
class Subquery:
    select: Select
    tables: list[Table]
    variables: tuple[str, ...]
    """One for each argument of its node, after the operand of IN."""
    correlated_tables: bool
    """Whether a subquery after its FROM uses the variables."""

    def work_out(self, node: Node, evaluator: Evaluator) -> Value:
        arguments = node.args[len(node.args) - len(self.variables) :]
        variables = dict(zip(self.variables, arguments, strict=True))
        if node.op == "scalar":
            return self._first_value(evaluator, variables, node.position)
        if node.op == "exists":
            return self._exists(evaluator, variables)
        if self.variables and not self._is_plain:
            return self._lists(evaluator, variables, node)
        return self._as_plain_rows(node.position)._contains(evaluator, variables, node)

    @property
    def _is_plain(self) -> bool:
        """Whether each row that meets its conditions is a row of its answer."""
        select = self.select
        return not (select.group or select.aggregates or select.offset) and select.limit is None

    def _as_plain_rows(self, position: int) -> "Subquery":
        if self._is_plain:
            return replace(self, select=replace(self.select, distinct=False, order=()))
        rows = plan_checked(self.select, self.tables).as_relation()
        table = Table(rows, "")
        item = SelectItem(Node("column", table.columns()[0], position=position), "")
        return Subquery(Select((item,)), [table], (), False)

    def _contains(self, evaluator: Evaluator, variables: dict[str, Node], node: Node) -> Value:
        item = self.select.items[0].node
        operand, compared = collated([node.args[0], item])
        value = evaluator.value(operand)
        wanted = value.literal or outer(value, operand.position)
        equality = branch("compare", "=", wanted, compared)
        where = branch("and", None, *filter(None, [self.select.where, equality]))
        given = (
            variables
            if value.literal
            else {**variables, wanted.value.name: operand if operand.op == "column" else _known(value)}
        )
        found = replace(self, select=replace(self.select, where=where))._exists(evaluator, given)
        if node.op == "found":
            return found
        # 1 if it has a NULL, 0 if it has only other values, and NULL if it has no rows.
        summary = SelectItem(branch("aggregate", "MAX", branch("null", None, item)), "")
        nulls = replace(self, select=replace(self.select, items=(summary,)))._first_value(evaluator, variables, 1).mql
        unknown = {"$or": [nulls, {"$and": [is_null(value.mql), {"$not": is_null(nulls)}]}]}
        return Value({"$max": [found.mql, cond(unknown, UNKNOWN, FALSE)]}, "truth")

    def _lists(self, evaluator: Evaluator, variables: dict[str, Node], node: Node) -> Value:
        """IN, where the document has a list of its own."""
        operand, compared = collated([node.args[0], self.select.items[0].node])
        wanted = expect_single_values(evaluator.value(operand))
        name = evaluator.new_field()
        listing = replace(self, select=replace(self.select, items=(SelectItem(compared, ""),)))
        one = expect_single_values(_only_column(listing._attach(evaluator, variables, name), "$this", node.position))
        values = {"$map": {"input": f"${name}", "in": one.mql}}
        listed = replace(one, mql=flattened(values) if one.many else values, many=True)
        found = apply(partial(compare, "="), wanted, listed)
        return found.with_mql(cond({"$size": or_else(f"${name}", [])}, found.mql, FALSE))

    def _exists(self, evaluator: Evaluator, variables: dict[str, Node]) -> Value:
        name = evaluator.new_field()
        if self._is_plain:
            match = replace(self, select=replace(self.select, items=(), order=()))._match(variables)
            attach(evaluator, match, Finish(first_only=True), name)
        else:
            self._first_row(evaluator, variables, name)
        return Value(cond({"$size": or_else(f"${name}", [])}, TRUE, FALSE), "truth")

    def _first_value(self, evaluator: Evaluator, variables: dict[str, Node], position: int) -> Value:
        name = evaluator.new_field()
        plan = self._first_row(evaluator, variables, name)
        evaluator.run([{"$set": {name: {"$first": f"${name}"}}}])
        return _only_column(plan, name, position)

    def _first_row(self, evaluator: Evaluator, variables: dict[str, Node], name: str) -> QueryPlan:
        first = replace(self.select, limit=0 if self.select.limit == 0 else 1)
        return replace(self, select=first)._attach(evaluator, variables, name)

    def _attach(self, evaluator: Evaluator, variables: dict[str, Node], name: str) -> QueryPlan:
        """Put the rows of its answer in a working field."""
        match = self._match(variables)
        select = replace(self.select, where=None)
        inner = Evaluator(text_bytes(select, self.tables))
        plan = plan_select(select, replace(match.rows, stages=[], id_prefix=None), inner)
        correlated = bool(variables_in(select.expressions))
        totals = bool(select.aggregates) and not select.group
        simple = totals and select.limit != 0 and not (correlated or select.having or select.offset)
        if not (simple and self._total_by_key(evaluator, match, plan, name)):
            attach(evaluator, match, Finish(plan.pipeline(), correlated or totals), name)
        return plan

    def _total_by_key(self, evaluator: Evaluator, match: Match, plan: QueryPlan, name: str) -> bool:
        """Work out aggregates once for each key, and not for each document that has it. False where that cannot be."""
        equalities, indexed = match.equalities, match.indexed()
        if not equalities or match.without(equalities):
            return False
        if indexed and indexed.has_id:
            return False
        inner = Evaluator(text_bytes(self.select, self.tables))
        keys, row_keys = keys_of(evaluator, inner, equalities)
        if any(key.many for key in (*keys, *row_keys)):
            return False
        group = tuple(map(_known, row_keys))
        items = (self.select.items[0], *(SelectItem(node, "") for node in group))
        totals = plan_select(Select(items, group=group), match.rows, inner)
        rows = replace(match.rows, stages=[*totals.stages, *totals.finish])
        merge(evaluator, name, keys, rows, [Value(f"${key}", "mixed") for key in list(totals.fields)[1:]], Finish())
        of_none = evaluator.new_field()
        lookup = {"from": NOWHERE, "pipeline": plan.pipeline(), "as": of_none}
        evaluator.run([{"$lookup": lookup}, {"$set": {name: or_else(f"${name}", f"${of_none}")}}])
        return True

    def _match(self, variables: dict[str, Node]) -> Match:
        """Its rows as far as they are the same for every document, and the conditions that remain."""
        select, tables = self.select, self.tables
        conditions = conditions_of(select, tables)
        mutual = [one for one in conditions if one.has("outer")]
        used = [*select.expressions, *mutual]
        own = [one for one in conditions if not one.has("outer")]
        rows = joined(tables, own, used, Evaluator(text_bytes(select, tables)))
        correlated = self.correlated_tables or any(
            table.left and table.on and table.on.has("outer") for table in tables
        )
        return Match(narrowed(rows, used) if len(tables) == 1 else rows, mutual, variables, correlated)
