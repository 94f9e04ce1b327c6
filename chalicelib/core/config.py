"""The feeds file: its keys, their defaults, and the checks that it must pass."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints
from urllib.parse import parse_qsl, urlsplit

import msgspec
from msgspec import Meta, Struct

from chalicelib.core.api_settings import ApiSettings, make_api_settings
from chalicelib.core.catalog import Fields, KeyPath, path_to
from chalicelib.core.errors import BadConfig, NotFound, did_you_mean
from chalicelib.core.names import DEFAULT_COLLECTION, MANUAL, fold
from chalicelib.core.view_settings import View, make_views

SECRET_KEYS = (
    "password",
    "private_key",
    "private_key_password",
    "client_certificate",
    "client_certificate_password",
    "ca_bundle",
)

_SCHEMES = ("ftp", "ftps", "ftps+implicit", "sftp", "https")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_DURATION_KEYS = ("every", "settle", "expect_every", "timeout", "history")
_LIST_KEYS = ("files", "id", "sheets", "host_key", "replace_by", "prefer")
_NAME = re.compile(r"[^\W_][\w-]{0,62}")
_SECRET_PARAMETER = re.compile(r"(?i)(.*[_-])?(password|passwd|pwd|secret|token|api_?key|signature|sig)")

Text = Annotated[str, Meta(min_length=1)]
Scalar = Text | int | float | bool


class Feed(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Durations are in seconds, and each of SECRET_KEYS holds a reference, never the secret."""

    name: str
    # Where the files are.
    url: Text | None = None
    files: tuple[Text, ...] = ("*",)
    recursive: bool = False
    every: float = 900
    settle: float = 15
    timeout: Annotated[float, Meta(gt=0)] = 30
    after: str = "keep"
    days: Annotated[int, Meta(ge=0, le=3660)] = 7
    links: Text | None = None
    link_attribute: Text = "href"
    password: str | None = None
    private_key: str | None = None
    private_key_password: str | None = None
    host_key: tuple[Text, ...] = ()
    legacy_ssh: bool = False
    client_certificate: str | None = None
    client_certificate_password: str | None = None
    ca_bundle: str | None = None
    # How they are read.
    id: Annotated[tuple[Text, ...], Meta(min_length=1)] = ("ID",)
    record: Text | None = None
    sheets: tuple[Text, ...] = ()
    header_row: Annotated[int, Meta(ge=1)] | None = None
    encoding: Text | None = None
    decimal: Literal[".", ","] | None = None
    clear: Text | None = None
    types: dict[str, str] = {}
    rename: dict[str, Text] = {}
    # How they are applied.
    collection: str = DEFAULT_COLLECTION
    mode: Literal["merge", "replace", "snapshot"] | None = None
    replace_by: tuple[Text, ...] = ()
    delete_when: dict[str, Scalar | tuple[Scalar, ...]] = {}
    id_prefix: Annotated[str, Meta(max_length=100)] = ""
    set: dict[str, Scalar] = {}
    priority: int | None = None
    newer_by: Text | None = None
    hold_above: Annotated[float, Meta(ge=0, le=1)] | None = None
    hold_withdrawals_above: Annotated[float, Meta(ge=0, le=1)] = 0.2
    expect_every: float | None = None

    def renamed(self, name: str) -> str:
        """The field that a setting means, which may name it as it is before `rename`."""
        return next((new for old, new in self.rename.items() if fold(old) == fold(name)), name)

    def path_to(self, name: str | None, fields: Fields) -> KeyPath:
        """Where records have the field that a setting names. Empty if nowhere."""
        return path_to(self.renamed(name), fields) if name else ()


class DeclaredField(Struct, frozen=True, kw_only=True):
    prefer: tuple[Text, ...] = ()


class Collection(Struct, frozen=True, kw_only=True):
    indexes: tuple[Annotated[tuple[Text, ...], Meta(min_length=1)], ...] = ()
    history: float | None = None
    fields: dict[str, DeclaredField] = {}


class Config(Struct, frozen=True):
    feeds: dict[str, Feed] = {}
    collections: dict[str, Collection] = {}
    api: ApiSettings = ApiSettings()
    views: dict[str, View] = {}

    def feed(self, name: str) -> Feed:
        if name not in self.feeds:
            hint = did_you_mean(name, self.feeds) or f"Add [feeds.{name}] to the feeds file."
            raise NotFound(f'There is no feed "{name}".', hint)
        return self.feeds[name]

    def collection(self, name: str) -> Collection:
        return self.collections.get(name) or Collection()

    @property
    def collection_names(self) -> set[str]:
        return {*self.collections, *(feed.collection for feed in self.feeds.values())}


