"""Logging in over SSH. Only the feed's settings count: no agent, no ~/.ssh, no key trusted on first use."""

import os
import re

import asyncssh
from asyncssh.public_key import get_default_public_key_algs

from chalicelib.core.config import Feed
from chalicelib.core.errors import BadConfig
from chalicelib.sources.source import ReadSecret, SourceError, printable, read_password

_FINGERPRINT = re.compile(r"SHA256:[A-Za-z0-9+/]{43}")
_PUBLIC_KEY = re.compile(r"(?:ssh|ecdsa)-\S+ +AAAA\S+")

# asyncssh asks for the local user's name, though it is given the remote one. In a container there may be none.
os.environ.setdefault("LOGNAME", "feeddock")


class SshLogin:
    def __init__(self, feed: Feed, read_secret: ReadSecret, host: str, port: int, user: str) -> None:
        self._host, self._port, self._user = host, port, user
        self._server = f"{host}:{port}"
        self._pins = {_fingerprint(pin) for pin in feed.host_key}
        password = read_password(read_secret, feed.password)
        self._password = None if password is None else password.decode(errors="replace")
        self._key = _private_key(feed, read_secret)

    async def connect(self) -> asyncssh.SSHClientConnection:
        """A server has several host keys and shows one, so each kind is asked for until one is the pinned one."""
        strangers: list[asyncssh.SSHKey] = []
        kinds = [kind.decode() for kind in get_default_public_key_algs()]
        while True:
            shown = len(strangers)
            try:
                return await self._connect(kinds, strangers)
            except asyncssh.PermissionDenied:
                raise self._refused() from None
            except (asyncssh.HostKeyNotVerifiable, asyncssh.KeyExchangeFailed, asyncssh.ConnectionLost) as error:
                if not strangers and isinstance(error, asyncssh.ConnectionLost):
                    raise
                if not strangers:
                    reason = printable(error.reason)[:300]
                    raise SourceError(f"The SSH handshake with {self._server} failed: {reason}.") from None
                kinds = [kind for kind in kinds if kind.encode() not in strangers[-1].sig_algorithms]
                if not self._pins or not kinds or len(strangers) == shown:
                    raise self._distrust(strangers[0]) from None

    async def _connect(self, kinds: list[str], strangers: list[asyncssh.SSHKey]) -> asyncssh.SSHClientConnection:
        pins = self._pins

        class Client(asyncssh.SSHClient):
            def validate_host_public_key(self, host: str, addr: str, port: int, key: asyncssh.SSHKey) -> bool:
                if key.get_fingerprint() not in pins:
                    strangers.append(key)
                return key.get_fingerprint() in pins

        return await asyncssh.connect(
            self._host,
            self._port,
            client_factory=Client,
            username=self._user,
            password=self._password,
            client_keys=[self._key] if self._key else None,
            server_host_key_algs=kinds,
            known_hosts=([], [], []),
            config=None,
            agent_path=None,
            gss_host=None,
            x509_trusted_certs=None,
        )

    def _distrust(self, key: asyncssh.SSHKey) -> BadConfig:
        hint = f'If the partner confirms its {key.get_algorithm()} key, set host_key = "{key.get_fingerprint()}".'
        if not self._pins:
            return BadConfig(f"No host key is pinned for {self._server}.", hint)
        return BadConfig(f"The host key of {self._server} is not the pinned one: it may be another server.", hint)

    def _refused(self) -> BadConfig:
        given = [name for name, secret in (("password", self._password), ("private_key", self._key)) if secret]
        hint = f"Check the user in the url and the {' and '.join(given)}." if given else "Set password or private_key."
        return BadConfig(f'{self._server} refused the login of "{self._user}".', hint)


def _fingerprint(pin: str) -> str:
    """Of a fingerprint or a public key, alone or in a line as ssh-keygen and ssh-keyscan print it."""
    if found := _FINGERPRINT.search(pin):
        return found[0]
    try:
        found = _PUBLIC_KEY.search(pin)
        return asyncssh.import_public_key(found[0] if found else pin).get_fingerprint()
    except ValueError:
        hint = "Leave it out, and `feeddock check` shows the one to pin."
        raise BadConfig('host_key is neither a "SHA256:..." fingerprint nor a public key.', hint) from None


def _private_key(feed: Feed, read_secret: ReadSecret) -> asyncssh.SSHKey | None:
    if not feed.private_key:
        return None
    try:
        return asyncssh.import_private_key(
            read_secret(feed.private_key), read_password(read_secret, feed.private_key_password)
        )
    except ValueError:
        hint = "Check private_key_password, and that the key is in OpenSSH or PEM format."
        raise BadConfig("The private key cannot be opened: wrong password, or not a private key.", hint) from None
