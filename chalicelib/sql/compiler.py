"""From SQL to a MongoDB pipeline: tokens, tree, checked tree, plan. A query's subqueries are planned first."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from chalicelib.core.errors import BadConfig, BadQuery
from chalicelib.core.names import DEFAULT_COLLECTION, fold
from chalicelib.sql.inputs import QueryInputs
from chalicelib.sql.names.paths import find, unwound
from chalicelib.sql.names.resolve import Around, Context, resolve
from chalicelib.sql.names.tables import Table
from chalicelib.sql.plan import QueryPlan, Relation, SortKey
from chalicelib.sql.search.rows import Search, searched
from chalicelib.sql.stages.bookkeeping import with_bookkeeping
from chalicelib.sql.stages.subqueries import Subquery, plan_checked
from chalicelib.sql.stages.unions import united
from chalicelib.sql.syntax.parameters import Parameters
from chalicelib.sql.syntax.statements import parse
from chalicelib.sql.syntax.tree import SUBQUERIES, FromItem, Node, Select, Statement
from chalicelib.sql.values.mql import BARRIER, NOWHERE, SCRATCH, Stage

MAX_UNWINDS = 16
TERMS_PER_TABLE = 500

_ONE_ROW = Relation(NOWHERE, [{"$facet": {"all": [{"$limit": 1}]}}, {"$replaceWith": {"_id": 0}}], {}, [SortKey("_id")])


def statement_of(sql: str, collection: str, parameters: Parameters | None = None) -> Statement:
    """The parsed query, with `collection` in the place of a FROM that is left out."""
    statement = parse(sql, parameters)
    source = FromItem(collection, 1, collection)
    select = _with_source(statement.select, source, alone=True)
    return (
        statement if select is statement.select else replace(statement, select=select, named=(source, *statement.named))
    )


def view_statement(name: str, sql: str) -> Statement:
    try:
        return statement_of(sql, DEFAULT_COLLECTION)
    except BadQuery as error:
        raise wrong_view(name, error) from None


def wrong_view(name: str, error: BadQuery) -> BadConfig:
    """A view's fault is the operator's to mend, and its words are not for a key that has only the view."""
    return BadConfig(f"[views.{name}] query: {error.message}", error.hint)


def compile_query(
    statement: Statement,
    sources: QueryInputs,
    unwind: Sequence[str],
    now: datetime,
    search: Search | None = None,
) -> QueryPlan:
    """`now` is what 'now' means, in UTC."""
    if len(unwind) > MAX_UNWINDS:
        raise BadQuery(f"At most {MAX_UNWINDS} paths can be unwound.")
    try:
        return _Compiler(sources, now).plan(statement.select, unwind=unwind, search=search)
    except RecursionError:
        raise BadQuery("The query is nested too deeply.", position=1) from None


def _with_source(select: Select, source: FromItem, alone: bool) -> Select:
    """As in SQLite, a SELECT of nothing but subqueries has one row, and so has a part of a UNION with only values."""
    if not select.sources:
        roots = select.expressions
        reads = any(node.op in ("name", "star") or _counts(node) for root in roots for node in root.walk())
        return (
            replace(select, sources=(source,))
            if reads or (alone and not any(root.has(*SUBQUERIES) for root in roots))
            else select
        )
    parts = select.sources[0].rows
    if isinstance(parts, str) or len(parts) == 1:
        return select
    filled = tuple(_with_source(part, source, alone=False) for part in parts)
    return select if filled == parts else replace(select, sources=(replace(select.sources[0], rows=filled),))


def _counts(node: Node) -> bool:
    return node.op == "call" and node.value == "COUNT"


class _Compiler:
    def __init__(self, sources: QueryInputs, now: datetime) -> None:
        self._sources = sources
        self._context = Context(now, self._subquery)

    def plan(
        self, select: Select, around: Around | None = None, unwind: Sequence[str] = (), search: Search | None = None
    ) -> QueryPlan:
        tables = self._tables(select, around, search)
        tables = _unwound(tables, unwind) if unwind else tables
        return plan_checked(*resolve(select, tables, self._context, around))

    def _subquery(self, node: Node, around: Around) -> Subquery:
        tables = self._tables(node.value, around)
        correlated_tables = around.uses > 0
        select, tables = resolve(node.value, tables, self._context, around)
        if node.op != "exists" and len(select.items) != 1:
            raise node.error(f"This subquery has {len(select.items)} columns, where one is needed")
        return Subquery(select, tables, tuple(one.value.name for one in around.variables.values()), correlated_tables)

    def _tables(self, select: Select, around: Around | None, search: Search | None = None) -> list[Table]:
        if not select.sources:
            self._context.count(TERMS_PER_TABLE, select.items[0].node)
            return [Table(_ONE_ROW, "")]
        several = len(select.sources) > 1
        tables = []
        names = [
            self._sources.names.get(one.rows, one.rows) if isinstance(one.rows, str) else "" for one in select.sources
        ]
        searched_place = names.index(search.collection) if search and search.collection in names else 0
        for place, source in enumerate(select.sources):
            own = search if place == searched_place else None
            # Where a LEFT JOIN finds no record, there is none that has the words.
            left = source.left and not own
            tables.append(
                Table(self._rows(source, around, own), source.alias or "", f"{SCRATCH}j{place}" * several, left)
            )
        return tables

    def _rows(self, source: FromItem, around: Around | None, search: Search | None) -> Relation:
        self._context.count(TERMS_PER_TABLE, Node("name", position=source.position))
        if isinstance(source.rows, str):
            name = self._sources.names.get(source.rows, source.rows)
            stored = None if name in self._sources.views else self._sources.collections[name]
            rows = stored.rows() if stored else self._view(name)
            rows = searched(rows, search, is_view=not stored) if search else rows
            return with_bookkeeping(rows, stored.bookkeeping) if stored else rows
        parts = [self.plan(part, around, search=search).as_relation() for part in source.rows]
        return _renamed(united(parts, source) if len(parts) > 1 else parts[0], source)

    def _view(self, name: str) -> Relation:
        try:
            rows = self.plan(view_statement(name, self._sources.views[name]).select).as_relation().then([BARRIER])
        except BadQuery as error:
            raise wrong_view(name, error) from None
        return replace(rows, keys=[key._replace(record_of=None) for key in rows.keys])


def _renamed(rows: Relation, source: FromItem) -> Relation:
    if not source.columns:
        return rows
    if len(source.columns) != len(rows.fields):
        raise source.error(f'"{source.alias}" names {len(source.columns)} columns, and selects {len(rows.fields)}')
    named = zip(rows.fields.items(), source.columns, strict=True)
    return replace(rows, fields={key: replace(one, name=name) for (key, one), name in named})


def _unwound(tables: list[Table], paths: Sequence[str]) -> list[Table]:
    """Each path is unwound in the table that it names, or else in the first that has it."""
    wanted: list[list[str]] = [[] for _ in tables]
    for path in paths:
        name, _, rest = path.partition(".")
        having = [(place, path) for place, table in enumerate(tables) if find(table.rows.fields, [path])]
        named = [(place, rest) for place, table in enumerate(tables) if rest and fold(table.name) == fold(name)]
        place, path = [*having, *named, (0, path)][0]
        wanted[place].append(path)
    return [_with_unwound(table, names) if names else table for table, names in zip(tables, wanted, strict=True)]


def _with_unwound(table: Table, paths: list[str]) -> Table:
    fields, turns = unwound(table.rows.fields, paths)
    places = [f"{SCRATCH}u{turn}" for turn in range(len(turns))]
    stages: list[Stage] = [
        {"$unwind": {"path": f"${path}", "includeArrayIndex": place, "preserveNullAndEmptyArrays": True}}
        for path, place in zip(turns, places, strict=True)
    ]
    rows = table.rows.then(stages)
    return replace(
        table, rows=replace(rows, fields=fields, keys=[*rows.keys, *map(SortKey, places)], indexed=frozenset())
    )
