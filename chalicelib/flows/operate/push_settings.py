"""Publishing a feeds file to a stage, whose functions can see neither this machine's variables nor its files."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from hashlib import sha256
from operator import getitem
from pathlib import Path
from urllib.parse import urlsplit

import tomli_w

from chalicelib.aws.secrets import MOST_BYTES, read_secret, retire_secret, store_secret, stored_secret
from chalicelib.core.config import SECRET_KEYS, Config, parse_config
from chalicelib.core.errors import BadConfig, NotFound
from chalicelib.flows.rules.feeds_file import read_feeds_file
from chalicelib.store.bucket.objects import Bucket

_HEADER = "# Written by `feeddock config push`. Change your own feeds file, and push that.\n\n"
_COPIES = "copies/"
_PGP_KEYS = ("pgp_key", "pgp_key_password")


@dataclass(frozen=True)
class Publication:
    """A feeds file that has passed every check, and all that publishing it will write."""

    content: bytes
    feeds: list[str]
    copies: dict[str, bytes]
    """Values by the name of their secret."""
    kept: list[str]
    """References that cannot be read here, and whose copy from an earlier push stays in use."""

    @property
    def notes(self) -> list[str]:
        return [f"{reference} cannot be read here, so its earlier copy stays in use." for reference in self.kept]


@dataclass(frozen=True)
class _Use:
    """Where the feeds file names a secret."""

    section: str
    owner: str
    url: str
    key: str
    reference: str

    @property
    def folder(self) -> str:
        """Only the pull's role can read feeds/, and only the load's and the sweep's pgp/ and webhooks/."""
        return "pgp" if self.key in _PGP_KEYS else self.section


def feeds_file(stage: str, folder: Path = Path()) -> Path:
    """A stage may have a file of its own, so that a trial does not take production's files off a server."""
    own = folder / f"feeds.{stage}.toml"
    return own if own.exists() else folder / "feeds.toml"


def plan_publication(path: Path, bucket_name: str) -> Publication:
    """Check the file and read its secrets. Nothing is changed."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise BadConfig(f"The feeds file {path} cannot be read: {error.strerror}.") from None
    config = read_feeds_file(content, path.absolute().parent)
    tables = tomllib.loads(content.decode("utf-8-sig"))
    copies, kept = {}, []
    for use in _uses(config):
        path_in_file = [use.section, use.owner] if use.owner else [use.section]
        where, table = f"[{'.'.join(path_in_file)}] {use.key}", reduce(getitem, path_in_file, tables)
        prefix = _secret_prefix(bucket_name, use.folder)
        if use.reference.startswith("secret:"):
            _check_named(use.reference.removeprefix("secret:"), prefix, where)
            continue
        written = table.get(use.key) or tables["defaults"][use.key]
        name = _copy_name(prefix, use, written)
        if (value := _value_to_copy(use.reference, name, where)) is None:
            kept.append(written)
        else:
            copies[name] = value
        table[use.key] = f"secret:{name}"
    return Publication((_HEADER + tomli_w.dumps(tables)).encode(), list(config.feeds), copies, kept)


def publish(publication: Publication, bucket: Bucket, key: str) -> None:
    """Secrets first, so that the stage never holds a file that names one that is missing."""
    earlier: set[str] = set()
    with suppress(NotFound, BadConfig):
        earlier = _copies_in(b"".join(bucket.read(key)), bucket)
    for name, value in publication.copies.items():
        store_secret(name, value)
    bucket.put(key, [publication.content])
    for name in sorted(earlier - _copies_in(publication.content, bucket)):
        retire_secret(name)


def _secret_prefix(bucket_name: str, folder: str) -> str:
    return f"{bucket_name.removeprefix('s3://')}/{folder}/"


def _uses(config: Config) -> Iterator[_Use]:
    for feed in config.feeds.values():
        references = {key: getattr(feed, key) for key in SECRET_KEYS}
        for key, one in references.items():
            if one:
                yield _Use("feeds", feed.name, "" if key in _PGP_KEYS else feed.url or "", key, one)
    # The feed `manual` has no section, and takes these from the defaults.
    defaults = config.written.defaults
    yield from (_Use("defaults", "", "", key, defaults[key]) for key in _PGP_KEYS if key in defaults)
    for name, webhook in config.webhooks.items():
        yield _Use("webhooks", name, webhook.url, "secret", webhook.secret)


def _copies_in(content: bytes, bucket: Bucket) -> set[str]:
    names = {use.reference.removeprefix("secret:"): use.folder for use in _uses(parse_config(content))}
    return {name for name, folder in names.items() if name.startswith(_secret_prefix(bucket.name, folder) + _COPIES)}


def _copy_name(prefix: str, use: _Use, written: str) -> str:
    """Another server or user gives another name, so that neither is ever sent the other's password."""
    url = urlsplit(use.url)
    digest = sha256(repr((use.owner, url.scheme, url.netloc, written)).encode()).hexdigest()[:8]
    return f"{prefix}{_COPIES}{re.sub(r'[^A-Za-z0-9_-]', '_', use.owner or use.section)}.{digest}/{use.key}"


def _value_to_copy(reference: str, name: str, where: str) -> bytes | None:
    try:
        value = read_secret(reference)
    except BadConfig as error:
        # Whoever adds one partner need not hold the passwords of all the others.
        if stored_secret(name) is not None:
            return None
        raise BadConfig(f"{where}: {error}") from None
    if not 0 < len(value) <= MOST_BYTES:
        hint = "Give only the certificates that this server needs." if value else None
        raise BadConfig(f"{where}: {reference} has {len(value):,} bytes; a secret holds 1 to {MOST_BYTES:,}.", hint)
    return value


def _check_named(name: str, prefix: str, where: str) -> None:
    if not name.startswith(prefix):
        hint = f'Give the secret a name that starts with "{prefix}", or use "env:" or "file:" to have it copied.'
        raise BadConfig(f"{where}: the stage would not be allowed to read the secret {name}.", hint)
    if stored_secret(name) is None:
        raise BadConfig(f"{where}: Secrets Manager has no secret {name}.")
