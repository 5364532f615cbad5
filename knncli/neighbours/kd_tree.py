"""SciPy's k-d tree, for a few number columns."""

from typing import Any

import numpy as np

from knncli.core.arrays import Floats, Ints
from knncli.core.frozen import frozen
from knncli.core.points import Points
from knncli.core.ragged import group_order, spread_sample
from knncli.metrics.exact import ExactDistance, rounding_noise, tie_limit
from knncli.metrics.lower_bound import norm_ratio
from knncli.neighbours.brute_force import BruteForce
from knncli.neighbours.pairs import MOST_PAIRS, Pairs, TooManyCandidates

GROWTH = 3  # of the number of points asked for, while some query may have more in range
ROUNDING = 1 + 1e-13  # the tree sums in another order than `ExactDistance`
GRID_BITS = 15  # queries are sorted into about this many bits' worth of cells


def tree_power(power: float) -> float:
    """The tree is walked in the nearest of these norms. Other powers are slow, and overflow or underflow."""
    return 1.0 if power < 1.4 else 2.0 if power <= 4 else np.inf


@frozen
class KDTreeSearch:
    exact: ExactDistance
    tree: Any
    grid: Floats  # (columns, cuts): quantiles of each column, to sort queries by
    usual_count: int  # of points that a query has in range
    block_size = 8192

    @staticmethod
    def build(exact: ExactDistance, k: int) -> "KDTreeSearch":
        from scipy.spatial import cKDTree

        numbers = exact.points.numbers
        tree = cKDTree(numbers, leafsize=32, balanced_tree=False, compact_nodes=False)
        sample = np.sort(numbers[spread_sample(len(numbers), 1024)], axis=0)
        steps = int(2 ** (GRID_BITS / numbers.shape[1]))
        return KDTreeSearch(exact, tree, sample[np.arange(1, steps) * len(sample) // steps].T, k)

    def order(self, queries: Points) -> Ints | None:
        """Nearby queries in a row find the same leaves still in cache."""
        cell, steps = np.zeros(len(queries), np.intp), self.grid.shape[1] + 1
        for cuts, column in zip(self.grid, queries.numbers.T, strict=True):
            cell = cell * steps + cuts.searchsorted(column)
        return group_order(cell, steps ** len(self.grid))

    def nearest(self, queries: Points, k: int) -> Pairs:
        return self._search(queries, k, np.full(len(queries), np.inf))

    def within(self, queries: Points, limits: Floats) -> Pairs:
        return self._search(queries, None, limits.copy())

    def _search(self, queries: Points, k: int | None, limits: Floats) -> Pairs:
        """Ask for ever more points, until the last is surely beyond the query's limit, which k lowers."""
        points, power = self.exact.points, self.exact.metric.power
        stretch = norm_ratio(points.width, power, tree_power(power)) * ROUNDING
        # One more than needed shows whether the k-th is tied. In another norm, the order is only rough.
        count = (k or self.usual_count) * (1 if power == tree_power(power) else 2) + 1
        waiting, noise = np.arange(len(queries)), rounding_noise(queries)
        found: list[Pairs] = []
        while len(waiting):
            if len(queries) > 1 and sum(map(len, found)) + len(waiting) * count > 4 * MOST_PAIRS:
                raise TooManyCandidates
            asked = queries.take(waiting)
            if 8 * count > len(points):
                found.append(self._by_brute_force(asked, waiting, k, limits))
                break
            farthest = limits[waiting].max() * stretch + 1e-150  # exclusive, and squared by the tree
            bounds, rows = self.tree.query(asked.numbers, count, 0, tree_power(power), farthest)
            distances = np.full(rows.shape, np.inf)
            query, place = np.nonzero(rows < len(points))  # a short list is padded
            distances[query, place] = self.exact.distances(asked, query, rows[query, place])
            if k is not None:
                limits[waiting] = tie_limit(np.sort(distances)[:, k - 1], noise[waiting])
            settled = bounds[:, -1] > limits[waiting] * stretch
            query, place = np.nonzero((distances <= limits[waiting, None]) & settled[:, None])
            found.append(Pairs(waiting[query], rows[query, place], distances[query, place]))
            waiting, count = waiting[~settled], count * GROWTH
        return Pairs.joined(found).sorted(len(queries))

    def _by_brute_force(self, asked: Points, positions: Ints, k: int | None, limits: Floats) -> Pairs:
        brute_force = BruteForce(self.exact)
        found = brute_force.within(asked, limits[positions]) if k is None else brute_force.nearest(asked, k)
        return Pairs(positions[found.query], found.point, found.distance)
