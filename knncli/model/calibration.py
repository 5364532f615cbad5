"""Temperature scaling, which turns shares of a vote into probabilities and keeps their order."""

from dataclasses import replace
from itertools import product

import numpy as np

from knncli.core.arrays import Floats, Ints
from knncli.core.frozen import frozen
from knncli.vote.votes import NO_CLASS, ClassShares

POWERS = 2.0 ** (np.arange(-40, 21) / 10)  # from 1/16 to 4, in steps of 7%
SMOOTHINGS = (1e-4, 1e-3, 0.01, 0.03, 0.1, 0.3)
POWER_PRIOR = 1.0  # the standard deviation of the power's logarithm; a few rows must not make it extreme
COARSE_STEP, FINE_RANGE = 4, 0.45  # every so many powers are tried, then those within this log2 of the best
CHANCE_GAIN = 1.5  # the log-likelihood that the best of many settings gains on pure noise
FITTED_CELLS = 30_000  # rows × class slots; two numbers need no more


@frozen
class Calibration:
    """A probability is proportional to (share + smoothing) ** power, and then mixed with an even chance."""

    power: float
    smoothing: float
    doubt: float  # the weight of that even chance: n checked rows cannot show an error rate under 1/n

    @staticmethod
    def fit(found: ClassShares, truth: Ints, class_count: int, rows: int) -> "Calibration":
        """By the log loss of held-out votes at one k. truth: (votes,), which cover `rows` distinct rows."""
        count = max(1, FITTED_CELLS // found.classes.shape[1])
        found, truth = ClassShares(found.shares[:, :count], found.classes[:count]), truth[:count]
        right, evidence = found.of(truth)[0], min(rows, len(truth))

        def loss(candidate: Calibration) -> float:
            totals = candidate._totals(found, class_count)[0]
            probabilities = candidate._probabilities(right, totals, class_count)
            prior = (np.log(candidate.power) / POWER_PRIOR) ** 2 / 2
            return round(float(prior - evidence * np.log(probabilities).mean()), 6)

        def best(powers: Floats, smoothings: tuple[float, ...]) -> Calibration:
            pairs = product(powers.tolist(), smoothings)
            candidates = [Calibration(power, smoothing, doubt=1 / (rows + 2)) for power, smoothing in pairs]
            return min(candidates, key=loss)

        coarse = best(POWERS[::COARSE_STEP], SMOOTHINGS)
        fine = best(POWERS[np.abs(np.log2(POWERS / coarse.power)) < FINE_RANGE], (coarse.smoothing,))
        # James-Stein shrinkage: a small gain over an even chance is partly the luck of the choice.
        gain = max(evidence * np.log(class_count) - loss(fine), CHANCE_GAIN)
        return replace(fine, power=max(float(fine.power * (1 - CHANCE_GAIN / gain)), float(POWERS[0])))

    def apply(self, found: ClassShares, class_count: int) -> ClassShares:
        totals = self._totals(found, class_count)
        listed = self._probabilities(found.shares, totals[:, :, None], class_count)
        listed *= found.classes != NO_CLASS
        others = self._probabilities(np.zeros(1), totals, class_count)
        return ClassShares(listed, found.classes, others)

    def _totals(self, found: ClassShares, class_count: int) -> Floats:
        """(ks, queries). A class with no slot has a share of 0, as a padding slot does."""
        unlisted = self.smoothing**self.power
        above = (found.shares + self.smoothing) ** self.power - unlisted
        # Summed in order, so that the padding that other queries bring changes no digit.
        return np.add.accumulate(above * (found.shares > 0), axis=2)[:, :, -1] + class_count * unlisted

    def _probabilities(self, shares: Floats, totals: Floats, class_count: int) -> Floats:
        return (1 - self.doubt) * (shares + self.smoothing) ** self.power / totals + self.doubt / class_count
