"""The settings that a delivery is loaded by, as the feeds file has them today."""

from msgspec.structs import replace

from chalicelib.core.config import Config, Feed, under_rules
from chalicelib.core.names import CORRECTIONS
from chalicelib.core.requests import Correct, Intent, Replay
from chalicelib.flows.intake.landing import settings_for, with_options
from chalicelib.flows.load.draft import Draft
from chalicelib.merge.ranking import Ranking
from chalicelib.store.mongo.contents.catalogs import CollectionState
from chalicelib.store.mongo.database import Document


def feed_for(config: Config, name: str, collection: str, intent: Intent, state: CollectionState) -> Feed:
    request = intent.request
    if request is None:
        return settings_for(config, name, intent.options)
    if isinstance(request, Correct):
        ids = {tuple(names) for names in state.feeds.values() if names}
        usual = Feed(name=CORRECTIONS, mode="merge", id=ids.pop() if len(ids) == 1 else ("ID",))
        return under_rules(config, replace(with_options(usual, intent.options), collection=collection))
    if isinstance(request, Replay):
        return settings_for(config, name, {"collection": collection})
    return under_rules(config, Feed(name=name, collection=collection))


def replayed_feed(draft: Draft, options: Document) -> Feed:
    """The settings that a replay reads a file by, which was loaded with these options."""
    if "preset" in options:
        return settings_for(draft.services.config(), draft.feed.name, options | {"collection": draft.feed.collection})
    return with_options(draft.feed, options)


def ranking_for(config: Config, collection: str, state: CollectionState) -> Ranking:
    """What the feeds file does not mention keeps the rank that it had."""
    feeds = [feed for feed in config.feeds.values() if feed.collection == collection]
    names, had = {feed.name for feed in feeds}, state.ranking
    priority = {name: rank for name, rank in had.priority.items() if name not in names}
    newer_by = {name: field for name, field in had.newer_by.items() if name not in names}
    declared = config.collection(collection).fields
    return Ranking(
        priority | {feed.name: feed.priority for feed in feeds if feed.priority is not None},
        {name: list(one.prefer) for name, one in declared.items() if one.prefer}
        if collection in config.collection_names
        else had.prefer,
        newer_by | {feed.name: feed.renamed(feed.newer_by) for feed in feeds if feed.newer_by},
    )
