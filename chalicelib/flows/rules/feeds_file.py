"""Reading a feeds file, with the checks of its rules that need the engines which apply them."""

from datetime import datetime
from pathlib import Path

from chalicelib.core.catalog import Field, Fields
from chalicelib.core.config import Config, Feed, Rules, parse_config, place_of_field
from chalicelib.core.errors import BadConfig, BadQuery
from chalicelib.core.names import fold, key_of
from chalicelib.core.values import as_text
from chalicelib.rules.amend import amend
from chalicelib.rules.fields import FieldRule, field_rules


def read_feeds_file(content: bytes, folder: Path | None = None) -> Config:
    config = parse_config(content, folder)
    for name, collection in config.collections.items():
        _check_rules(name, collection.rules)
    for feed in config.feeds.values():
        _check_feed(feed)
    for name, view in config.views.items():
        _check_view(name, view.query)
    return config


def _check_view(name: str, sql: str) -> None:
    """Only its syntax, since its fields may not have arrived."""
    from chalicelib.sql.syntax.statements import parse

    try:
        parse(sql, None)
    except BadQuery as error:
        raise BadConfig(f"[views.{name}] query: {error.message}", error.hint) from None


def _check_rules(collection: str, rules: Rules) -> None:
    fields: Fields = {}
    for name, declared in rules.fields.items():
        try:
            kind = FieldRule(name, declared).kind
        except BadConfig as error:
            raise BadConfig(f"{place_of_field(collection, name)} {error.message}", error.hint) from None
        if kind and not (declared.split or declared.list):
            fields[key_of(name)] = Field(name, {kind: 1})
    for text in rules.checks:
        from chalicelib.sql.checks import compile_check

        try:
            compile_check(text, fields, datetime(2000, 1, 1))
        except BadQuery as error:
            raise BadConfig(f'[collections.{collection}] checks, "{text}": {error.message}', error.hint) from None


def _check_feed(feed: Feed) -> None:
    rules = {fold(rule.name): rule for rule in field_rules(feed.rules)} if feed.set else {}
    for name, value in feed.set.items():
        rule = rules.get(fold(feed.renamed(name)))
        for sent, fault in amend(rule, value, untyped=True).faults if rule else ():
            raise BadConfig(
                f'[feeds.{feed.name}] set gives "{name}" the value "{as_text(sent)}", which {fault.reason}.'
            )
