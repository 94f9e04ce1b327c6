"""The events of API Gateway, S3 and the schedule, for calling a handler with no server between."""

import base64
import json
import logging
import os
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import app
from chalicelib import wiring
from chalicelib.core.deadline import Deadline
from chalicelib.flows.intake.landing import WAKE
from chalicelib.store.bucket.objects import LANDING


def event(
    route: str, key: str, parameters: dict[str, Any] | None = None, method: str = "GET", **path: str
) -> dict[str, Any]:
    return {
        "path": route.format(**path),
        "requestContext": {"httpMethod": method, "resourcePath": route, "path": route.format(**path), "requestId": "1"},
        "headers": {"Host": "127.0.0.1", "X-Api-Key": key},
        "pathParameters": path,
        "multiValueQueryStringParameters": {name: [str(value)] for name, value in (parameters or {}).items()},
        "stageVariables": None,
        "body": None,
    }


def body_of(reply: dict[str, Any]) -> bytes:
    if reply["statusCode"] >= 400:
        raise SystemExit(f"The request failed: {reply}")
    return base64.b64decode(reply["body"]) if reply.get("isBase64Encoded") else str(reply["body"]).encode()


class Handlers:
    """A site's Lambdas, called in this process."""

    def __init__(self, settings: wiring.Settings, key: str) -> None:
        self.services, self._key = wiring.services(settings), key
        logging.getLogger("feeddock.alerts").disabled = True
        self._environment = {
            "FEEDDOCK_CONFIG": settings.config,
            "FEEDDOCK_MONGODB_URI": settings.mongodb_uri,
            "FEEDDOCK_BUCKET": settings.bucket,
            "FEEDDOCK_HOME": str(settings.home),
            "POWERTOOLS_LOG_LEVEL": "ERROR",
            "POWERTOOLS_METRICS_DISABLED": "true",
        }

    def call(
        self, route: str, method: str = "GET", delivery: str = "", collection: str = "metadata", **parameters: Any
    ) -> Any:
        path = {name: value for name, value in (("collection", collection), ("id", delivery)) if f"{{{name}}}" in route}
        if method == "GET":
            request = event(route, self._key, parameters, **path)
        else:
            request = event(route, self._key, None, method, **path) | {"body": json.dumps(parameters)}
        body_of(reply := self._invoke(app.app, request, 30))
        return reply

    def ask(self, route: str, **parameters: Any) -> Any:
        return json.loads(body_of(self.call(route, **parameters)))

    def act(self, route: str, method: str = "POST", **parameters: Any) -> Any:
        """A request that the load function then carries out."""
        answer = self.ask(route, method=method, **parameters)
        self._announce(WAKE)
        return answer

    def load(self, feed: str, file: Path) -> None:
        self.services.bucket.put(key := f"{LANDING}{feed}/{file.name}", [file.read_bytes()])
        self._announce(key)

    def export(self, **parameters: Any) -> None:
        self.call("/exports", "POST", **parameters)
        self._announce("export-requests/", app.export)

    def sweep(self) -> None:
        tick = ("version", "account", "region", "detail", "detail-type", "source", "time", "id", "resources")
        self._invoke(app.sweep, dict.fromkeys(tick))

    def _announce(self, key: str, handler: Any = app.load) -> None:
        self._invoke(handler, {"Records": [{"s3": {"bucket": {"name": "bucket"}, "object": {"key": key}}}]})

    def _invoke(self, handler: Any, request: dict[str, Any], seconds: int = 900) -> Any:
        end = Deadline.after(seconds)
        os.environ.update(self._environment)
        return handler(request, SimpleNamespace(get_remaining_time_in_millis=lambda: 1000 * end.left))
