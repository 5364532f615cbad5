"""Result tables as rich tables that fit the terminal."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from rich import box
from rich.cells import cell_len
from rich.console import JustifyMethod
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
MOST_WHOLE_DIGITS, MOST_LEADING_ZEROS = 15, 6  # from there on, numbers get an exponent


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
        cells = self.cells[1:] or self.cells  # the first may be a query's, or the word "query"
        return all(form_of(cell) is not None for cell in cells if cell not in ("", "NA"))

    @property
    def full_width(self) -> int:
        return max(map(cell_len, [self.name, *self.cells]))

    @property
    def width(self) -> int:
        return min(self.full_width, WIDEST_OPTIONAL) if self.optional else self.full_width


def readable(values: Sequence[float] | AnyArray, digits: int = 4) -> list[str]:
    """Numbers with one count of decimals, enough for `digits` of a typical one."""
    numbers = np.asarray(values, float)
    sizes = np.abs(numbers[np.isfinite(numbers) & (numbers != 0)])
    # The digits before the point, or minus the zeros after it.
    whole = int(np.floor(np.log10(np.median(sizes)))) + 1 if len(sizes) else 1
    if whole < MOST_WHOLE_DIGITS and (sizes % 1 == 0).all():
        form = ".0f"
    elif -MOST_LEADING_ZEROS < whole < MOST_WHOLE_DIGITS:
        most_decimals = max(4, 3 - whole)  # small numbers keep three digits
        form = f".{min(max(digits - whole, 0), most_decimals)}f"
    else:
        form = ".4g"
    return ["" if math.isnan(value) else format(value, form) for value in numbers.tolist()]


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
    """The columns that fit in `width`, with a caption that counts the rest. `marked` rows stand out."""
    columns = [replace(column, name=one_line(column.name)) for column in columns]
    shown = _fitting(columns, width)
    widths = _widths(shown, width)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    if hidden := len(columns) - len(shown):
        table.caption = Text(f"{counted(hidden, 'more column')} not shown; --keep picks columns", "dim")
        table.caption_justify = "left"
    for column, size in zip(shown, widths, strict=True):
        side: JustifyMethod = "right" if column.numeric else "left"
        table.add_column(Text(column.name), justify=side, style=column.style, max_width=size, no_wrap=True)
    for at, cells in enumerate(zip(*(column.cells for column in shown), strict=True)):
        table.add_row(*map(Text, cells), style="bold cyan" if at in marked else None)
    return table


def _spare_room(columns: Iterable[Column], width: int) -> int:
    return width + COLUMN_SPACING - sum(column.width + COLUMN_SPACING for column in columns)


def _fitting(columns: Sequence[Column], width: int) -> list[Column]:
    """The required columns, and optional ones by priority until one does not fit, in their order."""
    kept = {at for at, column in enumerate(columns) if not column.optional}
    room = _spare_room((columns[at] for at in kept), width)
    optional = [at for at in range(len(columns)) if at not in kept]
    for at in sorted(optional, key=lambda at: -columns[at].priority):
        room -= columns[at].width + COLUMN_SPACING
        if room < 0:
            break
        kept.add(at)
    return [columns[at] for at in sorted(kept)]


def _widths(columns: Sequence[Column], width: int) -> list[int]:
    """Spare room goes to the columns that were cut, from the left. A shortage comes off the widest."""
    widths, spare = [column.width for column in columns], _spare_room(columns, width)
    for at, column in enumerate(columns):
        extra = max(0, min(spare, column.full_width - widths[at]))
        widths[at] += extra
        spare -= extra
    while spare < 0 and max(widths) > NARROWEST:
        widths[widths.index(max(widths))] -= 1
        spare += 1
    return widths


def tables(results: Iterable[ResultTable], view: View) -> Iterator[Table]:
    """Short results, each whole."""
    return (grid(columns_of(result, slice(None)), view.width) for result in results)


def more_rows(count: int, noun: str = "more row", plural: str = "") -> Text:
    return Text(
        f"… and {counted(count, noun, plural)}. To get them all, pipe the output or use -o FILE.csv", "dim"
    )
