"""The one reader: a whole table for training, or a stream of small tables for queries."""

import codecs
import io
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from knncli.core.errors import DataError
from knncli.core.memory import require_memory
from knncli.core.options import Options
from knncli.core.report import Reporter
from knncli.core.threads import in_parallel
from knncli.read.blocks import OnDisk, TextBlock, mended_block, tidy_block
from knncli.read.frames import frame_table, parquet_table, sheet_as_csv
from knncli.read.layout import Expected, Layout, sniff
from knncli.read.records import MOST_RECORD_BYTES, lines_of
from knncli.read.source import Source, chunks, decoded, is_utf8, open_source
from knncli.read.table import Column, Table, distinct_names
from knncli.read.totals import without_totals

Origin = Any  # a path, "-" for standard input, or a DataFrame
Wanted = Callable[[Table], Sequence[int]]  # given a table's header, the columns worth parsing

HEAD_LINES, HEAD_BYTES = 150, 1 << 16
KEPT_IN_MEMORY = 32 << 20
BATCH_BYTES = 24 << 20


def read_table(origin: Origin, options: Options, reporter: Reporter, wanted: Wanted | None = None) -> Table:
    (table,) = _tables(origin, options, reporter, None, wanted)
    if not len(table):
        raise DataError(f"{table.name} has {'a header but ' * bool(table.names)}no rows")
    return table


def stream_tables(
    origin: Origin, options: Options, reporter: Reporter, expected: Expected, wanted: Wanted
) -> Iterator[Table]:
    """Consecutive parts of a table, each as soon as it is there. There is always one, maybe empty."""
    return _tables(origin, options, reporter, expected, wanted)


def _tables(
    origin: Origin, options: Options, reporter: Reporter, expected: Expected | None, wanted: Wanted | None
) -> Iterator[Table]:
    if not isinstance(origin, str | os.PathLike):
        yield frame_table(origin, "the DataFrame", options)
        return
    with open_source(os.fspath(origin)) as source:
        if source.kind == "parquet":
            yield parquet_table(source, options)
            return
        if source.kind == "workbook":
            text, notes = sheet_as_csv(source, options.sheet)
            for note in notes:
                reporter.note(f"{source.name}: {note}")
            source = Source(source.name, io.BytesIO(text))
            options = replace(options, delimiter=",", encoding="utf-8", decimal=None)
        yield from _text_tables(source, options, reporter, expected, wanted)


def _text_tables(
    source: Source, options: Options, reporter: Reporter, expected: Expected | None, wanted: Wanted | None
) -> Iterator[Table]:
    text = _Text(source, options, streaming=expected is not None)
    layout = text.layout(expected)
    if layout is None:
        yield Table(source.name, [], [], {}, options)
        return
    for note in layout.notes:
        reporter.note(f"{source.name}: {note}")
    header = layout.header or [""] * layout.width
    unnamed = frozenset(at for at, name in enumerate(layout.header or []) if not name.strip())
    empty = Table(
        source.name,
        distinct_names(header),
        [],
        {},
        options,
        bool(layout.header),
        unnamed,
        layout.delimiter,
        layout.decimal,
    )
    positions = sorted(wanted(empty)) if wanted else range(layout.width)

    def parse(block: TextBlock) -> tuple[TextBlock, dict[int, Column]]:
        return block, block.parse(positions, layout) if positions else {}

    def assemble(parts: list[tuple[TextBlock, dict[int, Column]]], last: bool) -> Table:
        # Popping frees each part once it is joined, so the table is never held twice.
        columns = {at: Column.joined([parsed.pop(at) for _, parsed in parts]) for at in positions if parts}
        table = replace(empty, blocks=[block for block, _ in parts], columns=columns)
        table, notes = without_totals(table) if last else (table, [])
        for note in notes:
            reporter.note(note)
        return table

    if expected is None:
        parts, held, read = [], 0, 0
        with reporter.stage(f"Reading {source.name}", source.size):
            for block, columns in in_parallel(parse, text.blocks(layout)):
                size, in_memory = (
                    int(block.starts[-1]),
                    isinstance(block.source, bytes) and source.size is None,
                )
                # Parsed columns, the encoded matrix and its float32 tiles: about 20 bytes a value.
                held, read = held + 20 * len(block) * len(positions) + size * in_memory, read + size
                require_memory(held * max(1, (source.size or 0) / read), source.name)
                parts.append((block, columns))
                reporter.advance(size)
        yield assemble(parts, True)
        return
    batch: list[TextBlock] = []
    for block in text.blocks(layout):
        batch.append(block)
        values = sum(map(len, batch)) * (layout.width + 24)
        if (
            source.live
            or values > BATCH_BYTES // 4
            or sum(int(part.starts[-1]) for part in batch) > BATCH_BYTES
        ):
            yield assemble(list(in_parallel(parse, batch)), text.ended)
            batch = []
    yield assemble(list(in_parallel(parse, batch)), True)


