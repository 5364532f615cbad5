"""Which of a column's missing cells may be overwritten."""

from collections.abc import Iterable

import numpy as np

from knncli.core.arrays import Bools
from knncli.core.report import Reporter
from knncli.core.wording import counted, listed, quoted
from knncli.read.missing import certain_markers, is_missing_label, named_markers
from knncli.read.number_forms import form_of
from knncli.read.table import Table
from knncli.read.texts import INFINITIES, NUMBER_MISSING_MARKERS, identity, is_marker


def fillable(
    table: Table,
    position: int,
    missing: Bools,
    labels: Iterable[str] | None,
    reporter: Reporter | None = None,
) -> Bools:
    """missing: (rows,), the cells with no value. Those of them that hold nothing to lose.

    `labels` are the column's categories or classes, or None for numbers and dates. A word or an infinity
    among numbers stays. So does NA among labels, with a warning: it may be North America, and only --na
    can deny that.
    """
    if not missing.any():
        return missing
    texts = table.text(position)
    if labels is None or (all(form_of(label) for label in labels if label) and "" not in table.options.na):
        cells = texts.take(missing)
        is_empty = np.array([_holds_nothing(table, position, cell) for cell in cells.levels])
        found = missing.copy()
        found[missing] = is_empty[cells.codes]
        return found
    markers = certain_markers(table)
    is_certain = np.array([is_missing_label(cell, markers) for cell in texts.levels], bool)[texts.codes]
    if reporter is not None and (kept := missing & ~is_certain).any():
        spellings = sorted({cell.strip() for cell in texts.take(kept).levels})
        reporter.warn(
            f"{table.names[position]}: {listed(map(quoted, spellings), 3)} is missing among this file's "
            f"numbers but may be a label here, so it stays in {counted(int(kept.sum()), 'cell')}. "
            f"Fill them with --na {spellings[0]}, or make it a label with --na ''"
        )
    return missing & is_certain


def _holds_nothing(table: Table, position: int, cell: str) -> bool:
    """Of a cell that was read as a missing number or date."""
    if is_marker(identity(cell), named_markers(map(identity, table.options.na))):  # -999 names -999.0 too
        return True
    is_word = table.column(position).texts is not None and not is_marker(cell, NUMBER_MISSING_MARKERS)
    return not is_word and not is_marker(cell, INFINITIES)
