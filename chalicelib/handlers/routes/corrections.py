"""Routes that correct a record, and that show what each feed says of it."""

from typing import Annotated

from chalice.app import Response

from chalicelib.core.answers.provenance import Conflicts, Sources
from chalicelib.core.answers.receipts import Receipt
from chalicelib.core.errors import BadRequest
from chalicelib.core.names import CORRECTIONS
from chalicelib.core.requests import Intent, Request
from chalicelib.handlers.routes.operations import DEFAULT_LISTED, MOST_LISTED
from chalicelib.handlers.routing import Call, Sends, route
from chalicelib.handlers.sizes import json_of_any_size


@route("/record/{collection}", ["PATCH"], needs="id", takes="set unset note preview based_on", status=202, admin=True)
def correct_record(call: Call, collection: str) -> Receipt:
    """Pin values of a record with `set`, or drop corrections with `unset`; an empty list drops all."""
    from chalicelib.flows.correct import requests

    record_id, values, fields = call.text("id", required=True), call.parameters.get("set"), call.parameters.get("unset")
    if isinstance(values, dict) and fields is None:
        return _send(call, collection, requests.pin(record_id, values))
    if isinstance(fields, list) and all(isinstance(name, str) for name in fields) and values is None:
        return _send(call, collection, requests.unpin(record_id, fields))
    raise BadRequest(
        'The body must have either "set" or "unset".', 'Send {"set": {"Year": 1999}} or {"unset": ["Year"]}.'
    )


@route("/record/{collection}", ["DELETE"], needs="id", takes="note preview based_on", status=202, admin=True)
def delete_record(call: Call, collection: str) -> Receipt:
    """Remove a record, and keep it away when it is sent again."""
    from chalicelib.flows.correct import requests

    return _send(call, collection, requests.delete([call.text("id", required=True)]))


@route("/sources/{collection}", needs="id", takes="link")
def sources(call: Call, collection: str) -> Annotated[Response, Sends(Sources, redirects=True)]:
    """For each field of a record, every feed's value and the winner."""
    from chalicelib.flows.correct.sources import sources_of

    return json_of_any_size(call, "sources.json", sources_of(call.services, collection, call.text("id", required=True)))


@route("/conflicts/{collection}", takes="after limit link")
def conflicts(call: Call, collection: str) -> Annotated[Response, Sends(Conflicts, redirects=True)]:
    """The records and fields on which feeds disagree, and that no correction settles."""
    from chalicelib.flows.correct.sources import list_conflicts

    most = call.whole_number("limit", MOST_LISTED) or DEFAULT_LISTED
    found = list_conflicts(call.services, collection, call.text("after") or None, most, call.deadline)
    return json_of_any_size(call, "conflicts.json", found)


def _send(call: Call, collection: str, request: Request) -> Receipt:
    """A correction is of one record, so its preview is worked out at once."""
    from chalicelib.flows.correct.requests import preview_request, send_request
    from chalicelib.flows.intake.landing import wake
    from chalicelib.flows.review.receipts import receipt

    intent = Intent(request=request, author=call.key.name, note=call.text("note") or None, based_on=call.based_on)
    if call.flag("preview"):
        return preview_request(call.services, CORRECTIONS, collection, intent)
    queued = send_request(call.services, CORRECTIONS, collection, intent, call.once())
    wake(call.services)
    return receipt(queued)
