"""The same requests through the command line and through the handlers. Each keeps the cost of its last."""

import json
import multiprocessing
import pkgutil
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import chalicelib
from benchmarks.features.costs import Cost, metered
from benchmarks.gateway import Handlers
from benchmarks.harness import Site
from chalicelib import wiring

_MODULES = [module.name for module in pkgutil.walk_packages(chalicelib.__path__, "chalicelib.")]
_WARM = multiprocessing.get_context("forkserver")
_WARM.set_forkserver_preload([__name__, *(name for name in _MODULES if name.split(".")[1] not in ("cli", "local"))])


class CommandLine:
    """A whole process for each request."""

    cost: Cost

    def __init__(self, site: Site, key: str = "") -> None:
        self._site = site

    def run(self, *arguments: Any, **options: Any) -> str:
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        run, cost = metered(self._site.database, lambda: self._site.feeddock(*arguments, *flags))
        self.cost = cost._replace(seconds=run.seconds, megabytes=run.megabytes)
        return run.output.read_text(encoding="utf-8")

    def ask(self, *arguments: Any, **options: Any) -> Any:
        return json.loads(self.run(*arguments, "--json", **options))

    def get(self, route: str, id: str | None = None, **parameters: Any) -> Any:
        return self.ask(route.split("/")[1], *filter(None, [id]), **parameters)

    def query(self, sql: str, **parameters: Any) -> Any:
        return self.ask("query", sql, **parameters)

    def conflicts(self, limit: int) -> Any:
        return self.ask("conflicts", limit=limit)

    def load(self, feed: str, file: Path) -> None:
        self.run("load", file, feed=feed)

    def undo(self, delivery: str) -> None:
        self.run("undo", delivery)

    def pin(self, record: str, field: str, value: Any) -> None:
        self.run("set", record, f"{field}={value}")

    def sweep(self) -> None:
        """With no partner to pull from, that is all that `pull` does."""
        self.run("pull")


class Lambdas:
    """Each request has a process of its own, which has imported the code and connected, as a warm Lambda has."""

    cost: Cost

    def __init__(self, site: Site, key: str) -> None:
        self._settings, self._key = site.settings, key

    def get(self, route: str, **parameters: Any) -> Any:
        return self._invoke("ask", route, **parameters)

    def query(self, sql: str, **parameters: Any) -> Any:
        return self.get("/records/{collection}", query=sql, **parameters)

    def conflicts(self, limit: int) -> Any:
        return self.get("/conflicts/{collection}", limit=limit)["conflicts"]

    def load(self, feed: str, file: Path) -> None:
        self._invoke("load", feed, file)

    def undo(self, delivery: str) -> None:
        self._invoke("act", "/deliveries/{id}/undo", delivery=delivery)

    def pin(self, record: str, field: str, value: Any) -> None:
        self._invoke("act", "/record/{collection}", "PATCH", id=record, set={field: value})

    def sweep(self) -> None:
        self._invoke("sweep")

    def _invoke(self, name: str, *arguments: Any, **parameters: Any) -> Any:
        with ProcessPoolExecutor(1, _WARM) as process:
            result, self.cost = process.submit(_warm, self._settings, self._key, name, arguments, parameters).result()
        return result


def _warm(settings: wiring.Settings, key: str, name: str, arguments: Any, parameters: Any) -> tuple[Any, Cost]:
    handlers = Handlers(settings, key)
    handlers.call("/me")
    return metered(handlers.services.database, lambda: getattr(handlers, name)(*arguments, **parameters))
