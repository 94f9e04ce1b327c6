"""Checking a tree against its tables: names become columns, and aliases and positions become what they stand for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from chalicelib.core.errors import BadQuery
from chalicelib.core.names import fold
from chalicelib.sql.functions.registry import check_call, function_of
from chalicelib.sql.names.collation import collated
from chalicelib.sql.names.paths import Path
from chalicelib.sql.names.tables import Table, find_among, nearest_among
from chalicelib.sql.stages.evaluator import outer
from chalicelib.sql.syntax.tree import STAR, SUBQUERIES, FromItem, Node, Select, SelectItem, branch, check_size
from chalicelib.sql.values.columns import read

FIELDS_HINT = "List them with feeddock fields."


@dataclass
class Context:
    """What all the SELECTs of one query share."""

    now: datetime
    subquery: Callable[[Node, "Around"], object]
    """Checks the query that a node holds."""
    terms: int = 0

    def count(self, terms: int, last: Node) -> None:
        """Aliases, positions, stars and WITH make a query larger than its text, so its size is checked again."""
        self.terms += terms
        check_size(self.terms, last)


class Around:
    """The query around a subquery, whose columns the subquery gets in variables."""

    def __init__(self, find: Callable[[Node], Node | None], tables: Sequence[Table]) -> None:
        self._find = find
        self.tables = tables
        self.variables: dict[Node, Node] = {}
        """For each column that is used, the node that stands for it."""
        self.uses = 0

    def find(self, name: Node) -> Node | None:
        found = self._find(name)
        if found is None:
            return None
        if found.op not in ("column", "outer"):
            raise name.error(f'A subquery cannot use the alias "{name.text}"', "Write out what it stands for.")
        self.uses += 1
        if found not in self.variables:
            self.variables[found] = outer(read(found) if found.op == "column" else found.value.value, name.position)
        return self.variables[found]


def resolve(
    select: Select, tables: list[Table], context: Context, around: Around | None = None
) -> tuple[Select, list[Table]]:
    """The query and its tables with their ON. `items` stays `(STAR,)` only where a table's rows are answered whole."""
    tables = list(tables)
    for place, source in enumerate(select.sources):
        tables[place] = _with_using(source, tables[:place], tables[place]) if source.using else tables[place]
    names = _Names(tables, context, around)
    if len(select.sources) == 1 and isinstance(select.sources[0].rows, str):
        names.unaliased = [Table(tables[0].rows, select.sources[0].rows)]
    whole = select.items == (STAR,) and len(tables) == 1 and not around and not select.distinct
    # A wide table's columns are listed only if a term needs them: a position or an aggregate may.
    by_name = all(one.node.op == "name" for one in select.order)
    plain = whole and by_name and not (select.group or select.having)
    items = [] if plain else [one for item in select.items for one in names.expand(item)]
    names.aliases = {fold(item.name): item.node for item in reversed(items) if item.aliased}
    for place, source in enumerate(select.sources):
        if source.on:
            tables[place] = replace(tables[place], on=_without_aggregates(names.clause(source.on), "ON"))
    checked = replace(
        select,
        items=tuple(items),
        where=select.where and _without_aggregates(names.clause(select.where), "WHERE"),
        group=tuple(_without_aggregates(names.term(node, items), "GROUP BY") for node in select.group),
        having=select.having and names.clause(select.having),
        order=tuple(replace(one, node=names.term(one.node, items, aliases_first=True)) for one in select.order),
    )
    grouped = bool(checked.group or checked.aggregates)
    if checked.having and not grouped:
        raise checked.having.error("HAVING needs GROUP BY or an aggregate", "Use WHERE.")
    return replace(checked, items=(STAR,)) if whole and not grouped else checked, tables


def _with_using(source: FromItem, before: list[Table], table: Table) -> Table:
    equalities, shared = [], set()
    for name in source.using:
        earlier, own = next(filter(None, (one.find(name.value) for one in before)), None), table.find(name.value)
        if earlier is None or own is None:
            raise name.error(f'"{name.text}" is not a field on both sides of the join', "Use ON.")
        sides = [Node("column", path, position=name.position) for path in (earlier, own)]
        equalities.append(branch("compare", "=", *collated(sides)))
        shared.add(own.top)
    return replace(table, on=branch("and", None, *equalities), shared=frozenset(shared))


