"""The `feeddock` command. Each subcommand is imported only when it is run."""

import os
import stat
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any

import click

from chalicelib.core.disks import is_full
from chalicelib.core.errors import DiskFull, FeeddockError
from chalicelib.core.interpreter import rare_garbage_collection

_MODULES = {
    "demo": "demo",
    "pull": "deliver",
    "load": "deliver",
    "suggest": "suggest",
    "query": "query",
    "changes": "changes",
    "serve": "serve",
    "keys": "keys",
    "deliveries": "lookups",
    "feeds": "lookups",
    "report": "report",
    "dismiss": "lookups",
    "fields": "lookups",
    "history": "lookups",
    "undo": "actions",
    "approve": "actions",
    "reject": "actions",
    "retry": "actions",
    "set": "corrections",
    "unset": "corrections",
    "delete": "corrections",
    "sources": "corrections",
    "conflicts": "corrections",
    "withdraw": "corrections",
    "replay": "corrections",
    "rebuild": "rebuild",
    "check": "settings",
    "config": "settings",
    "stop": "serve",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        members = vars(import_module(f"chalicelib.cli.commands.{_MODULES[cmd_name]}")).values()
        return next(one for one in members if isinstance(one, click.Command) and one.name == cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        from chalicelib.cli.terminal import harmless
        from chalicelib.store.mongo.database import database_errors

        try:
            with database_errors():
                try:
                    return super().invoke(ctx)
                finally:
                    sys.stdout.flush()
        except FeeddockError as error:
            is_output = isinstance(error, DiskFull) and _output_is_full()
            message = "The disk that the output goes to is full." if is_output else str(error)
            raise click.ClickException(harmless(message)) from None


def _output_is_full() -> bool:
    try:
        output = sys.stdout.fileno()
        os.write(output, b"")
        return stat.S_ISREG(os.fstat(output).st_mode) and not os.fstatvfs(output).f_bavail
    except OSError as error:
        return is_full(error)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="feeddock", prog_name="feeddock")
def feeddock() -> None:
    """Fetch partners' files, load their records into MongoDB, and answer SQL."""


def main() -> None:
    with rare_garbage_collection():
        try:
            feeddock(prog_name="feeddock")
        except SystemExit as ending:
            # All work is saved by now. Collecting garbage, or taking the interpreter down, would only add time.
            for stream in (sys.stdout, sys.stderr):
                with suppress(OSError):  # a command that could not write has said so
                    stream.flush()
            os._exit(ending.code if isinstance(ending.code, int) else 1)
