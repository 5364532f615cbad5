"""Coordinates whose Euclidean distance gives a lower bound on any Minkowski distance between points.

They let one matrix product rule out rows over numbers, categories and text alike. Leaving a coordinate
out, or merging levels, only shortens a distance, so every such choice here affects speed alone.
"""

import numpy as np

from knncli.core import csr
from knncli.core.arrays import Floats, Ints
from knncli.core.frozen import frozen
from knncli.core.points import Points
from knncli.core.ragged import spread_sample
from knncli.metrics.exact import ExactDistance

SPARE_BYTES = 200 << 20  # what a search may spend on coordinates that the points do not hold
SAMPLE_ROWS = 4096
COMMON_TERM = 0.04  # a term in more of the rows than this is cheaper in BLAS than in a sparse product
COMMON_LEVEL = 0.004  # rarer levels share one column, since two rows seldom both have one
FEW_TERMS = 64  # a matrix this narrow is dense as a whole
MARGIN = 1 + 1e-4  # far above the float64 rounding of coordinates and distances


def norm_ratio(columns: int, power: float, other_power: float) -> float:
    """The most that a vector's `other_power`-norm can be, as a multiple of its `power`-norm."""
    return max(1.0, max(columns, 1) ** (1 / other_power - 1 / power))


@frozen
class Projection:
    """Leading principal components, and as a last coordinate the norm of what they leave out."""

    centre: Floats  # (width,)
    axes: Floats  # (width, components), orthonormal

    def __call__(self, coordinates: Floats) -> Floats:
        """(rows, width) to (rows, components + 1)."""
        centred = coordinates - self.centre
        kept = np.empty((len(centred), self.axes.shape[1] + 1))
        np.matmul(centred, self.axes, out=kept[:, :-1])
        left_out = np.einsum("ij,ij->i", centred, centred) - np.einsum("ij,ij->i", kept[:, :-1], kept[:, :-1])
        kept[:, -1] = np.sqrt(np.maximum(left_out, 0))
        return kept


@frozen
class OneHot:
    """One category as the corners of a regular simplex: one-hot columns, less the one that is redundant."""

    category: int
    corner_of: Ints  # (levels + 3,): by code; then for any higher code; then for the two negative ones
    corners: Floats  # (corners + 1, corners - 1), with their centre last

    @staticmethod
    def fit(
        exact: ExactDistance, category: int, levels: int, sample: Points, queries: Points, most_columns: int
    ) -> "OneHot":
        codes = sample.codes[:, category]
        shares = np.bincount(codes[codes >= 0], minlength=levels) / len(codes)
        common = np.argsort(-shares, kind="stable")[: min((shares > COMMON_LEVEL).sum(), most_columns)]
        corner_of = np.full(levels + 3, len(common))
        corner_of[common], corner_of[levels:] = np.arange(len(common)), -1
        if queries.codes[:, category].max() >= levels:  # as where rare levels are pooled
            corner_of[levels] = corner_of.max() + 1
        columns = corner_of.max()
        last_corner = np.full(columns, (1 - np.sqrt(1 + columns)) / max(columns, 1))  # √2 from the others
        corners = np.vstack([np.eye(columns), last_corner])
        # The centre is within 1 of every corner, and an unseen level is one weight from every level.
        scale = min(exact.mismatches[category] / np.sqrt(2), exact.metric.code_weights[category])
        return OneHot(category, corner_of, np.vstack([corners, corners.mean(axis=0)]) * scale)

    def __call__(self, points: Points) -> Floats:
        codes = np.minimum(points.codes[:, self.category], len(self.corner_of) - 3)
        return self.corners.take(self.corner_of[codes], axis=0)


