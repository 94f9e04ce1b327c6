"""Install a conda-forge package into a folder: `python -m chalicelib.local.conda PACKAGE FOLDER`."""

import asyncio
import os
import sys

from rattler import VirtualPackage, install, solve


async def _install(package: str, prefix: str) -> None:
    records = await solve(["conda-forge"], [package], virtual_packages=VirtualPackage.detect())
    await install(records, prefix, show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    sys.excepthook = lambda _kind, error, _trace: print(error, file=sys.stderr)
    asyncio.run(_install(*sys.argv[1:]))
    os._exit(0)  # rattler's threads outlive the loop, and can abort an interpreter that is shutting down
