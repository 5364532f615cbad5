"""Between the index and the algorithms: keep a plan that fits the work, and run it block by block."""

import threading
from collections.abc import Callable, Generator
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from knncli.core.arrays import Floats, Ints
from knncli.core.frozen import frozen
from knncli.core.points import Points
from knncli.core.ragged import order_within, sums_by_key
from knncli.core.threads import in_parallel, job_count, single_blas_thread, slices
from knncli.metrics.exact import ExactDistance, rounding_noise, tie_limit
from knncli.metrics.space import SearchSpace
from knncli.neighbours import costs
from knncli.neighbours.algorithm import Algorithm, Plan, Searcher
from knncli.neighbours.brute_force import BruteForce
from knncli.neighbours.costs import Job
from knncli.neighbours.duplicates import Groups
from knncli.neighbours.pairs import Pairs, TooManyCandidates
from knncli.neighbours.rare_levels import Pools, RareLevels

Result = TypeVar("Result")
OUTGROWN = 4  # a plan is made again for this many times the queries, or the neighbours
SMALLEST_BLOCK = 64  # of queries that is worth a thread
PAIRS_A_BLOCK = 1 << 18  # found, so that each pass over them stays in cache
WORTH_COPYING = 1 << 20  # values. A larger table is embedded whole only when an index is built


@frozen
class Request:
    """One search, ready to run. Distances are those of the search space."""

    searcher: Searcher
    points: int | None  # how many each query needs, or None for all within the radius
    radius: float | None
    points_each: int  # how many each query is likely to find
    rows: int | None = None  # the caller's k


@frozen
class _Planned:
    chosen: Plan
    expected: int
    batch: int
    k: int

    def serves(self, job: Job) -> bool:
        similar = job.expected <= OUTGROWN * self.expected and job.k <= OUTGROWN * self.k
        return similar and len(job.queries) <= OUTGROWN**2 * self.batch


