"""The claims that a row will meet, in a few fields, known before any of its delivery is written."""

from collections.abc import Collection, Iterable

from chalicelib.core.model import Record
from chalicelib.flows.load.draft import Draft
from chalicelib.merge.claims import Claim, withdrawn
from chalicelib.merge.stored import NOTHING, Current, claims_of
from chalicelib.store.spill import SpilledById


class ClaimsAhead:
    """The stored claims, with what earlier members or replayed files will have made of the feed's own."""

    def __init__(self) -> None:
        self._said: SpilledById[Record] = SpilledById(compress=False)
        self.turn: int | None = None
        """In a replay, the place in the order of the file that is being read."""

    def claims(self, draft: Draft, ids: list[str], keys: Collection[str]) -> dict[str, list[Claim]]:
        stored, feed = self._stored(draft, ids, keys), draft.feed.name
        claims = {one: claims_of(stored.get(one, NOTHING), draft.first_feed) for one in ids}
        for record_id, said in self._said.read(ids).items():
            claims[record_id] = [*withdrawn(claims[record_id], feed), Claim(feed, said)]
        return claims

    def remember(self, said: Iterable[tuple[str, Record]]) -> None:
        """On disk, since an archive may hold millions of records."""
        self._said.write(said)

    def close(self) -> None:
        self._said.close()

    def _stored(self, draft: Draft, ids: list[str], keys: Collection[str]) -> dict[str, Current]:
        return draft.records.fetch(ids, keys=keys) if draft.before.feeds else {}
