"""A feed as `feeddock feeds` and the API show it."""

from typing import Literal

from msgspec import Struct

from chalicelib.core.receipts import BriefReceipt


class DayRows(Struct):
    date: str
    rows: int


class FeedStatus(Struct, kw_only=True):
    """A feed's state at a glance. `held` counts deliveries, and `expect_every` is in seconds."""

    name: str
    collection: str
    url: str | None
    state: Literal["failing", "holding", "late", "healthy"]
    error: str | None
    held: int
    last_check: str | None
    last_delivery: BriefReceipt | None
    expect_every: float | None
    certificate_expires: str | None
    rows_by_day: list[DayRows]
