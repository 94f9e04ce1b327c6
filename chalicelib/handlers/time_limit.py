"""Giving up before API Gateway does, whatever a request is waiting for.

The driver's own limits do not cover a connection that goes silent: its socket timeout starts again with each retry,
and `pymongo.timeout` overrides the limit by which a slow query is told from a dead server. A signal ends any wait.
"""

import signal
import threading
from collections.abc import Callable

from chalice.app import Request, Response

from chalicelib.core.errors import Unavailable
from chalicelib.handlers.routing import deadline_of

_GRACE_SECONDS = 1.5
"""How long after a request's own deadline, which a query that is merely slow keeps by itself."""
_AGAIN_SECONDS = 0.5
"""Tidying up, such as closing a cursor, may wait on the same silent server."""


def in_time(request: Request, respond: Callable[[Request], Response]) -> Response:
    """Chalice middleware. Only the main thread gets signals, and that is where Lambda runs its handler."""
    if threading.current_thread() is not threading.main_thread():
        return respond(request)
    seconds = deadline_of(request).left
    before = signal.signal(signal.SIGALRM, _give_up)
    signal.setitimer(signal.ITIMER_REAL, max(seconds, 0) + _GRACE_SECONDS, _AGAIN_SECONDS)
    try:
        return respond(request)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def _give_up(*_: object) -> None:
    raise Unavailable("MongoDB or the bucket did not answer in time.", "Try again.")
