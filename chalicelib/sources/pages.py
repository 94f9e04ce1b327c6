"""What a web page says of a folder: its files, its subfolders, and whether it is a listing at all."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, quote, unquote, urldefrag, urlencode, urljoin, urlsplit

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from chalicelib.core.config import Feed
from chalicelib.core.errors import BadConfig
from chalicelib.sources.selection import asks_for, is_dated
from chalicelib.sources.source import SourceError, printable

_EXTENSION = re.compile(r"\.(?=\d*[a-z])[a-z0-9]{1,8}\Z", re.IGNORECASE)
_PAGE = re.compile(r"\.(s?html?|php\d?|as[ph]x?|jsp|cgi|do)\Z", re.IGNORECASE)
_HTML = re.compile(r"\.html?\Z", re.IGNORECASE)
_PASSING_PARAMETER = re.compile(r"(?i)x-(amz|goog)-.*|.*(token|sessid|sessionid)|sig|signature|expires|nonce|sid|_")
_INDEX = re.compile(r"(?i)index of|directory listing|^/| - /")
_TROUBLE = re.compile(
    r"(?i)\b(error|maintenance|unavailable|denied|forbidden|unauthori[sz]ed|expired|bad gateway|log ?in|sign ?in"
    r"|went wrong|try again|ошибка|вход|авторизация|технические работы)\b"
)
_MISSING = re.compile(r"(?i)(path|folder|directory|page|404) (does not exist|not found)|no such (folder|directory)")
_NUMBERED = re.compile(r"(?i)page\W?\d+[^/]*/?\Z")
_SORTING = re.compile(r"\?(C=[NMSD]|sort=)")
_EMPTY = re.compile(r"(?i)parent directory|\bno files\b|\bempty\b|нет файлов")
_CHECK_SETTINGS = "Check the feed's url and links."


@dataclass(frozen=True)
class IndexLink:
    url: str
    name: str


@dataclass
class FolderIndex:
    files: list[IndexLink] = field(default_factory=list)
    folders: list[IndexLink] = field(default_factory=list)
    foreign: list[IndexLink] = field(default_factory=list)
    """Files at another origin, which are not fetched."""
    others: list[IndexLink] = field(default_factory=list)
    """Web pages beside this one, which are taken for the site's navigation."""
    next: str | None = None
    """The address at which the list goes on."""


def read_index(html: str | bytes, url: str, feed: Feed) -> FolderIndex | None:
    """None if the page says that there is no such folder, as scripts do with status 200."""
    tree = LexborHTMLParser(html, encoding=True)
    is_active = tree.css_first("script, meta[http-equiv=refresh i], frameset, iframe") is not None
    tree.strip_tags(["script", "style"])
    page, is_index = FolderIndex(next=_next_page(tree, url)), any(map(_INDEX.search, _headings(tree)))
    for node, link in _links(tree, url, feed):
        if link == page.next:
            continue
        name = file_name(link) or _asked_name(link, url, feed)
        step = _last_step(urlsplit(link).path)
        # In ?dir=2024/q1, only an extension tells a file from a folder.
        may_be_folder = urlsplit(url).query and not (file_name(link) if feed.recursive else name)
        if not same_origin(link, url):
            page.foreign += [IndexLink(link, name)] if name else []
        elif _is_below(link, url) and (link.endswith("/") or may_be_folder):
            page.folders.append(IndexLink(link, _last_step(link.rstrip("/"))))
        elif name or (_is_child(link, url, is_index) and (not _PAGE.search(step) or (is_index and _HTML.search(step)))):
            page.files.append(IndexLink(link, name or step))
        elif feed.links and not link.endswith("/") and not url.startswith(link):
            label = node.attributes.get("download") or node.attributes.get("data-name") or node.text().strip()
            page.files.append(IndexLink(link, label or _last_step(link)))
        elif _is_child(link, url, is_index=True):
            page.others.append(IndexLink(link, step))
    return page if _is_listing(tree, page, url, feed, is_active) else None


def file_name(url: str) -> str | None:
    """The name in /files/a.zip or /get.php?file=a.zip, if there is one."""
    return next((name for name in _names(url) if _EXTENSION.search(name) and not _PAGE.search(name)), None)


def identity(url: str) -> str:
    """What stays the same when a site signs its links anew for each visit."""
    parts = urlsplit(url)
    lasting = [pair for pair in parse_qsl(parts.query, True) if not _PASSING_PARAMETER.fullmatch(pair[0])]
    return unquote(parts.path, errors="surrogateescape") + (f"?{urlencode(lasting)}" if lasting else "")


def is_opaque(url: str) -> bool:
    """Whether the token that `identity` leaves out may be all that says which file is meant: /get?token=f3a9."""
    return not file_name(url) and any(_PASSING_PARAMETER.fullmatch(key) for key, _ in parse_qsl(urlsplit(url).query))


def same_origin(one: str, other: str) -> bool:
    try:
        first, second = ((url.scheme, url.hostname, url.port or 443) for url in map(urlsplit, (one, other)))
    except ValueError:
        return False
    return first == second


def encoded(url: str) -> str:
    """As a browser sends it: a page may leave spaces and letters of any script unescaped."""
    return quote(re.sub(r"%(?![0-9A-Fa-f]{2})", "%25", url), safe="%/:=&?~+!$,;'@()*[]")


def is_page_for_file(start: bytes, name: str) -> bool:
    """Whether a download that begins so is a site's login or error page. Some "workbooks" are HTML tables."""
    if not re.match(rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html)", start):
        return False
    return not name.lower().endswith((".xls", ".htm", ".html")) or _asks_for_password(LexborHTMLParser(start))


