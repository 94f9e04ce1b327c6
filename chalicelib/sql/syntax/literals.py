"""What a text means as a number, a date or a boolean."""

import re
from contextlib import suppress
from datetime import UTC, datetime

NUMBER = r"[+-]?(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][+-]?[0-9]++)?"
_TIME = r"[0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)?(?: ?(?:Z|[+-][0-9]{2}(?::?[0-9]{2})?))?"
DATE = r"(?!0000)[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ]" + _TIME + ")?"
DURATION = r"(-?)([0-9]{1,9}):([0-5][0-9]):([0-5][0-9](?:\.[0-9]+)?)"

_NUMBER, _DATE = re.compile(NUMBER), re.compile(DATE)


def number_in(text: str) -> int | float | None:
    text = text.strip()
    if not _NUMBER.fullmatch(text):
        return None
    whole = len(text) <= 20 and text.lstrip("+-").isdigit()
    return int(text) if whole and abs(int(text)) < 2**63 else float(text)


def date_in(text: str) -> datetime | None:
    if _DATE.fullmatch(text):
        with suppress(ValueError, OverflowError):
            moment = datetime.fromisoformat(text[:11] + text[11:].replace(" ", ""))
            return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    return None


def boolean_in(text: str) -> bool | None:
    return {"true": True, "false": False, "1": True, "0": False}.get(text.strip().lower())
