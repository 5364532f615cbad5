"""An immutable table: its header, its parsed columns, and every cell as typed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import field, replace
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np

from knncli.core.arrays import AnyArray, Floats, Ints, Strings
from knncli.core.factorize import factorize
from knncli.core.frozen import frozen
from knncli.core.options.reading import ReadOptions
from knncli.core.ragged import spread_sample
from knncli.core.threads import in_parallel
from knncli.core.wording import quoted
from knncli.read.blocks import Block, ColumnsBlock, FrameBlock, WidenedBlock
from knncli.read.names import Header
from knncli.read.number_forms import form_of
from knncli.read.quoting import joined_columns
from knncli.read.slots import joined_texts
from knncli.read.text_block import TextBlock
from knncli.read.texts import MISSING_MARKERS, NUMBER_MISSING_MARKERS, Texts

NUMBER_SHARE = 0.9


@frozen
class ParsedColumn:
    """Plain numbers, text, or vectors. With both numbers and text, `texts` has code -1 at each number."""

    # (rows,), float64 with NaN where missing. An integer dtype promises that each cell is typed as Python
    # would print it.
    numbers: AnyArray | None = None
    texts: Texts | None = None
    vectors: Floats | None = None  # (rows, dimensions), with a row of NaN where missing
    categorical: bool = False  # declared so by a DataFrame or a Parquet file

    def __len__(self) -> int:
        return next(len(held) for held in (self.numbers, self.texts, self.vectors) if held is not None)

    @property
    def holds_integers(self) -> bool:
        return self.texts is None and self.numbers is not None and self.numbers.dtype.kind == "i"

    @staticmethod
    def joined(parts: Sequence["ParsedColumn"]) -> "ParsedColumn":
        """One column from those of consecutive blocks of text."""
        if len(parts) == 1:
            return parts[0]
        numbers = texts = None
        if any(part.numbers is not None for part in parts):
            numbers = np.concatenate(
                [np.full(len(part), np.nan) if part.numbers is None else part.numbers for part in parts]
            )
        if any(part.texts is not None for part in parts):
            texts = joined_texts([part.texts or _no_texts(len(part)) for part in parts])
        return ParsedColumn(numbers, texts)

    def take(self, rows: Ints) -> "ParsedColumn":
        return ParsedColumn(
            None if self.numbers is None else self.numbers[rows],
            None if self.texts is None else self.texts.take(rows),
            None if self.vectors is None else self.vectors[rows],
            self.categorical,
        )


def _columns_of(block: Block, positions: Sequence[int]) -> list[Sequence[str]]:
    if isinstance(block, TextBlock):
        return block.columns(positions)
    return [block.text(position).cells().tolist() for position in positions]


def _no_texts(rows: int) -> Texts:
    return Texts(np.full(rows, -1, np.int32), np.empty(0, object))


@frozen
class Table(Header):
    blocks: Sequence[Block]
    columns: Mapping[int, ParsedColumn]  # by position; the reader's caller may have asked for only some
    options: ReadOptions = field(default_factory=ReadOptions)
    unnamed: frozenset[int] = frozenset()  # the positions whose header cell is empty
    number_missing_markers: frozenset[str] = frozenset()  # the cells that became NaN in `columns`, casefolded

    @staticmethod
    def of_texts(header: Header, columns: Sequence[Texts], options: ReadOptions | None = None) -> "Table":
        """A table of cells as typed. No row is touched, so the columns may be memory-mapped."""
        return Table(
            header.name,
            header.names,
            [ColumnsBlock(columns)] if columns and len(columns[0]) else [],
            {position: ParsedColumn(texts=texts) for position, texts in enumerate(columns)},
            options or ReadOptions(),
            has_header=header.has_header,
            delimiter=header.delimiter,
            decimal=header.decimal,
        )

    @cached_property
    def _block_starts(self) -> list[int]:
        """The first row of each block, and then the number of rows."""
        return list(accumulate(map(len, self.blocks), initial=0))

    def __len__(self) -> int:
        return self._block_starts[-1]

    @property
    def header(self) -> Header:
        return Header(
            self.name, self.names, has_header=self.has_header, delimiter=self.delimiter, decimal=self.decimal
        )

    def column(self, position: int) -> ParsedColumn:
        """A column that the reader was not asked to parse comes as text."""
        if position in self.columns:
            return self.columns[position]
        return ParsedColumn(texts=self._text_from_blocks(position))

    def text(self, position: int) -> Texts:
        """The column as typed.

        Floats are split from their lines anew: a string for each would take eight times their memory.
        """
        column = self.column(position)
        if column.texts is not None and column.numbers is None:
            return column.texts
        if column.holds_integers and column.numbers is not None:
            codes, values = factorize(column.numbers)
            return Texts(codes, np.array(list(map(str, values.tolist())), object))
        return self._text_from_blocks(position)

    def _text_from_blocks(self, position: int) -> Texts:
        parts = list(in_parallel(lambda block: block.text(position), self.blocks))
        return Texts.joined(parts or [Texts.of([])])

    def stored(self, position: int) -> Any:
        """The pandas array of a column whose type a DataFrame or a Parquet file declares, or else None."""
        block = self.blocks[0] if self.blocks else None
        while isinstance(block, WidenedBlock) and position != block.position:
            block = block.block
        return block.frame.iloc[:, position].array if isinstance(block, FrameBlock) else None

    def cells(self, rows: Ints) -> Strings:
        """Those rows as typed: (len(rows), columns)."""
        if len(self.blocks) == 1 and len(rows) == 1:
            return np.array(self.blocks[0].cells(rows), object)
        distinct, inverse = np.unique(rows, return_inverse=True)
        found = np.empty((len(distinct), len(self.names)), object)
        for block, share, rows_in_block in self._by_block(distinct):
            found[share] = block.cells(rows_in_block)
        return found[inverse]

    def take(self, rows: Ints) -> "Table":
        """The table of those rows, which must rise. Messages still name their lines in the file."""
        blocks = [block.take(rows_in_block) for block, _, rows_in_block in self._by_block(rows)]
        columns = {position: column.take(rows) for position, column in self.columns.items()}
        return replace(self, blocks=blocks, columns=columns)

    def _by_block(self, rows: Ints) -> list[tuple[Block, slice, Ints]]:
        """For each block that holds some of the rising `rows`: their slice, and their positions in it."""
        bounds = np.searchsorted(rows, self._block_starts).tolist()
        shares = map(slice, bounds, bounds[1:])
        return [
            (block, share, rows[share] - start)
            for block, share, start in zip(self.blocks, shares, self._block_starts, strict=False)
            if share.start < share.stop
        ]

    def with_column(self, name: str, texts: Texts, numbers: AnyArray | None = None) -> "Table":
        """One more column, last: its cells as typed, and their values (rows,) if they are numbers."""
        position = len(self.names)
        blocks = [
            WidenedBlock(block, position, Texts(texts.codes[start : start + len(block)], texts.levels))
            for block, start in zip(self.blocks, self._block_starts, strict=False)
        ]
        column = ParsedColumn(texts=texts) if numbers is None else ParsedColumn(numbers)
        return replace(
            self, names=[*self.names, name], blocks=blocks, columns={**self.columns, position: column}
        )

    def cells_by_column(self, positions: Sequence[int]) -> list[list[str]]:
        columns: list[list[str]] = [[] for _ in positions]
        for block in self.blocks:
            for column, cells in zip(columns, _columns_of(block, positions), strict=True):
                column += cells
        return columns

    def csv_lines(self, positions: Sequence[int], delimiter: str) -> list[str]:
        """Each row's cells at those positions, quoted and joined by `delimiter`."""
        lines: list[str] = []
        for block in self.blocks:
            verbatim = block.verbatim_lines(positions, delimiter) if isinstance(block, TextBlock) else None
            lines += verbatim or joined_columns(_columns_of(block, positions), delimiter)
        return lines

    def place(self, row: int, position: int | None = None) -> str:
        """Where a row or a cell is, for a message."""
        number = int(np.searchsorted(self._block_starts, row, side="right")) - 1
        column = "" if position is None else f", column {quoted(self.names[position])}"
        return f"{self.name}, {self.blocks[number].line(row - self._block_starts[number])}{column}"

    @cached_property
    def text_missing_markers(self) -> frozenset[str]:
        """What is missing among text: the certain markers, and any that the number columns use."""
        used = set(self.number_missing_markers)
        for column in self.columns.values():
            if column.texts is not None:
                used |= _markers_among_numbers(column.texts)
        named = {marker.strip().casefold() for marker in self.options.na}
        return MISSING_MARKERS | (used - {"none"}) | named


