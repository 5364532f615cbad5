"""Turn a chunk of delimited text into a block of well-formed rows, or refuse it by line.

The parser sees only checked blocks, so that it need not mend a row or name its line. Array
passes prove most lines sound; only the others are split one by one and written anew.
"""

from collections.abc import Sequence

import numpy as np

from knncli.core.arrays import Bools, Ints
from knncli.core.errors import DataError
from knncli.core.frozen import frozen
from knncli.core.ragged import ranges, starts_of
from knncli.core.wording import counted
from knncli.read.layout import Layout
from knncli.read.lines import NEWLINE, RETURN, SPACE, TAB, Survey, survey
from knncli.read.quoting import csv_lines
from knncli.read.records import SPACES, WIDE_SPACES, Record, lines_of, record_at
from knncli.read.text_block import FEW_ROWS, TextBlock

FEW_BYTES = 1 << 16
_BOM = "\ufeff"  # it opens a line where two files were joined


@frozen
class Cut:
    block: TextBlock
    size: int  # the bytes of the chunk that it covers: a quote left open waits for the next chunk
    lines: int
    error: DataError | None  # about the line after those


@frozen
class _Split:
    """What came of splitting some lines one by one."""

    records: list[Record]  # with no cells where they are no row
    stop: int | None = None  # the line where an unfinished or a broken record starts
    error: DataError | None = None


def cut_block(data: bytes, layout: Layout, name: str, first_line: int, *, last: bool) -> Cut:
    """`data` is UTF-8, and stops at the end of a line or of the file."""
    if len(data) <= FEW_BYTES and len(lines := data.splitlines(keepends=True)) <= FEW_ROWS:
        split = _split_lines(data, range(len(lines)), layout, name, first_line, last=last)
        rows = {first_line + record.index: record.cells for record in split.records if record.cells}
        block = TextBlock.of_rows(list(rows.values()), list(rows), _plain(layout.delimiter), layout.width)
        return Cut(block, sum(map(len, lines[: split.stop])), len(lines[: split.stop]), split.error)

    text, delimiter = _with_newlines(data), _plain(layout.delimiter)
    separated = _with_plain_delimiter(text, layout.delimiter)
    found = survey(separated or text, delimiter, layout.width, layout.header, keep_empty=layout.of_queries)
    suspect = found.suspect if separated else np.ones_like(found.suspect)
    split = _split_lines(data, np.flatnonzero(suspect).tolist(), layout, name, first_line, last=last)
    used = len(suspect) if split.stop is None else split.stop
    text, starts = _trimmed(separated or text, found)
    is_row = ~(found.blank | suspect)[:used]
    for record in split.records:
        is_row[record.index : record.end] = False
    rewritten = {record.index: record.cells for record in split.records if record.cells}
    text, starts, indices = _spliced(text, starts, is_row, rewritten, delimiter)
    runs_on = len(indices) == 0 or indices[-1] == len(indices) - 1
    numbers = first_line if runs_on else indices + first_line
    block = TextBlock(text, starts.astype(np.uint32), delimiter, layout.width, numbers, found.padded)
    size = len(data) if split.stop is None else sum(map(len, data.splitlines(keepends=True)[:used]))
    return Cut(block, size, used, split.error)


def _plain(delimiter: str) -> str:
    """A block's delimiter is one byte."""
    return delimiter if len(delimiter.encode()) == 1 and delimiter != SPACES else "\t"


def _with_newlines(data: bytes) -> bytes:
    """An LF in place of each lone CR, and after the last line."""
    if not data.endswith(b"\n"):
        data += b"\n"
    if b"\r" not in data:
        return data
    text = np.frombuffer(data, np.uint8)
    returns = np.flatnonzero(text == RETURN)
    lone = returns[text[returns + 1] != NEWLINE]
    if not len(lone):
        return data
    mended = text.copy()
    mended[lone] = NEWLINE
    return mended.tobytes()


