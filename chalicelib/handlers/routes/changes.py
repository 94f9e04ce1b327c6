"""The route of the changes feed."""

from typing import Annotated

from chalice.app import Response

from chalicelib.flows.changes.pages import Changes, read_changes
from chalicelib.flows.query.paging import DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE
from chalicelib.handlers.routing import Call, Sends, route
from chalicelib.handlers.sizes import json_of_any_size


@route("/changes/{collection}", takes="after page_size")
def changes(call: Call, collection: str) -> Annotated[Response, Sends(Changes, redirects=True)]:
    """The records that have changed since a cursor; with none, every record."""
    size = call.whole_number("page_size", MAX_PAGE_SIZE) or DEFAULT_PAGE_SIZE
    page = read_changes(call.services, collection, call.text("after"), size, call.deadline)
    return json_of_any_size(call, "changes.json", page)
