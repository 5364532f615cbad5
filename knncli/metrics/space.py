"""The Minkowski space in which a metric is searched, and the way there and back."""

import numpy as np

from knncli.core import csr
from knncli.core.arrays import Floats
from knncli.core.frozen import frozen
from knncli.core.points import Points
from knncli.metrics.metric import Metric
from knncli.metrics.spheres import SHORTEST_CHORD

DENSE_LEVELS = 64  # a category with more levels is cheaper as a sparse matrix than as one-hot columns


@frozen
class SearchSpace:
    metric: Metric
    level_counts: tuple[int, ...] = ()  # of each category, where the embedding spells them out

    @staticmethod
    def fit(metric: Metric, points: Points) -> "SearchSpace":
        return SearchSpace(metric, tuple(points.level_counts().tolist()) if metric.definition.sphere else ())

    @property
    def embeds(self) -> bool:
        """Whether `embed` makes new points."""
        return self.metric.definition.sphere is not None

    @property
    def minkowski(self) -> Metric:
        """The distance between embedded points."""
        if not self.embeds:
            return self.metric
        sparse_categories = sum(count > DENSE_LEVELS for count in self.level_counts)
        return Metric(tfidf_weights=np.ones(sparse_categories + len(self.metric.tfidf_weights)))

    @property
    def resolution(self) -> float:
        """Embedded points no farther apart than this are in one place."""
        return SHORTEST_CHORD if self.embeds else 0.0

    def embed(self, points: Points, *, as_queries: bool = False) -> Points:
        sphere = self.metric.definition.sphere
        return points if sphere is None else sphere.embed(self._as_vectors(points), as_queries)

    def to_metric(self, distances: Floats) -> Floats:
        """From distances between embedded points to the metric's own units."""
        if sphere := self.metric.definition.sphere:
            return sphere.from_chords(distances)
        return distances / self._divisor if self.metric.skips_missing else distances

    def from_metric(self, distance: float) -> float:
        if sphere := self.metric.definition.sphere:
            return sphere.to_chord(distance)
        return distance * self._divisor if self.metric.skips_missing else distance

    @property
    def _divisor(self) -> float:
        """Gower's. With no column to compare, every distance is 0."""
        return float(self.metric.column_weights.sum()) or 1.0

    def _as_vectors(self, points: Points) -> Points:
        """With categories as one-hot columns, and every weight applied."""
        dense, sparse = [points.numbers], []
        for codes, count, weight in zip(
            points.codes.T, self.level_counts, self.metric.code_weights, strict=True
        ):
            codes = np.minimum(codes, count)  # a last column, for a query's level that no point has
            if count <= DENSE_LEVELS:
                dense.append((codes[:, None] == np.arange(count + 1)) * weight)
            else:
                sparse.append(csr.one_hot(codes, count + 1) * weight)
        weighted = zip(points.tfidf, self.metric.tfidf_weights, strict=True)
        sparse += [terms * weight for terms, weight in weighted]
        return Points.of(np.hstack(dense) if len(dense) > 1 else points.numbers, tuple(sparse))
