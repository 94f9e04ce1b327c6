"""One event to one receiver, signed as the Standard Webhooks specification says."""

import base64
import hmac
import time
from contextlib import closing

import urllib3
from urllib3 import exceptions

from chalicelib.aws.secrets import read_secret
from chalicelib.core.config import Webhook
from chalicelib.core.errors import BadConfig, Unavailable
from chalicelib.store.mongo.outbox import Event


def signing_key(webhook: Webhook) -> bytes:
    written = read_secret(webhook.secret).strip().removeprefix(b"whsec_").rstrip(b"=")
    try:
        key = base64.b64decode(written + b"=" * (-len(written) % 4), validate=True)
    except ValueError:
        key = b""
    if not key:
        hint = 'Make one with: echo "whsec_$(openssl rand -base64 32)"'
        raise BadConfig(f'{webhook.secret} is not "whsec_" and a key in base64.', hint)
    return key


def post(url: str, key: bytes, event: Event, seconds: float) -> None:
    """Raises Unavailable unless the receiver answers with a 2xx. No message repeats the URL, which may hold a token."""
    body, timestamp = event.body.encode(), str(int(time.time()))
    signature = hmac.digest(key, f"{event.id}.{timestamp}.".encode() + body, "sha256")
    headers = {
        "Content-Type": "application/json",
        "User-Agent": "feeddock",
        "webhook-id": event.id,
        "webhook-timestamp": timestamp,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
    try:
        with urllib3.PoolManager(timeout=urllib3.Timeout(total=seconds), retries=False) as pool:
            answer = pool.urlopen("POST", url, body=body, headers=headers, redirect=False, preload_content=False)
            with closing(answer):
                status = answer.status
    except exceptions.HTTPError as error:
        raise Unavailable(f"The receiver {_trouble(error)}.") from None
    if not 200 <= status < 300:
        raise Unavailable(f"The receiver answered {status}.", "No redirect is followed." if status < 400 else None)


def _trouble(error: exceptions.HTTPError) -> str:
    if isinstance(error, exceptions.SSLError):
        return "has no valid certificate, or does not speak TLS"
    return "did not answer in time" if isinstance(error, exceptions.ReadTimeoutError) else "cannot be reached"
