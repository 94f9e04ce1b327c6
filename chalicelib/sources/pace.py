"""Giving up on a server that is never silent for long, and yet gets nowhere.

A socket's timeout starts again with each byte, so by itself it lets such a server hold a pull for ever.
"""

import socket
import time
from collections.abc import Callable
from typing import Any, TypeVar

from chalicelib.core.model import Deadline

LEAST_BYTES_A_SECOND = 1000

_Socket = TypeVar("_Socket", bound=socket.socket)
_Read = TypeVar("_Read", bytes, int)


class Trickle(TimeoutError):
    """The answer comes at under LEAST_BYTES_A_SECOND."""


class OutOfTime(TimeoutError):
    """The pull must end, however well the server does."""


class Pace:
    """Of one answer. Only time spent waiting for the server counts, so a slow bucket is not held against it."""

    def __init__(self, timeout: float) -> None:
        # One silence that the timeout allows must not be enough.
        self._span = 2 * timeout
        self._waited, self._received = 0.0, 0

    def read(self, receive: Callable[[], _Read]) -> _Read:
        """`receive` gives bytes, or their number."""
        if self._waited >= self._span:
            if self._received < self._waited * LEAST_BYTES_A_SECOND:
                raise Trickle
            self._waited, self._received = 0.0, 0
        began = time.monotonic()
        result = receive()
        self._waited += time.monotonic() - began
        self._received += result if isinstance(result, int) else len(result)
        return result


def check_time(end: Deadline) -> None:
    if end.passed:
        raise OutOfTime


def paced(kind: type[_Socket], timeout: float, end: Deadline) -> type[_Socket]:
    """A kind of socket on which every answer keeps pace: greetings, replies and headers as well as files."""
    return type("PacedSocket", (_PacedSocket, kind), {"_timeout": timeout, "_end": end})


class _PacedSocket(socket.socket):
    _timeout: float
    _end: Deadline
    _pace: Pace | None = None

    def sendall(self, *arguments: Any) -> None:
        self._pace = None  # a new request has a new answer
        super().sendall(*arguments)

    def recv(self, *arguments: Any) -> bytes:
        return self._read(super().recv, arguments)

    def recv_into(self, *arguments: Any) -> int:
        return self._read(super().recv_into, arguments)

    def _read(self, receive: Callable[..., _Read], arguments: tuple[Any, ...]) -> _Read:
        check_time(self._end)
        self._pace = self._pace or Pace(self._timeout)
        return self._pace.read(lambda: receive(*arguments))
