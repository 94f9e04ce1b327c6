"""A record and its claims as they are stored: the claims repeat no value that the record shows."""

from typing import Any, NamedTuple

from chalicelib.core.model import Record
from chalicelib.core.names import EARLIER
from chalicelib.core.values import keys_unlike
from chalicelib.merge.claims import Claim

Packed = list[dict[str, Any]] | None
"""Claims in their stored form. None if the collection's first feed alone claims the record, or nobody an absent one.

The keys are short because each record of several feeds has them.
"""

FEED, OTHER_VALUES, SHOWN_KEYS = "f", "v", "k"
_DELIVERY, _WAITS = "d", "w"


class Current(NamedTuple):
    """What is stored under one ID."""

    stamp: int = 0
    """The journal entry that last changed the record or its claims."""
    record: Record | None = None
    """None if the record is absent. Claims and corrections may still wait for it."""
    claims: Packed = None


NOTHING = Current()
UNCLAIMED: Packed = [{FEED: EARLIER}]
"""The claims of a document that feeddock did not write."""


def sole_claim(feed: str, first_feed: str) -> Packed:
    """The claims of a record that is all that one feed says, and that no other feed claims."""
    return None if feed == first_feed else [{FEED: feed}]


def pack_claims(claims: list[Claim], record: Record | None, first_feed: str) -> Packed:
    if record is not None and len({claim.feed for claim in claims}) == 1:
        cleared = {key: None for claim in claims for key in claim.values if key not in record}
        return [{FEED: claims[0].feed, OTHER_VALUES: cleared}] if cleared else sole_claim(claims[0].feed, first_feed)
    return [_packed(claim, record or {}) for claim in claims] or None


def claims_of(current: Current, first_feed: str) -> list[Claim]:
    record = current.record or {}
    if current.claims is None:
        return [] if current.record is None else [Claim(first_feed, record)]
    claims = [_unpacked(packed, record) for packed in current.claims]
    # Another program has added these.
    unclaimed = set(record).difference(*(claim.values for claim in claims))
    return [Claim(EARLIER, {key: record[key] for key in unclaimed}, 0, False), *claims] if unclaimed else claims


def _packed(claim: Claim, record: Record) -> dict[str, Any]:
    other = {key: claim.values[key] for key in keys_unlike(claim.values, record)}
    shown = [key for key in claim.values if key not in other] if other else list(claim.values)
    packed = {FEED: claim.feed, _DELIVERY: claim.delivery, SHOWN_KEYS: shown}
    return packed | ({OTHER_VALUES: other} if other else {}) | ({} if claim.sustains else {_WAITS: True})


def _unpacked(packed: dict[str, Any], record: Record) -> Claim:
    keys = packed.get(SHOWN_KEYS)
    is_all = keys is None or keys == list(record)
    shown = record if is_all else {key: record[key] for key in keys or () if key in record}
    return Claim(packed[FEED], shown | packed.get(OTHER_VALUES, {}), packed.get(_DELIVERY, 0), _WAITS not in packed)
