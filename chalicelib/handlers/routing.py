"""What every route shares: the key check, parameters, and the form of answers and errors."""

import base64
import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar
from urllib.parse import unquote

import msgspec
import orjson
from chalice.app import Request, Response

from chalicelib.core.answers.problem import Problem
from chalicelib.core.deadline import Deadline
from chalicelib.core.errors import (
    BadConfig,
    BadRequest,
    FeeddockError,
    Forbidden,
    Unauthorized,
    did_you_mean,
)
from chalicelib.flows.query.access import allow, require, served_to
from chalicelib.flows.services import Services
from chalicelib.handlers.accept import weights
from chalicelib.handlers.bodies import Error
from chalicelib.handlers.cors import cors_headers
from chalicelib.handlers.credentials import LINK_PARAMETER, challenge, key_of
from chalicelib.store.mongo.database import database_errors
from chalicelib.store.mongo.keys import Key

GATEWAY_SECONDS = 29
_MARGIN_SECONDS = 3
_GZIP_FROM_BYTES = 1024
_ROUTES_OF_VIEWS = ("/records/", "/fields/")
BOUND = "param."
"""What the name of a query's parameter has before it in a URL."""

_View = TypeVar("_View", bound=Callable[..., Any])


@dataclass(frozen=True)
class Route:
    path: str
    methods: Sequence[str]
    view: Callable[..., Any]
    admin: bool = False
    public: bool = False
    takes: Sequence[str] = ()
    """The names of its parameters, apart from those in the path."""
    needs: Sequence[str] = ()
    """Those of them that must be given."""
    status: int = 200
    partner: bool = False
    """Whether a partner's key may call it. The view must then keep to that key's feed."""


@dataclass(frozen=True)
class Sends:
    """What is in a Response that a view makes itself. Its return type is then `Annotated[Response, Sends(...)]`."""

    json: Any = None
    """The type of the answer when it is JSON."""
    media_types: Sequence[str] = ("application/json",)
    redirects: bool = False
    """Whether it may be a 303 to a file."""
    headers: type[msgspec.Struct] | None = None


ROUTES: list[Route] = []


def route(
    path: str,
    methods: Sequence[str] = ("GET",),
    *,
    takes: str = "",
    needs: str = "",
    status: int = 200,
    admin: bool = False,
    public: bool = False,
    partner: bool = False,
) -> Callable[[_View], _View]:
    """Register a view, which takes a Call and the path's parameters, and gives what goes in JSON or a Response.

    /openapi.json takes the operation's ID from the view's name, and the answer's schema from its return type.
    """

    def register(view: _View) -> _View:
        ROUTES.append(
            Route(path, methods, view, admin, public, f"{needs} {takes}".split(), needs.split(), status, partner)
        )
        return view

    return register


def deadline_of(request: Request) -> Deadline:
    lambda_end = Deadline.of(request.lambda_context, _MARGIN_SECONDS)
    return Deadline.after(min(lambda_end.left, GATEWAY_SECONDS - _MARGIN_SECONDS))


class Call:
    def __init__(self, request: Request, connect: Callable[[], Services]) -> None:
        self.request = request
        self.deadline = deadline_of(request)
        self.headers: dict[str, str] = {}
        """To be sent with the answer."""
        self.limited = False
        """Whether its key has been found, and is for one feed or some collections only."""
        self._connect = connect

    @cached_property
    def services(self) -> Services:
        return self._connect()

    @cached_property
    def key(self) -> Key:
        key = key_of(self.request, self.services.database)
        self.limited = bool(key.collections or key.feed)
        return key

    @cached_property
    def parameters(self) -> dict[str, Any]:
        """The query string, where a repeated name gives a list, and over it the JSON body."""
        query = self.request.query_params
        found: dict[str, Any] = {}
        for name in query or ():
            values = query.getlist(name) if query else []
            found[name] = values[0] if len(values) == 1 else values
        found.pop(LINK_PARAMETER, None)
        if not self.request.raw_body:
            return found
        try:
            body = orjson.loads(self.request.raw_body)
        except orjson.JSONDecodeError:
            body = None
        if not isinstance(body, dict):
            raise BadRequest("The body must be a JSON object.")
        return found | body

    def refuse_unknown(self, known: Sequence[str]) -> None:
        """Left out for being misspelt, `query` would give everything, and `preview` the real thing."""
        known = [*known, "params"] if "query" in known else known
        for name in self.parameters:
            binds = "query" in known and name.startswith(BOUND)
            if name not in known and not binds:
                hint = did_you_mean(name[:100], known) or f"This route takes {', '.join(known)}."
                raise BadRequest(f'There is no parameter "{name[:100]}".', hint)

    def text(self, name: str, required: bool = False) -> str:
        """Empty if it is not given."""
        value = self.parameters.get(name)
        if not isinstance(value, str | None) or (required and not value):
            raise BadRequest(f'Give "{name}" once, as text.')
        return value or ""

    def whole_number(self, name: str, most: int) -> int | None:
        given = self.parameters.get(name)
        if given is None or given == "":
            return None
        if not (str(given).isdecimal() and len(str(given)) < 10 and 1 <= int(given) <= most):
            raise BadRequest(f'"{name}" must be a whole number from 1 to {most:,}.')
        return int(given)

    def flag(self, name: str) -> bool:
        value = str(self.parameters.get(name, False)).lower()
        if value not in ("true", "false", "1", "0"):
            raise BadRequest(f'"{name}" must be true or false.')
        return value in ("true", "1")

    @property
    def based_on(self) -> str | None:
        """An empty one is refused, since a script with an unset variable would lose its guard."""
        return self.text("based_on", required=self.parameters.get("based_on") is not None) or None

    def once(self, name: str = "") -> str:
        """The caller's name for an action that it may send twice. Empty if it gives none."""
        return self.request.headers.get("idempotency-key", "") or name

    def collections(self) -> list[str]:
        return served_to(self.services, self.key)

    def allow(self, collection: str) -> None:
        allow(self.key, collection)

    def require(self, collection: str, views: bool = False) -> None:
        require(self.services, self.key, collection, views)

    @property
    def accepts_gzip(self) -> bool:
        return weights(self.request.headers.get("accept-encoding", "")).get("gzip", 0) > 0

    def compressed(self, body: bytes, headers: dict[str, Any], status: int = 200) -> Response:
        """An answer that is gzipped if the caller accepts that."""
        if len(body) >= _GZIP_FROM_BYTES and self.accepts_gzip:
            import gzip

            body, headers = gzip.compress(body, 1), {**headers, "Content-Encoding": "gzip"}
        return Response(body, headers, status)

    def json(self, value: Any, status: int = 200, **headers: str) -> Response:
        return self.compressed(
            orjson.dumps(value, msgspec.to_builtins), {"Content-Type": "application/json", **headers}, status
        )


