"""Requests to one origin. Nothing is ever sent to another, so no link can lead the credentials away."""

import ssl
from base64 import b64encode
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from http.client import responses
from urllib.parse import unquote_to_bytes, urldefrag, urljoin, urlsplit

from urllib3 import BaseHTTPResponse, HTTPSConnectionPool, exceptions

from chalicelib.core.config import Feed
from chalicelib.core.errors import BadConfig, FeeddockError
from chalicelib.sources.pages import encoded, same_origin
from chalicelib.sources.source import (
    CHUNK_BYTES,
    Busy,
    ReadSecret,
    Refusal,
    SourceError,
    network_error,
    printable,
    read_password,
)
from chalicelib.sources.tls import Tls, tls_error

_MOST_REDIRECTS = 5
_PASSING = (408, 429, 500, 502, 503, 504)


class HttpsClient:
    def __init__(self, feed: Feed, read_secret: ReadSecret, tls: Tls, connections: int) -> None:
        url = urlsplit(feed.url or "")
        self.url = url._replace(netloc=url.netloc.rpartition("@")[2], path=url.path or "/", fragment="").geturl()
        """The feed's URL, without its user."""
        self._address = (url.hostname or "", url.port or 443)
        self.server = "{}:{}".format(*self._address)
        self._feed, self._tls, self._connections = feed, tls, connections
        self._pool: HTTPSConnectionPool | None = None
        self._reached = False
        self._headers = {"User-Agent": "feeddock", "Accept": "*/*", "Cache-Control": "no-cache"}
        if feed.password and not url.username:
            raise BadConfig("The feed has a password, but its url names no user.", "Write https://USER@HOST/FOLDER.")
        if url.username:
            login = unquote_to_bytes(url.username) + b":" + (read_password(read_secret, feed.password) or b"")
            self._headers["Authorization"] = f"Basic {b64encode(login).decode()}"

    def request(self, method: str, url: str, expected: tuple[int, ...] = ()) -> tuple[BaseHTTPResponse, str]:
        """A response, to be given to `body` or `discard`, and the URL that it came from."""
        for _ in range(_MOST_REDIRECTS + 1):
            response = self._send(method, url)
            if response.status == 200 or response.status in expected:
                return response, url
            self.discard(response)
            if not (location := response.get_redirect_location()):
                raise self._status_error(response.status)
            url = self._redirected(url, location)
        raise Refusal(f"{self.server} redirects in a circle.")

    def body(self, response: BaseHTTPResponse) -> Generator[bytes, None, None]:
        try:
            with self._errors():
                yield from response.stream(CHUNK_BYTES // 4)
        finally:
            self.discard(response)

    def discard(self, response: BaseHTTPResponse) -> None:
        """The connection is kept only if nothing is left to read on it."""
        if response.length_remaining == 0:
            response.drain_conn()
        elif response.connection:
            response.close()
        response.release_conn()

    def close(self) -> None:
        if self._pool:
            self._pool.close()
        self._pool = None

    def _send(self, method: str, url: str) -> BaseHTTPResponse:
        self._pool = self._pool or HTTPSConnectionPool(
            *self._address, timeout=self._feed.timeout, maxsize=self._connections, ssl_context=self._tls.context
        )
        parts = urlsplit(url)
        target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        with self._errors():
            response = self._pool.urlopen(
                method, target, headers=self._headers, retries=False, redirect=False, preload_content=False
            )
        self._reached = True
        return response

    def _redirected(self, url: str, location: str) -> str:
        try:
            target = encoded(urldefrag(urljoin(url, location)).url)
        except ValueError:
            raise Refusal(f"{self.server} redirects to a malformed address.") from None
        if not same_origin(target, url):
            parts = urlsplit(target)
            origin = printable(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}")[:100]
            raise Refusal(f"{self.server} redirects to another origin, {origin}, which is not followed.")
        return target

    def _status_error(self, status: int) -> FeeddockError:
        message = f"{self.server} answered {status} {responses.get(status, '')}".rstrip() + "."
        if status == 401 and "Authorization" in self._headers:
            return BadConfig(f"{self.server} refused the login (401).", "Check the user in the url and the password.")
        if status == 401:
            return BadConfig(f"{self.server} demands a login (401).", "Put the user in the url, and set password.")
        if status in (400, 403) and not self._feed.client_certificate:
            return Refusal(message, "It may demand a client certificate or a login.")
        return Busy(message) if status in _PASSING else Refusal(message)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (exceptions.HTTPError, OSError) as error:
            raise self._failure(error) from None

    def _failure(self, error: BaseException) -> FeeddockError:
        """urllib3's own text repeats the URL, so only the cause is used."""
        if isinstance(error, exceptions.DecodeError):
            return SourceError(f"{self.server} sent a body that cannot be unpacked.")
        causes = [error, *error.args, error.__cause__]
        cause = next((cause for cause in causes if isinstance(cause, OSError)), error)
        # A server that asks for the certificate after the handshake may refuse it at any request.
        if isinstance(cause, ssl.SSLError) and (not self._reached or "ALERT" in str(getattr(cause, "reason", ""))):
            failure = tls_error(self.server, cause, self._feed)
        else:
            failure = network_error(self.server, cause, connecting=not self._reached)
        if not self._reached and isinstance(cause, ssl.SSLEOFError | ConnectionResetError | BrokenPipeError):
            # In TLS 1.3 a server refuses a client after the handshake, and its alert can be lost as it hangs up.
            failure.hint = "It may demand a client certificate, or have refused the one that it was shown."
        return failure
