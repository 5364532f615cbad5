"""Compare categories by their codes, a byte each. One-hot columns would cost a product for every level."""

import numpy as np

from knncli.core.arrays import Ints
from knncli.core.frozen import frozen
from knncli.core.points import MISSING, UNSEEN, Points
from knncli.metrics.exact import ExactDistance

MOST_STEPS = 255
UNSEEN_BYTE, MISSING_BYTE = 254, 255  # levels take the bytes below, and share them if there are more


@frozen
class Mismatches:
    """A lower bound, in steps, on the sum over the categories of (difference / unit) ** power.

    With an infinite power it is on the largest difference / unit. Levels that share a byte count as equal,
    and costs are rounded down. Both can only lower the bound.
    """

    exact: ExactDistance
    categories: list[int]
    power: float
    unit: float

    @staticmethod
    def fit(
        exact: ExactDistance, categories: list[int], power: float, least_unit: float = 1e-300
    ) -> "Mismatches":
        sizes = exact.mismatches[categories]
        largest = max(float(sizes.max()), 1e-300)
        unit = largest / MOST_STEPS
        if power != np.inf:  # the largest cost is a whole number of steps, so that equal weights lose nothing
            steps = max(1, MOST_STEPS // max(1, float(np.sum((sizes / largest) ** power))))
            unit = largest / steps ** (1 / power)
        return Mismatches(exact, categories, power, max(unit, least_unit))

    def score_step(self, scale: float) -> float:
        """What one step adds to a squared distance, where coordinates are multiplied by `scale`."""
        return (self.unit * scale) ** 2

    def of_rows(self, points: Points) -> Ints:
        """Their codes: uint8 (categories, rows)."""
        codes = points.codes.T[self.categories]
        as_bytes = (codes - codes // UNSEEN_BYTE * UNSEEN_BYTE).astype(np.uint8, order="C")  # % is slower
        as_bytes[codes == UNSEEN], as_bytes[codes == MISSING] = UNSEEN_BYTE, MISSING_BYTE
        return as_bytes

    def of_queries(self, queries: Points) -> Ints:
        """Their codes, and the steps that it costs to differ from each: uint8 (2, categories, queries)."""
        costs = self.exact.query_mismatches(queries.codes) * (queries.codes != MISSING)
        steps = (costs.T[self.categories] / self.unit) ** (1 if self.power == np.inf else self.power) + 1e-9
        return np.stack([self.of_rows(queries), steps.astype(np.uint8)])

    def count(self, asked: Ints, rows: Ints) -> Ints:
        """From `of_queries` and `of_rows` to uint8 (queries, rows)."""
        codes, steps = asked[..., None]
        differ = (codes != rows[:, None]).view(np.uint8)
        if self.exact.metric.skips_missing and (rows == MISSING_BYTE).any():
            differ &= (rows != MISSING_BYTE).view(np.uint8)[:, None]
        gather = np.maximum if self.power == np.inf else np.add
        if (steps == steps[0]).all():
            totals = gather.reduce(differ, 0, np.uint8)
            return np.multiply(totals, steps[0], out=totals)
        differ *= steps
        return gather.reduce(differ, 0, np.uint8)