class _Names:
    def __init__(self, tables: list[Table], context: Context, around: Around | None) -> None:
        self._tables = tables
        self._context = context
        self._around = around
        self._found: dict[tuple[str | int, ...], Path | None] = {}
        self.aliases: dict[str, Node] = {}
        self.unaliased: list[Table] = []
        """An only table under its collection's name, which serves too if nothing else has that name."""

    def expand(self, item: SelectItem) -> list[SelectItem]:
        if item.node.op == "star":
            columns = [Node("column", path, position=item.node.position) for path in self._starred(item.node)]
            return [SelectItem(self._counted(column), column.value.name) for column in columns]
        if item.aliased and item.node.op == "name" and not self._path(item.node):
            spaced = self._path(replace(item.node, value=(f"{item.node.text} {item.name}",)))
            if spaced:
                raise item.node.error(f'There is no field "{item.node.text}"', f'Put "{spaced.name}" in double quotes.')
        node = self.clause(item.node)
        return [
            replace(item, node=node, name=node.value.name if node.op == "column" and not item.aliased else item.name)
        ]

    def term(self, node: Node, items: list[SelectItem], aliases_first: bool = False) -> Node:
        """A term of GROUP BY or ORDER BY, which may be a column's position."""
        return self._counted(collated([self._term(node, items, aliases_first)])[0])

    def _term(self, node: Node, items: list[SelectItem], aliases_first: bool) -> Node:
        if node.op == "collate":
            return branch("collate", None, self._term(node.args[0], items, aliases_first))
        if node.op == "literal" and type(node.value) is int:
            if not 1 <= node.value <= len(items):
                raise node.error(f"There is no column {node.value}", f"The query selects {len(items)}.")
            return items[node.value - 1].node
        return (aliases_first and node.op == "name" and self._alias(node)) or self._check(node)

    def clause(self, node: Node) -> Node:
        return self._counted(self._check(node))

    def _counted(self, root: Node) -> Node:
        self._context.count(root.size, root)
        return root

    def _check(self, node: Node, compared: bool = False) -> Node:
        if node.op == "name":
            found = self._find(node) or _column(self._among(self.unaliased, node), node)
            if found is None:
                raise self._unknown(node, compared)
            return found
        if node.op in SUBQUERIES:
            return self._subquery(node)
        if node.op == "star":
            raise node.error("* stands only among the selected columns")
        if node.op == "literal":
            return node
        tests = node.op in ("compare", "like", "between")
        args = [self._check(argument, tests and place > 0) for place, argument in enumerate(node.args)]
        op = check_call(node) if node.op in ("call", "distinct") else node.op
        if op in ("aggregate", "distinct"):
            args = [_without_aggregates(argument, "another aggregate") for argument in args]
            if args and args[0].has("outer") and not args[0].has("column"):
                raise node.error(f"This {node.value} is of the outer query's rows", "Move it out of the subquery.")
        if op in ("compare", "in", "between", "like"):
            args = collated(args)
        function = function_of(replace(node, op=op))
        if function and function.time_at is not None:
            args = self._with_now(args, function.time_at, node)
        return branch(op, node.value, *args, position=node.position, terms=function.terms if function else 1)

    def _subquery(self, node: Node) -> Node:
        """What is inside counts towards the size of the node, and so again wherever that is copied."""
        operand = [self._check(argument) for argument in node.args]
        around = Around(self._find, [*self._tables, *(self._around.tables if self._around else ())])
        before = self._context.terms
        subquery = self._context.subquery(node, around)
        terms, self._context.terms = self._context.terms - before, before
        terms *= 2  # It may be planned twice: IN also asks for NULLs, and an aggregate for its value of no rows.
        return branch(node.op, subquery, *operand, *around.variables, position=node.position, terms=terms)

    def _find(self, name: Node) -> Node | None:
        own = _column(self._path(name), name) or self._alias(name)
        return own or (self._around.find(name) if self._around else None)

    def _with_now(self, args: list[Node], place: int, call: Node) -> list[Node]:
        if place < len(args) and not (args[place].op == "literal" and str(args[place].value).lower() == "now"):
            return args
        return [*args[:place], Node("literal", self._context.now, position=call.position), *args[place + 1 :]]

    def _alias(self, node: Node) -> Node | None:
        return self.aliases.get(fold(".".join(map(str, node.value))))

    def _path(self, node: Node) -> Path | None:
        if node.value not in self._found:
            self._found[node.value] = self._among(self._tables, node)
        return self._found[node.value]

    def _among(self, tables: list[Table], node: Node) -> Path | None:
        try:
            return find_among(tables, node.value)
        except BadQuery as error:
            raise node.error(error.message.rstrip("."), error.hint) from None

    def _starred(self, star: Node) -> list[Path]:
        paths = every = self._under(star)
        for name in star.args:
            written = fold(".".join(map(str, name.value)))
            named = [path for path in every if fold(path.leaf.name) == written] or [self._check(name).value]
            if named[0] not in every:
                hint = "It leaves out whole columns. For part of an object, select path.* EXCEPT (name) in its place."
                raise name.error(f'"{name.text}" is not one of the columns of this *', hint)
            paths = [path for path in paths if path not in named]
        if star.args and not paths:
            raise star.error("EXCEPT leaves no column")
        return paths

    def _under(self, star: Node) -> list[Path]:
        if not star.value:
            return [path for table in self._tables for path in table.columns() if path.top not in table.shared]
        for table in [*self._tables, *self.unaliased] if len(star.value) == 1 else ():
            if table.is_called(star.value[0]):
                return table.columns()
        above = self._path(star)
        if above is None:
            raise self._unknown(star, False)
        return [above.down((key,), (one,)) for key, one in above.leaf.children.items()] or [above]

    def _unknown(self, node: Node, compared: bool) -> BadQuery:
        parts = [part for part in node.value if isinstance(part, str)]
        name = ".".join(parts)[:200]
        hints = [nearest_among([*self._tables, *(self._around.tables if self._around else ())], parts)]
        if (compared and len(parts) == 1) or (node.text.startswith('"') and not hints[0]):
            hints.insert(0, "For text, use single quotes: '{}'.".format(name.replace("'", "''")))
        meant = [table for table in self._tables if table.is_called(parts[0])] or self._tables
        if not any(table.rows.fields for table in meant):
            stored = any(table.name for table in meant)
            hints = ["The collection has no records yet." if stored else "This SELECT has no FROM."]
        return node.error(f'There is no field "{name}"', " ".join(filter(None, hints)) or FIELDS_HINT)


def _column(path: Path | None, name: Node) -> Node | None:
    return Node("column", path, position=name.position) if path else None


def _without_aggregates(root: Node, place: str) -> Node:
    for node in root.walk():
        if node.op in ("aggregate", "distinct"):
            raise node.error(f"{node.value} cannot be used in {place}", "Use HAVING." if place == "WHERE" else None)
    return root
