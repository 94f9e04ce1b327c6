"""What a declared field asks of each of its values."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime, time
from functools import cached_property
from itertools import filterfalse
from typing import Any, NamedTuple, cast

from msgspec.structs import replace

from chalicelib.core.config import DeclaredField, Rules
from chalicelib.core.errors import BadConfig
from chalicelib.core.model import Doubtful, IssueKind
from chalicelib.core.names import fold
from chalicelib.core.values import TRUTHS, Kind, as_text, kind_of, reads_as
from chalicelib.rules.formats import TextFormat, format_named
from chalicelib.rules.patterns import matcher

OUTCOMES = {"omit": "It is left out.", "reject": "The row is rejected.", "warn": "It is loaded as sent."}
"""How the issue about an invalid value ends, by `on_invalid`."""

_NOUNS = {"text": "text", "number": "a number", "date": "a date", "boolean": "true or false"}
_CLASSES: dict[str | None, set[type]] = {"text": {str}, "number": {int, float}, "date": {datetime}, "boolean": {bool}}
_NAMED_VALUES = 12
_EITHER_MARK = re.compile(r"-?\d{1,3}[.,]\d{3}")


class Fault(NamedTuple):
    kind: IssueKind
    reason: str
    """Follows the value in a sentence."""


class FieldRule:
    def __init__(self, name: str, declared: DeclaredField) -> None:
        """Raises BadConfig, with a message that follows the field's name, where the keys do not fit together."""
        self.name, self.declared = name, declared
        self._low, self._high = _bound(declared.min, "min"), _bound(declared.max, "max")
        self._written_high = as_text(self._high)
        if isinstance(self._high, datetime) and ":" not in str(declared.max):
            self._high = datetime.combine(self._high, time.max)
        self.type = declared.type or self._implied_type()
        """Spelled as in `types`. None leaves it to the files."""
        self.kind = cast(Kind | None, self.type and self.type.partition(":")[0])
        self._check_range()
        self._allowed = {_comparable(value): value for value in map(self._allowed_value, declared.values)}
        self._exactly_allowed = set(map(self._allowed_value, declared.values))
        self._words = {fold(word): word for word in declared.words}
        self._listed_numbers = _by_number(declared.values) if self.kind == "text" else {}
        self._matches = matcher(declared.pattern) if declared.pattern else None

    @cached_property
    def _format(self) -> TextFormat | None:
        return format_named(self.declared.format) if self.declared.format else None

    @property
    def respells(self) -> bool:
        """Whether `standard` may change a value."""
        return bool(self._words or (self.kind == "text" and self._allowed) or (self._format and self._format.standard))

    def standard(self, value: Any) -> Any:
        """A value as the rule or its format spells it. A workbook cannot tell 1.0 from 1, so the list does."""
        if type(value) in (int, float):
            return self._listed_numbers.get(value, value)
        if not isinstance(value, str) or value in self._exactly_allowed:
            return value
        if (listed := self._words.get(fold(value)) or self._allowed.get(fold(value))) is not None:
            return listed
        form = self._format
        return form.standard(value) if form and form.standard and form.is_valid(value) else value

    @cached_property
    def _text_tests(self) -> list[tuple[Callable[[str], bool], Fault]]:
        """Made on first use, so that reading the feeds file imports no format's library."""
        tests = []
        if self._matches:
            tests.append((self._matches, Fault("pattern", f"does not match the pattern {self.declared.pattern}")))
        if self._format:
            tests.append((self._format.is_valid, Fault("format", f"is not {self._format.description}")))
        return tests

    def judged(self, value: Any) -> tuple[Any, Fault | None]:
        """A single value as it is to be stored, and what is wrong with it."""
        value = self.standard(value)
        if isinstance(value, str) and fold(value) in self._words:
            return value, None
        if self.kind == "text" and kind_of(value) in ("number", "date", "boolean"):
            value = as_text(value)
        if self.kind and kind_of(value) != self.kind:
            return value, self._type_fault(value)
        if self._low is not None and value < self._low:
            return value, Fault("range", f"is below the minimum, {as_text(self._low)}")
        if self._high is not None and value > self._high:
            return value, Fault("range", f"is above the maximum, {self._written_high}")
        if self._allowed and value not in self._exactly_allowed:
            if _comparable(value) not in self._allowed:
                return value, self._values_fault()
            value = self._allowed[_comparable(value)]
        return value, next((fault for passes, fault in self._text_tests if not passes(as_text(value))), None)

    def suspects(self, values: set[Any]) -> set[Any]:
        """Those that `judged` may change or find fault with. Testing many at once is several times faster."""
        classes = _CLASSES.get(self.kind, set())
        found = set() if classes.issuperset(map(type, values)) else {one for one in values if type(one) not in classes}
        rest = values - found if found else values
        if rest and self._low is not None and min(rest) < self._low:
            found.update(one for one in rest if one < self._low)
        if rest and self._high is not None and max(rest) > self._high:
            found.update(one for one in rest if one > self._high)
        if self._allowed:
            found |= rest - self._exactly_allowed
        if self._words:
            found.update(one for one in rest if isinstance(one, str) and fold(one) in self._words)
        if self._format and (standard := self._format.standard):
            found.update(one for one in rest if standard(one) != one)
        for passes, _ in self._text_tests:
            found.update(filterfalse(passes, rest) if self.kind == "text" else rest)
        return found

    def read(self, value: Any) -> Any:
        """Text that no column has typed, such as a piece of a split cell, in the field's type if it plainly is."""
        if not isinstance(value, str):
            return value
        if self.kind == "boolean":
            return TRUTHS.get(value.lower(), value)
        if self.kind == "number" and reads_as(value) == "number" and math.isfinite(number := float(value)):
            return int(number) if number.is_integer() and abs(number) <= 2**53 else number
        with suppress(ValueError, OverflowError):
            if self.kind == "date" and reads_as(value) == "zoned":
                return datetime.fromisoformat(value).astimezone(UTC).replace(tzinfo=None)
            if self.kind == "date" and reads_as(value) == "date":
                return datetime.fromisoformat(value)
            if form := (self.type or "").partition(":")[2]:
                return datetime.strptime(value, form).replace(tzinfo=None)
        return value

    def _implied_type(self) -> str | None:
        declared = self.declared
        kinds: set[str] = {kind_of(one) for one in (self._low, self._high) if one is not None}
        if not kinds and (declared.pattern or declared.format):
            return "text"
        kinds = kinds or set(map(kind_of, declared.values))
        if len(kinds) == 1:
            return kinds.pop()
        return "text" if kinds or declared.split else None

    def _check_range(self) -> None:
        kinds = {kind_of(one) for one in (self._low, self._high) if one is not None}
        if len(kinds) > 1:
            raise BadConfig("has a number and a date as its min and max.")
        if kinds and kinds != {self.kind}:
            raise BadConfig(f"is {self.kind}, so its min and max cannot be a {kinds.pop()}.")
        if self._low is not None and self._high is not None and self._low > self._high:
            raise BadConfig("has a min above its max.")
        if self.declared.words and not self.kind:
            raise BadConfig("has words, but no type that they stand in for.", "Give it a type, or use values.")
        if self.declared.format and self.kind != "text":
            raise BadConfig(f"has the format {self.declared.format}, so it is text, and cannot be a {self.kind}.")

    def _allowed_value(self, written: Any) -> Any:
        value = as_text(written) if self.kind == "text" else self.read(written)
        if kind_of(value) != self.kind:
            raise BadConfig(f'has "{written}" among its values, which is not {_NOUNS[self.kind or "text"]}.')
        return value

    def _type_fault(self, value: Any) -> Fault:
        if isinstance(value, Doubtful) and self.type == "date":
            return Fault("type", 'is not a date with one reading (type = "date:FORMAT" settles that)')
        if self.kind == "number" and isinstance(value, str) and _EITHER_MARK.fullmatch(value):
            return Fault("type", "is not a number with one reading (the feed's decimal settles that)")
        form = (self.type or "").partition(":")[2]
        words = f", nor one of {', '.join(self.declared.words)}" if self._words else ""
        return Fault("type", f"is not {_NOUNS[self.kind or 'text']}{f' of the form {form}' if form else ''}{words}")

    def _values_fault(self) -> Fault:
        names = [as_text(one) for one in self.declared.values]
        more = f" and {len(names) - _NAMED_VALUES:,} more" if len(names) > _NAMED_VALUES else ""
        return Fault("values", f"is not one of {', '.join(names[:_NAMED_VALUES])}{more}")


