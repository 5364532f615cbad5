"""The refine half of a scan: collect the rows that a lower bound could not rule out, and measure them."""

from collections.abc import Callable

import numpy as np

from knncli.core.arrays import Bools, Floats, Ints
from knncli.core.points import Points
from knncli.core.ragged import group_order, ranges, rough_order_within, spread_sample, starts_of
from knncli.metrics.exact import ExactDistance, rounding_noise, tie_limit
from knncli.neighbours.pairs import MOST_PAIRS, Pairs, TooManyCandidates

FARTHEST = 1e153  # beyond every distance, and its square is still a float64
LONG_ROW = 64  # values. For longer ones it pays to measure a query's pairs together, while it is in cache
WORTH_SORTING = 1.7  # with fewer offers than this many times k, it is quicker to measure them all
SLACK = 1 + 1e-3  # on a guessed limit, for rows whose bounds are out of order by rounding alone
CHECKED_QUERIES = 64  # whose seeds are all measured, to see whether the bounds put rows in order


class Candidates:
    """The candidates of one block of queries.

    `limits`, (queries,), is the farthest that a neighbour can still be: the radius, or with k the k-th
    distance so far. `thresholds` is the same in the units of the kernel's lower bound.

    Where bounds put rows in their true order, measuring the k-th by its bound is enough to tell the k-th
    distance. A limit found that way is only a guess, which `search_with_guesses` checks.
    """

    def __init__(
        self,
        exact: ExactDistance,
        queries: Points,
        k: int | None,
        to_thresholds: Callable[[Floats], Floats],
        is_new: Callable[[Ints, Ints], Bools] | None = None,
    ) -> None:
        """Where a scan meets some pairs of a query and a row again, `is_new` tells them from the others."""
        self._is_new = is_new
        self._exact, self._queries, self.k, self._to_thresholds = exact, queries, k, to_thresholds
        self._noise = rounding_noise(queries)
        self._nearest = np.empty((len(queries), 0))  # up to k of each query's smallest distances
        self._offers: list[Pairs] = []  # whose distances are lower bounds
        self._unsorted = 0  # offers made since the last `tighten`
        self._measured: list[Pairs] = []
        self.limits = np.full(len(queries), FARTHEST)
        self.thresholds = self.limits  # set by `lower_limits`, which must come before any scan
        self.guesses = np.full(len(queries), np.inf)  # the least distance taken for the k-th without proof
        self._trusts_order = False

    def lower_limits(self, limits: Floats | float) -> None:
        self.limits = np.minimum(self.limits, limits)
        self.thresholds = self._to_thresholds(self.limits)

    def seed(self, rows: Ints, *, may_guess: bool) -> None:
        """Lower each limit to the farthest of some rows, (queries, seeds), which the scan must still offer.

        The seeds are in order of their bounds. Fewer than k of them make a guess.
        """
        everyone = np.arange(len(rows))
        if may_guess and len(rows) >= 4 * CHECKED_QUERIES and rows.shape[1] > 1:
            checked = self._seed_distances(spread_sample(len(rows), CHECKED_QUERIES), rows)
            self._trusts_order = bool((checked[:, :-1] <= checked[:, 1:] * SLACK).all())
        if self._trusts_order:
            self._guess(everyone, rows[:, -1])
            return
        farthest = self._seed_distances(everyone, rows).max(axis=1)
        self.lower_limits(tie_limit(farthest, self._noise))
        if rows.shape[1] != self.k:
            self.guesses = farthest

    def _seed_distances(self, asked: Ints, rows: Ints) -> Floats:
        """(asked, seeds)."""
        query = np.repeat(asked, rows.shape[1])
        return self._exact.distances(self._queries, query, rows[asked].ravel()).reshape(len(asked), -1)

    def _guess(self, query: Ints, row: Ints) -> None:
        """Take each row for the k-th nearest of its query. Both: (guesses,), with no query twice."""
        distances = self._exact.distances(self._queries, query, row) * SLACK
        self.guesses[query] = np.minimum(self.guesses[query], distances)
        self.lower_limits(tie_limit(self.guesses, self._noise))

    def offer(self, query: Ints, row: Ints, lower_bound: Floats) -> None:
        """All three: (offers,). No pair may come twice, unless `is_new` knows it."""
        offers = Pairs(query, row.astype(np.intp, copy=False), lower_bound)
        if self._is_new is not None:
            offers = offers.take(np.flatnonzero(self._is_new(query, row)))
        self._offers.append(offers)
        self._unsorted += len(offers)
        if self._unsorted > MOST_PAIRS:
            self.finish()

    def tighten(self, worth_sorting: float = WORTH_SORTING) -> None:
        """Lower each query's limit by its k most promising offers."""
        k, count = self.k, len(self.limits)
        if k is None or self._unsorted <= worth_sorting * k * count:
            return
        offers = Pairs.joined(self._offers)
        order = rough_order_within(offers.query, count, offers.distance)
        sizes = np.bincount(offers.query, minlength=count)
        firsts = starts_of(sizes)[:-1]
        if self._trusts_order:
            full = np.flatnonzero(sizes >= k)
            self._guess(full, offers.point.take(order.take(firsts[full] + k - 1)))
            measured = order[:0]
        else:
            measured = order[ranges(firsts, np.minimum(sizes, k))]
            self._record(self._measure(offers.take(measured)), k)
        hopeful = offers.distance <= self.thresholds.take(offers.query)
        hopeful[measured] = False
        self._offers, self._unsorted = [offers.take(np.flatnonzero(hopeful))], 0

    def finish(self) -> Pairs:
        """Every offered row within its query's limit, by query and distance."""
        self.tighten()
        offers, count = Pairs.joined(self._offers), len(self.limits)
        if self._queries.values_per_row > LONG_ROW:
            offers = offers.take(group_order(offers.query, count))
        self._measure(offers)
        pairs = Pairs.joined(self._measured).within(self.limits).sorted(count)
        if self.k is not None:
            self.lower_limits(tie_limit(pairs.kth_distances(count, self.k), self._noise))
            pairs = pairs.within(self.limits)
        self._offers, self._unsorted, self._measured = [], 0, [pairs]
        if len(pairs) > 2 * MOST_PAIRS and count > 1:
            raise TooManyCandidates
        return pairs

    def _measure(self, offers: Pairs) -> Pairs:
        distances = self._exact.distances(self._queries, offers.query, offers.point)
        self._measured.append(Pairs(offers.query, offers.point, distances))
        return self._measured[-1]

    def _record(self, measured: Pairs, k: int) -> None:
        """measured: in order of query, with at most k for each."""
        newest = np.full((len(self.limits), k), np.inf)
        newest[np.arange(k) < np.bincount(measured.query, minlength=len(newest))[:, None]] = measured.distance
        self._nearest = np.sort(np.hstack([self._nearest, newest]))[:, :k]
        self.lower_limits(tie_limit(self._nearest[:, -1], self._noise))


def search_with_guesses(scan: Callable[[Points, bool], Candidates], queries: Points, k: int) -> Pairs:
    """`scan` is told whether it may guess. A query with fewer than k rows within its guess gets another."""
    candidates = scan(queries, True)
    found = candidates.finish()
    failed = np.flatnonzero(found.kth_distances(len(queries), k) > candidates.guesses)
    return found.replaced(failed, scan(queries.take(failed), False).finish()) if len(failed) else found
