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
SPACING = 2  # between columns
TITLE_SHARE = 1.5  # where a row has one line, how much wider than other text a title may be


@frozen
class ListLayout:
    catalogue: Catalogue
    kept: Sequence[int]  # the catalogue's columns that --keep adds
    from_log: bool  # then the lists have scores, and otherwise distances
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
            if self.users is None:
                names: Sequence[str] = [catalogue.label(row) for row in range(len(catalogue))[owners]]
            else:
                names = self.users[owners]
            parts.append(Field("for", Texts(owner, np.array(names, object))))
        parts += [
            Field("rank", places(owner, len(lists.lengths)) + 1),
            Field("title", catalogue.titles.take(rows)),
        ]
        if catalogue.ids is not None:
            parts.append(Field("id", catalogue.ids.take(rows)))
        if self.from_log:
            # A reason from a log starts with knn's own words, so it cannot be taken for a formula.
            parts += [Field("score", lists.values, SCORE_DIGITS), Field("why", lists.reasons)]
        else:
            parts += [Field("distance", lists.values), Field("why", lists.reasons, composed=True)]
        if self.kept:
            parts.append(Passthrough(catalogue.table, self.kept, rows))
        if self.all_items and catalogue.ids is not None:  # last, so that the other columns keep their places
            parts.append(Field("for_id", catalogue.ids.take(owner + owners.start)))
        return ResultTable(parts)


def quality_table(lines: Sequence["Quality"]) -> ResultTable:
    parts = [Field("model", Texts.of([line.model for line in lines]))]
    for name in ("ndcg", "recall", "coverage"):
        parts.append(Field(name, np.array([getattr(line, name) for line in lines]), SCORE_DIGITS))
    return ResultTable(parts)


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
    hidden = {"for_id", "id"} if by_name.get("id") == by_name["title"] else {"for_id"}
    columns = [replace(column, cells=column.cells[:shown]) for column in columns if column.name not in hidden]
    yield _grid(columns, view.width, None if lines is None else max(1, lines // shown))
    if shown < rows:
        yield Text("… and more. To get them all, pipe the output or use -o FILE.csv", "dim")


def _grid(columns: list["Column"], width: int, most_lines: int | None) -> "RenderableType":
    """Long text wraps between words, to `most_lines` in each row."""
    from rich import box
    from rich.table import Table
    from rich.text import Text

    if columns[0].name == "for":  # said once for each list
        owners, ranks = columns[0].cells, columns[1].cells
        cells = [owner if rank == "1" else "" for owner, rank in zip(owners, ranks, strict=True)]
        columns = [replace(columns[0], cells=cells), *columns[1:]]
    widths = _widths(columns, width, one_line=most_lines == 1)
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
    for row in zip(*(column.cells for column in columns), strict=True):
        table.add_row(
            *(Text(_wrapped(cell, size, most_lines)) for cell, size in zip(row, widths, strict=True))
        )
    return table


def _widths(columns: list["Column"], total: int, *, one_line: bool) -> list[int]:
    """Each column's. The widest text gives way first, until all fit in `total`."""
    from rich.cells import cell_len

    widths = [max(map(cell_len, [column.name, *column.cells])) for column in columns]
    shares = [TITLE_SHARE if column.name == "title" and one_line else 1 for column in columns]
    while sum(widths) + SPACING * (len(widths) - 1) > total and max(widths) > NARROWEST_TEXT:
        wide = [at for at, size in enumerate(widths) if size > NARROWEST_TEXT]
        widths[max(wide, key=lambda at: widths[at] / shares[at])] -= 1
    return widths


def _wrapped(cell: str, width: int, most_lines: int | None) -> str:
    from rich.cells import cell_len

    if cell_len(cell) <= width:
        return cell
    characters = max(2, width * len(cell) // cell_len(cell))  # some characters are two cells wide
    unspaced = not cell.isascii() and " " not in cell  # as Chinese is, which breaks anywhere
    lines = textwrap.wrap(cell, characters, break_long_words=unspaced, break_on_hyphens=False)
    if most_lines is not None and len(lines) > most_lines:
        *lines, last = lines[:most_lines]
        last = last.rsplit(" ", 1)[0] if len(last) >= characters else last  # room for the ellipsis
        lines.append(last.rstrip(",;") + "…")
    return "\n".join(lines)
