"""What a sent record does to a stored one. Pure: loads, dry runs and undo all work from this."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from chalicelib.core.catalog import Field, Fields, KeyPath, walk
from chalicelib.core.model import Doubtful, Marker, Record
from chalicelib.core.values import as_text, identical

Difference = tuple[Record, Record]
"""The old and the new values of the fields that change. A removed field has no new value, an added one no old."""


@dataclass(frozen=True, slots=True)
class Rules:
    """How one part of a delivery is applied."""

    replaces: bool = False
    newer_by: KeyPath = ()
    exact: Collection[str] = ()
    """The fields that hold both booleans and numbers, where Python's `True == 1` would hide a change."""


def rules_for(fields: Fields, replaces: bool, newer_by: KeyPath) -> Rules:
    exact = [key for key, one in fields.items() if any(_mixes_booleans(f) for _, f in walk({key: one}))]
    return Rules(replaces, newer_by, exact)


def settle_markers(stored: Record, sent: Record) -> tuple[Record, list[str]]:
    """The plain values that a record with markers stands for, and the fields that it clears."""
    values, cleared = {}, []
    for key, value in sent.items():
        doubtful = isinstance(value, Doubtful)
        if value is Marker.CLEAR:
            cleared.append(key)
        elif value is Marker.KEEP or (doubtful and isinstance(stored.get(key), datetime)):
            if key in stored:
                values[key] = stored[key]
        else:
            values[key] = value[:] if doubtful else value
    return values, cleared


def has_markers(sent: Record) -> bool:
    return not {Marker, Doubtful}.isdisjoint(map(type, sent.values()))


def difference(stored: Record, sent: Record, rules: Rules, cleared: Collection[str] = ()) -> Difference | None:
    """None if nothing changes. `sent` holds no markers."""
    if not (cleared or rules.exact) and (sent == stored or (not rules.replaces and sent.items() <= stored.items())):
        return None
    held = stored.get
    new = {key: value for key, value in sent.items() if held(key) != value}
    for key in rules.exact:
        if key in sent and not identical(held(key), sent[key]):
            new[key] = sent[key]
    old = {key: stored[key] for key in new if key in stored}
    for key in [key for key in stored if key not in sent] if rules.replaces else cleared:
        if key in stored:
            old[key] = stored[key]
    return (old, new) if old or new else None


def changed(record: Record, old: Record, new: Record) -> Record:
    """A record after a difference; with `old` and `new` swapped, before it."""
    return {key: value for key, value in record.items() if key not in old} | new


def respelled(old: Any, new: Any) -> bool:
    """Whether two values read the same, as 1917 and "1917" do. Such a change is stored, but is no news."""
    return type(old) is not type(new) and None not in (old, new) and as_text(old) == as_text(new)


def _mixes_booleans(one: Field) -> bool:
    kinds = one.kinds | one.elements
    return "boolean" in kinds and "number" in kinds
