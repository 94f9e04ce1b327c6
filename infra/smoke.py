"""Trying a stage from outside, as its callers will. It leaves nothing behind."""

import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import Request, urlopen

from chalicelib.core.catalog import Field
from chalicelib.core.deadline import Deadline
from chalicelib.core.errors import Unavailable
from chalicelib.flows.prepare import crew
from chalicelib.flows.query.export_runs import REQUESTS
from chalicelib.handlers.probe import PROBES
from chalicelib.store.bucket.objects import Bucket
from chalicelib.store.mongo.contents import catalogs
from chalicelib.store.mongo.database import Database
from chalicelib.store.mongo.keys import add_key, revoke_key
from chalicelib.store.mongo.leases import hold_collection

# "%de" is an escape in a URL, so a query that is decoded twice on its way gives another answer.
QUERY = "SELECT Title FROM {} WHERE Title LIKE '%a%' AND Title NOT LIKE '%de%'"
_TITLES = ("Casablanca", "Amadeus", "Vertigo")
_ANSWER = [{"Title": "Casablanca"}]
_WAIT_SECONDS = 90
_PROBE_SECONDS = 10


def smoke_test(database: Database, bucket: Bucket, url: str, say: Callable[[str], None]) -> None:
    # A new API, role or network takes some seconds to work everywhere.
    _wait_for(lambda: _get(f"{url}/health")[0] == 200, _WAIT_SECONDS)
    _expect("/health", _get(f"{url}/health"), 200)
    say("ok  the API reaches its database")
    with _trial(database) as (collection, key):
        address = f"{url}/records/{collection}?query={quote(QUERY.format(collection))}"
        _expect("A query with no key", _get(address), 401)
        say("ok  a query with no key is refused")
        _expect("The LIKE query", _get(address, key), 200, _ANSWER)
        say("ok  LIKE '%a%' gives the right rows")
    for function, prefix in (("load", PROBES), ("prepare", crew.REQUESTS), ("export", REQUESTS)):
        try_trigger(bucket, function, prefix)
        say(f"ok  the bucket triggers the {function} function")


def try_trigger(bucket: Bucket, function: str, prefix: str) -> None:
    """Only `function` removes what is put under `prefix`, and only the bucket starts it."""
    start = f"{prefix}smoke-test-"

    def is_taken() -> bool:
        # A new trigger may miss the first objects, so each try puts another.
        key = bucket.put(f"{start}{os.urandom(4).hex()}", [b""]).key
        return _wait_for(lambda: not bucket.list(key), _PROBE_SECONDS)

    if not _wait_for(is_taken, _WAIT_SECONDS):
        for stored in bucket.list(start):
            bucket.delete(stored)
        hint = "See its log, and the bucket's event notifications. New ones can take five minutes: deploy again."
        raise Unavailable(f"The smoke test failed. An object in {prefix} did not start the {function} function.", hint)


@contextmanager
def _trial(database: Database) -> Iterator[tuple[str, str]]:
    """A small collection and a key for it alone. It is no delivery, so that no receipt remains."""
    name = f"smoke_test_{os.urandom(4).hex()}"
    key = add_key(database, name, collections=(name,), lasts=timedelta(minutes=10))
    try:
        database[name].insert_many({"_id": title, "Title": title} for title in _TITLES)
        state = catalogs.CollectionState({"Title": Field("Title", {"text": len(_TITLES)})})
        with hold_collection(database, name) as lease:
            assert lease, "No one else knows the name."
            catalogs.write_state(lease, 0, catalogs.CollectionState(), state)
        yield name, key
    finally:
        revoke_key(database, name)
        catalogs.drop_collection(database, name)


def _get(url: str, key: str | None = None) -> tuple[int, str]:
    try:
        with urlopen(Request(url, headers={"X-Api-Key": key} if key else {}), timeout=35) as response:
            return response.status, response.read().decode()
    except HTTPError as error:
        return error.code, error.read().decode()
    except OSError as error:
        return 0, str(error)


def _expect(what: str, answer: tuple[int, str], status: int, body: Any = None) -> None:
    if answer[0] != status or (body is not None and json.loads(answer[1]) != body):
        hint = "If MongoDB cannot be reached, allow the functions' address in Atlas. Then deploy again."
        raise Unavailable(f"The smoke test failed. {what} gave {answer[0] or 'no answer'}: {answer[1][:500]}", hint)


def _wait_for(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = Deadline.after(seconds)
    while not (met := condition()) and not deadline.passed:
        time.sleep(1)
    return met
