"""The settings that a request gives for an upload, and the routes that suggest them."""

from typing import Annotated

from chalice.app import Response

from chalicelib.core.answers.suggestions import UPLOAD_SETTINGS, SuggestionState
from chalicelib.core.errors import Forbidden, NotFound
from chalicelib.handlers.bodies import Json
from chalicelib.handlers.routing import Call, Sends, route
from chalicelib.handlers.sizes import json_of_any_size

SETTINGS = " ".join(UPLOAD_SETTINGS)


def given_settings(call: Call) -> Json:
    given = {name: call.parameters[name] for name in UPLOAD_SETTINGS if name in call.parameters}
    if given and not call.key.admin:
        raise Forbidden("Only an admin key can change how a file is read.", f"Leave out {', '.join(given)}.")
    if collection := call.text("collection"):
        call.require(collection)
    return given


@route("/uploads/{id}/suggest", ["POST"], takes=SETTINGS, status=202, admin=True)
def suggest_settings(call: Call, id: str) -> SuggestionState:
    """Work out the settings that load an uploaded file. Those that are given stand."""
    from chalicelib.flows.intake import uploads
    from chalicelib.flows.review.previews import request_preview

    upload = uploads.find(call.services, id)
    if upload is None or not call.key.covers(upload.collection):
        raise NotFound(f'There is no upload "{id}".', "An upload waits for a day.")
    upload = uploads.choose(call.services, upload, given_settings(call))
    call.allow(upload.collection)
    uploads.bytes_of(call.services, upload)
    asked = request_preview(call.services, "suggest", upload.id, upload.collection)
    return SuggestionState(asked.id, asked.status)


@route("/suggestions/{id}", takes="link", admin=True)
def suggestion(call: Call, id: str) -> Annotated[Response, Sends(SuggestionState, redirects=True)]:
    """The state of a suggestion and, once it is done, its result."""
    from chalicelib.flows.review.previews import read_preview
    from chalicelib.store.mongo.arrivals.suggestions import find_suggestion

    preview = read_preview(call.services, id)
    if preview is None or preview.action != "suggest" or not call.key.covers(preview.collection):
        raise NotFound(f'There is no suggestion "{id}".', "A suggestion is kept for an hour.")
    result = find_suggestion(call.services.database, id) if preview.status == "done" else None
    return json_of_any_size(call, "suggestion.json", SuggestionState(id, preview.status, preview.error, result))
