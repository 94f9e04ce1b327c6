"""The checkout, and the programs that are run in it."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from chalicelib.core.errors import BadConfig, FeeddockError
from chalicelib.store.mongo.database import database_errors

ROOT = Path(__file__).resolve().parent.parent


def uv_pip(*arguments: str | Path, python: tuple[int, int], given: str = "") -> None:
    """Run `uv pip` for Lambda's machines, whatever this one is. Only wheels will do: Lambda has no compiler."""
    platform = "x86_64-manylinux_2_17" if python < (3, 12) else "x86_64-manylinux_2_34"
    target = ["--python-version", "{}.{}".format(*python), "--python-platform", platform, "--only-binary", ":all:"]
    command = [sys.executable, "-m", "uv", "pip", *map(str, arguments), "--quiet", "--python", sys.executable, *target]
    done = subprocess.run(command, input=given, capture_output=True, text=True)
    if done.returncode:
        message = "The dependencies cannot be had for Lambda's Python {}.{}.".format(*python)
        raise BadConfig(message, f"uv says:\n{done.stderr.strip()}")


@contextmanager
def plain_errors() -> Iterator[None]:
    """An expected error ends the program with its message and no stack trace."""
    try:
        with database_errors():
            yield
    except FeeddockError as error:
        raise click.ClickException(str(error)) from None