class Engine:
    """Searches distinct points. Where there are rare levels, the algorithms search their pools."""

    def __init__(
        self, points: Points, groups: Groups, apart: Ints | None, space: SearchSpace, wanted: Algorithm
    ) -> None:
        self._points, self._groups, self._space, self._wanted = points, groups, space, wanted
        # An embedding leaves no category codes, and so no rare levels.
        self._rare = None if space.embeds else RareLevels.find(self._exact, groups, apart)
        self.algorithm, self._asked = wanted, 0
        self._plans: dict[bool, _Planned] = {}  # by whether values are missing
        self._planning = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_plans": {}, "_planning": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _planning=threading.Lock())

    @property
    def pools(self) -> Pools | None:
        return None if self._rare is None else self._rare.pools

    @cached_property
    def _exact(self) -> ExactDistance:
        return ExactDistance(self._space.embed(self._points), self._space.minkowski)

    @property
    def _searched(self) -> ExactDistance:
        return self._exact if self._rare is None else self._rare.pooled

    @property
    def _unembedded(self) -> Points:
        """The searched points, for sizing a job without embedding them."""
        return self._points if self._rare is None else self._rare.pooled.points

    @cached_property
    def _has_missing(self) -> bool:
        return bool(self._points.incomplete_rows().any())

    def _as_searched(self, queries: Points) -> Points:
        return queries if self._rare is None else self._rare.for_pools(queries)

    def request(self, queries: Points, points: int | None, radius: float | None, expected: int) -> Request:
        """`expected` counts these queries and all others, as far as it is known."""
        queries = self._as_searched(queries)
        if points is None:
            assert radius is not None
            from knncli.neighbours.trial import points_within

            each = points_within(self._searched, queries, radius)
        else:
            each = points = min(points, len(self._unembedded))
        missing = self._space.metric.skips_missing and (self._has_missing or queries.incomplete_rows().any())
        with self._planning:
            self._asked += len(queries)
            chosen = self._plan(Job(queries, max(self._asked, expected), each, bool(missing)))
        self.algorithm = chosen.algorithm
        return Request(chosen.searcher, points, radius, each)

    def _plan(self, job: Job) -> Plan:
        """A stream's length is unknown, so the plan is made again whenever the stream outgrows it."""
        if job.missing in self._plans and self._plans[job.missing].serves(job):
            return self._plans[job.missing].chosen
        if self._wanted.method == "auto" and costs.suits_brute_force(self._unembedded, job):
            return Plan(Algorithm("brute"), self._brute_force())
        from knncli.neighbours import plan  # a small job is spared loading every algorithm

        self._plans.pop(job.missing, None)  # its tiles may be large
        with single_blas_thread():
            chosen = plan.choose(self._searched, job, self._wanted)
        self._plans[job.missing] = _Planned(chosen, job.expected, len(job.queries), job.k)
        return chosen

    def _brute_force(self) -> BruteForce:
        if self._space.embeds and self._points.numbers.size > WORTH_COPYING:
            return BruteForce(ExactDistance(self._points, self._space.minkowski), self._space.embed)
        return BruteForce(self._searched)

    def in_blocks(
        self, request: Request, queries: Points, solve: Callable[[Ints], Result]
    ) -> Generator[tuple[Ints, Result], None, None]:
        """Run `solve` on blocks of query positions, and split any block that has too many candidates."""

        def attempt(positions: Ints) -> tuple[Ints, list[Result]]:
            try:
                return positions, [solve(positions)]
            except TooManyCandidates:
                return positions, []

        size, order = _block_size(request, len(queries)), None
        if len(queries) > min(size, SMALLEST_BLOCK):
            with single_blas_thread():  # its threads would spin for a while afterwards, beside ours
                order = request.searcher.order(self._as_searched(queries))
        order = np.arange(len(queries)) if order is None else order
        waiting = [order[part] for part in slices(len(order), size)]
        while waiting:
            blocks, waiting = waiting, []
            for positions, solved in in_parallel(attempt, blocks):
                if solved:
                    yield positions, solved[0]
                else:
                    waiting += np.array_split(positions, min(8, len(positions)))

    def entries(
        self, request: Request, queries: Points, limits: Floats | None, own_rows: Ints | None
    ) -> tuple[Pairs, Ints]:
        """Sorted pairs, and how many rows each stands for. Pools are numbered after the points.

        limits: (queries,), where there is a radius. own_rows: (queries,), which are not counted.
        """
        asked = self._as_searched(queries)
        if request.points is None:
            assert limits is not None
            pairs = request.searcher.within(asked, limits)
        else:
            pairs = request.searcher.nearest(asked, request.points)
            if self._rare is not None:
                last = pairs.distance[pairs.query.searchsorted(np.arange(len(queries)), side="right") - 1]
                limits = np.minimum(
                    tie_limit(last, rounding_noise(queries)), np.inf if limits is None else limits
                )
            pairs = pairs if limits is None else pairs.within(limits)
        if self._rare is None:
            counts = _row_counts(pairs, self._groups, own_rows)
        else:
            assert limits is not None
            pairs, counts = self._with_sharing(
                pairs, self._rare.sharing(queries, limits), len(queries), own_rows
            )
        if counts.all():
            return pairs, counts
        return pairs.take(np.flatnonzero(counts)), counts[counts > 0]

    def _with_sharing(
        self, nearest: Pairs, sharing: Pairs, queries: int, own_rows: Ints | None
    ) -> tuple[Pairs, Ints]:
        """Join the nearest pools and the points that share a rare level, which are taken out of them."""
        pools, points = self.pools, len(self._points)
        sharing_counts = _row_counts(sharing, self._groups, own_rows)
        pool_counts = _row_counts(nearest, self._groups if pools is None else pools.rows, own_rows)
        pool_of_sharing = sharing.point if pools is None else pools.of_point[sharing.point]
        pool_counts -= sums_by_key(
            nearest.query * points + nearest.point, sharing.query * points + pool_of_sharing, sharing_counts
        ).astype(np.intp)
        if pools is not None:
            nearest = Pairs(nearest.query, nearest.point + points, nearest.distance)
        pairs = Pairs.joined([sharing, nearest])
        order = order_within(pairs.query, queries, pairs.distance)
        return pairs.take(order), np.append(sharing_counts, pool_counts)[order]


def _row_counts(pairs: Pairs, groups: Groups, own_rows: Ints | None) -> Ints:
    counts = groups.sizes(pairs.point)
    return counts if own_rows is None else counts - (pairs.point == groups.points_of(own_rows)[pairs.query])


def _block_size(request: Request, queries: int) -> int:
    """As large as memory allows, and such that every thread gets the same number of blocks."""
    largest = min(request.searcher.block_size, max(1, PAIRS_A_BLOCK // request.points_each))
    rounds = -(-queries // (largest * job_count()))
    return max(-(-queries // (rounds * job_count())), min(largest, SMALLEST_BLOCK))
