"""Some readings cease to stand and others come to: what an undo and a replay have in common."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice, takewhile

from chalicelib.core.catalog import sum_fields
from chalicelib.core.limits import BATCH_RECORDS
from chalicelib.flows.load.publish import state_after
from chalicelib.flows.rewrite.standing import named_by, standing_readings
from chalicelib.flows.rewrite.timeline import Timeline, timeline
from chalicelib.flows.services import Services
from chalicelib.merge.ranking import Ranking, Ranks
from chalicelib.merge.tally import Tally
from chalicelib.store.delivery import Reading
from chalicelib.store.mongo.contents import journal
from chalicelib.store.mongo.contents.catalogs import CollectionState
from chalicelib.store.mongo.contents.journal import stamp_of
from chalicelib.store.mongo.contents.records import Records


@dataclass
class Revision:
    services: Services
    records: Records
    before: CollectionState
    ranking: Ranking
    start: int
    """A clean start that is no later than any of the readings."""
    going: list[Reading]
    coming: list[Reading]
    undone: int | None = None
    named: int = 0
    """How many records the readings name. Known once the timeline is open."""

    @property
    def ranks(self) -> Ranks:
        fields = sum_fields(self.before.fields, *(reading.fields for reading in self.coming))
        return self.ranking.among(self.before.feeds).for_fields(fields)

    @contextmanager
    def timeline(self, stop: int | None) -> Iterator[Timeline]:
        with timeline(self.services, self.records, self.before.first_feed or "", self._subject(stop)) as opened:
            opened.read(stamp_of(self.start), stop, self._standing())
            yield opened

    def state(self, tally: Tally) -> CollectionState:
        added, removed = ([reading.fields for reading in readings] for readings in (self.coming, self.going))
        return state_after(self.before, tally, self.ranking, added, removed)

    def _standing(self) -> Iterator[Reading]:
        return standing_readings(self.services.database, self.records.collection, self.start, self.undone, self.coming)

    def _subject(self, stop: int | None) -> Iterator[list[str]]:
        """The records that may come out otherwise."""
        readings, named = [*self.going, *self.coming], set()
        scoped, end = {one.feed for one in readings if one.scope}, max((one.turn for one in readings), default=0) + 1
        earlier = takewhile(lambda reading: reading.turn < end, self._standing())
        all_ran = all(reading.read_by == reading.delivery for reading in chain(readings, earlier))
        for reading in readings:
            for ids in named_by(self.services, self.records.collection, reading):
                named.update(ids)
                yield [] if all_ran else ids
        self.named = len(named)
        if all_ran:
            yield from ([one for one in ids if scoped or one in named] for ids in self._changed_before(end))
            return
        del named
        for feed in scoped:
            yield from self._within_reach(feed, stop)

    def _changed_before(self, turn: int) -> Iterator[list[str]]:
        """Each reading that ran until then left any other record as it was, so it matters not which of them stand.

        That is not known of a replay's reading, which never ran in its place.
        """
        span = stamp_of(self.start), stamp_of(turn)
        for entry in journal.entries(self.services.database, self.records.collection, *span, changing=True):
            yield [change.id for change in entry.merged.all_changes()]

    def _within_reach(self, feed: str, stop: int | None) -> Iterator[list[str]]:
        """A scope also bears on records that its reading does not name: any that the feed claims, or might have."""
        claimed = (record_id for record_id, _ in self.records.claimed(feed, self.before.first_feed, []))
        yield from iter(lambda: list(islice(claimed, BATCH_RECORDS)), [])
        for entry in journal.entries(self.services.database, self.records.collection, stamp_of(self.start), stop):
            yield [one.id for one in entry.merged.changes if one.new is None or one.old_claims != one.new_claims]
        for reading in self._standing():
            if reading.feed == feed and reading.staged:
                yield from named_by(self.services, self.records.collection, reading)
