"""API Gateway and Lambda on loopback: HTTP requests become events, under the same limits."""

import base64
import json
import os
import re
import shutil
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import parse_qs, urlsplit

from chalicelib.core.errors import FeeddockError
from chalicelib.core.limits import FILE_BYTES, MB, oversized

PAYLOAD_BYTES = 6 * MB
TIMEOUT_SECONDS = 29
URL_BYTES = 10_240  # of a regional API

# As a stage's bucket does, it lets any page use a link: an origin gains nothing without one.
_BUCKET_CORS = {
    "Access-Control-Allow-Origin": "*",
    "Access-Control-Allow-Methods": "GET, PUT",
    "Access-Control-Allow-Headers": "*, Authorization",
}


class App(Protocol):
    @property
    def routes(self) -> Mapping[str, Mapping[str, Any]]: ...

    def __call__(self, event: Any, context: Any) -> dict[str, Any]: ...


class Links(Protocol):
    """A bucket whose links this server honours, as S3 does its own."""

    link_path: str

    def download(self, parameters: dict[str, str]) -> tuple[Path, dict[str, str]]: ...

    def upload(self, parameters: dict[str, str], chunks: Iterator[bytes]) -> None: ...


class Gateway(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, app: App, port: int = 0, links: Links | None = None, stage: str = "") -> None:
        """With a `stage`, every route is under that prefix, as it is on AWS."""
        super().__init__(("127.0.0.1", port), _Handler)
        self.app, self.links, self.stage = app, links, stage
        self.prefix = f"/{stage}" if stage else ""
        self.patterns = {
            path: re.compile(re.sub(r"\\{(\w+)\\}", r"(?P<\1>[^/]+)", re.escape(path))) for path in app.routes
        }

    @property
    def origin(self) -> str:
        return f"http://127.0.0.1:{self.server_address[1]}"

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError | TimeoutError):
            super().handle_error(request, client_address)


class _Context:
    def __init__(self) -> None:
        self._end = time.monotonic() + TIMEOUT_SECONDS

    def get_remaining_time_in_millis(self) -> int:
        return int((self._end - time.monotonic()) * 1000)


class _Handler(BaseHTTPRequestHandler):
    server: Gateway
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True  # or each kept-alive request stalls for 40 ms
    timeout = 120

    def _serve(self) -> None:
        # http.server reads the request line as Latin-1, but curl sends other scripts as raw UTF-8.
        url = urlsplit(self.path.encode("latin-1").decode(errors="replace"))
        query = parse_qs(url.query.replace(";", "&"), keep_blank_values=True)
        length = self.headers.get("Content-Length", "0")
        links = self.server.links
        if "close" in self.headers.get("Connection", "").lower():
            self.close_connection = True
        if "Transfer-Encoding" in self.headers or not length.isdecimal():
            self._refuse(411, "length_required", "Send the body with a Content-Length.")
        elif links and url.path == links.link_path:
            self._transfer(links, {name: values[0] for name, values in query.items()}, int(length))
        elif len(self.path) > URL_BYTES:
            self._refuse(414, "too_large", "An address may have 10 KB.", "POST the parameters as a JSON object.")
        elif re.search("[|{}]", self.path):
            self._refuse(400, "bad_request", "An address cannot hold a raw |, { or }.", "Write %7C, %7B and %7D.")
        elif int(length) > PAYLOAD_BYTES:
            self._refuse(413, "too_large", "A request may have 6 MB.")
        else:
            self._invoke(url.path, query, self.rfile.read(int(length)))

    do_GET = do_POST = do_PUT = do_DELETE = do_PATCH = do_HEAD = do_OPTIONS = _serve

    def _invoke(self, path: str, query: dict[str, list[str]], body: bytes) -> None:
        server = self.server
        inner = (path.removeprefix(server.prefix).rstrip("/") or "/") if path.startswith(server.prefix) else ""
        found = [(route, match) for route, pattern in server.patterns.items() if (match := pattern.fullmatch(inner))]
        if not found:
            return self._refuse(404, "not_found", "There is no such route. /openapi.json lists them.")
        route, match = found[0]
        if self.command not in server.app.routes[route]:
            return self._refuse(405, "method_not_allowed", f"This route takes {', '.join(server.app.routes[route])}.")
        context = {"httpMethod": self.command, "resourcePath": route, "path": path, "stage": server.stage}
        event = {
            "path": inner,
            "requestContext": {**context, "requestId": os.urandom(16).hex()},
            "headers": {"X-Forwarded-Proto": "http", **dict(self.headers.items())},
            "pathParameters": match.groupdict(),
            "multiValueQueryStringParameters": query or None,
            "stageVariables": None,
            "body": base64.b64encode(body).decode() if body else None,
            "isBase64Encoded": True,
        }
        reply = server.app(event, _Context())
        if len(reply["body"]) > PAYLOAD_BYTES // 12 and len(json.dumps(reply)) > PAYLOAD_BYTES:
            return self._refuse(502, "too_large", "The answer is larger than Lambda's 6 MB.")
        content = base64.b64decode(reply["body"]) if reply.get("isBase64Encoded") else reply["body"].encode()
        self._begin(reply["statusCode"], reply["headers"], len(content))
        self.wfile.write(content)

    def _transfer(self, links: Links, parameters: dict[str, str], length: int) -> None:
        try:
            if self.command == "OPTIONS":
                self._begin(200, _BUCKET_CORS, 0)
            elif self.command != "PUT":
                path, headers = links.download(parameters)
                headers |= {**_BUCKET_CORS, "X-Content-Type-Options": "nosniff"}
                with path.open("rb") as file:
                    self._begin(200, headers, os.fstat(file.fileno()).st_size)
                    if self.command != "HEAD":
                        shutil.copyfileobj(file, self.wfile, MB)
            elif length > FILE_BYTES:
                self._refuse(413, "too_large", str(oversized("The file")))
            else:
                links.upload(parameters, _exactly(self.rfile.read, length))
                self._begin(200, _BUCKET_CORS, 0)
        except FeeddockError as error:
            self._refuse(error.status, error.code, error.message, error.hint)

    def _refuse(self, status: int, code: str, message: str, hint: str | None = None) -> None:
        content = json.dumps({"error": {"code": code, "message": message, "hint": hint}}).encode()
        # The request's body may be unread, so the connection cannot carry another.
        self.close_connection = True
        headers = {"Content-Type": "application/json", "X-Request-Id": os.urandom(16).hex()}
        self._begin(status, headers, len(content))
        if self.command != "HEAD":
            self.wfile.write(content)

    def _begin(self, status: int, headers: dict[str, str], length: int) -> None:
        self.send_response(status)
        for name, value in {**headers, "Content-Length": str(length)}.items():
            self.send_header(name, value)
        if self.close_connection:
            self.send_header("Connection", "close")
        self.end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        """Addresses hold queries and signed links, so they are not logged."""


def _exactly(read: Callable[[int], bytes], length: int) -> Iterator[bytes]:
    while length:
        chunk = read(min(length, MB))
        if not chunk:
            raise ConnectionError("The upload ended early")
        length -= len(chunk)
        yield chunk