def field_rules(rules: Rules, types: Mapping[str, str] | None = None) -> list[FieldRule]:
    """For the fields whose values or shape are ruled. A feed's `types`, by folded name, give date formats."""
    found = []
    for name, declared in rules.fields.items():
        rule, own = FieldRule(name, declared), (types or {}).get(fold(name), "")
        if rule.kind == "date" and own.startswith("date:") and not declared.values:
            rule = FieldRule(name, replace(declared, type=own))
        if rule.type or declared.list:
            found.append(rule)
    return found


def _by_number(values: Iterable[Any]) -> dict[float, str]:
    """The texts that spell a number which no other does."""
    numbers = [(float(text), text) for text in map(as_text, values) if reads_as(text) == "number"]
    counts = Counter(number for number, _ in numbers)
    return {number: text for number, text in numbers if counts[number] == 1}


def _comparable(value: Any) -> Any:
    return fold(value) if isinstance(value, str) else value


def _bound(written: float | str | None, key: str) -> Any:
    with suppress(ValueError):
        if not isinstance(written, str) and written == written:  # only NaN differs from itself
            return written
        if isinstance(written, str) and reads_as(written) == "date":
            return datetime.fromisoformat(written)
    hint = "Write a number without quotes, or a date as 2024-01-31."
    raise BadConfig(f'has the {key} "{written}", which is no number or date.', hint)
