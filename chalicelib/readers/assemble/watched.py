"""What the first pass over a file shows besides its records."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from chalicelib.core.config import Feed
from chalicelib.core.model import Part, SheetReport
from chalicelib.readers.assemble.chunks import Chunk, Content
from chalicelib.readers.assemble.composite_id import id_advice
from chalicelib.readers.assemble.row_notes import Tally
from chalicelib.readers.assemble.stray_rows import stray_rows


class Watched:
    """Stands in for a file's content while a part is made of it."""

    def __init__(self, content: Content) -> None:
        self._content = content
        self.room, self.typed_by_hand, self.fields = content.room, content.typed_by_hand, content.fields
        self._tally: Tally | None = None
        self._held: list[Chunk] | None = []
        """The chunks, if the part holds them all in memory anyway."""

    def chunks(self, tally: Tally) -> Iterator[Chunk]:
        if self._tally:
            return self._content.chunks(tally)
        self._tally = tally
        return self._first_pass(tally)

    def reports(self) -> list[SheetReport]:
        return self._content.reports()

    def completed(self, part: Part, feed: Feed) -> Part:
        tally = self._tally
        assert tally
        advice, strays = id_advice(part, feed, self._again), stray_rows(tally.issues, self._again)
        issues = chain(advice, part.issues, tally.more_issues, strays)
        return replace(part, rejected_ids=tally.rejected_ids, cut_off=tally.cut_off, issues=issues)

    def _first_pass(self, tally: Tally) -> Iterator[Chunk]:
        room = self.room
        for chunk in self._content.chunks(tally):
            yield chunk
            if self._held is not None:
                self._held.append(chunk)
                if (room := room - chunk.pack()) < 0:
                    self._held = None

    def _again(self) -> Iterator[Chunk]:
        return self._content.chunks(Tally()) if self._held is None else iter(self._held)
