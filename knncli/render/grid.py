"""Result tables as rich tables that fit the terminal."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from rich import box
from rich.cells import cell_len
from rich.table import Table
from rich.text import Text

from knncli.core.arrays import AnyArray
from knncli.core.frozen import frozen
from knncli.core.wording import counted
from knncli.read.number_forms import form_of
from knncli.read.texts import Texts
from knncli.render.literal import one_line
from knncli.render.result_table import Field, Passthrough, ResultTable, expanded

COLUMN_SPACING = 2
WIDEST_OPTIONAL, NARROWEST = 22, 6


@frozen
class View:
    width: int
    most_rows: int
    height: int | None = None  # in lines, where the result should fit on one screen


@frozen
class Column:
    name: str
    cells: list[str]
    optional: bool = False  # may be left out to fit
    style: str = ""
    priority: int = 0  # among the optional ones

    @property
    def numeric(self) -> bool:
        return all(
            form_of(cell) is not None for cell in self.cells[1:] or self.cells if cell not in ("", "NA")
        )

    @property
    def width(self) -> int:
        widest = max(map(cell_len, [self.name, *self.cells]))
        return min(widest, WIDEST_OPTIONAL) if self.optional else widest


def readable(values: Sequence[float] | AnyArray, digits: int = 4) -> list[str]:
    """Numbers with one count of decimals, enough for `digits` of a typical one."""
    numbers = np.asarray(values, float)
    sizes = np.abs(numbers[np.isfinite(numbers) & (numbers != 0)])
    whole = int(np.floor(np.log10(np.median(sizes)))) + 1 if len(sizes) else 1
    form = f".{min(max(digits - whole, 0), max(4, 3 - whole))}f" if -6 < whole < 15 else ".4g"
    if (sizes % 1 == 0).all() and whole < 15:
        form = ".0f"
    return ["" if value != value else format(value, form) for value in numbers.tolist()]


def columns_of(result: ResultTable, rows: slice) -> list[Column]:
    columns, names = [], iter(result.names)
    for part in result.parts:
        if isinstance(part, Passthrough) and part.positions:
            cells, codes = part.take(np.arange(*rows.indices(len(part)))).distinct_rows()
            columns += [Column(next(names), list(map(one_line, of[codes])), optional=True) for of in cells.T]
        elif isinstance(part, Field):
            values = part.values
            if isinstance(values, Texts):
                shown = list(map(one_line, expanded(values.codes[rows], values.levels)))
            else:
                shown = readable(values[rows])
            columns.append(Column(next(names), shown, part.name.startswith("p_"), priority=1))
    return columns


def grid(columns: Sequence[Column], width: int, marked: Collection[int] = ()) -> Table:
    """The columns that fit in `width`, with a caption that counts the rest."""
    columns = [replace(column, name=one_line(column.name)) for column in columns]
    room = (
        width
        + COLUMN_SPACING
        - sum(column.width + COLUMN_SPACING for column in columns if not column.optional)
    )
    fitting = set()
    for column in sorted(columns, key=lambda column: -column.priority):
        room -= (column.width + COLUMN_SPACING) * column.optional
        if room >= 0 or not column.optional:
            fitting.add(id(column))
    shown = [column for column in columns if id(column) in fitting]
    widths = [column.width for column in shown]
    spare = width + COLUMN_SPACING - sum(widths) - COLUMN_SPACING * len(shown)
    for at, column in enumerate(shown):
        extra = max(0, min(spare, max(map(cell_len, [column.name, *column.cells])) - widths[at]))
        widths[at], spare = widths[at] + extra, spare - extra
    while spare < 0 and max(widths) > NARROWEST:
        widths[widths.index(max(widths))] -= 1
        spare += 1
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    if hidden := len(columns) - len(shown):
        table.caption = Text(f"{counted(hidden, 'more column')} not shown; --keep picks columns", "dim")
        table.caption_justify = "left"
    for column, size in zip(shown, widths, strict=True):
        side = "right" if column.numeric else "left"
        table.add_column(Text(column.name), justify=side, style=column.style, max_width=size, no_wrap=True)  # type: ignore[arg-type]
    for at, cells in enumerate(zip(*(column.cells for column in shown), strict=True)):
        table.add_row(*map(Text, cells), style="bold cyan" if at in marked else None)
    return table


def tables(results: Iterable[ResultTable], view: View) -> Iterator[Table]:
    """Short results, each whole."""
    return (grid(columns_of(result, slice(None)), view.width) for result in results)


def more_rows(count: int, noun: str = "more row", plural: str = "") -> Text:
    return Text(
        f"… and {counted(count, noun, plural)}. To get them all, pipe the output or use -o FILE.csv", "dim"
    )