@frozen
class TermColumns:
    """Which terms of one TF-IDF matrix become dense columns, and which stay sparse."""

    dense: Ints
    sparse: Ints
    scale: float

    @staticmethod
    def fit(sample: csr.Matrix, scale: float, most_columns: int) -> "TermColumns":
        shares = np.bincount(sample.indices, minlength=sample.shape[1]) / sample.shape[0]
        dense = (shares > COMMON_TERM) | (len(shares) <= FEW_TERMS)
        dense[np.argsort(-shares)[most_columns:]] = False
        return TermColumns(np.flatnonzero(dense), np.flatnonzero(~dense), scale)


@frozen
class LowerBoundEmbedding:
    exact: ExactDistance
    stretch: float  # the most that Euclidean distance can be, as a multiple of the metric's
    one_hots: tuple[OneHot, ...]
    terms: tuple[TermColumns, ...]
    constants: list[int]  # categories in which all the points agree, as pools do. They need no coordinates
    projection: Projection | None = None

    @staticmethod
    def fit(exact: ExactDistance, categories: list[int], queries: Points) -> "LowerBoundEmbedding":
        """Only the given categories get coordinates. `queries` are like those to come."""
        points = exact.points
        sample = (
            points.take(spread_sample(len(points), SAMPLE_ROWS)) if categories or points.tfidf else points
        )
        most_columns = max(8, SPARE_BYTES // (4 * len(points) * max(1, len(categories) + len(points.tfidf))))
        levels = points.level_counts()
        constants = [at for at in categories if not points.codes[:, at].any()]
        varying = [at for at in categories if at not in constants]
        one_hots = [OneHot.fit(exact, at, levels[at], sample, queries, most_columns) for at in varying]
        scaled = zip(sample.tfidf, exact.tfidf_scales, strict=True)
        terms = [TermColumns.fit(matrix, scale, most_columns) for matrix, scale in scaled]
        stretch = norm_ratio(points.width, exact.metric.power, 2)
        return LowerBoundEmbedding(exact, stretch, tuple(one_hots), tuple(terms), constants)

    @property
    def has_sparse_part(self) -> bool:
        return any(len(columns.sparse) for columns in self.terms)

    @property
    def left_out(self) -> list[int]:
        """The categories that the coordinates know nothing of."""
        covered = {one_hot.category for one_hot in self.one_hots}.union(self.constants)
        return [at for at in range(self.exact.points.codes.shape[1]) if at not in covered]

    def dense(self, points: Points) -> Floats:
        """(rows, width). It may be the points' own array. A missing number stays NaN, and bounds nothing."""
        parts = [points.numbers]
        parts += [one_hot(points) for one_hot in self.one_hots]
        for matrix, columns in zip(points.tfidf, self.terms, strict=True):
            parts.append((matrix[:, columns.dense] * columns.scale).toarray())
        coordinates = np.hstack(parts) if len(parts) > 1 else parts[0]
        return coordinates if self.projection is None else self.projection(coordinates)

    def sparse(self, points: Points) -> csr.Matrix:
        """The coordinates that `dense` leaves to a sparse matrix: (rows, terms)."""
        pairs = zip(points.tfidf, self.terms, strict=True)
        return csr.hstack([matrix[:, columns.sparse] * columns.scale for matrix, columns in pairs])

    def radii(self, distances: Floats, queries: Points, coordinates: Floats) -> Floats:
        """How far from a query's `coordinates`, (queries, width), a row within its distance can lie."""
        radii = self.stretch * distances
        if self.constants:  # some of the distance is spent on every row alike
            spent = (self.exact.query_mismatches(queries.codes) * (queries.codes != 0))[:, self.constants]
            radii = np.sqrt(
                np.maximum(np.minimum(radii, 1e154) ** 2 * (1 + 1e-11) - (spent**2).sum(axis=1), 0)
            )
        radii *= MARGIN
        if self.projection is None:
            return radii
        # The left-out norm is the root of a difference, which keeps only half of the digits.
        error = 4 * np.sqrt(len(self.projection.centre) * 2.0**-52)
        return radii + error * np.sqrt(np.einsum("ij,ij->i", coordinates, coordinates))
