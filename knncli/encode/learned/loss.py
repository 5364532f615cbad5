"""The soft leave-one-out loss: how well each row is predicted by the others, weighted by nearness."""

import numpy as np

from knncli.core.ragged import Array

SOFTENING = 0.05  # keeps the slope of a distance finite at zero
LEAST_CHANCE = 0.02  # a hopeless row must not steer the whole step


class SoftVote:
    """The first `queries` points each weigh all the other points by exp(-distance)."""

    def __init__(self, points: Array, queries: int) -> None:
        norms = np.einsum("ij,ij->i", points, points)[:, None]
        ones = np.ones_like(norms)
        self._points = np.hstack([points, ones, norms])
        squares = (
            np.hstack([-2 * points[:queries], norms[:queries] + SOFTENING, ones[:queries]]) @ self._points.T
        )
        self._distances = np.sqrt(np.maximum(squares, SOFTENING, out=squares), out=squares)
        np.fill_diagonal(self._distances, 1e9)
        weights = self._distances.min(axis=1, keepdims=True) - self._distances
        # The floor avoids denormal numbers, which are slow.
        self._weights = np.exp(np.maximum(weights, -30, out=weights), out=weights)
        self._totals = self._weights @ ones[:, 0]

    def for_classes(self, labels: Array) -> Array:
        """The gradient, by point, of the mean of -log(share of the right class)."""
        right = (labels[: len(self._totals), None] == labels).astype(np.float32)
        share = np.einsum("ij,ij->i", right, self._weights) / self._totals
        right -= share[:, None]
        return self._gradient(right, -1 / (share + LEAST_CHANCE))

    def mean(self, levels: Array) -> Array:
        return self._weights @ levels / self._totals

    def for_numbers(self, levels: Array, means: Array, slopes: Array) -> tuple[Array, Array]:
        """The gradients by point and by level, given the loss's slope in each query's mean."""
        by_level = (slopes / self._totals) @ self._weights / len(slopes)
        return self._gradient(levels - means[:, None], slopes), by_level

    def _gradient(self, pulls: Array, slopes: Array) -> Array:
        queries = len(slopes)
        pulls *= self._weights
        pulls /= self._distances
        factors = (-slopes / self._totals / queries)[:, None]
        points = self._points[:, :-1]  # the column of ones sums the pulls
        on_pool, on_queries = pulls.T @ (points[:queries] * factors), (pulls @ points) * factors
        on_pool[:queries] += on_queries
        return on_pool[:, -1:] * points[:, :-1] - on_pool[:, :-1]
