"""What the first pass over a file shows besides its records."""

from collections.abc import Iterator
from dataclasses import replace

from chalicelib.core.model import Part, SheetReport
from chalicelib.readers.assemble.chunks import Chunk, Content
from chalicelib.readers.assemble.row_notes import Tally


class Watched:
    """Stands in for a file's content while a part is made of it."""

    def __init__(self, content: Content) -> None:
        self._content = content
        self.room, self.typed_by_hand, self.fields = content.room, content.typed_by_hand, content.fields
        self._tally: Tally | None = None

    def chunks(self, tally: Tally) -> Iterator[Chunk]:
        self._tally = self._tally or tally
        return self._content.chunks(tally)

    def reports(self) -> list[SheetReport]:
        return self._content.reports()

    def completed(self, part: Part) -> Part:
        assert self._tally
        return replace(part, rejected_ids=self._tally.rejected_ids, cut_off=self._tally.cut_off)
