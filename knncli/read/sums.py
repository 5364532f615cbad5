"""Find rows that are sums or means of other rows, and measure how unlikely that is to be chance.

`values` is always (rows, columns), with NaN where a cell is missing. Evidence is in bits: with b bits, an
ordinary row would match as closely about once in 2**b.
"""

import math
from collections.abc import Iterator

import numpy as np

from knncli.core.arrays import Bools, Floats, Ints
from knncli.core.frozen import frozen

ROUNDING = 0.005  # the most, relative to a total, by which rounded terms may miss it
MOST_DECIMALS = 6
FINEST_STEP = 1e-9  # relative to a number; agreement in more digits than that is no more evidence
MOST_BITS_PER_CELL = 20
LONGEST_GROUP = 20_000  # rows under one subtotal
FIRST_GROUP_BITS = 2  # with less, a first subtotal is not worth following: row numbers have 1 + 2 = 3
FIRST_GROUP_STARTS = 5  # rows tried, to get past a grand total, or groups of one row and their subtotals
FIRST_GROUP_ENDS = 3  # rows tried as the subtotal, from each start
MOST_GUESSES = 2  # at which columns are summed
TRIAL_GROUPS, TRIAL_BITS = 4, 8  # a chain is given up if so many groups have not earned this
MOST_GROUPS_WEIGHED = 50
MOST_OUTER_LEVELS = 8  # how many of the latest outer groups a subtotal of subtotals may reach back over


@frozen
class Evidence:
    bits: float = 0
    matched: int = 0  # the columns that add up, in a typical group
    filled: int = 0  # the columns in which the row holds a number
    terms: int = 0  # the most numbers, not counting zeros, that went into a cell


def are_near(totals: Floats, sums: Floats) -> Bools:
    """A quick test, elementwise, that a sum passes whatever its rounding. Zero shows nothing, and fails."""
    return np.abs(totals - sums) < ROUNDING * np.abs(totals)


def sums_and_counts(values: Floats) -> tuple[Floats, Ints]:
    """Of each column's numbers, both (columns,). Only the columns with missing cells are copied."""
    totals, counts = values.sum(axis=0), np.full(values.shape[1], len(values))
    if (incomplete := np.isnan(totals)).any():
        columns = values[:, incomplete]
        totals[incomplete] = np.nansum(columns, axis=0)
        counts[incomplete] = np.count_nonzero(~np.isnan(columns), axis=0)
    return totals, counts


def largest_sizes(values: Floats) -> Floats:
    """The largest absolute value in each column, or 0: (columns,)."""
    return np.maximum(np.fmax.reduce(values, initial=0), -np.fmin.reduce(values, initial=0))


