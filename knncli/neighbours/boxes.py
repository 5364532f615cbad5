"""For Gower with missing values: the large leaves of a k-d tree, each skipped by its bounding box.

A k-means cell cannot bound a distance that leaves columns out, and a box can: the column is left out of the
bound too. Rows are first split by which values they lack, so that few boxes lose a column needlessly.
"""

import numpy as np

from knncli.core.arrays import Floats, Ints
from knncli.core.frozen import frozen
from knncli.core.points import MISSING, Points
from knncli.core.ragged import group_order, spread_sample
from knncli.core.threads import slices
from knncli.metrics.exact import ExactDistance
from knncli.metrics.lower_bound import MARGIN
from knncli.neighbours.candidates import Candidates
from knncli.neighbours.cells import probe_cells, stretches
from knncli.neighbours.kernel import Kernel, Probe, Tile, seed_rows
from knncli.neighbours.pairs import Pairs

LEAF_ROWS = 1024  # at most. Smaller leaves would skip more rows, but cost more in calls than that saves
SEED_ROWS = LEAF_ROWS // 4
SIZE_PENALTY = 0.1  # a large box is near every query, but few of its rows are
CACHED_VALUES = 1 << 16


@frozen
class Boxes:
    """A category's codes are taken as numbers, a whole weight apart from one to the next."""

    weights: Floats  # (numbers and categories,)
    leaves: list[Ints]
    lows: Floats  # (leaves, numbers and categories), NaN if any row of the leaf lacks the value
    highs: Floats
    least_lacking: Floats  # (leaves,): the weight that even the leaf's most complete row lacks
    caps: Floats  # (numbers and categories,): the most that a column's difference can be

    @staticmethod
    def fit(exact: ExactDistance) -> "Boxes":
        points, numbers = exact.points, exact.points.numbers.shape[1]
        weights = exact.metric.column_weights[: numbers + points.codes.shape[1]]
        caps = np.append(np.full(numbers, np.inf), weights[numbers:])
        values = _values(points, weights)
        leaves: list[Ints] = []
        waiting: list[Ints] = [np.arange(len(points))]
        while waiting:
            rows = waiting.pop()
            if len(rows) <= LEAF_ROWS:
                leaves.append(rows)
            else:
                waiting += _halves(values, rows, caps)
        ordered, starts = values[np.concatenate(leaves)], np.cumsum([0, *map(len, leaves[:-1])])
        lows, highs = np.minimum.reduceat(ordered, starts), np.maximum.reduceat(ordered, starts)
        return Boxes(
            weights, leaves, lows, highs, np.minimum.reduceat(np.isnan(ordered) @ weights, starts), caps
        )

    def lower_bounds(self, queries: Points, total_weight: float) -> Floats:
        """(leaves, queries)."""
        values = _values(queries, self.weights)
        columns, bounds = np.ascontiguousarray(values.T), np.zeros((len(self.leaves), len(queries)))
        for part in slices(len(bounds), CACHED_VALUES // len(queries)):
            for asked, low, high, cap in zip(columns, self.lows.T, self.highs.T, self.caps, strict=True):
                outside = np.maximum(low[part, None] - asked, asked - high[part, None])
                np.fmax(outside, np.zeros(len(asked)), out=outside)  # which also turns NaN into 0
                bounds[part] += outside if cap == np.inf else np.minimum(outside, cap)
        lacking = np.maximum(self.least_lacking[:, None], np.isnan(values) @ self.weights)
        return bounds * total_weight / (MARGIN * total_weight - lacking) / MARGIN


def _values(points: Points, weights: Floats) -> Floats:
    """(rows, numbers and categories), NaN where missing."""
    if not points.codes.shape[1]:
        return points.numbers
    codes = np.where(points.codes == MISSING, np.nan, points.codes * weights[points.numbers.shape[1] :])
    return np.hstack([points.numbers, codes])


def _halves(values: Floats, rows: Ints, caps: Floats) -> list[Ints]:
    """Split by whether values are missing, or else at the median of the column that differs most."""
    sample = values[rows[spread_sample(len(rows), 256)]]
    missing_shares = np.isnan(sample).mean(axis=0)
    sometimes = np.flatnonzero((missing_shares > 0) & (missing_shares < 1))
    if len(sometimes):
        worst = sometimes[[missing_shares[sometimes].argmax()]]
        columns = worst if missing_shares[worst[0]] * len(rows) > SEED_ROWS else sometimes
        lacks = np.isnan(values[rows[:, None], columns]).any(axis=1)
        if not lacks.all():
            return [rows[lacks], rows[~lacks]]
    differences = np.minimum(np.abs(sample - np.roll(sample, len(sample) // 2, axis=0)), caps)
    order = np.argpartition(values[rows, np.nansum(differences, axis=0).argmax()], len(rows) // 2)
    return [rows[order[: len(rows) // 2]], rows[order[len(rows) // 2 :]]]


@frozen
class BoxSearch:
    exact: ExactDistance
    kernel: Kernel
    boxes: Boxes
    tiles: list[list[Tile]]  # one for each leaf
    block_size = 4096

    @staticmethod
    def build(exact: ExactDistance, kernel: Kernel, boxes: Boxes) -> "BoxSearch":
        def pack(rows: Ints) -> list[Tile]:
            points = exact.points.take(rows)
            return kernel.tiles(rows, points, points.numbers, None, [slice(0, len(rows))])

        return BoxSearch(exact, kernel, boxes, [pack(rows) for rows in boxes.leaves])

    def order(self, queries: Points) -> Ints | None:
        """Complete queries are quicker to bound in a block of their own."""
        return np.argsort(queries.incomplete_rows(), kind="stable")

    def nearest(self, queries: Points, k: int) -> Pairs:
        return self._search(queries, k, np.inf)

    def within(self, queries: Points, limits: Floats) -> Pairs:
        return self._search(queries, None, limits)

    def _search(self, queries: Points, k: int | None, limits: Floats | float) -> Pairs:
        boxes, scanner = self.boxes, self.kernel.scanner(queries, queries.numbers)
        candidates = Candidates(self.exact, queries, k, scanner.thresholds)
        candidates.lower_limits(limits)
        bounds = boxes.lower_bounds(queries, self.exact.metric.column_weights.sum())
        sizes = np.array([len(rows) for rows in boxes.leaves])
        if k is not None and (eligible := sizes >= max(k, SEED_ROWS)).any():
            extents = np.fmin(boxes.highs - boxes.lows, boxes.weights).sum(axis=1)
            own = (bounds + np.where(eligible, SIZE_PENALTY * extents, np.inf)[:, None]).argmin(axis=0)
            probes = [Probe(some, self.tiles[leaf]) for leaf, some in stretches(np.bincount(own))]
            candidates.seed(
                seed_rows(scanner, group_order(own, len(sizes)), probes, sizes[own].min(), k), may_guess=False
            )
        probe_cells(scanner, candidates, self.tiles, bounds, lambda limits: limits, queries.width)
        return candidates.finish()
