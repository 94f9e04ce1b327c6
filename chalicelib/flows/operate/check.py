"""Trying each part of an installation. One that is down does not hide the others."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from chalicelib.core.config import Config, Webhook
from chalicelib.core.errors import BadConfig, FeeddockError
from chalicelib.flows.intake.bucket_ahead import check_not_ahead
from chalicelib.flows.operate.check_feed import check_feed
from chalicelib.flows.webhooks.post import signing_key
from chalicelib.store.bucket.objects import LANDING, Bucket
from chalicelib.store.mongo import probe
from chalicelib.store.mongo.answers import snapshots
from chalicelib.store.mongo.database import database_errors

_FEEDS_AT_ONCE = 16


@dataclass(frozen=True)
class Finding:
    part: str
    ok: bool
    message: str
    hint: str | None = None


def check(
    read_config: Callable[[], Config],
    open_bucket: Callable[[], Bucket],
    mongodb_uri: Callable[[], str],
    bond: Callable[[], str],
    names: Sequence[str] = (),
) -> list[Finding]:
    """The feeds file, the database, the bucket, and the feeds that are named or else all of them and the webhooks."""
    file = _attempt("feeds file", lambda: _describe(read_config()))
    config = read_config() if file.ok else Config()
    feeds = list(dict.fromkeys(names) or config.feeds) if file.ok else []
    with ThreadPoolExecutor(_FEEDS_AT_ONCE) as pool:
        tried = [pool.submit(_attempt, f"feed {name}", partial(_try_feed, config, name)) for name in feeds]
        bucket = _attempt("bucket", lambda: _try_bucket(open_bucket))
        bound = (open_bucket(), bond()) if bucket.ok else None
        database = _attempt("database", lambda: _try_database(mongodb_uri(), bound))
    webhooks = {} if names else config.webhooks
    signing = [_attempt(f"webhook {name}", partial(_try_webhook, one)) for name, one in webhooks.items()]
    return [file, database, bucket, *(future.result() for future in tried), *signing]


def _attempt(part: str, test: Callable[[], str]) -> Finding:
    try:
        with database_errors():
            return Finding(part, True, test())
    except FeeddockError as error:
        return Finding(part, False, error.message, error.hint)


def _describe(config: Config) -> str:
    if not config.collection_names:
        return "No feeds are set up. They go in feeds.toml, or in the file that FEEDDOCK_CONFIG names."
    return f"Valid. Feeds: {len(config.feeds)}. Collections: {len(config.collection_names)}."


def _try_feed(config: Config, name: str) -> str:
    return check_feed(config.feed(name))


def _try_bucket(open_bucket: Callable[[], Bucket]) -> str:
    try:
        bucket = open_bucket()
        bucket.list(LANDING)
        # Under outages/ it starts no function, no sweep removes it meanwhile, and it expires if it is left.
        trial = bucket.put(f"outages/check-{os.urandom(8).hex()}", [b"check"])
        b"".join(bucket.read(trial.key))
        bucket.delete(trial)
    except OSError as error:
        hint = "Set FEEDDOCK_BUCKET to a folder that you can write in, or to s3://NAME."
        raise BadConfig(f"The folder cannot be used: {error.strerror}.", hint) from None
    return f"{bucket.name} can be listed, written and read."


def _try_webhook(webhook: Webhook) -> str:
    signing_key(webhook)
    return "Its secret can be read. Nothing was sent."


def _try_database(uri: str, bound: tuple[Bucket, str] | None) -> str:
    # A new database records its bucket for good, so it is not told of one that may be a misspelling.
    with probe.opened(uri, bound[1] if bound else None) as database:
        found = f'"{database.name}" on MongoDB {probe.try_writing(database)} can be read and written.'
        if bound:
            check_not_ahead(database, bound[0], thorough=True)
        if snapshots.time_now(database) is None:
            found += " It has no snapshots: to show only whole deliveries during a load, answers need a replica set."
    return found
