"""XML, split into records as it streams by."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any, BinaryIO
from xml.etree.ElementTree import Element

from chalicelib.core import limits
from chalicelib.core.catalog import TEXT_KEY, Fields
from chalicelib.core.config import Feed
from chalicelib.core.errors import BadFile, did_you_mean
from chalicelib.core.model import Issue, Record
from chalicelib.core.names import fold
from chalicelib.readers.assemble.chunks import too_large
from chalicelib.readers.assemble.read_notes import ReadNotes
from chalicelib.readers.nested.documents import ParsedRecord
from chalicelib.readers.nested.path_nodes import too_deep
from chalicelib.readers.nested.xml_names import ElementNames, NamesClash, local
from chalicelib.readers.nested.xml_stream import BLOCK, grow

_SAMPLE_BLOCKS = 16
_NAMED = 20


def xml_records(source: BinaryIO, feed: Feed, known: Fields, notes: ReadNotes) -> Iterator[ParsedRecord]:
    """The outermost elements that `record` names, at any depth."""
    if not feed.record:
        hint = _suggest(sample_root(source, feed), feed)
        raise BadFile("it is XML, and the feed does not say which element is one record.", hint)
    names = ElementNames(feed, known)
    splitter, number, size = _RecordSplitter(feed.record, _first_step(feed.id[0]), names), 0, 0
    for top, fed in grow(source, feed.encoding, names.prefixes):
        size += fed
        records = splitter.take(top, ended=not fed)
        if size > limits.RECORD_BYTES + 3 * BLOCK:
            raise too_large(f"the element after {number:,} records" if number else "its first element")
        for record in () if names.clashes else records:
            number += 1
            yield number, record, size // len(records)
        if records or splitter.dropped:
            size = 0
    if names.clashes:
        raise NamesClash(names.clashes)
    if not number:
        _check_empty(sample_root(source, feed), feed, not known, notes)
    for name, count in splitter.others.most_common(_NAMED) if number else ():
        notes.issues.append(
            Issue(f"<{name}> has an ID too, but only <{feed.record}> is loaded: {count:,} left out.", kind="file")
        )


class _RecordSplitter:
    def __init__(self, record: str, id_name: str, names: ElementNames) -> None:
        self._wanted = fold(record).rpartition(":")[2]
        self._id_name, self._names = id_name, names
        self._holder: Element | None = None
        self.others = Counter[str]()
        """The elements beside the records that look like records themselves."""
        self.dropped = False
        """Whether the last block finished an element outside the records."""

    def take(self, top: Element, ended: bool) -> list[Record]:
        """Remove all that is finished from the tree, and give the records in it."""
        self.dropped = False
        try:
            return [_fields(element, self._names) for element in self._finished(top, ended)]
        except RecursionError:
            raise too_deep() from None

    def _is_record(self, element: Element) -> bool:
        return local(element.tag).casefold() == self._wanted

    def _finished(self, parent: Element, ended: bool) -> Iterator[Element]:
        children = list(parent)
        del parent[: len(children) if ended else -1]
        if holds_records := any(map(self._is_record, children)):
            self._holder = parent
        for child in children:
            finished = ended or child is not children[-1]
            if not self._is_record(child):
                self.dropped |= finished
                if (
                    finished
                    and (holds_records or parent is self._holder)
                    and _has(child, self._id_name)
                    and len(self.others) < _NAMED
                ):
                    self.others[local(child.tag)] += 1
                yield from self._finished(child, finished)
            elif finished:
                yield child


def _fields(element: Element, names: ElementNames) -> Record:
    """This is the inner loop of a register's import, so a child with no children of its own costs no call."""
    attributes = element.attrib
    fields: Record = attributes.copy()
    mixed = (text := element.text) and not text.isspace()
    value: Any
    children = names[element.tag]
    for child in element:
        if len(child):
            value = _fields(child, names)
        elif not (text := child.text):
            value = child.attrib or ""
        elif not (value := child.attrib):
            value = text
        elif not text.isspace():
            value[TEXT_KEY] = text
        if (text := child.tail) and not text.isspace():
            mixed = True
        name = children[child.tag]
        if name not in fields:
            fields[name] = value
        elif type(held := fields[name]) is list:
            held.append(value)
        elif name in attributes and f"@{name}" not in fields:
            fields[f"@{name}"], fields[name] = held, value
        else:
            fields[name] = [held, value]
    if mixed:
        fields[TEXT_KEY] = _all_text(element)
    return fields


def _all_text(element: Element) -> str:
    """Text with markup inside, as it reads. An empty element, such as a line break, separates the words around it."""
    inner = ((_all_text(child) or " ") + (child.tail or "") for child in element)
    return (element.text or "") + "".join(inner)


def sample_root(source: BinaryIO, feed: Feed) -> Element | None:
    """The root, with as much under it as the first blocks hold."""
    trees = [top for top, _ in islice(grow(source, feed.encoding), _SAMPLE_BLOCKS)]
    return next(iter(trees[-1]), None)


def _check_empty(root: Element | None, feed: Feed, first: bool, notes: ReadNotes) -> None:
    """An envelope with no records is normal, and a wrong `record` is not."""
    if root is None or not len(root):
        return
    if first or _holder_of_id(root, feed) or _repeated(root):
        names = {local(element.tag) for element in root.iter()}
        raise BadFile(
            f"it has no element <{feed.record}>.", did_you_mean(feed.record or "", names) or _suggest(root, feed)
        )
    notes.issues.append(Issue(f"The file has no element <{feed.record}>.", kind="file"))


def _suggest(root: Element | None, feed: Feed) -> str:
    likely = "NAME"
    if root is not None:
        only_child = root[0] if len(root) and len(root[0]) else root
        likely = _holder_of_id(root, feed) or _repeated(root) or local(only_child.tag)
    return f'Set record = "{likely}" for the feed, or pass --record {likely}.'


def _holder_of_id(root: Element, feed: Feed) -> str | None:
    wanted = _first_step(feed.id[0])
    return next((local(element.tag) for element in outermost_first(root) if _has(element, wanted)), None)


def _first_step(path: str) -> str:
    return fold(path).replace("/", ".").partition(".")[0].lstrip("@").rpartition(":")[2]


def _has(element: Element, wanted: str) -> bool:
    """Whether an attribute or a child has this local name."""
    return any(local(name).casefold() == wanted for name in (*element.attrib, *(child.tag for child in element)))


def _repeated(root: Element) -> str | None:
    """The name of the element with content that repeats most, just under the root or under a list inside it."""
    for parent in (root, *(child for child in root if not child.attrib)):
        counts = Counter(child.tag for child in parent if len(child) or child.attrib)
        for tag, count in counts.most_common(1):
            if count > 1:
                return local(tag)
    return None


def outermost_first(root: Element) -> Iterator[Element]:
    level = [root]
    while level:
        yield from level
        level = [child for element in level for child in element]
