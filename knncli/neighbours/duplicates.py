"""Merge identical rows, so that a mass of them costs one distance and one vote entry."""

import numpy as np

from knncli.core import csr
from knncli.core.arrays import AnyArray, Bools, Floats, Hashes, Ints
from knncli.core.factorize import distinct_count
from knncli.core.fingerprints import hash_rows
from knncli.core.frozen import frozen
from knncli.core.points import Points
from knncli.core.ragged import group_order, ranges, spread_sample, starts_of
from knncli.core.threads import in_parallel, slices

SAMPLE_ROWS = 2048
SAMPLE_VALUES = 1 << 19  # fewer rows of a very wide table
WORTH_MERGING = 0.003  # the share of repeats in the sample
CACHED_VALUES = 1 << 16


@frozen
class Groups:
    """Which rows each point stands for. Without the arrays, point i is row i."""

    point_of: Ints | None = None  # (rows,)
    members: Ints | None = None  # (rows,): the rows by point, in file order
    starts: Ints | None = None  # (points + 1,): where each point's members start

    @staticmethod
    def of(point_of: Ints) -> "Groups":
        sizes = np.bincount(point_of)
        return Groups(point_of, group_order(point_of, len(sizes)), starts_of(sizes))

    def sizes(self, points: Ints) -> Ints:
        if self.starts is None:
            return np.ones(len(points), np.intp)
        return self.starts[points + 1] - self.starts[points]

    def points_of(self, rows: Ints) -> Ints:
        return rows if self.point_of is None else self.point_of[rows]

    def leading_rows(self, points: Ints, counts: Ints) -> Ints:
        """The first `counts` rows of each of `points`, joined."""
        if self.members is None or self.starts is None:
            return np.repeat(points, counts)
        return self.members[ranges(self.starts[points], counts)]

    def firsts(self, by_row: AnyArray) -> AnyArray:
        """The value of each point's first row: (rows,) to (points,)."""
        if self.members is None or self.starts is None:
            return by_row
        return by_row[self.members[self.starts[:-1]]]

    def means(self, by_row: Floats) -> Floats:
        """(rows,) to (points,)."""
        if self.point_of is None or self.starts is None:
            return by_row
        return np.bincount(self.point_of, by_row) / np.diff(self.starts)


def merge_duplicates(points: Points, apart: Ints | None) -> tuple[Points, Groups]:
    """The distinct points, if repeats are common. Rows that differ in `apart`, (rows,), stay distinct."""
    sample_rows = min(SAMPLE_ROWS, max(512, SAMPLE_VALUES // points.values_per_row))
    sample = _hashes(points.take(spread_sample(len(points), sample_rows)))
    if len(sample) - distinct_count(sample) <= len(sample) * WORTH_MERGING:
        return points, Groups()
    hashes = _hashes(points) + np.uint64(0 if apart is None else apart)
    order = np.argsort(hashes)
    starts = np.flatnonzero(np.append(True, np.diff(hashes[order]) != 0))
    first_row = np.empty(len(points), np.intp)  # of each row's group
    first_row[order] = np.repeat(np.minimum.reduceat(order, starts), np.diff(starts, append=len(order)))
    repeats = np.flatnonzero(first_row != np.arange(len(points)))
    for part in slices(len(repeats), 4 * CACHED_VALUES // points.values_per_row):  # hashes may collide
        rows = repeats[part]
        same = _equal(points.take(rows), points.take(first_row[rows]))
        if apart is not None:
            same &= apart[rows] == apart[first_row[rows]]
        first_row[rows[~same]] = rows[~same]
    is_first = first_row == np.arange(len(points))
    return points.take(np.flatnonzero(is_first)), Groups.of((np.cumsum(is_first) - 1)[first_row])


def _hashes(points: Points) -> Hashes:
    def of_part(part: slice) -> Hashes:
        some = points.take(part)
        return hash_rows([some.numbers, some.codes, *some.tfidf], len(some))

    parts = slices(len(points), CACHED_VALUES // points.values_per_row)
    return np.concatenate(list(map(of_part, parts) if len(parts) < 16 else in_parallel(of_part, parts)))


def _equal(left: Points, right: Points) -> Bools:
    """Row by row, with NaN equal to NaN."""
    same = ((left.numbers == right.numbers) | (np.isnan(left.numbers) & np.isnan(right.numbers))).all(axis=1)
    same &= (left.codes == right.codes).all(axis=1)
    for one, other in zip(left.tfidf, right.tfidf, strict=True):
        same &= csr.row_lengths(one != other) == 0
    return same
