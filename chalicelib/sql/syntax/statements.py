"""The grammar of a query: a SELECT, or just a condition."""

from dataclasses import replace
from functools import lru_cache

from chalicelib.core.errors import BadQuery
from chalicelib.core.names import fold
from chalicelib.sql.syntax.expressions import POWERS, ExpressionParser, refusal
from chalicelib.sql.syntax.literals import number_in
from chalicelib.sql.syntax.parameters import Parameters
from chalicelib.sql.syntax.tokens import Tokens, words
from chalicelib.sql.syntax.tree import STAR, FromItem, Node, OrderTerm, Select, SelectItem, Statement

_WRITES = words("INSERT UPDATE DELETE REPLACE MERGE UPSERT CREATE ALTER DROP TRUNCATE GRANT REVOKE PRAGMA ATTACH")
_JOINS = words("JOIN INNER LEFT RIGHT FULL CROSS NATURAL ON USING")
_MISSING_CLAUSES = {
    "INTERSECT": ("INTERSECT", "Use IN or EXISTS with a subquery."),
    "EXCEPT": ("EXCEPT between two queries", "Use NOT EXISTS. To leave out columns, write * EXCEPT (name)."),
    "INTO": ("SELECT INTO", "Queries only read."),
    "FETCH": ("FETCH FIRST", "Use LIMIT."),
    "WINDOW": ("WINDOW", "Use GROUP BY."),
    "QUALIFY": ("QUALIFY", "Use GROUP BY and HAVING."),
    "WITH": ("WITH ROLLUP", "Ask for the totals in a query of their own."),
}
_CLAUSES = words("FROM WHERE GROUP HAVING ORDER LIMIT OFFSET INTO UNION INTERSECT EXCEPT")


def parse(sql: str, parameters: Parameters | None = None) -> Statement:
    return _parse(sql, parameters) if parameters else _parse_plain(sql)


@lru_cache(maxsize=16)
def _parse_plain(sql: str) -> Statement:
    return _parse(sql, {})


def _parse(sql: str, parameters: Parameters) -> Statement:
    tokens = Tokens(sql)
    _refuse_other_statements(tokens)
    parser = _StatementParser(tokens, parameters)
    try:
        select = parser.query(outermost=True)
    except RecursionError:
        raise refusal("A query nested this deeply is", tokens.peek()) from None
    _expect_end(tokens)
    return Statement(select, tuple(parser.named))


def _refuse_other_statements(tokens: Tokens) -> None:
    first, second = tokens.peek(), tokens.peek(1)
    # Followed by an operator, such a word is the name of a field or function.
    if second.key in POWERS or second.key in ("(", "."):
        return
    if first.key in _WRITES:
        raise refusal(f"{first.key} is", first, "Queries only read. To change records, deliver a file.")
    if first.key == "EXPLAIN":
        raise refusal("EXPLAIN is", first, "Use feeddock query --explain.")


def _expect_end(tokens: Tokens) -> None:
    closed = False
    while tokens.take(";"):
        closed = True
    if tokens.peek().kind != "End":
        if closed:
            _refuse_other_statements(tokens)
            raise refusal("A second statement is", tokens.peek(), "Send one query at a time.")
        raise tokens.unexpected("an operator or the end of the query")


