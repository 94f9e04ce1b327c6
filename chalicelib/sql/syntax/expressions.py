"""The grammar of expressions, with SQLite's precedence."""

import re
from collections.abc import Callable

from chalicelib.core.errors import BadQuery
from chalicelib.sql.syntax.literals import number_in
from chalicelib.sql.syntax.parameters import Parameters, bound
from chalicelib.sql.syntax.tokens import Token, Tokens, words
from chalicelib.sql.syntax.tree import CHARACTERS_PER_TERM, Node, Select, branch

MAX_BRACKETS = 120

_OR, _AND, _NOT, _EQUAL, _LESS, _SUM, _PRODUCT, _JOINED, _SIGN = range(1, 10)
POWERS = {
    "OR": _OR,
    "AND": _AND,
    **dict.fromkeys(words("= == <> != IS IN NOT LIKE ILIKE BETWEEN ISNULL NOTNULL GLOB REGEXP MATCH"), _EQUAL),
    **dict.fromkeys(("<", "<=", ">", ">="), _LESS),
    **dict.fromkeys("+-", _SUM),
    **dict.fromkeys("*/%", _PRODUCT),
    "||": _JOINED,
    "COLLATE": _SIGN,
}
_RESERVED = words("FROM WHERE AND OR IN IS LIKE BETWEEN WHEN THEN ELSE AS HAVING DISTINCT SELECT")
_CONSTANTS = {"NULL": None, "TRUE": True, "FALSE": False}
_CLOCK = {"CURRENT_DATE": "DATE", "CURRENT_TIME": "TIME", "CURRENT_TIMESTAMP": "DATETIME"}
_NULL = Node("literal")
_PLACE = re.compile(r"\[\s*(-?[0-9]{1,9})\s*\]")


def refusal(what: str, token: Token, hint: str | None = None) -> BadQuery:
    return BadQuery(f"{what} not supported (position {token.position}).", hint, token.position)


