"""ftplib, with what servers in the field need: implicit TLS, session reuse, EPSV, and names in any encoding."""

import ftplib
import re
import socket
import ssl
from collections.abc import Generator
from contextlib import suppress

from chalicelib.core.deadline import Deadline
from chalicelib.sources.pace import paced
from chalicelib.sources.source import CHUNK_BYTES

_PARTING_SECONDS = 2
_RECEIPT_SECONDS = 10
_REPLY_LINES = 5000
_CUT = re.compile(r"(?i)truncat|incomplete|too many")


class FtpClient(ftplib.FTP):
    """Commands and replies are UTF-8, with surrogates for other bytes, so every name can be sent back as it came."""

    sock: socket.socket

    def __init__(self, host: str, port: int, timeout: float, tls: ssl.SSLContext | None, end: Deadline) -> None:
        super().__init__(timeout=timeout)
        self.host, self.port = host, port
        self.features: set[str] = set()
        self._tls = tls
        self._extended = False
        self._socket = paced(socket.socket, timeout, end)
        self._reply_lines = 0
        self._closing_reply = ""

    def open(self, *, implicit: bool) -> None:
        connection = self._paced(socket.create_connection((self.host, self.port), self.timeout))
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        self.af = connection.family
        self._extended = self.af != socket.AF_INET
        self._use(connection)
        if implicit:
            self._encrypt()
        self.welcome = self.getresp()

    def start_tls(self) -> None:
        self.voidcmd("AUTH TLS")
        self._encrypt()

    def set_up_session(self) -> None:
        """After the login."""
        if self._tls:
            self.voidcmd("PBSZ 0")
            self.voidcmd("PROT P")
        with suppress(ftplib.error_perm):
            self.features = {line.split()[0] for line in self.sendcmd("FEAT").upper().split("\n") if line.split()}
        if "UTF8" in self.features:
            with suppress(ftplib.error_perm, ftplib.error_temp):
                self.sendcmd("OPTS UTF8 ON")
        self.voidcmd("TYPE I")

    def putline(self, line: str) -> None:
        if "\r" in line or "\n" in line:
            raise ftplib.error_perm("501 FTP cannot send a line break")
        self._reply_lines = 0
        self.sock.sendall(f"{line}\r\n".encode(errors="surrogateescape"))

    def getline(self) -> str:
        self._reply_lines += 1
        if self._reply_lines > _REPLY_LINES:
            raise ftplib.error_proto("a reply without end")
        return super().getline()

    def makepasv(self) -> tuple[str, int]:
        # ftplib ignores the address in the reply, so that no server can steer us to another host.
        if not self._extended:
            try:
                return super().makepasv()
            except ftplib.error_perm:
                self._extended = True
        return ftplib.parse229(self.sendcmd("EPSV"), self.sock.getpeername())

    def transfer(self, command: str, size: int | None = None) -> Generator[bytes, None, None]:
        """The data that `command` gives. The client is of no further use if this is left unfinished."""
        received, self._closing_reply = 0, ""
        with self._data_connection(command) as connection:
            while chunk := connection.recv(CHUNK_BYTES // 4):
                received += len(chunk)
                yield chunk
            if isinstance(connection, ssl.SSLSocket):
                # Some servers want the TLS goodbye, and others never return it.
                connection.setblocking(False)
                with suppress(OSError):
                    connection.unwrap()
        if received == size:
            self._await_receipt()
            return
        self._closing_reply = self.voidresp()
        if "failed to open" in self._closing_reply:
            raise ftplib.error_perm(self._closing_reply)  # vsftpd's "success" for a folder that it may not read

    def was_cut(self, lines: int) -> bool:
        """Whether the last transfer, a listing of so many lines, stopped at a limit. Only its closing reply tells."""
        # Pure-FTPd can be built to speak other languages. Its limit is then known by being a round number.
        is_round = lines > 0 and lines % 1000 == 0 and str(lines) in self._closing_reply
        if is_round and "Pure-FTPd" in (self.welcome or "") and "matches total" not in self._closing_reply:
            return True
        return _CUT.search(self._closing_reply) is not None

    def leave(self) -> None:
        with suppress(*ftplib.all_errors):
            self.sock.settimeout(_PARTING_SECONDS)
            self.putline("QUIT")
        self.close()

    def _await_receipt(self) -> None:
        """The control connection may have idled out during a long download, which is whole all the same."""
        try:
            self.sock.settimeout(min(self.timeout or _RECEIPT_SECONDS, _RECEIPT_SECONDS))
            self.voidresp()
            self.sock.settimeout(self.timeout)
        except (OSError, EOFError):
            self.close()
        except ftplib.error_temp as error:
            if not str(error).startswith("421"):
                raise
            self.close()

    def _data_connection(self, command: str) -> socket.socket:
        connection = self._paced(self.transfercmd(command))
        if self._tls and isinstance(self.sock, ssl.SSLSocket):
            # Servers demand the control connection's session as proof that the same client is calling.
            return self._tls.wrap_socket(connection, server_hostname=self.host, session=self.sock.session)
        return connection

    def _paced(self, connection: socket.socket) -> socket.socket:
        connection = self._socket(fileno=connection.detach())
        connection.settimeout(self.timeout)
        return connection

    def _encrypt(self) -> None:
        assert self._tls
        assert self.file
        self.file.close()
        self._use(self._tls.wrap_socket(self.sock, server_hostname=self.host))

    def _use(self, connection: socket.socket) -> None:
        self.sock = connection
        self.file = connection.makefile("r", encoding="utf-8", errors="surrogateescape")
