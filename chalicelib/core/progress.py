"""Telling how far long work has come."""

from collections.abc import Iterator
from contextlib import contextmanager


class Progress:
    """Hears how long work advances. This one ignores it; the command line draws bars."""

    def update(self, task: str, done: int, total: int | None = None) -> None:
        pass

    def finish(self, task: str) -> None:
        pass

    @contextmanager
    def during(self, task: str) -> Iterator[None]:
        self.update(task, 0)
        try:
            yield
        finally:
            self.finish(task)
