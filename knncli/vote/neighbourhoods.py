"""A block of queries with their neighbours, and the vote that those cast."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import TypeVar

import numpy as np

from knncli.core.arrays import Bools, Floats, Ints
from knncli.core.frozen import frozen
from knncli.core.points import MISSING, Points
from knncli.core.threads import slices
from knncli.encode.features import Values
from knncli.neighbours.results import Neighbours
from knncli.vote.reference import LARGEST_TILT, ReferenceSet
from knncli.vote.tally import DENSE_CLASSES, SAME_TOTAL, Slots, Tally, leading
from knncli.vote.votes import ClassShares, Votes
from knncli.vote.weights import depends_on_k, kernel_weights

Result = TypeVar("Result")
TALLY_CELLS = 1 << 19  # ks × queries × class slots in one block, so that the totals stay in cache
SOFT_FLOOR = 0.25  # of the nearest row's value: below it, a trend brings a positive target ever less far down


def kneighbours(
    reference: ReferenceSet,
    values: Sequence[Values],
    rows: Ints | None,
    k: int,
    use: Callable[[Ints, "Neighbourhoods"], Result],
    *,
    own_rows: Ints | None = None,
    ks: int = 1,
) -> Iterator[tuple[Ints, Result]]:
    """Search for `rows` of the values, or for all, and yield positions with what `use` makes of each block.

    Blocks come in no particular order, and are small enough to be tallied at `ks` values of k.
    own_rows: (queries,), a row of the table for each query that must not vote on it.
    """
    points, trend = reference.encoder.encode(values, rows)
    own = None if own_rows is None else np.searchsorted(reference.rows, own_rows)
    slots = max(1, min(reference.class_count, max(k, DENSE_CLASSES)))
    block_size = max(1, TALLY_CELLS // (ks * slots))
    skips_missing = reference.encoder.metric.definition.skips_missing

    def in_parts(positions: Ints, neighbours: Neighbours) -> list[tuple[Ints, Result]]:
        results = []
        for part in slices(len(positions), block_size):
            at, found = positions[part], neighbours.of(part)
            disjoint = _share_no_column(reference, points.take(at), found) if skips_missing else None
            block = Neighbourhoods(
                reference,
                found,
                trend=None if trend is None else trend[at],
                own=None if own is None else own[at],
                disjoint=disjoint,
            )
            results.append((at, use(at, block)))
        return results

    for _, results in reference.index.search(points, k, in_parts, own):
        yield from results


def _share_no_column(reference: ReferenceSet, queries: Points, neighbours: Neighbours) -> Bools:
    """For each entry, whether its row has none of the query's columns. Such a pair is at distance 1."""
    disjoint = np.isclose(neighbours.distance, 1) & (not queries.tfidf)
    asked = queries.take(neighbours.query[disjoint])
    found = reference.index.points.take(neighbours.point[disjoint])
    numbers = ~np.isnan(asked.numbers + found.numbers)
    codes = (asked.codes != MISSING) & (found.codes != MISSING)
    disjoint[disjoint] = ~(numbers.any(axis=1) | codes.any(axis=1))
    return disjoint


