"""The grammar of a query: a SELECT on one collection, or just a condition."""

from functools import lru_cache

from chalicelib.core.errors import BadQuery
from chalicelib.sql.syntax.expressions import POWERS, SUBQUERY_HINT, ExpressionParser, refusal
from chalicelib.sql.syntax.tokens import Tokens, words
from chalicelib.sql.syntax.tree import STAR, Node, OrderTerm, Select, SelectItem

_WRITES = words("INSERT UPDATE DELETE REPLACE MERGE UPSERT CREATE ALTER DROP TRUNCATE GRANT REVOKE PRAGMA ATTACH")
_JOINS = words("JOIN INNER LEFT RIGHT FULL CROSS NATURAL ,")
_MISSING_CLAUSES = {
    **{word: (word, "Send each SELECT as a query of its own.") for word in ("UNION", "INTERSECT", "EXCEPT")},
    "INTO": ("SELECT INTO", "Queries only read."),
    "FETCH": ("FETCH FIRST", "Use LIMIT."),
    "WINDOW": ("WINDOW", "Use GROUP BY."),
    "QUALIFY": ("QUALIFY", "Use GROUP BY and HAVING."),
    "WITH": ("WITH ROLLUP", "Ask for the totals in a query of their own."),
}
_CLAUSES = words("FROM WHERE GROUP HAVING ORDER LIMIT OFFSET INTO UNION INTERSECT EXCEPT")


@lru_cache(maxsize=4)
def parse(sql: str) -> Select:
    tokens = Tokens(sql)
    _refuse_other_statements(tokens)
    try:
        select = _StatementParser(tokens).select()
    except RecursionError:
        raise refusal("A query nested this deeply is", tokens.peek()) from None
    _expect_end(tokens)
    return select


def _refuse_other_statements(tokens: Tokens) -> None:
    first, second = tokens.peek(), tokens.peek(1)
    # Followed by an operator, such a word is the name of a field or function.
    if second.key in POWERS or second.key in ("(", "."):
        return
    if first.key in _WRITES:
        raise refusal(f"{first.key} is", first, "Queries only read. To change records, deliver a file.")
    if first.key == "WITH":
        raise refusal("WITH is", first, SUBQUERY_HINT)
    if first.key == "EXPLAIN":
        raise refusal("EXPLAIN is", first, "Use feeddock query --explain.")


def _expect_end(tokens: Tokens) -> None:
    if tokens.peek().key in _MISSING_CLAUSES:
        what, hint = _MISSING_CLAUSES[tokens.peek().key]
        raise refusal(f"{what} is", tokens.peek(), hint)
    closed = False
    while tokens.take(";"):
        closed = True
    if tokens.peek().kind != "End":
        if closed:
            _refuse_other_statements(tokens)
            raise refusal("A second statement is", tokens.peek(), "Send one query at a time.")
        raise tokens.unexpected("an operator or the end of the query")


class _StatementParser:
    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens
        self._expressions = ExpressionParser(tokens)

    def select(self) -> Select:
        tokens = self._tokens
        full = tokens.take("SELECT")
        distinct = full and not tokens.take("ALL") and tokens.take("DISTINCT")
        items = self._items() if full else [STAR]
        source, alias = self._source() if tokens.take("FROM") else (None, None)
        bare = not full and source is None and not self._at_later_clause()
        where = self._expressions.expression() if tokens.take("WHERE") or bare else None
        group = self._expressions.expressions() if tokens.take("GROUP", "BY") else []
        having = self._expressions.expression() if tokens.take("HAVING") else None
        order = self._order() if tokens.take("ORDER", "BY") else []
        return Select(tuple(items), distinct, source, alias, where, tuple(group), having, tuple(order), *self._range())

    def _at_later_clause(self) -> bool:
        first, second = self._tokens.peek(), self._tokens.peek(1)
        counted = first.key in ("LIMIT", "OFFSET") and second.kind == "Number"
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
            word = self._tokens.peek()
            if word.key in ("EXCEPT", "EXCLUDE", "REPLACE") and self._tokens.peek(1).key != "SELECT":
                raise refusal(f"* {word.key} is", word, "Name the columns that you want.")
            return STAR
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

    def _source(self) -> tuple[Node, str | None]:
        tokens = self._tokens
        first = tokens.peek()
        if first.key == "(":
            raise refusal("Subqueries are", first, SUBQUERY_HINT)
        if first.kind in ("Symbol", "End") or first.key in _CLAUSES:
            raise tokens.unexpected("a collection")
        name = tokens.next().content
        # A collection's name may have hyphens.
        while tokens.peek().text and tokens.peek().position == tokens.peek(-1).end:
            if "-" not in (tokens.peek().key, tokens.peek(-1).key):
                break
            name += tokens.next().text
        alias = None if tokens.at("FETCH") else self._alias(_CLAUSES | _JOINS)
        if tokens.peek().key in _JOINS:
            raise refusal("Joins are", tokens.peek(), "A query reads one collection.")
        return Node("name", (name,), position=first.position), alias

    def _order(self) -> list[OrderTerm]:
        tokens = self._tokens
        order: list[OrderTerm] = []
        while not order or tokens.take(","):
            node = self._expressions.expression()
            descending = not tokens.take("ASC") and tokens.take("DESC")
            nulls_first = tokens.take("NULLS", "FIRST") or (not tokens.take("NULLS", "LAST") and not descending)
            order.append(OrderTerm(node, descending, nulls_first))
        return order

    def _range(self) -> tuple[int | None, int]:
        limit, offset = self._count() if self._tokens.take("LIMIT") else -1, 0
        if self._tokens.peek(-1).kind == "Number" and self._tokens.take(","):
            offset, limit = limit, self._count()
        elif self._tokens.take("OFFSET"):
            offset = self._count()
        return (None if limit < 0 else limit), max(offset, 0)

    def _count(self) -> int:
        node = self._expressions.expression()
        if node.op != "literal" or type(node.value) is not int:
            raise BadQuery(f"Expected a whole number at position {node.position}.", position=node.position)
        return min(node.value, 2**53)