class _StatementParser:
    def __init__(self, tokens: Tokens, parameters: Parameters) -> None:
        self._tokens = tokens
        self._expressions = ExpressionParser(tokens, parameters, self.query)
        self._defined: dict[str, FromItem] = {}
        """What the names that WITH has given stand for here."""
        self.named: list[FromItem] = []

    def query(self, outermost: bool = False) -> Select:
        tokens, around = self._tokens, self._defined
        defines = tokens.at("WITH") and tokens.peek(1).is_name and tokens.peek(1).key not in POWERS
        if defines:
            self._with()
        start = tokens.peek().position
        select = self._select(may_be_bare=outermost and not defines)
        parts = [select]
        if tokens.at("UNION"):
            select, parts = self._union(select, start)
        order = self._order(parts if len(parts) > 1 else []) if tokens.take("ORDER", "BY") else []
        limit, offset = self._range()
        if tokens.peek().key in _MISSING_CLAUSES:
            what, hint = _MISSING_CLAUSES[tokens.peek().key]
            raise refusal(f"{what} is", tokens.peek(), hint)
        if tokens.at("UNION"):
            hint = "To order or limit one part, write SELECT * FROM (SELECT ... LIMIT 10)."
            raise refusal("ORDER BY or LIMIT before UNION is", tokens.peek(), hint)
        self._defined = around
        return replace(select, order=tuple(order), limit=limit, offset=offset)

    def _with(self) -> None:
        tokens = self._tokens
        tokens.next()
        if tokens.at("RECURSIVE") and tokens.peek(1).key not in ("AS", "("):
            raise refusal("WITH RECURSIVE is", tokens.peek(), "Write a join for each level.")
        while True:
            if not tokens.peek().is_name:
                raise tokens.unexpected("a name")
            name = tokens.next()
            columns = tuple(str(one.value[-1]) for one in self._expressions.names()) if tokens.at("(") else ()
            tokens.expect("AS")
            _ = tokens.take("MATERIALIZED") or tokens.take("NOT", "MATERIALIZED")
            source = FromItem((self._expressions.subquery(),), name.position, name.content, columns)
            self._defined = {**self._defined, fold(name.content): source}
            if not tokens.take(","):
                return

    def _union(self, first: Select, position: int) -> tuple[Select, list[Select]]:
        """`SELECT *` from the rows of all the parts, and those parts. A plain UNION also thins out all before it."""
        parts, thinned = [first], 0
        while self._tokens.take("UNION"):
            keeps_all = self._tokens.take("ALL")
            parts.append(self._select())
            thinned = thinned if keeps_all else len(parts)
        distinct = Select(distinct=True, sources=(FromItem(tuple(parts[:thinned]), position),))
        if thinned == len(parts):
            return distinct, parts
        return Select(sources=(FromItem((distinct, *parts[thinned:]) if thinned else tuple(parts), position),)), parts

    def _select(self, may_be_bare: bool = False) -> Select:
        tokens = self._tokens
        full = tokens.take("SELECT")
        if not (full or may_be_bare):
            raise tokens.unexpected("SELECT")
        distinct = full and not tokens.take("ALL") and tokens.take("DISTINCT")
        items = self._items() if full else [STAR]
        sources = self._sources() if tokens.take("FROM") else []
        bare = not full and not sources and not self._at_later_clause()
        where = self._expressions.expression() if tokens.take("WHERE") or bare else None
        group = [self._term()] if tokens.take("GROUP", "BY") else []
        while group and tokens.take(","):
            group.append(self._term())
        having = self._expressions.expression() if tokens.take("HAVING") else None
        return Select(tuple(items), distinct, tuple(sources), where, tuple(group), having)

    def _at_later_clause(self) -> bool:
        first, second = self._tokens.peek(), self._tokens.peek(1)
        counted = first.key in ("LIMIT", "OFFSET") and second.kind in ("Number", "Parameter")
        return first.kind == "End" or first.key == ";" or second.key == "BY" or counted

    def _items(self) -> list[SelectItem]:
        if self._tokens.at("TOP") and self._tokens.peek(1).kind == "Number":
            raise refusal("TOP is", self._tokens.peek(), "End the query with LIMIT.")
        if self._tokens.peek(-1).key == "DISTINCT" and self._tokens.at("ON", "("):
            raise refusal("DISTINCT ON is", self._tokens.peek(), "Use GROUP BY with MIN or MAX, which picks the row.")
        items = [self._item()]
        while self._tokens.take(","):
            items.append(self._item())
        return items

    def _item(self) -> SelectItem:
        if self._tokens.take("*"):
            return SelectItem(self._expressions.star((), self._tokens.peek(-1).position), "*")
        start = self._tokens.peek()
        node = self._expressions.expression()
        written = self._tokens.since(start)
        alias = self._alias(_CLAUSES)
        return SelectItem(node, written if alias is None else alias, alias is not None)

    def _alias(self, stops: frozenset[str]) -> str | None:
        tokens = self._tokens
        if tokens.take("AS"):
            if not (tokens.peek().is_name or tokens.peek().kind == "Text") or tokens.at("FROM"):
                raise tokens.unexpected("a name")
        elif not tokens.peek().is_name or tokens.peek().key in stops:
            return None
        return tokens.next().content

    def _sources(self) -> list[FromItem]:
        tokens = self._tokens
        sources = [self._source()]
        while True:
            if tokens.peek().key in ("RIGHT", "FULL", "NATURAL"):
                hint = "Use JOIN or LEFT JOIN, with ON. For a right join, swap the two sides."
                raise refusal(f"{tokens.peek().key} JOIN is", tokens.peek(), hint)
            left = tokens.take("LEFT", "OUTER") or tokens.take("LEFT")
            if left or tokens.take("INNER") or tokens.take("CROSS"):
                tokens.expect("JOIN")
            elif not (tokens.take("JOIN") or tokens.take(",")):
                return sources
            source = self._source()
            on = self._expressions.expression() if tokens.take("ON") else None
            using = self._expressions.names() if not on and tokens.take("USING") else []
            sources.append(replace(source, left=left, on=on, using=tuple(using)))

    def _source(self) -> FromItem:
        tokens = self._tokens
        position = tokens.peek().position
        if tokens.at("("):
            source = FromItem((self._expressions.subquery(),), position)
        elif fold(name := self._collection()) in self._defined:
            source = replace(self._defined[fold(name)], position=position)
        else:
            source = FromItem(name, position, name)
            self.named.append(source)
        alias = None if tokens.at("FETCH") else self._alias(_CLAUSES | _JOINS)
        return replace(source, alias=alias or source.alias)

    def _collection(self) -> str:
        tokens = self._tokens
        first = tokens.peek()
        if first.kind in ("Symbol", "Parameter", "End") or first.key in _CLAUSES:
            raise tokens.unexpected("a collection")
        name = tokens.next().content
        # A collection's name may have hyphens.
        while tokens.peek().text and tokens.peek().position == tokens.peek(-1).end:
            if "-" not in (tokens.peek().key, tokens.peek(-1).key):
                break
            name += tokens.next().text
        return name

    def _term(self) -> Node:
        first = self._tokens.peek()
        node = self._expressions.expression()
        if first.kind == "Parameter" and node.op == "literal":
            raise node.error("A parameter is a value, and cannot name a column", "Choose the column with CASE.")
        return node

    def _order(self, united: list[Select]) -> list[OrderTerm]:
        tokens = self._tokens
        order: list[OrderTerm] = []
        while not order or tokens.take(","):
            node = _as_position(self._term(), united)
            descending = not tokens.take("ASC") and tokens.take("DESC")
            nulls_first = tokens.take("NULLS", "FIRST") or (not tokens.take("NULLS", "LAST") and not descending)
            order.append(OrderTerm(node, descending, nulls_first))
        return order

    def _range(self) -> tuple[int | None, int]:
        limit, offset = self._count() if self._tokens.take("LIMIT") else -1, 0
        if self._tokens.peek(-1).kind in ("Number", "Parameter") and self._tokens.take(","):
            offset, limit = limit, self._count()
        elif self._tokens.take("OFFSET"):
            offset = self._count()
        return (None if limit < 0 else limit), max(offset, 0)

    def _count(self) -> int:
        node = self._expressions.expression()
        count = number_in(node.value) if isinstance(node.value, str) else node.value
        if node.op != "literal" or type(count) is not int:
            raise BadQuery(f"Expected a whole number at position {node.position}.", position=node.position)
        return min(count, 2**53)


def _as_position(term: Node, united: list[Select]) -> Node:
    """After a UNION, ORDER BY may name a column as any of the parts does."""
    if term.op == "collate":
        return replace(term, args=(_as_position(term.args[0], united),))
    for select in united if term.op != "literal" else ():
        if any(item.node.op == "star" for item in select.items):
            break
        for place, item in enumerate(select.items, 1):
            name = item.name if item.aliased or item.node.op != "name" else str(item.node.value[-1])
            if item.node == term or (term.op == "name" and [fold(str(one)) for one in term.value] == [fold(name)]):
                return Node("literal", place, position=term.position)
    return term
