"""Measured (query, point) pairs, which is what every algorithm returns."""

import numpy as np

from knncli.core.arrays import Floats, Ints
from knncli.core.frozen import frozen
from knncli.core.ragged import order_within

MOST_PAIRS = 1 << 19  # a block of queries holds a few times this many, at 24 bytes each


class TooManyCandidates(Exception):
    """So many rows tie, or are in range, that the block of queries must be split to stay within memory."""


@frozen
class Pairs:
    """All three: (pairs,)."""

    query: Ints
    point: Ints
    distance: Floats

    def __len__(self) -> int:
        return len(self.query)

    def take(self, entries: Ints) -> "Pairs":
        return Pairs(self.query.take(entries), self.point.take(entries), self.distance.take(entries))

    def within(self, limits: Floats) -> "Pairs":
        """Those no farther apart than their query's limit. limits: (queries,)."""
        inside = self.distance <= limits.take(self.query)
        return self if inside.all() else self.take(np.flatnonzero(inside))

    def sorted(self, queries: int) -> "Pairs":
        """By query, then by distance."""
        if queries == 1:
            return self.take(self.distance.argsort())
        return self.take(order_within(self.query, queries, self.distance))

    def replaced(self, queries: Ints, others: "Pairs") -> "Pairs":
        """With other sorted pairs for some queries, which `others` numbers by their place in `queries`."""
        kept = self.take(np.flatnonzero(~np.isin(self.query, queries, kind="table")))
        joined = Pairs.joined([kept, Pairs(queries[others.query], others.point, others.distance)])
        return joined.take(np.argsort(joined.query, kind="stable"))

    def kth_distances(self, queries: int, k: int) -> Floats:
        """Of sorted pairs: (queries,), infinite for a query that has fewer than k."""
        starts = self.query.searchsorted(np.arange(queries + 1))
        enough, distances = np.diff(starts) >= k, np.full(queries, np.inf)
        distances[enough] = self.distance[starts[:-1][enough] + k - 1]
        return distances

    @staticmethod
    def joined(parts: list["Pairs"]) -> "Pairs":
        if not parts:
            return Pairs(np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0))
        if len(parts) == 1:
            return parts[0]
        return Pairs(*map(np.concatenate, zip(*((p.query, p.point, p.distance) for p in parts), strict=True)))
