"""Reading a field from a record: as it is stored, and as a value of the field's type."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from chalicelib.core.catalog import TEXT_KEY, Field
from chalicelib.core.values import Kind
from chalicelib.sql.names.paths import Path, is_listed
from chalicelib.sql.syntax.tree import Node
from chalicelib.sql.values.conversions import TEXT_WAYS, Value, by_kind, date_of_text
from chalicelib.sql.values.mql import (
    Mql,
    cond,
    constant,
    convert,
    each,
    flattened,
    is_type,
    let,
    listed,
    matches,
    or_else,
    present,
)
from chalicelib.sql.values.ordering import origin_of

_PLAIN_NUMBER = r"^(?!-0\z)-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?\z"


@dataclass(slots=True)
class Computed(Field):
    """A column that a query works out. Kinds with a count of 0 say what may be there, and `value` has its type."""

    value: Value = field(kw_only=True)
    blind: bool = False
    """Whether it compares as COLLATE NOCASE does."""


def shaped(value: Value, blind: bool = False) -> tuple[Mql, Field]:
    kinds = dict.fromkeys(sorted(value.kinds), 0)
    shape = Computed("", kinds, value=value.with_mql(None), blind=blind)
    return value.mql, replace(shape, kinds={"array": 0}, elements=kinds) if value.many else shape


def declared(column: Node) -> Value:
    """The type of a field, with the kinds that are stored in it as strays."""
    path: Path = column.value
    if isinstance(path.leaf, Computed):
        value = path.leaf.value
        return replace(
            value, many=path.many, literal=None, origin=value.origin and replace(value.origin, column=column)
        )
    compared = path.compared
    type = "text" if compared.type == "other" else compared.type
    return Value(None, type, frozenset(compared.kinds) - {type}, path.many, origin=origin_of(column, compared))


def read(column: Node) -> Value:
    """Whichever file came first, 1917 in a text field is "1917", and "1917" in a number field is 1917."""
    path: Path = column.value
    stored = declared(column)
    if isinstance(path.leaf, Computed):
        return stored.with_mql(_reach(path))
    ways = _WAYS.get(stored.type, {})

    def typed(one: Mql) -> Mql:
        if path.text:
            one = let(lambda element: or_else(_child(element, TEXT_KEY), element), one)
        return by_kind(replace(stored, mql=one), ways, keep=True) if stored.strays else one

    mql = each(_elements(path), typed) if path.many else typed(_reach(path))
    return replace(stored, mql=mql, strays=stored.strays & {"object"} if stored.type == "text" else stored.strays)


def expect_single_values(value: Value) -> Value:
    """The same value, unless it is a field that holds nothing but objects."""
    if value.origin and value.kinds == {"object"}:
        path: Path = value.origin.column.value
        inner = [f'"{path.name}.{child.name}"' for child in path.leaf.children.values()]
        hint = f"Name one of its fields, such as {' or '.join(inner[:3])}." if inner else None
        raise value.origin.column.error(f'"{path.name}" holds objects, which are no text, number or date', hint)
    return value


def show(path: Path) -> tuple[Mql, Field]:
    """The stored value and its shape. A path through an array gives an array."""
    above = path.steps[:-1]
    if not any(map(is_listed, above)):
        return _reach(path), path.leaf
    kinds = {
        kind: path.leaf.kinds.get(kind, 0) + path.leaf.elements.get(kind, 0)
        for kind in path.leaf.kinds | path.leaf.elements
    }
    if path.dotted and not any(step.repeats for step in path.steps):
        return f"${path.dotted}", replace(path.leaf, kinds={**kinds, "array": 0}, elements=dict.fromkeys(kinds, 0))
    return _elements(path), replace(path.leaf, kinds={"array": 0}, elements=kinds)


def _reach(path: Path) -> Mql:
    if path.dotted:
        return f"${path.dotted}"
    value = _start(path)
    for key in path.keys:
        value = let(lambda one, key=key: _child(one, key), value)
    return value


def _start(path: Path) -> Mql:
    """The object that has the path's first key."""
    if path.element is None:
        return f"${path.root}" if path.root else "$$ROOT"
    array, place = path.element
    return {path.keys[0]: {"$arrayElemAt": [listed(show(array)[0]), place - (place > 0)]}}


def _child(value: Mql, key: str) -> Mql:
    return cond(is_type(value, "object"), {"$getField": {"field": constant(key), "input": value}})


def _elements(path: Path) -> Mql:
    """Every value at the path in one flat array, or null if there is none."""
    levels = [is_listed(step) + 2 * ("array" in step.elements) for step in path.steps]
    if path.dotted:
        items = _flat(listed(f"${path.dotted}"), sum(levels) - 1)
    else:
        items = [_start(path)]
        for key, level in zip(path.keys, levels, strict=True):
            items = _flat(each(items, lambda one, key=key: _child(one, key)), level)  # type: ignore[misc]
    return let(lambda found: cond({"$size": found}, found), present(items))


def _flat(items: Mql, levels: int) -> Mql:
    return _flat(flattened(items), levels - 1) if levels > 0 else items


def _exactly(kind: Kind, parse: Callable[[Mql], Mql]) -> Callable[[Mql], Mql]:
    """Text becomes a value of this kind only if that is spelled the same, so `007` stays."""
    return lambda text: let(lambda value: cond({"$eq": [TEXT_WAYS[kind](value), text]}, value, text), parse(text))


def _boolean_of_text(text: Mql) -> Mql:
    return let(lambda word: cond({"$in": [word, ["true", "false"]]}, {"$eq": [word, "true"]}, text), {"$toLower": text})


_WAYS: dict[str, dict[Kind, Callable[[Mql], Mql]]] = {
    "text": TEXT_WAYS,
    "number": {"text": _exactly("number", lambda text: cond(matches(text, _PLAIN_NUMBER), convert(text, "double")))},
    "date": {"text": _exactly("date", date_of_text)},
    "boolean": {"text": _boolean_of_text},
}
