"""Where a request carries its API key."""

import base64

from chalice.app import Request

from chalicelib.core.errors import Forbidden, Unauthorized
from chalicelib.store.mongo.database import Database
from chalicelib.store.mongo.keys import Key, find_key

LINK_PARAMETER = "key"


def key_of(request: Request, database: Database) -> Key:
    in_header = _header_secret(request)
    secret = in_header or link_secret(request)
    key = find_key(database, secret) if secret else None
    if key is None:
        hint = (
            "Send it as X-Api-Key, as a Bearer token or as the password of Basic. `feeddock keys add NAME` makes one."
        )
        raise Unauthorized("This route needs a valid API key.", hint)
    if not (in_header or key.link):
        hint = "Send it in a header. `feeddock keys add NAME --link --collection C` makes a key for an address."
        raise Unauthorized("This key cannot go in an address, which browsers and proxies keep.", hint)
    if key.link and request.method != "GET":
        raise Forbidden("A link's key is only for GET requests.")
    return key


def link_secret(request: Request) -> str:
    return request.query_params.get(LINK_PARAMETER, "") if request.query_params else ""


def challenge(request: Request) -> str:
    """Some tools send Basic only when asked. But asked in the console, a browser would put up a password box."""
    return 'Bearer realm="feeddock"' if "x-api-key" in request.headers else 'Basic realm="feeddock"'


def _header_secret(request: Request) -> str:
    if secret := request.headers.get("x-api-key", "").strip():
        return str(secret)
    scheme, _, token = str(request.headers.get("authorization", "")).strip().partition(" ")
    if scheme.lower() == "bearer":
        return token.strip()
    if scheme.lower() != "basic":
        return ""
    # A browser remembers a Basic password, and adds it to a form that any other site posts here.
    if request.method != "GET" and "origin" in request.headers:
        raise Forbidden("A web page can use Basic only for GET requests.", "Send the key as a Bearer token.")
    try:
        return base64.b64decode(token).partition(b":")[2].decode().strip()
    except ValueError:
        return ""
