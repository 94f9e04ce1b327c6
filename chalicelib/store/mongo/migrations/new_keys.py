"""Records whose ID a load now spells otherwise get that ID, so that the next file does not double them."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol

from chalicelib.core.catalog import TEXT_KEY, Fields, KeyPath
from chalicelib.core.config import Feed
from chalicelib.core.model import Record
from chalicelib.store.mongo.migrations.sorted_journal import OldRecord, SortedJournal

Respell = Callable[[str], tuple[str, list[str]]]
"""Gives an ID as it is spelled today, and its components as their fields hold them; an empty one stays."""


class Spelling(Protocol):
    """The readers know how IDs are spelled, and the store may not import them."""

    def __call__(self, feed: Feed, own_ids: Iterable[str], all_ids: Iterable[str]) -> Respell: ...


class NewKeys:
    def __init__(self, feeds: dict[str, Feed], fields: Fields, journal: SortedJournal, spelling: Spelling) -> None:
        """`feeds` are in the order of their latest deliveries."""
        self._feeds, self._journal = feeds, journal
        self._respell = {name: spelling(feed, journal.ids(name), journal.ids()) for name, feed in feeds.items()}
        self._paths = {name: [feed.path_to(one, fields) for one in feed.id] for name, feed in feeds.items()}

    def changed_ids(self) -> Iterator[tuple[str, str]]:
        for source in self._journal.sources():
            if (feed := self._feed_of(source)) and (new := self._respell[feed](source.id)[0]) != source.id:
                yield source.id, new

    def for_records(self, record_id: str, sources: list[OldRecord]) -> Callable[[Record], Record] | None:
        """What spells the fields of the ID anew. None where no ID changes."""
        source = next((one for one in sources if one.id != record_id), None)
        if source is None or (feed := self._feed_of(source)) is None:
            return None
        components = list(zip(self._paths[feed], self._respell[feed](source.id)[1], strict=False))

        def respell(record: Record) -> Record:
            for path, component in components:
                record = _with_text(record, path, component) if path and component else record
            return record

        return respell

    def _feed_of(self, source: OldRecord) -> str | None:
        """Where the journal has expired, the latest feed whose IDs have as many components."""
        if source.feed in self._feeds:
            return source.feed
        components = source.id.replace("\\\\", "").replace("\\|", "").count("|") + 1
        fitting = (
            name for count in (components, 1) for name, feed in reversed(self._feeds.items()) if len(feed.id) == count
        )
        return next(fitting, None)


def _with_text(value: Any, path: KeyPath, text: str) -> Any:
    if isinstance(value, list):
        return [_with_text(one, path, text) for one in value]
    if isinstance(value, dict):
        key = path[0] if path else TEXT_KEY
        return value | {key: _with_text(value[key], path[1:], text)} if key in value else value
    return text if isinstance(value, str) and not path else value
