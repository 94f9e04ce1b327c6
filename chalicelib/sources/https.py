"""Files that a web site lists on a page, or on one page a day."""

import time
from collections.abc import Generator
from contextlib import closing, suppress
from dataclasses import replace
from datetime import UTC, date
from email.message import Message
from email.utils import parsedate_to_datetime
from urllib.parse import unquote, urlsplit

from urllib3 import BaseHTTPResponse

from chalicelib.core.config import Feed
from chalicelib.core.deadline import Deadline
from chalicelib.core.errors import BadConfig
from chalicelib.sources.https_client import HttpsClient
from chalicelib.sources.pages import (
    FolderIndex,
    IndexLink,
    encoded,
    file_name,
    identity,
    is_opaque,
    is_page_for_file,
    read_index,
)
from chalicelib.sources.selection import dated, takes
from chalicelib.sources.source import MOST_DEPTH, Listing, ReadSecret, Refusal, RemoteFile, SourceError, printable
from chalicelib.sources.tls import Tls

_PAGE_BYTES = 32 * 1024 * 1024
_MOST_PAGES = 2000
_MISSING = (404, 410)


class HttpsSource:
    lanes = 4

    def __init__(self, feed: Feed, read_secret: ReadSecret, end: Deadline) -> None:
        tls = Tls(feed, read_secret, end)
        self.certificate_expires = tls.certificate_expires
        self._feed = feed
        self._client = HttpsClient(feed, read_secret, tls, self.lanes)
        self._restless = False

    def list(self, since: date) -> Listing:
        listing = Listing()
        seen: set[str] = set()
        for url, day in dated(self._client.url, since).items():
            if not self._walk(encoded(url), "", day, listing, seen) and day is None:
                folder = printable(unquote(urlsplit(url).path))
                raise BadConfig(f"{self._client.server} has no folder {folder}.", "Check the feed's url.")
        return listing

    def inspect(self, file: RemoteFile) -> RemoteFile | None:
        found = self._describe(file)
        if found.restless and not self._restless:
            # Written in this very second, or a script's idea of a time: the next second tells which.
            time.sleep(1)
            found = self._describe(file)
            self._restless = found.restless
        return found

    def read(self, file: RemoteFile) -> Generator[bytes, None, None]:
        response, _ = self._client.request("GET", file.address)
        with closing(self._client.body(response)) as chunks:
            start = next(chunks, b"")
            if is_page_for_file(start, file.name):
                raise Refusal(f"{self._client.server} sent a web page in place of the file.")
            yield start
            yield from chunks

    def dispose(self, file: RemoteFile) -> None:
        raise BadConfig("after cannot delete or move files on an HTTPS site.")

    def close(self) -> None:
        self._client.close()

    def _walk(self, url: str, above: str, day: date | None, listing: Listing, seen: set[str]) -> bool:
        """False if there is no such page."""
        page = self._all_pages(url)
        if page is None:
            return False
        listing.folders += 1
        listing.others += len({link.url for link in page.others})
        wanted = [link for link in page.foreign + page.files if takes(self._feed, above + link.name)]
        if wanted and wanted[-1] not in page.files:
            message = f"The files that {self._client.server} lists are at another origin, which is not followed."
            raise BadConfig(message, "Point the feed's url at the site that holds them.")
        opaque: dict[str, str] = {}
        for link in page.files:
            path = identity(link.url)
            if is_opaque(link.url):
                path += f"#{day or ''}/{above}{link.name}"
                if opaque.setdefault(path, link.url) != link.url and takes(self._feed, above + link.name):
                    message = f'{self._client.server} lists several files as "{printable(link.name)}".'
                    raise SourceError(message, "Their links differ only in a token, so they need different names.")
            if path not in seen:
                seen.add(path)
                file = RemoteFile(path, printable(above + link.name), rough="", day=day, address=link.url)
                listing.add(file, takes(self._feed, above + link.name))
        for link in page.folders if self._feed.recursive else []:
            if identity(link.url) not in seen and not link.name.startswith("."):
                seen.add(identity(link.url))
                self._descend(link.url, f"{above}{link.name}/", day, listing, seen)
        return True

    def _descend(self, url: str, folder: str, day: date | None, listing: Listing, seen: set[str]) -> None:
        if folder.count("/") > MOST_DEPTH:
            raise SourceError(f"The folders on {self._client.server} nest over {MOST_DEPTH} deep.")
        with suppress(Refusal):
            if self._walk(url, folder, day, listing, seen):
                return
        listing.problems.append(f"The folder {printable(folder)} cannot be listed.")

    def _all_pages(self, url: str) -> FolderIndex | None:
        """A list that is split over several pages, as one."""
        whole = page = self._page(url)
        visited = {url}
        while whole and page and page.next and page.next not in visited:
            visited.add(page.next)
            if len(visited) > _MOST_PAGES:
                raise SourceError(f"A list of files on {self._client.server} goes on for over {_MOST_PAGES:,} pages.")
            if (page := self._page(page.next)) is None:
                raise Refusal(f"{self._client.server} lacks the next page of a list of files.")
            whole.files += page.files
            whole.folders += page.folders
            whole.foreign += page.foreign
            if not (page.files or page.folders):
                break
        return whole

    def _page(self, url: str) -> FolderIndex | None:
        response, final = self._client.request("GET", url, expected=_MISSING)
        kind = Message()
        kind["Content-Type"] = response.headers.get("Content-Type", "text/html")
        if response.status in _MISSING:
            self._client.discard(response)
            return None
        if "html" not in kind.get_content_type() and (name := file_name(url)):
            self._client.discard(response)
            return FolderIndex([IndexLink(url, name)])
        content = bytearray()
        with closing(self._client.body(response)) as chunks:
            for chunk in chunks:
                content += chunk
                if len(content) > _PAGE_BYTES:
                    raise SourceError(f"A page of {self._client.server} is over 32 MB, so it is no list of files.")
        try:
            html: str | bytes = content.decode(kind.get_content_charset(""), "replace")
        except LookupError:
            html = bytes(content)
        return read_index(html, final, self._feed)

    def _describe(self, file: RemoteFile) -> RemoteFile:
        headers = self._head(file.address).headers
        modified, clock = _moment(headers.get("Last-Modified")), _moment(headers.get("Date"))
        length = "" if "Content-Encoding" in headers else headers.get("Content-Length", "")
        # Both times are the server's, so their difference holds however wrong its clock is.
        age = clock - modified if clock and modified else -1
        return replace(
            file,
            size=int(length) if length.isdecimal() and int(length) else None,
            version_tag=printable(f"{headers.get('ETag', '')} {headers.get('Last-Modified', '')}".strip()),
            resolution=0 if age > 0 else 1,
            restless=age == 0,
            modified=modified,
            written_by=time.time() - age + 1 if age > 0 else None,
        )

    def _head(self, url: str) -> BaseHTTPResponse:
        try:
            response, _ = self._client.request("HEAD", url)
        except Refusal:
            # Scripts and signed links often answer only GET.
            response, _ = self._client.request("GET", url)
        self._client.discard(response)
        return response


def _moment(text: str | None) -> float | None:
    try:
        moment = parsedate_to_datetime(text or "")
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None
