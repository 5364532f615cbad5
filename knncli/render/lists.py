"""Recommendations as a result table, and on a terminal."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from knncli.core.frozen import frozen
from knncli.core.ragged import places
from knncli.read.texts import Texts
from knncli.recommender.catalogue import Catalogue
from knncli.recommender.picks import Lists
from knncli.render.result_table import Field, Part, Passthrough, ResultTable

if TYPE_CHECKING:
    from rich.console import RenderableType

    from knncli.recommender.logs.evaluation import Quality
    from knncli.render.grid import Column, View

SCORE_DIGITS = 6  # scores are float32
LINES_AROUND = 8  # the command, the notes, the header and the next prompt
NARROWEST_TEXT = 12
SPACING = 2


@frozen
class ListLayout:
    catalogue: Catalogue
    kept: Sequence[int]  # the catalogue's columns that --keep adds
    measure: str  # distance or score
    users: Sequence[str] | None  # whom the lists are for, if there are several
    all_items: bool

    @property
    def has_owners(self) -> bool:
        return self.all_items or self.users is not None

    def table(self, owners: slice, lists: Lists) -> ResultTable:
        """`owners` are positions among the users, or rows of the catalogue."""
        catalogue, rows = self.catalogue, lists.rows
        owner = np.repeat(np.arange(len(lists.lengths)), lists.lengths)
        parts: list[Part] = []
        if self.has_owners:
            names = self.users[owners] if self.users else map(catalogue.label, range(len(catalogue))[owners])
            parts.append(Field("for", Texts(owner, np.array(list(names), object))))
        parts += [
            Field("rank", places(owner, len(lists.lengths)) + 1),
            Field("title", catalogue.titles.take(rows)),
        ]
        if catalogue.ids is not None:
            parts.append(Field("id", catalogue.ids.take(rows)))
        measure = Field(self.measure, lists.values)
        parts.append(replace(measure, digits=SCORE_DIGITS) if self.measure == "score" else measure)
        # A reason from a log starts with knn's own words, so it cannot be taken for a formula.
        parts.append(Field("why", lists.reasons, composed=self.measure != "score"))
        if self.kept:
            parts.append(Passthrough(catalogue.table, self.kept, rows))
        if self.all_items and catalogue.ids is not None:  # last, so that the other columns keep their places
            parts.append(Field("for_id", catalogue.ids.take(owner + owners.start)))
        return ResultTable(parts)


def quality_table(lines: Sequence["Quality"]) -> ResultTable:
    models, *figures = zip(*lines, strict=True)
    named = zip(lines[0]._fields[1:], figures, strict=True)
    return ResultTable(
        [Field("model", Texts.of(models)), *(Field(n, np.array(v), SCORE_DIGITS) for n, v in named)]
    )


def screens(tables: Iterable[ResultTable], view: "View", k: int) -> Iterator["RenderableType"]:
    """The first screenful, and at least one whole list. Lists that nobody would see are not worked out."""
    from rich.text import Text

    from knncli.render.grid import columns_of

    lines = None if view.height is None else view.height - LINES_AROUND
    most_rows = max(view.most_rows if lines is None else lines, k)
    columns: list[Column] = []
    rows = 0
    for table in tables:
        parts = columns_of(table, slice(most_rows + 1 - rows))
        if columns:
            parts = [replace(a, cells=a.cells + b.cells) for a, b in zip(columns, parts, strict=True)]
        columns, rows = parts, rows + len(table)
        if rows > most_rows:
            break
    by_name = {column.name: column.cells for column in columns}
    # Several lists share a screen only as far as they fit whole.
    shown = rows if rows <= most_rows else max(at for at, rank in enumerate(by_name["rank"]) if rank == "1")
    if not shown:
        return
    hidden = {"for_id", "id" if by_name.get("id") == by_name["title"] else ""}
    columns = [replace(column, cells=column.cells[:shown]) for column in columns if column.name not in hidden]
    yield _grid(columns, view.width, None if lines is None else max(1, lines // shown))
    if shown < rows:
        yield Text("… and more. To get them all, pipe the output or use -o FILE.csv", "dim")


def _grid(columns: list["Column"], width: int, most_lines: int | None) -> "RenderableType":
    """Long text wraps between words, to `most_lines` in each row."""
    from rich import box
    from rich.cells import cell_len
    from rich.table import Table
    from rich.text import Text

    if columns[0].name == "for":  # said once for each list
        owners, ranks = columns[0].cells, columns[1].cells
        columns[0] = replace(columns[0], cells=[o * (r == "1") for o, r in zip(owners, ranks, strict=True)])
    widths = [max(map(cell_len, [column.name, *column.cells])) for column in columns]
    # The widest text gives way first, but on one line a title may be half as wide again as the rest.
    shares = [1.5 if column.name == "title" and most_lines == 1 else 1 for column in columns]
    while sum(widths) + SPACING * (len(widths) - 1) > width and max(widths) > NARROWEST_TEXT:
        wide = [at for at, size in enumerate(widths) if size > NARROWEST_TEXT]
        widths[max(wide, key=lambda at: widths[at] / shares[at])] -= 1
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for column, size in zip(columns, widths, strict=True):
        table.add_column(
            Text(column.name),
            justify="right" if column.numeric and column.name not in ("title", "for") else "left",
            style={"title": "bold", "why": "dim"}.get(column.name, ""),
            max_width=size,
            no_wrap=True,
            overflow="ellipsis",
        )

    def wrapped(cell: str, size: int) -> Text:
        if cell_len(cell) <= size:
            return Text(cell)
        characters = max(2, size * len(cell) // cell_len(cell))  # some characters are two cells wide
        unspaced = not cell.isascii() and " " not in cell  # as Chinese is, which breaks anywhere
        lines = textwrap.wrap(cell, characters, break_long_words=unspaced, break_on_hyphens=False)
        if most_lines is not None and len(lines) > most_lines:
            *lines, last = lines[:most_lines]
            last = last.rsplit(" ", 1)[0] if len(last) >= characters else last  # room for the ellipsis
            lines.append(last.rstrip(",;") + "…")
        return Text("\n".join(lines))

    for cells in zip(*(column.cells for column in columns), strict=True):
        table.add_row(*map(wrapped, cells, widths))
    return table
