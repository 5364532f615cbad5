"""Refuse queries with a compared column in which nothing can be read, whatever the batches.

One unreadable cell is a missing value. A column of them is a mistake, and answers that ignored it would be
wrong. A batch of one row cannot tell the two apart. So from a column's first unreadable cell on, rows wait
until that column has shown one cell that can be read. A file and a pipe then give the same rows and error.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from knncli.core.errors import DataError
from knncli.core.wording import quoted
from knncli.encode.features import Column
from knncli.read.table import Table

MOST_UNREADABLE = 100  # cells before the first readable one, so that an endless stream is refused too


@dataclass
class Suspect:
    """A column that has had unreadable cells, and no other."""

    row: int  # of the first, counted over all batches
    problem: str
    cells: int = 0

    def error(self) -> DataError:
        return DataError(
            f"{self.problem}, and no cell of that column is. Mend it, or leave it out with --ignore"
        )


class UnreadableColumns:
    def __init__(self) -> None:
        self._readable: set[int] = set()  # by training position
        self._suspects: dict[int, Suspect] = {}
        self.rows = 0  # observed so far

    def observe(self, table: Table, columns: Sequence[Column], matched: dict[int, int]) -> None:
        for column in columns:
            position = column.feature.position
            if position not in self._readable and column.feature.is_numeric:
                self._observe(table, column, matched)
        self.rows += len(table)

    def _observe(self, table: Table, column: Column, matched: dict[int, int]) -> None:
        position = column.feature.position
        readable = np.flatnonzero(~np.isnan(column.values))
        before = readable[0] if len(readable) else len(table)
        unreadable = np.flatnonzero(() if column.unparsed_rows is None else column.unparsed_rows[:before])
        if len(unreadable):
            row, at = int(unreadable[0]), matched[position]
            cell = quoted(table.cells(unreadable[:1])[0, at].strip())
            unit = column.feature.style.unit or column.feature.style.currency
            expected = f"{column.feature.kind} in {unit}" if unit else column.feature.kind
            problem = f"{table.place(row, at)}: {cell} is not a {expected}"
            self._suspects.setdefault(position, Suspect(self.rows + row, problem)).cells += len(unreadable)
        suspect = self._suspects.get(position)
        if len(readable) and (suspect is None or suspect.cells < MOST_UNREADABLE):
            self._readable.add(position)
            self._suspects.pop(position, None)

    @property
    def first(self) -> Suspect | None:
        """The suspect from whose row on the queries must wait."""
        return min(self._suspects.values(), key=lambda suspect: suspect.row, default=None)

    @property
    def is_over_limit(self) -> bool:
        """Whether to stop waiting for a readable cell."""
        return self.first is not None and self.first.cells >= MOST_UNREADABLE
