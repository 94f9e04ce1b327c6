"""Which folders a feed looks in, and which of their files it takes."""

import re
import unicodedata
from datetime import UTC, date, datetime, timedelta
from fnmatch import fnmatchcase

from chalicelib.core.config import Feed
from chalicelib.core.errors import BadConfig

_PLACEHOLDER = re.compile(r"\{date(?::([^{}]+))?\}")
# What upload programs call a file until it is whole, and what Office and file managers leave about.
_NO_DELIVERY = re.compile(r"(\.|~\$).*|.*\.(part|partial|filepart|tmp|crdownload|uploading)|thumbs\.db|desktop\.ini")


def takes(feed: Feed, path: str) -> bool:
    """A wildcard with a "/" is matched against the whole path, any other against the name."""
    path = _folded(path)
    name = path.rpartition("/")[2]
    if _NO_DELIVERY.fullmatch(name):
        return False
    return any(_matches(path if "/" in wildcard else name, _folded(wildcard)) for wildcard in feed.files)


def asks_for(feed: Feed, name: str) -> bool:
    """Whether a wildcard picks this name out, as "*.html" does and "*" does not."""
    wildcards = (_folded(wildcard).rpartition("/")[2] for wildcard in feed.files)
    return any(_matches(_folded(name), wildcard) for wildcard in wildcards if wildcard.strip("*.?"))


def is_dated(text: str) -> bool:
    return _PLACEHOLDER.search(text) is not None


def first_day(feed: Feed, caught_up: datetime | None = None) -> date:
    """`days` before the last pull that left nothing undone, so that no downtime leaves a gap."""
    return min((caught_up or datetime.now(UTC)).date(), date.today()) - timedelta(feed.days)


def dated(template: str, since: date) -> dict[str, date | None]:
    """Each distinct spelling of `template` from `since` until today, with its first day."""
    if re.search(r"[{}]", _PLACEHOLDER.sub("", template)):
        raise BadConfig("The url has a malformed placeholder.", "Write it as {date:%Y-%m-%d}.")
    if not is_dated(template):
        return {template: None}
    today = max(datetime.now(UTC).date(), date.today())
    spellings: dict[str, date | None] = {}
    for number in range((today - since).days + 1):
        day = since + timedelta(number)
        spellings.setdefault(_spelled(template, day), day)
    return spellings


def _spelled(template: str, day: date) -> str:
    return _PLACEHOLDER.sub(lambda found: day.strftime(found[1] or "%Y-%m-%d"), template)


def _matches(text: str, wildcard: str) -> bool:
    return text == wildcard or fnmatchcase(text, wildcard)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()
