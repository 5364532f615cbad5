"""The rows that a search found, on a terminal: each query, and its list below it."""

import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from enum import IntEnum

import numpy as np
from rich.cells import cell_len
from rich.text import Text

from knncli.core.arrays import Ints
from knncli.core.frozen import frozen
from knncli.core.wording import counted
from knncli.read.number_forms import form_of
from knncli.read.table import Table
from knncli.render.grid import COLUMN_SPACING, View, readable
from knncli.render.literal import one_line
from knncli.render.matches import QUERY_PREFIX, Lines, looks_like_vector

OTHER_LINES = 4  # that the notes, the header and the footer take from a screenful
NARROWEST_TEXT = 20  # characters; long text is cut to no less, to make room for another column
AMPLE_TEXT = 40  # beyond this, another column says more than the rest of the text
SPACER = " " * COLUMN_SPACING


class Priority(IntEnum):
    """Which columns get room first. Words tell a reader more about a row than numbers do."""

    VECTOR = 0
    OTHER = 1
    COMPARED = 2
    WORDS = 3
    ID = 4  # the first column
    NAME = 5  # the first column with words, and any compared text


@frozen
class Column:
    name: str
    cells: Sequence[str]
    priority: Priority = Priority.OTHER

    @property
    def width(self) -> int:
        return max(map(cell_len, [self.name, *self.cells]))

    @property
    def is_numeric(self) -> bool:
        return all(form_of(cell) is not None for cell in self.cells if cell)


def screens(runs: Iterable[Lines], view: View, k: int | None) -> Iterator[Text]:
    """Each run as it comes, until one overflows the screen. What nobody would see is not searched for."""
    header, hidden = None, 0
    for lines in filter(len, runs):
        shown = lines.take(slice(_lines_that_fit(lines, view.most_rows - OTHER_LINES, k)))
        top, body, hidden = _drawn(shown, view.width, is_join=k == 1)
        yield Text("\n").join(body if top == header else [top, *body])
        header = top
        if len(shown) < len(lines):
            yield Text("… and more. To get them all, pipe the output or use -o FILE.csv", "dim")
            break
    if header is None:
        yield Text("There are no queries.", "dim")
    if hidden:
        yield Text(f"{counted(hidden, 'more column')} not shown; --keep picks columns", "dim")


def _lines_that_fit(lines: Lines, room: int, k: int | None) -> int:
    """Whole lists, each with its heading. The first is shown in full if -k asked for that many."""
    ends = np.flatnonzero(np.diff(lines.query, append=-1)) + 1
    headings = 0 if k == 1 else np.arange(1, len(ends) + 1)
    fitting = ends[ends + headings <= room]
    return int(fitting[-1] if len(fitting) else min(ends[0], k or room))


def _drawn(lines: Lines, width: int, *, is_join: bool) -> tuple[Text, list[Text], int]:
    """The header, the lines, and how many columns had no room. In a join, a query shares its match's line."""
    sides, matched = lines.sides, lines.row >= 0
    asked = _columns_of(sides.queries, lines.query, sides.query_kept, sides.compared.values(), QUERY_PREFIX)
    found = _columns_of(sides.table, lines.row, sides.kept, sides.compared)
    numbers = [str(number) for number in lines.query + sides.offset + 1]
    fixed = [
        Column("query", numbers) if is_join else Column("rank", np.where(matched, lines.rank, "").tolist()),
        Column("row", np.where(matched, lines.row + 1, "").tolist()),
        Column(sides.unit or "distance", readable(lines.distance, 3)),
    ]
    optional = [*asked, *found] if is_join else found
    room = width - sum(column.width + COLUMN_SPACING for column in fixed)
    sized = [*((column, column.width) for column in fixed), *_fitted(optional, room)]
    cells = [[_cell(text, size, column) for text in (column.name, *column.cells)] for column, size in sized]
    top, *rows = (Text(SPACER.join(row).rstrip()) for row in zip(*cells, strict=True))
    top.stylize("bold underline")
    hidden = len(fixed) + len(optional) - len(sized)
    if is_join:
        return top, rows, hidden
    body = []
    for at, row in enumerate(rows):
        if lines.rank[at] <= 1:
            body.append(_heading(numbers[at], asked, at, width))
        body.append(row if matched[at] else Text(f"{SPACER}nothing found", "dim"))
    return top, body, hidden


def _columns_of(
    table: Table, rows: Ints, positions: Sequence[int], compared: Collection[int], prefix: str = ""
) -> list[Column]:
    """The cells of `table` at those positions. rows: (lines,), where -1 gives empty cells."""
    cells = np.where((rows >= 0)[:, None], table.cells(np.maximum(rows, 0)), "")
    shown = {position: [one_line(cell).strip() for cell in cells[:, position]] for position in positions}
    vectors = {position for position in positions if any(map(looks_like_vector, shown[position]))}
    worded = [position for position in positions if position not in vectors and _has_words(shown[position])]

    def priority(position: int) -> Priority:
        if position in vectors:
            return Priority.VECTOR
        if position in worded and (position == worded[0] or position in compared):
            return Priority.NAME
        if position == 0:
            return Priority.ID
        if position in worded:
            return Priority.WORDS
        return Priority.COMPARED if position in compared else Priority.OTHER

    return [Column(one_line(prefix + table.names[at]), shown[at], priority(at)) for at in positions]


def _has_words(cells: Sequence[str]) -> bool:
    return any(any(map(str.isalpha, cell)) and form_of(cell) is None for cell in cells)


def _fitted(columns: Sequence[Column], room: int) -> list[tuple[Column, int]]:
    """The columns that fit in `room`, in their order, with their widths. A number is never cut."""
    widths: dict[int, int] = {}
    room += COLUMN_SPACING  # the last column needs none

    def admit(at: int) -> None:
        nonlocal room
        width = columns[at].width if columns[at].is_numeric else min(columns[at].width, NARROWEST_TEXT)
        if width + COLUMN_SPACING <= room:
            widths[at], room = width, room - width - COLUMN_SPACING

    def widen(most: int) -> None:
        nonlocal room
        while room > 0 and (cut := [at for at in widths if widths[at] < min(columns[at].width, most)]):
            widths[min(cut, key=widths.__getitem__)] += 1
            room -= 1

    # Each priority has its text widened before a lower one gets any room.
    for priority in sorted({column.priority for column in columns}, reverse=True):
        for at, column in enumerate(columns):
            if column.priority == priority:
                admit(at)
        widen(AMPLE_TEXT)
    widen(sys.maxsize)
    return [(columns[at], widths[at]) for at in sorted(widths)]


def _cell(text: str, width: int, column: Column) -> str:
    if column.is_numeric:
        return " " * (width - cell_len(text)) + text
    cell = Text(text)
    cell.truncate(width, overflow="ellipsis", pad=True)
    return cell.plain


def _heading(number: str, asked: Sequence[Column], line: int, width: int) -> Text:
    by_priority = sorted(asked, key=lambda column: -column.priority)
    cells = ", ".join(filter(None, (column.cells[line] for column in by_priority)))
    heading = Text(f"query {number}: {cells}" if cells else f"query {number}", "bold cyan")
    heading.truncate(width, overflow="ellipsis")
    return heading
