"""Walk through delimited text: first its layout, then its rows in blocks."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from knncli.core.options.reading import ReadOptions
from knncli.core.report import Reporter
from knncli.core.wording import counted, quoted
from knncli.read.buffer import LineBuffer, line_count
from knncli.read.cutting import cut_block
from knncli.read.expected import Expected
from knncli.read.footer import footer_size
from knncli.read.layout import Layout, sniff
from knncli.read.records import WHOLE_LINE, lines_of
from knncli.read.separators import starts_with_rows
from knncli.read.text_block import OnDisk, TextBlock

AsLines = Callable[[list[str]], bool]  # given the first lines, whether each is one cell, with no header

# Each column of each block takes some calls, so a wide table has larger blocks.
LEAST_BLOCK_BYTES, BLOCK_BYTES_PER_COLUMN, MOST_BLOCK_BYTES = 1 << 20, 8000, 10 << 20
LINES_TRIED_SINGLY = 20  # if so many lines of queries do not settle their layout, the whole head decides


def read_layout(
    buffer: LineBuffer, options: ReadOptions, expected: Expected | None, as_lines: AsLines | None = None
) -> Layout | None:
    """Read enough to tell the layout, and step to the first row. None if there is no table.

    Queries are judged by the fewest lines that settle it, so that a file reads as a slow pipe does.
    """
    if options.skip_rows and not (expected and _has_no_lines_to_skip(buffer, options, expected)):
        buffer.skip(options.skip_rows)
    while True:
        buffer.skip_blank_lines(b"\t,;" if expected is None else b"")
        for head, is_complete in _growing_heads(buffer, singly=expected is not None):
            lines = lines_of(buffer.decoded(b"".join(head)))
            if as_lines is not None and as_lines(lines):
                return Layout(WHOLE_LINE, 1, None, None, frozenset({0}), number_missing_markers=[])
            layout = sniff(buffer.name, lines, buffer.line, options, expected, is_complete=is_complete)
            if layout is not None:
                buffer.advance(sum(map(len, head[: layout.first_line])), layout.first_line)
                return layout
        buffer.advance(sum(map(len, head)), len(head))  # nothing but separators so far
        if buffer.ended and not buffer.data:
            return None


def _growing_heads(buffer: LineBuffer, *, singly: bool) -> Iterator[tuple[list[bytes], bool]]:
    """With `singly`, the first line, the first two and so on. Last, the complete head."""
    tried = 0
    while True:
        head, is_complete = buffer.head()
        while singly and tried < min(len(head), LINES_TRIED_SINGLY):
            tried += 1
            yield head[:tried], False
        if is_complete:
            yield head, True
            return
        buffer.read()


def _has_no_lines_to_skip(buffer: LineBuffer, options: ReadOptions, expected: Expected) -> bool:
    """--skip-rows may be meant for the training table alone, and must cost no query."""
    for head, _ in _growing_heads(buffer, singly=True):
        if starts_with_rows(lines_of(b"".join(head).decode(errors="replace")), options, expected):
            return True
        if len(head) >= options.skip_rows:
            break
    return False


def read_blocks(
    buffer: LineBuffer, layout: Layout, reporter: Reporter, file: OnDisk | None = None
) -> Iterator[TextBlock]:
    """The rows. An error follows the good rows before it. Blocks point into `file` where they can."""
    least = min(max(BLOCK_BYTES_PER_COLUMN * layout.width, LEAST_BLOCK_BYTES), MOST_BLOCK_BYTES)
    passed_over = 0
    while True:
        while not (buffer.ended or layout.of_queries) and len(buffer.data) < least:
            buffer.read()
        data = buffer.whole_lines()
        size, error = buffer.check_text(data)
        # Lines that may be notes wait in the buffer: they are notes only if no row follows them.
        data = data[: size if error else size - footer_size(data, layout)]
        if data:
            cut = cut_block(data, layout, buffer.name, buffer.line, last=buffer.ended and not error)
            block, error = cut.block, cut.error or error
            if file is not None and block.source is data:
                block = replace(block, on_disk=replace(file, offset=buffer.offset))
            if layout.of_queries and cut.lines > len(block):
                passed_over += cut.lines - line_count(block.data)
            buffer.advance(cut.size, cut.lines)
            if len(block):
                yield block
        if error:
            raise error
        if buffer.ended:
            break
        buffer.refuse_long_row(0)
        buffer.read()
    if passed_over > 0:
        reporter.note(f"{buffer.name}: passed over {counted(passed_over, 'line')} holding no query")
    if notes := list(filter(None, (line.strip('\r\n\t ,;|"') for line in lines_of(buffer.data.decode())))):
        reporter.note(
            f"{buffer.name}: skipped {counted(len(notes), 'line')} under the table: {quoted(notes[0])}"
        )
