"""A program that takes webhooks, and checks each with the Standard Webhooks library."""

import base64
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook

SECRET = "whsec_" + base64.b64encode(bytes(range(200, 232))).decode()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        event = Webhook(SECRET).verify(self.rfile.read(int(self.headers["Content-Length"])), dict(self.headers))
        server.tries.append((self.path, self.headers["webhook-id"]))
        server.before_answer(event)
        if server.status == 204:
            server.events.append(event)
        self.send_response(server.status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def receiving(certificate=None):
    """It answers with its `status`, and has the `events` that it accepted and all `tries`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.status, server.events, server.tries, server.before_answer = 204, [], [], lambda event: None
        server.url = f"http{'s' * bool(certificate)}://127.0.0.1:{server.server_port}/hook?token=hush"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def section(server, name="apps", more=""):
    return f'[webhooks.{name}]\nurl = "{server.url}"\nsecret = "env:APPS_SECRET"\n{more}\n'
