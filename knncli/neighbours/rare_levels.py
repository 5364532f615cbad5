"""Search categories with many levels without visiting the rows that merely differ in them.

A rare level matters only to the few rows that share it with the query, and an inverted index lists those.
To every other row, any rare level is just a mismatch. So all rare levels of a column are replaced by one
code, and the points that then coincide form a pool, which is searched as one point. However many rows tie
because they share nothing with the query, they are counted as the pool less the listed rows.

A row's true distance is never more than its pool's. So each of the k nearest rows either shares a rare
level, or is in one of the k nearest pools.
"""

from functools import cached_property

import numpy as np

from knncli.core.arrays import Bools, Floats, Ints
from knncli.core.frozen import frozen
from knncli.core.points import Points
from knncli.core.ragged import ranges, starts_of
from knncli.metrics.exact import ExactDistance
from knncli.neighbours.duplicates import Groups, merge_duplicates
from knncli.neighbours.pairs import MOST_PAIRS, Pairs, TooManyCandidates

FEWEST_POINTS = 512  # a smaller table is listed whole in no time
FEW_POINTS = 128  # a level is rare if listing its points costs no more than any search,
SMALL_SHARE = 1 / 256  # or than comparing its column with every point
FEWEST_RARE_LEVELS = 32
LEAST_RARE_SHARE = 0.1  # of the points. With fewer, there is little to gain in that column


@frozen
class RareColumn:
    category: int
    codes: Ints  # (points,)
    is_rare: Bools  # (levels + 2,): by code, so that the last two serve the negative codes
    pooled_codes: Ints  # likewise: common levels are numbered afresh, and all rare ones come next

    @staticmethod
    def find(points: Points, category: int) -> "RareColumn | None":
        codes = points.codes[:, category]
        sizes = np.bincount(codes + 2)[2:]
        is_rare = sizes <= max(FEW_POINTS, len(points) * SMALL_SHARE)
        if np.count_nonzero(sizes[is_rare]) < FEWEST_RARE_LEVELS:
            return None
        if sizes[is_rare].sum() < len(points) * LEAST_RARE_SHARE:
            return None
        common_codes = np.where(is_rare, np.count_nonzero(~is_rare), np.cumsum(~is_rare) - 1)
        return RareColumn(
            category, codes, np.append(is_rare, [False, False]), np.append(common_codes, [-2, -1])
        )

    @cached_property
    def postings(self) -> tuple[Ints, Ints]:
        """The points with rare levels in order of code, and where each code's start: (levels + 3,)."""
        points = np.flatnonzero(self.is_rare[self.codes])
        codes = self.codes[points]
        return points[np.argsort(codes)], starts_of(np.bincount(codes, minlength=len(self.is_rare)))


@frozen
class Pools:
    """Points that differ only in their rare levels."""

    of_point: Ints  # (points,)
    first_points: Ints  # (pools,)
    rows: Groups  # the rows of each pool


@frozen
class RareLevels:
    exact: ExactDistance
    columns: list[RareColumn]
    pooled: ExactDistance  # to one point for each pool
    pools: Pools | None  # None if every point is its own pool

    @staticmethod
    def find(exact: ExactDistance, groups: Groups, apart: Ints | None) -> "RareLevels | None":
        """None unless some category has many rare levels. apart: (rows,)."""
        points = exact.points
        categories = range(points.codes.shape[1] if len(points) >= FEWEST_POINTS else 0)
        columns = [column for at in categories if (column := RareColumn.find(points, at))]
        if not columns:
            return None
        coarse = _with_pooled_codes(points, columns, as_queries=False)
        coarse, by_pool = merge_duplicates(coarse, None if apart is None else groups.firsts(apart))
        pools = None
        if (pool_of := by_pool.point_of) is not None:
            rows = by_pool if groups.point_of is None else Groups.of(pool_of[groups.point_of])
            pools = Pools(pool_of, by_pool.firsts(np.arange(len(points))), rows)
        return RareLevels(exact, columns, ExactDistance(coarse, exact.metric), pools)

    def for_pools(self, queries: Points) -> Points:
        return _with_pooled_codes(queries, self.columns, as_queries=True)

    def sharing(self, queries: Points, limits: Floats) -> Pairs:
        """The points that share a rare level with a query and are within its limit, (queries,)."""
        found: list[Pairs] = []
        for number, column in enumerate(self.columns):
            points, starts = column.postings
            codes = np.minimum(queries.codes[:, column.category], len(column.is_rare) - 1)
            counts = np.where(column.is_rare[codes], starts[codes + 1] - starts[codes], 0)
            if len(queries) > 1 and counts.sum() + sum(map(len, found)) > 2 * MOST_PAIRS:
                raise TooManyCandidates
            query, point = np.repeat(np.arange(len(queries)), counts), points[ranges(starts[codes], counts)]
            for earlier in self.columns[:number]:
                asked = queries.codes[query, earlier.category]
                known = earlier.codes[point]
                new = (asked != known) | ~earlier.is_rare[known]
                query, point = query[new], point[new]
            found.append(Pairs(query, point, self.exact.distances(queries, query, point)).within(limits))
        return Pairs.joined(found)


def _with_pooled_codes(points: Points, columns: list[RareColumn], *, as_queries: bool) -> Points:
    codes = points.codes.copy()
    for column in columns:
        original, levels = codes[:, column.category], len(column.is_rare) - 2
        known = np.minimum(original, levels - 1)
        pooled = column.pooled_codes[known]
        if as_queries:  # a code that no pool has, which is also right for a level that no point has
            pooled[column.is_rare[known] | (original >= levels)] = column.pooled_codes.max() + 1
        codes[:, column.category] = pooled
    return Points(points.numbers, codes, points.tfidf)
