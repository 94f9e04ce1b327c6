"""Logging in over SSH. Only the feed's settings count: no agent, no ~/.ssh, no key trusted on first use."""

import os
import re
from collections.abc import Sequence
from typing import Any

import asyncssh
from asyncssh.public_key import get_default_public_key_algs

from chalicelib.core.config import Feed
from chalicelib.core.errors import BadConfig
from chalicelib.sources.source import ReadSecret, SourceError, printable, read_password

_FINGERPRINT = re.compile(r"SHA256:[A-Za-z0-9+/]{43}")
_PUBLIC_KEY = re.compile(r"(?:ssh|ecdsa)-\S+ +AAAA\S+")
# Each comes after all of asyncssh's own choices, so a server that has a better one never gets it.
_LEGACY = {
    "kex_algs": "+diffie-hellman-group-exchange-sha1,diffie-hellman-group1-sha1",
    "encryption_algs": "+aes256-cbc,aes192-cbc,aes128-cbc,3des-cbc",
    "mac_algs": "+hmac-sha2-256-96,hmac-sha2-512-96,hmac-sha1-96,hmac-md5,hmac-md5-96",
}
_LEGACY_HINT = "If it has only outdated algorithms and the partner cannot update it, set legacy_ssh = true."

# asyncssh asks for the local user's name, though it is given the remote one. In a container there may be none.
os.environ.setdefault("LOGNAME", "feeddock")


class _Client(asyncssh.SSHClient):
    """One connection's answers to the server. Host keys that are not pinned are added to `strangers`."""

    def __init__(self, pins: set[str], strangers: list[asyncssh.SSHKey], password: str | None) -> None:
        self._pins, self._strangers = pins, strangers
        self._for_prompt = self._for_request = password
        self._prompted = False

    def validate_host_public_key(self, host: str, addr: str, port: int, key: asyncssh.SSHKey) -> bool:
        if key.get_fingerprint() not in self._pins:
            self._strangers.append(key)
        return key.get_fingerprint() in self._pins

    def password_auth_requested(self) -> str | None:
        password, self._for_request = self._for_request, None
        return password

    def kbdint_auth_requested(self) -> str | None:
        prompted, self._prompted = self._prompted, True
        return None if prompted or self._for_prompt is None else ""

    def kbdint_challenge_received(
        self, name: str, instructions: str, lang: str, prompts: Sequence[tuple[str, bool]]
    ) -> list[str] | None:
        """One hidden prompt is taken to ask for the password, whatever its words. No other gets an answer."""
        if not prompts:
            return []
        text, shown = prompts[0]
        if len(prompts) > 1 or self._for_prompt is None or (shown and "password" not in text.lower()):
            return None
        password, self._for_prompt = self._for_prompt, None
        if "password" in text.lower():
            self._for_request = None  # if it is wrong, a second try would only bring a lockout nearer
        return [password]


class SshLogin:
    def __init__(self, feed: Feed, read_secret: ReadSecret, host: str, port: int, user: str) -> None:
        self._host, self._port, self._user = host, port, user
        self._server = f"{host}:{port}"
        self._pins = {_fingerprint(pin) for pin in feed.host_key}
        password = read_password(read_secret, feed.password)
        self._password = None if password is None else password.decode(errors="replace")
        self._key = _private_key(feed, read_secret)
        self._legacy = feed.legacy_ssh
        self.legacy_hint = None if feed.legacy_ssh else _LEGACY_HINT

    async def connect(self) -> asyncssh.SSHClientConnection:
        """A server has several host keys and shows one, so each kind is asked for until one is the pinned one."""
        strangers: list[asyncssh.SSHKey] = []
        kinds = [*(kind.decode() for kind in get_default_public_key_algs()), "ssh-rsa"]
        kinds += ["ssh-dss"] if self._legacy else []
        while True:
            shown = len(strangers)
            try:
                return await self._log_in(kinds, strangers)
            except asyncssh.PermissionDenied:
                raise self._refused() from None
            except (asyncssh.HostKeyNotVerifiable, asyncssh.KeyExchangeFailed, asyncssh.ConnectionLost) as error:
                if not strangers and isinstance(error, asyncssh.ConnectionLost):
                    raise
                if not strangers:
                    raise self._no_handshake(error) from None
                kinds = [kind for kind in kinds if kind.encode() not in strangers[-1].sig_algorithms]
                if not self._pins or not kinds or len(strangers) == shown:
                    raise self._distrust(strangers[0]) from None

    async def _log_in(self, kinds: list[str], strangers: list[asyncssh.SSHKey]) -> asyncssh.SSHClientConnection:
        try:
            return await self._connect(kinds, strangers)
        except asyncssh.PermissionDenied:
            if not self._key or self._key.get_algorithm() != "ssh-rsa":
                raise
        # An old server takes an RSA key only with its first kind of signature, and has no way to say so.
        return await self._connect(kinds, strangers, signature_algs="ssh-rsa")

    async def _connect(
        self, kinds: list[str], strangers: list[asyncssh.SSHKey], **algorithms: str
    ) -> asyncssh.SSHClientConnection:
        options: dict[str, Any] = {**(_LEGACY if self._legacy else {}), **algorithms}
        return await asyncssh.connect(
            self._host,
            self._port,
            client_factory=lambda: _Client(self._pins, strangers, self._password),
            username=self._user,
            client_keys=[self._key] if self._key else None,
            server_host_key_algs=kinds,
            known_hosts=([], [], []),
            config=None,
            agent_path=None,
            gss_host=None,
            x509_trusted_certs=None,
            **options,
        )

    def _no_handshake(self, error: asyncssh.Error) -> SourceError:
        # What we offered is long, and of no help.
        reason = printable(re.sub(r", sent \S+ and received", "; it offers", error.reason))[:300]
        return SourceError(f"The SSH handshake with {self._server} failed: {reason}.", self.legacy_hint)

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
