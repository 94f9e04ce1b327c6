"""Running steps that do not depend on each other."""

import logging
from collections.abc import Callable, Iterable

from chalicelib.core.errors import FeeddockError
from chalicelib.store.mongo.database import database_errors


def run_each(steps: Iterable[Callable[[], object]]) -> None:
    """One that fails does not stop the others. The first failure is raised at the end, and others are logged."""
    first: Exception | None = None
    for step in steps:
        try:
            with database_errors():
                step()
        except Exception as error:
            first = first or error
            if str(error) != str(first):
                logging.getLogger("feeddock.sweep").error("%s", error, exc_info=not isinstance(error, FeeddockError))
    if first:
        raise first
