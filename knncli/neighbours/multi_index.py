"""Multi-index hashing (Norouzi et al., 2012), for categories that a neighbour must partly agree on.

The categories are dealt into groups, and the rows are hashed into buckets once for each group. A query scans
its own bucket of one group after another. A row that it has not met by then differs from it in each of those
groups, which soon puts that row beyond the query's limit. The few other queries get a flat scan.
"""

from collections.abc import Callable, Iterable
from itertools import chain

import numpy as np

from knncli.core.arrays import Bools, Floats, Ints
from knncli.core.frozen import frozen
from knncli.core.points import MISSING, Points
from knncli.core.ragged import group_order, spread_sample
from knncli.core.threads import in_parallel, slices
from knncli.metrics.exact import ExactDistance
from knncli.metrics.lower_bound import MARGIN, SPARE_BYTES
from knncli.neighbours import costs
from knncli.neighbours.candidates import Candidates
from knncli.neighbours.cells import pack_cells, seeds_around, stretches
from knncli.neighbours.costs import Job
from knncli.neighbours.flat import FlatSearch
from knncli.neighbours.kernel import BlockScanner, Probe, Tile
from knncli.neighbours.pairs import Pairs, TooManyCandidates

MOST_GROUPS = 8
MOST_BUCKETS = 1024
SAMPLE_ROWS = 4096
TRIAL_QUERIES = 64
LIGHT = 0.5  # of the largest mismatch. A lighter category would lower its whole group's bound
MOST_SEED_ROWS = 1024


@frozen
class Group:
    """Categories that are hashed together."""

    categories: list[int]
    levels: Ints  # (those categories,)
    buckets: int

    def buckets_of(self, points: Points) -> Ints:
        """int16 (rows,). No two combinations of levels share a bucket unless there are too many."""
        keys = np.zeros(len(points), np.intp)
        for category, levels in zip(self.categories, self.levels, strict=True):
            keys = (keys * levels + points.codes[:, category]) % self.buckets
        return keys.astype(np.int16)


def lower_bounds(exact: ExactDistance, groups: list[Group], queries: Points) -> Floats:
    """How near a row can be that is in none of a query's buckets up to each group: (groups, queries)."""
    mismatches, power = exact.query_mismatches(queries.codes), exact.metric.power
    least = np.array([mismatches[:, group.categories].min(axis=1) for group in groups]) / MARGIN
    if power == np.inf:
        return np.maximum.accumulate(least)
    largest = max(least.max(), 1e-300)  # a high power would overflow
    return largest * np.cumsum((least / largest) ** power, axis=0) ** (1 / power)