def _links(tree: LexborHTMLParser, url: str, feed: Feed) -> Iterator[tuple[LexborNode, str]]:
    attribute = feed.link_attribute.lower()
    base = tree.css_first("base[href]")
    try:
        nodes = tree.css(feed.links or ("a[href]" if attribute == "href" else f"[{attribute}]"))
    except SelectolaxError:
        raise BadConfig(f'links = "{feed.links}" is not a CSS selector.') from None
    if nodes and not any(attribute in node.attributes for node in nodes):
        hint = f"Set link_attribute to one of: {printable(', '.join(nodes[0].attributes)) or '(they have none)'}."
        raise BadConfig(f'The elements that links selects have no "{attribute}".', hint)
    for node in nodes:
        target = (node.attributes.get(attribute) or "").strip()
        with suppress(ValueError):
            link = urldefrag(urljoin(urljoin(url, base.attributes["href"] if base else ""), target)).url
            if target and not _SORTING.match(target) and link.startswith(("https:", "http:")):
                yield node, encoded(link)


def _next_page(tree: LexborHTMLParser, url: str) -> str | None:
    node = tree.css_first("a[rel~=next i][href], link[rel~=next i][href]")
    with suppress(ValueError):
        link = encoded(urldefrag(urljoin(url, node.attributes["href"])).url) if node else ""
        # At another path, "next" is the next day or folder.
        if same_origin(link, url) and (urlsplit(link).path == urlsplit(url).path or _NUMBERED.search(link)):
            return link
    return None


def _headings(tree: LexborHTMLParser) -> list[str]:
    return [" ".join(node.text().split()) for node in tree.css("title, h1, h2")]


def _names(url: str) -> list[str]:
    parts = urlsplit(url)
    return [_last_step(parts.path), *(posixpath.basename(value) for _, value in parse_qsl(parts.query))]


def _asked_name(link: str, url: str, feed: Feed) -> str | None:
    """The name of what would pass for a page, if the feed's `files` asks for it."""
    return next((name for name in _names(link) if name not in _names(url) and asks_for(feed, name)), None)


def _last_step(path: str) -> str:
    return unquote(path).rpartition("/")[2]


def _is_below(link: str, url: str) -> bool:
    return re.fullmatch(r"/[^?]+", unquote(link).removeprefix(unquote(url).rstrip("/"))) is not None


def _is_child(link: str, url: str, is_index: bool) -> bool:
    """A name with no extension counts only in the page's own folder: elsewhere it is the site's navigation."""
    own, path = (unquote(urlsplit(one).path) for one in (url, link))
    folder, name = posixpath.split(path)
    # An index may itself be a file of its folder, as /out/index.html is.
    is_beside = is_index and _PAGE.search(own) is not None and folder == posixpath.dirname(own) and path != own
    return bool(name) and (is_beside or (folder.rstrip("/") == own.rstrip("/") and (is_index or "?" not in url + link)))


def _asks_for_password(tree: LexborHTMLParser) -> bool:
    return tree.css_first("input[type=password i]") is not None


def _is_listing(tree: LexborHTMLParser, page: FolderIndex, url: str, feed: Feed, is_active: bool) -> bool:
    """False for a missing folder; any other page that is no listing raises.

    A blank page that `is_active` would be filled in, or left for another, by a browser.
    """
    if feed.links and (page.files or page.folders or page.foreign):
        return True
    headings = _headings(tree)
    text = " ".join((tree.body.text(separator=" ") if tree.body else "").split())
    found_files = any(file_name(link.url) or asks_for(feed, link.name) for link in page.files + page.foreign)
    if not (found_files or page.folders) and (_MISSING.search(text) or "Not Found" in headings):
        return False
    if any(map(_INDEX.search, headings)):
        return True
    where = f"The page {printable(unquote(urlsplit(url).path))} of {urlsplit(url).netloc}"
    if _asks_for_password(tree):
        raise SourceError(f"{where} is a login page, not a list of files.", "Check the feed's credentials.")
    if is_active and not (text or found_files or page.folders or _has_list(tree, feed)):
        raise SourceError(f"{where} is not a list of files. Only a browser can show it.", _CHECK_SETTINGS)
    trouble = next(filter(_TROUBLE.search, headings if found_files else [*headings, text]), None)
    is_empty = not text or _EMPTY.search(text) or _has_list(tree, feed) or _names_its_day(headings, url, feed)
    if trouble is None and (found_files or page.folders or is_empty):
        return True
    said = printable(trouble or next(filter(None, headings), text))[:100]
    raise SourceError(f'{where} is not a list of files. It says "{said}".', _CHECK_SETTINGS)


def _names_its_day(headings: list[str], url: str, feed: Feed) -> bool:
    """A page that is headed by the date that was asked for is that day's folder."""
    dates = re.findall(r"\d[\d._-]{5,}\d", unquote(url).split("/", 3)[-1]) if is_dated(feed.url or "") else []
    return any(day in heading for day in dates for heading in headings)


def _has_list(tree: LexborHTMLParser, feed: Feed) -> bool:
    """Whether the page has the place where its files would be: an empty list, or one with other entries."""
    if feed.link_attribute != "href" and tree.css_first(f"[{feed.link_attribute}]"):
        return True
    lists = tree.css("ul, ol, table")
    return (
        any(not node.css_first("li, td") for node in lists) or tree.css_first("a[href='../'], a[href='..']") is not None
    )
