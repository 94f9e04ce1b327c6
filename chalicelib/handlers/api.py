"""The Chalice app with all of its routes."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from chalice.app import Chalice, Request, Response

from chalicelib import wiring
from chalicelib.handlers.routes import about, changes, console, corrections, operations, records  # noqa: F401  (they register their routes)
from chalicelib.handlers.routing import ROUTES, Route, answer

# Chalice keeps one current request for the whole app, but the local server answers several at once.
_request: ContextVar[Request] = ContextVar("request")


class Api(Chalice):
    def __init__(self, settings: wiring.Settings | None = None) -> None:
        """Without `settings`, each request takes those of the environment."""
        super().__init__(app_name="feeddock", configure_logs=False)
        self._settings = settings
        # Without this, API Gateway would pass gzip and Excel files on as base64 text.
        self.api.binary_types = ["*/*"]
        for found in ROUTES:
            methods = [*found.methods] if found.path in self.routes else [*found.methods, "OPTIONS"]
            self.route(found.path, methods=methods, content_types=["*/*"])(self._view(found))

    def __call__(self, event: Any, context: Any) -> dict[str, Any]:
        # With binary types set, Chalice refuses a request that has no Accept header, such as urllib's.
        event = {**event, "headers": {"accept": "*/*", **(event.get("headers") or {})}}
        return super().__call__(event, context)

    @property
    def current_request(self) -> Request:
        return _request.get()

    @current_request.setter
    def current_request(self, request: Request) -> None:
        _request.set(request)

    def _view(self, found: Route) -> Callable[..., Response]:
        def view(**_: str) -> Response:
            return answer(found, self.current_request, lambda: wiring.services(self._settings))

        view.__name__, view.__doc__ = found.view.__name__, None
        return view