NO_FEEDS_FILE = Config()
"""Told from an empty feeds file by its identity."""


def parse_config(content: bytes, folder: Path | None = None) -> Config:
    """Check a feeds file. `file:` references are taken from `folder`."""
    import tomllib

    try:
        tables = tomllib.loads(content.decode("utf-8-sig"))
    except ValueError as error:
        raise BadConfig(f"The feeds file is not valid TOML in UTF-8: {error}.") from None
    _check_keys(tables, Config.__struct_fields__, "The feeds file")
    config = Config(
        {name: make_feed(name, table, folder) for name, table in _sections(tables, "feeds").items()},
        {name: _make_collection(name, table) for name, table in _sections(tables, "collections").items()},
        make_api_settings(tables.get("api", {})),
    )
    for name in config.collections:
        _check_preferred(config, name)
    views = _sections(tables, "views")
    for name in views:
        check_name(name, "view")
    return msgspec.structs.replace(config, views=make_views(views, config.collection_names))


def make_feed(name: str, table: dict[str, Any], folder: Path | None = None) -> Feed:
    where = f"[feeds.{name}]"
    check_name(name, "feed")
    _check_keys(table, [key for key in Feed.__struct_fields__ if key != "name"], where)
    references = {key: _reference(table[key], f"{where} {key}", folder) for key in SECRET_KEYS if key in table}
    feed = _convert({**table, **references, "name": name}, Feed, where)
    check_name(feed.collection, "collection")
    _check_source(feed, where)
    _check_reading(feed, where)
    _check_applying(feed, where)
    return feed


def is_name(name: str) -> bool:
    """feeddock's own collections start with "_", so no legal name reaches them."""
    return _NAME.fullmatch(name) is not None


def check_name(name: str, what: str) -> None:
    if not is_name(name):
        hint = 'Use up to 63 letters, digits, "-" and "_", starting with a letter or digit.'
        raise BadConfig(f'"{name}" cannot be the name of a {what}.', hint)


def _sections(tables: dict[str, Any], key: str) -> dict[str, dict[str, Any]]:
    sections = tables.get(key, {})
    if not isinstance(sections, dict) or not all(isinstance(table, dict) for table in sections.values()):
        raise BadConfig(f"Each of the {key} needs a section of its own, such as [{key}.NAME].")
    return sections


def _make_collection(name: str, table: dict[str, Any]) -> Collection:
    where = f"[collections.{name}]"
    check_name(name, "collection")
    _check_keys(table, Collection.__struct_fields__, where)
    indexes = [_listed(index) for index in _listed(table.get("indexes", []))]
    fields = table.get("fields", {})
    if not isinstance(fields, dict) or not all(isinstance(one, dict) for one in fields.values()):
        raise BadConfig(f'{where} fields must give a table for each field, such as Title = {{ prefer = ["acme"] }}.')
    declared = {key: _make_field(one, f'[collections.{name}.fields] "{key}"') for key, one in fields.items()}
    return msgspec.structs.replace(
        _convert({**table, "indexes": indexes, "fields": {}}, Collection, where), fields=declared
    )


def _make_field(table: dict[str, Any], where: str) -> DeclaredField:
    _check_keys(table, DeclaredField.__struct_fields__, where)
    return _convert(table, DeclaredField, where)


def _check_preferred(config: Config, collection: str) -> None:
    feeds = [MANUAL, *(feed.name for feed in config.feeds.values() if feed.collection == collection)]
    for name, declared in config.collections[collection].fields.items():
        if unknown := next((feed for feed in declared.prefer if feed not in feeds), None):
            message = f'[collections.{collection}.fields] "{name}" prefers "{unknown}", which is none of its feeds.'
            raise BadConfig(message, did_you_mean(unknown, feeds) or f"They are {', '.join(feeds)}.")