Wanted = Callable[[Table], Sequence[int]]  # given a table's header, the columns worth parsing


def typed_table(
    names: Sequence[str], rows: Sequence[Sequence[str]], name: str, options: ReadOptions
) -> Table:
    """Rows that were typed in, as with -q."""
    columns = [Texts.of([row[at].replace("\0", "") for row in rows]) for at in range(len(names))]
    return Table.of_texts(Header(name, distinct_names(names), decimal=options.decimal), columns, options)


def _markers_among_numbers(texts: Texts) -> set[str]:
    """The markers that could be real text, such as NA, if they stand in a column of numbers."""
    markers = texts.markers_in(NUMBER_MISSING_MARKERS - MISSING_MARKERS)
    if not markers:
        return set()
    others = sorted(texts.levels[~texts.marked(NUMBER_MISSING_MARKERS)])
    return markers if are_numbers([others[at] for at in spread_sample(len(others), 100)]) else set()


def are_numbers(cells: Sequence[str]) -> bool:
    """Whether cells that are not missing make a column of numbers, allowing for a few slips."""
    return bool(cells) and sum(form_of(cell) is not None for cell in cells) >= NUMBER_SHARE * len(cells)


def distinct_names(header: Sequence[str]) -> list[str]:
    """Name blank headers by position, and number repeats: x, x.2, x.3."""
    names, taken = [], {name.strip() for name in header}
    repeats: dict[str, int] = {}
    for position, given in enumerate(header):
        name = base = given.strip() or f"column{position + 1}"
        if base in repeats or (not given.strip() and base in taken):
            while name in taken:
                repeats[base] = repeats.get(base, 1) + 1
                name = f"{base}.{repeats[base]}"
        repeats.setdefault(base, 1)
        taken.add(name)
        names.append(name)
    return names
