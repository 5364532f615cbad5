"""Normalised conformal prediction: intervals as wide as held-out errors were, where the query is."""

import math

import numpy as np

from knncli.core.arrays import Floats
from knncli.core.frozen import frozen
from knncli.encode.dataset import Dataset
from knncli.model.heldout import HeldOut

SPREAD_FLOOR = 0.3  # this part of the usual disagreement is added, in case neighbours agree by luck
LEAST_SPREAD = 0.1  # of the mean error; neighbours that agree more closely have been fitted to do so
FAR_QUANTILE = 0.95  # of the checked rows' distances to their nearest; an interval widens from there on
ASYMMETRIC_FROM = 10  # errors in each tail; with fewer, both ends go by the sizes of all the errors
MOST_EXACT = 0.25  # should no new row be a repeat after all, a 90% interval still holds 87%
CAUTION = 0.5  # standard errors added to the level, since few checked rows may have been lucky


def rows_needed(level: float) -> int:
    """The fewest checked rows whose errors can show an interval of that level."""
    return max(2, math.ceil(level / (1 - level) - 1e-9))


@frozen
class Conformal:
    errors: Floats  # (checked rows,), rising: truth less prediction, over `difficulty`
    least_spread: float  # added to every query's spread
    far: float  # the distance to the nearest row beyond which an interval widens
    limits: tuple[float, float]  # that an interval may reach: a target keeps its sign
    exact_share: float = 0.0  # of new rows, that repeat a training row and so are always inside

    @staticmethod
    def fit(held_out: HeldOut, data: Dataset, exact_share: float) -> "Conformal":
        errors, y = data.y[held_out.rows] - held_out.votes.prediction[0], data.y[data.rows]
        limits = (
            float(y.min() / 2 if y.min() >= 0 else -np.inf),
            float(y.max() / 2 if y.max() < 0 else np.inf),
        )
        usual = max(math.fsum(held_out.spread), LEAST_SPREAD * math.fsum(np.abs(errors))) / len(errors)
        least_spread = SPREAD_FLOOR * usual or 1.0
        distances = held_out.nearest[held_out.nearest > 0]
        far = float(np.quantile(distances, FAR_QUANTILE)) if len(distances) else 1.0
        unscaled = Conformal(errors, least_spread, far, limits)
        scaled = np.sort(errors / unscaled.difficulty(held_out.spread, held_out.nearest))
        return Conformal(scaled, least_spread, far, limits, min(exact_share, MOST_EXACT))

    def supports(self, level: float) -> bool:
        return len(self.errors) >= rows_needed(level)

    def difficulty(self, spread: Floats, nearest: Floats) -> Floats:
        """How much the neighbours disagree, times how unusually far they are. Both: (queries,)."""
        return (spread + self.least_spread) * np.maximum(nearest / self.far, 1)

    def bounds(
        self, level: float, prediction: Floats, spread: Floats, nearest: Floats
    ) -> tuple[Floats, Floats]:
        """All (queries,). Past what the checked rows can show, the widest of their errors is used."""
        count = len(self.errors)
        # The rows that are answered exactly cover a part of the level, and the others need only the rest.
        level = max(level - self.exact_share, level / 2) / (1 - self.exact_share)
        standard_error = math.sqrt(level * (1 - level) / count)
        outside = max(1 - level - CAUTION * standard_error, 0) * (count + 1)  # errors that may lie outside
        if outside / 2 >= ASYMMETRIC_FROM:
            tail = round(outside / 2)
            below, above = min(self.errors[tail - 1], 0), max(self.errors[-tail], 0)
        else:
            above = np.sort(np.abs(self.errors))[-max(round(outside), 1)]
            below = -above
        difficulty = self.difficulty(spread, nearest)
        # Half the prediction has its sign, and keeps it inside where it has passed a limit itself.
        lowest = np.minimum(self.limits[0], np.minimum(prediction, prediction / 2))
        highest = np.maximum(self.limits[1], np.maximum(prediction, prediction / 2))
        lower = np.maximum(prediction + below * difficulty, lowest)
        upper = np.minimum(prediction + above * difficulty, highest)
        return lower, upper
