"""The results of a search, with the tie rule built in."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from knncli.core.arrays import Bools, Floats, Ints
from knncli.core.frozen import frozen
from knncli.core.ragged import places, ranges, starts_of, sums_by_key
from knncli.metrics.exact import TIE_AT_MOST, tie_limit
from knncli.neighbours.duplicates import Groups
from knncli.neighbours.pairs import Pairs
from knncli.neighbours.rare_levels import Pools


@frozen
class Listing:
    """Each query's k nearest rows, ties in file order. All three: (queries, k)."""

    row: Ints
    distance: Floats
    entry: Ints  # where in the `Neighbours` each came from


@frozen
class Matches:
    """The rows found for a run of queries: by query, then nearest first, ties in file order."""

    queries: slice  # positions among all the queries. One that found nothing has no match below
    query: Ints  # (matches,), also positions among all the queries
    row: Ints  # (matches,)
    distance: Floats  # (matches,)

    @property
    def rank(self) -> Ints:
        """Each match's place in its query's list, from 1: (matches,)."""
        return 1 + places(self.query - self.queries.start, self.queries.stop - self.queries.start)


@frozen
class Neighbours:
    """For each query in turn, entries by rising distance, up to the last that ties with the k-th row.

    An entry stands for `count` rows that are equally far from the query and agree in the index's `apart`.
    So `groups.firsts(apart)[point]` is its class, but anything else about its rows must come from
    `RowValues.means` or `listing`. The arrays are (entries,).
    """

    queries: int
    query: Ints
    point: Ints
    distance: Floats
    count: Ints
    before: Ints  # how many rows are strictly nearer
    tied: Ints  # how many rows are at this distance, the entry's own included
    own_rows: Ints | None = None  # (queries,): the row that each query leaves out
    pools: Pools | None = None
    pooled: Bools | None = None  # the entry is all of its point's pool that has no other entry for the query

    def share(self, k: int) -> Floats:
        """The part of one vote that each row of an entry casts: tied rows split the places left."""
        return np.minimum(np.maximum((k - self.before) / self.tied, 0), 1)

    @cached_property
    def starts(self) -> Ints:
        """Where each query's entries start, with their total at the end: (queries + 1,)."""
        return self.query.searchsorted(np.arange(self.queries + 1))

    def of(self, queries: slice) -> "Neighbours":
        if queries.stop - queries.start == self.queries:
            return self
        some = self._take(slice(self.starts[queries.start], self.starts[queries.stop]))
        own_rows = None if self.own_rows is None else self.own_rows[queries]
        return replace(
            some, queries=queries.stop - queries.start, query=some.query - queries.start, own_rows=own_rows
        )

    def _take(self, entries: Ints | slice) -> "Neighbours":
        names = ["query", "point", "distance", "count", "before", "tied"]
        if self.pools is not None:
            names.append("pooled")
        return replace(self, **{name: getattr(self, name)[entries] for name in names})

    def distance_at(self, place: int) -> Floats:
        """Each query's distance to its `place`-th row, or to its last if it has fewer: (queries,)."""
        reached = np.add.reduceat(self.before < place, self.starts[:-1], dtype=np.intp)
        return self.distance[self.starts[:-1] + reached - 1]

    def ties_beyond(self, k: int) -> Ints:
        """How many rows tie with each query's k-th but do not fit in a list of k: (queries,)."""
        inside = np.where(self.before < k, self.before + self.tied, 0)
        return np.maximum.reduceat(inside, self.starts[:-1]) - k

    def listing(self, k: int, groups: Groups) -> Listing:
        """Every query must have at least k rows."""
        entry, row = self.leading_rows(k, groups)
        entry = entry.reshape(self.queries, k)
        return Listing(row.reshape(entry.shape), self.distance[entry], entry)

    def leading_rows(self, k: int, groups: Groups) -> tuple[Ints, Ints]:
        """The entry and the row number of up to k rows for each query, nearest first, ties in file order."""
        if groups.members is None and self.pools is None:  # an entry is a row, and ties are in order already
            if (self.before + self.tied).max(initial=0) <= k:
                return np.arange(len(self.point)), self.point
            listed = np.flatnonzero(places(self.query, self.queries) < k)
            return listed, self.point[listed]
        if self.pools is None or self.pooled is None:
            entry, row = self._first_members(np.arange(len(self.point)), self.point, groups, k)
        else:
            entry, row = self._first_members_with_pools(self.pooled, self.pools, groups, k)
        if self.own_rows is not None:
            others = row != self.own_rows[self.query[entry]]
            entry, row = entry[others], row[others]
        tie = self.query * (self.before.max(initial=0) + 1) + self.before
        order = np.argsort(tie[entry] * (row.max(initial=0) + 1) + row, kind="stable")
        order = order[places(self.query[entry[order]], self.queries) < k]
        return entry[order], row[order]

    def _first_members(self, entries: Ints, group: Ints, groups: Groups, k: int) -> tuple[Ints, Ints]:
        """Enough rows of each entry's group to fill a list of k, whichever of them it does not count."""
        sizes, places_left = groups.sizes(group), k - self.before[entries]
        wanted = np.minimum(places_left + sizes - self.count[entries], sizes) * (places_left > 0)
        return np.repeat(entries, wanted), groups.leading_rows(group, wanted)

    def _first_members_with_pools(
        self, pooled: Bools, pools: Pools, groups: Groups, k: int
    ) -> tuple[Ints, Ints]:
        single, rests = np.flatnonzero(~pooled), np.flatnonzero(pooled)
        entry, row = self._first_members(single, self.point[single], groups, k)
        pool_entry, pool_row = self._first_members(rests, pools.of_point[self.point[rests]], pools.rows, k)
        points = len(pools.of_point)
        listed = self.query[single] * points + self.point[single]
        unlisted = ~np.isin(self.query[pool_entry] * points + groups.points_of(pool_row), listed)
        return np.append(entry, pool_entry[unlisted]), np.append(row, pool_row[unlisted])