def evidence_of_sums(groups: list[tuple[Floats, Floats]]) -> Evidence:
    """Each group is its rows (rows, columns) and its supposed total (columns,)."""
    bits, matched_counts, most_filled, most_terms = 0.0, [], 0, 0
    seen: set[int] = set()
    for rows, total in groups:
        if len(rows) < 2:
            continue
        matched, group_bits = 0, 0.0
        for column in np.flatnonzero(are_near(total, np.nansum(rows, axis=0))):
            terms = rows[np.abs(rows[:, column]) > 0, column]
            cell_bits, steps = _sum_bits(terms, float(total[column]))
            # 1, 2, 3 beside 10, 20, 30, or again in the next group, is one coincidence and not two.
            if cell_bits > 0 and steps not in seen:
                seen.add(steps)
                matched, group_bits = matched + 1, group_bits + cell_bits
                most_terms = max(most_terms, len(terms))
        filled = int(np.count_nonzero(~np.isnan(total)))
        # Among many columns, some match by chance.
        bits += max(group_bits - math.log2(math.comb(filled, matched)), 0)
        matched_counts.append(matched)
        most_filled = max(most_filled, filled)
    typical = sorted(matched_counts)[len(matched_counts) // 2] if matched_counts else 0
    return Evidence(bits, typical, most_filled, most_terms)


def _sum_bits(terms: Floats, total: float) -> tuple[float, int]:
    """The evidence that `total` is the sum of `terms` (none zero), and the total in steps of their grid."""
    if len(terms) < 2:
        return 0, 0
    step, error = _grid_step(terms), abs(float(terms.sum()) - total)
    # Rounding errors add up like a random walk, and the total may be shown with fewer decimals.
    if error > step * math.sqrt(len(terms)) + _last_digit(total) / 2:
        return 0, 0
    window = step if error < step / 2 else 2 * error + step
    precision = min(math.log2(abs(total) / window), MOST_BITS_PER_CELL)
    # An ordinary value is seldom many times the largest of the others.
    prominence = 2 * math.log2(abs(total) / float(np.abs(terms).max()))
    return precision + prominence, round(abs(total) / step)


def _grid_step(numbers: Floats) -> float:
    """The largest step of which all are multiples: 0.25 for 1.5 and 2.75."""
    largest = float(np.abs(numbers).max())
    for decimals in range(MOST_DECIMALS + 1):
        scaled = numbers * 10.0**decimals
        whole = np.round(scaled)
        if largest * 10.0**decimals < 2**53 and (np.abs(scaled - whole) <= 1e-12 * np.abs(scaled)).all():
            return max(int(np.gcd.reduce(whole.astype(np.int64))), 1) / 10.0**decimals
    return max(largest * FINEST_STEP, 1e-300)


def _last_digit(number: float) -> float:
    """The place of its last decimal: 0.01 for 4.67, and 1 for 500."""
    decimals = next((count for count in range(12) if round(number, count) == number), 12)
    return max(10.0**-decimals, abs(number) * FINEST_STEP)


def rounds_to(statistic: Floats, row: Floats) -> Bools:
    """Whether each cell of `row` (columns,) is that column's `statistic`, to the decimals that it has."""
    near = np.abs(row - statistic) <= 0.5 + FINEST_STEP * np.abs(row)
    for column in np.flatnonzero(near):
        near[column] = abs(row[column] - statistic[column]) <= 0.501 * _last_digit(float(row[column]))
    return near


def evidence_of_means(rows: Floats, row: Floats) -> Evidence:
    """That `row` (columns,) holds the means of `rows` (rows, columns)."""
    matched = np.flatnonzero(rounds_to(np.nansum(rows, axis=0) / (~np.isnan(rows)).sum(axis=0), row))
    ranges = np.nanmax(rows[:, matched], axis=0) - np.nanmin(rows[:, matched], axis=0)
    choices = [spread / _last_digit(float(cell)) for spread, cell in zip(ranges, row[matched], strict=True)]
    bits = sum(min(math.log2(max(count, 1)), MOST_BITS_PER_CELL) for count in choices)
    return Evidence(bits, len(matched), int(np.count_nonzero(~np.isnan(row))), len(rows))


def groups_near(values: Floats, groups: Ints, rows: list[int]) -> Iterator[tuple[int, Bools]]:
    """Each of `rows` with the group whose sums or means it may hold, as a mask (rows,).

    groups: (rows,), each row's group from 0, or -1 for none.
    """

    def by_group(weights: Floats | Bools) -> Floats:
        return np.transpose([np.bincount(groups + 1, column)[1:] for column in weights.T])

    totals, counts = by_group(np.nan_to_num(values)), by_group(~np.isnan(values))
    for row in rows:
        are_means = np.abs(values[row] - totals / counts) <= 0.5
        matches = (are_near(values[row], totals) | are_means) & (counts > 1)
        if matches.any():
            yield row, groups == matches.sum(axis=1).argmax()


@frozen
class Subtotals:
    rows: list[int]
    groups: list[tuple[int, int]]  # each innermost group's first row, and the row of its subtotal
    uncovered: int  # the rows before the first group and after the last
    evidence: Evidence


def chains_of_subtotals(values: Floats) -> Iterator[Subtotals]:
    """Ways to read the rows as consecutive groups, each closed by its sum."""
    for columns in _additive_columns(values[:LONGEST_GROUP]):
        for start in (0, 1):  # a grand total may come first
            if (chain := _follow_chain(values, columns, start)) is not None:
                yield chain


def _additive_columns(values: Floats) -> list[Ints]:
    """Guesses at the columns that are summed, from the first row that is the sum of those above it."""
    terms = np.where(np.isnan(values), 0, values)
    sums_above = np.cumsum(terms, axis=0)
    sums_above -= terms
    # Wherever the group starts, its sum is near the running sum. That rules out most cells in one pass.
    slack = np.abs(sums_above[:FIRST_GROUP_STARTS]).max(axis=0, initial=0) + ROUNDING * largest_sizes(values)
    rows, columns = np.nonzero(np.abs(values - sums_above) < 2 * slack)
    cells, running_sums = values[rows, columns], sums_above[rows, columns]
    is_new = cells != values[rows - 1, columns]  # a sum of two numbers or more differs from the row above it
    bits_by_columns: dict[tuple[int, ...], float] = {}
    for start in range(min(FIRST_GROUP_STARTS, len(values) - 2)):
        matches = is_new & (rows >= start + 2) & are_near(cells, running_sums - sums_above[start, columns])
        counts = np.bincount(rows[matches])
        for row in np.flatnonzero(counts == counts.max(initial=1))[:FIRST_GROUP_ENDS]:
            bits = evidence_of_sums([(values[start:row], values[row])]).bits
            if bits >= FIRST_GROUP_BITS:
                bits_by_columns[tuple(columns[matches & (rows == row)])] = bits
    likeliest = sorted(bits_by_columns, key=bits_by_columns.__getitem__)[-MOST_GUESSES:]
    return list(map(np.array, likeliest))


def _follow_chain(all_values: Floats, columns: Ints, start: int) -> Subtotals | None:
    """From the row `start`, as far as those `columns` add up."""
    values = np.nan_to_num(all_values[:, columns])
    rows, first = [], start
    groups: list[tuple[int, int]] = []

    def evidence() -> Evidence:
        spans = groups[:MOST_GROUPS_WEIGHED]
        return evidence_of_sums([(all_values[top:end], all_values[end]) for top, end in spans])

    running = np.zeros(values.shape[1])  # the sum of all groups so far
    outer_starts: list[Floats] = [running]  # its value where each outer group began
    largest = np.abs(values).max(axis=0)
    while (end := _end_of_group(values, first, largest)) is not None:
        groups.append((first, end))
        rows.append(end)
        if len(groups) == TRIAL_GROUPS and evidence().bits < TRIAL_BITS:
            return None
        running, first = running + values[first:end].sum(axis=0), end + 1
        while first < len(values) and _closes(values[first], running - _latest(outer_starts)).any():
            rows.append(first)
            outer_starts.append(running)
            first += 1
    return Subtotals(rows, groups, start + len(values) - first, evidence()) if groups else None


def _latest(outer_starts: list[Floats]) -> Floats:
    """The first, for a grand total, and the last few: (starts, columns)."""
    return np.array(outer_starts[:1] + outer_starts[-MOST_OUTER_LEVELS:])


def _closes(totals: Floats, sums: Floats) -> Bools:
    """Whether most columns add up, for each row of `sums`."""
    matches, both_zero = are_near(totals, sums), (totals == 0) & (sums == 0)
    return 2 * matches.sum(axis=-1) > (~both_zero).sum(axis=-1)


def _end_of_group(values: Floats, first: int, largest: Floats) -> int | None:
    """The row that sums those from `first` up to it. `largest` (columns,) bounds the size of any value."""
    window = 16  # groups are mostly short, so the search widens in steps
    while True:
        rows = values[first : first + window]
        sums_above = np.cumsum(rows, axis=0) - rows
        closing = np.flatnonzero(_closes(rows, sums_above))
        # Two equal rows are a group of one only if no longer group starts with them.
        is_found = len(closing) > 0 and closing[-1] > 1
        is_last = len(rows) < window or window > LONGEST_GROUP
        if is_found or is_last or (np.abs(sums_above[-1]) > 2 * largest).all():
            return first + int(closing[-1]) if len(closing) else None
        window *= 4
