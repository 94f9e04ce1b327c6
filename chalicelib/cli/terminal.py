"""What commands share: services that draw progress bars, and ways to print."""

import getpass
import os
import re
import sys
import threading
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click
import msgspec
import orjson

from chalicelib import wiring
from chalicelib.core.names import DEFAULT_COLLECTION
from chalicelib.core.progress import Progress
from chalicelib.core.values import as_text
from chalicelib.flows.services import Services

if TYPE_CHECKING:
    import rich.progress

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
dry_run_option = click.option(
    "--dry-run", "--preview", is_flag=True, help="Show what would happen, and change nothing."
)
collection_option = click.option("--collection", default=DEFAULT_COLLECTION, show_default=True)


def _not_empty(context: click.Context, option: click.Parameter, value: str | None) -> str | None:
    if value == "":
        raise click.BadParameter("It is empty.")
    return value


based_on_option = click.option(
    "--based-on", metavar="DIGEST", callback=_not_empty, help="Go on only if the outcome is still that dry run's."
)

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def services() -> Services:
    plain = wiring.services()
    if not sys.stderr.isatty():
        return plain
    bars = _Bars()
    click.get_current_context().call_on_close(bars.close)
    return replace(plain, progress=bars)


def author() -> str:
    """Who gives a correction on this machine."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a user that has only a number, as in a container
        return f"user {os.getuid()}"


def harmless(text: str) -> str:
    """Text in which no character can steer the terminal."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def say(text: str, *, err: bool = False, **style: Any) -> None:
    click.secho(harmless(text), err=err, **style)


def print_json(value: Any) -> None:
    click.echo(orjson.dumps(value, msgspec.to_builtins, option=orjson.OPT_INDENT_2))


def cell(value: Any) -> str:
    if value is None:
        return ""
    text = orjson.dumps(value).decode() if isinstance(value, dict | list) else as_text(value)
    return harmless(text).replace("\n", "\\n").replace("\t", "\\t")


def print_table(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Aligned columns, with nothing cut short."""
    from rich.cells import cell_len

    lines = [[cell(value) for value in row] for row in (columns, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for number, line in enumerate(lines):
        padded = (text + " " * (width - cell_len(text)) for text, width in zip(line, widths, strict=True))
        click.secho("  ".join(padded).rstrip(), bold=number == 0)


class _Bars(Progress):
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._display: rich.progress.Progress | None = None
        self._tasks: dict[str, rich.progress.TaskID] = {}

    def update(self, task: str, done: int, total: int | None = None) -> None:
        with self._lock:
            self._display = self._display or _start_display()
            if task not in self._tasks:
                self._tasks[task] = self._display.add_task(harmless(task), total=None)
            self._display.update(self._tasks[task], completed=done, total=total)

    def finish(self, task: str) -> None:
        with self._lock:
            if self._display and task in self._tasks:
                self._display.remove_task(self._tasks.pop(task))
            if not self._tasks:
                self.close()

    def close(self) -> None:
        if self._display:
            self._display.stop()
        self._display, self._tasks = None, {}


def _start_display() -> "rich.progress.Progress":
    from rich.console import Console
    from rich.progress import BarColumn, TextColumn, TimeElapsedColumn
    from rich.progress import Progress as Display

    name, count = TextColumn("{task.description}", markup=False), TextColumn("{task.completed:,.0f}")
    columns = (name, BarColumn(), count, TimeElapsedColumn())
    display = Display(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    display.start()
    return display