class _Reply(Response):
    """Chalice would put every body in base64, which Lambda counts against its 6 MB. Text needs none."""

    def to_dict(self, binary_types: list[str] | None = None) -> dict[str, Any]:
        reply = super().to_dict()
        if isinstance(self.body, bytes):
            kind = str(self.headers.get("Content-Type", ""))
            textual = "Content-Encoding" not in self.headers and (kind.startswith("text/") or "json" in kind)
            reply["body"] = self.body.decode() if textual else base64.b64encode(self.body).decode()
            reply["isBase64Encoded"] = not textual
        return reply


def answer(found: Route, request: Request, connect: Callable[[], Services]) -> Response:
    call = Call(request, connect)
    request_id = request.context.get("requestId") or os.urandom(16).hex()
    try:
        with database_errors():
            call.headers |= cors_headers(request, connect)
            result = _run(found, call)
        response = result if isinstance(result, Response) else call.json(result, found.status)
    except FeeddockError as error:
        if error.status >= 500:
            _log(request, request_id, error.message)
        if isinstance(error, Unauthorized):
            call.headers["WWW-Authenticate"] = challenge(request)
        if isinstance(error, BadConfig) and call.limited:
            # Its message quotes the feeds file, which is about every collection.
            error = BadConfig("A setting is wrong.", f"The log has the details, under {request_id}.")
        elif error.status >= 500 and call.limited and call.key.feed:
            error.message, error.hint = (
                "feeddock cannot do this now.",
                f"Try again, or tell the operator: {request_id}.",
            )
        response = call.json(Error(Problem.of(error)), error.status)
    except Exception:
        _log(request, request_id, "Unexpected error", exc_info=True)
        failure = FeeddockError("feeddock failed unexpectedly.", f"Its log has the details, under {request_id}.")
        response = call.json(Error(Problem.of(failure)), 500)
    common = {
        "X-Request-Id": request_id,
        "Cache-Control": "no-store",
        "X-Content-Type-Options": "nosniff",
        "Vary": "Accept, Accept-Encoding, Origin",
    }
    return _Reply(response.body, {**common, **call.headers, **response.headers}, response.status_code)


def _run(found: Route, call: Call) -> Any:
    if call.request.method == "OPTIONS":  # A browser's preflight, which has no key.
        return Response(b"", status_code=204)
    # API Gateway passes path parameters on as they were sent.
    arguments = {name: unquote(value) for name, value in (call.request.uri_params or {}).items()}
    if not found.public:
        key = call.key
        if key.feed and not found.partner:
            raise Forbidden("A partner's key only uploads to its feed, and sees that feed's receipts and report.")
        if found.admin and not (key.admin or key.feed):
            raise Forbidden("This route needs an admin key.", "`feeddock keys add NAME --admin` makes one.")
    if "collection" in arguments:
        call.require(arguments["collection"], views=found.path.startswith(_ROUTES_OF_VIEWS))
    if found.takes:
        call.refuse_unknown(found.takes)
    return found.view(call, **arguments)


def _log(request: Request, request_id: str, message: str, exc_info: bool = False) -> None:
    from chalicelib.handlers.telemetry import logger

    logger().log(logging.ERROR, message, exc_info=exc_info, extra={"request_id": request_id, "route": request.path})
