"""Where the catalog's counts have a say in how a file is read.

They change with every delivery, so a file that is read ahead of its turn notes each question that they help to answer,
to have it asked again. A reader that looks at the size of a count must do so through `consult`.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from chalicelib.core.catalog import Field

Listener = Callable[[Field, Callable[[Any], Any], Any, Any], None]
"""Is told the file's own field, the function, the question and the answer."""

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)
_Question = TypeVar("_Question")
_Answer = TypeVar("_Answer")


def consult(field: Field, decide: Callable[[_Question], _Answer], question: _Question) -> _Answer:
    """`question` is a dataclass whose `known` is the catalog's counterpart of the file's own `field`."""
    answer = decide(question)
    if listener := _listener.get():
        listener(field, decide, question, answer)
    return answer


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
