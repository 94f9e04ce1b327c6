"""Giving up on a server that is never silent for long, and yet gets nowhere.

A socket's timeout starts again with each byte, so by itself it lets such a server hold a pull for ever.
"""

import socket
import time
from collections.abc import Callable
from typing import Any, TypeVar

from chalicelib.core.deadline import Deadline

LEAST_BYTES_A_SECOND = 1000

_Socket = TypeVar("_Socket", bound=socket.socket)
_Read = TypeVar("_Read", bytes, int)


class Trickle(TimeoutError):
    """The answer comes at under LEAST_BYTES_A_SECOND."""


class PullOverdue(TimeoutError):
    """The pull must end, however well the server does."""


def check_time(end: Deadline) -> None:
    if end.passed:
        raise PullOverdue


def paced(kind: type[_Socket], timeout: float, end: Deadline) -> type[_Socket]:
    """A kind of socket on which every answer keeps pace: greetings, replies and headers as well as files."""
    return type("PacedSocket", (_PacedSocket, kind), {"_timeout": timeout, "_end": end})


class _PacedSocket(socket.socket):
    """Only time spent waiting for the server counts, so a slow bucket is not held against it."""

    _timeout: float
    _end: Deadline
    _waited = 0.0
    _received = 0

    def sendall(self, *arguments: Any) -> None:
        self._waited, self._received = 0, 0  # a new request has a new answer
        super().sendall(*arguments)

    def recv(self, *arguments: Any) -> bytes:
        return self._receive(super().recv, arguments)

    def recv_into(self, *arguments: Any) -> int:
        return self._receive(super().recv_into, arguments)

    def _receive(self, receive: Callable[..., _Read], arguments: tuple[Any, ...]) -> _Read:
        check_time(self._end)
        # Twice the timeout, since one silence that it allows must not be enough.
        if self._waited >= 2 * self._timeout:
            if self._received < self._waited * LEAST_BYTES_A_SECOND:
                raise Trickle
            self._waited, self._received = 0, 0
        began = time.monotonic()
        result = receive(*arguments)
        self._waited += time.monotonic() - began
        self._received += result if isinstance(result, int) else len(result)
        return result
