"""The two strategies that need no sketch: measure every pair, or sweep the columns one by one."""

from dataclasses import dataclass

import numpy as np

from knncli.core.points import GAP, UNSEEN, Points
from knncli.core.ragged import Array
from knncli.core.threads import in_parallel, slices
from knncli.search.neighbours import Pairs
from knncli.search.ruler import Ruler, rounding_noise, tie_limit
from knncli.search.shortlist import Shortlist

SWEEP_ROWS = 1024


@dataclass(frozen=True)
class EveryPair:
    """Brute force: the fastest way when there are few queries, few rows, or k is most of the rows."""

    ruler: Ruler

    @property
    def block_size(self) -> int:
        return max(1, (1 << 18) // len(self.ruler.points))

    def order(self, queries: Points) -> Array | None:
        return None

    def pairs(self, queries: Points, k: int) -> Pairs:
        def measure(part: slice) -> Array:
            rows = np.arange(part.start, part.stop)
            query = np.repeat(np.arange(len(queries)), len(rows))
            return self.ruler.distances(queries, query, np.tile(rows, len(queries))).reshape(len(queries), -1)

        distances = np.hstack(list(in_parallel(measure, slices(len(self.ruler.points), 1 << 16))))
        limits = tie_limit(np.partition(distances, k - 1)[:, k - 1], rounding_noise(queries))
        query, row = np.nonzero(distances <= limits[:, None])
        pairs = Pairs(query, row, distances[query, row])
        return pairs.take(np.lexsort((pairs.distance, query)))


@dataclass(frozen=True)
class ColumnSweep:
    """For what no matrix product bounds well: Chebyshev distance, high powers, and Gower with gaps."""

    ruler: Ruler
    block_size = 32

    def order(self, queries: Points) -> Array | None:
        return None

    def pairs(self, queries: Points, k: int) -> Pairs:
        shortlist = Shortlist(self.ruler, queries, k, lambda limits: limits * (1 + 1e-9))
        for number, part in enumerate(slices(len(self.ruler.points), max(SWEEP_ROWS, 4 * k))):
            floors = self._floors(queries, self.ruler.points.take(part))
            if number == 0:
                shortlist.seed(np.argpartition(floors, k - 1)[:, :k])
            elif number & (number - 1) == 0:
                shortlist.tighten()
            query, row = np.divmod(np.flatnonzero(floors <= shortlist.ceiling[:, None]), floors.shape[1])
            shortlist.offer(query, row + part.start, floors[query, row])
        return shortlist.finish()

    def _floors(self, queries: Points, rows: Points) -> Array:
        """The largest difference, or Gower's sum, over numbers and categories."""
        metric = self.ruler.metric
        gower = metric.name == "gower"
        total, step = np.zeros((2, len(queries), len(rows)))
        gather = np.add if gower else np.maximum
        asked_gaps, known_gaps = _gaps(queries), _gaps(rows)
        gapped = np.logical_or(asked_gaps.any(axis=0), known_gaps.any(axis=0))
        for column, known in enumerate(np.ascontiguousarray(rows.numbers.T)):
            np.abs(np.subtract(queries.numbers[:, column, None], known, out=step), out=step)
            gather(total, np.fmax(step, 0, out=step) if gapped[column] else step, out=total)
        for column, known in enumerate(np.ascontiguousarray(rows.codes.T)):
            asked = queries.codes[:, column, None]
            size = np.where(asked == UNSEEN, metric.code_weights[column], self.ruler.mismatches[column])
            gather(
                total,
                np.multiply((asked != known) & (known != GAP), size * (asked != GAP), out=step),
                out=total,
            )
        if gower:
            weights = self.ruler.gower_weights
            shared = (~asked_gaps * weights[: len(gapped)]) @ ~known_gaps.T + metric.bag_weights.sum()
            total *= weights.sum() / np.maximum(shared, 1e-300 * weights.sum())
        return total


def _gaps(points: Points) -> Array:
    return np.hstack([np.isnan(points.numbers), points.codes == GAP])


def has_gaps(points: Points) -> bool:
    return bool(np.isnan(points.numbers.sum()) or (points.codes == GAP).any())
