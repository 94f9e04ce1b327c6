"""The whole app on one machine: the API behind a local gateway, and threads in place of AWS's triggers."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from chalicelib import wiring
from chalicelib.core.deadline import NEVER
from chalicelib.core.errors import BadConfig, FeeddockError
from chalicelib.flows.operate.sweep import answer_event, sweep
from chalicelib.flows.pull.schedule import pull
from chalicelib.flows.query.export_runs import REQUESTS, run_exports
from chalicelib.flows.services import Services
from chalicelib.handlers.api import Api
from chalicelib.local.server import Gateway
from chalicelib.store.bucket.folder import FolderBucket
from chalicelib.store.bucket.objects import LANDING, Stored
from chalicelib.store.mongo.database import database_errors

PULL_SECONDS = 2
SWEEP_SECONDS = 10

_log = logging.getLogger("feeddock.serve")
_Job = Callable[[Services], object]


@contextmanager
def running(settings: wiring.Settings, port: int = 0, *, schedules: bool = True, stage: str = "") -> Iterator[str]:
    """Serve until the block ends; gives the API's address. Without `schedules`, nothing is pulled or swept."""
    bucket = wiring.services(settings).bucket
    folder = bucket if isinstance(bucket, FolderBucket) else None
    try:
        gateway = Gateway(Api(settings), port, folder, stage)
    except OSError as error:
        raise BadConfig(f"Port {port} cannot be used: {error.strerror}.", "Choose another with --port.") from None
    if folder:
        folder.origin = gateway.origin
    triggers = _Triggers(settings)
    # Looking at a folder is free; S3 charges for each look.
    pace = 0.1 if folder else 2
    triggers.on_new_objects(LANDING, pace, answer_event)
    triggers.on_new_objects(REQUESTS, pace, lambda services, _: run_exports(services, NEVER))
    if schedules:
        triggers.every(PULL_SECONDS, lambda _: triggers.start(pull))
        triggers.every(SWEEP_SECONDS, lambda _: triggers.start(sweep))
    threading.Thread(target=gateway.serve_forever, args=(0.05,), daemon=True).start()
    try:
        yield gateway.origin + gateway.prefix
    finally:
        gateway.shutdown()
        gateway.server_close()
        triggers.stop()


class _Triggers:
    """Each job runs in a thread of its own, as each event gets a Lambda of its own."""

    def __init__(self, settings: wiring.Settings) -> None:
        self._settings = settings
        self._stopped = threading.Event()
        self._threads: list[threading.Thread] = []
        self._lock = threading.Lock()
        self._last_error = ""

    def start(self, job: _Job) -> None:
        self._spawn(lambda: self._run(job))

    def every(self, seconds: float, job: _Job) -> None:
        def repeat() -> None:
            self._run(job)
            while not self._stopped.wait(seconds):
                self._run(job)

        self._spawn(repeat)

    def on_new_objects(self, prefix: str, seconds: float, job: Callable[[Services, str], object]) -> None:
        seen: set[Stored] = set()
        told: set[Stored] = set()

        def look(services: Services) -> None:
            listed = set(services.bucket.list(prefix))
            # A file that is being copied into the folder differs from one look to the next.
            ready = listed & seen
            for key in {stored.key.split("/")[1]: stored.key for stored in ready - told}.values():
                self.start(lambda services, key=key: job(services, key))  # type: ignore[misc]
            for kept, now in ((seen, listed), (told, ready)):
                kept.clear()
                kept.update(now)

        self.every(seconds, look)

    def stop(self) -> None:
        """Work that is still under way after a moment is left to be taken over, as after any death."""
        self._stopped.set()
        for thread in list(self._threads):
            thread.join(2)

    def _spawn(self, work: Callable[[], None]) -> None:
        thread = threading.Thread(target=work, daemon=True)
        with self._lock:
            thread.start()
            self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]

    def _run(self, job: _Job) -> None:
        try:
            with database_errors():
                job(wiring.services(self._settings))
        except FeeddockError as error:
            if str(error) != self._last_error:
                _log.error("%s", error)
            self._last_error = str(error)
        except Exception:
            _log.exception("Unexpected error")
