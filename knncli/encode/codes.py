"""Tell codes that are written in digits from numbers. Codes are equal or not, and have no mean."""

import numpy as np

from knncli.core.ragged import spread_sample
from knncli.encode import kinds
from knncli.read.numbers import Numbers, distinct_values, is_missing
from knncli.read.table import Table

MOST_COLUMNS = 500  # a wider table is a matrix of measurements, and fetching a cell means splitting a row
_SAMPLE_ROWS = 2000
_SAMPLE_CELLS = 24


def are_codes(table: Table, position: int, numbers: Numbers) -> bool:
    """By the header (zip, icd_code) or by zeros in front (02134, 018.82)."""
    name, style, values = table.names[position], numbers.style, numbers.values
    if style.unit or style.currency or style.low < 0 or not style.high:
        return False
    named = kinds.named_as_codes(name, values, style.low)
    if not named and (table.column(position).holds_integers or len(table.names) > MOST_COLUMNS):
        return False
    if not style.whole:  # codes with a point, such as 018.82, repeat and do not start at 0.1
        sample = values[spread_sample(len(values), _SAMPLE_ROWS)]
        if style.low < 1 or (not named and distinct_values(sample) > kinds.SHARED * len(sample)):
            return False
    if named:
        return True
    if table.column(position).texts is None and table.stored(position) is not None:
        return False  # stored numbers have no zeros in front
    # If any cell is padded to a common width, the smallest is.
    smallest_row = np.array([np.where(values > 0, values, np.inf).argmin()])
    return kinds.is_padded_code(name, table.cells(smallest_row)[0, position], style.high)


def are_code_lists(table: Table, position: int) -> bool:
    """Whether cells such as 1,2 and 2,4 list codes. A decimal comma is rare where commas separate cells."""
    texts, pairs_count = table.column(position).texts, table.delimiter == "," and not table.options.decimal
    if texts is None:
        if not (pairs_count and table.decimal == ","):
            return False
    elif not all(
        kinds.may_be_code_list(cell) or is_missing(table, cell) for cell in texts.examples(_SAMPLE_CELLS)
    ):
        return False
    cells = [cell for cell in table.text(position).levels if not is_missing(table, cell)]
    return kinds.are_code_lists(np.array(cells, object), pairs_count=pairs_count)
