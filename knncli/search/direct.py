"""The strategy that filters nothing."""

from dataclasses import dataclass

import numpy as np

from knncli.core.points import Points
from knncli.core.ragged import Array
from knncli.core.threads import in_parallel, slices
from knncli.search.neighbours import Pairs
from knncli.search.ruler import Ruler, rounding_noise, tie_limit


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
