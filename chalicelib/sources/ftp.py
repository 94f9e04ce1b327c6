"""FTP, and FTPS both explicit and implicit."""

import ftplib
import posixpath
import re
import ssl
import time
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime

from chalicelib.core.config import Feed
from chalicelib.core.deadline import Deadline
from chalicelib.core.errors import BadConfig, FeeddockError
from chalicelib.sources.ftp_client import FtpClient
from chalicelib.sources.ftp_listing import meet, parse_facts, parse_list, parse_time, whole_number
from chalicelib.sources.source import Hiccup, ReadSecret, Refusal, SourceError, network_error, printable, read_password
from chalicelib.sources.tls import Tls, tls_error
from chalicelib.sources.tree import Folder, ListedItem, TreeSource

_IDLE_SECONDS = 30
_LISTING_BYTES = 64 * 1024 * 1024
_UNKNOWN_COMMAND = ("500", "502", "504")
# By name, time and size, each way. The newest files are the likeliest to be new.
_ORDERS = (("LIST", "LIST -r"), ("LIST -t", "LIST -tr"), ("LIST -S", "LIST -Sr"))
_NO_FILES = re.compile(r"[45]50 .*(no files|not found|no such file|empty)", re.IGNORECASE)


class FtpSource(TreeSource):
    def __init__(self, feed: Feed, read_secret: ReadSecret, end: Deadline) -> None:
        self._scheme = (feed.url or "").partition(":")[0].lower()
        super().__init__(feed, 990 if self._scheme == "ftps+implicit" else 21)
        self._password = (read_password(read_secret, feed.password) or b"").decode(errors="surrogateescape")
        self._tls = None if self._scheme == "ftp" else Tls(feed, read_secret, end)
        self.certificate_expires = self._tls.certificate_expires if self._tls else None
        self._client: FtpClient | None = None
        self._end = end
        self._used = 0.0
        self._lacks: set[str] = set()
        """Commands that the server turned out not to know."""

    def close(self) -> None:
        if self._client and self._client.sock:
            self._client.leave()
        self._client = None

    def _roots(self, folder: str) -> list[str]:
        with self._session() as client:
            home = client.pwd() or "/"
        return [posixpath.join(home, folder.removeprefix("/")), folder or home]

    def _is_folder(self, path: str) -> bool:
        try:
            self._ask(f"CWD {path}")
        except Refusal:
            return False
        return True

    def _list(self, folder: str) -> Folder | None:
        # Listing from inside tells a missing folder from an empty one, and no name is taken for a wildcard.
        if not self._is_folder(folder):
            return None
        listed = self._ask_listing("MLSD", folder) or self._ask_listing("LIST", folder)
        if (listed := listed or self._ask_listing("NLST", folder)) is None:
            raise SourceError(f"{self.server} lists its files in no known way.")
        return self._past_the_cut(folder, listed) if listed.cut else listed

    def _past_the_cut(self, folder: str, first: Folder) -> Folder:
        """List the folder from both ends of each order, until two listings meet. Failing that, ask for bare names.

        Wildcards are no help: Pure-FTPd refuses them in a folder that is over its limit.
        """
        entries = {entry.name: entry for entry in first.entries}

        def gather(command: str) -> Folder:
            with suppress(Refusal):
                self._ask(f"CWD {folder}")  # looking for subfolders among bare names leaves it
                if (listed := self._ask_listing(command, folder)) and listed.entries:
                    for entry in listed.entries:
                        entries.setdefault(entry.name, entry)
                    return listed
            return Folder([], cut=True)

        whole = any(meet(gather(one_way), gather(other_way)) for one_way, other_way in _ORDERS)
        if not whole:
            names = gather("NLST")
            whole = not names.cut and len(names.entries) >= len(first.entries)
        return Folder(list(entries.values()), cut=not whole)

    def _ask_listing(self, command: str, folder: str) -> Folder | None:
        """Of the current folder. None if the server does not know the command, or answers in an unknown style."""
        if (answer := self._lines(command)) is None:
            return None
        lines, cut = answer
        entries: list[ListedItem] | None
        if command == "MLSD":
            entries = [entry for line in lines if (entry := parse_facts(line))]
        elif command == "NLST":
            entries = [self._named_entry(folder, posixpath.basename(line)) for line in lines]
        else:
            entries = parse_list(lines, datetime.now(UTC))
        return None if entries is None else Folder(entries, cut)

    def _named_entry(self, folder: str, name: str) -> ListedItem:
        is_folder = self.feed.recursive and self._is_folder(posixpath.join(folder, name))
        return ListedItem(name, rough="", is_folder=is_folder)

    def _entry(self, path: str) -> ListedItem | None:
        """By the same means as the listing where that is exact, because servers' other answers can differ from it."""
        folder, name = posixpath.split(path)
        try:
            if (entry := self._facts(path)) and entry.rough is None:
                return entry
            if "MLSD" in self._lacks or "MLST" not in self._lacks:
                size, modified = self._optional("SIZE", path), self._optional("MDTM", path)
                if size and modified:
                    return ListedItem(name, whole_number(size[4:].strip()), parse_time(modified[4:].strip()))
        except Refusal:
            pass  # gone, a folder, or closed to us: only the listing tells which
        listed = self._list(folder) or Folder([])
        entry = next((entry for entry in listed.entries if entry.name == name), None)
        if entry is None and listed.cut:
            raise Refusal(f"{self.server} neither describes the file nor lists its whole folder.")
        if entry is None or (entry.size is None and self._is_folder(path)):
            return None
        return replace(entry, rough=None)

    def _facts(self, path: str) -> ListedItem | None:
        lines = [] if "MLSD" in self._lacks else (self._optional("MLST", path) or "").split("\n")
        return parse_facts(lines[1].lstrip()) if len(lines) > 2 else None

    def _identity(self, folder: str) -> str | None:
        with suppress(Refusal):
            return entry.identity if (entry := self._facts(folder)) else None
        return None

    def _read(self, path: str, size: int | None) -> Generator[bytes, None, None]:
        with self._session() as client:
            yield from client.transfer(f"RETR {path}", size)

    def _delete(self, path: str) -> None:
        self._ask(f"DELE {path}")

    def _rename(self, path: str, target: str) -> None:
        with self._session() as client:
            client.rename(path, target)

    def _make_folder(self, path: str) -> None:
        self._ask(f"MKD {path}")

    def _ask(self, command: str) -> str:
        with self._session() as client:
            return client.voidcmd(command)

    def _optional(self, verb: str, path: str) -> str | None:
        """The reply, or None from a server that does not know the command."""
        if verb not in self._lacks:
            with self._session() as client, self._noting_lack(verb):
                return client.voidcmd(f"{verb} {path}")
        return None

    def _lines(self, verb: str) -> tuple[list[str], bool] | None:
        """The current folder's listing and whether it was cut; None if the server does not know the command."""
        if verb in self._lacks:
            return None
        with self._session() as client, self._noting_lack(verb):
            content = bytearray()
            try:
                with closing(client.transfer(verb)) as chunks:
                    for chunk in chunks:
                        content += chunk
                        if len(content) > _LISTING_BYTES:
                            raise SourceError(f"A folder's listing on {self.server} is over 64 MB.")
            except ftplib.Error as error:
                if content or not _NO_FILES.match(str(error)):
                    raise
            lines = [line for line in re.split(r"\r?\n", content.decode(errors="surrogateescape")) if line]
            return lines, client.was_cut(len(lines))
        return None

    @contextmanager
    def _noting_lack(self, verb: str) -> Iterator[None]:
        try:
            yield
        except ftplib.error_perm as error:
            announced = self._client is not None and "MLST" in self._client.features
            if not str(error).startswith(_UNKNOWN_COMMAND) and (verb != "MLSD" or announced):
                raise
            self._lacks.add(verb)

    @contextmanager
    def _session(self) -> Iterator[FtpClient]:
        # A firewall drops an idle connection without a word, and finding that out would take the whole timeout.
        if not self._client or not self._client.sock or time.monotonic() - self._used > _IDLE_SECONDS:
            self.close()
            self._client = self._connect()
        try:
            yield self._client
        except ftplib.error_perm as error:
            raise Refusal(f"{self.server} answered {self._quoted(error)}.") from None
        except ftplib.all_errors as error:
            self.close()
            raise self._failure(error, connecting=False) from None
        except BaseException:
            self.close()
            raise
        finally:
            self._used = time.monotonic()

    def _connect(self) -> FtpClient:
        client = FtpClient(self.host, self.port, self.feed.timeout, self._tls.context if self._tls else None, self._end)
        try:
            client.open(implicit=self._scheme == "ftps+implicit")
            if self._scheme == "ftps":
                self._start_tls(client)
            self._log_in(client)
            client.set_up_session()
        except BaseException as error:
            client.close()
            if isinstance(error, ftplib.all_errors):
                raise self._failure(error, connecting=True) from None
            raise
        return client

    def _start_tls(self, client: FtpClient) -> None:
        try:
            client.start_tls()
        except ftplib.error_perm:
            hint = "Ask the partner to turn TLS on. With ftp:// the password and the files travel unencrypted."
            raise BadConfig(f"{self.server} does not offer TLS.", hint) from None

    def _log_in(self, client: FtpClient) -> None:
        try:
            client.login(self.user, self._password)
        except ftplib.error_perm as error:
            if not self._tls and re.search(r"(?i)ssl|tls|encrypt", str(error)):
                raise BadConfig(f"{self.server} demands TLS.", "Start the feed's url with ftps://.") from None
            if re.search(r"(?i)maximum|too many", str(error)):
                raise Hiccup(f"{self.server} has too many connections.") from None
            hint = "Check the user in the url and the password." if self._password else 'Set password = "env:NAME".'
            raise BadConfig(f'{self.server} refused the login of "{self.user or "anonymous"}".', hint) from None

    def _failure(self, error: BaseException, *, connecting: bool) -> FeeddockError:
        if isinstance(error, ftplib.error_proto):
            return SourceError(f"{self.server} does not speak FTP.", "Check the url's scheme and port.")
        if isinstance(error, ftplib.Error):
            kind = Hiccup if isinstance(error, ftplib.error_temp) else SourceError
            return kind(f"{self.server} answered {self._quoted(error)}.")
        if isinstance(error, ssl.SSLError) and connecting:
            return tls_error(self.server, error, self.feed)
        if isinstance(error, ConnectionRefusedError) and not connecting:
            return Hiccup(f"{self.server} refused the data connection.", "Its passive ports must be open.")
        return network_error(self.server, error, connecting=connecting)

    def _quoted(self, reply: BaseException) -> str:
        text = str(reply).replace(self._password, "***") if self._password else str(reply)
        return f'"{printable(" ".join(text.split()))[:200]}"'
