"""The claims that a row will meet, in a few fields, known before any of its delivery is written."""

from collections.abc import Collection, Iterable

from chalicelib.core.limits import BATCH_RECORDS
from chalicelib.core.model import Record
from chalicelib.flows.load.draft import Draft
from chalicelib.merge.claims import Claim, Sender, said_by, withdrawn
from chalicelib.merge.stored import NOTHING, claims_of
from chalicelib.store.spill import SpilledById


class ClaimsAhead:
    """The stored claims, with what earlier members will have made of the feed's own."""

    def __init__(self) -> None:
        self._said: SpilledById[Record] = SpilledById(compress=False)
        self.turn = 0
        """In a replay, the place in the order of the file that is being read."""

    def claims(self, draft: Draft, ids: list[str], keys: Collection[str]) -> dict[str, list[Claim]]:
        stored = draft.records.fetch(ids, keys=keys) if draft.before.feeds else {}
        claims = {one: claims_of(stored.get(one, NOTHING), draft.first_feed) for one in ids}
        for record_id, said in self._said.read(ids).items():
            claims[record_id] = [*withdrawn(claims[record_id], draft.feed.name), Claim(draft.feed.name, said)]
        return claims

    def claimed(self, draft: Draft, ids: list[str]) -> set[str]:
        """Those that the feed has a claim on."""
        keys, found = scope_keys(draft), set[str]()
        for start in range(0, len(ids), BATCH_RECORDS):
            claims = self.claims(draft, ids[start : start + BATCH_RECORDS], keys)
            found.update(one for one in claims if said_by(claims[one], draft.feed.name))
        return found

    def remember(self, sender: Sender, rows: Iterable[tuple[str, Record, Record]]) -> None:
        """Each row's ID, the row, and its feed's claim after it. On disk, since an archive may hold millions."""
        self._said.write((record_id, said) for record_id, _, said in rows)

    def close(self) -> None:
        self._said.close()


def scope_keys(draft: Draft) -> set[str]:
    """The fields that tell whether a feed with `replace_by` claims a record, and in which group."""
    feed = draft.feed
    names = [*feed.id, *feed.replace_by] if feed.replace_by else []
    return {path[0] for name in names if (path := feed.path_to(name, draft.known))}
