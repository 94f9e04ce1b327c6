"""The ZIP archive that holds the members of an .xlsx, .xlsb or .ods workbook."""

import math
import posixpath
import threading
import zipfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import BinaryIO
from urllib.parse import unquote
from xml.etree.ElementTree import Element

from chalicelib.readers.workbooks import limits
from chalicelib.readers.workbooks.markup import BLOCK_BYTES, XmlDocument
from chalicelib.readers.workbooks.refusals import damaged, encrypted, not_a_workbook

_USUAL_MAIN_MEMBERS = ("xl/workbook.xml", "xl/workbook.bin")
_FIRST_MEMBERS = (b"[Content_Types].xml", b"_rels/", b"docProps/", b"xl/", b"mimetype")
_OTHER_DOCUMENTS = {"word": "a Word document", "ppt": "a PowerPoint presentation", "visio": "a Visio drawing"}
_OPEN_DOCUMENT = b"application/vnd.oasis.opendocument."
_MANIFEST = "meta-inf/manifest.xml"


class Package:
    """Members are named in lower case, since letter case does not count in a workbook's links to them."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._reading = threading.Lock()
        """In some releases of Python 3.12 and 3.13, opening a member goes astray while another thread reads one."""
        self._members = {info.filename.replace("\\", "/").lstrip("/").lower(): info for info in archive.infolist()}

    def __contains__(self, member: str) -> bool:
        return member in self._members

    def is_document(self) -> bool:
        has_relations = "[content_types].xml" in self and "_rels/.rels" in self
        return has_relations or any(member in self for member in _USUAL_MAIN_MEMBERS) or self._is_open_document()

    def main_member(self) -> str:
        """The member that lists the sheets. Any other kind of document is refused."""
        limits.check_size(sum(map(self.size, self._members)), limits.UNPACKED_BYTES, "unpacked")
        if self._is_open_document():
            if _MANIFEST in self and b"encryption-data" in self.read(_MANIFEST):
                raise encrypted()
            if "mimetype" in self and not self.read("mimetype").startswith(_OPEN_DOCUMENT + b"spreadsheet"):
                raise not_a_workbook("an OpenDocument text, presentation or drawing")
            return "content.xml"
        main = next((member for member in _USUAL_MAIN_MEMBERS if member in self), None) or self.related(
            "", "officeDocument"
        )
        if not main or main.partition("/")[0] in _OTHER_DOCUMENTS:
            raise not_a_workbook(_OTHER_DOCUMENTS.get((main or "").partition("/")[0], "another kind of document"))
        return main

    def size(self, member: str) -> int:
        """The size that the archive states. zipfile never unpacks more, so limits can rest on it."""
        return self._members[member].file_size

    def blocks(self, member: str) -> Iterator[bytes]:
        info = self._members[member]
        if info.flag_bits & 1:
            raise encrypted()
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise damaged()  # no spreadsheet program uses another method, and zipfile would unpack it without bound
        with self._reading:
            stream = self._archive.open(info)

        def read() -> bytes:
            with self._reading:
                return stream.read(BLOCK_BYTES)

        with stream:
            yield from _read_ahead(read) if info.file_size > BLOCK_BYTES else iter(read, b"")

    def read(self, member: str) -> bytes:
        self._check_small(member)
        return b"".join(self.blocks(member))

    def document(self, member: str, once: bool = False) -> XmlDocument:
        """One that is gone through only `once` is not kept in memory."""
        return XmlDocument(partial(self.blocks, member), math.inf if once else self.size(member), is_unicode=True)

    def tree(self, member: str) -> Element:
        self._check_small(member)
        return self.document(member).whole()

    def relations(self, member: str) -> dict[str, tuple[str, str]]:
        """The kind and the member of each thing that a member refers to, by its id."""
        folder, name = posixpath.split(member)
        return {
            link.get("Id", ""): (link.get("Type", "").rpartition("/")[2], self._resolve(folder, link.get("Target", "")))
            for link in self.tree(posixpath.join(folder, "_rels", f"{name}.rels"))
        }

    def related(self, member: str, kind: str) -> str | None:
        return next((target for found, target in self.relations(member).values() if found == kind), None)

    def shared_strings(self, main: str) -> str | None:
        member = self.related(main, "sharedStrings") or "xl/sharedstrings.xml"
        if member not in self:
            return None
        limits.check_size(self.size(member), limits.SHARED_STRING_BYTES, "of shared strings")
        return member

    def _resolve(self, folder: str, target: str) -> str:
        member = posixpath.normpath(posixpath.join(folder, target.replace("\\", "/"))).lstrip("/").lower()
        return next((name for name in (member, unquote(member), target.lower()) if name in self), member)

    def _check_small(self, member: str) -> None:
        limits.check_size(self.size(member), limits.WHOLE_MEMBER_BYTES, "of styles or settings")

    def _is_open_document(self) -> bool:
        if "mimetype" in self:
            return next(self.blocks("mimetype"), b"").startswith(_OPEN_DOCUMENT)
        return _MANIFEST in self and "content.xml" in self


def _read_ahead(read: Callable[[], bytes]) -> Iterator[bytes]:
    """The next block is unpacked while this one is used, since zlib needs no GIL."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(read)
        while block := coming.result():
            coming = pool.submit(read)
            yield block


def open_package(source: BinaryIO, head: bytes) -> Package | None:
    """None for an archive of ordinary files, whole or not."""
    try:
        package = Package(zipfile.ZipFile(source))
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        if head[30:].startswith(_FIRST_MEMBERS):
            raise damaged() from None
        return None
    return package if package.is_document() else None
