"""The whole feeds file."""

from pathlib import Path

from msgspec.structs import replace

from chalicelib.core.config.api_settings import make_api_settings
from chalicelib.core.config.collections import make_collection, place_of_field, with_presets
from chalicelib.core.config.feeds import check_defaults, make_feed, with_references
from chalicelib.core.config.shapes import Config, Feed, TomlTable, Written
from chalicelib.core.config.tables import check_keys, check_name
from chalicelib.core.config.view_settings import make_views
from chalicelib.core.config.webhooks import make_webhook
from chalicelib.core.errors import BadConfig, did_you_mean
from chalicelib.core.names import MANUAL, fold

_SECTIONS = ["defaults", *(key for key in Config.__struct_fields__ if key != "written")]


def parse_config(content: bytes, folder: Path | None = None) -> Config:
    """Check a feeds file. `file:` references are taken from `folder`."""
    import tomllib

    try:
        tables = tomllib.loads(content.decode("utf-8-sig"))
    except ValueError as error:
        raise BadConfig(f"The feeds file is not valid TOML in UTF-8: {error}.") from None
    check_keys(tables, _SECTIONS, "The feeds file")
    defaults = _defaults(tables, folder)
    own = {name: with_references(one, f"[feeds.{name}]", folder) for name, one in _sections(tables, "feeds").items()}
    feeds = [make_feed(name, table, defaults=defaults) for name, table in own.items()]
    written = Written(defaults, own, _collections(_sections(tables, "collections"), feeds))
    config = Config(
        collections={name: make_collection(name, table) for name, table in written.collections.items()},
        api=make_api_settings(tables.get("api", {})),
        written=written,
        webhooks={name: make_webhook(name, table, folder) for name, table in _sections(tables, "webhooks").items()},
    )
    config = replace(config, feeds={feed.name: under_rules(config, feed) for feed in feeds})
    for name in config.collections:
        _check_preferred(config, name)
        own_feeds = [feed for feed in config.feeds.values() if feed.collection == name]
        for feed in own_feeds or [feed_with(config, MANUAL, {"collection": name})]:
            _check_id_is_single(feed)
    views = _sections(tables, "views")
    for name in views:
        check_name(name, "view")
    return replace(config, views=make_views(views, config.collection_names))


def feed_with(config: Config, name: str, options: TomlTable) -> Feed:
    """A feed, which the file need not have, with the options of one load laid over it."""
    if name in config.feeds and not options:
        return config.feeds[name]
    table = config.written.feeds.get(name, {}) | options
    feed = under_rules(config, make_feed(name, table, defaults=config.written.defaults))
    if "id" in options:
        _check_id_is_single(feed)
    return feed


def _check_id_is_single(feed: Feed) -> None:
    ids = {fold(feed.renamed(name)) for name in feed.id}
    for name, declared in feed.rules.fields.items():
        if declared.split and fold(name) in ids:
            raise BadConfig(f"{place_of_field(feed.collection, name)} is part of the ID, so it cannot have split.")


def under_rules(config: Config, feed: Feed) -> Feed:
    """With the rules of its collection, and those of its preset."""
    name = feed.collection
    if not feed.preset:
        return replace(feed, rules=config.collection(name).rules)
    table = with_presets(name, config.written.collections.get(name, {}), [feed.preset])
    return replace(feed, rules=make_collection(name, table).rules)


def _defaults(tables: TomlTable, folder: Path | None) -> TomlTable:
    table = tables.get("defaults", {})
    if not isinstance(table, dict):
        raise BadConfig("The defaults need a section of their own: [defaults].")
    defaults = with_references(table, "[defaults]", folder)
    check_defaults(defaults)
    return defaults


def _sections(tables: TomlTable, key: str) -> dict[str, TomlTable]:
    sections = tables.get(key, {})
    if not isinstance(sections, dict) or not all(isinstance(table, dict) for table in sections.values()):
        raise BadConfig(f"Each of the {key} needs a section of its own, such as [{key}.NAME].")
    return sections


def _collections(own: dict[str, TomlTable], feeds: list[Feed]) -> dict[str, TomlTable]:
    presets: dict[str, list[str]] = {name: [] for name in own}
    for feed in feeds:
        if feed.preset:
            presets.setdefault(feed.collection, []).append(feed.preset)
    return {name: with_presets(name, own.get(name, {}), dict.fromkeys(used)) for name, used in presets.items()}


def _check_preferred(config: Config, collection: str) -> None:
    feeds = [MANUAL, *(feed.name for feed in config.feeds.values() if feed.collection == collection)]
    for name, declared in config.collections[collection].fields.items():
        if unknown := next((feed for feed in declared.prefer if feed not in feeds), None):
            message = f'{place_of_field(collection, name)} prefers "{unknown}", which is none of its feeds.'
            raise BadConfig(message, did_you_mean(unknown, feeds) or f"They are {', '.join(feeds)}.")
