"""`feeddock demo`: a tour in which every command shown is really run, in a temporary folder."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING
from urllib.parse import urlencode, urlsplit

import click
import orjson

from chalicelib import wiring
from chalicelib.cli.terminal import say
from chalicelib.core.errors import FeeddockError
from chalicelib.local import mongod

if TYPE_CHECKING:
    from chalicelib.local.demo.partners import Partners

_ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@click.command()
def demo() -> None:
    """Run the whole flow on made-up partners. Your own data is left alone."""
    from chalicelib.local.demo.partners import running_partners

    with _temporary_installation() as settings, running_partners(settings.home.parent) as partners:
        shell = _Shell(settings.home.parent, partners.passwords)
        _first_pull(shell, partners)
        _update(shell, partners)
        _correct(shell, partners)
        _over_http(shell, settings)
        _register(shell, partners)
    _heading("The demo has stopped its servers and removed its files. Now try a file of your own:")
    if not shutil.which("feeddock") and (activate := Path(sys.prefix, "bin", "activate")).exists():
        say(f"  . {shlex.quote(os.path.relpath(activate))}")
    say('  feeddock load titles.xlsx --id ID\n  feeddock query "SELECT * LIMIT 10"\n  feeddock serve')


@dataclass(frozen=True)
class _Shell:
    folder: Path
    variables: dict[str, str]

    def run(self, line: str, *, into: str | None = None) -> str:
        """Show and run a feeddock command. With `into`, its output goes to that shell variable."""
        _prompt(f"{into}=$({line})" if into else line)
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("FEEDDOCK_")}
        with _uninterrupted():
            done = subprocess.run(
                [sys.executable, "-m", "chalicelib.cli", *shlex.split(line)[1:]],
                cwd=self.folder,
                env={**inherited, **self.variables, "PYTHONIOENCODING": "utf-8", "PYTHONUNBUFFERED": "1"},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE if into else subprocess.STDOUT,
                encoding="utf-8",
            )
        _output(done.stderr if into else done.stdout)
        if done.returncode:
            raise FeeddockError(f"The demo stopped, because `{line}` failed.")
        return done.stdout.strip()

    def add_feeds(self, feeds: str) -> None:
        with (self.folder / "feeds.toml").open("a", encoding="utf-8") as file:
            file.write(f"{feeds}\n")
        _output(f"\n{feeds}")


def _first_pull(shell: _Shell, partners: "Partners") -> None:
    _heading("1. Two partners put spreadsheets on FTP, with different columns. feeds.toml says where:")
    shell.add_feeds(partners.film_feeds)
    shell.run("feeddock pull studio")
    shell.run("feeddock pull streamer")
    _heading("Rows with one ID became one record, and the row that has none was named.")
    shell.run('feeddock query "SELECT * ORDER BY ID" --format table')


def _update(shell: _Shell, partners: "Partners") -> None:
    _heading("2. The studio sends an update. Blank cells keep what is stored, and every change is on record.")
    partners.send_update()
    shell.run("feeddock pull")
    shell.run("feeddock history 103")


def _correct(shell: _Shell, partners: "Partners") -> None:
    _heading("3. You correct a year. Then the studio sends the wrong one again, and the streamer drops a title.")
    shell.run('feeddock set 101 Year=2018 --note "Its festival premiere"')
    partners.send_next_week()
    shell.run("feeddock pull")
    _heading("The correction lasts, and title 201 has gone.")
    shell.run('feeddock query "SELECT ID, Title, Year ORDER BY ID" --format table')
    shell.run("feeddock sources 101")


def _over_http(shell: _Shell, settings: wiring.Settings) -> None:
    from chalicelib.handlers.local import running

    _heading("4. Anyone with a key can ask in SQL over HTTP.")
    key = shell.run("feeddock keys add website", into="KEY")
    sql = 'SELECT Title, "Release Date", Minutes, HDR WHERE Year >= 2021 ORDER BY Year'
    with running(settings, schedules=False) as address:
        url = urlsplit(address)
        _prompt(f"feeddock serve --port {url.port} &")
        curl = f'curl -G {address}/records/metadata -H "X-Api-Key: $KEY" \\\n      --data-urlencode '
        _prompt(curl + shlex.quote(f"query={sql}"))
        with closing(HTTPConnection(url.netloc, timeout=60)) as connection:
            connection.request("GET", f"/records/metadata?{urlencode({'query': sql})}", headers={"X-Api-Key": key})
            response = connection.getresponse()
            body = response.read()
    if response.status != 200:
        raise FeeddockError(f"The demo stopped, because the API answered {response.status}: {body.decode()}")
    _output("[" + ",\n ".join(orjson.dumps(record).decode() for record in orjson.loads(body)) + "]")


def _register(shell: _Shell, partners: "Partners") -> None:
    _heading("5. A company register publishes zipped XML each day, behind a client certificate. One more feed:")
    shell.add_feeds(partners.register_feed)
    shell.run("feeddock pull register")
    sql = "SELECT ОГРН, СвНаимЮЛ.НаимЮЛСокр AS Company, СвОКВЭД.КодОКВЭД AS Code FROM companies ORDER BY 1, 3"
    shell.run(f'feeddock query "{sql}" --unwind СвОКВЭД -o activities.csv')
    _prompt("cat activities.csv")
    _output((shell.folder / "activities.csv").read_text(encoding="utf-8-sig"))


@contextmanager
def _temporary_installation() -> Iterator[wiring.Settings]:
    handlers = {ending: signal.signal(ending, signal.default_int_handler) for ending in _ENDINGS}
    try:
        with tempfile.TemporaryDirectory(prefix="feeddock-demo-") as folder:
            home = Path(folder, ".feeddock")
            try:
                with _uninterrupted():
                    mongod.start(home)
                yield wiring.Settings(config=str(home.parent / "feeds.toml"), mongodb_uri=None, bucket=None, home=home)
            finally:
                for ending in _ENDINGS:
                    signal.signal(ending, signal.SIG_IGN)
                mongod.stop(home)
    finally:
        for ending, handler in handlers.items():
            signal.signal(ending, handler)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Put off Ctrl-C. A process that is half started cannot be stopped, and would go on to start the database again."""
    received: list[int] = []
    handlers = {ending: signal.signal(ending, lambda number, _: received.append(number)) for ending in _ENDINGS}
    try:
        yield
    finally:
        for ending, handler in handlers.items():
            signal.signal(ending, handler)
    if received:
        raise KeyboardInterrupt


def _heading(text: str) -> None:
    say(f"\n{text}", bold=True)


def _prompt(line: str) -> None:
    say(f"\n  $ {line}", fg="cyan")


def _output(text: str) -> None:
    if text.strip():
        say(indent(text.rstrip(), "  "))
