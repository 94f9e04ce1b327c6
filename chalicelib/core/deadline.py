"""How long work may go on."""

import math
import time
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Deadline:
    """The moment, on the monotonic clock, by which work should have saved its place."""

    at: float = math.inf

    @classmethod
    def after(cls, seconds: float) -> "Deadline":
        return cls(time.monotonic() + seconds)

    @classmethod
    def of(cls, context: Any, margin: float) -> "Deadline":
        """`margin` seconds before Lambda ends the invocation, but no earlier than halfway there."""
        left = context.get_remaining_time_in_millis() / 1000 if context else math.inf
        return cls.after(max(left - margin, left / 2))

    @property
    def left(self) -> float:
        return self.at - time.monotonic()

    @property
    def passed(self) -> bool:
        return self.left <= 0


NEVER = Deadline()
