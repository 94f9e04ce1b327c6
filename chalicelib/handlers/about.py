"""Routes that tell about the API itself."""

from typing import Any

from chalicelib.handlers.routing import ROUTES, Call, route


@route("/health", public=True)
def health(call: Call) -> dict[str, Any]:
    """Whether the API can reach its database."""
    call.services.database.command("ping")
    return {"status": "ok"}


@route("/openapi.json", public=True)
def openapi(call: Call) -> dict[str, Any]:
    """This description of the API."""
    from chalicelib.handlers.openapi import describe

    return describe(ROUTES)


@route("/me")
def me(call: Call) -> dict[str, Any]:
    """The key's name and rights, and the collections that it can query."""
    return {"name": call.key.name, "admin": call.key.admin, "collections": call.collections()}
