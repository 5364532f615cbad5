"""Leave out totals, subtotals and averages.

They are found by arithmetic, so in any language. A label or empty cells only lower the evidence needed:
no row is left out for its name.
"""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from enum import IntEnum

import numpy as np

from knncli.core.arrays import AnyArray, Bools, Floats, Ints, Strings
from knncli.core.errors import DataError
from knncli.core.frozen import frozen
from knncli.core.ragged import spread_sample
from knncli.core.report import Reporter
from knncli.core.wording import counted, quoted
from knncli.read import sums
from knncli.read.cell_kinds import is_typed, is_word
from knncli.read.numbers import may_be_numbers, read_numbers
from knncli.read.sums import Evidence
from knncli.read.table import Table

MOST_COLUMNS = 32  # of numbers, that are checked
MOST_VALUES = 10_000_000  # fewer columns of a very long table are checked
END_ROWS = 250  # a table much longer than its two ends is searched only if they, or its sums, give cause
HUGE = 30  # times a column's 90th percentile, as the sum of a group too long for an end is
HUGE_SHARE = 0.4  # of a column's sum; totals make up half of it or more
FEWEST_SAMPLED = 10  # values other than 0, to show what is huge
MOST_LABELLED_ROWS = 60  # with an odd label; more are ordinary rows
LONGEST_LABEL = 40  # characters
MOST_EDGE_ROWS = 6  # of statistics, above or under the table
SAMPLE_ROWS = 100  # that show what ordinary rows look like
TOTAL_WORD = r"(?:sub-?)?tota+l(?:s|e|es)?|sum|summe|somme|(?:ins)?gesamt\w*"
SUMMARY_WORD = re.compile(rf"(?i)\b(?:{TOTAL_WORD})\b|\b(?:average|mean|avg)\W*$")


class Look(IntEnum):
    """How a row differs from the others, apart from its numbers."""

    ORDINARY = 0
    SET_APART = 1  # by a label where others have numbers or repeating values, or by empty cells
    NAMED = 2  # by a word such as "Total"


# The bits of evidence needed, by how the row looks.
SUM_BITS = {Look.ORDINARY: 11, Look.SET_APART: 8, Look.NAMED: 1}
MEAN_BITS = {Look.ORDINARY: 16, Look.SET_APART: 10, Look.NAMED: 2}
# Subtotals that do not cover the table are met by chance far more often.
PARTIAL_SUM_BITS = {Look.ORDINARY: 60, Look.SET_APART: 24, Look.NAMED: 8}
BITS_PER_GROUP, MOST_GROUPS_CHARGED = 4, 10


@frozen
class _Rows:
    """Some of a table's rows, in either order."""

    table: Table
    positions: Ints  # (rows,), in the table
    values: Floats  # (rows, number columns), NaN where missing

    def __len__(self) -> int:
        return len(self.positions)

    def without(self, rows: Sequence[int]) -> "_Rows":
        if not rows:
            return self
        return _Rows(self.table, np.delete(self.positions, rows), np.delete(self.values, rows, axis=0))

    def reversed(self) -> "_Rows":
        return _Rows(self.table, self.positions[::-1], self.values[::-1])

    def look(self, row: int, summaries: Sequence[int]) -> Look:
        looks = (_look_of_cell(cell, others) for cell, others in self._odd_cells(row, summaries))
        return max(looks, default=Look.ORDINARY)

    def has_label(self, row: int, summaries: Sequence[int]) -> bool:
        return any(is_word(cell) for cell, _ in self._odd_cells(row, summaries))

    def _odd_cells(self, row: int, summaries: Sequence[int]) -> Iterator[tuple[str, list[str]]]:
        """The row's texts and empty cells that a sample of data rows lacks, each with its column there."""
        others = np.delete(self.positions, summaries)
        chosen = np.append(self.positions[row], others[spread_sample(len(others), SAMPLE_ROWS)])
        for cell, *column in self.table.cells(chosen).T.tolist():
            if not is_typed(cell) and cell.strip() not in (column := list(map(str.strip, column))):
                yield cell.strip(), column


