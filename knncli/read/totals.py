"""Spot the totals that spreadsheets put under a table."""

import re
from dataclasses import replace

import numpy as np

from knncli.read.number_forms import form_of
from knncli.read.table import Table

_LABEL = r"(?i)(?:grand |sub-? ?)?(?:totals?|totale|totaal|sum|summe|gesamt|somme|average|mean|avg)(?: g[ée]n[ée]ral)? ?:?"
MOST_TOTALS = 3


def without_totals(table: Table) -> tuple[Table, list[str]]:
    notes: list[str] = []
    while len(notes) < MOST_TOTALS and len(table) > 2 and _ends_in_totals(table):
        last = len(table) - 1
        notes.append(f"{table.place(last)} holds totals and is left out")
        block = table.blocks[-1].first(len(table.blocks[-1]) - 1)
        columns = {position: column.first(last) for position, column in table.columns.items()}
        table = replace(table, blocks=table.blocks[:-1] + [block] * bool(len(block)), columns=columns)
    return table, notes


def _ends_in_totals(table: Table) -> bool:
    cells = [cell.strip() for cell in table.cells(np.array([len(table) - 1]))[0]]
    words = [at for at, cell in enumerate(cells) if cell and form_of(cell) is None]
    if len(words) > 1 or (words and not re.match(_LABEL + r"(\W|$)", cells[words[0]])):
        return False
    sums = []
    for position, column in table.columns.items():
        values = column.numbers
        if values is not None and column.texts is None and values[-1] == values[-1] and values[-1] != 0:
            with np.errstate(all="ignore"):
                sums.append(
                    abs(np.nansum(values[:-1], dtype=float) - values[-1]) <= 1e-4 * abs(float(values[-1]))
                )
            if len(sums) > 8 and not any(sums):
                break
        elif column.texts is not None and cells[position] and position not in words:
            sums.append(False)
    if not words:
        return len(table) > 5 and all(sums) and len(sums) + ("" in cells) > 1 and bool(sums)
    label = table.text(words[0])
    is_a_level = np.count_nonzero(label.codes == label.codes[-1]) > 1
    # "Average" may be an item's name or a grade, unless the rest of the row gives it away.
    among_numbers = len(label.levels) > 1 and form_of(label.levels[label.codes[0]]) is not None
    says_total = bool(re.fullmatch(_LABEL, cells[words[0]]))
    leads = not any(cells[: words[0]]) and not re.match("(?i)av|mean", cells[words[0]])
    return not is_a_level and (any(sums) or (says_total and (leads or among_numbers or "" in cells)))
