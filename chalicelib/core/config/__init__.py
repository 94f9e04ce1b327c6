"""The feeds file: its keys, their defaults, and the checks that it must pass."""

from chalicelib.core.config.collections import place_of_field
from chalicelib.core.config.feeds import make_feed
from chalicelib.core.config.parse import feed_with, parse_config, under_rules
from chalicelib.core.config.shapes import (
    NO_FEEDS_FILE,
    SECRET_KEYS,
    Collection,
    Config,
    DeclaredField,
    Feed,
    Rules,
    Webhook,
)
from chalicelib.core.config.tables import check_name, is_name

__all__ = [
    "NO_FEEDS_FILE",
    "SECRET_KEYS",
    "Collection",
    "Config",
    "DeclaredField",
    "Feed",
    "Rules",
    "Webhook",
    "check_name",
    "feed_with",
    "is_name",
    "make_feed",
    "parse_config",
    "place_of_field",
    "under_rules",
]