class _Text:
    """The unread rest of a delimited file."""

    def __init__(self, source: Source, options: Options, streaming: bool) -> None:
        self._source, self._options, self._promptly = source, options, streaming and source.live
        self._chunks = chunks(source, options.encoding, promptly=streaming)
        self._buffer, self._offset, self._line = b"", 0, 1
        self.ended = False
        large = not streaming and (source.size or 0) > KEPT_IN_MEMORY and is_utf8(options.encoding)
        self._stamp = OnDisk.stamp_of(source.stream.fileno()) if large else None

    def _read(self) -> None:
        chunk = next(self._chunks, None)
        self.ended = chunk is None
        self._buffer += chunk or b""
        if len(self._buffer) - self._whole_lines() > MOST_RECORD_BYTES:
            decoded(self._buffer[:HEAD_BYTES].decode(errors="ignore").encode(), self._source.name, self._line)
            raise self._too_long()

    def _too_long(self) -> DataError:
        return DataError(
            f"{self._source.name}, line {self._line}: a row runs past the limit of "
            f"{MOST_RECORD_BYTES >> 20} MB. Is a quote left open?"
        )

    def _whole_lines(self) -> int:
        if self.ended:
            return len(self._buffer)
        # A last CR may be half of a CRLF.
        return self._buffer.rfind(b"\n") + 1 or self._buffer.rfind(b"\r", 0, -1) + 1

    def _advance(self, size: int, lines: int) -> None:
        self._buffer, self._offset, self._line = self._buffer[size:], self._offset + size, self._line + lines

    def layout(self, expected: Expected | None) -> Layout | None:
        """Read enough to tell the layout, and step to the first row."""
        wanted = HEAD_LINES + self._options.skip_rows
        while True:
            self._read()
            if self._buffer.startswith(codecs.BOM_UTF8):
                self._advance(len(codecs.BOM_UTF8), 0)
            head, whole = self._head(wanted)
            if whole or self.ended or self._promptly:
                lines = lines_of(decoded(head, self._source.name, self._line))
                layout = sniff(self._source.name, lines, self._options, expected)
                if self.ended or (layout and (whole or _settled(layout, expected))):
                    break
                if whole:  # nothing but blank lines so far
                    self._advance(len(head), len(lines))
        if layout is not None:
            self._advance(len("".join(lines[: layout.first_line]).encode()), layout.first_line)
        return layout

    def _head(self, wanted: int) -> tuple[bytes, bool]:
        """The first lines, fewer if they are long, and whether that is as many as the layout needs."""
        size, available = HEAD_BYTES, self._whole_lines()
        while True:
            lines = self._buffer[: min(size, available)].splitlines(keepends=True)
            lines = lines[: -1 if size < available else None][:wanted]
            enough = len(lines) == wanted or (size < available and len(lines) >= wanted - HEAD_LINES + 12)
            if enough or size >= available:
                return b"".join(lines), enough
            size *= 2

    def blocks(self, layout: Layout) -> Iterator[TextBlock]:
        # pandas pays for each column in each block, so a wide table takes longer ones.
        least = 0 if self._promptly else min(2000 * layout.width, MOST_RECORD_BYTES)
        while True:
            while not self.ended and not self._promptly and len(self._buffer) < max(least, 1 << 21):
                self._read()
            if data := self._buffer[: self._whole_lines()]:
                block = self._cut(data, layout)
                if len(block):
                    yield block
            if self.ended:
                return
            if len(self._buffer) > MOST_RECORD_BYTES:
                raise self._too_long()
            self._read()

    def _cut(self, data: bytes, layout: Layout) -> TextBlock:
        if not data.isascii() or b"\0" in data:
            decoded(data, self._source.name, self._line)
        complete = data + b"\n" if self.ended and data[-1:] not in b"\r\n" else data
        if (block := tidy_block(complete, layout, self._line)) is None:
            block, used = mended_block(data, layout, self._source.name, self._line, self.ended)
            self._advance(len("".join(used).encode()), len(used))
            return block
        if self._stamp is not None and self._source.path is not None and complete is data:
            block = replace(block, source=OnDisk(self._source.path, self._offset, self._stamp))
        self._advance(len(data), len(block))
        return block


def _settled(layout: Layout, expected: Expected | None) -> bool:
    """Whether the few lines that a slow producer has sent are a header or a row, rather than a title."""
    return expected is None or layout.header is not None or layout.width in expected.widths
