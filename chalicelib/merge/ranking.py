"""From a record's claims to the record: which feed's value each field takes."""

import math
from collections.abc import Collection, Iterator, Sequence, Set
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

    def priority_of(self, feed: str) -> float:
        return self.priority.get(feed, 0)


def record_of(claims: list[Claim], ranks: Ranks) -> Record | None:
    """None while no feed sustains the record, or a correction deletes it."""
    if not any(claim.sustains for claim in claims) or is_deleted(claims):
        return None
    return winning_values(claims, ranks)


def winning_values(claims: list[Claim], ranks: Ranks) -> Record:
    """The fields of the record, whether or not it exists."""
    claims = _by_priority(claims, ranks)
    values: Record = {}
    for claim in claims:
        values |= claim.values
    for keys, won in _exceptions(claims, ranks):
        values |= {key: won.values[key] for key in keys}
    return {key: value for key, value in values.items() if value is not None} if None in values.values() else values


def winners(claims: list[Claim], ranks: Ranks) -> dict[str, Claim]:
    """By field, the claim that gives its value."""
    claims = _by_priority(claims, ranks)
    last = {key: claim for claim in claims for key in claim.values}
    return last | {key: claim for keys, claim in _exceptions(claims, ranks) for key in keys}


def _winner(offers: list[Claim], prefer: Sequence[str], ranks: Ranks, newer: dict[str, set[str]]) -> Claim:
    """Whose value a field takes, by the rules in docs/claims.md. Of equal `offers`, the oldest is listed first."""
    by_feed = {claim.feed: claim for claim in offers}
    if CORRECTIONS in by_feed:
        return by_feed[CORRECTIONS]
    for feed in prefer:
        if feed in by_feed:
            return by_feed[feed]
    highest = max(map(ranks.priority_of, by_feed))
    offers = [claim for claim in offers if ranks.priority_of(claim.feed) == highest]
    if newer:
        offers = [claim for claim in offers if newer[claim.feed].isdisjoint(by_feed)] or offers
    sent_last = offers[-1]
    return sent_last


def _by_priority(claims: list[Claim], ranks: Ranks) -> list[Claim]:
    """Lowest first, so that most fields are won by the last claim that gives them."""
    return sorted(claims, key=lambda claim: ranks.priority.get(claim.feed, 0))


def _exceptions(claims: list[Claim], ranks: Ranks) -> Iterator[tuple[Set[str], Claim]]:
    """The fields that the last claim to give them may not win, with their winners. A later pair overrides.

    Most fields of a record have the same offers, and are decided together.
    """
    if len(claims) < 2:
        return
    newer = _newer_rivals(claims, ranks) if ranks.newer_by else {}
    for keys, offers in _by_offers(claims):
        if len(offers) == 1:
            continue
        usual = _winner(offers, (), ranks, newer)
        if usual is not offers[-1]:
            yield keys, usual
        for key, prefer in ranks.prefer.items():
            if key in keys:
                yield {key}, _winner(offers, prefer, ranks, newer)


def _by_offers(claims: list[Claim]) -> list[tuple[Set[str], list[Claim]]]:
    """The fields in groups, each with the claims that give all of it."""
    groups: list[tuple[Set[str], list[Claim]]] = [(claims[0].values.keys(), claims[:1])]
    for claim in claims[1:]:
        ungrouped: Set[str] = claim.values.keys()
        split = []
        for keys, offers in groups:
            if keys == ungrouped:
                split.append((keys, [*offers, claim]))
                ungrouped = set()
            else:
                split += [(keys & ungrouped, [*offers, claim]), (keys - ungrouped, offers)]
                ungrouped = ungrouped - keys
        groups = [group for group in (*split, (ungrouped, [claim])) if group[0]]
    return groups


def _newer_rivals(claims: list[Claim], ranks: Ranks) -> dict[str, set[str]]:
    """For each feed, the feeds of the same priority whose version of the record is later, going by `newer_by`.

    A feed without that setting is never the older one. As a rival, its version is read from the other feed's field.
    """
    newer: dict[str, set[str]] = {claim.feed: set() for claim in claims}
    dated = newer.keys() & ranks.newer_by.keys()
    said = {feed: said_by(claims, feed) for feed in newer} if dated else {}
    for feed in dated:
        path = ranks.newer_by[feed]
        own = recency(said[feed], path)
        for rival in newer:
            is_equal = rival != feed and ranks.priority_of(rival) == ranks.priority_of(feed)
            if is_equal and is_earlier(own, recency(said[rival], ranks.newer_by.get(rival, path))):
                newer[feed].add(rival)
    return newer
