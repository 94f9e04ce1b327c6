"""The feeds file's [views.NAME] sections."""

from collections.abc import Iterable
from typing import Annotated, Any

import msgspec

from chalicelib.core.errors import BadConfig
from chalicelib.core.names import DEFAULT_COLLECTION, fold


class View(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    query: Annotated[str, msgspec.Meta(pattern=r"\S")]


def make_views(sections: dict[str, dict[str, Any]], collections: Iterable[str]) -> dict[str, View]:
    """A view shares its name with nothing else that FROM can name, in any letter case."""
    taken = {fold(name) for name in (*collections, DEFAULT_COLLECTION)}
    views = {}
    for name, table in sections.items():
        if fold(name) in taken:
            raise BadConfig(f"[views.{name}] has the name of a collection or of another view.", "Choose another.")
        taken.add(fold(name))
        try:
            views[name] = msgspec.convert(table, View)
        except msgspec.ValidationError as error:
            raise BadConfig(f"[views.{name}] is wrong: {error}.", 'It takes query = "SELECT ...".') from None
    return views
