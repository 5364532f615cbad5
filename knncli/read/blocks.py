"""Cut delimited text into blocks of whole, well-formed rows, and let pandas parse each.

pandas pads short rows and shifts long ones without a word, so it only sees checked blocks. A few
array passes prove most text tidy. The rest is rewritten record by record, or refused by line.
"""

import csv
import io
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from knncli.core.errors import DataError
from knncli.core.ragged import Array, starts_of
from knncli.core.wording import counted
from knncli.read.layout import Layout
from knncli.read.records import SPACES, joined, lines_of, split_records
from knncli.read.source import decoded
from knncli.read.table import Column
from knncli.read.texts import NUMBER_GAP_MARKERS, Texts

_GAPS = sorted(
    {case(marker) for marker in NUMBER_GAP_MARKERS for case in (str, str.upper, str.title)} | {"NaN"}
)
_NEWLINE, _RETURN, _QUOTE = b'\n\r"'


@dataclass(frozen=True)
class OnDisk:
    """Bytes that stay in their file, since a large table's text can outweigh its numbers."""

    path: str
    offset: int
    stamp: tuple[int, int]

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


@dataclass(frozen=True)
class TextBlock:
    source: bytes | OnDisk
    starts: Array
    delimiter: str
    width: int
    lines: Array | int  # the line number of each row, or of the first where they run on

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def data(self) -> bytes:
        size = int(self.starts[-1])
        return self.source[:size] if isinstance(self.source, bytes) else self.source.read(size)

    def first(self, count: int) -> "TextBlock":
        return replace(self, starts=self.starts[: count + 1])

    def line(self, row: int) -> str:
        return f"line {self.lines + row if isinstance(self.lines, int) else self.lines[row]}"

    def cells(self, rows: Array) -> list[list[str]]:
        data = self.data
        if len(rows) < len(self):
            spans = zip(self.starts[rows].tolist(), self.starts[rows + 1].tolist(), strict=True)
            data = b"".join([data[start:stop] for start, stop in spans])
        text = io.StringIO(data.decode(), newline="")
        return list(csv.reader(text, delimiter=self.delimiter, skipinitialspace=True))

    def plain_lines(self, delimiter: str) -> list[str] | None:
        data = self.data
        if b'"' in data or (delimiter != self.delimiter and delimiter.encode() in data):
            return None
        text = "\n" + data.decode().replace(self.delimiter, delimiter)
        if b"\r" in data:
            text = text.replace("\r", "")
        while b" " in data and (f"{delimiter} " in text or "\n " in text):
            text = text.replace(f"{delimiter} ", delimiter).replace("\n ", "\n")
        return text.split("\n")[1:-1]

    def text(self, position: int) -> Texts:
        return Texts.of(self._frame([position], dtype=object, na_filter=False)[position].to_numpy())

    def parse(self, positions: Sequence[int], layout: Layout) -> dict[int, Column]:
        texts = {at: "category" if repeats else object for at, repeats in layout.text_columns.items()}
        gaps = {at: _GAPS for at in positions if at not in texts} if texts else _GAPS
        frame = self._frame(positions, dtype=texts or None, na_values=gaps, decimal=layout.decimal or ".")
        columns, padded = {}, None
        for position, series in frame.items():
            if isinstance(series.dtype, pd.CategoricalDtype):
                levels = series.array.categories.to_numpy(object)
                columns[position] = Column(texts=Texts(series.array.codes.astype(np.int32), levels))
                continue
            values = series.to_numpy()
            if values.dtype.kind == "i":
                padded = self._pads_integers() if padded is None else padded
                small = values.astype(np.int32)
                values = values.astype(float) if padded else small if (small == values).all() else values
            if values.dtype.kind in "iuf":
                columns[position] = Column(values.astype(float) if values.dtype.kind == "u" else values)
            elif position in texts:
                columns[position] = Column(texts=Texts.of(values))
            elif pd.api.types.infer_dtype(values, skipna=False) == "string":
                columns[position] = Column(texts=Texts.of(values))
            else:  # pandas has turned some cells into booleans, huge integers or gaps
                columns[position] = Column(texts=self.text(position))
        return columns

    def _pads_integers(self) -> bool:
        """Whether any cell might be an integer with a plus sign or a leading zero, like 007."""
        text = np.frombuffer(self.data, np.uint8)
        digit = text - np.uint8(48) < 10
        opens = np.append(True, (text[:-2] == ord(self.delimiter)) | (text[:-2] <= _QUOTE))
        return bool((opens & digit[1:] & ((text[:-1] == 48) | (text[:-1] == 43))).any())

    def _frame(self, positions: Sequence[int], **how: Any) -> Any:
        return pd.read_csv(
            io.BytesIO(self.data),
            sep=self.delimiter,
            header=None,
            usecols=None if len(positions) == self.width else list(positions),
            skipinitialspace=True,
            skip_blank_lines=False,
            keep_default_na=False,
            low_memory=False,
            **how,
        )


