"""Secret references: `env:NAME`, `file:PATH` and `secret:NAME`."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from chalicelib.aws.clients import aws_errors, client
from chalicelib.core.errors import BadConfig, NotFound

MOST_BYTES = 65_536
"""What one secret in Secrets Manager can hold."""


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
    value = stored_secret(name)
    if value is None:
        raise BadConfig(f"Secrets Manager has no secret {name}.", "Check its name and the AWS region.")
    return value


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
