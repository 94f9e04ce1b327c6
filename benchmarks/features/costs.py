"""What a piece of work costs. All but the seconds can be compared on a busy machine too."""

import resource
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from benchmarks.harness import server_cpu
from chalicelib.store.mongo.database import Database

MEASURES = {
    "seconds": "Seconds",
    "cpu": "Seconds of CPU, with mongod's",
    "documents": "Documents that mongod examined",
    "trips": "Round trips",
}
_OWN_TRIPS = 2


class Cost(NamedTuple):
    seconds: float
    cpu: float
    documents: int
    trips: int
    megabytes: float = 0


def metered(database: Database, work: Callable[[], Any]) -> tuple[Any, Cost]:
    """What the work gives, and what it costs this process, its children and the server."""
    before, start = _counters(database), time.perf_counter()
    result = work()
    seconds = time.perf_counter() - start
    cpu, documents, trips = (now - then for now, then in zip(_counters(database), before, strict=True))
    peak = max(usage.ru_maxrss for usage in _usage()) / (2**20 if sys.platform == "darwin" else 2**10)
    return result, Cost(seconds, cpu, documents, trips - _OWN_TRIPS, peak)


def _counters(database: Database) -> tuple[float, int, int]:
    cpu = server_cpu(database) + sum(usage.ru_utime + usage.ru_stime for usage in _usage())
    status = database.client.admin.command("serverStatus")
    return cpu, status["metrics"]["queryExecutor"]["scannedObjects"], status["network"]["numRequests"]


def _usage() -> list[resource.struct_rusage]:
    return [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