def _look_of_cell(cell: str, others: list[str]) -> Look:
    if SUMMARY_WORD.search(cell):
        return Look.NAMED
    stands_out = not is_word(cell) or 2 * len(set(others)) <= len(others) or all(map(is_typed, others))
    return Look.SET_APART if stands_out else Look.ORDINARY


def summary_rows(table: Table) -> Ints:
    """The rows that hold totals or other statistics, in rising order."""
    is_summary = np.zeros(len(table), bool)
    with np.errstate(all="ignore"):
        if len(table) > 2 and (len(table) <= 4 * END_ROWS or _may_have_summaries(table)):
            is_summary[:] = True
            is_summary[_data_rows(_all_rows(table)).positions] = False
    return np.flatnonzero(is_summary)


def warn_of_false_total(table: Table, reporter: Reporter) -> None:
    """A last row that is called a total and is as large as one may be out of date, or be a real row."""
    last = np.array([len(table) - 1])
    labels = [cell for cell in table.cells(last)[0] if re.fullmatch(rf"(?i)\W*({TOTAL_WORD})\W*", cell)]
    if labels and len(table) > 2:
        values = np.abs(np.nan_to_num(_all_rows(table).values))
        if (values[-1] > 2 * values[:-1].max(axis=0)).any():
            reporter.warn(
                f"{table.place(int(last[0]))} says {quoted(labels[0])} but is not the sum of the other rows, "
                "so it is used as data. Delete it if it is none"
            )


def note_summaries(table: Table, summaries: Ints, reporter: Reporter) -> None:
    place = table.place(int(summaries[0]))
    if len(summaries) == 1:
        reporter.note(f"{place} holds totals and is left out; --keep-totals keeps it")
    else:
        more = counted(len(summaries) - 1, "more line")
        reporter.note(f"{place} and {more} hold totals and are left out; --keep-totals keeps them")


