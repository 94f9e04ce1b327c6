"""Partners' servers, real and on loopback. Each function is a context manager that gives a Partner:

with ftp_partner(tmp_path / "acme") as acme:
    acme.put("titles.csv", "ID\\n1\\n")
    dock.configure(acme.feed("acme", files="*.csv"))
"""

import asyncio
import json
import os
import shutil
import socket
import socketserver
import ssl
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from pyftpdlib.handlers import FTPHandler

from chalicelib.local.demo.certificates import issue
from chalicelib.local.demo.ftp_server import serve_ftp
from chalicelib.local.demo.https_server import RegisterSite, serve_https

USER = "acme"
PASSWORD = "c0rrect hörse"
VSFTPD = Path("/usr/sbin/vsftpd")
PURE_FTPD = shutil.which("pure-ftpd", path=f"{os.environ['PATH']}:/usr/sbin")
DAY = 86400


@dataclass
class Partner:
    home: Path
    settings: dict = field(default_factory=dict)
    """What a feed needs in order to reach it."""
    log: list = field(default_factory=list)
    """The verb and argument of each request, on FTP and HTTPS."""

    def __post_init__(self):
        self.root.mkdir(parents=True, exist_ok=True)

    @property
    def root(self):
        """The folder that the feed's URL leads to."""
        return self.home / "outbox"

    @property
    def url(self):
        return self.settings["url"]

    def put(self, name, content, age=None):
        """Drop a file, last changed `age` seconds ago."""
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        if age is not None:
            os.utime(path, (time.time() - age,) * 2)
        return path

    def secret(self, name, content):
        """A reference to a file with this content."""
        path = self.home / f".{name}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return f"file:{path}"

    def feed(self, name="acme", **settings):
        """A section of the feeds file, with `settle` off. A setting of None is left out."""
        table = {**self.settings, "settle": "0s", **settings}
        lines = [f"{key} = {json.dumps(v, ensure_ascii=False)}" for key, v in table.items() if v is not None]
        return "\n".join([f"[feeds.{name}]", *lines, ""])

    def downloads(self):
        return [path for verb, path in self.log if verb in ("RETR", "GET") and "." in path[-5:] and "?" not in path]


@cache
def authority():
    return issue("Test CA")


@contextmanager
def ftp_partner(home, scheme="ftp", *, without=(), hooks=object, certificate=None, rights="elrdfm"):
    """pyftpdlib, lacking the commands in `without`. `hooks` is a class that overrides its handler's methods."""
    partner = Partner(home)
    base = FTPHandler if scheme == "ftp" else _tls_handler(partner, scheme, certificate)

    class Handler(*([] if hooks is object else [hooks]), base):
        proto_cmds = {verb: about for verb, about in base.proto_cmds.items() if verb not in without}  # noqa: RUF012
        unicode_errors = "surrogateescape"

        def pre_process_command(self, line, verb, argument):
            partner.log.append((verb, argument))
            super().pre_process_command(line, verb, argument)

    with serve_ftp({USER: (PASSWORD, home)}, Handler, rights) as port:
        partner.settings["url"] = f"{scheme}://{USER}@127.0.0.1:{port}/outbox"
        partner.settings["password"] = partner.secret("password", f"{PASSWORD}\n")
        yield partner


def _tls_handler(partner, scheme, certificate):
    from pyftpdlib.handlers import TLS_FTPHandler

    class Explicit(TLS_FTPHandler):
        certfile = _server_certificate(partner, certificate)
        ssl_context = None
        tls_control_required = tls_data_required = True

    class Implicit(Explicit):
        def handle(self):
            self.secure_connection(self.ssl_context)

        def handle_ssl_established(self):
            super().handle()

    return Implicit if scheme == "ftps+implicit" else Explicit


def _server_certificate(partner, certificate=None):
    partner.settings["ca_bundle"] = partner.secret("ca.pem", authority().certificate_pem())
    return partner.secret("server.pem", (certificate or issue("server", authority())).pem()).removeprefix("file:")


@contextmanager
def vsftpd_partner(home, scheme="ftps", **options):
    """vsftpd, which has no MLSD and demands TLS session reuse."""
    partner, port = Partner(home), free_port()
    settings = {
        **dict.fromkeys(["listen", "run_as_launching_user", "anonymous_enable", "no_anon_password"], "YES"),
        **dict.fromkeys(["write_enable", "anon_mkdir_write_enable", "anon_other_write_enable"], "YES"),
        **dict.fromkeys(["seccomp_sandbox", "background", "anon_world_readable_only"], "NO"),
        "listen_address": "127.0.0.1",
        "listen_port": port,
        "anon_root": home,
    }
    if scheme != "ftp":
        switches = ["ssl_enable", "allow_anon_ssl", "force_anon_data_ssl", "force_anon_logins_ssl", "require_ssl_reuse"]
        settings |= dict.fromkeys(switches, "YES")
        settings |= {"rsa_cert_file": _server_certificate(partner), "ssl_ciphers": "HIGH"}
        settings["implicit_ssl"] = "YES" if scheme == "ftps+implicit" else "NO"
    conf = partner.secret("conf", "".join(f"{key}={value}\n" for key, value in (settings | options).items()))
    partner.settings["url"] = f"{scheme}://127.0.0.1:{port}/outbox"
    with _running([VSFTPD, conf.removeprefix("file:")], port):
        yield partner