def cheapest_groups(flat: FlatSearch, job: Job, pair_cost: float) -> tuple[list[Group], float]:
    """The grouping that suits some of the queries best, and what the whole job would cost with it."""
    exact, points = flat.exact, flat.exact.points
    asked = job.queries.take(spread_sample(len(job.queries), TRIAL_QUERIES))
    try:
        limits = flat.nearest(asked, job.k).kth_distances(len(asked), job.k)
    except TooManyCandidates:  # so many rows tie that no bucket holds them
        limits = np.full(len(asked), np.inf)
    sample = points.take(spread_sample(len(points), SAMPLE_ROWS))
    heavy = np.flatnonzero(exact.mismatches >= LIGHT * exact.mismatches.max()).tolist()
    # The log of how many equally common levels would tell rows apart as well.
    level_shares = {at: np.bincount(sample.codes[:, at] - MISSING) / len(sample) for at in heavy}
    entropies = {at: -float(np.log(shares @ shares)) for at, shares in level_shares.items()}
    affordable = max(1, SPARE_BYTES // (len(points) * (4 * points.width + 16)))  # copies of the tiles
    buckets, levels = _bucket_count(len(points), job, pair_cost), points.level_counts()

    def cost_of(groups: list[Group]) -> float:
        unsettled = limits >= lower_bounds(exact, groups, asked)
        probing = np.vstack([np.ones(len(asked), bool), unsettled[:-1]])
        scanned, probes = unsettled[-1].astype(float), 0.0
        for group, active in zip(groups, probing, strict=True):
            shares = np.bincount(group.buckets_of(sample), minlength=buckets) / len(sample)
            scanned += shares[group.buckets_of(asked)] * active
            probes += min(np.count_nonzero(shares), active.mean() * len(job.queries))
        return costs.multi_index(points, job, len(groups), probes, pair_cost * scanned.mean())

    options = [
        [Group(some, levels[some], buckets) for some in _dealt(entropies, count)]
        for count in range(1, min(len(heavy), MOST_GROUPS, affordable) + 1)
    ]
    return min(((groups, cost_of(groups)) for groups in options), key=lambda option: option[1])


def _bucket_count(points: int, job: Job, pair_cost: float) -> int:
    """Each bucket costs a probe and divides the scan, hence the root. A prime spreads any keys evenly."""
    count = int(min(np.sqrt(points * len(job.queries) * pair_cost / costs.PROBE), MOST_BUCKETS)) + 2
    while any(count % divisor == 0 for divisor in range(2, count)):
        count += 1
    return count


def _dealt(entropies: dict[int, float], count: int) -> list[list[int]]:
    """The categories in `count` groups of about equal entropy, the highest first."""
    groups: list[list[int]] = [[] for _ in range(count)]

    def total(group: list[int]) -> float:
        return sum(map(entropies.__getitem__, group))

    for category in sorted(entropies, key=entropies.__getitem__, reverse=True):
        min(groups, key=lambda group: (total(group), len(group))).append(category)
    return sorted(groups, key=total, reverse=True)


@frozen
class HashTable:
    bucket_of: Ints  # (points,)
    tiles: list[list[Tile]]  # by bucket


@frozen
class MultiIndexSearch:
    flat: FlatSearch  # whose kernel it shares
    groups: list[Group]
    tables: list[HashTable]  # one for each group
    block_size = 1 << 14

    @staticmethod
    def build(flat: FlatSearch, groups: list[Group]) -> "MultiIndexSearch":
        points = flat.exact.points

        def gather(rows: Ints) -> tuple[Points, Floats]:
            some = points.take(rows)
            return some, flat.embedding.dense(some)

        def hash_table(group: Group) -> HashTable:
            bucket_of = group.buckets_of(points)
            return HashTable(
                bucket_of, pack_cells(flat.kernel, bucket_of, group.buckets, gather, points.width)
            )

        return MultiIndexSearch(flat, groups, list(in_parallel(hash_table, groups)))

    def order(self, queries: Points) -> Ints | None:
        """Then each bucket of the first group is scanned by one block."""
        return group_order(self.groups[0].buckets_of(queries), self.groups[0].buckets)

    def nearest(self, queries: Points, k: int) -> Pairs:
        found, unsettled = self._search(queries, k, np.inf)
        return self._settled(found, unsettled, lambda some: self.flat.nearest(queries.take(some), k))

    def within(self, queries: Points, limits: Floats) -> Pairs:
        found, unsettled = self._search(queries, None, limits)
        return self._settled(
            found, unsettled, lambda some: self.flat.within(queries.take(some), limits[some])
        )

    def _settled(self, found: Pairs, unsettled: Ints, scan: Callable[[Ints], Pairs]) -> Pairs:
        """With the pairs of the unsettled queries replaced by those of a flat scan, block by block."""
        blocks = []
        for part in slices(len(unsettled), self.flat.block_size):
            pairs = scan(unsettled[part])
            blocks.append(Pairs(pairs.query + part.start, pairs.point, pairs.distance))
        return found.replaced(unsettled, Pairs.joined(blocks)) if blocks else found

    def _search(self, queries: Points, k: int | None, limits: Floats | float) -> tuple[Pairs, Ints]:
        """What the buckets hold, and the queries for which that may not be all."""
        exact = self.flat.exact
        own_buckets = [group.buckets_of(queries) for group in self.groups]
        scanned: list[tuple[Ints, Ints]] = []  # the buckets of the queries and of the points, by group

        def is_new(query: Ints, row: Ints) -> Bools:
            new = np.ones(len(query), bool)
            for of_query, of_point in scanned:
                new &= of_query.take(query) != of_point.take(row)
            return new

        scanner = self.flat.kernel.scanner(queries, self.flat.embedding.dense(queries))
        candidates = Candidates(exact, queries, k, scanner.thresholds, is_new)
        all_bounds = lower_bounds(exact, self.groups, queries)
        # A query that needs any row beyond the last bound gets a flat scan anyway.
        candidates.lower_limits(np.minimum(limits, all_bounds[-1]))
        if k is not None:
            candidates.seed(self._seeds(scanner, own_buckets[0], k), may_guess=False)
        waiting = np.arange(len(queries))
        for table, own, bounds in zip(self.tables, own_buckets, all_bounds, strict=True):
            buckets = own.take(waiting)
            probes = [Probe(some, table.tiles[at]) for at, some in stretches(np.bincount(buckets))]
            query_ids = waiting.take(group_order(buckets, len(table.tiles)))
            scanner.scan(candidates, query_ids, [probe for probe in probes if probe.tiles])
            scanned.append((own, table.bucket_of))
            candidates.tighten(worth_sorting=0)
            waiting = np.flatnonzero(candidates.limits >= bounds)
            if not len(waiting):
                break
        found = candidates.finish()
        return found, np.flatnonzero(candidates.limits >= all_bounds[-1])

    def _seeds(self, scanner: BlockScanner, buckets: Ints, k: int) -> Ints:
        """k rows from each query's first bucket, or from the next ones if that is small: (queries, k)."""
        tiles, points = self.tables[0].tiles, len(self.flat.exact.points)
        rows = min(max(min(points // sum(map(bool, tiles)), MOST_SEED_ROWS), 2 * k), points)

        def buckets_from(first: int) -> Iterable[int]:
            return chain(range(first, len(tiles)), range(first))

        return seeds_around(scanner, tiles, buckets, buckets_from, rows, k)
