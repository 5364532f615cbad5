"""Leave out the totals under a file of queries.

Queries stream, so no row can wait for arithmetic on the whole table. Only the first row labelled "Total" is
checked. If it sums the rows above it and only more statistics follow, they are left out.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain

import numpy as np

from knncli.core.errors import DataError
from knncli.core.report import Reporter
from knncli.read.summaries import MOST_EDGE_ROWS, SUMMARY_WORD, TOTAL_WORD, note_summaries, summary_rows
from knncli.read.table import Table
from knncli.read.text_block import TextBlock

MOST_BYTES = 1 << 18  # of queries are kept to check a total against; under more, it is answered
_TOTAL_CELL = re.compile(rf'(?im)(?:^|[,;\t|"]) *(?:grand )?(?:{TOTAL_WORD})[ :]*(?:$|[,;\t|"\r])'.encode())


def without_final_totals(
    blocks: Iterator[TextBlock], table_of: Callable[[Sequence[TextBlock]], Table], reporter: Reporter
) -> Iterator[TextBlock]:
    """The blocks as they come, less any totals at their end. `table_of` parses some blocks as a table."""
    above: list[TextBlock] = []
    size = 0
    for block in blocks:
        size += block.size
        if size > MOST_BYTES:
            yield from chain([block], blocks)
        elif (found := _TOTAL_CELL.search(block.data)) is None:
            above.append(block)
            yield block
        else:
            row = int(np.searchsorted(block.starts, found.start(), side="right")) - 1
            if row:
                above.append(block.take(np.arange(row)))
                yield above[-1]
            rest = block.take(np.arange(row, len(block)))
            yield from chain(_unless_totals(above, rest, blocks, table_of, reporter), blocks)


def _unless_totals(
    above: list[TextBlock],
    rest: TextBlock,
    later: Iterator[TextBlock],
    table_of: Callable[[Sequence[TextBlock]], Table],
    reporter: Reporter,
) -> Iterator[TextBlock]:
    """`rest` starts with the labelled row. Gives it back with any blocks read since, or none."""
    first, waiting = sum(map(len, above)), [rest]
    if first not in summary_rows(table_of([*above, rest.take(np.arange(1))])):
        yield rest
        return
    try:
        while _may_be_statistics(waiting) and sum(block.size for block in above + waiting) <= MOST_BYTES:
            if (block := next(later, None)) is None:
                table = table_of(above + waiting)
                if np.isin(rows := np.arange(first, len(table)), summary_rows(table)).all():
                    note_summaries(table, rows, reporter)
                    return
                break
            waiting.append(block)
    except DataError:
        yield from waiting
        raise
    yield from waiting


def _may_be_statistics(blocks: list[TextBlock]) -> bool:
    rows = (cells for block in blocks for cells in block.cells(np.arange(len(block))))
    return sum(map(len, blocks)) <= MOST_EDGE_ROWS and all(any(map(SUMMARY_WORD.search, row)) for row in rows)
