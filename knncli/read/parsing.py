"""Parse a block of delimited text into columns: plain numbers as numbers, and all else as text.

Arrow infers each column's type, and the few columns where that lost something are parsed again as text.
Reading every cell as text instead makes a whole run on 500,000 rows 2.5 times as slow.
"""

import re
from collections.abc import Sequence

import numpy as np

from knncli.core.arrays import AnyArray, Ints
from knncli.read.arrow_csv import Dictionary, Numbers, parse_columns
from knncli.read.layout import Layout
from knncli.read.slots import compact_texts
from knncli.read.table import ParsedColumn
from knncli.read.text_block import TextBlock
from knncli.read.texts import Texts

CACHED_BYTES = 1 << 19
_ZERO, _COMMA = b"0,"
_DIGITS, _HEXADECIMAL_MARKS = set(b"0123456789"), set(b"xX")
_LONG_INTEGER = re.compile(rb"[0-9]{19}")  # which Arrow may have rounded to a float
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")  # as Python prints one, and within int64
_FLOAT = {
    mark: re.compile(rf"[-+]?(?:[0-9]{{1,18}}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]{{1,2}})?")
    for mark in ".,"
}


def parse_block(block: TextBlock, positions: Sequence[int], layout: Layout) -> dict[int, ParsedColumn]:
    if not positions:
        return {}
    if not block.is_small:
        return _parse_with_arrow(block, positions, layout)
    columns = zip(positions, block.columns(positions), strict=True)
    return {position: _parse_cells(cells, position, layout) for position, cells in columns}


def _parse_cells(cells: Sequence[str], position: int, layout: Layout) -> ParsedColumn:
    if position not in layout.text_columns:
        if all(map(_INTEGER.fullmatch, cells)):
            return ParsedColumn(_narrowed(np.array(list(map(int, cells)))))
        is_float, markers = _FLOAT[layout.decimal or "."].fullmatch, layout.number_missing_markers
        in_doubt = layout.point_in_doubt and "." in "".join(cells)
        if not in_doubt and all(is_float(cell) or cell in markers for cell in cells):
            values = [np.nan if cell in markers else float(cell.replace(",", ".")) for cell in cells]
            return ParsedColumn(np.array(values))
    return ParsedColumn(texts=Texts.of(cells))


def _parse_with_arrow(block: TextBlock, positions: Sequence[int], layout: Layout) -> dict[int, ParsedColumn]:
    data, as_text = block.unpadded_data, layout.text_columns.intersection(positions)
    markers, decimal = layout.number_missing_markers, layout.decimal or "."
    floats = layout.float_columns
    parsed = parse_columns(data, block.delimiter, block.width, positions, as_text, floats, markers, decimal)
    has_integers = any(isinstance(column, Numbers) and column.values.dtype.kind == "i" for column in parsed)
    after_zeros = _bytes_after_leading_zeros(data, block.delimiter) if has_integers else set()
    floats_in_doubt = layout.point_in_doubt and b"." in data
    columns: dict[int, ParsedColumn] = {}
    for position, column in zip(positions, parsed, strict=True):
        if isinstance(column, Dictionary):
            columns[position] = ParsedColumn(texts=compact_texts(column))
        elif column is None or (floats_in_doubt and column.values.dtype.kind == "f"):
            continue
        elif (numbers := _intact_numbers(column, data, after_zeros)) is not None:
            columns[position] = ParsedColumn(numbers)
    if damaged := [position for position in positions if position not in columns]:
        for position, texts in zip(damaged, block.texts(damaged), strict=True):
            columns[position] = ParsedColumn(texts=texts)
    return columns


def _intact_numbers(column: Numbers, data: bytes, after_zeros: set[int]) -> AnyArray | None:
    """None if Arrow may have lost something: it reads 0x1F as 31, rounds huge integers, and takes NAN."""
    values, missing = column.values, column.missing
    if values.dtype.kind == "i":
        if after_zeros & _HEXADECIMAL_MARKS:
            return None
        if missing is None and not after_zeros & _DIGITS:  # 007 is not typed as Python would print it
            return _narrowed(values)
    else:
        largest = np.abs(values if missing is None else values[~missing]).max(initial=0)
        if np.isnan(largest) or (2.0**63 <= largest < np.inf and _LONG_INTEGER.search(data)):
            return None
    return np.asarray(values, float) if missing is None else np.where(missing, np.nan, values)


def _narrowed(integers: Ints) -> Ints:
    narrow = integers.astype(np.int32)
    return narrow if (narrow == integers).all() else integers


def _bytes_after_leading_zeros(data: bytes, delimiter: str) -> set[int]:
    """What comes next, digits and letters above all, wherever a cell may start with 0."""
    whole, separator, after = np.frombuffer(data, np.uint8), ord(delimiter), set()
    if whole[0] == _ZERO:
        after.add(data[1])
    for start in range(0, len(whole), CACHED_BYTES):
        text = whole[start : start + CACHED_BYTES + 2]
        # Line ends, blanks and quotes all come before the comma in ASCII.
        found = text[:-2] <= _COMMA
        if separator > _COMMA:
            found |= text[:-2] == separator
        found &= text[1:-1] == _ZERO
        found &= text[2:] >= _ZERO
        after.update(text[2:][found].tobytes())
    return after - {separator}
