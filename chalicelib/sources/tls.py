"""TLS for FTPS and HTTPS: whom to trust, the client certificate, and what a failed handshake means."""

import os
import ssl
import tempfile
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING

from chalicelib.core.config import Feed
from chalicelib.core.deadline import Deadline
from chalicelib.core.errors import BadConfig, FeeddockError
from chalicelib.sources.pace import paced
from chalicelib.sources.source import ReadSecret, SourceError, network_error, read_password

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
    from cryptography.x509 import Certificate

    Identity = tuple[PrivateKeyTypes, list[Certificate]]

_PEM = b"-----BEGIN "
# OpenSSL's X509_V_ERR_* numbers.
_NOT_YET_VALID, _EXPIRED, _OTHER_NAME = 9, 10, (62, 64)


class Tls:
    def __init__(self, feed: Feed, read_secret: ReadSecret, end: Deadline) -> None:
        self._socket = paced(ssl.SSLSocket, feed.timeout, end)
        self._authorities = read_secret(feed.ca_bundle) if feed.ca_bundle else None
        self._identity = _read_identity(feed, read_secret)
        self.certificate_expires: datetime | None = None
        """When the client certificate ends, in UTC with no zone."""
        if self._identity:
            self.certificate_expires = self._identity[1][0].not_valid_after_utc.replace(tzinfo=None)

    @cached_property
    def context(self) -> ssl.SSLContext:
        # Not create_default_context: from Python 3.13 it refuses the many private CAs that lack some extension.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        context.sslsocket_class = self._socket
        if self._authorities is None:
            context.load_default_certs()
        else:
            _trust(context, self._authorities)
        if self._identity:
            _present(context, self._identity)
            # In TLS 1.3, a server that guards only some folders asks for the certificate after the request.
            context.post_handshake_auth = True
        return context


def tls_error(server: str, error: ssl.SSLError, feed: Feed) -> FeeddockError:
    if isinstance(error, ssl.SSLCertVerificationError):
        return _distrust(server, error, feed)
    reason = getattr(error, "reason", None) or ""
    if "ALERT" in reason and any(word in reason for word in ("CERTIFICATE", "UNKNOWN_CA", "DECRYPT", "ACCESS_DENIED")):
        if not feed.client_certificate:
            return BadConfig(f"{server} demands a client certificate.", 'Set client_certificate = "file:client.p12".')
        return BadConfig(f"{server} refused the client certificate.", "Check that it is the one issued for this site.")
    if reason in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE"):
        return BadConfig(f"{server} does not speak TLS on this port.", "Check the url's scheme and port.")
    if not reason or "EOF" in reason:
        return network_error(server, error, connecting=True)
    hint = "It may demand a client certificate, or offer only outdated ciphers."
    return SourceError(f"The TLS handshake with {server} failed ({reason.lower().replace('_', ' ')}).", hint)


def _distrust(server: str, error: ssl.SSLCertVerificationError, feed: Feed) -> FeeddockError:
    if error.verify_code == _EXPIRED:
        return SourceError(f"The server certificate of {server} has expired.", "Ask the partner to renew it.")
    if error.verify_code == _NOT_YET_VALID:
        return SourceError(f"The server certificate of {server} is not valid yet.", "Check this machine's clock.")
    if error.verify_code in _OTHER_NAME:
        return BadConfig(f"The certificate of {server} is for another host name.", "Use that name in the url.")
    signer = "a CA in ca_bundle" if feed.ca_bundle else "a trusted CA"
    hint = 'Ask the partner for the certificate of its CA, and set ca_bundle = "file:ca.pem".'
    return BadConfig(f"The certificate of {server} is not signed by {signer} ({error.verify_message}).", hint)


def _trust(context: ssl.SSLContext, bundle: bytes) -> None:
    try:
        # Comments between a bundle's certificates may be in any script, and `ssl` takes only ASCII.
        context.load_verify_locations(cadata=bundle.decode("ascii", "ignore") if _PEM in bundle else bundle)
    except (ssl.SSLError, ValueError):
        raise BadConfig("ca_bundle holds no certificate in PEM or DER.") from None


def _read_identity(feed: Feed, read_secret: ReadSecret) -> "Identity | None":
    if not feed.client_certificate:
        return None
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.serialization import load_pem_private_key, pkcs12
    from cryptography.x509 import load_pem_x509_certificates

    content = read_secret(feed.client_certificate)
    password = read_password(read_secret, feed.client_certificate_password or feed.private_key_password) or None
    try:
        if _PEM in content:
            pem_key = read_secret(feed.private_key) if feed.private_key else content
            return load_pem_private_key(pem_key, password), load_pem_x509_certificates(content)
        key, certificate, chain = pkcs12.load_key_and_certificates(content, password)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        hint = "Check client_certificate_password, and that the file is PKCS#12, or PEM with its key."
        raise BadConfig("The client certificate cannot be opened: wrong password, or not a key file.", hint) from None
    if key is None or certificate is None:
        raise BadConfig("The client certificate's file lacks the certificate or its key.", "Export it with its key.")
    return key, [certificate, *chain]


def _present(context: ssl.SSLContext, identity: "Identity") -> None:
    from cryptography.hazmat.primitives.serialization import BestAvailableEncryption, Encoding, PrivateFormat

    key, chain = identity
    if (end := chain[0].not_valid_after_utc) < datetime.now(UTC):
        raise BadConfig(f"The client certificate expired on {end:%Y-%m-%d}.", "Ask the partner for a new one.")
    # `ssl` takes a key only from a file, so it is on disk for a moment, under a password that never is.
    password = os.urandom(24).hex().encode()
    with tempfile.NamedTemporaryFile() as file:
        file.write(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, BestAvailableEncryption(password)))
        file.writelines(certificate.public_bytes(Encoding.PEM) for certificate in chain)
        file.flush()
        try:
            context.load_cert_chain(file.name, password=password)
        except ssl.SSLError as error:
            raise BadConfig(f"The client certificate cannot be used ({error.reason}).") from None
