"""Distances by direct float64 differences: the one definition that every search algorithm answers to."""

from functools import cached_property

import numpy as np

from knncli.core import csr
from knncli.core.arrays import Floats, Ints
from knncli.core.frozen import frozen
from knncli.core.points import MISSING, UNSEEN, Points
from knncli.core.threads import slices
from knncli.metrics.metric import Metric

CACHED_VALUES = 1 << 17  # two arrays of this many differences stay in cache
SPARSE_VALUES = 1 << 19  # a call to SciPy costs too much to be made for fewer
NARROW = 4  # up to this width, adding columns one by one beats a row-wise sum and rounds as the STR tree does
TIE_AT_LEAST, TIE_AT_MOST = 1e-12, 1e-7  # as parts of the distance
_EPSILON = float(np.finfo(float).eps)


@frozen
class ExactDistance:
    """The Minkowski distance from queries to `points`: (Σ |difference|^p)^(1/p) over the columns.

    A metric that skips missing values sums the columns that both rows have, scaled up to all the columns.
    """

    points: Points
    metric: Metric

    @cached_property
    def mismatches(self) -> Floats:
        """The difference between two levels of each category: (categories,).

        It is the distance between their one-hot vectors, or for Gower the column's whole range.
        """
        return self.metric.code_weights * (1 if self.metric.skips_missing else 2 ** (1 / self.metric.power))

    @cached_property
    def tfidf_scales(self) -> Floats:
        """Vectors with no term in common are √2 apart, which for Gower must be the column's whole range."""
        return self.metric.tfidf_weights / (np.sqrt(2) if self.metric.skips_missing else 1)

    def query_mismatches(self, codes: Ints) -> Floats:
        """What it costs to differ from each of a query's levels. Both: (queries, categories).

        An unseen level has no one-hot column, so it is nearer to the others than they are to each other.
        """
        return np.where(codes == UNSEEN, self.metric.code_weights, self.mismatches)

    def differences(self, queries: Points, query: Ints, row: Ints) -> Floats:
        """query, row: (pairs,). One difference for each number, category and text: (pairs, Points.width)."""
        numbers = self.points.numbers.take(row, axis=0)
        numbers -= queries.numbers.take(query, axis=0)
        parts = [numbers]
        if queries.codes.shape[1]:
            asked, known = queries.codes.take(query, axis=0), self.points.codes.take(row, axis=0)
            parts.append(self._code_differences(asked, known))
        for asked_terms, terms, scale in zip(
            queries.tfidf, self.points.tfidf, self.tfidf_scales, strict=True
        ):
            parts.append(scale * np.sqrt(csr.squared_norms(terms[row] - asked_terms[query]))[:, None])
        return np.concatenate(parts, axis=1) if len(parts) > 1 else numbers

    def distances(self, queries: Points, query: Ints, row: Ints) -> Floats:
        """query, row and the result: (pairs,)."""
        distances = np.empty(len(row))
        for part in slices(len(row), max(64, self.pairs_at_once)):
            distances[part] = self._combine(self.differences(queries, query[part], row[part]))
        return distances

    def all_distances(self, queries: Points) -> Floats:
        """(queries, points), in one piece, with the same digits as `distances` gives."""
        points, pairs = self.points, len(queries) * len(self.points)
        if points.tfidf:
            query, row = np.divmod(np.arange(pairs), len(points))
            return self.distances(queries, query, row).reshape(len(queries), -1)
        differences = points.numbers - queries.numbers[:, None]
        if points.codes.shape[1]:
            levels = self._code_differences(queries.codes[:, None], points.codes)
            differences = np.concatenate([differences, levels], axis=2)
        return self._combine(differences.reshape(pairs, points.width)).reshape(len(queries), -1)

    @property
    def pairs_at_once(self) -> int:
        return (SPARSE_VALUES if self.points.tfidf else CACHED_VALUES) // self.points.values_per_row

    def _code_differences(self, asked: Ints, known: Ints) -> Floats:
        has_unseen = (asked == UNSEEN).any()
        differences = (asked != known) * (self.query_mismatches(asked) if has_unseen else self.mismatches)
        if self.metric.skips_missing:
            differences[(asked == MISSING) | (known == MISSING)] = np.nan
        return differences

    def _combine(self, differences: Floats) -> Floats:
        """(pairs, columns), which are overwritten, to (pairs,)."""
        power = self.metric.power
        if power == 2 and differences.shape[1] > NARROW:
            return np.sqrt(np.einsum("ij,ij->i", differences, differences))
        if power == 2:
            return np.sqrt(_row_sums(np.square(differences, out=differences)))
        sizes = np.abs(differences, out=differences)
        if power == 1:
            sums = _row_sums(sizes)
            if self.metric.skips_missing and (incomplete := np.isnan(sums)).any():
                sums[incomplete] = self._over_shared_columns(sizes[incomplete])
            return sums
        largest = sizes.max(axis=1, initial=0)
        if power == np.inf:
            return largest
        sizes /= np.where(largest > 0, largest, 1)[:, None]  # a high power would overflow or underflow
        return largest * _row_sums(sizes**power) ** (1 / power)

    def _over_shared_columns(self, sizes: Floats) -> Floats:
        """Gower's sum as if every column were present; with no shared column, a whole range in each."""
        weights = self.metric.column_weights
        shared = _row_sums(~np.isnan(sizes) * weights)
        means = np.divide(_row_sums(np.fmax(sizes, 0)), shared, out=np.ones(len(sizes)), where=shared > 0)
        return means * weights.sum()


def _row_sums(matrix: Floats) -> Floats:
    if matrix.shape[1] > NARROW:
        return np.einsum("ij->i", matrix)
    return sum(matrix.T, np.zeros(len(matrix)))


def rounding_noise(queries: Points) -> Floats:
    """How far rounding in the coordinates around each query can move a distance: (queries,)."""
    squares = np.einsum("ij,ij->i", queries.numbers, queries.numbers)
    if (incomplete := np.isnan(squares)).any():
        squares[incomplete] = np.nansum(queries.numbers[incomplete] ** 2, axis=1)
    return 16 * _EPSILON * np.sqrt(squares)


def tie_limit(distances: Floats, noise: Floats) -> Floats:
    """The largest distance that still ties with each of `distances`. All of one shape."""
    return distances + np.minimum(np.maximum(noise, TIE_AT_LEAST * distances), TIE_AT_MOST * distances)