@frozen
class Neighbourhoods:
    """An entry is one point in one query's list, as in `Neighbours`."""

    reference: ReferenceSet
    neighbours: Neighbours
    trend: Floats | None  # (queries,), or (queries, classes)
    own: Ints | None = None  # (queries,): the reference row that is left out of each vote
    disjoint: Bools | None = None  # (entries,): rows that share no column with the query

    @property
    def nearest(self) -> Floats:
        """Each query's distance to its nearest row: (queries,)."""
        return self.neighbours.distance[self.neighbours.starts[:-1]]

    @cached_property
    def detrended(self) -> Floats:
        """The mean of `ReferenceSet.detrended` over each entry's rows: (entries,)."""
        return self.reference.indexed_detrended.means(self.neighbours)

    def vote(self, ks: Ints, weighting: str) -> Votes:
        """ks: (ks,), rising."""
        runs = np.split(ks, len(ks)) if depends_on_k(weighting) else [ks]
        if not self.reference.class_count:
            return Votes(np.vstack([self._regress(run, weighting) for run in runs]))
        results = [self._classify(run, weighting) for run in runs]
        if len(results) == 1:  # nothing to copy
            winners, shares, tied = results[0]
        else:
            winners, shares, tied = map(np.concatenate, zip(*results, strict=True))
        return Votes(winners, ClassShares(shares, self._slots.classes), tied)

    def row_weights(self, k: int, weighting: str) -> Floats:
        """The weight of one row of each entry: (entries,)."""
        weights = kernel_weights(self.neighbours, k, weighting, self.reference.dimensions)
        return weights if self._weight_factors is None else weights * self._weight_factors

    @cached_property
    def _weight_factors(self) -> Floats | None:
        """What multiplies the kernel's weights, whatever k and the weighting are."""
        reference, neighbours = self.reference, self.neighbours
        factors: list[Floats | Bools] = []
        if reference.balance:
            factors.append(1 / self._class_sizes(self._labels, neighbours.query))
        if reference.class_count and self.trend is not None:
            tilts = np.exp(np.clip(self.trend, -LARGEST_TILT, LARGEST_TILT))
            factors.append(tilts[neighbours.query, self._labels] * self.detrended)
        if reference.trusts_exact_matches:
            factors.append((neighbours.distance == 0) | (self.nearest > 0)[neighbours.query])
        if self.disjoint is not None:
            # Where even the nearest row shares nothing, all are equally uninformed, and all vote.
            factors.append(~self.disjoint | self.disjoint[neighbours.starts[:-1]][neighbours.query])
        return np.prod(factors, axis=0, dtype=float) if factors else None

    # Regression

    def adjusted(self, residuals: Floats, query: Ints | slice = slice(None)) -> Floats:
        """Residuals with the trend of those queries put back."""
        if self.trend is None:
            return residuals
        trend = self.trend[query]
        return residuals * np.exp(trend) if self.reference.is_proportional else residuals + trend

    def _regress(self, ks: Ints, weighting: str) -> Floats:
        weights = self.row_weights(int(ks[0]), weighting) * self.neighbours.count
        means = self.adjusted(self._mean(ks, self.detrended, weights))
        if self.trend is None or self.reference.is_proportional or not self.reference.is_non_negative:
            return means
        # A hyperbola leaves the line smoothly at the knee, so predictions neither pass 0 nor pile up there.
        knee = self._soft_floor
        return np.divide(knee**2, 2 * knee - means, out=means, where=means < knee)

    @cached_property
    def _soft_floor(self) -> Floats:
        """(queries,)."""
        values = self.reference.indexed_y.means(self.neighbours)
        return SOFT_FLOOR * self._mean(np.array([1]), values, self.neighbours.count)[0]

    def _mean(self, ks: Ints, values: Floats, weights: Floats | Ints) -> Floats:
        """values, weights: (entries,), to (ks, queries)."""
        tally = Tally(self.neighbours, ks, self.neighbours.query, self.neighbours.queries)
        return tally(weights * values) / tally(weights)

    def disagreement(self, k: int, prediction: Floats) -> Floats:
        """The mean absolute deviation of each query's k nearest values from its prediction: (queries,)."""
        query = self.neighbours.query
        values = self.adjusted(self.detrended, query)
        deviations = np.abs(values - prediction[query])
        if (merged := self.neighbours.count > 1).any():  # the rows of one entry disagree with each other too
            centre, squares = self.reference.indexed_squares
            mean_squares = squares.means(self.neighbours)
            variances = mean_squares - np.square(self.detrended - centre)
            is_real = merged & (variances > SAME_TOTAL * mean_squares)  # and not a rounding error
            within = np.sqrt(np.where(is_real, variances, 0))
            deviations = np.hypot(deviations, self.adjusted(self.detrended + within, query) - values)
        return self._mean(np.array([k]), deviations, self.neighbours.count)[0]

    # Classification

    @cached_property
    def _labels(self) -> Ints:
        return self.reference.point_classes[self.neighbours.point]

    @cached_property
    def _slots(self) -> Slots:
        return Slots.assign(self.neighbours, self._labels, self.reference.class_count)

    def _classify(self, ks: Ints, weighting: str) -> tuple[Ints, Floats, Bools]:
        """The winners (ks, queries), the shares (ks, queries, slots), and which votes were tied."""
        neighbours, slots = self.neighbours, self._slots
        shape = (len(ks), *slots.classes.shape)
        weights = self.row_weights(int(ks[0]), weighting) * neighbours.count
        tally = Tally(neighbours, ks, neighbours.query * shape[2] + slots.of_entry, slots.classes.size)
        totals = tally(weights).reshape(shape)
        leaders = leading(totals)
        winner = leaders.argmax(axis=2)
        tied = winner + leaders[:, :, ::-1].argmax(axis=2) != shape[2] - 1  # the first leader is not the last
        if tied.any():
            # The smaller summed distance wins, then the larger class, then the first by name.
            at, query = np.nonzero(tied)
            distances = tally(neighbours.distance * neighbours.count * (weights > 0)).reshape(shape)
            nearest = leading(np.where(leaders[at, query], -distances[at, query], -np.inf))
            sizes = self._class_sizes(slots.classes[query], query[:, None])
            winner[at, query] = np.where(nearest, sizes, -1).argmax(axis=1)
        totals /= np.einsum("kqs->kq", totals)[:, :, None]
        return slots.classes[np.arange(neighbours.queries), winner], totals, tied

    def _class_sizes(self, labels: Ints, query: Ints) -> Ints:
        """A row that is left out does not count towards its class, or its label would leak."""
        sizes = self.reference.class_sizes[labels]
        return sizes if self.own is None else sizes - (labels == self.reference.y[self.own][query])
