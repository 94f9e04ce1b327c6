"""From settings to clients. Each is built on first use and kept, so a warm Lambda reuses it."""

import os
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar

from chalicelib.aws.alerts import log_and_publish_alert
from chalicelib.aws.secrets import read_secret
from chalicelib.core.errors import BadConfig, NotFound, Unavailable
from chalicelib.flows.prepare.crew import Lambdas, Processes
from chalicelib.flows.services import Services
from chalicelib.store.bucket.folder import FolderBucket
from chalicelib.store.bucket.objects import Bucket
from chalicelib.store.bucket.s3 import S3Bucket
from chalicelib.store.mongo.database import Database, Upgrade, about, check_format, connect, needs_upgrade

if TYPE_CHECKING:
    from chalicelib.core.config import Config

FRESH_SECONDS = 30
"""How long the secret with the database's URI is trusted."""
_CONFIG_SECONDS = 1
"""The same for a feeds file in S3. It is short so that a new partner's first file, or a retry, meets the new file."""

_T = TypeVar("_T")


@dataclass(frozen=True)
class Settings:
    config: str | None
    mongodb_uri: str | None
    bucket: str | None
    home: Path
    alert_topic: str | None = None
    on_lambda: bool = False

    @classmethod
    def from_environment(cls) -> "Settings":
        get = os.environ.get
        return cls(
            config=get("FEEDDOCK_CONFIG") or None,
            mongodb_uri=get("FEEDDOCK_MONGODB_URI") or None,
            bucket=get("FEEDDOCK_BUCKET") or None,
            home=Path(get("FEEDDOCK_HOME") or ".feeddock").absolute(),
            alert_topic=get("FEEDDOCK_ALERT_TOPIC") or None,
            on_lambda="LAMBDA_TASK_ROOT" in os.environ,
        )


def services(settings: Settings | None = None) -> Services:
    """The services for these settings, by default those in the environment."""
    return _wired(settings or Settings.from_environment())()


def stage() -> str:
    return os.environ.get("FEEDDOCK_STAGE", "local")


def open_bucket(settings: Settings) -> Bucket:
    if settings.bucket and settings.bucket.startswith("s3://"):
        return S3Bucket(settings.bucket.removeprefix("s3://").rstrip("/"))
    if settings.on_lambda:
        raise BadConfig("On Lambda, FEEDDOCK_BUCKET must be an s3:// URL.")
    if settings.bucket:
        return FolderBucket(Path(settings.bucket))
    settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    return FolderBucket(settings.home / "bucket")


def bond(settings: Settings) -> str:
    """The name under which the database records its bucket."""
    # The default folder moves with the embedded database, so its path is no part of their bond.
    return open_bucket(settings).name if settings.bucket or settings.mongodb_uri else "the default folder"


def mongodb_uri(settings: Settings) -> str:
    if settings.mongodb_uri is None:
        if settings.on_lambda:
            raise BadConfig("On Lambda, FEEDDOCK_MONGODB_URI must be set.")
        from chalicelib.local import mongod

        return mongod.start(settings.home)
    if settings.mongodb_uri.startswith(("env:", "file:", "secret:")):
        return read_secret(settings.mongodb_uri).decode().strip()
    return settings.mongodb_uri


def _needs_restart(settings: Settings) -> bool:
    if settings.mongodb_uri is not None:
        return False
    from chalicelib.local import mongod

    return mongod.has_crashed(settings.home)


def upgrade_for(settings: Settings) -> Upgrade | None:
    """None for a stage, also from a laptop: only a deploy may upgrade it, since its functions change with it."""
    if settings.on_lambda or (settings.mongodb_uri or "").startswith("secret:"):
        return None
    return lambda database: upgrade_installation(database, open_bucket(settings))


def upgrade_installation(database: Database, bucket: Bucket) -> None:
    from chalicelib.core.config import NO_FEEDS_FILE
    from chalicelib.flows.migrate.upgrade import upgrade

    if needs_upgrade(about(database)):
        print("Upgrading the database for this release. If that is cut short, it goes on next time.", file=sys.stderr)
        upgrade(Services(database, bucket, lambda: NO_FEEDS_FILE, partial(log_and_publish_alert, None)))


def s3_place(url: str) -> tuple[Bucket, str]:
    """The bucket and key in an s3:// URL."""
    bucket, _, key = url.removeprefix("s3://").partition("/")
    return S3Bucket(bucket), key


def read_config(location: str | None) -> "Config":
    from chalicelib.core.config import NO_FEEDS_FILE

    if location is None and not os.path.exists("feeds.toml"):
        return NO_FEEDS_FILE
    location = location or "feeds.toml"
    try:
        if location.startswith("s3://"):
            bucket, key = s3_place(location)
            return _parsed(b"".join(bucket.read(key)), None)
        return _parsed(Path(location).read_bytes(), Path(location).absolute().parent)
    except (NotFound, OSError):
        publish = ", or publish one with `feeddock config push`" if location.startswith("s3://") else ""
        raise BadConfig(f"The feeds file {location} cannot be read.", f"Check FEEDDOCK_CONFIG{publish}.") from None


@lru_cache(16)
def _parsed(content: bytes, folder: Path | None) -> "Config":
    from chalicelib.flows.rules.feeds_file import read_feeds_file

    return read_feeds_file(content, folder)


class _Fresh(Generic[_T]):
    """A value that is read again once it is `seconds` old, or `is_stale`."""

    def __init__(self, read: Callable[[], _T], seconds: float, is_stale: Callable[[], bool] = lambda: False) -> None:
        self._read, self._seconds, self._is_stale = read, seconds, is_stale
        self._until = -1.0
        self._lock = threading.Lock()

    def __call__(self) -> _T:
        with self._lock:
            if time.monotonic() >= self._until or self._is_stale():
                self._value = self._read()
                self._until = time.monotonic() + self._seconds
            return self._value


class _Connection:
    """The database that the URI names now. Its client is kept for as long as the URI stays the same."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._uri = ""
        self._database: Database | None = None

    def __call__(self) -> Database:
        try:
            uri = mongodb_uri(self._settings)
        except Unavailable:
            # An outage of Secrets Manager need not be one of feeddock.
            if self._database is None:
                raise
            return self._database
        if self._database is None or uri != self._uri:
            database = connect(uri, bond(self._settings), upgrade_for(self._settings))
            old, self._database, self._uri = self._database, database, uri
            if old is not None:
                # Not at once: under `feeddock serve`, other requests may still be using it.
                closing = threading.Timer(FRESH_SECONDS, old.client.close)
                closing.daemon = True
                closing.start()
        elif self._settings.mongodb_uri is None:
            # The home may have been removed meanwhile, and its new database needs its indexes.
            check_format(self._database, bond(self._settings), upgrade_for(self._settings))
        return self._database


@cache
def _wired(settings: Settings) -> Callable[[], Services]:
    bucket = open_bucket(settings)
    remote = (settings.config or "").startswith("s3://")
    config = _Fresh(partial(read_config, settings.config), min(FRESH_SECONDS, _CONFIG_SECONDS) if remote else 0)
    database = _Connection(settings)
    notify = partial(log_and_publish_alert, settings.alert_topic)
    crew = Lambdas(bucket) if settings.on_lambda else Processes(bucket)
    return _Fresh(
        lambda: Services(database(), bucket, config, notify, crew), FRESH_SECONDS, partial(_needs_restart, settings)
    )
