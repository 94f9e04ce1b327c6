"""Faults injected at a chosen call to the real database or bucket."""

import threading
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from pymongo.collection import Collection
from pymongo.errors import AutoReconnect

from chalicelib.core.errors import Unavailable
from chalicelib.flows.intake.landing import adopt
from chalicelib.flows.queue.queue import load_waiting
from chalicelib.store.mongo.database import own

# find_one and to_list go through find.
DATABASE_CALLS = (
    *("find", "aggregate", "distinct", "insert_one", "insert_many", "bulk_write"),
    *("update_one", "replace_one", "find_one_and_update", "delete_one", "delete_many"),
)
BUCKET_CALLS = ("put", "fetch", "versions", "list", "copy", "move", "delete")


class Killed(BaseException):
    """The process is gone: this call and every later one do nothing."""


class Fault:
    """What happens at the call that has the number or the name `at`.

    "before" and "after" are one failed call, which in the second case took effect; "kill" is the end of the
    process, before the call; "outage" fails this and all later calls to the database;
    a function is run while the call waits, as if the process were paused there.
    """

    def __init__(self, at=None, kind="before"):
        self.at, self.kind = at, kind
        self.calls = []
        self.struck = False
        self._lock = threading.RLock()
        self._pausing = None

    def run(self, name, error, call):
        if self._pausing and self._is_successor():
            return call()
        with self._lock:
            if self.struck and self.kind == "kill":
                raise Killed
            if self.struck and self.kind == "outage" and not name.startswith("bucket."):
                raise error
            self.calls.append(name)
            strikes = not self.struck and self.at in (len(self.calls) - 1, name)
            self.struck |= strikes
            if strikes and callable(self.kind):
                self._pause()
                strikes = False
        if not strikes:
            return call()
        if self.kind == "after":
            call()
        raise Killed if self.kind == "kill" else error

    def _pause(self):
        self._pausing = set(threading.enumerate()) - {threading.current_thread()}
        try:
            self.kind()
        finally:
            self._pausing = None

    def _is_successor(self):
        return threading.current_thread() not in (self._pausing or ())


class _FaultyBucket:
    def __init__(self, bucket, fault):
        self._bucket, self._fault = bucket, fault

    def __getattr__(self, name):
        real = getattr(self._bucket, name)
        if name not in BUCKET_CALLS:
            return real
        return lambda *a: self._fault.run(f"bucket.{name}", Unavailable("The bucket is down."), lambda: real(*a))


@contextmanager
def under(fault, services):
    """Services whose calls meet `fault`. What it raises ends the block."""
    originals = {name: getattr(Collection, name) for name in DATABASE_CALLS}

    def faulty(name):
        def call(self, *arguments, **options):
            real = partial(originals[name], self, *arguments, **options)
            return fault.run(f"{self.name}.{name}", AutoReconnect("injected"), real)

        return call

    for name in originals:
        setattr(Collection, name, faulty(name))
    try:
        yield replace(services, bucket=_FaultyBucket(services.bucket, fault))
    except (Killed, Unavailable, AutoReconnect):
        if not fault.struck:
            raise
    finally:
        for name, original in originals.items():
            setattr(Collection, name, original)
    assert fault.struck or not isinstance(fault.at, str), f"There was no call to {fault.at}"


def let_leases_run_out(services):
    own(services.database, "loaders").update_many({}, {"$unset": {"held_until": ""}})


def recover(services):
    """What the next sweep does, without the wait for a dead loader's lease."""
    let_leases_run_out(services)
    adopt(services)
    load_waiting(services)
