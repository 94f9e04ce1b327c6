"""Checking a tree against a catalog: names become columns, and aliases and positions become what they stand for."""

from dataclasses import replace
from datetime import datetime

from chalicelib.core.catalog import Fields
from chalicelib.core.errors import BadQuery
from chalicelib.core.names import fold
from chalicelib.sql.functions.registry import check_call, function_of
from chalicelib.sql.names.paths import Path, find, nearest
from chalicelib.sql.syntax.tree import STAR, Node, Select, SelectItem, branch, check_size


def resolve(select: Select, collection: str, fields: Fields, now: datetime) -> Select:
    """`items` stays `(STAR,)` only where whole records are answered."""
    names = _Names(fields, {fold(collection), fold(select.alias or collection)}, now)
    plain = select.items == (STAR,) and not (select.distinct or select.group or select.having or select.order)
    items = [] if plain else [one for item in select.items for one in names.expand(item)]
    names.aliases = {fold(item.name): item.node for item in reversed(items) if item.aliased}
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
    whole = select.items == (STAR,) and not grouped and not select.distinct
    return replace(checked, items=(STAR,)) if whole else checked


def starred(fields: Fields) -> Fields:
    """The fields that `*` stands for: all but one that no file named, which is the `_id` that MongoDB made up."""
    if "_id" not in fields or fields["_id"].files:
        return fields
    return {key: one for key, one in fields.items() if key != "_id"}


class _Names:
    def __init__(self, fields: Fields, qualifiers: set[str], now: datetime) -> None:
        self._now = now
        self._terms = 0
        self._fields = fields
        self._qualifiers = qualifiers
        self._found: dict[tuple[str, ...], Path | None] = {}
        self.aliases: dict[str, Node] = {}

    def expand(self, item: SelectItem) -> list[SelectItem]:
        if item.node.op == "star":
            columns = [Node("column", path, position=item.node.position) for path in self._under(item.node)]
            return [SelectItem(self._counted(column), column.value.name) for column in columns]
        if item.aliased and item.node.op == "name" and not self._path(item.node):
            spaced = find(self._fields, [f"{item.node.text} {item.name}"])
            if spaced:
                raise item.node.error(f'There is no field "{item.node.text}"', f'Put "{spaced.name}" in double quotes.')
        node = self.clause(item.node)
        return [
            replace(item, node=node, name=node.value.name if node.op == "column" and not item.aliased else item.name)
        ]

    def term(self, node: Node, items: list[SelectItem], aliases_first: bool = False) -> Node:
        """A term of GROUP BY or ORDER BY, which may be a column's position."""
        if node.op == "literal" and type(node.value) is int:
            if not 1 <= node.value <= len(items):
                raise node.error(f"There is no column {node.value}", f"The query selects {len(items)}.")
            return self._counted(items[node.value - 1].node)
        return self._counted((aliases_first and node.op == "name" and self._alias(node)) or self._check(node))

    def clause(self, node: Node) -> Node:
        return self._counted(self._check(node))

    def _counted(self, root: Node) -> Node:
        """Aliases, positions and stars make a query larger than its text, so its size is checked again."""
        self._terms += root.size
        check_size(self._terms, root)
        return root

    def _check(self, node: Node, compared: bool = False) -> Node:
        if node.op == "name":
            path = self._path(node)
            found = Node("column", path, position=node.position) if path else self._alias(node)
            if found is None:
                raise self._unknown(node, compared)
            return found
        if node.op == "star":
            raise node.error("* stands only among the selected columns")
        if node.op == "literal":
            return node
        tests = node.op in ("compare", "like", "between")
        args = [self._check(argument, tests and place > 0) for place, argument in enumerate(node.args)]
        op = check_call(node) if node.op in ("call", "distinct") else node.op
        if op in ("aggregate", "distinct"):
            args = [_without_aggregates(argument, "another aggregate") for argument in args]
        function = function_of(replace(node, op=op))
        if function and function.time_at is not None:
            args = self._with_now(args, function.time_at, node)
        return branch(op, node.value, *args, position=node.position, terms=function.terms if function else 1)

    def _with_now(self, args: list[Node], place: int, call: Node) -> list[Node]:
        if place < len(args) and not (args[place].op == "literal" and str(args[place].value).lower() == "now"):
            return args
        return [*args[:place], Node("literal", self._now, position=call.position), *args[place + 1 :]]

    def _alias(self, node: Node) -> Node | None:
        return self.aliases.get(fold(".".join(node.value)))

    def _path(self, node: Node) -> Path | None:
        parts = node.value
        if parts not in self._found:
            try:
                path = find(self._fields, parts)
                if path is None and len(parts) > 1 and fold(parts[0]) in self._qualifiers:
                    path = find(self._fields, parts[1:])
            except BadQuery as error:
                raise node.error(error.message.rstrip("."), error.hint) from None
            self._found[parts] = path
        return self._found[parts]

    def _under(self, star: Node) -> list[Path]:
        if not star.value or (len(star.value) == 1 and fold(star.value[0]) in self._qualifiers):
            return [Path((key,), (one,)) for key, one in starred(self._fields).items()]
        above = self._path(star)
        if above is None:
            raise self._unknown(star, False)
        return [Path((*above.keys, key), (*above.steps, one)) for key, one in above.leaf.children.items()] or [above]

    def _unknown(self, node: Node, compared: bool) -> BadQuery:
        name = ".".join(node.value)[:200]
        hints = [nearest(self._fields, name)]
        if compared or (node.text.startswith('"') and not hints[0]):
            hints.insert(0, "For text, use single quotes: '{}'.".format(name.replace("'", "''")))
        if not self._fields:
            hints = ["The collection has no records yet."]
        return node.error(
            f'There is no field "{name}"', " ".join(filter(None, hints)) or "List them with feeddock fields."
        )


def _without_aggregates(root: Node, place: str) -> Node:
    for node in root.walk():
        if node.op in ("aggregate", "distinct"):
            raise node.error(f"{node.value} cannot be used in {place}", "Use HAVING." if place == "WHERE" else None)
    return root
