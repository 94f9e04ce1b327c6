"""The keys of the feeds file, and their defaults."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from chalicelib.core.catalog import Fields, KeyPath, path_to
from chalicelib.core.config.api_settings import ApiSettings
from chalicelib.core.config.view_settings import View
from chalicelib.core.errors import NotFound, did_you_mean
from chalicelib.core.names import DEFAULT_COLLECTION, fold

SECRET_KEYS = (
    "password",
    "private_key",
    "private_key_password",
    "client_certificate",
    "client_certificate_password",
    "ca_bundle",
    "pgp_key",
    "pgp_key_password",
)

Text = Annotated[str, Meta(min_length=1)]
Scalar = Text | int | float | bool
TomlTable = dict[str, Any]
"""A section of the file as it is written."""

ONLY = "only "
"""Before the name of a code page, it says that nothing in the feed's files is UTF-8."""


class DeclaredField(Struct, frozen=True, kw_only=True, omit_defaults=True):
    type: Text | None = None
    min: int | float | str | None = None
    max: int | float | str | None = None
    """Both are numbers, or dates in ISO form."""
    values: tuple[Scalar, ...] = ()
    words: tuple[Text, ...] = ()
    """What may stand in the place of a number or a date."""
    pattern: Text | None = None
    format: Literal["eidr", "gtin", "isan", "isbn", "ogrn", "inn", "country", "territory", "language"] | None = None
    aliases: tuple[Text, ...] = ()
    split: Text | None = None
    list: bool = False
    required: bool = False
    on_invalid: Literal["omit", "reject", "warn"] = "omit"
    prefer: tuple[Text, ...] = ()

    @property
    def may_omit(self) -> bool:
        """Whether a value can be invalid, and is then left out."""
        demands = self.type, self.min, self.max, self.values or None, self.pattern, self.format
        return self.on_invalid == "omit" and any(one is not None for one in demands)


class Rules(Struct, frozen=True, omit_defaults=True):
    fields: dict[str, DeclaredField] = {}
    checks: tuple[str, ...] = ()

    @property
    def judge_records(self) -> bool:
        return bool(self.checks) or any(one.required for one in self.fields.values())

    @property
    def aliases(self) -> dict[str, str]:
        """Each field's name by its folded aliases."""
        return {fold(alias): name for name, one in self.fields.items() for alias in one.aliases}


class Feed(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Durations are in seconds, and each of SECRET_KEYS holds a reference, never the secret."""

    name: str
    preset: Text | None = None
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
    optional: tuple[Text, ...] = ()
    record: Text | None = None
    record_per: tuple[Text, ...] = ()
    sheets: tuple[Text, ...] = ()
    header_row: Annotated[int, Meta(ge=1)] | None = None
    encoding: Text | None = None
    decimal: Literal[".", ","] | None = None
    clear: Text | None = None
    types: dict[str, str] = {}
    rename: dict[str, Text] = {}
    ignore: tuple[Text, ...] = ()
    blank: tuple[Text, ...] = ()
    pgp_key: str | None = None
    pgp_key_password: str | None = None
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
    # The feeds file has no keys for these.
    rules: Rules = Rules()
    """Its collection's."""
    names_id: bool = False
    """Whether `id` was set. If not, a file without an "ID" column is read by its collection's usual ID."""

    def renamed(self, name: str) -> str:
        """The field that a setting means, which may name it as it is before `rename`, or by an alias."""
        name = next((new for old, new in self.rename.items() if fold(old) == fold(name)), name)
        return self.rules.aliases.get(fold(name), name)

    def path_to(self, name: str | None, fields: Fields) -> KeyPath:
        """Where records have the field that a setting names. Empty if nowhere."""
        return path_to(self.renamed(name), fields) if name else ()


class Collection(Struct, frozen=True, kw_only=True):
    indexes: tuple[Annotated[tuple[Text, ...], Meta(min_length=1)], ...] = ()
    history: float | None = None
    fields: dict[str, DeclaredField] = {}
    checks: tuple[Text, ...] = ()
    search: tuple[Text, ...] = ()

    @property
    def rules(self) -> Rules:
        return Rules(self.fields, self.checks)


class Written(Struct, frozen=True):
    """The sections that a preset on the command line is laid between."""

    defaults: TomlTable = {}
    feeds: dict[str, TomlTable] = {}
    collections: dict[str, TomlTable] = {}
    """With what the presets of their feeds give."""


EVENT_TYPES = ("delivery.loaded", "delivery.held", "delivery.failed", "delivery.undone", "alert")


class Webhook(Struct, frozen=True):
    url: str
    secret: str
    """A reference, never the secret."""
    events: tuple[str, ...] = EVENT_TYPES


class Config(Struct, frozen=True):
    feeds: dict[str, Feed] = {}
    collections: dict[str, Collection] = {}
    api: ApiSettings = ApiSettings()
    written: Written = Written()
    views: dict[str, View] = {}
    webhooks: dict[str, Webhook] = {}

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
