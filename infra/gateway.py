"""The settings of API Gateway that Chalice has no place for: throttling, and the form of its own errors."""

import json
import time
from contextlib import suppress

from chalicelib.aws.clients import aws_errors, client
from chalicelib.core.errors import Unavailable
from chalicelib.store.mongo.answers.pipelines import EXPORT_HINT

RATE, BURST = 50, 100
"""Requests a second, and at once. How many are being answered is bounded in concurrency.py."""

_TRIES = 6
_ERRORS = {
    # This is what the gateway says of a route or method that it does not know.
    "MISSING_AUTHENTICATION_TOKEN": (404, "not_found", "There is no such route.", "/openapi.json lists them."),
    "THROTTLED": (429, "too_many_requests", "There are too many requests.", "Wait a second, and try again."),
    "INTEGRATION_TIMEOUT": (504, "too_slow", "The answer took longer than one request may.", EXPORT_HINT),
    "DEFAULT_4XX": (None, "bad_request", "API Gateway refused the request.", "Percent-encode the query, or POST it."),
    "DEFAULT_5XX": (None, "unavailable", "feeddock did not answer.", "Try again."),
}


def configure(api: str, stage: str) -> None:
    gateway = client("apigateway")
    with aws_errors("the API"):
        for kind, (status, code, message, hint) in _ERRORS.items():
            body = json.dumps({"error": {"code": code, "message": message, "hint": hint}})
            gateway.put_gateway_response(
                restApiId=api,
                responseType=kind,
                responseParameters={"gatewayresponse.header.X-Request-Id": "context.requestId"},
                responseTemplates={"application/json": body},
                **({"statusCode": str(status)} if status else {}),
            )
        limits = {"rateLimit": RATE, "burstLimit": BURST}
        changes = [{"op": "replace", "path": f"/*/*/throttling/{key}", "value": str(n)} for key, n in limits.items()]
        # AWS allows an account one deployment every five seconds, and Chalice has just made one.
        for _ in range(_TRIES):
            with suppress(gateway.exceptions.TooManyRequestsException):
                gateway.create_deployment(restApiId=api, stageName=stage)
                break
            time.sleep(5)
        else:
            raise Unavailable("API Gateway is too busy to deploy the API.", "Deploy again.")
        gateway.update_stage(restApiId=api, stageName=stage, patchOperations=changes)
