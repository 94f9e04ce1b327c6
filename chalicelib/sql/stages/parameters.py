"""A URL and the command line have only text, so a parameter of text takes the type of the values that it meets."""

from dataclasses import replace

from chalicelib.core.values import as_text
from chalicelib.sql.syntax.literals import boolean_in, number_in
from chalicelib.sql.syntax.tree import Node
from chalicelib.sql.values.conversions import Value, literal


def typed_operands(node: Node, values: list[Value]) -> list[Value]:
    """The operands of an operation. Only literals need this in a comparison: any other value types its other side."""
    if node.op in ("compare", "between"):  # NOW() is a literal, which is to meet text as a field of dates does.
        values = [replace(value, literal=None) if value.type == "date" else value for value in values]
    if node.op == "compare" and all(value.literal for value in values):
        return typed_alike(values, in_order=node.value not in ("=", "<>"))
    if (node.op == "between" and values[0].literal) or (node.op == "call" and node.value in ("MIN", "MAX")):
        return typed_alike(values, in_order=True)
    if node.op == "call" and node.value in ("COALESCE", "IFNULL", "NULLIF"):
        return typed_alike(values)
    if node.op == "call" and node.value == "IIF":
        return [values[0], *typed_alike(values[1:])]
    return values


def typed_alike(values: list[Value], in_order: bool = False) -> list[Value]:
    """Values that are compared or chosen among. If they are put `in_order`, a word among numbers is refused."""
    texts = [value.literal.value for value in values if value.literal and _is_untyped(value)]
    if not texts:
        return values
    met = {value.type for value in values if not _is_untyped(value)} - {"null"}
    if not met and in_order and all(text and as_text(number_in(text)) == text for text in texts):
        met = {"number"}
    if not met or not met <= {"number", "boolean"}:
        return values
    return [
        _typed(value.literal, "number" in met, in_order) if value.literal and _is_untyped(value) else value
        for value in values
    ]


def _is_untyped(value: Value) -> bool:
    return value.type == "text" and value.literal is not None and value.literal.is_parameter


def _typed(parameter: Node, as_number: bool, in_order: bool) -> Value:
    number, flag = number_in(parameter.value), boolean_in(parameter.value)
    found = next((one for one in ((number, flag) if as_number else (flag, number)) if one is not None), None)
    if found is not None:
        return literal(replace(parameter, value=found, text=parameter.value.strip()))
    if in_order:
        raise parameter.error(f"{parameter.text[:40]} is not a number", "Give the parameter a number, as in 1234.5.")
    return literal(parameter)
