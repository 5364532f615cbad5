"""A tree packed by Sort-Tile-Recursive (STR; Leutenegger et al., 1997), walked for many queries at once.

Rows are sorted on the first column and cut into strips of equal count, each strip likewise on the next
column, and the last strips into leaves of a few rows. A ball around a query then meets a few runs of
leaves. It searches as fast as a k-d tree only where rows spread fairly evenly, so the planner tries it on
some queries first. It builds several times faster than SciPy's tree, and needs no import.

A `total` is a distance before its root is taken: the sum of squares, the sum, or the largest difference.
"""

import math

import numpy as np

from knncli.core.arrays import Floats, Ints
from knncli.core.frozen import frozen
from knncli.core.points import Points
from knncli.core.ragged import group_order, owned_ranges
from knncli.core.threads import for_slices, slices
from knncli.metrics.exact import ExactDistance, rounding_noise, tie_limit
from knncli.neighbours.pairs import MOST_PAIRS, Pairs, TooManyCandidates

POWERS = (1, 2, np.inf)
LEAF_ROWS = 8  # one column of a leaf fills a cache line
CUBE_ROWS_A_NEIGHBOUR = (
    4  # in a cube as wide as a strip, so that strips are a little wider than a query's ball
)
SEED_ROWS_A_NEIGHBOUR = 7  # the more rows a first limit comes from, the tighter it is
PADDING = 5e153  # the first column of the rows that fill up the leaves: beyond any limit, yet safe to square
MARGIN = 1 + 1e-6  # covers a tie, and the rounding of the bounds
TINY = 1e-300
CACHED_VALUES = 1 << 16


@frozen
class Level:
    """Each strip of the level above, cut into `fan_out` along one column.

    lows, highs: (strips,), bounds on that column. Both rise among the strips of one parent.
    """

    fan_out: int
    lows: Floats
    highs: Floats

    def first_reaching(self, parents: Ints, values: Floats) -> Ints:
        """The first strip of each parent whose high is at least the value, or else its last."""
        return self._bisect(self.highs, parents, values)

    def last_starting_by(self, parents: Ints, values: Floats) -> Ints:
        """The last strip of each parent whose low is below the value, or else its first."""
        return self._bisect(self.lows[1:], parents, values)

    def _bisect(self, bounds: Floats, parents: Ints, values: Floats) -> Ints:
        """With no branch to mispredict, this is five times as fast as `searchsorted`."""
        strips, width = parents * self.fan_out, self.fan_out
        while width > 1:
            half = width // 2
            strips += (bounds[half - 1 :].take(strips) < values) * half
            width -= half
        return strips


