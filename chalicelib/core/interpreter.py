"""The interpreter's tuning. It holds for the whole process, so each change is undone when its block ends."""

import csv
import gc
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

from chalicelib.core import limits

_Value = TypeVar("_Value")


class _Setting(Generic[_Value]):
    """Blocks may overlap, on any threads: the first to begin tunes it, and the last to end restores it."""

    def __init__(self, read: Callable[[], _Value], write: Callable[[_Value], object], tuned: _Value) -> None:
        self._read, self._write, self._tuned = read, write, tuned
        self._before = read()
        self._blocks = 0
        self._lock = threading.RLock()

    def __enter__(self) -> None:
        with self._lock:
            self._blocks += 1
            if self._blocks == 1:
                self._before = self._read()
                self._write(self._tuned)

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._blocks -= 1
            if self._blocks == 0:
                self._write(self._before)


_QUICK_SWITCHES = _Setting(sys.getswitchinterval, sys.setswitchinterval, 0.0002)
_NO_COLLECTION = _Setting(gc.isenabled, lambda on: gc.enable() if on else gc.disable(), False)
_HIGH_THRESHOLDS = _Setting(gc.get_threshold, lambda counts: gc.set_threshold(*counts), (200_000, 5, 5))
_LONG_FIELDS = _Setting(csv.field_size_limit, csv.field_size_limit, limits.RECORD_BYTES)


@contextmanager
def bulk_work() -> Iterator[None]:
    """For work on many records, which are millions of containers with no cycles for the collector to find.

    A thread that parses or talks to MongoDB needs the GIL only for moments, and by default waits 5 ms for each.
    """
    with _NO_COLLECTION, _QUICK_SWITCHES:
        yield


@contextmanager
def rare_garbage_collection() -> Iterator[None]:
    """For start-up: imports make little garbage, and looking for it would take a tenth of their time."""
    with _HIGH_THRESHOLDS:
        yield


@contextmanager
def long_csv_fields() -> Iterator[None]:
    """By itself the csv module refuses a value of over 128 KB."""
    with _LONG_FIELDS:
        yield


def collect_new_garbage() -> None:
    """Between the files of `bulk_work`, since parsers leave cycles. It looks only at what was made since the last."""
    gc.collect(0)


def collect_all_garbage() -> None:
    """Now and then in long `bulk_work`. It looks at every object."""
    gc.collect()
