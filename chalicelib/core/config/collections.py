"""A collection's settings: those of its feeds' presets, then its own section."""

import re
from collections.abc import Iterable
from datetime import UTC, date, datetime

from msgspec.structs import replace

from chalicelib.core.config.presets import read_preset
from chalicelib.core.config.shapes import Collection, DeclaredField, TomlTable
from chalicelib.core.config.tables import check_keys, check_name, convert, layered, listed
from chalicelib.core.errors import BadConfig
from chalicelib.core.names import fold


def with_presets(name: str, table: TomlTable, presets: Iterable[str]) -> TomlTable:
    """Its own keys win, field by field and key by key. Checks add up."""
    layers = [*(read_preset(preset, f"[collections.{name}]").collection for preset in presets), table]
    checks = [check for layer in layers for check in listed(layer.get("checks", []))]
    return layered(*layers) | {"checks": [one for at, one in enumerate(checks) if one not in checks[:at]]}


def make_collection(name: str, table: TomlTable) -> Collection:
    where = f"[collections.{name}]"
    check_name(name, "collection")
    check_keys(table, Collection.__struct_fields__, where)
    indexes = [listed(index) for index in listed(table.get("indexes", []))]
    fields = table.get("fields", {})
    if not isinstance(fields, dict) or not all(isinstance(one, dict) for one in fields.values()):
        raise BadConfig(f"{where} fields must give a table for each field, such as Title = {{ required = true }}.")
    declared = {key: _make_field(one, place_of_field(name, key)) for key, one in fields.items()}
    _check_names(name, declared)
    return replace(convert({**table, "indexes": indexes, "fields": {}}, Collection, where), fields=declared)


def place_of_field(collection: str, name: str) -> str:
    return f'[collections.{collection}.fields] "{name}"'


def check_type(kind: str, giver: str) -> None:
    if not re.fullmatch(r"text|number|boolean|date(:.*%.+)?", kind):
        hint = 'Use "text", "number", "boolean", "date", or a date with its format such as "date:%d/%m/%Y".'
        raise BadConfig(f'{giver} the unknown type "{kind}".', hint)
    if form := kind.partition(":")[2]:
        try:
            datetime.strptime(datetime(2024, 1, 31, tzinfo=UTC).strftime(form), form)
        except (ValueError, re.error):
            hint = 'Use the codes of strptime, each once, as in "date:%d/%m/%Y".'
            raise BadConfig(f'{giver} the type "{kind}", by which no date can be read.', hint) from None


def _check_names(collection: str, fields: dict[str, DeclaredField]) -> None:
    """A name, in any letter case, means one field."""
    meanings: dict[str, str] = {}
    spellings = [*((name, name) for name in fields), *((a, name) for name, one in fields.items() for a in one.aliases)]
    for spelling, name in spellings:
        if (other := meanings.setdefault(fold(spelling), name)) != name:
            raise BadConfig(f'{place_of_field(collection, name)} cannot be called "{spelling}", which means "{other}".')


def _make_field(table: TomlTable, where: str) -> DeclaredField:
    check_keys(table, DeclaredField.__struct_fields__, where)
    dates = {key: table[key].isoformat() for key in ("min", "max") if isinstance(table.get(key), date)}
    declared = convert(table | dates, DeclaredField, where)
    if "values" in table and not declared.values:
        raise BadConfig(f"{where} has an empty list of values.", "List the allowed ones, or take the key out.")
    if declared.type:
        check_type(declared.type, f"{where} has")
    return declared
