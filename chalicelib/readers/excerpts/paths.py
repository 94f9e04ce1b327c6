"""A nested record as cells under names such as `Cast[2].Name`, and back. Nothing is lost on the way."""

import io
import re
from collections.abc import Iterator
from typing import Any

import orjson

from chalicelib.core import limits
from chalicelib.core.errors import BadFile
from chalicelib.core.model import Record
from chalicelib.core.values import as_text
from chalicelib.readers.nested.json_stream import JsonCursor

Steps = tuple[str | int, ...]
"""Names, and places in arrays from 1."""

_LITERAL = "json:"
"""Before a value that a cell cannot hold as it is, such as an empty array or a number of 20 digits."""
_STEP = re.compile(r"(?:\A|\.)((?:\\.|[^.\[\\])*)|\[([1-9][0-9]{0,5})\]", re.DOTALL)


def cells_of(value: Any, steps: Steps = ()) -> Iterator[tuple[Steps, Any]]:
    if value and type(value) in (dict, list):
        for step, inner in value.items() if type(value) is dict else enumerate(value, 1):
            yield from cells_of(inner, (*steps, step))
    elif steps and (value not in (None, "") or type(steps[-1]) is int):
        yield steps, _cell(value)


def name_of_steps(steps: Steps) -> str:
    names = (f"[{one}]" if isinstance(one, int) else "." + re.sub(r"[.\[\\]", r"\\\g<0>", one) for one in steps)
    return "".join(names)[1:]


def steps_of(name: str) -> Steps:
    steps = tuple(int(place) if place else re.sub(r"\\(.)", r"\1", key) for key, place in _STEP.findall(name))
    if len(steps) > 2 * limits.NESTING:
        raise BadFile(f'the column "{name[:60]}…" is nested too deeply.')
    return steps


def record_from_cells(cells: list[tuple[Steps, Any]], xml: bool) -> Record:
    """An element whose cells have all been emptied leaves its array."""
    tree: dict[Any, Any] = {}
    for steps, cell in cells:
        holder = tree
        for step in steps[:-1]:
            holder = holder.setdefault(step, {})
            if type(holder) is not dict:
                raise _clash(steps)
        if steps[-1] in holder:
            raise _clash(steps)
        holder[steps[-1]] = _value(cell, xml)
    return {key: _with_arrays(inner, (key,)) for key, inner in tree.items()}


def _with_arrays(value: Any, steps: Steps) -> Any:
    if type(value) is not dict or not value:
        return value
    inner = {step: _with_arrays(one, (*steps, step)) for step, one in value.items()}
    if len(kinds := set(map(type, inner))) > 1:
        raise _clash(steps)
    return [inner[place] for place in sorted(inner)] if int in kinds else inner


def _clash(steps: Steps) -> BadFile:
    return BadFile(f'a row has a value for "{name_of_steps(steps)}", and another at, above or inside it.')


def _cell(value: Any) -> Any:
    if type(value) is str and value and not value.startswith(_LITERAL):
        return value
    if type(value) is bool or (type(value) in (int, float) and abs(value) < 10**15):
        return value
    return _LITERAL + (orjson.dumps(value).decode() if isinstance(value, str | dict | list | None) else str(value))


def _value(cell: Any, xml: bool) -> Any:
    if type(cell) is str:
        return JsonCursor(io.StringIO(cell.removeprefix(_LITERAL))).value()[0] if cell.startswith(_LITERAL) else cell
    if xml or not isinstance(cell, int | float):
        return as_text(cell)
    if isinstance(cell, int):
        return cell
    return int(cell) if cell.is_integer() and abs(cell) < 2**53 else float(cell)
