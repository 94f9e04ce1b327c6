"""`delete_when`: the rows that withdraw a claim."""

from collections.abc import Callable

from chalicelib.core.catalog import Fields, value_at
from chalicelib.core.config import Feed
from chalicelib.core.model import Record
from chalicelib.core.names import fold
from chalicelib.core.values import as_text


def delete_row_test(feed: Feed, fields: Fields) -> Callable[[Record], bool] | None:
    """None if no record with these fields can be a delete row. Letter case and spacing do not count."""
    wanted = [
        (feed.path_to(name, fields), {fold(as_text(one)) for one in (given if isinstance(given, tuple) else [given])})
        for name, given in feed.delete_when.items()
    ]
    if not wanted or not all(path for path, _ in wanted):
        return None

    def is_delete_row(row: Record) -> bool:
        return all(
            (value := value_at(row, path)) is not None and fold(as_text(value)) in texts for path, texts in wanted
        )

    return is_delete_row
