"""Find the rows that are copies of others. Scoring one by another would flatter a model."""

import numpy as np

from knncli.core.arrays import Floats, Hashes, Ints
from knncli.core.factorize import distinct_count
from knncli.core.fingerprints import hash_cells, hash_rows, mix
from knncli.core.frozen import frozen
from knncli.core.ragged import group_order, places
from knncli.encode.dataset import Dataset

FEW_COPIES = 0.01  # a smaller share of the rows moves no figure, and is left alone
BY_CHANCE = 0.05  # rows coincide naturally if independent columns would give this many like them
CORRELATION_ALLOWANCE = 5  # real columns are not independent, and coincide some times more often
FEW_VALUES = 12  # a column with no more is as good as a category
CROWDED = 3  # rows to a combination of such columns, from which the combinations are being sampled
DISAGREEMENT = 0.15  # if this share of the repeated rows have other targets too, all merely coincide
AGREEMENT = 0.95  # if this share of the repeated rows repeat their target too, an exact match is decisive


@frozen
class Copies:
    kept: Ints  # the table's rows without the copies, rising
    groups: Ints  # (table rows,): a copy has the number of its original
    are_decisive: bool  # whether equal features all but settle the target
    repeated_share: float  # of the rows that have a copy, apart from any repeating of the whole table


def find_copies(data: Dataset) -> Copies | None:
    """A copy repeats a row's features and its target, where chance would not explain that.

    If every row comes n times, those are copies whatever the columns are. The exception is a table that
    holds every combination of its columns, since any new row is then one of them too.
    """
    rows = np.sort(data.rows)
    feature_hashes = hash_rows(data.values, len(data.y))[rows]
    if len(rows) - distinct_count(feature_hashes) < max(1, FEW_COPIES * len(rows)):
        return None
    # A record is a distinct row; a cell is a distinct combination of features.
    record_hashes = mix(feature_hashes) + hash_cells(data.y[rows])
    _, first, record, counts = np.unique(
        record_hashes, return_index=True, return_inverse=True, return_counts=True
    )
    _, cell, records_in_cell = np.unique(feature_hashes[first], return_inverse=True, return_counts=True)
    is_mixed = records_in_cell[cell] > 1  # (records,): its features also come with another target
    chance, values = chance_of_records(data, rows[first])
    is_coarse = max(values) <= FEW_VALUES
    is_full_grid = is_coarse and len(records_in_cell) == np.prod(values, dtype=float) and not is_mixed.any()
    repeats = 1 if is_full_grid else int(np.gcd.reduce(counts))
    counts //= repeats

    # Which records repeat naturally, and so keep all their rows.
    is_natural = is_mixed | (counts.sum() * chance >= BY_CHANCE) | is_full_grid
    is_natural |= is_coarse and counts.mean() >= CROWDED
    disagreement = is_mixed.sum() / max((is_mixed | (counts > 1)).sum(), 1)
    is_natural |= disagreement > DISAGREEMENT
    by_chance = counts.sum() * chance[~is_natural].sum() / 2  # pairs, among the rest
    if (counts[~is_natural] - 1).sum() < FEW_COPIES * counts.sum() + CORRELATION_ALLOWANCE * by_chance:
        is_natural[:] = True
    wanted = np.where(is_natural, counts, 1)
    if wanted.sum() == len(rows):
        return None

    # Of each record the first `wanted` rows are kept, and the others are shared among those as copies.
    order = group_order(record, len(counts))
    occurrence = places(record[order], len(counts))
    original = order[np.arange(len(order)) - occurrence + occurrence % wanted[record[order]]]
    groups = np.arange(len(data.y))
    groups[rows[order]] = rows[original]
    return Copies(
        kept=rows[groups[rows] == rows],
        groups=groups,
        are_decisive=bool(disagreement <= 1 - AGREEMENT),
        repeated_share=float(counts[counts > wanted].sum() / counts.sum()),
    )


def chance_of_records(data: Dataset, rows: Ints) -> tuple[Floats, list[int]]:
    """Each row's probability if all columns were independent, and each feature's number of values."""

    def frequencies(hashes: Hashes) -> tuple[Floats, int]:
        _, value, counts = np.unique(hashes, return_inverse=True, return_counts=True)
        return counts[value] / len(rows), len(counts)

    chance, cardinalities = frequencies(hash_cells(data.y[rows]))[0], []
    for values in data.values:
        shares, distinct = frequencies(hash_cells(values[rows]))
        chance *= shares
        cardinalities.append(distinct)
    return chance, cardinalities
