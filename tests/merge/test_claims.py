"""What one row makes of its feed's claim."""

import pytest

from chalicelib.core.model import Marker
from chalicelib.merge.claims import Claim, Sender, claims_after, said_by

STUDIO = Claim("studio", {"title": "Other"}, 1)
CLAIMS = [STUDIO, Claim("lab", {"title": "Up", "day": 2}, 2)]


@pytest.mark.parametrize(
    ("mode", "row", "said"),
    [
        ("merge", {"day": 3}, {"title": "Up", "day": 3}),
        ("merge", {"title": Marker.CLEAR}, {"title": None, "day": 2}),
        ("replace", {"day": 3}, {"day": 3}),
        ("replace", {"title": Marker.KEEP}, {"title": "Up"}),
        ("unset", {"day": None}, {"title": "Up"}),
        ("withdraw", {}, {}),
    ],
)
def test_a_row_changes_only_its_own_feeds_claim(mode, row, said):
    after = claims_after(CLAIMS, row, Sender("lab", 3, mode))
    assert (said_by(after, "lab"), after[0]) == (said, STUDIO)


def test_a_repeated_row_changes_nothing_unless_another_feed_has_sent_since():
    assert claims_after(CLAIMS, {"title": "Up"}, Sender("lab", 3, "merge")) is CLAIMS
    after = claims_after(CLAIMS, {"title": "Other"}, Sender("studio", 3, "merge"))
    assert [claim.feed for claim in after] == ["lab", "studio"]


@pytest.mark.parametrize("row", [{"day": 1}, {"title": "Undated"}])
def test_newer_by_turns_an_older_row_away(row):
    assert claims_after(CLAIMS, row, Sender("lab", 3, "merge", ("day",))) is None