def _with_plain_delimiter(data: bytes, delimiter: str) -> bytes | None:
    """The same lines with the `_plain` delimiter, or None if only a line-by-line split can tell."""
    if delimiter == _plain(delimiter):
        return data
    if b'"' in data or delimiter == WIDE_SPACES:
        return None
    if delimiter != SPACES:
        return None if b"\t" in data else data.replace(delimiter.encode(), b"\t")
    text = np.frombuffer(data, np.uint8)
    is_blank = (text == SPACE) | (text == TAB) | (text == RETURN)
    needless = is_blank & np.append(is_blank[1:] | (text[1:] == NEWLINE), False)
    tabbed = text[~needless].tobytes().replace(b" ", b"\t")
    return tabbed.replace(b"\n\t", b"\n").lstrip(b"\t")


def _split_lines(
    data: bytes, indices: Sequence[int], layout: Layout, name: str, first_line: int, *, last: bool
) -> _Split:
    """The records that start on those lines."""
    lines = lines_of(data.decode()) if indices else []
    records: list[Record] = []
    for at in indices:
        if records and at < records[-1].end:
            continue
        lines[at] = lines[at].lstrip(_BOM)
        record = record_at(lines, at, layout.delimiter, layout.width)
        if record.fault == "open" and not last:
            return _Split(records, at)
        try:
            record.cells[:] = _row(record, layout, f"{name}, line {first_line + at}")
        except DataError as error:
            return _Split(records, at, error)
        records.append(record)
    return _Split(records)


def _row(record: Record, layout: Layout, place: str) -> list[str]:
    """The record's cells, or none if it is blank or the header again."""
    cells, width = record.cells, layout.width
    if record.fault and not (layout.delimiter == "\t" and len(cells) == width):
        raise DataError(f"{place}: a quote opens here and is not closed where its cell ends")
    if record.blank and not layout.keeps(record):
        return []
    cells[0] = cells[0].lstrip(_BOM)
    if width > 1 and cells[:width] == layout.header:
        return []
    if len(cells) < width:
        remedy = "The row is cut off, or is not part of the table"
    elif "".join(cells[width:]).strip():
        remedy = "Quote any cell that holds the separator, or check --delimiter"
    else:
        return cells[:width]
    others = "header has" if layout.header else "other rows have"
    raise DataError(f"{place}: {counted(len(cells), 'field')} where the {others} {width}. {remedy}")


def _trimmed(data: bytes, found: Survey) -> tuple[bytes, Ints]:
    """The text without spare separators, and where its lines start."""
    if not found.spare.any():
        return data, found.starts
    keep = np.ones(len(data), bool)
    keep[ranges(found.stops - found.spare, found.spare)] = False
    return np.frombuffer(data, np.uint8)[keep].tobytes(), found.starts - starts_of(found.spare)


def _spliced(
    data: bytes, starts: Ints, is_row: Bools, anew: dict[int, list[str]], delimiter: str
) -> tuple[bytes, Ints, Ints]:
    """The sound lines and those written `anew`: their text, where each starts, and the line it came from.

    starts: (lines + 1,), offsets in `data`. is_row: (lines,), whether a line is sound.
    """
    count = int(np.count_nonzero(is_row))
    if not anew and is_row[:count].all():
        return data, starts[: count + 1], np.arange(count)
    spelled = ((line + "\n").encode() for line in csv_lines(anew.values(), delimiter))
    fresh = dict(zip(anew, spelled, strict=True))
    others = np.flatnonzero(~is_row)
    run_starts = starts[np.append(0, others + 1)].tolist()
    run_stops = starts[np.append(others, len(is_row))].tolist()
    runs = zip(run_starts, run_stops, [*others.tolist(), -1], strict=True)
    text = b"".join([data[start:stop] + fresh.get(after, b"") for start, stop, after in runs])
    lengths = np.diff(starts[: len(is_row) + 1]) * is_row
    lengths[list(fresh)] = list(map(len, fresh.values()))
    rows = np.flatnonzero(lengths)
    return text, starts_of(lengths[rows]), rows
