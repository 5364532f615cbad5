"""A result as columns, before it takes the form of CSV, JSON, a DataFrame or a terminal table."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from knncli.core.arrays import AnyArray, Ints, Strings
from knncli.core.factorize import distinct_count, factorize
from knncli.core.frozen import frozen
from knncli.read.table import Table, distinct_names
from knncli.read.texts import FEW_CELLS, Texts

SAMPLE_SIZE = 2000
MOSTLY_DISTINCT = 0.98  # of the sample; then finding the repeats costs more than formatting them
SMALL_SHARE = 1 / 8  # of a table's rows, up to which picking them out beats going through all


@frozen
class Field:
    """A column that knn computed. NaN, or the text code -1, is an empty cell."""

    name: str
    values: AnyArray | Texts  # (rows,)
    digits: int = 10  # enough to be exact for any purpose, and too few to show float rounding
    composed: bool = False  # text put together from users' cells, which must not become a formula

    def __len__(self) -> int:
        return len(self.values)

    @property
    def names(self) -> list[str]:
        return [self.name]

    @property
    def is_text(self) -> bool:
        return isinstance(self.values, Texts)

    def take(self, rows: Ints) -> "Field":
        """Those rows, where -1 is empty."""
        if isinstance(self.values, Texts):
            return replace(self, values=Texts(np.append(self.values.codes, -1)[rows], self.values.levels))
        padded = self.values if (rows >= 0).all() else np.append(self.values, np.nan)
        return replace(self, values=padded[rows])

    def spelled(self) -> Texts:
        """The cells as text. Levels may repeat."""
        if isinstance(self.values, Texts):
            return self.values
        if self.values.dtype.kind == "b":
            return Texts(self.values.astype(np.int32), np.array(["false", "true"], object))
        sample = self.values[:SAMPLE_SIZE]
        codes: Ints
        if len(sample) <= FEW_CELLS or distinct_count(sample) > MOSTLY_DISTINCT * len(sample):
            codes, numbers = np.arange(len(self.values)), self.values
        else:
            codes, numbers = factorize(self.values)
        codes[np.isnan(self.values)] = -1
        form = "%d\n" if numbers.dtype.kind in "iu" else f"%.{self.digits}g\n"
        # One format for all is much quicker than one each. Adding zero turns -0 into 0.
        text = form * len(numbers) % tuple((numbers + 0).tolist())
        return Texts(codes, np.array(text.split("\n")[:-1], object))


@frozen
class Passthrough:
    """Columns of an input table, as typed."""

    table: Table
    positions: Sequence[int]
    rows: Ints | None = None  # the table's row for each line, or -1 for empty cells. None is all, in order
    prefix: str = ""  # put before each name

    def __len__(self) -> int:
        return len(self.table if self.rows is None else self.rows)

    @property
    def names(self) -> list[str]:
        return [self.prefix + self.table.names[position] for position in self.positions]

    @property
    def uses_few_rows(self) -> bool:
        return self.rows is not None and len(self.rows) < SMALL_SHARE * len(self.table)

    def take(self, rows: Ints) -> "Passthrough":
        return replace(self, rows=rows if self.rows is None else np.append(self.rows, -1)[rows])

    def distinct_rows(self) -> tuple[Strings, Ints]:
        """The cells of the rows in use, (distinct rows, positions), and which of them each line shows."""
        if self.rows is None:
            rows = codes = np.arange(len(self.table))
        else:
            rows, codes = np.unique(self.rows, return_inverse=True)
        cells = np.full((len(rows), len(self.positions)), "", object)
        cells[rows >= 0] = self.table.cells(rows[rows >= 0])[:, list(self.positions)]
        return cells, codes

    def columns(self) -> list[Texts]:
        if self.rows is None:
            return list(map(Texts.of, self.table.cells_by_column(self.positions)))
        cells, codes = self.distinct_rows()
        return [Texts(column.codes[codes], column.levels) for column in map(Texts.of, cells.T)]


@frozen
class Nest:
    """For JSON alone: each record holds `counts` rows of another table as a list, or one as an object."""

    name: str
    table: "ResultTable"
    counts: Ints | None = None  # (records,)

    def __len__(self) -> int:
        return len(self.table if self.counts is None else self.counts)

    @property
    def names(self) -> list[str]:
        return [self.name]


Part = Field | Passthrough | Nest


@frozen
class ResultTable:
    parts: Sequence[Part]
    headed: bool = True

    def __len__(self) -> int:
        return len(self.parts[0])

    @property
    def names(self) -> list[str]:
        """Where two columns share a name, the later is numbered, so neither is lost."""
        return distinct_names([name for part in self.parts for name in part.names])


def expanded(codes: Ints, levels: Sequence[str] | Strings, empty: str = "") -> list[str]:
    """Each code's level, and `empty` for -1."""
    padded = np.empty(len(levels) + 1, object)
    padded[:-1], padded[-1] = levels, empty
    return padded[codes].tolist()


def interleaved(columns: Sequence[list[str]], leads: Sequence[str], ending: str) -> str:
    """Row after row: each column's lead and its cell, then `ending`. One join for all rows is quickest."""
    row = [*(text for lead in leads for text in (lead, "")), ending]
    pieces = row * len(columns[0])
    for at, cells in enumerate(columns):
        pieces[2 * at + 1 :: len(row)] = cells
    return "".join(pieces)
