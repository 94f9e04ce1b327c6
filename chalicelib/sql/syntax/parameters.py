"""Bound parameters. Each becomes a literal of the tree, so its value is never read as SQL."""

import math
from collections.abc import Mapping
from typing import Any

from chalicelib.core.errors import BadQuery, did_you_mean
from chalicelib.core.values import as_text
from chalicelib.sql.syntax.tokens import Token
from chalicelib.sql.syntax.tree import CHARACTERS_PER_TERM, Node

Parameters = Mapping[str, Any]


def bound(token: Token, parameters: Parameters, several: bool = False) -> list[Node]:
    """The literal that a parameter stands for. Where `several` may stand, a list gives one for each item."""
    name = token.text[1:]
    if name not in parameters:
        ways = f'Give it in "params", as param.{name}= in a URL, or with --param {name}=VALUE.'
        raise _error(token, "has no value", did_you_mean(name, parameters) or ways)
    value = parameters[name]
    return [_literal(token, one) for one in (value if several and isinstance(value, list) else [value])]


def _literal(token: Token, value: Any) -> Node:
    if not isinstance(value, str | int | float | None) or (isinstance(value, float) and not math.isfinite(value)):
        raise _error(token, "must be one text, number, boolean or null", f"A list can stand in IN ({token.text}).")
    if isinstance(value, str) and value.encode(errors="replace").decode() != value:
        raise _error(token, "is not valid Unicode", "Send it as UTF-8.")
    text = "'{}'".format(value.replace("'", "''")) if isinstance(value, str) else as_text(value)
    value = float(value) if isinstance(value, int) and abs(value) >= 2**63 else value
    size = 1 + len(text) // CHARACTERS_PER_TERM
    return Node("literal", value, position=token.position, text=text, size=size, is_parameter=True)


def _error(token: Token, what: str, hint: str) -> BadQuery:
    return BadQuery(f"The parameter {token.text[:100]} {what} (position {token.position}).", hint, token.position)
