"""Results as CSV or TSV. Formatting cells is slow, so input lines are echoed whole where they can be."""

from collections.abc import Iterable, Iterator

from knncli.core.threads import slices
from knncli.read.quoting import joined_columns, quote_cells
from knncli.render.result_table import Field, Part, Passthrough, ResultTable, expanded, interleaved

CHARACTERS_AT_ONCE = 1 << 18  # a longer text would leave the cache, and take fresh memory each time
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def delimited(results: Iterable[ResultTable], delimiter: str) -> Iterator[str]:
    for number, result in enumerate(results):
        if number == 0 and result.headed:
            yield delimiter.join(quote_cells(result.names, delimiter)) + "\n"
        if not len(result):
            continue
        columns = [_finished(part, delimiter) for part in result.parts if part.names]
        if len(columns) == 1:  # a blank line would not read back as a row
            columns = [[cell or '""' for cell in columns[0]]]
        leads = ["", *[delimiter] * (len(columns) - 1)]
        line_length = sum(len(cells[0]) + 1 for cells in columns)
        for rows in slices(len(result), CHARACTERS_AT_ONCE // line_length):
            yield interleaved([cells[rows] for cells in columns], leads, "\n")


def _finished(part: Part, delimiter: str) -> list[str]:
    """The part's text on each line, quoted."""
    if isinstance(part, Field):
        texts = part.spelled()
        if not part.is_text:
            return expanded(texts.codes, texts.levels)
        levels = texts.levels.tolist()
        if part.composed:
            levels = ["'" + level if level.startswith(_FORMULA_STARTS) else level for level in levels]
        return expanded(texts.codes, quote_cells(levels, delimiter))
    assert isinstance(part, Passthrough)
    if part.uses_few_rows:
        cells, codes = part.distinct_rows()
        return expanded(codes, joined_columns(cells.T.tolist(), delimiter))
    lines = part.table.csv_lines(part.positions, delimiter)
    return lines if part.rows is None else expanded(part.rows, lines, delimiter * (len(part.positions) - 1))