@contextmanager
def pure_ftpd_partner(limit):
    """Pure-FTPd, which cuts each listing at `limit` names. It must start as root, and then serves as nobody."""
    with tempfile.TemporaryDirectory() as folder:
        partner, port = Partner(Path(folder, "home")), free_port()
        for path in (folder, partner.home, partner.root):
            os.chown(path, 65534, 65534)

        class Login(socketserver.StreamRequestHandler):
            def handle(self):
                while self.rfile.readline() not in (b"end\n", b""):
                    pass
                self.wfile.write(f"auth_ok:1\nuid:65534\ngid:65534\ndir:{partner.home}\nend\n".encode())

        options = [
            "-S",
            f"127.0.0.1,{port}",
            "-L",
            f"{limit}:5",
            "-l",
            f"extauth:{folder}/login",
            "-g",
            f"{folder}/pid",
        ]
        partner.settings["url"] = f"ftp://{USER}@127.0.0.1:{port}/outbox"
        partner.settings["password"] = partner.secret("password", "any")
        with socketserver.UnixStreamServer(f"{folder}/login", Login) as logins:
            threading.Thread(target=logins.serve_forever, args=(0.02,), daemon=True).start()
            try:
                with _running([PURE_FTPD, "-AEH", "-f", "none", *options], port):
                    yield partner
            finally:
                logins.shutdown()


@contextmanager
def _running(command, port):
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True) as server:
        try:
            while not _listens(port):
                assert server.poll() is None, f"{command[0]} did not start"
                time.sleep(0.01)
            yield
        finally:
            server.terminate()


@contextmanager
def sftp_partner(home, *, host_keys=None, client_key=None, prompts=None, hooks=object, **algorithms):
    """asyncssh's server. It takes `client_key`, or the password: with `prompts`, only as the answer to them.

    `hooks` is a class that overrides the methods of its SFTP server.
    """
    import asyncssh

    partner = Partner(home)
    host_keys = host_keys or [asyncssh.generate_private_key("ssh-ed25519")]

    class Server(asyncssh.SSHServer):
        def password_auth_supported(self):
            return prompts is None

        def kbdint_auth_supported(self):
            return NotImplemented if prompts is None else True

        def get_kbdint_challenge(self, username, lang, submethods):
            return "", "", "", prompts

        def validate_kbdint_response(self, username, responses):
            partner.log.append(("PASS", username))
            return list(responses) == [PASSWORD]

        def public_key_auth_supported(self):
            return True

        def validate_password(self, username, password):
            partner.log.append(("PASS", username))
            return (username, password) == (USER, PASSWORD)

        def validate_public_key(self, username, key):
            return client_key is not None and key.public_data == client_key.public_data

    class Files(*([] if hooks is object else [hooks]), asyncssh.SFTPServer):
        def __init__(self, channel):
            super().__init__(channel, chroot=bytes(home))

    async def listen():
        return await asyncssh.listen(
            "127.0.0.1",
            0,
            server_factory=Server,
            server_host_keys=host_keys,
            sftp_factory=Files,
            config=None,
            **algorithms,
        )

    with _event_loop() as loop:
        server = asyncio.run_coroutine_threadsafe(listen(), loop).result()
        partner.settings["url"] = f"sftp://{USER}@127.0.0.1:{server.get_port()}/outbox"
        partner.settings["password"] = partner.secret("password", f"{PASSWORD}\r\n")
        partner.settings["host_key"] = host_keys[0].get_fingerprint()
        try:
            yield partner
        finally:
            loop.call_soon_threadsafe(server.close)


@contextmanager
def _event_loop():
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        loop = runner.get_loop()
        thread = threading.Thread(target=loop.run_forever, daemon=True)
        thread.start()
        try:
            yield loop
        finally:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()


@contextmanager
def https_partner(home, *, site=RegisterSite, certificate=None, demand_certificate=False, ask_late=False):
    """An index page at the feed's URL, and the register's style of page at `/?dir=outbox`.

    With `ask_late`, the client certificate is asked for after each request, as Apache does for one folder.
    """
    partner = Partner(home)

    class Site(site):
        def parse_request(self):
            parsed = super().parse_request()
            partner.log.append((self.command, self.path))
            if ask_late and parsed and not _shows_certificate(self.connection):
                self.send_error(403)
                return False
            return parsed

    identity = certificate or issue("server", authority())
    with serve_https(home, identity, authority() if demand_certificate else None, Site, ask_late) as port:
        partner.settings["url"] = f"https://127.0.0.1:{port}/outbox/"
        partner.settings["ca_bundle"] = partner.secret("ca.pem", authority().certificate_pem())
        if demand_certificate:
            partner.settings["client_certificate"] = partner.secret("p12", issue(USER, authority()).p12(PASSWORD))
            partner.settings["client_certificate_password"] = partner.secret("password", PASSWORD)
        yield partner


def _shows_certificate(connection):
    if not connection.getpeercert():
        try:
            connection.verify_client_post_handshake()
        except ssl.SSLError:
            return False
        connection.do_handshake()
        connection.settimeout(0.02)
        while not _certificate_of(connection):
            with suppress(TimeoutError):
                if not connection.recv(1):
                    return False
        connection.settimeout(None)
    return True


def _certificate_of(connection):
    with suppress(ValueError):
        return connection.getpeercert()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
