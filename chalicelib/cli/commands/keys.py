"""`feeddock keys`."""

from urllib.parse import quote

import click

from chalicelib import wiring
from chalicelib.cli.terminal import json_option, print_json, print_table, say, services
from chalicelib.core.config import check_name
from chalicelib.core.names import MANUAL
from chalicelib.core.values import moment
from chalicelib.flows.intake.landing import settings_for
from chalicelib.store.mongo.keys import Key, add_key, list_keys, revoke_key

_LOCAL_API = "http://127.0.0.1:8000"


@click.group()
def keys() -> None:
    """Add, list and revoke API keys."""


@keys.command()
@click.argument("name")
@click.option("--admin", is_flag=True, help="Let it also see feeds and deliveries, and act on them.")
@click.option("--collection", "collections", multiple=True, help="Limit it to a collection or view; can be repeated.")
@click.option("--feed", help="Make it a partner's key: it uploads to this feed and sees only its receipts.")
@click.option("--link", is_flag=True, help="Print a URL that gives the collection as CSV, with a read-only key in it.")
@click.option("--api", metavar="URL", help=f"The API's address, for --link.  [default: on a laptop, {_LOCAL_API}]")
def add(name: str, admin: bool, collections: tuple[str, ...], feed: str | None, link: bool, api: str | None) -> None:
    """Print a new key. It cannot be shown again."""
    for collection in collections:
        check_name(collection, "collection")
    if feed is not None and (admin or collections or link):
        raise click.UsageError("--feed cannot go with --admin, --collection or --link.")
    if feed == MANUAL:
        raise click.UsageError(f"The feed {MANUAL} is the operator's. Give the partner a feed of its own.")
    if feed is not None:
        settings_for(services().config(), feed, {})
    if link and (admin or not collections):
        raise click.UsageError("--link needs --collection, and cannot go with --admin.")
    if api and not (link and api.startswith(("http://", "https://"))):
        raise click.UsageError("--api goes with --link, and takes an http:// or https:// address.")
    if link and not api and wiring.stage() != "local":
        raise click.UsageError("On a stage, --link needs --api with the address that the deploy printed.")
    secret = add_key(services().database, name, admin, collections, link=link, feed=feed)
    if not link:
        click.echo(secret)
        return
    for collection in collections:
        click.echo(f"{(api or _LOCAL_API).rstrip('/')}/records/{quote(collection)}?format=csv&key={secret}")


@keys.command("list")
@json_option
def list_(as_json: bool) -> None:
    """List the keys."""
    found = list_keys(services().database)
    if as_json:
        print_json(
            [
                {
                    "name": k.name,
                    "admin": k.admin,
                    "link": k.link,
                    "kind": k.kind,
                    "feed": k.feed,
                    "collections": k.collections,
                    "created": moment(k.created),
                }
                for k in found
            ]
        )
    else:
        rows = [(k.name, k.kind, _reach(k), moment(k.created)) for k in found]
        print_table(("Name", "Rights", "Collections", "Created"), rows)


def _reach(key: Key) -> str:
    return f"none; the feed {key.feed}" if key.feed else ", ".join(key.collections) or "all"


@keys.command()
@click.argument("name")
def revoke(name: str) -> None:
    """Revoke a key."""
    revoke_key(services().database, name)
    say(f'Revoked "{name}".', err=True)
