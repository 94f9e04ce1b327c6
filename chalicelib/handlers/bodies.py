"""The JSON answers that handlers put together themselves. Each docstring is shown in /openapi.json."""

from typing import Any, Literal

from msgspec import Struct, field

from chalicelib.core.answers.problem import Problem
from chalicelib.store.mongo.keys import KeyKind

Json = dict[str, Any]


class Error(Struct):
    error: Problem


class Health(Struct):
    status: Literal["ok"]


class Me(Struct):
    """`feed` is that of a partner's key, which has no collections. `views` are among the `collections`."""

    name: str
    admin: bool
    collections: list[str]
    kind: KeyKind
    feed: str | None
    views: list[str]


class Link(Struct):
    """An address that needs no key, and lasts five minutes."""

    url: str


class CatalogField(Struct):
    """`records` counts those that have a top-level field. `id_part` is its place in the ID, from 1."""

    name: str
    path: list[str]
    type: str
    array: bool
    records: int | None
    id_part: int | None


class UploadLink(Struct):
    """PUT the file to `url`, then confirm the upload."""

    id: str
    feed: str
    file: str
    url: str


class Count(Struct):
    count: int


class NextPage(Struct):
    """The headers of every page but the last."""

    link: str = field(name="Link")
    cursor: str = field(name="X-Next-Cursor")
