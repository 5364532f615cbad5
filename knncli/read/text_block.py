"""A block of well-formed delimited rows, kept as their bytes."""

import io
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

import numpy as np

from knncli.core.arrays import Ints
from knncli.core.errors import DataError
from knncli.core.frozen import frozen
from knncli.core.ragged import starts_of
from knncli.read.arrow_csv import Dictionary, parse_columns
from knncli.read.quoting import csv_lines, csv_reader
from knncli.read.texts import Texts

FEW_ROWS = 32  # up to this many, plain Python is quicker than setting up Arrow's parser or array passes
SMALL_FILE_BYTES = 1 << 15  # up to this size, it is quicker than loading Arrow


@frozen
class OnDisk:
    """Bytes that stay in their file, since a large table's text can outweigh its numbers."""

    path: str
    offset: int
    stamp: tuple[int, int]  # the file's size and time of change

    @staticmethod
    def stamp_of(descriptor: int) -> tuple[int, int]:
        status = os.fstat(descriptor)
        return status.st_size, status.st_mtime_ns

    def read(self, size: int) -> bytes:
        try:
            with open(self.path, "rb") as file:
                if self.stamp_of(file.fileno()) == self.stamp:
                    file.seek(self.offset)
                    return file.read(size)
        except OSError:
            pass
        raise DataError(f"{self.path} changed while it was in use")


@frozen
class TextBlock:
    """Each row has `width` cells, and ends in LF or CRLF."""

    source: bytes | OnDisk
    starts: Ints  # (rows + 1,), the offset of each row and then the size
    delimiter: str  # one byte
    width: int
    lines: Ints | int  # the line number of each row, or of the first where they run on
    padded: bool = False  # whether a cell may start with spaces, which are no part of it
    on_disk: OnDisk | None = None  # where the file holds these very bytes

    @staticmethod
    def of_rows(
        rows: Sequence[Sequence[str]], lines: Sequence[int], delimiter: str, width: int
    ) -> "TextBlock":
        encoded = [(line + "\n").encode(errors="replace") for line in csv_lines(rows, delimiter)]
        starts = np.array(list(accumulate(map(len, encoded), initial=0)))
        return TextBlock(b"".join(encoded), starts, delimiter, width, np.array(lines, np.intp))

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def size(self) -> int:
        return int(self.starts[-1])

    @property
    def data(self) -> bytes:
        return self.source[: self.size] if isinstance(self.source, bytes) else self.source.read(self.size)

    @property
    def unpadded_data(self) -> bytes:
        """The rows without the spaces that stand before their cells."""
        if not self.padded:
            return self.data
        # Quotes are regular in a block, so every second piece lies outside them. Text has no NUL.
        pieces, separator = (b"\n" + self.data).split(b'"'), self.delimiter.encode()
        outside = b"\0".join(pieces[::2]).replace(separator + b" ", separator)
        for before in (separator, b"\n"):
            outside = re.sub(re.escape(before) + b" +", before.replace(b"\\", rb"\\"), outside)
        pieces[::2] = outside.split(b"\0")
        return b'"'.join(pieces)[1:]

    @property
    def is_small(self) -> bool:
        """Whether to split it in plain Python. Either way gives the same table."""
        return len(self) <= FEW_ROWS or self.size <= SMALL_FILE_BYTES

    def unloaded(self) -> "TextBlock":
        """The same block without its text, if the file can give that again."""
        return self if self.on_disk is None else replace(self, source=self.on_disk)

    def take(self, rows: Ints) -> "TextBlock":
        if len(rows) == len(self):
            return self
        starts = starts_of(self.starts[rows + 1] - self.starts[rows])
        lines = self.lines + rows if isinstance(self.lines, int) else self.lines[rows]
        return TextBlock(self._bytes_of(rows), starts, self.delimiter, self.width, lines, self.padded)

    def _bytes_of(self, rows: Ints) -> bytes:
        data = self.data
        if len(rows) == len(self):
            return data
        spans = zip(self.starts[rows].tolist(), self.starts[rows + 1].tolist(), strict=True)
        return b"".join([data[start:stop] for start, stop in spans])

    def line(self, row: int) -> str:
        return f"line {self.lines + row if isinstance(self.lines, int) else self.lines[row]}"

    def cells(self, rows: Ints) -> list[list[str]]:
        text = io.StringIO(self._bytes_of(rows).decode(), newline="")
        return list(csv_reader(text, delimiter=self.delimiter, skipinitialspace=self.padded))

    def verbatim_lines(self, positions: Sequence[int], delimiter: str) -> list[str] | None:
        """Adjacent columns cut straight from the lines, with `delimiter` between cells.

        None if they are not adjacent, or a cell may need quotes.
        """
        first, stop = positions[0], positions[-1] + 1
        if list(positions) != list(range(first, stop)):
            return None
        data = self.unpadded_data
        if b'"' in data or (delimiter != self.delimiter and delimiter.encode() in data):
            return None
        text = data.decode().replace(self.delimiter, delimiter)
        if b"\r" in data:
            text = text.replace("\r", "")
        lines = text.split("\n")[:-1]
        if first:
            lines = [line.split(delimiter, first)[-1] for line in lines]
        if stop < self.width:
            lines = [line.rsplit(delimiter, self.width - stop)[0] for line in lines]
        return lines

    def columns(self, positions: Sequence[int]) -> list[Sequence[str]]:
        if self.is_small:
            columns = list(zip(*self.cells(np.arange(len(self))), strict=True))
            return [columns[position] for position in positions]
        return [texts.cells().tolist() for texts in self.texts(positions)]

    def texts(self, positions: Sequence[int]) -> list[Texts]:
        if self.is_small:
            return list(map(Texts.of, self.columns(positions)))
        distinct, found = sorted(set(positions)), {}
        columns = parse_columns(self.unpadded_data, self.delimiter, self.width, distinct, as_text=distinct)
        for position, column in zip(distinct, columns, strict=True):
            assert isinstance(column, Dictionary)
            found[position] = Texts(column.codes, column.levels())
        return [found[position] for position in positions]

    def text(self, position: int) -> Texts:
        return self.texts([position])[0]
