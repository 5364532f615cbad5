"""The kernel for what no matrix product bounds well: Manhattan, Gower, Chebyshev, and categories alone.

Numbers are scalar-quantized to 8 or 16 bits, of which a vector holds eight or four times as many as
floats. The differences are summed, or for high powers their largest is taken. What rounding moved each
value by is subtracted. Clipping, shifting right and a sum that wraps round can only lower the result, so
it is a lower bound.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from knncli.core.arrays import Floats, Ints
from knncli.core.frozen import frozen
from knncli.core.points import MISSING, Points
from knncli.core.ragged import spread_sample
from knncli.core.threads import slices
from knncli.metrics.exact import ExactDistance
from knncli.metrics.lower_bound import MARGIN, norm_ratio
from knncli.neighbours.candidates import Candidates
from knncli.neighbours.kernel import Probe, aligned_empty, rare_true
from knncli.neighbours.mismatches import Mismatches

GROUP_COLUMNS = {8: 8, 16: 32}  # by bits: how many differences are summed before the sum is shifted right
# These overflow a core's own cache, since threads that make shorter calls mostly wait for the GIL.
CACHED_BYTES = 5 << 19  # of differences, which are passed over three times
BOUNDS_AT_ONCE = 1 << 21
SAMPLE_ROWS = 1024
OUTLIER_SHARE = 0.002  # at each end of a column, which would cost the other values their steps
HEADROOM = 1.25  # above the sample's largest sum. A sum that wraps round makes a far row look near
NO_SHARE = 1e-20  # stands for 0 in a divisor


@frozen
class IntegerTile:
    """Rows or queries, a column at a time."""

    rows: Ints  # (rows,)
    numbers: Ints  # (number columns, rows)
    errors: Floats  # (rows,): the steps by which rounding may have lengthened a distance
    present: Ints | None  # (numbers and categories, rows): all bits set, or none where a value is missing
    shares: Floats  # (rows,): of the columns' weight that is present
    mismatches: Ints | None = None  # from `Mismatches.of_rows`

    def take(self, positions: Ints | slice) -> "IntegerTile":
        return replace(
            self, **{name: of[..., positions] for name, of in vars(self).items() if of is not None}
        )


@frozen
class IntegerKernel:
    exact: ExactDistance
    bits: int
    power: float  # of the norm that is bounded: 1 or infinite, or the metric's own for categories alone
    lows: Floats  # (number columns,): values are clipped to lie between these and `spans` above
    spans: Floats
    step: float
    groups: list[slice]  # of the number columns
    mismatches: Mismatches | None
    tile_rows: int

    @staticmethod
    def fit(exact: ExactDistance, queries: Points, bits: int, tile_rows: int) -> "IntegerKernel":
        """`queries` are like those to come. Numbers and categories together need 16 bits."""
        points, power = exact.points, 1.0 if exact.metric.power < 2 else np.inf
        categories, width = list(range(points.codes.shape[1])), points.numbers.shape[1]
        if not width:
            counter, none = Mismatches.fit(exact, categories, exact.metric.power), np.empty(0)
            return IntegerKernel(exact, 8, counter.power, none, none, counter.unit, [], counter, tile_rows)
        bits = 16 if categories else bits
        sample = np.nan_to_num(points.numbers[spread_sample(len(points), SAMPLE_ROWS)])
        lows, spans = _clipping_ranges(sample, queries, bits)
        groups = slices(width, GROUP_COLUMNS[bits])
        largest = spans.max() * 2  # that must fit. Values are signed, so they have half the steps of a sum
        if power == 1:
            largest = max(largest, _largest_sum(np.clip(sample - lows, 0, spans), spans, groups, bits))
        mismatches = Mismatches.fit(exact, categories, power) if categories else None
        largest += 0 if mismatches is None else 256 * mismatches.unit
        step = max(largest, 1e-200) / (2**bits - 4)
        return IntegerKernel(exact, bits, power, lows, spans, step, groups, mismatches, tile_rows)

    @property
    def gather(self) -> np.ufunc:
        return np.maximum if self.power == np.inf else np.add

    @property
    def weights(self) -> Floats:
        """Each column's share of Gower's divisor: (Points.width,)."""
        return self.exact.metric.column_weights / self.exact.metric.column_weights.sum()

    @property
    def shift(self) -> int:
        """The bits that each group's sum gives up, so that the sum of them all fits."""
        return (len(self.groups) - 1).bit_length() if self.groups and self.power == 1 else 0

    def tiles(
        self, rows: Ints, points: Points, coordinates: Floats, centres: Floats | None, parts: list[slice]
    ) -> list[IntegerTile]:
        return [self.tile(rows[part], points.take(part)) for part in parts]

    def tile(self, rows: Ints, points: Points) -> IntegerTile:
        codes = None if self.mismatches is None else self.mismatches.of_rows(points)
        return replace(self.quantized(rows, points), mismatches=codes)

    def quantized(self, rows: Ints, points: Points) -> IntegerTile:
        signed = np.dtype(f"int{self.bits}")
        steps = np.fmin(np.fmax(points.numbers - self.lows, 0), self.spans) / self.step
        rounded = np.rint(steps)
        errors = self.gather.reduce(np.abs(steps - rounded), axis=1, initial=0)
        present, shares = None, np.ones(len(rows))
        if self.exact.metric.skips_missing and points.incomplete_rows().any():
            missing = np.hstack([np.isnan(points.numbers), points.codes == MISSING])
            present = np.negative(~missing.T, dtype=signed, order="C")
            shares = np.maximum(1 - missing @ self.weights[: len(present)], 0) + 1e-12
        return IntegerTile(rows, rounded.T.astype(signed, order="C"), errors, present, shares)

    def scanner(self, queries: Points, coordinates: Floats) -> "IntegerScanner":
        return IntegerScanner(self, queries)


