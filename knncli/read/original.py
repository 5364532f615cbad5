"""A file's own bytes, held so that it can be written back with only some cells changed."""

import io
import re
from collections.abc import Iterator
from itertools import accumulate, islice

import numpy as np

from knncli.core.arrays import Ints
from knncli.core.frozen import frozen
from knncli.core.memory import require_memory
from knncli.core.threads import slices
from knncli.read.records import SPACES, WIDE_SPACES, lines_of
from knncli.read.source import CHUNK_BYTES, open_source, unreadable_as_error
from knncli.read.table import Table
from knncli.read.text_block import TextBlock

COPIES = 6  # held at once: the bytes, the table, the text and its lines, and the output as text and bytes
CELLS_AT_ONCE = 1 << 19
QUOTED = r'"(?:[^"]++|"")*+"'
Span = tuple[int, int]


@frozen
class Original:
    """The reader takes this as an open file, so a pipe too is read only once."""

    name: str
    data: bytes  # unpacked
    is_text: bool
    is_plain_file: bool  # neither packed nor a pipe

    @staticmethod
    def of(path: str) -> "Original":
        whole = io.BytesIO()
        with open_source(path) as source, unreadable_as_error(source.name):
            if source.kind != "text":
                source.stream.seek(0)
            while chunk := source.stream.read(CHUNK_BYTES):
                whole.write(chunk)
                require_memory(COPIES * (source.size or whole.tell()), source.name)
        return Original(source.name, whole.getvalue(), source.kind == "text", source.path is not None)

    def read(self) -> bytes:
        return self.data


class NotDelimited(Exception):
    """The text does not hold the table's cells one after another, as JSON does not."""


def cell_spans(text: str, table: Table, rows: Ints) -> Iterator[list[Span]]:
    """For each of the rising `rows`, where each cell stands in `text`, with its quotes and padding."""
    blocks = [block for block in table.blocks if isinstance(block, TextBlock)]
    if len(blocks) < len(table.blocks):
        raise NotDelimited
    line_numbers = np.concatenate([_line_numbers(block) for block in blocks])
    line_starts = np.fromiter(accumulate(map(len, lines_of(text)), initial=0), np.intp)
    starts, width = line_starts[line_numbers[rows] - 1], len(table.names)
    patterns = _cell_patterns(table.delimiter)
    for part in slices(len(rows), max(1, CELLS_AT_ONCE // width)):
        for start, cells in zip(starts[part].tolist(), table.cells(rows[part]).tolist(), strict=True):
            for pattern in patterns:
                found = list(islice(pattern.finditer(text, start), width))
                typed = [match[1] for match in found]
                if typed == cells or (len(typed) == width and all(map(_spells, typed, cells))):
                    yield [match.span(1) for match in found]
                    break
            else:
                raise NotDelimited


def _line_numbers(block: TextBlock) -> Ints:
    """Where each row starts in the file, from 1: (rows,)."""
    return block.lines + np.arange(len(block)) if isinstance(block.lines, int) else block.lines


def _cell_patterns(delimiter: str) -> list[re.Pattern[str]]:
    """Each matches a cell as its group 1: first with quotes as CSV has them, then with quotes as text."""
    if delimiter in (SPACES, WIDE_SPACES):
        plain = r"\S+" if delimiter == SPACES else r"\S+(?: \S+)*"
        return [re.compile(rf"\ufeff?[ \t]*({cell})") for cell in (f"{QUOTED}|{plain}", plain)]
    escaped = re.escape(delimiter)
    plain = rf"[^{escaped}\r\n]*" if len(delimiter) == 1 else r"[^\r\n]*?"
    end = rf"(?:{escaped}|(?=[\r\n])|\Z)"
    return [re.compile(rf"\ufeff?({cell}){end}") for cell in (f" *{QUOTED} *|{plain}", plain)]


def _spells(typed: str, cell: str) -> bool:
    typed, cell = typed.strip(), cell.strip()
    return typed == cell or typed[1:-1].replace('""', '"').strip() == cell
