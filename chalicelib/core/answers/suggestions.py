"""The settings that one upload can have, and what is suggested for them."""

from typing import Any, Literal

from msgspec import Struct

from chalicelib.core.answers.receipts import Receipt

UPLOAD_SETTINGS = (
    "collection",
    "preset",
    "encoding",
    "record",
    "sheets",
    "header_row",
    "id",
    "id_prefix",
    "decimal",
    "rename",
    "types",
)
"""The keys of a feed that an upload can override. None names a source or a secret."""


class Doubt(Struct, frozen=True):
    message: str
    column: str | None = None
    choices: list[dict[str, Any]] = []
    """Settings, any one of which settles it. Only a person can tell which is right."""


class Choices(Struct):
    """What a file offers for `id`, `record` and `encoding`. Each encoding comes with some words as it reads them."""

    columns: list[str] = []
    elements: list[str] = []
    encodings: dict[str, str] = {}


class SampleColumn(Struct, frozen=True):
    """A column or path as the file names it, the field that it is loaded as, and some of its values."""

    name: str
    field: str
    examples: list[str]


class UploadSuggestion(Struct, frozen=True):
    """`settings` are what to confirm the upload with, and `receipt` is its dry run under them.

    `lines` are the same settings for the feeds file. `id` has the ID's fields, also where a preset gives them.
    `fields` are those that the collection has or declares.
    """

    settings: dict[str, Any]
    lines: list[str]
    id: list[str]
    columns: list[SampleColumn]
    fields: list[str]
    presets: list[str]
    choices: Choices
    doubts: list[Doubt]
    receipt: Receipt


class SuggestionState(Struct, frozen=True):
    """A suggestion that was asked for. Its `result` is there once it is done."""

    id: str
    status: Literal["waiting", "running", "done", "failed"]
    error: str | None = None
    result: UploadSuggestion | None = None
