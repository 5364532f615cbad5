"""impute on a terminal: the filled cells, each beside the rows that had most say in it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from rich.console import RenderableType
from rich.text import Text

from knncli.core.wording import counted, shortened
from knncli.model.imputation.imputer import FilledColumn
from knncli.read.table import Table
from knncli.render.filled import Imputed
from knncli.render.grid import Column, View, columns_of, grid
from knncli.render.literal import one_line
from knncli.render.result_table import Passthrough, ResultTable

LINES_AROUND = 7  # that the notes, the header and the last line take from a screen
NEIGHBOURS_NAMED = 3
WIDEST_CELL = 20


def screen(imputed: Imputed, view: View) -> Iterator[RenderableType]:
    total = sum(len(fill.rows) for fill in imputed.fills)
    if not total:
        yield Text("No cell was filled.")
        return
    # The first cells of each column in turn, so that every column is seen.
    by_turn = sorted(
        (place, at)
        for at, fill in enumerate(imputed.fills)
        for place in range(min(len(fill.rows), view.most_rows))
    )[: view.most_rows - LINES_AROUND]
    cells = sorted((int(imputed.fills[at].rows[place]), at, place) for place, at in by_turn)
    rows = np.array([row for row, _, _ in cells])
    names = [shortened(one_line(imputed.columns[at].feature.name), WIDEST_CELL) for _, at, _ in cells]
    values = [shortened(one_line(imputed.fills[at].cells[place]), WIDEST_CELL) for _, at, place in cells]
    columns = [
        Column("row", [str(row + 1) for row in rows], style="dim"),
        Column("column", names),
        Column("filled", values, style="bold green"),
        Column(
            "nearest rows", [_nearest(imputed.table, imputed.columns[at], place) for _, at, place in cells]
        ),
    ]
    if imputed.shown:
        own = columns_of(ResultTable([Passthrough(imputed.table, imputed.shown, rows)]), slice(None))
        columns[1:1] = [replace(column, optional=True) for column in own]
    yield grid(columns, view.width)
    rest = f"… and {counted(total - len(cells), 'more cell')}. " if total > len(cells) else ""
    yield Text(f"{rest}To get the filled table, pipe the output or use -o FILE", "dim")


def _nearest(table: Table, column: FilledColumn, place: int) -> str:
    """As many as are brief, each with the cell that it has."""
    rows = column.voters[int(column.rows[place])].rows[:NEIGHBOURS_NAMED]
    cells = [
        shortened(one_line(cell.strip()), WIDEST_CELL)
        for cell in table.cells(rows)[:, column.feature.position]
    ]
    count = NEIGHBOURS_NAMED if max(map(len, cells)) <= WIDEST_CELL // 3 else NEIGHBOURS_NAMED - 1
    return ", ".join(f"{row + 1} ({cell})" for row, cell in zip(rows[:count], cells, strict=False))
