"""Reading a secret on Lambda with one signed request, which spares a cold start the import of boto3.

It knows only the plain case. For anything else it gives None, and boto3 takes over with its retries and its errors.
"""

import base64
import hashlib
import hmac
import json
import os
import ssl
import threading
import time
from functools import cache
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from queue import SimpleQueue
from urllib.parse import urlsplit

from chalicelib.aws.clients import own_endpoint

_TIMEOUT_SECONDS = 2
_AHEAD_SECONDS = 10

_ahead: dict[str, tuple[float, "SimpleQueue[bytes | None]"]] = {}


def read_ahead(name: str) -> None:
    """Send the request now, so that its answer comes while the rest of the app is imported."""
    answer: SimpleQueue[bytes | None] = SimpleQueue()
    _ahead[name] = (time.monotonic() + _AHEAD_SECONDS, answer)

    def fetch() -> None:
        value = None
        try:
            value = _request(name)
        finally:
            answer.put(value)

    threading.Thread(target=fetch, daemon=True).start()


def read(name: str) -> bytes | None:
    until, answer = _ahead.pop(name, (0, None))
    # Lambda may start a function long before its first request, and the secret may have changed since.
    return answer.get() if answer and time.monotonic() < until else _request(name)


def _request(name: str) -> bytes | None:
    region = os.environ.get("AWS_REGION")
    if not (region and "AWS_ACCESS_KEY_ID" in os.environ and "AWS_SECRET_ACCESS_KEY" in os.environ):
        return None
    url = urlsplit(own_endpoint("SECRETS_MANAGER") or f"https://secretsmanager.{region}.amazonaws.com")
    body = json.dumps({"SecretId": name}).encode()
    connection = (
        HTTPConnection(url.netloc, timeout=_TIMEOUT_SECONDS)
        if url.scheme == "http"
        else HTTPSConnection(url.netloc, timeout=_TIMEOUT_SECONDS, context=_tls())
    )
    try:
        connection.request("POST", "/", body, _signed_headers(url.netloc, region, body))
        response = connection.getresponse()
        if response.status != 200:
            return None
        answer = json.load(response)
    except (OSError, HTTPException):
        return None
    finally:
        connection.close()
    return base64.b64decode(answer["SecretBinary"]) if "SecretBinary" in answer else answer["SecretString"].encode()


@cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context()


def _signed_headers(host: str, region: str, body: bytes) -> dict[str, str]:
    """AWS Signature Version 4. The headers are in the alphabetical order that it needs."""
    moment = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    token = os.environ.get("AWS_SESSION_TOKEN")
    headers = {
        "content-type": "application/x-amz-json-1.1",
        "host": host,
        "x-amz-date": moment,
        **({"x-amz-security-token": token} if token else {}),
        "x-amz-target": "secretsmanager.GetSecretValue",
    }
    names = ";".join(headers)
    lines = "".join(f"{name}:{value}\n" for name, value in headers.items())
    request = f"POST\n/\n\n{lines}\n{names}\n{hashlib.sha256(body).hexdigest()}"
    scope = f"{moment[:8]}/{region}/secretsmanager/aws4_request"
    statement = f"AWS4-HMAC-SHA256\n{moment}\n{scope}\n{hashlib.sha256(request.encode()).hexdigest()}"
    signature = f"AWS4{os.environ['AWS_SECRET_ACCESS_KEY']}".encode()
    for step in (*scope.split("/"), statement):
        signature = hmac.digest(signature, step.encode(), "sha256")
    terms = f"Credential={os.environ['AWS_ACCESS_KEY_ID']}/{scope}, SignedHeaders={names}, Signature={signature.hex()}"
    return {**headers, "Authorization": f"AWS4-HMAC-SHA256 {terms}"}
