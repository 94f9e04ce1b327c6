"""The embedded database: a real `mongod`, fetched once and started on demand.

It is a replica set of one member, so that it has the snapshots and retryable writes that Atlas has.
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
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

from chalicelib.core.errors import BadConfig, Unavailable
from chalicelib.store.mongo import replica_set

# 8.0 is the long-term series. conda-forge has only 7.0 for macOS and Arm.
SERVER = "mongodb >=7.0,<8.1"
_PATIENCE = 120


def start(home: Path) -> str:
    """The URI of the server that keeps its data under `home`, started if it is not running."""
    address = _socket_path(home)
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with _alone(home / "mongod.starting"):
        if not _is_ready(home, address):
            _stop(home, address)
            _launch(home, address)
    return _uri(address)


def stop(home: Path) -> bool:
    """Stop the server and wait until its data is saved. False if none was running."""
    if not home.is_dir():
        return _stop(home, _socket_path(home))
    with _alone(home / "mongod.starting"):
        return _stop(home, _socket_path(home))


def has_crashed(home: Path) -> bool:
    """A server that is stopped in order removes its socket."""
    address = _socket_path(home)
    return address.exists() and not _answers(address)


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


def _is_ready(home: Path, address: Path) -> bool:
    """Whether the server that has this data open is one that `_launch` has seen become primary at this address."""
    with suppress(FileNotFoundError):
        return (home / "mongod.ready").read_text() == f"{_owner(home)} {address}" and _answers(address)
    return False


def _owner(home: Path) -> int | None:
    """The process that has the data open. The number alone proves nothing: it outlasts a crash, and is copied."""
    with suppress(FileNotFoundError), (home / "mongodb" / "mongod.lock").open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return int(lock.read().strip() or 0)  # 0 while it starts or ends
    return None


def _stop(home: Path, address: Path) -> bool:
    """End the server that has this data open, and the one at this address. They differ if a folder was moved."""
    _wait(home, "is still starting or shutting down", lambda: _owner(home) != 0)
    owner = _owner(home)
    listener = replica_set.process_id(_uri(address)) if _answers(address) else None
    for process in filter(None, {owner, listener}):
        # A server that has lost its folder must not shut down in order: it would write into whatever is there now.
        with suppress(ProcessLookupError):
            os.kill(process, signal.SIGTERM if owner == listener else signal.SIGKILL)
    _wait(home, "is still shutting down", lambda: _owner(home) is None and not _answers(address))
    return bool(owner or listener)


def _launch(home: Path, address: Path) -> None:
    data, log = home / "mongodb", home / "mongod.log"
    data.mkdir(mode=0o700, exist_ok=True)
    options = [
        f"--dbpath={data}",
        f"--logpath={log}",
        f"--bind_ip={address}",
        f"--replSet={replica_set.NAME}",
        "--oplogSize=256",
        "--filePermissions=0600",
        "--wiredTigerCacheSizeGB=1",
        "--slowms=10000",
        "--setParameter=diagnosticDataCollectionEnabled=false",
        # By default it would give clients 15 seconds to turn to another member.
        "--setParameter=shutdownTimeoutMillisForSignaledShutdown=0",
    ]
    command = [str(program()), "--nounixsocket", "--logappend", "--quiet", *options]
    quiet = subprocess.DEVNULL
    server = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)

    def is_primary() -> bool:
        if server.poll() is not None:
            raise Unavailable("The embedded MongoDB did not start.", f"See {log}.")
        return _answers(address) and replica_set.lead_alone(_uri(address), str(address))

    _wait(home, "did not start", is_primary)
    (home / "mongod.ready").write_text(f"{server.pid} {address}")


def _wait(home: Path, complaint: str, done: Callable[[], bool]) -> None:
    give_up = time.monotonic() + _PATIENCE
    while not done():
        if time.monotonic() > give_up:
            raise Unavailable(f"The embedded MongoDB {complaint}.", f"See {home / 'mongod.log'}.")
        time.sleep(0.03)


def _uri(address: Path) -> str:
    return f"mongodb://{quote(str(address), safe='')}/feeddock"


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
