"""SFTP, with a password or a key, from a server whose host key is pinned."""

import asyncio
import posixpath
import stat
from collections.abc import Awaitable, Callable, Generator
from contextlib import suppress
from typing import TypeVar

import asyncssh

from chalicelib.core.config import Feed
from chalicelib.core.deadline import Deadline
from chalicelib.core.errors import BadConfig
from chalicelib.sources.pace import check_time
from chalicelib.sources.source import (
    CHUNK_BYTES,
    Hiccup,
    ReadSecret,
    Refusal,
    network_error,
    printable,
)
from chalicelib.sources.ssh import SshLogin
from chalicelib.sources.tree import Folder, ListedItem, TreeSource

_T = TypeVar("_T")
_MISSING = (asyncssh.SFTPNoSuchFile, asyncssh.SFTPNoSuchPath)
_BROKEN = (asyncssh.SFTPConnectionLost, asyncssh.SFTPNoConnection, asyncssh.SFTPBadMessage)


class SftpSource(TreeSource):
    """asyncssh runs on an event loop of this source's own, which turns only while a method waits."""

    def __init__(self, feed: Feed, read_secret: ReadSecret, end: Deadline) -> None:
        super().__init__(feed, 22)
        if not self.user:
            raise BadConfig("The url names no user.", "Write it as sftp://USER@HOST/FOLDER.")
        self._login = SshLogin(feed, read_secret, self.host, self.port, self.user)
        self._end = end
        self._runner: asyncio.Runner | None = None
        self._connection: asyncssh.SSHClientConnection | None = None
        self._client: asyncssh.SFTPClient | None = None

    def close(self) -> None:
        if self._connection and self._runner:
            self._connection.abort()
            self._runner.get_loop().run_until_complete(self._connection.wait_closed())
        if self._runner:
            self._runner.close()
        self._runner = self._connection = self._client = None

    def _roots(self, folder: str) -> list[str]:
        home = _text(self._do(lambda client: client.realpath(b".")))
        if not folder or f"{folder}/".startswith("/~/"):
            return [posixpath.join(home, folder[3:])]
        return [folder, posixpath.join(home, folder.lstrip("/"))]

    def _is_folder(self, path: str) -> bool:
        with suppress(Refusal):
            return bool((entry := self._entry(path)) and entry.is_folder)
        return False

    def _list(self, folder: str) -> Folder | None:
        names = self._do(lambda client: _unless_missing(client.readdir(_bytes(folder))))
        return None if names is None else Folder([_entry_of(_text(name.filename), name.attrs) for name in names])

    def _entry(self, path: str) -> ListedItem | None:
        facts = self._do(lambda client: _unless_missing(client.stat(_bytes(path))))
        return None if facts is None else _entry_of(posixpath.basename(path), facts)

    def _read(self, path: str, size: int | None) -> Generator[bytes, None, None]:
        file = self._do(lambda client: client.open(_bytes(path), "rb"))
        try:
            # asyncssh asks for the blocks of one chunk all at once, which hides the network's delay.
            # It waits for the whole chunk, so the timeout ends a trickle as well as a silence.
            while chunk := self._do(lambda _: file.read(CHUNK_BYTES)):
                assert isinstance(chunk, bytes)
                yield chunk
            self._do(lambda _: file.close())
        except BaseException:
            self.close()
            raise

    def _delete(self, path: str) -> None:
        self._do(lambda client: client.remove(_bytes(path)))

    def _rename(self, path: str, target: str) -> None:
        self._do(lambda client: client.rename(_bytes(path), _bytes(target)))

    def _make_folder(self, path: str) -> None:
        self._do(lambda client: client.mkdir(_bytes(path)))

    def _do(self, action: Callable[[asyncssh.SFTPClient], Awaitable[_T]]) -> _T:
        try:
            check_time(self._end)
            if self._client is None:
                self._client = self._wait(self._connect())
            return self._wait(action(self._client))
        except (OSError, asyncssh.Error) as error:
            if isinstance(error, asyncssh.SFTPError) and not isinstance(error, _BROKEN):
                raise Refusal(f'{self.server} answered "{printable(error.reason)[:200]}".') from None
            connecting = self._client is None
            self.close()
            if connecting and isinstance(error, asyncssh.ConnectionLost):
                hint = f"Check that this is its SFTP port. {self._login.legacy_hint or ''}".strip()
                raise Hiccup(f"{self.server} hung up before the login.", hint) from None
            raise network_error(self.server, error, connecting=connecting) from None

    def _wait(self, step: Awaitable[_T]) -> _T:
        self._runner = self._runner or asyncio.Runner(loop_factory=asyncio.new_event_loop)
        return self._runner.get_loop().run_until_complete(asyncio.wait_for(step, self.feed.timeout))

    async def _connect(self) -> asyncssh.SFTPClient:
        self._connection = await self._login.connect()
        try:
            return await self._connection.start_sftp_client()
        except asyncssh.ChannelOpenError:
            raise BadConfig(f"{self.server} takes the login, but offers this user no SFTP.") from None


async def _unless_missing(step: Awaitable[_T]) -> _T | None:
    try:
        return await step
    except _MISSING:
        return None


def _entry_of(name: str, facts: asyncssh.SFTPAttrs) -> ListedItem:
    mode = facts.permissions or 0
    if stat.S_ISLNK(mode):
        return ListedItem(name, rough="")
    return ListedItem(name, facts.size, float(facts.mtime) if facts.mtime else None, is_folder=stat.S_ISDIR(mode))


def _bytes(path: str) -> bytes:
    return path.encode(errors="surrogateescape")


def _text(path: bytes | str) -> str:
    return path.decode(errors="surrogateescape") if isinstance(path, bytes) else path
