"""How preparers are started: as Lambdas by way of the bucket, or as processes."""

import os
import threading
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

from chalicelib.core.errors import NotFound
from chalicelib.store.bucket.objects import Bucket

REQUESTS = "prepare-requests/"
_MOST = 8
"""A writer keeps up with about as many."""


class Crew(Protocol):
    @property
    def size(self) -> int:
        """How many preparers one writer should keep at work."""

    def start(self, request: bytes) -> None:
        """There is no telling whether it will run."""


@dataclass(frozen=True)
class Lambdas:
    bucket: Bucket
    size: int = _MOST

    def start(self, request: bytes) -> None:
        self.bucket.put(f"{REQUESTS}{os.urandom(8).hex()}", [request])


def take_request(bucket: Bucket, key: str) -> bytes | None:
    """None if another invocation has taken it."""
    for stored in bucket.list(key):
        with suppress(NotFound):
            request = b"".join(bucket.read(stored.key))
            bucket.delete(stored)
            return request
    return None


@dataclass(frozen=True)
class Processes:
    bucket: Bucket

    @property
    def size(self) -> int:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        return min(cores, _MOST) if cores > 1 else 0

    def start(self, request: bytes) -> None:
        """The process ends by itself, at the latest when its order is withdrawn."""
        from chalicelib.readers.child_process import running

        def run() -> None:
            with suppress(OSError), running(f"{__package__}.preparer", (self.bucket, request)) as process:
                process.wait()

        threading.Thread(target=run, daemon=True).start()
