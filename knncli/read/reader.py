"""The one reader: a whole table for training, or a stream of small tables for queries."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from knncli.core.errors import DataError
from knncli.core.frozen import frozen
from knncli.core.memory import release_freed_memory, require_memory
from knncli.core.options.reading import ReadOptions
from knncli.core.report import Reporter
from knncli.core.threads import in_parallel
from knncli.read.buffer import LineBuffer
from knncli.read.chunks import is_utf8
from knncli.read.delimited import AsLines, read_blocks, read_layout
from knncli.read.expected import Expected
from knncli.read.json_lines import read_objects, starts_with_object
from knncli.read.layout import Layout
from knncli.read.parsing import parse_block
from knncli.read.query_totals import without_final_totals
from knncli.read.source import Source, in_memory, is_file, open_source
from knncli.read.summaries import note_summaries, summary_rows, warn_of_false_total
from knncli.read.table import ParsedColumn, Table, Wanted, distinct_names
from knncli.read.text_block import OnDisk, TextBlock

Origin = Any  # a path, "-" for standard input, an open file, or anything that converts to a DataFrame
Result = TypeVar("Result")
ParsedBlock = tuple[TextBlock, dict[int, ParsedColumn]]

# A batch of queries ends at either limit, which bounds the memory of a stream.
BATCH_BYTES = 24 << 20
BATCH_VALUES = 6 << 20
VALUES_PER_ANSWER = 56  # what a query's neighbours and prediction weigh, counted as columns
KEPT_IN_MEMORY = 32 << 20  # bytes; the text of a larger file is read again where it is needed
LARGE_TABLE = 20 << 20  # values
LONG_COLUMN = 100_000  # rows; joining shorter ones is quicker than waking a thread
BYTES_PER_VALUE = 20  # its parsed column, the encoded matrix and that matrix's float32 tiles


@frozen
class _Request:
    """What the caller knows of a table beforehand."""

    wanted: Wanted | None
    expected: Expected | None = None  # for queries
    as_lines: AsLines | None = None


def read_table(
    origin: Origin,
    options: ReadOptions,
    reporter: Reporter,
    wanted: Wanted | None = None,
    *,
    as_lines: AsLines | None = None,
) -> Table:
    (table,) = _tables(origin, options, reporter, _Request(wanted, as_lines=as_lines))
    if not len(table):
        raise DataError(f"{table.name} has {'a header but no rows' if table.names else 'no rows'}")
    return table


def stream_tables(
    origin: Origin, options: ReadOptions, reporter: Reporter, expected: Expected, wanted: Wanted
) -> Iterator[Table]:
    """Consecutive parts of a table, each as soon as it is there. There is always one, maybe empty."""
    return _tables(origin, options, reporter, _Request(wanted, expected))


def up_to_first_error(tables: Iterable[Table], read: Callable[[Table], Result]) -> Iterator[Result]:
    """`read` of each table. Where it refuses a row, the rows before that one still come first."""
    for table in tables:
        try:
            result = read(table)
        except DataError as error:
            # Bisect: the rows before `good` have been read, and one before `bad` cannot be.
            good, bad, results, first_error = 0, len(table), [], error
            while bad - good > 1:
                middle = (good + bad) // 2
                try:
                    results.append(read(table.take(np.arange(good, middle))))
                    good = middle
                except DataError as earlier_error:
                    bad, first_error = middle, earlier_error
            yield from results
            raise first_error from None
        yield result


def _tables(origin: Origin, options: ReadOptions, reporter: Reporter, request: _Request) -> Iterator[Table]:
    if not is_file(origin):
        from knncli.read.frames import object_table  # only frames and Parquet wait for pandas

        yield object_table(origin, options, request.expected, request.wanted)
        return
    with open_source(origin) as source:
        if source.kind == "parquet":
            from knncli.read.parquet import parquet_table

            yield parquet_table(source, options, request.wanted)
            return
        if source.kind == "workbook":
            from knncli.read.workbooks import sheet_as_csv

            text = sheet_as_csv(source, options.sheet, reporter)
            source = replace(in_memory(source.name, text, "utf-8"), kind="workbook")
            options = replace(options, delimiter=",", decimal=None)
        yield from _text_tables(source, options, reporter, request)


def _text_tables(
    source: Source, options: ReadOptions, reporter: Reporter, request: _Request
) -> Iterator[Table]:
    expected, wanted, encoding = request.expected, request.wanted, source.encoding or options.encoding
    buffer = LineBuffer(source, encoding, promptly=expected is not None and source.pipe is not None)
    if not options.skip_rows:
        buffer.skip_blank_lines()
    if is_json := starts_with_object(buffer):
        layout, blocks = read_objects(buffer, expected, reporter)
    elif found := read_layout(buffer, options, expected, request.as_lines):
        # A workbook's numbers were written out with a point.
        layout = replace(found, decimal=".") if source.kind == "workbook" else found
        file = _large_file(source) if expected is None and is_utf8(encoding) else None
        blocks = read_blocks(buffer, layout, reporter, file)
    else:
        yield Table(source.name, [], [], {}, options)
        return
    for note in layout.notes:
        reporter.note(f"{source.name}: {note}")
    header = _header_table(source.name, layout, options)
    parser = _Parser(header, layout, sorted(wanted(header)) if wanted else range(layout.width))
    drops_totals = not (is_json or options.keep_totals) and layout.width > 1
    if expected is not None:
        if drops_totals:
            every_column = replace(parser, positions=range(layout.width))
            blocks = without_final_totals(blocks, every_column.table_of, reporter)
        yield from _batches(blocks, parser, promptly=buffer.promptly)
        return
    table = _whole_table(source, blocks, parser, reporter)
    if drops_totals and len(summaries := summary_rows(table)):
        note_summaries(table, summaries, reporter)
        # A label such as "Total" has turned columns of numbers into text, so the rest is parsed anew.
        table = replace(table, columns={}).take(np.delete(np.arange(len(table)), summaries))
        table = parser.table_of(table.blocks)
    elif drops_totals and len(table):
        warn_of_false_total(table, reporter)
    yield table


def _large_file(source: Source) -> OnDisk | None:
    if source.path is None or (source.size or 0) <= KEPT_IN_MEMORY:
        return None
    return OnDisk(source.path, 0, OnDisk.stamp_of(source.stream.fileno()))


def _header_table(name: str, layout: Layout, options: ReadOptions) -> Table:
    return Table(
        name,
        distinct_names(layout.header or [""] * layout.width),
        blocks=[],
        columns={},
        options=options,
        has_header=bool(layout.header),
        unnamed=frozenset(at for at, cell in enumerate(layout.header or []) if not cell.strip()),
        delimiter=layout.delimiter,
        decimal=layout.decimal,
        number_missing_markers=frozenset(marker.casefold() for marker in layout.number_missing_markers),
    )


@frozen
class _Parser:
    header: Table  # with no rows
    layout: Layout
    positions: Sequence[int]  # the columns to parse

    def parse(self, block: TextBlock) -> ParsedBlock:
        return block.unloaded(), parse_block(block, self.positions, self.layout)

    def table_of(self, blocks: Sequence[Any]) -> Table:
        return self.joined(
            list(in_parallel(self.parse, blocks) if len(blocks) > 1 else map(self.parse, blocks))
        )

    def joined(self, parts: list[ParsedBlock]) -> Table:
        # Popping frees each part once it is joined, so the table is never held twice.
        positions = self.positions if parts else ()
        mapper = in_parallel if sum(len(block) for block, _ in parts) > LONG_COLUMN else map
        pieces = ([columns.pop(position) for _, columns in parts] for position in positions)
        joined = dict(zip(positions, mapper(ParsedColumn.joined, pieces), strict=True))
        return replace(self.header, blocks=[block for block, _ in parts], columns=joined)


def _whole_table(source: Source, blocks: Iterator[TextBlock], parser: _Parser, reporter: Reporter) -> Table:
    def affordable_blocks() -> Iterator[TextBlock]:
        """The share of the file read so far foretells the whole, so a file too large is refused early."""
        held = 0
        for block in blocks:
            held += BYTES_PER_VALUE * len(block) * len(parser.positions)
            held += 0 if block.on_disk else block.size
            require_memory(held / (source.share_read() if source.share_read else 1), source.name)
            yield block

    parts = []
    with reporter.stage(f"Reading {source.name}", source.size):
        for block, columns in in_parallel(parser.parse, affordable_blocks()):
            parts.append((block, columns))
            reporter.advance(block.size)
    table = parser.joined(parts)
    if len(table) * len(parser.positions) > LARGE_TABLE:
        release_freed_memory()
    return table


def _batches(blocks: Iterator[TextBlock], parser: _Parser, *, promptly: bool) -> Iterator[Table]:
    """At least one, unless the first row is bad. An error follows the good rows before it."""
    batch: list[TextBlock] = []
    is_first = True
    try:
        for block in blocks:
            batch.append(block)
            values = sum(map(len, batch)) * (parser.layout.width + VALUES_PER_ANSWER)
            is_full = values > BATCH_VALUES or sum(part.size for part in batch) > BATCH_BYTES
            if promptly or is_full:
                yield parser.table_of(batch)
                batch, is_first = [], False
            if is_full:
                release_freed_memory()
    except DataError:
        if batch:
            yield parser.table_of(batch)
        raise
    if batch or is_first:
        yield parser.table_of(batch)
