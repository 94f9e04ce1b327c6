"""Presets: ordinary settings, shipped as the TOML files in chalicelib/presets/."""

from functools import cache
from pathlib import Path

import msgspec

from chalicelib.core.config.shapes import TomlTable
from chalicelib.core.errors import BadConfig, did_you_mean

FOLDER = Path(__file__).parents[2] / "presets"


class Preset(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    feed: TomlTable = {}
    collection: TomlTable = {}


def preset_names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.toml"))


def read_preset(name: object, where: str) -> Preset:
    if name not in (names := preset_names()):
        hint = did_you_mean(str(name), names) or f"The presets are {', '.join(names)}."
        raise BadConfig(f'{where} preset "{name}" is unknown.', hint)
    return _parsed(FOLDER / f"{name}.toml")


@cache
def _parsed(path: Path) -> Preset:
    return msgspec.toml.decode(path.read_bytes(), type=Preset)
