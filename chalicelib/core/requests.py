"""What a delivery asks for, where that is not simply to load a partner's file."""

from datetime import datetime
from typing import Any, ClassVar

from msgspec import Struct

from chalicelib.core.answers.receipts import DeliveryKind


class _Request(Struct, frozen=True, tag=True):
    kind: ClassVar[DeliveryKind] = "correction"


class Pin(_Request, frozen=True):
    """`values` is a JSON object of values by field name, as they were given."""

    id: str
    values: str


class Unpin(_Request, frozen=True):
    """With no `fields`, all of the record's corrections."""

    id: str
    fields: list[str] = []


class Delete(_Request, frozen=True):
    ids: list[str]


class Correct(_Request, frozen=True):
    """Pin the cells of the delivery's file that differ from the records."""


class Withdraw(_Request, frozen=True):
    kind = "withdrawal"


class Replay(_Request, frozen=True):
    kind = "replay"
    since: datetime | None = None


class Rerank(_Request, frozen=True):
    kind = "ranking"


Request = Pin | Unpin | Delete | Correct | Withdraw | Replay | Rerank


class Intent(Struct, kw_only=True):
    """What the one who sends a delivery says of it."""

    options: dict[str, Any] = {}
    """Settings that override the feed's."""
    request: Request | None = None
    author: str | None = None
    note: str | None = None
    retry_of: str | None = None
    first_arrival: int | None = None
    """For a retry, the number under which its file first came."""
    token: str | None = None
    """Two actions with one token are one delivery."""
    based_on: str | None = None
    """The digest of the preview that it rests on."""
