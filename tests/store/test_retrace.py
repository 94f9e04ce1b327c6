"""The upgrade works out claims with today's merge rules, but must give the records that format 1 made."""

from chalicelib.merge.claims import Claim
from chalicelib.merge.ranking import record_of
from chalicelib.store.mongo.migrations.retrace import LAST_SENT_WINS


def test_the_upgrade_lets_the_last_sender_win_as_format_1_did():
    """If the rule for feeds with no settings changes, retrace.py needs ranks that keep the old one."""
    claims = [Claim("b", {"x": 1, "y": 1}, 1), Claim("c", {"x": 3, "y": 3}, 2), Claim("a", {"x": 2}, 3)]
    assert record_of(claims, LAST_SENT_WINS) == {"x": 2, "y": 3}
    assert record_of(claims[::-1], LAST_SENT_WINS) == {"x": 1, "y": 1}
