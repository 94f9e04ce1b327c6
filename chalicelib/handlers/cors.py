"""Letting the pages of the origins in `[api] cors` call the API."""

from collections.abc import Callable

from chalice.app import Request

from chalicelib.core.errors import FeeddockError
from chalicelib.flows.services import Services

_PREFLIGHT = {
    "Access-Control-Allow-Methods": "GET, POST, PATCH, DELETE",
    "Access-Control-Allow-Headers": "Accept, Authorization, Content-Type, Idempotency-Key, If-None-Match, X-Api-Key",
    "Access-Control-Max-Age": "600",
}
_ANSWER = {
    "Access-Control-Expose-Headers": "Content-Disposition, ETag, Link, Location, X-Next-Cursor, X-Request-Id, X-Warning"
}


def cors_headers(request: Request, connect: Callable[[], Services]) -> dict[str, str]:
    origin = request.headers.get("origin")
    try:
        if not origin or origin not in connect().config().api.cors:
            return {}
    except FeeddockError:  # A broken feeds file names no origin, and must not stop the console's queries.
        return {}
    return {"Access-Control-Allow-Origin": origin, **(_PREFLIGHT if request.method == "OPTIONS" else _ANSWER)}
