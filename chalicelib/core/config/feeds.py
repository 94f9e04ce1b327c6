"""A feed's settings: [defaults], then its preset, then its own section."""

import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from chalicelib.core.config.collections import check_type
from chalicelib.core.config.presets import read_preset
from chalicelib.core.config.shapes import ONLY, SECRET_KEYS, Feed, TomlTable
from chalicelib.core.config.tables import check_keys, check_name, convert, layered
from chalicelib.core.errors import BadConfig
from chalicelib.core.names import fold

_KEYS = [key for key in Feed.__struct_fields__ if key not in ("name", "rules", "names_id")]
_SCHEMES = ("ftp", "ftps", "ftps+implicit", "sftp", "https")
_SECRET_PARAMETER = re.compile(r"(?i)(.*[_-])?(password|passwd|pwd|secret|token|api_?key|signature|sig)")


def make_feed(name: str, table: TomlTable, folder: Path | None = None, defaults: TomlTable | None = None) -> Feed:
    where, defaults = f"[feeds.{name}]", defaults or {}
    check_name(name, "feed")
    preset = table.get("preset", defaults.get("preset"))
    layers = layered(defaults, {} if preset is None else read_preset(preset, where).feed, table)
    feed = _checked(name, with_references(layers, where, folder), where)
    _check_clear(feed, table, where)
    return feed


def check_defaults(table: TomlTable) -> None:
    if "preset" in table:
        read_preset(table["preset"], "[defaults]")
    _check_clear(_checked("defaults", table, "[defaults]"), table, "[defaults]")


def _check_clear(feed: Feed, own: TomlTable, where: str) -> None:
    """A feed's own `clear` may be among the blanks of [defaults], and wins."""
    if "blank" in own and feed.clear and feed.clear.strip() in map(str.strip, feed.blank):
        raise BadConfig(f'{where} blank has "{feed.clear}", which is also its clear.', "Take it out of one of them.")


def with_references(table: TomlTable, where: str, folder: Path | None) -> TomlTable:
    """With each `file:` reference taken from `folder`."""
    return table | {key: reference_to(table[key], f"{where} {key}", folder) for key in SECRET_KEYS if key in table}


def _checked(name: str, table: TomlTable, where: str) -> Feed:
    check_keys(table, _KEYS, where)
    feed = convert({**table, "name": name, "names_id": "id" in table}, Feed, where)
    check_name(feed.collection, "collection")
    _check_source(feed, where)
    _check_reading(feed, where)
    _check_applying(feed, where)
    return feed


def reference_to(value: Any, where: str, folder: Path | None) -> str:
    kind, _, name = str(value).partition(":")
    if kind not in ("env", "file", "secret") or not name:
        raise BadConfig(f"{where} must not hold the secret itself.", 'Write "env:NAME", "file:PATH" or "secret:NAME".')
    return f"file:{folder / os.path.expanduser(name)}" if kind == "file" and folder else f"{kind}:{name}"


def _check_source(feed: Feed, where: str) -> None:
    if not re.fullmatch(r"keep|delete|move:.+", feed.after):
        raise BadConfig(f'{where} after must be "keep", "delete" or "move:FOLDER".')
    if feed.url is None:
        return
    # No message repeats the URL, which may hold a secret.
    try:
        url = urlsplit(feed.url)
        _ = url.port
    except ValueError:
        raise BadConfig(f"{where} url has a malformed host or port.") from None
    if url.scheme not in _SCHEMES or not url.hostname:
        raise BadConfig(f"{where} url must start with one of {', '.join(s + '://' for s in _SCHEMES)} and a host.")
    if url.password is not None or any(_SECRET_PARAMETER.fullmatch(key) for key, _ in parse_qsl(url.query)):
        raise BadConfig(f"{where} url must not hold a secret.", 'Take it out, and set password = "env:NAME".')
    if url.scheme == "https" and feed.after != "keep":
        raise BadConfig(f"{where} after cannot delete or move files on an HTTPS site.")


def _check_reading(feed: Feed, where: str) -> None:
    for column, kind in feed.types.items():
        check_type(kind, f'{where} types gives "{column}"')
    try:
        "a".encode((feed.encoding or "utf-8").removeprefix(ONLY))
    except (LookupError, ValueError):
        raise BadConfig(f'{where} encoding "{feed.encoding}" is unknown.', 'Try "windows-1252".') from None


def _check_applying(feed: Feed, where: str) -> None:
    if re.search(r"^\s|[|\\\x00-\x1f]", feed.id_prefix):
        raise BadConfig(f'{where} id_prefix cannot start with a space, or hold "|" or a backslash.', 'Try "acme:".')
    ids = {fold(feed.renamed(name)) for name in feed.id}
    if part := next((name for name in feed.set if fold(name) in ids), None):
        raise BadConfig(f'{where} set cannot give "{part}", which is part of the ID.', "Use id_prefix.")
