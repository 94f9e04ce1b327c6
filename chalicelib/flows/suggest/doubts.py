"""The settings that an issue proposes, read back from its words so that each piece of advice is written once."""

import re
import tomllib
from contextlib import suppress

from chalicelib.core.answers.suggestions import Doubt
from chalicelib.core.config.shapes import TomlTable

_SETTING = re.compile(
    r'\b(?:types|rename) = \{ ".*?" = "[^"]*" \}|\b(?:decimal|record|sheets|encoding|id_prefix) = "[^"]*"'
    r'|\bid = \[".*?"\]|\bheader_row = \d+'
)
_OTHER_TYPE = re.compile(r'" \}, or "([^"]+)"')
_ANY_DATE = "date:FORMAT"


def doubt_in(message: str, column: str | None = None) -> Doubt:
    choices: list[TomlTable] = []
    for written in _SETTING.findall(message):
        with suppress(tomllib.TOMLDecodeError):
            choices.append(tomllib.loads(written))
    if choices and "types" in choices[0] and (other := _OTHER_TYPE.search(message)):
        choices.append({"types": dict.fromkeys(choices[0]["types"], other[1])})
    return Doubt(message, column, [one for one in choices if _ANY_DATE not in one.get("types", {}).values()])
