"""Where a record's values came from: its history, its sources and its conflicts, as they are shown."""

from typing import Any, Literal

from msgspec import Struct

ChangeAction = Literal["insert", "update", "remove", "correct", "undo", "replay", "ranking"]


class PartChange(Struct, frozen=True):
    """What differs inside a nested value."""

    path: str
    old: Any
    new: Any


class FieldChange(Struct, frozen=True):
    """One change to one field of a record."""

    time: str | None
    action: ChangeAction
    field: str
    old: Any
    new: Any
    parts: list[PartChange]
    member: str | None
    sheet: str | None
    row: int | None
    delivery: str
    feed: str
    file: str
    author: str | None
    note: str | None


class Offer(Struct, frozen=True):
    """One feed's value for a field; null is "no value". The delivery is unknown once its history has expired."""

    feed: str
    value: Any
    wins: bool
    delivery: str | None
    file: str | None
    author: str | None
    note: str | None


class FieldSources(Struct, frozen=True):
    """`winner` is the feed whose `value` the record has."""

    field: str
    value: Any
    winner: str
    claims: list[Offer]


class Sources(Struct, frozen=True):
    """A record that no feed claims, or that a correction has `deleted`, is not `present`."""

    id: str
    present: bool
    deleted: bool
    fields: list[FieldSources]


class Dispute(Struct, frozen=True):
    id: str
    fields: list[FieldSources]


class Conflicts(Struct, frozen=True):
    """Records on whose fields feeds disagree. `next` is the `after` of the next page, or null on the last."""

    conflicts: list[Dispute]
    next: str | None
