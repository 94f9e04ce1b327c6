"""Trying again after a failure that may be over in a second."""

import random
import time
from collections.abc import Callable
from typing import TypeVar

from chalicelib.core.deadline import NEVER, Deadline
from chalicelib.sources.source import Hiccup

PAUSES = (0.25, 1.0)

_T = TypeVar("_T")


def retried(action: Callable[[], _T], deadline: Deadline = NEVER) -> _T:
    for pause in PAUSES:
        try:
            return action()
        except Hiccup:
            if deadline.left < pause:
                raise
        # Feeds that share a server fail together, and should not come back together.
        time.sleep(pause * random.uniform(0.75, 1.25))
    return action()