class ExpressionParser:
    def __init__(self, tokens: Tokens, parameters: Parameters, query: Callable[[], Select]) -> None:
        """`query` reads a whole query, which may stand in brackets inside an expression."""
        self._tokens = tokens
        self._parameters = parameters
        self._query = query
        self._brackets = 0

    def expression(self, above: int = 0) -> Node:
        """An expression whose operators all bind more tightly than `above`."""
        left = self._operand()
        while (power := POWERS.get(self._tokens.peek().key, 0)) > above:
            left = self._predicate(left) if power == _EQUAL else self._run(left, power)
        return left

    def expressions(self) -> list[Node]:
        found = [self.expression()]
        while self._tokens.take(","):
            found.append(self.expression())
        return found

    def at_subquery(self) -> bool:
        return self._tokens.at("(", "SELECT") or (self._tokens.at("(", "WITH") and self._tokens.peek(2).is_name)

    def subquery(self) -> Select:
        self._tokens.expect("(")
        self._open()
        select = self._query()
        self._close()
        return select

    def names(self) -> list[Node]:
        """Names in brackets."""
        found = self._bracketed()
        if not found or any(node.op != "name" for node in found):
            raise self._tokens.unexpected("names in brackets, just before this")
        return found

    def star(self, parts: tuple[str | int, ...], position: int) -> Node:
        """A `*` that has just been taken, with the names that it leaves out."""
        tokens = self._tokens
        if tokens.at("REPLACE", "("):
            raise refusal("* REPLACE is", tokens.peek(), "Use * EXCEPT (name), and then select the new value.")
        excepts = (tokens.at("EXCEPT", "(") or tokens.at("EXCLUDE", "(")) and tokens.next()
        return Node("star", parts, tuple(self.names()) if excepts else (), position)

    def _collated(self, operand: Node) -> Node:
        if self._tokens.take("NOCASE"):
            return branch("collate", None, operand)
        if self._tokens.take("BINARY"):
            return operand.args[0] if operand.op == "collate" else operand
        raise self._tokens.unexpected("NOCASE or BINARY")

    def _run(self, left: Node, power: int) -> Node:
        """A run of one operator becomes one node, so a long run is not a deep tree."""
        token = self._tokens.next()
        if token.key == "COLLATE":
            return self._collated(left)
        if power == _LESS:
            return branch("compare", token.key, left, self.expression(power))
        symbol = token.key.replace("-", "+")
        operands = [left]
        while True:
            operand = self.expression(power)
            operands.append(_negative(operand, token) if token.key == "-" else operand)
            if symbol in "/%" or self._tokens.peek().key.replace("-", "+") != symbol:
                break
            token = self._tokens.next()
        return _joined(symbol.lower(), operands) if power <= _AND else branch("operator", symbol, *operands)

    def _predicate(self, left: Node) -> Node:
        negated = self._tokens.take("NOT")
        token = self._tokens.peek()
        if negated and token.key not in ("IN", "LIKE", "ILIKE", "BETWEEN", "NULL", "GLOB", "REGEXP", "MATCH"):
            raise self._tokens.unexpected("IN, LIKE or BETWEEN")
        self._tokens.next()
        match token.key:
            case "=" | "==":
                node = branch("compare", "=", left, self.expression(_EQUAL))
            case "<>" | "!=":
                node = branch("compare", "<>", left, self.expression(_EQUAL))
            case "IS":
                negated = self._tokens.take("NOT") != self._tokens.take("DISTINCT", "FROM")
                node = _identity(left, self.expression(_EQUAL))
            case "NULL" | "ISNULL" | "NOTNULL":
                node, negated = branch("null", None, left), token.key != "ISNULL"
            case "IN" if self.at_subquery():
                node = branch("among", self.subquery(), left, position=token.position)
            case "IN":
                node = _membership(left, self._bracketed())
            case "BETWEEN":
                low = self.expression(_NOT)
                self._tokens.expect("AND")
                node = branch("between", None, left, low, self.expression(_EQUAL))
            case "LIKE" | "ILIKE":
                pattern = self.expression(_EQUAL)
                node = branch("like", self._escape(), left, pattern)
            case _:
                raise refusal(f"{token.key} is", token, "Use LIKE, with % and _.")
        return _negation(node) if negated else node

    def _escape(self) -> str | None:
        if not self._tokens.take("ESCAPE"):
            return None
        if self._tokens.peek().kind != "Text" or len(self._tokens.peek().content) != 1:
            raise self._tokens.unexpected("one character in single quotes")
        return self._tokens.next().content

    def _operand(self) -> Node:
        tokens = self._tokens
        token, following = tokens.peek(), tokens.peek(1)
        if token.kind in ("Text", "Number") or token.key in _CONSTANTS:
            return _literal(tokens.next())
        if token.kind == "Parameter":
            return bound(tokens.next(), self._parameters)[0]
        if self.at_subquery():
            return Node("scalar", self.subquery(), position=token.position)
        if tokens.at("EXISTS", "("):
            return Node("exists", position=tokens.next().position, value=self.subquery())
        if token.key in ("ANY", "ALL", "SOME") and following.key == "(" and tokens.peek(2).key == "SELECT":
            raise refusal(f"{token.key} is", token, "Use IN, EXISTS, or compare with the subquery's MIN or MAX.")
        if token.key == "INTERVAL" and following.kind in ("Text", "Number"):
            raise refusal("INTERVAL is", token, "Use a modifier, as in DATE('now', '-7 days').")
        if token.key in ("+", "-", "NOT"):
            operand = self._inner(_NOT if tokens.next().key == "NOT" else _SIGN)
            if token.key == "NOT":
                return _negation(operand)
            return _negative(operand, token) if token.key == "-" else operand
        if token.key == "(":
            tokens.next()
            self._open()
            node = self.expression()
            if tokens.at(","):
                raise refusal("Row values, such as (a, b), are", token, "Compare each field by itself.")
            self._close()
            return node
        if token.key == "CASE" and (following.key not in POWERS or following.key in ("+", "-", "NOT")):
            return self._case()
        if not token.is_name or token.key in _RESERVED or (token.key in ("ORDER", "GROUP") and following.key == "BY"):
            raise tokens.unexpected("a value or a field")
        if token.key in _CLOCK:
            return branch("call", _CLOCK[tokens.next().key], position=token.position)
        if token.key == "DATE" and following.kind == "Text":
            return branch("call", tokens.next().key, _literal(tokens.next()))
        return self._call() if token.kind == "Word" and following.key == "(" else self._name()

    def _name(self) -> Node:
        first = self._tokens.next()
        parts: list[str | int] = [first.content, *self._places()]
        while self._tokens.take("."):
            if self._tokens.take("*"):
                return self.star(tuple(parts), first.position)
            if not self._tokens.peek().is_name:
                raise self._tokens.unexpected("a field")
            parts += [self._tokens.next().content, *self._places()]
        return Node("name", tuple(parts), position=first.position, text=self._tokens.since(first))

    def _places(self) -> list[int]:
        """Each `[1]` that follows a name with no space between."""
        tokens, places = self._tokens, []
        while tokens.peek().text.startswith("[") and tokens.peek().position == tokens.peek(-1).end:
            found = _PLACE.fullmatch(tokens.peek().text)
            if not found or not int(found[1]):
                hint = "The first element is [1], and the last is [-1]."
                raise refusal(f"{tokens.peek().text[:40]} as a place in an array is", tokens.peek(), hint)
            tokens.next()
            places.append(int(found[1]))
        return places

    def _call(self) -> Node:
        tokens = self._tokens
        name = tokens.next()
        tokens.next()
        self._open()
        if name.key == "EXTRACT":
            raise refusal("EXTRACT is", name, "Use YEAR(), MONTH(), DAY() or STRFTIME().")
        if name.key == "CAST":
            node = self._cast()
        else:
            op = "distinct" if not tokens.take("ALL") and tokens.take("DISTINCT") else "call"
            empty = tokens.at(")") or (name.key == "COUNT" and op == "call" and tokens.take("*"))
            node = branch(op, name.text.upper(), *([] if empty else self.expressions()), position=name.position)
        if tokens.at("ORDER", "BY"):
            raise refusal("ORDER BY inside an aggregate is", tokens.peek(), "GROUP_CONCAT(DISTINCT x) is sorted.")
        self._close()
        if tokens.at("OVER") or tokens.at("FILTER", "("):
            raise refusal(
                "Window functions and FILTER are", tokens.peek(), "Use GROUP BY, or CASE inside an aggregate."
            )
        return node

    def _cast(self) -> Node:
        operand = self.expression()
        self._tokens.expect("AS")
        first = self._tokens.peek()
        if first.kind != "Word":
            raise self._tokens.unexpected("a type")
        while self._tokens.peek().kind == "Word":
            self._tokens.next()
        name = self._tokens.since(first).upper()
        if self._tokens.at("("):
            self._bracketed()
        return branch("cast", name, operand, position=first.position)

    def _case(self) -> Node:
        tokens = self._tokens
        start = tokens.next()
        subject = None if tokens.at("WHEN") else self._inner()
        parts: list[Node] = []
        while not parts or tokens.at("WHEN"):
            tokens.expect("WHEN")
            test = self._inner()
            tokens.expect("THEN")
            parts += [branch("compare", "=", subject, test) if subject else test, self._inner()]
        parts.append(self._inner() if tokens.take("ELSE") else _NULL)
        tokens.expect("END")
        return branch("case", None, *parts, position=start.position)

    def _bracketed(self) -> list[Node]:
        self._tokens.expect("(")
        self._open()
        if self._tokens.peek().kind == "Parameter" and self._tokens.peek(1).key == ")":
            found = bound(self._tokens.next(), self._parameters, several=True)
        else:
            found = [] if self._tokens.at(")") else self.expressions()
        self._close()
        return found

    def _inner(self, above: int = 0) -> Node:
        self._open()
        node = self.expression(above)
        self._brackets -= 1
        return node

    def _open(self) -> None:
        self._brackets += 1
        if self._brackets > MAX_BRACKETS:
            raise refusal(f"More than {MAX_BRACKETS} levels of brackets are", self._tokens.peek(-1))

    def _close(self) -> None:
        self._tokens.expect(")")
        self._brackets -= 1