def _clipping_ranges(sample: Floats, queries: Points, bits: int) -> tuple[Floats, Floats]:
    """Each column's low end and span, without its outliers. sample: (rows, columns)."""
    outliers = int(len(sample) * OUTLIER_SHARE)
    lows, highs = np.sort(sample, axis=0)[[outliers, -1 - outliers]]
    # A clipped query is bounded loosely from every row, so the range takes in most queries too.
    asked = np.sort(np.nan_to_num(queries.numbers[spread_sample(len(queries), SAMPLE_ROWS)]), axis=0)
    if unusual := len(asked) // 20:
        lows, highs = np.minimum(lows, asked[unusual]), np.maximum(highs, asked[-1 - unusual])
    margins = (highs - lows) * (0.1 if bits == 16 else 0)
    return lows - margins, highs - lows + 2 * margins


def _largest_sum(clipped: Floats, spans: Floats, groups: list[slice], bits: int) -> float:
    """Of the differences in a group. 8 bits are too few to leave room for sums that hardly ever occur."""
    if bits == 16:
        return max(spans[group].sum() for group in groups)
    differences = np.abs(clipped - np.roll(clipped, len(clipped) // 2, axis=0))
    return HEADROOM * max(differences[:, group].sum(axis=1).max() for group in groups)


class IntegerScanner:
    """A `total` is the sum or the largest of the quantized differences, shifted right."""

    def __init__(self, kernel: IntegerKernel, queries: Points) -> None:
        self._kernel, self._queries = kernel, kernel.quantized(np.arange(len(queries)), queries)
        self._codes = None if kernel.mismatches is None else kernel.mismatches.of_queries(queries)
        self._unsigned = np.dtype(f"uint{kernel.bits}")
        scratch_bytes = CACHED_BYTES + 2 * GROUP_COLUMNS[16] * kernel.tile_rows
        self._scratch = aligned_empty(scratch_bytes, np.uint8).view(f"int{kernel.bits}")

    def thresholds(self, limits: Floats) -> Floats:
        kernel = self._kernel
        stretch = norm_ratio(kernel.exact.points.width, kernel.exact.metric.power, kernel.power) * MARGIN
        with np.errstate(over="ignore"):
            steps = (limits * stretch / kernel.step) ** (1 if kernel.power == np.inf else kernel.power)
        return np.minimum(steps, 1e30) / 2**kernel.shift

    def seed_scores(self, query_ids: Ints, probes: Sequence[Probe], rows: int) -> Floats:
        scores = np.empty((rows, len(query_ids)), np.float32)
        for some, tiles in probes:
            asked, done = self._queries.take(query_ids[some]), 0
            for tile in tiles:
                tile = tile if len(tile.rows) <= rows - done else tile.take(slice(rows - done))
                found = scores[done : done + len(tile.rows), some]
                found[:] = self._totals(asked, tile).T
                if asked.present is not None or tile.present is not None:
                    found += 1  # so that a row with no column in common comes last
                    found /= self._shares(asked, tile).T + np.float32(NO_SHARE)
                done += len(tile.rows)
        return scores

    def scan(self, candidates: Candidates, query_ids: Ints, probes: Sequence[Probe]) -> None:
        for some, tiles in probes:
            size = BOUNDS_AT_ONCE // (len(tiles[0].rows) * max(1, len(self._kernel.groups) // 4))
            for part in slices(some.stop - some.start, max(8, size)):
                asked = self._queries.take(query_ids[some][part])
                asked = (
                    replace(asked, present=None) if asked.present is None or asked.present.all() else asked
                )
                for tile in tiles:
                    candidates.offer(*self._hits(asked, tile, candidates.thresholds[asked.rows]))

    def passing_share(self, tile: IntegerTile, limits: Floats) -> float:
        """The share of the tile's rows that a query would be offered, on average."""
        offered = self._hits(self._queries, tile, self.thresholds(limits))[0]
        return len(offered) / (len(limits) * len(tile.rows))

    def _hits(self, asked: IntegerTile, tile: IntegerTile, thresholds: Floats) -> tuple[Ints, Ints, Floats]:
        """The query, row and lower bound of each pair within its threshold. thresholds: (asked,).

        Gower scales a sum up by the share of the weight that both rows have. Here the threshold shrinks.
        """
        totals, errors = self._totals(asked, tile), (asked.errors + tile.errors.max()) / 2**self._kernel.shift
        if asked.present is None or tile.present is None:
            allowed = thresholds * asked.shares * tile.shares.max() + errors
            hits = rare_true(
                totals <= np.minimum(allowed, np.iinfo(totals.dtype).max).astype(totals.dtype)[:, None]
            )
            line, row = np.divmod(hits, len(tile.rows))
            shares: Floats = asked.shares.take(line) * tile.shares.take(row)
        else:
            shares = self._shares(asked, tile)
            allowed = shares * thresholds[:, None].astype(np.float32)
            allowed += errors[:, None].astype(np.float32)
            hits = rare_true(totals <= allowed)
            (line, row), shares = np.divmod(hits, len(tile.rows)), shares.take(hits)
        bounds = np.maximum(totals.take(hits) - errors.take(line), 0) / np.maximum(shares, NO_SHARE)
        return asked.rows.take(line), tile.rows.take(row), bounds

    def _shares(self, asked: IntegerTile, tile: IntegerTile) -> Floats:
        """The share of the columns' weight that both rows have: float32 (queries, rows)."""
        if asked.present is None or tile.present is None:
            return np.outer(asked.shares, tile.shares).astype(np.float32)
        weights = self._kernel.weights
        left = ((asked.present != 0).T * weights[: len(asked.present)]).astype(np.float32)
        shares = left @ (tile.present != 0).astype(np.float32)
        shares += np.float32(weights[len(asked.present) :].sum())  # text is never missing
        return shares

    def _totals(self, asked: IntegerTile, tile: IntegerTile) -> Ints:
        """Unsigned (queries, rows)."""
        kernel = self._kernel
        if not kernel.groups:
            return self._mismatches(asked, tile)
        sums = np.empty((len(kernel.groups), len(asked.rows), len(tile.rows)), self._unsigned)
        for group, out in zip(kernel.groups, sums, strict=True):
            self._gather_differences(asked, tile, group, out)
        if kernel.shift:
            sums >>= kernel.shift
        totals = kernel.gather.reduce(sums, axis=0, dtype=self._unsigned) if len(sums) > 1 else sums[0]
        if kernel.mismatches is not None:
            steps = np.uint16(kernel.mismatches.unit / kernel.step / 2**kernel.shift)
            kernel.gather(totals, self._mismatches(asked, tile) * steps, out=totals)
        return totals

    def _gather_differences(self, asked: IntegerTile, tile: IntegerTile, group: slice, out: Ints) -> None:
        rows = tile.numbers[group, None]
        step = max(1, CACHED_BYTES // rows.nbytes)
        for start in range(0, len(out), step):
            some = slice(start, start + step)
            values = asked.numbers[group, some, None]
            sizes = self._scratch[: values.size * rows.shape[2]].reshape(*values.shape[:2], -1)
            np.subtract(values, rows, out=sizes)
            np.abs(sizes, out=sizes)
            if tile.present is not None:
                sizes &= tile.present[group, None]
            if asked.present is not None:
                sizes[asked.present[group, some] == 0] = 0
            self._kernel.gather.reduce(sizes.view(self._unsigned), 0, self._unsigned, out[some])

    def _mismatches(self, asked: IntegerTile, tile: IntegerTile) -> Ints:
        """uint8 (queries, rows), in the steps of `Mismatches`."""
        mismatches = self._kernel.mismatches
        assert mismatches is not None and self._codes is not None and tile.mismatches is not None
        totals = np.empty((len(asked.rows), len(tile.rows)), np.uint8)
        for some in slices(len(totals), CACHED_BYTES // tile.mismatches.size):
            totals[some] = mismatches.count(self._codes[..., asked.rows[some]], tile.mismatches)
        return totals