def tidy_block(data: bytes, layout: Layout, first_line: int) -> TextBlock | None:
    """`data` as it stands, if each line is one row of the right width with regular quoting."""
    if len(layout.delimiter.encode()) > 1 or layout.delimiter == SPACES or not data.endswith(b"\n"):
        return None
    text, delimiter = np.frombuffer(data, np.uint8), ord(layout.delimiter)
    ends = np.flatnonzero(text == _NEWLINE)
    starts = np.append(0, ends + 1)
    if b"\r" in data and np.count_nonzero(text == _RETURN) != np.count_nonzero(text[ends - 1] == _RETURN):
        return None
    separators = _Counter(text == delimiter)
    before = separators.before(ends)
    if b'"' in data:
        quotes = np.flatnonzero(text == _QUOTE)
        quotes_before = np.searchsorted(quotes, ends)
        edge = np.zeros(256, bool)
        edge[[delimiter, _NEWLINE, _RETURN, _QUOTE]] = True
        if (quotes_before % 2).any() or not (
            edge[text[quotes[::2] - 1]].all() and edge[text[quotes[1::2] + 1]].all()
        ):
            return None
        before -= starts_of(np.diff(separators.before(quotes))[::2])[quotes_before // 2]
    if (np.diff(before, prepend=0) != layout.width - 1).any() or _has_false_rows(data, text, starts, layout):
        return None
    return TextBlock(data, starts.astype(np.uint32), layout.delimiter, layout.width, first_line)


def _has_false_rows(data: bytes, text: Array, starts: Array, layout: Layout) -> bool:
    """Rows of nothing but separators, or the header again where two files were joined."""
    filler = np.zeros(256, bool)
    filler[list(f'{layout.delimiter} \t\r\n"'.encode())] = True
    opening = text[starts[:-1]]
    hollow = filler[opening] & filler[text[starts[1:] - 2]] | (opening == _NEWLINE)
    if hollow.any() and (np.diff(_Counter(~filler[text]).before(starts[1:] - 1), prepend=0) == 0).any():
        return True
    if layout.header is None or layout.width == 1:
        return False
    # Compare whole lines only where the first bytes agree.
    for quote in ("", '"'):
        line = layout.delimiter.join(quote + name + quote for name in layout.header).encode()
        alike = starts[:-1][opening == line[0]]
        for at, byte in enumerate(line[:64]):
            alike = alike[text.take(alike + at, mode="clip") == byte]
        if any(data.startswith(line, start) for start in alike):
            return True
    return False


class _Counter:
    """How many flags are set before given positions, through a count per 64 of them."""

    def __init__(self, flags: Array) -> None:
        packed = np.packbits(flags, bitorder="little")
        self._words = np.append(packed, np.zeros(8 - len(packed) % 8, np.uint8)).view("<u8")
        self._totals = starts_of(np.bitwise_count(self._words))

    def before(self, positions: Array) -> Array:
        word, below = positions >> 6, (np.uint64(1) << (positions & 63).astype(np.uint64)) - np.uint64(1)
        return self._totals[word] + np.bitwise_count(self._words[word] & below)


def mended_block(
    data: bytes, layout: Layout, name: str, first_line: int, last: bool
) -> tuple[TextBlock, list[str]]:
    """The rows of `data` rewritten as tidy text, and the lines that it used: an open quote waits for more."""
    lines = lines_of(decoded(data, name, first_line))
    rows, numbers, width = [], [], layout.width
    for record in split_records(lines, layout.delimiter, width):
        cells, line = record.cells, first_line + record.index
        if record.fault == "open" and not last:
            del lines[record.index :]
            break
        if record.fault and not (layout.delimiter == "\t" and len(cells) == width):
            raise DataError(f"{name}, line {line}: a quote opens here and is not closed where its cell ends")
        if record.blank or (width > 1 and cells[:width] == layout.header):
            continue
        if len(cells) != width:
            if len(cells) < width or "".join(cells[width:]).strip():
                raise DataError(f"{name}, line {line}: {_misfit(len(cells), layout)}")
            del cells[width:]
        rows.append(cells)
        numbers.append(line)
    delimiter = (
        layout.delimiter if len(layout.delimiter.encode()) == 1 and layout.delimiter != SPACES else "\t"
    )
    encoded = [(line + "\n").encode() for line in joined(rows, delimiter)]
    starts = starts_of(np.fromiter(map(len, encoded), np.intp, len(encoded)))
    return TextBlock(b"".join(encoded), starts, delimiter, width, np.array(numbers)), lines


def _misfit(found: int, layout: Layout) -> str:
    counts = f"{counted(found, 'field')} where the {'header has' if layout.header else 'other rows have'} {layout.width}"
    if found < layout.width:
        return f"{counts}. The row is cut off, or is not part of the table"
    return f"{counts}. Quote any cell that holds the separator, or check --delimiter"