@frozen
class RowValues:
    """A number for each row of an index, such as its target, ready to be averaged over entries."""

    by_row: Floats  # (rows,)
    groups: Groups
    pools: Pools | None

    @cached_property
    def _by_point(self) -> Floats:
        return self.groups.means(self.by_row)

    @cached_property
    def _pool_sums(self) -> Floats:
        assert self.pools is not None and self.pools.rows.point_of is not None
        return np.bincount(self.pools.rows.point_of, self.by_row).astype(float)

    def means(self, neighbours: Neighbours) -> Floats:
        """The mean over each entry's rows, of which a query's own row is never one: (entries,)."""
        query, count, own = neighbours.query, neighbours.count, neighbours.own_rows
        means = self._by_point.take(neighbours.point)
        if own is not None and self.groups.members is not None:
            twins = np.flatnonzero(neighbours.point == self.groups.points_of(own)[query])
            means[twins] += (means[twins] - self.by_row[own[query[twins]]]) / count[twins]
        if self.pools is None or (pooled := neighbours.pooled) is None:
            return means
        pool = self.pools.of_point[neighbours.point]
        keys = query * len(self.pools.first_points) + pool
        sums = self._pool_sums[pool[pooled]] - sums_by_key(
            keys[pooled], keys[~pooled], (means * count)[~pooled]
        )
        if own is not None:
            own = own[query[pooled]]
            sums -= np.where(self.pools.rows.points_of(own) == pool[pooled], self.by_row[own], 0)
        means[pooled] = sums / count[pooled]
        return means


def ranked(pairs: Pairs, counts: Ints, noise: Floats, k: int) -> Neighbours:
    """Find the ties among pairs sorted by query and distance, and drop what lies past the k-th row.

    counts: (pairs,), the rows that each stands for. noise: (queries,), from `rounding_noise`.
    """
    query, point, distance = pairs.query, pairs.point, pairs.distance
    rows_passed, starts = starts_of(counts), query.searchsorted(np.arange(len(noise) + 1))
    before, tied = rows_passed[:-1] - rows_passed[starts[:-1]].repeat(starts[1:] - starts[:-1]), counts
    close = np.flatnonzero(distance[1:] <= distance[:-1] * (1 + 2 * TIE_AT_MOST))
    close = close[query[close] == query[close + 1]]
    if len(close):
        ties_with_next = close[distance[close + 1] <= tie_limit(distance[close], noise[query[close]])]
        firsts, lengths = _runs(ties_with_next)
        entries, first = ranges(firsts, lengths), firsts.repeat(lengths)
        point, distance, counts, tied = point.copy(), distance.copy(), counts.copy(), counts.copy()
        distance[entries], before[entries] = distance[first], before[first]
        tied[entries] = (rows_passed[firsts + lengths] - rows_passed[firsts]).repeat(lengths)
        # A fixed order inside each tie makes sums round alike, whichever algorithm found the rows.
        order = entries[np.argsort(first * (int(point.max()) + 1) + point[entries])]
        point[entries], counts[entries] = point[order], counts[order]
    neighbours = Neighbours(len(noise), query, point, distance, counts, before, tied)
    inside = before < k
    return neighbours if inside.all() else neighbours._take(np.flatnonzero(inside))


def _runs(ties_with_next: Ints) -> tuple[Ints, Ints]:
    """The first entry and the length of each tie, from the rising entries that tie with the next."""
    opens = np.flatnonzero(np.diff(ties_with_next, prepend=-2) > 1)
    return ties_with_next[opens], np.diff(opens, append=len(ties_with_next)) + 1
