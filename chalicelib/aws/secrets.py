"""Secret references: `env:NAME`, `file:PATH` and `secret:NAME`."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from chalicelib.aws.clients import aws_errors, client
from chalicelib.core.deadline import Deadline
from chalicelib.core.errors import BadConfig, NotFound, Unavailable

MOST_BYTES = 65_536
"""What one secret in Secrets Manager can hold."""
_AHEAD_SECONDS = 10
"""Lambda may start a function long before its first request, and a secret may be rotated meanwhile."""
_WAIT_SECONDS = 3
"""Lambda gives a function 10 seconds to start."""

_read_ahead: dict[str, tuple[bytes | None, Deadline]] = {}


def read_secret(reference: str) -> bytes:
    kind, _, name = reference.partition(":")
    if kind == "env":
        if name not in os.environ:
            raise BadConfig(f"The environment variable {name} is not set.")
        return os.fsencode(os.environ[name])
    if kind == "file":
        try:
            return Path(name).read_bytes()
        except OSError as error:
            raise BadConfig(f"The file {name} cannot be read: {error.strerror}.") from None
    value, fresh = _read_ahead.pop(name, (None, Deadline()))
    if value is None or fresh.passed:
        value = stored_secret(name)
    if value is None:
        raise BadConfig(f"Secrets Manager has no secret {name}.", "Check its name and the AWS region.")
    return value


@contextmanager
def reading_ahead(reference: str) -> Iterator[None]:
    """On Lambda, wait for Secrets Manager while the block runs. A failure is left to the request that needs it."""
    kind, _, name = reference.partition(":")
    if kind != "secret" or "LAMBDA_TASK_ROOT" not in os.environ:
        yield
        return

    def read() -> None:
        with suppress(Unavailable):
            _read_ahead[name] = stored_secret(name), Deadline.after(_AHEAD_SECONDS)

    with suppress(Unavailable), aws_errors(name):
        client("secretsmanager")  # not on the thread: two that import at once can deadlock
    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    yield
    reader.join(_WAIT_SECONDS)


def stored_secret(name: str) -> bytes | None:
    """None if Secrets Manager has no such secret, or it has no value, or it has been deleted."""
    with suppress(NotFound), aws_errors(f"the secret {name}"):
        secrets = client("secretsmanager")
        with suppress(secrets.exceptions.InvalidRequestException):
            answer = secrets.get_secret_value(SecretId=name)
            return bytes(answer["SecretBinary"]) if "SecretBinary" in answer else str(answer["SecretString"]).encode()
    return None


def store_secret(name: str, value: bytes) -> None:
    """A value that is already there is not written again: a secret has room for only about 100 recent versions."""
    if stored_secret(name) == value:
        return
    # Text can be read and changed in the AWS console; binary cannot.
    content: dict[str, Any] = {"SecretString": value.decode()} if value.isascii() else {"SecretBinary": value}
    with aws_errors(f"the secret {name}"):
        secrets = client("secretsmanager")
        try:
            if secrets.describe_secret(SecretId=name).get("DeletedDate"):
                secrets.restore_secret(SecretId=name)
            secrets.put_secret_value(SecretId=name, **content)
        except secrets.exceptions.ResourceNotFoundException:
            secrets.create_secret(Name=name, **content)


def retire_secret(name: str) -> None:
    """It can be restored for a week, and costs nothing meanwhile."""
    if stored_secret(name) is not None:
        with aws_errors(f"the secret {name}"):
            client("secretsmanager").delete_secret(SecretId=name, RecoveryWindowInDays=7)