def _sorted_level(numbers: Floats, column: int, rows: Ints, fan_out: int) -> Level:
    """Sort each line of `rows`, (parents, rows in each), in place.

    Rows past the last are padding. They are sorted as copies of the first rows, which spreads them out.
    """
    width, (parents, length) = numbers.shape[1], rows.shape
    # NumPy sorts several times faster than it argsorts, so each value's last bits give way to its position.
    position_mask = (1 << max(length, CACHED_VALUES).bit_length()) - 1
    ends = np.empty((2, parents, fan_out))

    def sort(part: slice) -> None:
        some = rows[part]
        values = numbers.take(some * width + column, mode="wrap")
        bits = values.view(np.int64)
        bits &= ~position_mask
        bits |= np.arange(some.size).reshape(some.shape)
        values.sort()
        strips = values.reshape(len(some), fan_out, -1)
        ends[0, part], ends[1, part] = strips[:, :, 0], strips[:, :, -1]
        bits &= position_mask
        rows[part] = some.take(bits)

    for_slices(sort, parents, CACHED_VALUES // length)
    lows, highs = ends.reshape(2, -1)
    error = 2 * position_mask * np.finfo(float).eps
    return Level(fan_out, lows - error * np.abs(lows) - TINY, highs + error * np.abs(highs) + TINY)


@frozen
class STRTreeSearch:
    power: float
    levels: list[Level]  # one for each column. The strips of the last are the leaves
    rows: Ints  # (leaves × LEAF_ROWS,)
    leaves: Floats  # (columns, leaves, LEAF_ROWS)
    block_size = 8192

    @staticmethod
    def build(exact: ExactDistance, k: int) -> "STRTreeSearch":
        numbers = exact.points.numbers
        count, width = numbers.shape
        cube_rows = CUBE_ROWS_A_NEIGHBOUR * (k + 1)
        fan_outs = [max(1, round((count / cube_rows) ** (1 / width)))] * (width - 1)
        fan_outs.append(-(-count // (math.prod(fan_outs) * LEAF_ROWS)))
        rows = np.arange(math.prod(fan_outs) * LEAF_ROWS)
        levels = [
            _sorted_level(numbers, column, rows.reshape(math.prod(fan_outs[:column]), -1), fan_out)
            for column, fan_out in enumerate(fan_outs)
        ]
        columns = np.empty((width, len(rows)))

        def gather(part: slice) -> None:
            columns[:, part] = numbers.take(rows[part], axis=0, mode="wrap").T

        for_slices(gather, len(rows), CACHED_VALUES // 2)
        columns[0, rows >= count] = PADDING
        return STRTreeSearch(exact.metric.power, levels, rows, columns.reshape(width, -1, LEAF_ROWS))

    def order(self, queries: Points) -> Ints | None:
        """Neighbouring queries find the same leaves still in cache."""
        strips = math.prod(level.fan_out for level in self.levels[:-1])
        return group_order(self._own_strips(queries.numbers, self.levels[:-1]), strips)

    def nearest(self, queries: Points, k: int) -> Pairs:
        found = self._within_totals(queries.numbers, self.first_totals(queries.numbers, k))
        limits = tie_limit(found.kth_distances(len(queries), k), rounding_noise(queries))
        return self._as_rows(found.within(limits))

    def within(self, queries: Points, limits: Floats) -> Pairs:
        totals = self._powered(limits.copy())
        return self._as_rows(self._within_totals(queries.numbers, totals).within(limits))

    def first_totals(self, numbers: Floats, k: int) -> Floats:
        """A total that k rows are within, from the leaves that are next to each query's: (queries,)."""
        leaf_count = self.leaves.shape[1]
        size = min(SEED_ROWS_A_NEIGHBOUR * k // LEAF_ROWS + 1, leaf_count)
        firsts = np.clip(self._own_strips(numbers, self.levels) - size // 2, 0, leaf_count - size)
        asked, totals = _as_leaves(numbers), np.empty(len(numbers))
        for part in slices(len(numbers), CACHED_VALUES // (size * LEAF_ROWS)):
            query = np.arange(part.start, part.stop).repeat(size)
            measured = self._totals(asked, query, (firsts[part, None] + np.arange(size)).ravel())
            measured = measured.reshape(-1, size * LEAF_ROWS)
            measured.sort()
            totals[part] = measured[:, k - 1]
        return totals

    def runs(self, numbers: Floats, totals: Floats) -> tuple[Ints, Ints, Ints]:
        """The query, start and length of each run of leaves that may be within the query's total: (runs,)."""
        query = np.arange(len(numbers))
        strip: Ints = np.zeros(len(numbers), np.intp)
        unspent = totals * MARGIN + TINY
        for level, column in zip(self.levels, numbers.T, strict=True):
            values, radii = column[query], self._root(unspent)
            first = level.first_reaching(strip, values - radii)
            lengths = np.maximum(level.last_starting_by(strip, values + radii) + 1 - first, 0)
            if lengths.sum() > MOST_PAIRS and len(numbers) > 1:
                raise TooManyCandidates
            if level is self.levels[-1]:
                break
            run, strip = owned_ranges(first, lengths)
            query, values, unspent = query.take(run), values.take(run), unspent.take(run)
            if self.power != np.inf:
                to_strip = np.maximum(level.lows.take(strip) - values, values - level.highs.take(strip))
                unspent = np.maximum(unspent - self._powered(np.maximum(to_strip, 0)), 0)
        return query, first, lengths

    def _within_totals(self, numbers: Floats, totals: Floats) -> Pairs:
        """Sorted pairs whose points are positions in `rows`. numbers: (queries, columns)."""
        query, first, lengths = self.runs(numbers, totals)
        run, leaf = owned_ranges(first, lengths)
        query, asked, limits = query.take(run), _as_leaves(numbers), _as_leaves(totals[:, None] * MARGIN)[0]
        hits: list[Ints] = [np.empty(0, np.intp)]
        hit_totals: list[Floats] = [np.empty(0)]
        for part in slices(len(leaf), CACHED_VALUES // LEAF_ROWS):
            measured = self._totals(asked, query[part], leaf[part])
            near = np.flatnonzero(measured <= limits.take(query[part], axis=0))
            hits.append(near + part.start * LEAF_ROWS)
            hit_totals.append(measured.take(near))
        near = np.concatenate(hits)
        pair = near // LEAF_ROWS
        positions = (leaf.take(pair) - pair) * LEAF_ROWS + near
        return Pairs(query.take(pair), positions, self._root(np.concatenate(hit_totals))).sorted(len(numbers))

    def _as_rows(self, found: Pairs) -> Pairs:
        return Pairs(found.query, self.rows.take(found.point), found.distance)

    def _own_strips(self, numbers: Floats, levels: list[Level]) -> Ints:
        """Where each query would be sorted in the last of `levels`: (queries,)."""
        strip: Ints = np.zeros(len(numbers), np.intp)
        for level, values in zip(levels, numbers.T, strict=False):
            strip = level.first_reaching(strip, np.ascontiguousarray(values))
        return strip

    def _totals(self, asked: Floats, query: Ints, leaf: Ints) -> Floats:
        """(pairs, LEAF_ROWS), for each pair of a query and a leaf. asked: from `_as_leaves`."""
        terms = self.leaves.take(leaf, axis=1)
        terms -= asked.take(query, axis=1)
        return (np.maximum if self.power == np.inf else np.add).reduce(self._powered(terms))

    def _powered(self, differences: Floats) -> Floats:
        """In place."""
        return (np.square if self.power == 2 else np.abs)(differences, out=differences)

    def _root(self, totals: Floats) -> Floats:
        return np.sqrt(totals) if self.power == 2 else totals


def _as_leaves(numbers: Floats) -> Floats:
    """(queries, columns) to (columns, queries, LEAF_ROWS). NumPy broadcasts slowly along so short an axis."""
    return numbers.T[:, :, None].repeat(LEAF_ROWS, axis=2)
