"""Whose value a field takes, rule by rule."""

import pytest

from chalicelib.core.names import CORRECTIONS, EARLIER
from chalicelib.merge.claims import DELETED, Claim
from chalicelib.merge.ranking import Ranking, Ranks, record_of, winners

DATED = {"lab": ("day",), "studio": ("day",)}
CLAIMS = [Claim("lab", {"title": "lab", "day": 2}), Claim("studio", {"title": "studio", "day": 1})]
PLAIN = Ranking().for_fields({})


@pytest.mark.parametrize(
    ("ranks", "feed"),
    [
        (Ranks(), "studio"),
        (Ranks(newer_by=DATED), "lab"),
        (Ranks(newer_by={"studio": ("day",)}), "lab"),
        (Ranks({"lab": 1}), "lab"),
        (Ranks({"studio": 1}, newer_by=DATED), "studio"),
        (Ranks({"studio": 1}, {"title": ["absent", "lab", "studio"]}), "lab"),
        (Ranks(prefer={"day": ["lab"]}), "studio"),
    ],
)
def test_prefer_beats_priority_which_beats_newer_by_which_beats_the_last_sender(ranks, feed):
    assert record_of(CLAIMS, ranks)["title"] == feed
    assert winners(CLAIMS, ranks)["title"].feed == feed


def test_a_correction_beats_a_preferred_feed():
    claims = [Claim(CORRECTIONS, {"title": "mended"}, sustains=False), *CLAIMS]
    assert record_of(claims, Ranks(prefer={"title": ["lab"]}))["title"] == "mended"


def test_any_feed_beats_a_value_of_unknown_origin():
    assert record_of([*CLAIMS, Claim(EARLIER, {"title": "old"})], PLAIN)["title"] == "studio"


def test_a_newer_feed_outdates_only_the_fields_that_it_gives():
    claims = [Claim("shop", {"title": "shop", "price": 1}), CLAIMS[0], Claim("studio", {"price": 2, "day": 1})]
    assert record_of(claims, Ranks(newer_by=DATED)) == {"title": "lab", "day": 2, "price": 2}


def test_no_value_competes_like_a_value():
    assert record_of([*CLAIMS, Claim("shop", {"title": None})], PLAIN) == {"day": 1}


def test_a_record_needs_a_feed_that_sustains_it_and_no_correction_that_deletes_it():
    assert record_of([Claim(CORRECTIONS, {"title": "mended"}, sustains=False)], PLAIN) is None
    assert record_of([*CLAIMS, Claim(CORRECTIONS, {DELETED: True}, sustains=False)], PLAIN) is None