def _all_rows(table: Table) -> _Rows:
    most_columns = min(MOST_COLUMNS, MOST_VALUES // len(table) + 2)
    columns: list[AnyArray | None] = []
    for position, column in table.columns.items():
        if len(columns) == most_columns:
            break
        if column.texts is None:
            columns.append(column.numbers)
        elif may_be_numbers(table, position):
            with suppress(DataError):  # a doubtful form is reported when the column is used
                columns.append(read_numbers(table, position).values)
    values = np.array(columns, float).reshape(len(columns), len(table)).T
    values[np.isinf(values)] = np.nan
    return _Rows(table, np.arange(len(table)), values)


def _may_have_summaries(table: Table) -> bool:
    """Subtotals of short groups show at an end of the table, and sums of many rows are huge."""
    ends = _all_rows(table.take(np.r_[:END_ROWS, len(table) - END_ROWS : len(table)]))
    parsed = [column.numbers for column in table.columns.values() if column.numbers is not None]
    if not ends.values.shape[1]:
        return False
    if any(map(_is_much_in_huge_values, [*parsed[:MOST_COLUMNS], *ends.values.T])):
        return True
    for end in (ends, ends.reversed()):
        chains = sums.chains_of_subtotals(end.values[:END_ROWS])
        if any(chain.evidence.bits >= sums.TRIAL_BITS for chain in chains):
            return True
    return any(map(SUMMARY_WORD.search, table.cells(np.array([len(table) - 1]))[0]))


def _is_much_in_huge_values(values: AnyArray) -> bool:
    """values: (rows,). Whether huge values make up as much of their sum as totals would."""
    sample = np.abs(values[spread_sample(len(values), END_ROWS)].astype(float))
    sample = np.sort(sample[sample > 0])
    if len(sample) < FEWEST_SAMPLED:
        return False
    threshold = HUGE * sample[len(sample) * 9 // 10]
    if max(float(np.fmax.reduce(values)), -float(np.fmin.reduce(values))) <= threshold:
        return False
    sizes = np.abs(values, dtype=float)
    return bool(sizes[sizes > threshold].sum() > HUGE_SHARE * np.nansum(sizes))


def _data_rows(rows: _Rows) -> _Rows:
    """What is left when each kind of summary has been taken out in turn."""
    if not rows.values.shape[1]:
        return rows
    for find in (_last_rows_of_statistics, _subtotals):
        for _ in range(2):  # downwards, then upwards
            rows = rows.without(find(rows)).reversed()
    if len(rows) < len(rows.table):  # subtotals may have hidden a block of statistics
        rows = rows.without(_last_rows_of_statistics(rows))
    rows = rows.without(_grand_total(rows))
    return rows.without(_labelled_summaries(rows))


def _is_convincing_sum(evidence: Evidence, look: Look, needed: dict[Look, int] = SUM_BITS) -> bool:
    if look == Look.ORDINARY and evidence.matched < min(evidence.filled, 2):
        return False
    # A number is often the sum of two others.
    return evidence.bits >= needed[look] * (2 if evidence.terms < 3 and look != Look.NAMED else 1)


def _grand_total(rows: _Rows) -> list[int]:
    """The row, wherever it stands, that is the sum of all the others."""
    totals = sums.sums_and_counts(rows.values)[0]
    # Such a row holds half of a column's total, and in most columns no value comes near that.
    possible = 3 * sums.largest_sizes(rows.values) > np.abs(totals)
    values = rows.values[:, possible]
    matches = np.count_nonzero(sums.are_near(values, totals[possible] - values), axis=1)
    if not matches.any():
        return []
    row = int(matches.argmax())
    evidence = sums.evidence_of_sums([(np.delete(rows.values, row, axis=0), rows.values[row])])
    return [row] if evidence.bits and _is_convincing_sum(evidence, rows.look(row, [row])) else []


def _subtotals(rows: _Rows) -> list[int]:
    """The rows that each close a group by summing it, and those that sum such groups."""
    best: list[int] = []
    for chain in sums.chains_of_subtotals(rows.values):
        evidence = chain.evidence
        if len(chain.rows) <= len(best) or evidence.bits < SUM_BITS[Look.NAMED]:
            continue
        look = min(rows.look(row, chain.rows) for row in {chain.rows[0], chain.groups[-1][1]})
        is_whole = len(chain.groups) > 1 and chain.uncovered <= min(MOST_EDGE_ROWS, len(rows) // 4)
        if look == Look.ORDINARY and not is_whole and len(chain.groups) < 3:
            continue
        # Along a chain of small numbers, chance alone gathers a bit or two in each group.
        by_chance = BITS_PER_GROUP * min(len(chain.groups), MOST_GROUPS_CHARGED)
        if look != Look.NAMED and evidence.bits < by_chance:
            continue
        if _is_convincing_sum(evidence, look, SUM_BITS if is_whole else PARTIAL_SUM_BITS):
            best = chain.rows
    return best


def _last_rows_of_statistics(rows: _Rows) -> list[int]:
    """A block at the end with a sum or a mean of the rows above it, and any other statistics of them."""
    totals, counts = sums.sums_and_counts(rows.values)
    best: list[int] = []
    best_bits = 0.0
    for size in range(1, min(MOST_EDGE_ROWS, len(rows) - 2) + 1):
        block = list(range(len(rows) - size, len(rows)))
        first = rows.values[block[0]]
        totals, counts = totals - np.nan_to_num(first), counts - ~np.isnan(first)
        values = rows.values[block]
        near_means = np.abs(values - totals / counts) <= 0.5
        mostly_means = 2 * near_means.sum(axis=1) > (~np.isnan(values)).sum(axis=1)
        candidates = np.flatnonzero(sums.are_near(values, totals).any(axis=1) | mostly_means)
        bits = {block[at]: _bits_of_sum_or_mean(rows, block[at], block) for at in candidates}
        # A sum may also pass, less closely, with a small row such as the minimum among its terms.
        if sum(bits.values()) > best_bits and all(
            bits.get(row) or _is_other_statistic(rows, row, block) for row in block
        ):
            best, best_bits = block, sum(bits.values())
    return best


def _bits_of_sum_or_mean(rows: _Rows, row: int, block: list[int]) -> float:
    """Zero unless they are enough."""
    body, values = rows.values[: block[0]], rows.values[row]
    of_sum, of_mean = sums.evidence_of_sums([(body, values)]), sums.evidence_of_means(body, values)
    if 2 * of_mean.matched <= of_mean.filled:
        of_mean = Evidence()
    if not of_sum.bits and not of_mean.bits:
        return 0
    look = rows.look(row, block)
    # A row whose missing numbers were filled with the means has some cell of its own, or no label.
    is_all_means = of_mean.matched == of_mean.filled and (look > Look.ORDINARY or rows.has_label(row, block))
    is_mean = of_mean.bits >= MEAN_BITS[look] and (look == Look.NAMED or is_all_means)
    if _is_convincing_sum(of_sum, look):
        return of_sum.bits
    return of_mean.bits if is_mean else 0


def _is_other_statistic(rows: _Rows, row: int, block: list[int]) -> bool:
    values = rows.values[row]
    filled = np.count_nonzero(~np.isnan(values))
    matches = (sums.rounds_to(statistic, values).sum() for statistic in _statistics(rows.values[: block[0]]))
    return any(2 * matched > filled for matched in matches) and rows.has_label(row, block)


def _statistics(values: Floats) -> Iterator[Floats]:
    """Those of a spreadsheet's footer, each (columns,)."""
    yield np.count_nonzero(~np.isnan(values), axis=0).astype(float)
    masked = np.ma.masked_invalid(values)
    for statistic in (np.ma.sum, np.ma.mean, np.ma.min, np.ma.max, np.ma.median, np.ma.std):
        yield statistic(masked, axis=0).filled(np.nan)
    yield masked.std(axis=0, ddof=1).filled(np.nan)


def _labelled_summaries(rows: _Rows) -> list[int]:
    """Rows with an odd label that sum or average the others: all, a run beside them, or one category."""
    columns = [column.texts for column in rows.table.columns.values() if column.numbers is None]
    labels = [(texts.codes[rows.positions], texts.levels) for texts in columns[:MOST_COLUMNS] if texts]
    is_odd = np.zeros(len(rows), bool)
    for codes, levels in labels:
        if np.count_nonzero(odd := _odd_labels(codes, levels)) <= min(MOST_LABELLED_ROWS, len(rows) / 3):
            is_odd |= odd
    odd_rows = np.flatnonzero(is_odd).tolist()
    if not 0 < len(odd_rows) <= min(MOST_LABELLED_ROWS, len(rows) / 3):
        return []
    runs = np.where(is_odd, -1, np.cumsum(is_odd))  # consecutive ordinary rows share a number
    partitions = [
        np.zeros(len(rows), int),
        runs,
        *(codes for codes, levels in labels if 2 * len(levels) < len(rows)),
    ]
    found: set[int] = set()
    for groups in partitions:
        for row, members in sums.groups_near(rows.values, np.where(is_odd, -1, groups), odd_rows):
            tries = len(odd_rows) * (int(groups.max()) + 1)
            if row not in found and _summarises(rows, row, rows.values[members], odd_rows, tries):
                found.add(row)
    return sorted(found)


def _odd_labels(codes: Ints, levels: Strings) -> Bools:
    """For each row, whether its cell has a word such as "Total", or is unique where most cells repeat."""
    is_odd = np.bincount(codes, minlength=len(levels)) == 1
    if np.count_nonzero(is_odd) > len(codes) / 4:
        is_odd[:] = False
    if len(levels) <= 4 * END_ROWS:
        is_odd |= [len(level) <= LONGEST_LABEL and bool(SUMMARY_WORD.search(level)) for level in levels]
    return is_odd[codes]


def _summarises(rows: _Rows, row: int, members: Floats, odd_rows: list[int], tries: int) -> bool:
    """`tries` is how many pairs of a row and a group had their chance to match."""
    of_sum = sums.evidence_of_sums([(members, rows.values[row])])
    of_mean = sums.evidence_of_means(members, rows.values[row])
    of_sum, of_mean = (replace(found, bits=found.bits - math.log2(tries)) for found in (of_sum, of_mean))
    needed = PARTIAL_SUM_BITS[Look.NAMED]
    is_sum = of_sum.matched >= min(of_sum.filled, 2) and of_sum.bits >= needed
    is_mean = of_mean.matched == of_mean.filled and of_mean.bits >= needed
    if not (is_sum or is_mean):
        return False
    look = rows.look(row, odd_rows)
    return look == Look.NAMED or (is_sum and _is_convincing_sum(of_sum, look, PARTIAL_SUM_BITS))
