"""A top-level value under the rule for it, or for a path inside it. The value that was sent is never changed."""

from dataclasses import dataclass, field
from typing import Any

from chalicelib.core.catalog import TEXT_KEY, KeyPath
from chalicelib.core.model import Marker
from chalicelib.core.values import as_text
from chalicelib.rules.fields import Fault, FieldRule


@dataclass(slots=True)
class Amended:
    value: Any = None
    """What is to be stored, which is KEEP if nothing is left."""
    faults: list[tuple[Any, Fault]] = field(default_factory=list)
    """Each invalid value."""
    left_out: list[KeyPath] = field(default_factory=list)
    """The places inside the value that have lost theirs, other than in arrays."""


def amend(rule: FieldRule, value: Any, below: KeyPath = (), untyped: bool = False) -> Amended:
    """`below` leads from the value to the rule's field. Text that is `untyped` is first read in the field's type."""
    amender = _Amender(rule, untyped)
    amender.result.value = amender.along(value, below, ())
    return amender.result


class _Amender:
    """Each method gives KEEP for what is left out, and None for what is blank. A place is None inside an array."""

    def __init__(self, rule: FieldRule, untyped: bool) -> None:
        self._rule, self._untyped = rule, untyped
        self.result = Amended()

    def along(self, value: Any, below: KeyPath, place: KeyPath | None) -> Any:
        if not below:
            return self._field(value, place)
        if type(value) is list:
            return [self.along(one, below, None) for one in value]
        if type(value) is not dict or below[0] not in value:
            return value
        key = below[0]
        inner_place = None if place is None else (*place, key)
        inner = self.along(value[key], below[1:], inner_place)
        if inner is Marker.KEEP and inner_place:
            self.result.left_out.append(inner_place)
        if inner is None or inner is Marker.KEEP:
            return {name: one for name, one in value.items() if name != key}
        return value | {key: inner}

    def _field(self, value: Any, place: KeyPath | None) -> Any:
        declared = self._rule.declared
        if isinstance(value, Marker):
            return value
        if type(value) is dict and TEXT_KEY in value:
            return self.along(value, (TEXT_KEY,), place)
        if declared.split and type(value) not in (list, dict):
            pieces = [piece for one in as_text(value).split(declared.split) if (piece := one.strip())]
            return self._elements(pieces) if pieces else None
        if type(value) is not list:
            return self._single(value, self._untyped)
        elements = self._elements(value)
        # Answers put a lone value in its array, so both forms are stored alike.
        is_lone = type(elements) is list and len(elements) == 1 and type(elements[0]) not in (list, type(None))
        return elements[0] if is_lone and declared.list and not declared.split else elements

    def _elements(self, values: list[Any]) -> Any:
        """An array loses only its invalid elements."""
        kept = [one for value in values for one in self._element(value) if one is not Marker.KEEP]
        return kept if kept or not values else Marker.KEEP

    def _element(self, value: Any) -> list[Any]:
        separator = self._rule.declared.split
        if value is None or value == "":
            return [value]
        if type(value) in (list, dict):
            return [self._field(value, None)]
        if separator and isinstance(value, str):
            return [self._single(piece, True) for one in value.split(separator) if (piece := one.strip())]
        return [self._single(value, self._untyped)]

    def _single(self, sent: Any, untyped: bool) -> Any:
        value, fault = self._rule.judged(self._rule.read(sent) if untyped else sent)
        if fault is None:
            return value
        self.result.faults.append((sent, fault))
        return value if self._rule.declared.on_invalid == "warn" else Marker.KEEP
