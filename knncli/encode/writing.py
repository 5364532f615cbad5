"""Write numbers and dates as their column has them, so that a filled cell looks like its neighbours."""

import re
from collections import Counter, defaultdict

import numpy as np

from knncli.core.arrays import Floats, Ints, Strings
from knncli.encode import kinds
from knncli.encode.date_writing import write_dates
from knncli.read.number_forms import GROUP_MARKS, other_mark
from knncli.read.numbers import PERCENT_POWER, Group, groups_of, parse_group, power_in
from knncli.read.style import Style
from knncli.read.table import Table
from knncli.read.texts import Texts

MOST_DIGITS = 12  # significant ones; more would show float rounding
SCIENTIFIC_DIGITS = 6
_POWERS = (0, 3, 6, 9, 12)  # that a suffix such as k may stand for
NEARLY_ALL = 0.95  # of the rows
FEWEST_STEPS = 25  # that rounding must leave across the middle four fifths of a column


def write_cells(table: Table, position: int, kind: str, style: Style, values: Floats) -> Strings:
    """values: (cells,) numbers, or dates as seconds. Each as that column would have it; '' for NaN.

    `kind` and `style` are the column's, from its `Feature` or `Target`.
    """
    texts, known = table.text(position), ~np.isnan(values)
    cells = np.full(len(values), "", object)
    write = write_dates if kind == kinds.DATE else _write_numbers
    cells[known] = write(texts, style, values[known])
    return cells


def _write_numbers(texts: Texts, style: Style, values: Floats) -> list[str]:
    """With the column's usual decimals, and the marks, currency and unit of its commonest form."""
    mark, counts = style.mark or ".", texts.counts()
    groups = [g for g in groups_of(texts) if not g.form.is_bound and power_in(style, g.form) is not None]
    if not groups or any("e" in group.digits.lower() for group in groups):
        return [f"{value:.{SCIENTIFIC_DIGITS}g}".replace(".", mark) for value in values]
    by_power: dict[int, list[Group]] = defaultdict(list)
    for group in groups:
        by_power[power_in(style, group.form) or 0].append(group)
    if style.abbreviated:
        powers = [power for power in _POWERS if power in by_power]
    else:
        powers = [max(sorted(by_power), key=lambda power: _row_count(by_power[power], counts))]
    templates = {power: _Template(by_power[power], counts, mark) for power in powers}
    cells = []
    for value in values.tolist():
        power = max((power for power in templates if abs(value) >= 10**power), default=min(templates))
        cells.append(templates[power].write(value * 100 if power == PERCENT_POWER else value / 10**power))
    return cells


def _row_count(groups: list[Group], counts: Ints) -> int:
    """counts: the rows of each of the column's distinct cells."""
    return sum(int(counts[group.places].sum()) for group in groups)


def _usual_decimals(decimals: Ints, values: Floats) -> int:
    """Those of nearly all the rows, if that is fine enough: a few infants' 0.42 make no adult 37.88.

    decimals, values: (rows,), how many each cell is written with, and its number.
    """
    usual = int(np.quantile(decimals, NEARLY_ALL, method="higher"))
    middle = np.ptp(np.quantile(values, [0.1, 0.9]))
    return usual if middle >= FEWEST_STEPS * 0.1**usual else int(decimals.max())


class _Template:
    """What surrounds the digits in some groups of cells, and how the digits are set."""

    def __init__(self, groups: list[Group], counts: Ints, mark: str) -> None:
        self.mark = mark
        fractions = [group.digits.partition(group.form.mark or mark)[2] for group in groups]
        self.fewest_decimals = min(map(len, fractions))
        parsed = np.concatenate([parse_group(group, mark) for group in groups])
        rows_each = np.concatenate([counts[group.places] for group in groups])
        decimals = np.repeat(list(map(len, fractions)), [counts[group.places].sum() for group in groups])
        is_whole = (parsed == np.round(parsed)).all()
        self.rounded_to = 0 if is_whole else _usual_decimals(decimals, np.repeat(parsed, rows_each))
        separators = {
            character for group in groups if group.form.mark in ("", mark) for character in group.digits
        }
        self.group_mark = min(separators.intersection(GROUP_MARKS + other_mark(mark)), default="")
        self.affixes = _affixes(groups, counts)

    def write(self, value: float) -> str:
        value = round(float(f"{value:.{MOST_DIGITS}g}") if self.rounded_to else value, self.rounded_to)
        whole = f"{int(abs(value)):,}"
        fraction = np.format_float_positional(abs(value)).partition(".")[2].ljust(self.fewest_decimals, "0")
        before, after = self.affixes[value < 0]
        decimals = self.mark + fraction if fraction else ""
        return before + whole.replace(",", self.group_mark) + decimals + after


def _affixes(groups: list[Group], counts: Ints) -> dict[bool, tuple[str, str]]:
    """By whether the number is negative, the commonest text before and after the digits."""
    rows: dict[bool, Counter[tuple[str, str]]] = defaultdict(Counter)
    for group in groups:
        cell, form = group.cells[0], group.form
        around = cell[: form.start].lstrip(), cell[form.stop :].rstrip()
        rows[form.negative][around] += _row_count([group], counts)
    affixes = {negative: max(sorted(seen), key=seen.__getitem__) for negative, seen in rows.items()}
    # A sign that the column never has is made from the other.
    if False not in affixes:
        before, after = (re.sub("[-−–()]", "", affix) for affix in affixes[True])
        affixes[False] = before, after
    if True not in affixes:
        before, after = affixes[False]
        affixes[True] = "-" + before.lstrip("+"), after
    return affixes
