"""Where COLLATE NOCASE takes effect: whatever compares such an operand folds all that it compares."""

from collections.abc import Sequence

from chalicelib.sql.functions.registry import function_of
from chalicelib.sql.syntax.tree import Node, branch
from chalicelib.sql.values.columns import Computed


def is_blind(node: Node) -> bool:
    """As in SQLite, COLLATE carries through the functions around it, and through a subquery's column."""
    if node.op == "column":
        return isinstance(node.value.leaf, Computed) and node.value.leaf.blind
    carries = node.op in ("operator", "call", "cast", "case", "aggregate")
    return node.op == "collate" or (carries and any(map(is_blind, node.args)))


def collated(operands: Sequence[Node]) -> list[Node]:
    """Operands that are compared with each other, or one whose values are."""
    return list(map(_folded if any(map(is_blind, operands)) else lambda same: same, operands))


def _folded(node: Node) -> Node:
    function = function_of(Node("folded"))
    return branch("folded", None, node, terms=function.terms if function and node.op != "literal" else 1)
