"""A tree packed by Sort-Tile-Recursive (STR; Leutenegger et al., 1997), walked for many queries at once.

Rows are sorted on the first column and cut into strips of equal count, each strip likewise on the
next column, and the last strips are left sorted on the last column. A ball around a query then
meets a few runs of rows. It searches as fast as a k-d tree only where rows spread fairly evenly, so
the planner tries it on some queries first.

It builds several times faster than SciPy's tree and needs no import: predicting 50,000 rows from
200,000 x 2 takes 0.51 s of CPU with it and 0.79 s without.

A `total` is a distance before its root is taken: the sum of squares, the sum, or the largest difference.
"""

import numpy as np

from knncli.core.arrays import Floats, Ints
from knncli.core.frozen import frozen
from knncli.core.points import Points
from knncli.core.ragged import ranges, spread_sample, starts_of
from knncli.core.threads import for_slices
from knncli.metrics.exact import ExactDistance, rounding_noise, tie_limit
from knncli.neighbours.pairs import MOST_PAIRS, Pairs, TooManyCandidates

POWERS = (1, 2, np.inf)
MARGIN = 1 + 1e-6  # covers a tie, and the rounding of the bounds
CACHED_ROWS = 1 << 16


@frozen
class SortKey:
    """Turns a column into integers that keep its order, below the bits of a strip's number."""

    low: float
    per_unit: float
    bits: int

    def __call__(self, strips: Ints, values: Floats) -> Ints:
        with np.errstate(over="ignore"):
            steps = (values - self.low) * self.per_unit
        return np.clip(steps, 0, (1 << self.bits) - 1, out=steps).astype(np.int64) | strips << self.bits


@frozen
class Level:
    """The strips cut along one column; the arrays are (strips,). In the last level, each is a single row."""

    key: SortKey
    first_keys: Ints
    last_keys: Ints
    lows: Floats
    highs: Floats


