"""Which members of an archive are no data. They are named in the receipt, and are no error."""

import re

from chalicelib.core.errors import BadFile

_BY_NAME = {
    r"(?:.*/)?(?:__MACOSX/.*|\.[^/]*|\.[^./][^/]*/.*|Thumbs\.db|desktop\.ini)": "it is a hidden or system file",
    r"(?:.*/)?~\$[^/]*": "it is the lock file of an open document",
    r"(?:.*/)?read[-_ ]?me(?:[-_ ][^/.]*)?(?:\.(?:txt|md|rst|html?))?": "it is a README",
    r".*\.(?:xsd|dtd|xslt?|rng|schema\.json)": "it is a schema or a stylesheet",
    r".*\.(?:md5|sha\d*|sig)": "it is a checksum or a signature",
}
_DESCRIPTION = re.compile(
    r"(?i)(?:.*/)?(?:(?:[^/]*schema|manifest|datapackage)\.\w+|(?:licen[cs]e|notice|changelog)(?:\.txt)?"
    r"|[^/]*\.(?:md|svg|css|log))"
)
_DATA = re.compile(r"(?i).*\.(?:[ct]sv|tab|xls[xmb]?|ods|(?:nd)?jsonl?|xml|zip|gz)")


class NotData(BadFile):
    """A picture, a document or prose. Alone it is refused like any other file."""


def reason_by_name(name: str) -> str | None:
    """Why a member is not even opened. A README that lists the columns would pass for a table."""
    return next((why for pattern, why in _BY_NAME.items() if re.fullmatch(pattern, name, re.IGNORECASE)), None)


def reason_by_refusal(name: str, refusal: BadFile) -> str | None:
    """Why a member that could not be read was never meant to be. One that is named like data is an error."""
    if _DESCRIPTION.fullmatch(name):
        return "it describes the delivery, and holds no records"
    if isinstance(refusal, NotData) and not _DATA.fullmatch(name):
        return "it holds no records"
    return None
