"""Routes that tell about the API itself."""

from chalicelib.flows.query.access import view_query
from chalicelib.handlers.bodies import Health, Json, Me
from chalicelib.handlers.routing import ROUTES, Call, route
from chalicelib.store.mongo.database import ping


@route("/health", public=True)
def health(call: Call) -> Health:
    """Whether the API can reach its database."""
    ping(call.services.database)
    return Health("ok")


@route("/openapi.json", public=True)
def openapi(call: Call) -> Json:
    """This description of the API."""
    from chalicelib.handlers.openapi import describe

    return describe(ROUTES)


@route("/me", partner=True)
def me(call: Call) -> Me:
    """The key's name and kind, and the collections that it can query."""
    collections = call.collections()
    views = [name for name in collections if view_query(call.services, name) is not None]
    return Me(call.key.name, call.key.admin, collections, call.key.kind, call.key.feed, views)
