"""A real HTTPS site on loopback that publishes a folder as a company register does."""

import ssl
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from html import escape
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import parse_qs, quote, urlsplit

from chalicelib.local.demo.certificates import Credential


class RegisterSite(SimpleHTTPRequestHandler):
    """`/?dir=FOLDER` lists a folder in the register's style, and `/FOLDER/` as a plain index."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def send_head(self) -> BytesIO | BinaryIO | None:
        name = parse_qs(urlsplit(self.path).query).get("dir", [None])[0]
        if name is None:
            return super().send_head()
        folder = Path(self.translate_path(quote(name)))
        if not folder.is_dir():
            self.send_error(404)
            return None
        items = (
            f'<li data-name="{escape(file.name)}" data-href="{quote(f"{name}/{file.name}")}">{escape(file.name)}</li>'
            for file in sorted(folder.iterdir())
        )
        return self.send_page(f'<title>{escape(name)}</title><ul id="directory-listing">{"".join(items)}</ul>')

    def send_page(self, html: str) -> BytesIO:
        content = html.encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        return BytesIO(content)

    def log_message(self, format: str, *args: Any) -> None:
        pass


@contextmanager
def serve_https(
    root: Path,
    identity: Credential,
    clients_of: Credential | None = None,
    site: type[RegisterSite] = RegisterSite,
    ask_late: bool = False,
) -> Iterator[int]:
    """Gives the port. With `clients_of`, it demands a client certificate from that authority.

    That is in the handshake, unless `ask_late` leaves it to the site.
    """
    context = _context(identity, clients_of)
    context.post_handshake_auth = ask_late

    class Server(ThreadingHTTPServer):
        request_queue_size = 64

        def finish_request(self, request: Any, client_address: Any) -> None:
            with suppress(OSError), context.wrap_socket(request, server_side=True) as connection:
                super().finish_request(connection, client_address)

    with Server(("127.0.0.1", 0), partial(site, directory=str(root))) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def _context(identity: Credential, clients_of: Credential | None) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with tempfile.NamedTemporaryFile(buffering=0) as file:
        file.write(identity.pem())
        context.load_cert_chain(file.name)
    if clients_of:
        context.verify_mode = ssl.CERT_REQUIRED
        context.load_verify_locations(cadata=clients_of.certificate_pem().decode())
    return context