def _check_applying(feed: Feed, where: str) -> None:
    if re.search(r"^\s|[|\\\x00-\x1f]", feed.id_prefix):
        raise BadConfig(f'{where} id_prefix cannot start with a space, or hold "|" or a backslash.', 'Try "acme:".')
    ids = {fold(feed.renamed(name)) for name in feed.id}
    if part := next((name for name in feed.set if fold(name) in ids), None):
        raise BadConfig(f'{where} set cannot give "{part}", which is part of the ID.', "Use id_prefix.")


def _check_keys(table: dict[str, Any], known: tuple[str, ...] | list[str], where: str) -> None:
    for key in table:
        if key not in known:
            hint = did_you_mean(key, known) or f"The keys are {', '.join(known)}."
            raise BadConfig(f'{where} has the unknown key "{key}".', hint)


_Section = TypeVar("_Section")


def _convert(table: dict[str, Any], shape: type[_Section], where: str) -> _Section:
    lists = {key: _listed(table[key]) for key in _LIST_KEYS if key in table}
    durations = {key: _duration(table[key], f"{where} {key}") for key in _DURATION_KEYS if key in table}
    _check_choices(table, shape, where)
    try:
        return msgspec.convert({**table, **lists, **durations}, shape)
    except msgspec.ValidationError as error:
        raise BadConfig(f"{where}: {str(error).replace('$.', '')}.") from None


def _check_choices(table: dict[str, Any], shape: type, where: str) -> None:
    for key, annotation in get_type_hints(shape).items():
        choices = _choices(annotation)
        if choices and key in table and table[key] not in choices:
            *others, last = (msgspec.json.encode(choice).decode() for choice in choices)
            given = msgspec.json.encode(table[key]).decode()
            raise BadConfig(f"{where} {key} cannot be {given}.", f"Write {', '.join(others)} or {last}.")


def _choices(annotation: Any) -> tuple[Any, ...]:
    """All that a key of this type can be set to; empty if that is no short list."""
    if get_origin(annotation) is Union:
        return tuple(choice for one in get_args(annotation) for choice in _choices(one))
    return (True, False) if annotation is bool else get_args(annotation) if get_origin(annotation) is Literal else ()


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _duration(value: Any, where: str) -> float:
    if value in (0, "0") and value is not False:
        return 0
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw])", str(value).strip().lower())
    if not found:
        raise BadConfig(f"{where}: {value!r} is not a duration.", 'Write it as "30s", "15m", "6h", "1d" or "2w".')
    return float(found[1]) * _SECONDS[found[2]]


def _reference(value: Any, where: str, folder: Path | None) -> str:
    kind, _, name = str(value).partition(":")
    if kind not in ("env", "file", "secret") or not name:
        raise BadConfig(f"{where} must not hold the secret itself.", 'Write "env:NAME", "file:PATH" or "secret:NAME".')
    return f"file:{folder / os.path.expanduser(name)}" if kind == "file" and folder else f"{kind}:{name}"


def _check_source(feed: Feed, where: str) -> None:
    if not re.fullmatch(r"keep|delete|move:.+", feed.after):
        raise BadConfig(f'{where} after must be "keep", "delete" or "move:FOLDER".')
    if feed.url is None:
        return
    # No message repeats the URL, which may hold a secret.
    try:
        url = urlsplit(feed.url)
        _ = url.port
    except ValueError:
        raise BadConfig(f"{where} url has a malformed host or port.") from None
    if url.scheme not in _SCHEMES or not url.hostname:
        raise BadConfig(f"{where} url must start with one of {', '.join(s + '://' for s in _SCHEMES)} and a host.")
    if url.password is not None or any(_SECRET_PARAMETER.fullmatch(key) for key, _ in parse_qsl(url.query)):
        raise BadConfig(f"{where} url must not hold a secret.", 'Take it out, and set password = "env:NAME".')
    if url.scheme == "https" and feed.after != "keep":
        raise BadConfig(f"{where} after cannot delete or move files on an HTTPS site.")


def _check_reading(feed: Feed, where: str) -> None:
    for column, kind in feed.types.items():
        if not re.fullmatch(r"text|number|boolean|date(:.*%.+)?", kind):
            hint = 'Use "text", "number", "boolean", "date", or a date with its format such as "date:%d/%m/%Y".'
            raise BadConfig(f'{where} types gives "{column}" the unknown type "{kind}".', hint)
    try:
        "a".encode(feed.encoding or "utf-8")
    except (LookupError, ValueError):
        raise BadConfig(f'{where} encoding "{feed.encoding}" is unknown.', 'Try "windows-1252".') from None
