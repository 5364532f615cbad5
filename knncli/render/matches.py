"""The rows that a search found, as result tables of bounded size."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from knncli.core.arrays import Floats, Ints
from knncli.core.frozen import frozen
from knncli.core.ragged import spread_sample
from knncli.core.threads import slices
from knncli.read.number_forms import form_of
from knncli.read.table import Table
from knncli.render.result_table import Field, Passthrough, ResultTable

QUERY_PREFIX = "query_"
CHARACTERS_AT_ONCE = 16 << 20  # of output, however wide the rows are
LINE_OVERHEAD = 100  # characters, for a line's own numbers and Python objects
SAMPLED_ROWS = 16
FEW_LINES = 256  # are written at once, without a look at their width


@frozen
class Sides:
    """The two tables of a search, and the columns to show of each."""

    table: Table
    queries: Table  # one batch of them
    offset: int  # how many queries came before it
    kept: Sequence[int]
    query_kept: Sequence[int]
    compared: Mapping[int, int]  # for each compared column of `table`, its position in `queries`
    unit: str  # of the distances, if they have one


@frozen
class Lines:
    """Each array is (lines,), of output. A query that found nothing has one line, with row -1."""

    sides: Sides
    query: Ints  # a row of `sides.queries`
    rank: Ints
    row: Ints
    distance: Floats

    def __len__(self) -> int:
        return len(self.query)

    def take(self, part: slice) -> "Lines":
        return Lines(self.sides, self.query[part], self.rank[part], self.row[part], self.distance[part])


def result_tables(runs: Iterable[Lines]) -> Iterator[ResultTable]:
    for lines in runs:
        for part in slices(len(lines), _lines_at_once(lines)) or [slice(0)]:
            yield _result_table(lines.take(part))


def _lines_at_once(lines: Lines) -> int:
    if len(lines) <= FEW_LINES:
        return len(lines)
    width = 1
    for table in (lines.sides.table, lines.sides.queries):
        cells = table.cells(spread_sample(len(table), SAMPLED_ROWS))
        width += (sum(map(len, cells.flat)) + cells.size + sum(map(len, table.names))) // len(cells)
    return CHARACTERS_AT_ONCE // (width + LINE_OVERHEAD)


def _result_table(lines: Lines) -> ResultTable:
    sides, unmatched = lines.sides, lines.row < 0
    rank, row = (
        np.where(unmatched, np.nan, numbers) if unmatched.any() else numbers
        for numbers in (lines.rank, lines.row + 1)
    )
    return ResultTable(
        [
            Field("query", lines.query + sides.offset + 1),
            Field("rank", rank),
            Field("row", row),
            Field("distance", lines.distance),
            Passthrough(sides.queries, sides.query_kept, lines.query, QUERY_PREFIX),
            Passthrough(sides.table, sides.kept, lines.row),
        ]
    )


def looks_like_vector(cell: str) -> bool:
    return cell.startswith("[") and form_of(cell[1:].partition(",")[0]) is not None
