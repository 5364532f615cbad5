"""Compare categories by table lookup, as product quantization does, however many levels they have.

A tile holds, for each level that a query may have, a byte for each row: what their mismatch costs. A query
then adds up one line of that table for each category. One-hot columns cost a product for every level.
"""

import numpy as np

from knncli.core.arrays import Ints
from knncli.core.frozen import frozen
from knncli.core.points import MISSING, UNSEEN, Points
from knncli.metrics.exact import ExactDistance
from knncli.metrics.lower_bound import SPARE_BYTES

MOST_STEPS = 255
FEWEST_BUCKETS, MOST_BUCKETS = 16, 64  # a category's levels share that many lines, as memory allows
OTHER_LINES = 3  # after the buckets: for a level that no point has, a missing one, and an unseen one


@frozen
class Mismatches:
    """A lower bound, in steps, on the sum over the categories of (difference / unit) ** power.

    With an infinite power it is on the largest difference / unit. Levels that share a bucket count as equal,
    and costs are rounded down. Both can only lower the bound.
    """

    exact: ExactDistance
    categories: list[int]
    power: float
    unit: float
    levels: Ints  # (categories,)
    buckets: Ints  # (categories,)

    @staticmethod
    def fit(
        exact: ExactDistance, categories: list[int], power: float, least_unit: float = 1e-300
    ) -> "Mismatches":
        sizes, levels = exact.mismatches[categories], exact.points.level_counts()[categories]
        largest = max(float(sizes.max()), 1e-300)
        unit = largest / MOST_STEPS
        if power != np.inf:  # the largest cost is a whole number of steps, so that equal weights lose nothing
            steps = max(1, MOST_STEPS // max(1, float(np.sum((sizes / largest) ** power))))
            unit = largest / steps ** (1 / power)
        affordable = SPARE_BYTES // (len(exact.points) * len(categories))
        buckets = np.minimum(levels, min(max(affordable, FEWEST_BUCKETS), MOST_BUCKETS))
        return Mismatches(exact, categories, power, max(unit, least_unit), levels, buckets)

    def score_step(self, scale: float) -> float:
        """What one step adds to a squared distance, where coordinates are multiplied by `scale`."""
        return (self.unit * scale) ** 2

    def table(self, points: Points) -> Ints:
        """uint8 (lines, rows)."""
        lines = []
        for category, buckets in zip(self.categories, self.buckets, strict=True):
            codes = points.codes[:, category]
            costs = np.full(buckets + OTHER_LINES, self.exact.mismatches[category])
            costs[MISSING], costs[UNSEEN] = 0, self.exact.metric.code_weights[category]
            steps = (costs / self.unit) ** (1 if self.power == np.inf else self.power) + 1e-9
            lines.append(steps.astype(np.uint8)[:, None] * (codes != MISSING))
            lines[-1][codes % buckets, np.arange(len(codes))] = 0
        return np.vstack(lines)

    def lines_of(self, queries: Points) -> Ints:
        """Where each query's levels are in a table: (categories, queries)."""
        codes, sizes = queries.codes[:, self.categories], self.buckets + OTHER_LINES
        lines = np.where(
            codes < 0, sizes + codes, np.where(codes < self.levels, codes % self.buckets, self.buckets)
        )
        return np.ascontiguousarray((lines + np.cumsum(sizes) - sizes).T)

    def count(self, lines: Ints, table: Ints) -> Ints:
        """uint8 (queries, rows)."""
        gather = np.maximum if self.power == np.inf else np.add
        totals = table.take(lines[0], axis=0)
        for of_category in lines[1:]:
            gather(totals, table.take(of_category, axis=0), out=totals)
        return totals
