"""Writing a command's result to a file."""

import os
from collections.abc import Iterable
from pathlib import Path

from chalicelib.core.errors import Unavailable


def save(path: Path, chunks: Iterable[bytes]) -> None:
    """The file appears only when it is complete. A pipe or a device is written as it is."""
    special = path.exists() and not path.is_file()
    target = path.resolve()
    partial = path if special else target.with_name(f".{os.urandom(6).hex()}.partial")
    try:
        with partial.open("wb") as file:
            if target.is_file():
                partial.chmod(target.stat().st_mode)
            file.writelines(chunks)
        if not special:
            partial.replace(target)
    except OSError as error:
        raise Unavailable(f"{path} cannot be written: {error.strerror}.") from None
    finally:
        if not special and partial.exists():
            partial.unlink()
