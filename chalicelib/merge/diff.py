"""How two versions of a record differ."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from chalicelib.core.catalog import TEXT_KEY, Fields, walk
from chalicelib.core.model import Record
from chalicelib.core.names import name_of
from chalicelib.core.values import as_text, identical, keys_unlike
from chalicelib.merge.claims import Claim
from chalicelib.merge.ranking import Ranks, record_of
from chalicelib.merge.stored import Current, Packed, pack_claims


class Change(NamedTuple):
    """What becomes of one record. `old` and `new` hold the fields that differ, or are None for an absent record."""

    id: str
    previous: int
    """The stamp that it had."""
    old: Record | None
    new: Record | None
    old_claims: Packed
    new_claims: Packed

    def before(self, after: Current) -> Current:
        return Current(self.previous, _swapped(after.record, self.new, self.old), self.old_claims)

    def after(self, before: Current, stamp: int) -> Current:
        return Current(stamp, _swapped(before.record, self.old, self.new), self.new_claims)


def change_to(record_id: str, current: Current, claims: list[Claim], ranks: Ranks, first_feed: str) -> Change | None:
    """What stores these claims, and the record that they make. None if that is stored already."""
    record = record_of(claims, ranks)
    return change_between(record_id, current, Current(0, record, pack_claims(claims, record, first_feed)))


def change_between(record_id: str, current: Current, wanted: Current) -> Change | None:
    old, new = current.record, wanted.record
    if old is not None and new is not None:
        given = {key: new[key] for key in keys_unlike(new, old)}
        old, new = differing(old, given, [key for key in old if key not in new], exact=given)
    stays_absent, no_field_differs = old is None and new is None, old == {} and new == {}
    if (stays_absent or no_field_differs) and identical(wanted.claims, current.claims):
        return None
    return Change(record_id, current.stamp, old, new, current.claims, wanted.claims)


def differing(stored: Record, given: Record, dropped: Collection[str], exact: Collection[str]) -> tuple[Record, Record]:
    """The old and the new values of the fields that change. Only in the `exact` ones is true told from 1."""
    held = stored.get
    new = {key: value for key, value in given.items() if held(key) != value}
    if exact:
        new |= {key: given[key] for key in exact if key in given and not identical(held(key), given[key])}
    return {key: stored[key] for key in (*new, *dropped) if key in stored}, new


def needing_exactness(fields: Fields) -> list[str]:
    """The fields that hold both booleans and numbers, where Python's `True == 1` would hide a change."""
    return [
        key
        for key, top in fields.items()
        if any({"boolean", "number"} <= {*one.kinds, *one.elements} for _, one in walk({key: top}))
    ]


def respelled(old: Any, new: Any) -> bool:
    """Whether two values read the same, as 1917 and "1917" do. Such a change is stored, but is no news."""
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() == new.keys() and all(reads_the_same(value, new[key]) for key, value in old.items())
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(reads_the_same, old, new))
    return type(old) is not type(new) and None not in (old, new) and as_text(old) == as_text(new)


def reads_the_same(one: Any, other: Any) -> bool:
    return identical(one, other) or respelled(one, other)


def by_path(path: str, old: Any, new: Any) -> Iterator[tuple[str, Any, Any]]:
    """The smallest parts in which two values differ, each with its path."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            if not reads_the_same(old.get(key), new.get(key)):
                yield from by_path(path if key == TEXT_KEY else f"{path}.{name_of(key)}", old.get(key), new.get(key))
    elif isinstance(old, list) and isinstance(new, list):
        old, new = _without_common_ends(old, new)
        if len(old) != len(new):
            yield path, old or None, new or None
            return
        for one, other in zip(old, new, strict=True):
            if not reads_the_same(one, other):
                yield from by_path(path, one, other)
    else:
        yield path, old, new


def _without_common_ends(old: list[Any], new: list[Any]) -> tuple[list[Any], list[Any]]:
    shorter, head, tail = min(len(old), len(new)), 0, 0
    while head < shorter and identical(old[head], new[head]):
        head += 1
    while head + tail < shorter and identical(old[-1 - tail], new[-1 - tail]):
        tail += 1
    return old[head : len(old) - tail], new[head : len(new) - tail]


def _swapped(record: Record | None, taken: Record | None, put: Record | None) -> Record | None:
    if record is None or taken is None or put is None:
        return put
    return {key: value for key, value in record.items() if key not in taken} | put
