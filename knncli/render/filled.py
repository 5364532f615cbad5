"""A table with some of its cells filled in: as a result table, or as its own file with only those changed."""

from collections.abc import Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np

from knncli.core.arrays import Ints, Strings
from knncli.core.frozen import frozen
from knncli.read.original import NotDelimited, Original, Span, cell_spans
from knncli.read.quoting import quote_cells
from knncli.read.table import Table
from knncli.read.texts import Texts
from knncli.render.result_table import Field, Part, Passthrough, ResultTable

if TYPE_CHECKING:
    from knncli.model.imputation.imputer import FilledColumn


@frozen
class FilledCells:
    """The new cells of one column. All three arrays: (cells,)."""

    position: int
    rows: Ints  # rising
    cells: Strings  # in the column's style
    sources: Ints | None = None  # for labels, a row that has each, so that a DataFrame keeps their type

    @staticmethod
    def of_labels(position: int, rows: Ints, codes: Ints, names: Strings, column: Ints) -> "FilledCells":
        """codes: (cells,), places in `names`. column: (table rows,), the codes that the table has."""
        present, first = np.unique(column, return_index=True)
        return FilledCells(position, rows, names[codes], first[np.searchsorted(present, codes)])


@frozen
class Imputed:
    table: Table
    kept: Sequence[int]  # the positions of the columns to write
    columns: Sequence["FilledColumn"]
    fills: Sequence[FilledCells]  # the same columns, spelled
    shown: Sequence[int] = ()  # the positions of the columns that name a row on a terminal


def filled_table(
    table: Table, fills: Sequence[FilledCells], positions: Sequence[int], *, typed: bool = False
) -> ResultTable:
    """The columns at `positions`. With `typed`, those from a DataFrame keep their types."""
    by_position = {fill.position: fill for fill in fills if len(fill.rows)}
    parts: list[Part] = []
    for is_filled, run in groupby(positions, by_position.__contains__):
        if is_filled:
            parts += [_filled_field(table, by_position[position], typed) for position in run]
        else:
            parts.append(Passthrough(table, list(run)))
    return ResultTable(parts, table.has_header)


def _filled_field(table: Table, fill: FilledCells, typed: bool) -> Field:
    name, stored = table.names[fill.position], table.stored(fill.position) if typed else None
    if stored is not None:
        values = stored.copy()
        values[fill.rows] = _as_stored(fill, stored) if fill.sources is None else stored.take(fill.sources)
        return Field(name, values)
    old, new = table.text(fill.position), Texts.of(fill.cells)
    codes = old.codes.copy()
    codes[fill.rows] = new.codes + len(old.levels)
    return Field(name, Texts(codes, np.append(old.levels, new.levels)))


def _as_stored(fill: FilledCells, stored: Any) -> Any:
    """Numbers or dates, as the pandas array `stored` holds its own."""
    import pandas as pd

    cells, column = pd.Series(fill.cells, dtype=object), pd.Series(stored)
    if column.dtype != object:
        is_number = pd.api.types.is_numeric_dtype(column.dtype)
        return (pd.to_numeric(cells) if is_number else cells).astype(column.dtype).array
    kind = pd.api.types.infer_dtype(column.drop(fill.rows))
    if kind in ("date", "datetime"):
        moments = pd.to_datetime(cells)
        return (moments.dt.date if kind == "date" else moments).to_numpy(object)
    is_number = kind in ("floating", "integer", "integer-na", "mixed-integer-float", "decimal")
    return (pd.to_numeric(cells) if is_number else cells).to_numpy(object)


def rewritten(original: Original, table: Table, fills: Sequence[FilledCells]) -> bytes | None:
    """The file with those cells changed and no other byte, or None if it is not delimited text.

    A new cell is quoted and padded like the first one in its column that stays.
    """
    if not original.is_text:
        return None
    text, pieces, done = original.data.decode(table.options.encoding), [], 0
    examples = [_first_other_row(fill.rows) for fill in fills]
    rows = np.unique(np.concatenate([[0], examples, *(fill.rows for fill in fills)])).astype(np.intp)
    changes: dict[int, list[tuple[int, int]]] = {}  # by row, each new cell's place in `fills` and in its own
    for at, fill in sorted(enumerate(fills), key=lambda pair: pair[1].position):
        for place, row in enumerate(fill.rows.tolist()):
            changes.setdefault(row, []).append((at, place))
    edits: list[tuple[Span, int, int]] = []
    usual: dict[int, list[Span]] = {row: [] for row in examples}
    try:
        for row, spans in zip(rows.tolist(), cell_spans(text, table, rows), strict=True):
            edits += [(spans[fills[at].position], at, place) for at, place in changes.get(row, ())]
            if row in usual:
                usual[row] = spans
    except NotDelimited:
        return None
    cells = [
        _like(text[slice(*usual[row][fill.position])], fill.cells.tolist(), table.delimiter)
        for fill, row in zip(fills, examples, strict=True)
    ]
    for (start, stop), at, place in edits:
        pieces += [text[done:start], cells[at][place]]
        done = stop
    return "".join([*pieces, text[done:]]).encode(table.options.encoding, errors="replace")


def _first_other_row(rows: Ints) -> int:
    return int(np.count_nonzero(rows == np.arange(len(rows))))


def _like(example: str, cells: Sequence[str], delimiter: str) -> list[str]:
    is_quoted = example.lstrip().startswith('"')
    spelled = (
        ['"' + cell.replace('"', '""') + '"' for cell in cells]
        if is_quoted
        else quote_cells(cells, delimiter)
    )
    padding = example[: len(example) - len(example.lstrip(" "))] if example.strip() else ""
    return [padding + cell for cell in spelled]
