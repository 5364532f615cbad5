"""A ball around each IVF cell in Manhattan distance, for the metrics that sum differences.

The quantizer's Euclidean bounds hold for every norm, but in w columns they can be √w times too low.
"""

import numpy as np

from knncli.core.arrays import Floats, Ints
from knncli.core.frozen import frozen
from knncli.core.points import Points
from knncli.metrics.exact import ExactDistance
from knncli.metrics.lower_bound import MARGIN
from knncli.metrics.metric import Metric
from knncli.neighbours.brute_force import BruteForce


@frozen
class Balls:
    """Over the number columns alone, which can only shorten a distance."""

    centres: ExactDistance
    radii: Floats  # (cells,)

    @staticmethod
    def fit(exact: ExactDistance, centres: Floats, cell_of: Ints) -> "Balls | None":
        """None where they would add nothing. centres: (cells, width), numbers first. cell_of: (points,)."""
        numbers = exact.points.numbers
        if exact.metric.power != 1 or not numbers.shape[1]:
            return None
        to_centres = ExactDistance(
            Points.of(centres[:, : numbers.shape[1]]),
            Metric(exact.metric.name, number_weights=exact.metric.number_weights),
        )
        radii = np.zeros(len(centres))
        np.maximum.at(
            radii, cell_of, to_centres.distances(Points.of(numbers), np.arange(len(numbers)), cell_of)
        )
        return Balls(to_centres, radii * MARGIN)

    def lower_bounds(self, queries: Points) -> Floats:
        """By the triangle inequality: (cells, queries)."""
        return BruteForce(self.centres).distances(Points.of(queries.numbers)).T / MARGIN - self.radii[:, None]
