"""MHTML: web pages packed as an email, which SAP and others save under the name .xls."""

import codecs
from email import message_from_bytes
from email.errors import CloseBoundaryNotFoundDefect

from chalicelib.readers.tabular.sheet import Sheet
from chalicelib.readers.workbooks.html import tables
from chalicelib.readers.workbooks.refusals import damaged
from chalicelib.readers.workbooks.signatures import choose_codec


def sheets(content: bytes, encoding: str | None) -> list[Sheet]:
    archive = message_from_bytes(content.removeprefix(codecs.BOM_UTF8).lstrip())
    if any(isinstance(defect, CloseBoundaryNotFoundDefect) for defect in archive.defects):
        raise damaged()
    pages = []
    for attachment in archive.walk():
        # Excel draws the tabs of the sheets as one more table.
        if attachment.get_content_type() == "text/html" and not attachment.get("Content-Location", "").endswith(
            "tabstrip.htm"
        ):
            page = attachment.get_payload(decode=True)
            assert isinstance(page, bytes)
            pages.append(tables.decoded(page, choose_codec(attachment.get_content_charset(), encoding)))
    return tables.sheets("".join(pages))
