"""The embedded database: a real `mongod`, fetched once and started on demand.

It listens on no port, only on a socket in a folder that its owner alone can enter.
"""

import fcntl
import hashlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

from chalicelib.core.errors import BadConfig, Unavailable

# 8.0 is the long-term series. conda-forge has only 7.0 for macOS and Arm.
SERVER = "mongodb >=7.0,<8.1"
_PATIENCE = 120


def start(home: Path) -> str:
    """The URI of the server that keeps its data under `home`, started if it is not running."""
    address = _socket_path(home)
    if not _answers(address):
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        with _alone(home / "mongod.starting"):
            if not _answers(address):
                _launch(home, address)
    return f"mongodb://{quote(str(address), safe='')}/feeddock"


def stop(home: Path) -> bool:
    """Stop the server and wait until its data is saved. False if none was running."""
    lock = home / "mongodb" / "mongod.lock"
    # A lock file can outlive its process, whose number may then be another program's.
    if not lock.exists() or not _answers(_socket_path(home)):
        return False
    os.kill(int(lock.read_text()), signal.SIGTERM)
    give_up = time.monotonic() + _PATIENCE
    while lock.read_text().strip():
        if time.monotonic() > give_up:
            raise Unavailable("The embedded MongoDB is still shutting down.", f"See {home / 'mongod.log'}.")
        time.sleep(0.05)
    return True


def program(name: str = "mongod", package: str = SERVER) -> Path:
    """A program from a conda-forge package, which is fetched into the user's cache on first use."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "feeddock"
    prefix = cache / package.split()[0]
    complete = prefix / "complete"
    if not complete.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with _alone(cache / "fetching"):
            if not complete.exists():
                shutil.rmtree(prefix, ignore_errors=True)
                _fetch(package, prefix)
                complete.touch()
    return prefix / "bin" / name


def _fetch(package: str, prefix: Path) -> None:
    print(f"Fetching {package} from conda-forge into {prefix} (first use only)...", file=sys.stderr)
    # In a process of its own, so that the installer's threads and memory do not stay with the command.
    done = subprocess.run([sys.executable, "-m", "chalicelib.local.conda", package, str(prefix)], stdout=sys.stderr)
    if done.returncode:
        hint = "Check the network, or set FEEDDOCK_MONGODB_URI to a server of your own."
        raise Unavailable(f"Could not fetch {package}.", hint)


def _launch(home: Path, address: Path) -> None:
    data, log = home / "mongodb", home / "mongod.log"
    data.mkdir(mode=0o700, exist_ok=True)
    options = {
        "--dbpath": data,
        "--logpath": log,
        "--bind_ip": address,
        "--filePermissions": "0600",
        "--wiredTigerCacheSizeGB": 1,
        "--slowms": 10_000,
        "--setParameter": "diagnosticDataCollectionEnabled=false",
    }
    command = [str(program()), "--nounixsocket", "--logappend", "--quiet", *(f"{k}={v}" for k, v in options.items())]
    quiet = subprocess.DEVNULL
    server = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)
    give_up = time.monotonic() + _PATIENCE
    while not _answers(address):
        if server.poll() is not None or time.monotonic() > give_up:
            raise Unavailable("The embedded MongoDB did not start.", f"See {log}.")
        time.sleep(0.02)


def _socket_path(home: Path) -> Path:
    # Not under `home` or TMPDIR: a socket's path may have only about 100 bytes, and must be the same in every shell.
    folder = Path(f"/tmp/feeddock-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise BadConfig(f"{folder} is open to other users.", "Remove it, and run the command again.")
    return folder / f"{hashlib.sha256(bytes(home.resolve())).hexdigest()[:16]}.sock"


def _answers(address: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(address)) == 0


@contextmanager
def _alone(path: Path) -> Iterator[None]:
    with path.open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
