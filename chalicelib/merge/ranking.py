"""From a record's claims to the record: which feed's value each field takes."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field

from msgspec import Struct

from chalicelib.core.catalog import Fields, KeyPath, path_to
from chalicelib.core.model import Record
from chalicelib.core.names import CORRECTIONS, EARLIER
from chalicelib.merge.claims import Claim, is_deleted, said_by
from chalicelib.merge.recency import is_earlier, recency


class Ranking(Struct, frozen=True):
    """The settings that decide between the feeds of a collection, with fields named as the feeds file names them."""

    priority: dict[str, int] = {}
    prefer: dict[str, list[str]] = {}
    newer_by: dict[str, str] = {}

    def among(self, feeds: Collection[str]) -> "Ranking":
        """The part that can matter between these feeds."""
        if len(set(feeds) - {CORRECTIONS, EARLIER}) < 2:
            return Ranking()
        prefer = {name: [feed for feed in order if feed in feeds] for name, order in self.prefer.items()}
        return Ranking(
            {feed: priority for feed, priority in self.priority.items() if feed in feeds and priority},
            {name: order for name, order in prefer.items() if order},
            {feed: name for feed, name in self.newer_by.items() if feed in feeds},
        )

    def for_fields(self, fields: Fields) -> "Ranks":
        return Ranks(
            {**self.priority, CORRECTIONS: math.inf, EARLIER: -math.inf},
            {path[0]: order for name, order in self.prefer.items() if (path := path_to(name, fields))},
            {feed: path for feed, name in self.newer_by.items() if (path := path_to(name, fields))},
        )


@dataclass(frozen=True, slots=True)
class Ranks:
    """A Ranking with the stored keys of the fields that it names."""

    priority: dict[str, float] = field(default_factory=dict)
    prefer: dict[str, list[str]] = field(default_factory=dict)
    newer_by: dict[str, KeyPath] = field(default_factory=dict)


def record_of(claims: list[Claim], ranks: Ranks) -> Record | None:
    """None while no feed sustains the record, or a correction deletes it."""
    if not any(claim.sustains for claim in claims) or is_deleted(claims):
        return None
    return {key: value for key, claim in winners(claims, ranks).items() if (value := claim.values[key]) is not None}


def winners(claims: list[Claim], ranks: Ranks) -> dict[str, Claim]:
    """By field: a correction; else the first feed in `prefer`; else by priority, `newer_by`, and who sent it last."""
    ranked = sorted(claims, key=lambda claim: ranks.priority.get(claim.feed, 0))
    won: dict[str, Claim] = {}
    for claim in ranked:
        won |= dict.fromkeys(claim.values, claim)
    if outdated := _outdated(claims, ranks):
        for key in [key for key, claim in won.items() if claim.feed in outdated]:
            offers = {claim.feed: claim for claim in ranked if key in claim.values}
            current = [claim for feed, claim in offers.items() if outdated.get(feed, set()).isdisjoint(offers)]
            equals = [claim for claim in current if _are_equals(claim.feed, won[key].feed, ranks)]
            won[key] = equals[-1] if equals else won[key]
    for key, order in ranks.prefer.items():
        offers = {claim.feed: claim for claim in claims if key in claim.values}
        if first := next((feed for feed in (CORRECTIONS, *order) if feed in offers), None):
            won[key] = offers[first]
    return won


def _outdated(claims: list[Claim], ranks: Ranks) -> dict[str, set[str]]:
    """For each feed with a `newer_by`, its equals that have a later one. A feed with none is read by its rival's."""
    feeds = {claim.feed for claim in claims}
    dated = feeds & ranks.newer_by.keys() if len(feeds) > 1 else ()
    said = {feed: said_by(claims, feed) for feed in feeds} if dated else {}
    outdated = {}
    for feed in dated:
        path = ranks.newer_by[feed]
        own = recency(said[feed], path)
        rivals = (rival for rival in feeds - {feed} if _are_equals(feed, rival, ranks))
        if later := {
            rival for rival in rivals if is_earlier(own, recency(said[rival], ranks.newer_by.get(rival, path)))
        }:
            outdated[feed] = later
    return outdated


def _are_equals(feed: str, other: str, ranks: Ranks) -> bool:
    return ranks.priority.get(feed, 0) == ranks.priority.get(other, 0)
