"""Where a file's chunks wait between the pass that settles their types and the passes that use them."""

import os
import pickle
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from chalicelib.readers.assemble.chunks import Chunk
from chalicelib.readers.inference.columns import Column


class ChunkStore:
    """Keeps chunks in memory, then on disk. If the disk fills too it is `overflowed`, and the file is read again."""

    def __init__(self, room: int) -> None:
        self.overflowed = False
        self._room = room
        self._kept: list[Chunk] = []
        self._written: list[tuple[list[Column], int, int]] = []
        """The columns of each chunk on disk, which are shared and so stay here, and where the rest of it lies."""
        self._end = 0

    def add(self, chunk: Chunk) -> None:
        self._room -= chunk.pack()
        if self._room >= 0:
            self._kept.append(chunk)
        elif not self.overflowed:
            self._write(chunk)

    def __iter__(self) -> Iterator[Chunk]:
        yield from self._kept
        for columns, start, size in self._written:
            chunk, cells = pickle.loads(os.pread(self._file, size, start))
            yield replace(chunk, columns=dict(zip(columns, cells, strict=True)))

    def _write(self, chunk: Chunk) -> None:
        packed = pickle.dumps((replace(chunk, columns={}), list(chunk.columns.values())), pickle.HIGHEST_PROTOCOL)
        if self._end + len(packed) <= self._disk_room and os.write(self._file, packed) == len(packed):
            self._written.append((list(chunk.columns), self._end, len(packed)))
            self._end += len(packed)
        else:
            self.overflowed, self._kept, self._written = True, [], []
            os.ftruncate(self._file, 0)

    @cached_property
    def _disk_room(self) -> int:
        """Lambda's disk is small, and other steps of a load use it too."""
        return shutil.disk_usage(tempfile.gettempdir()).free // 2

    @cached_property
    def _file(self) -> int:
        file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file.fileno()
