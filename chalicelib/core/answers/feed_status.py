"""A feed as `feeddock feeds` and the API show it."""

from typing import Literal

from msgspec import Struct

from chalicelib.core.answers.receipts import BriefReceipt

Condition = Literal["failing", "holding", "late", "healthy"]


class DayRows(Struct):
    date: str
    rows: int


class MissingDelivery(Struct):
    """A delivery whose data is missing, and why."""

    delivery: str
    file: str
    received: str | None
    reason: str


class FeedStatus(Struct, kw_only=True):
    """A feed's state at a glance. `state` is the gravest of `states`, and `problems` are the newest.

    `error` is `check_error` or else the newest problem's. `held` counts deliveries, and `expect_every` is in seconds.
    """

    name: str
    collection: str
    url: str | None
    state: Condition
    states: list[Condition]
    error: str | None
    check_error: str | None
    problems: list[MissingDelivery]
    problem_count: int
    held: int
    last_check: str | None
    last_delivery: BriefReceipt | None
    expect_every: float | None
    certificate_expires: str | None
    rows_by_day: list[DayRows]
