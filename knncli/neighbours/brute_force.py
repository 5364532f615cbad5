"""Brute force: the fastest way when there are few queries, few rows, or k is most of the rows."""

from collections.abc import Callable

import numpy as np

from knncli.core.arrays import Floats, Ints
from knncli.core.frozen import frozen
from knncli.core.points import Points
from knncli.core.threads import for_slices, slices
from knncli.metrics.exact import ExactDistance, rounding_noise, tie_limit
from knncli.neighbours.pairs import Pairs

DISTANCES_AT_ONCE = 1 << 18
PIECES_A_TASK = 16  # about a millisecond's work, which pays for handing it to a thread


@frozen
class BruteForce:
    """With `embed`, the points are embedded a piece at a time, so that a large table is never copied."""

    exact: ExactDistance
    embed: Callable[[Points], Points] | None = None

    @property
    def block_size(self) -> int:
        return max(1, DISTANCES_AT_ONCE // len(self.exact.points))

    def order(self, queries: Points) -> Ints | None:
        return None

    def nearest(self, queries: Points, k: int) -> Pairs:
        distances = self.distances(queries)
        kth = np.partition(distances, k - 1)[:, k - 1]
        return _pairs_within(distances, tie_limit(kth, rounding_noise(queries)))

    def within(self, queries: Points, limits: Floats) -> Pairs:
        return _pairs_within(self.distances(queries), limits)

    def distances(self, queries: Points) -> Floats:
        """(queries, points)."""
        points, piece_rows = self.exact.points, max(1, self.exact.pairs_at_once // len(queries))
        if self.embed is None and len(points) <= 2 * piece_rows:
            return self.exact.all_distances(queries)
        distances, pieces = np.empty((len(queries), len(points))), slices(len(points), piece_rows)

        def measure(task: slice) -> None:
            for piece in pieces[task]:
                some = points.take(piece) if self.embed is None else self.embed(points.take(piece))
                distances[:, piece] = ExactDistance(some, self.exact.metric).all_distances(queries)

        for_slices(measure, len(pieces), PIECES_A_TASK)
        return distances


def _pairs_within(distances: Floats, limits: Floats) -> Pairs:
    """distances: (queries, points); limits: (queries,)."""
    inside = np.flatnonzero(distances <= limits[:, None])
    query, point = np.divmod(inside, distances.shape[1])
    return Pairs(query, point, distances.take(inside)).sorted(len(limits))
