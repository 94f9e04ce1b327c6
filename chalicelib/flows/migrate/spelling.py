"""How a load spells today the IDs that format 1 stored as they were typed."""

from collections.abc import Iterable
from itertools import count

from chalicelib.core.config import Feed
from chalicelib.core.names import fold
from chalicelib.readers.inference.date_keys import key_spelling, order_of_ids, respell_id, with_components_changed
from chalicelib.store.mongo.migrations.new_keys import Respell


def spelling(feed: Feed, own_ids: Iterable[str], all_ids: Iterable[str]) -> Respell:
    """The order of day and month is the one that the feed's own IDs show, or else that of the whole collection."""
    declared = {fold(feed.renamed(name)) for name, kind in feed.types.items() if kind == "text" or ":" in kind}
    as_typed = {at for at, name in enumerate(feed.id) if fold(feed.renamed(name)) in declared}
    order = order_of_ids(own_ids) or order_of_ids(all_ids)

    def respell(record_id: str) -> tuple[str, list[str]]:
        new_id, components = respell_id(record_id, len(feed.id) > 1, order)
        if new_id == record_id or not as_typed:
            return new_id, components
        places = count()
        new_id = with_components_changed(
            record_id, len(feed.id) > 1, lambda one: one if next(places) in as_typed else key_spelling(one, order)
        )
        return new_id, ["" if at in as_typed else one for at, one in enumerate(components)]

    return respell
