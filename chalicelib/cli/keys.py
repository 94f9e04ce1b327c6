"""`feeddock keys`."""

import click

from chalicelib.cli.terminal import json_option, print_json, print_table, say, services
from chalicelib.core.config import check_name
from chalicelib.core.values import moment
from chalicelib.store.mongo.keys import add_key, list_keys, revoke_key


@click.group()
def keys() -> None:
    """Add, list and revoke API keys."""


@keys.command()
@click.argument("name")
@click.option("--admin", is_flag=True, help="Let it also see feeds and deliveries, and act on them.")
@click.option("--collection", "collections", multiple=True, help="Limit it to this collection; can be repeated.")
def add(name: str, admin: bool, collections: tuple[str, ...]) -> None:
    """Print a new key. It cannot be shown again."""
    for collection in collections:
        check_name(collection, "collection")
    click.echo(add_key(services().database, name, admin, collections))


@keys.command("list")
@json_option
def list_(as_json: bool) -> None:
    """List the keys."""
    found = list_keys(services().database)
    if as_json:
        print_json(
            [
                {"name": k.name, "admin": k.admin, "collections": k.collections, "created": moment(k.created)}
                for k in found
            ]
        )
    else:
        rows = [
            (k.name, "admin" if k.admin else "read", ", ".join(k.collections) or "all", moment(k.created))
            for k in found
        ]
        print_table(("Name", "Rights", "Collections", "Created"), rows)


@keys.command()
@click.argument("name")
def revoke(name: str) -> None:
    """Revoke a key."""
    revoke_key(services().database, name)
    say(f'Revoked "{name}".', err=True)