def _literal(token: Token) -> Node:
    value = number_in(token.text) if token.kind == "Number" else _CONSTANTS.get(token.key, token.content)
    size = 1 + len(token.text) // CHARACTERS_PER_TERM
    return Node("literal", value, position=token.position, text=token.text, size=size)


def _negative(operand: Node, sign: Token) -> Node:
    if operand.op == "literal" and type(operand.value) in (int, float):
        return Node("literal", -operand.value, position=sign.position)
    return branch("operator", "*", Node("literal", -1, position=sign.position), operand)


def _negation(operand: Node) -> Node:
    return branch("not", None, operand)


def _joined(op: str, operands: list[Node]) -> Node:
    flat = [part for operand in operands for part in (operand.args if operand.op == op else [operand])]
    return branch(op, None, *flat) if len(flat) > 1 else flat[0]


def _membership(operand: Node, choices: list[Node]) -> Node:
    literals = [choice for choice in choices if choice.op == "literal"]
    others = [branch("compare", "=", operand, choice) for choice in choices if choice.op != "literal"]
    return _joined("or", [branch("in", None, operand, *literals)] * (bool(literals) or not others) + others)


def _identity(left: Node, right: Node) -> Node:
    """IS, which is never unknown."""
    if right.op == "literal" and right.value is None:
        return branch("null", None, left)
    if right.op == "literal" and isinstance(right.value, bool):
        return branch("true", None, left if right.value else _negation(left))
    both_null = branch("and", None, branch("null", None, left), branch("null", None, right))
    return branch("or", "IS", both_null, branch("true", None, branch("compare", "=", left, right)))