def _sort_strips(numbers: Floats, column: int, rows: Ints, edges: Ints) -> tuple[SortKey, Ints, Floats]:
    """Sort `rows`, (rows,), in place between each two edges, and give their keys and values in that order."""
    count, width = numbers.shape
    sample = np.sort(numbers[spread_sample(count, 1024), column])
    low, high = sample[len(sample) // 200], sample[-1 - len(sample) // 200]
    # NumPy sorts integers several times faster than it argsorts, so each key carries its row's position.
    position_bits, span = count.bit_length(), max(high - low, 1e-200)
    bits = min(40, 62 - position_bits - len(edges).bit_length())
    key = SortKey(low - span, 2.0**bits / (3 * span), bits)
    keys, values = np.empty(count, np.int64), np.empty(count)

    def sort(strips: slice) -> None:
        ends = edges[strips.start : strips.stop + 1]
        part = slice(ends[0], ends[-1])
        found = numbers.ravel().take(rows[part] * width + column)
        packed = key(np.repeat(np.arange(strips.start, strips.stop), np.diff(ends)), found)
        packed <<= position_bits
        packed |= np.arange(len(found))
        packed.sort()
        np.right_shift(packed, position_bits, out=keys[part])
        packed &= (1 << position_bits) - 1
        rows[part], values[part] = rows[part].take(packed), found.take(packed)

    for_slices(sort, len(edges) - 1, len(edges) * CACHED_ROWS // count)
    return key, keys, values


@frozen
class STRTreeSearch:
    power: float
    levels: list[Level]
    rows: Ints  # (points,), in the order of the last level
    columns: Floats  # (columns, points), in that order
    block_size = 2048

    @staticmethod
    def build(exact: ExactDistance, k: int) -> "STRTreeSearch":
        numbers = exact.points.numbers
        count, width = numbers.shape
        cube_rows = 2 * k + 4  # so that strips are about as wide as a query's ball
        fan_out = max(1, round((count / cube_rows) ** (1 / width)))
        rows, edges, levels = np.arange(count), np.array([0, count]), []
        for column in range(width - 1):
            key, keys, values = _sort_strips(numbers, column, rows, edges)
            strips = (len(edges) - 1) * fan_out
            edges = np.arange(strips + 1) * count // strips
            lows, highs = np.minimum.reduceat(values, edges[:-1]), np.maximum.reduceat(values, edges[:-1])
            levels.append(Level(key, keys[edges[:-1]], keys[edges[1:] - 1], lows, highs))
        key, keys, values = _sort_strips(numbers, width - 1, rows, edges)
        levels.append(Level(key, keys, keys, values, values))
        columns = np.empty((width, count))

        def gather(part: slice) -> None:
            columns[:, part] = numbers.take(rows[part], axis=0).T

        for_slices(gather, count, CACHED_ROWS // 2)
        return STRTreeSearch(exact.metric.power, levels, rows, columns)

    def order(self, queries: Points) -> Ints | None:
        """Neighbouring queries find the same rows still in cache."""
        return np.argsort(self._last_keys(queries.numbers))

    def nearest(self, queries: Points, k: int) -> Pairs:
        found = self._within_totals(queries.numbers, self.first_totals(queries.numbers, k))
        limits = tie_limit(found.kth_distances(len(queries), k), rounding_noise(queries))
        return self._as_rows(found.within(limits))

    def within(self, queries: Points, limits: Floats) -> Pairs:
        return self._as_rows(
            self._within_totals(queries.numbers, self._powered(limits.copy())).within(limits)
        )

    def first_totals(self, numbers: Floats, k: int) -> Floats:
        """A total that k rows are within, from the rows that are sorted next to each query: (queries,)."""
        size = min(4 * k + 8, len(self.rows))
        places = self.levels[-1].first_keys.searchsorted(self._last_keys(numbers))
        positions = np.clip(places - size // 2, 0, len(self.rows) - size)[:, None] + np.arange(size)
        return np.sort(self._totals(list(numbers.T[:, :, None]), positions))[:, k - 1]

    def runs(self, numbers: Floats, totals: Floats) -> tuple[Ints, Ints, Ints]:
        """The query, start and length of each run of rows that may be within the query's total: (runs,)."""
        query = np.arange(len(numbers))
        strip: Ints = np.zeros(len(numbers), np.int64)
        unspent = totals * MARGIN + 1e-300
        for level, column in zip(self.levels, numbers.T, strict=True):
            values, radii = column[query], self._root(unspent)
            first = level.last_keys.searchsorted(level.key(strip, values - radii))
            lengths = level.first_keys.searchsorted(level.key(strip, values + radii), side="right") - first
            if level is self.levels[-1]:
                break
            if lengths.sum() > MOST_PAIRS and len(numbers) > 1:
                raise TooManyCandidates
            strip = ranges(first, lengths)
            query, values, unspent = (np.repeat(per_pair, lengths) for per_pair in (query, values, unspent))
            if self.power != np.inf:
                to_strip = np.maximum(np.maximum(level.lows[strip] - values, values - level.highs[strip]), 0)
                unspent = np.maximum(unspent - self._powered(to_strip), 0)
        return query, first, lengths

    def _within_totals(self, numbers: Floats, totals: Floats) -> Pairs:
        """Sorted pairs whose points are positions in `rows`. numbers: (queries, columns)."""
        count = len(numbers)
        query, first, lengths = self.runs(numbers, totals)
        sizes = np.bincount(query, lengths, count).astype(np.intp)
        if sizes.sum() > 3 * MOST_PAIRS and count > 1:
            raise TooManyCandidates
        positions = ranges(first, lengths)
        measured = self._totals([np.repeat(values, sizes) for values in numbers.T], positions)
        near = np.flatnonzero(measured <= np.repeat(totals * MARGIN, sizes))
        query = np.repeat(np.arange(count), np.diff(near.searchsorted(starts_of(sizes))))
        return Pairs(query, positions.take(near), self._root(measured.take(near))).sorted(count)

    def _as_rows(self, found: Pairs) -> Pairs:
        return Pairs(found.query, self.rows.take(found.point), found.distance)

    def _last_keys(self, numbers: Floats) -> Ints:
        """Where each query would be sorted in the last level: (queries,)."""
        strip: Ints = np.zeros(len(numbers), np.int64)
        for level, values in zip(self.levels[:-1], numbers.T, strict=False):
            found = level.last_keys[:-1].searchsorted(level.key(strip, values))
            strip = found - (level.last_keys[found] >> level.key.bits > strip)  # past its strip's end
        return self.levels[-1].key(strip, numbers[:, -1])

    def _totals(self, asked: list[Floats], positions: Ints) -> Floats:
        """asked: for each column, the queries' values, which broadcast to the shape of `positions`."""
        gather, totals = np.maximum if self.power == np.inf else np.add, None
        for column, values in zip(self.columns, asked, strict=True):
            terms = column.take(positions)
            terms -= values
            terms = self._powered(terms)
            totals = terms if totals is None else gather(totals, terms, out=totals)
        assert totals is not None
        return totals

    def _powered(self, differences: Floats) -> Floats:
        """In place."""
        return (np.square if self.power == 2 else np.abs)(differences, out=differences)

    def _root(self, totals: Floats) -> Floats:
        return np.sqrt(totals) if self.power == 2 else totals
