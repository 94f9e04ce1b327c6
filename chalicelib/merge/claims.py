"""What feeds say about one record, and how a row changes that. Loads, dry runs, undo and corrections all use this."""

from collections.abc import Collection, Iterable
from datetime import datetime
from typing import Any, Literal, NamedTuple

from chalicelib.core.catalog import KeyPath
from chalicelib.core.model import Doubtful, Marker, Record
from chalicelib.core.names import BOOKKEEPING, CORRECTIONS, EARLIER, MANUAL
from chalicelib.core.values import identical, keys_unlike
from chalicelib.merge.recency import is_older

Mode = Literal["merge", "replace", "withdraw", "unset", "merge across feeds", "replace across feeds"]
"""What a row does to its feed's claim: adds to it, takes its place, ends it, or takes back the fields that it names.

The last two are for rows that database format 1 loaded, which knew only the record and not who had sent its values.
"""

GIVING = ("merge", "replace")
"""The modes in which a row gives its own feed's values."""

DELETED = BOOKKEEPING
"""The key of the correction that deletes a record. No field is stored under it."""


class Claim(NamedTuple):
    """Values that a feed sent together. A record's claims are listed oldest first, and a feed gives a field once."""

    feed: str
    values: Record
    """None stands for "no value", which competes as a value does."""
    delivery: int = 0
    """0 where it was not kept, as for a record that this feed alone claimed."""
    sustains: bool = True
    """Whether the record exists for this claim's sake."""


class Sender(NamedTuple):
    """Who sends some rows, and how they apply."""

    feed: str
    delivery: int
    mode: Mode
    newer_by: KeyPath = ()


def claims_after(claims: list[Claim], row: Record, sender: Sender) -> list[Claim] | None:
    """The claims once a row has come: the same list if it changes nothing, and None if `newer_by` finds it older."""
    feed, mode = sender.feed, sender.mode
    if mode in ("merge across feeds", "replace across feeds"):
        return _across_feeds(claims, row, sender)
    own = said_by(claims, feed)
    if own and sender.newer_by and is_older(row, own, sender.newer_by):
        return None
    if mode == "withdraw":
        return withdrawn(claims, feed) if own else claims
    if mode == "unset":
        return _without(claims, feed, own.keys() & row.keys())
    marked = has_markers(row)
    given, dropped = row_effect(own, row, mode == "replace", marked)
    if marked:
        given = plain_values(given, claims)
    sustains = _would_sustain(claims, feed)
    latest = said_by((claim for claim in _latest(claims, feed) if claim.sustains == sustains), feed)
    news = {key: given[key] for key in keys_unlike(given, latest)} if latest else dict(given)
    rest = _without(claims, feed, (news.keys() & own.keys()).union(dropped))
    return [*rest, Claim(feed, news, sender.delivery, sustains)] if news else rest


def row_effect(held: Record, row: Record, replaces: bool, marked: bool) -> tuple[Record, list[str]]:
    """What a row gives over the values that its feed sent before, and which of those it drops."""
    dropped = [key for key in held if key not in row] if replaces else []
    if marked:
        row = {key: value for key, value in row.items() if key not in held or not _gives_way(value, held[key])}
    return row, dropped


def has_markers(row: Record) -> bool:
    return not {Marker, Doubtful}.isdisjoint(map(type, row.values()))


def plain_values(row: Record, claims: Collection[Claim] = ()) -> Record:
    """A row without its markers. What might be a date gives way to a date from any feed."""
    plain = dict(row)
    for key, value in row.items():
        if value is Marker.CLEAR:
            plain[key] = None
        elif value is Marker.KEEP:
            del plain[key]
        elif isinstance(value, Doubtful):
            plain[key] = str(value)
            if any(_gives_way(value, claim.values.get(key)) for claim in claims):
                del plain[key]
    return plain


def said_by(claims: Iterable[Claim], feed: str) -> Record:
    values: Record = {}
    for claim in claims:
        if claim.feed == feed:
            values |= claim.values
    return values


def withdrawn(claims: list[Claim], feed: str) -> list[Claim]:
    """The claims once a feed says nothing more of the record."""
    return [claim for claim in claims if claim.feed != feed]


def is_deleted(claims: list[Claim]) -> bool:
    return any(DELETED in claim.values for claim in claims)


def _across_feeds(claims: list[Claim], row: Record, sender: Sender) -> list[Claim] | None:
    """`newer_by` compares with the whole record, and a replace ends every feed's values of the fields that it lacks."""
    record = {key: value for claim in claims for key, value in claim.values.items()}
    if record and sender.newer_by and is_older(row, record, sender.newer_by):
        return None
    replaces = sender.mode == "replace across feeds"
    given, dropped = row_effect(record, row, replaces, has_markers(row))
    given = plain_values(given)
    for feed in {claim.feed for claim in claims} - {sender.feed}:
        said = said_by(claims, feed)
        # A value that this row beats would win again if today's `newer_by` found its feed to be the later.
        beaten = [key for key in given.keys() & said.keys() if sender.newer_by and not identical(said[key], given[key])]
        claims = _without(claims, feed, {*dropped, *(given if feed == EARLIER else beaten)})
    rest = _without(claims, sender.feed, dropped)
    return claims_after(rest, given, Sender(sender.feed, sender.delivery, "merge"))


def _gives_way(value: Any, held: Any) -> bool:
    return value is Marker.KEEP or (isinstance(value, Doubtful) and isinstance(held, datetime))


def _would_sustain(claims: list[Claim], feed: str) -> bool:
    """Corrections keep no record alive, and files loaded by hand only those that they created."""
    if feed == MANUAL:
        sustaining = {claim.feed for claim in claims if claim.sustains}
        return not sustaining or MANUAL in sustaining
    return feed != CORRECTIONS


def _latest(claims: list[Claim], feed: str) -> list[Claim]:
    """The claims that no other feed has followed. Sending their values again changes no order."""
    others = [at for at, claim in enumerate(claims) if claim.feed not in (feed, CORRECTIONS)]
    return claims[others[-1] + 1 :] if others and feed != CORRECTIONS else claims


def _without(claims: list[Claim], feed: str, keys: Collection[str]) -> list[Claim]:
    if not keys:
        return claims
    rest = (
        claim._replace(values={key: value for key, value in claim.values.items() if key not in keys})
        if claim.feed == feed
        else claim
        for claim in claims
    )
    return [claim for claim in rest if claim.values]
