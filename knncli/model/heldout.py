"""One setting's predictions of held-out training rows: the source of every figure about a model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from knncli.core.arrays import Bools, Floats, Ints
from knncli.core.frozen import frozen
from knncli.encode.dataset import Dataset
from knncli.model.predictor import rows_searched, spread_neighbours
from knncli.tuning.trials import guesses, validate
from knncli.tuning.validation import Fold
from knncli.vote.neighbourhoods import Neighbourhoods
from knncli.vote.settings import Setting
from knncli.vote.votes import Votes


@frozen
class HeldOut:
    rows: Ints  # (rows,), of the table
    votes: Votes  # at one k, uncalibrated
    guessed: Votes  # without looking at any column
    nearest: Floats  # (rows,): the distance to the nearest row
    spread: Floats  # (rows,): how much the neighbours disagree; 0 for classes

    @staticmethod
    def of(data: Dataset, folds: Sequence[Fold], setting: Setting) -> "HeldOut":
        """In the order of `data.rows`, which is their content order."""

        def predict(fold: Fold, rows: Ints, found: Neighbourhoods) -> HeldOut:
            votes = found.vote(np.array([setting.k]), setting.weights)
            spread: Floats = np.zeros(len(rows))
            if not data.class_count:
                spread = found.disagreement(spread_neighbours(setting), votes.prediction[0])
            # Left out, a row would make its own class look rare to the baseline.
            leave_one_out = fold.leave_one_out and not data.class_count
            guessed = guesses(data, fold.reference.rows, rows, leave_one_out)
            return HeldOut(rows, votes, guessed, found.nearest, spread)

        k = rows_searched(setting, with_spread=not data.class_count)
        parts = [part for fold in folds for part in validate(data, [fold], k, partial(predict, fold))]
        return HeldOut.joined(parts, data)

    @staticmethod
    def joined(parts: Sequence["HeldOut"], data: Dataset) -> "HeldOut":
        whole = HeldOut(
            np.concatenate([part.rows for part in parts]),
            Votes.joined([part.votes for part in parts]),
            Votes.joined([part.guessed for part in parts]),
            np.concatenate([part.nearest for part in parts]),
            np.concatenate([part.spread for part in parts]),
        )
        place = np.empty(len(data.y), np.intp)
        place[data.rows] = np.arange(len(data.rows))
        return whole.take(np.argsort(place[whole.rows], kind="stable"))

    def in_units_of(self, other: "HeldOut", parts: Sequence[Ints]) -> "HeldOut":
        """Each part's spreads and distances, stretched to the mean that `other` has for the same rows."""
        spread, nearest = self.spread.copy(), self.nearest.copy()
        for rows in parts:
            own = np.isin(self.rows, rows)
            for values, wanted in ((spread, other.spread), (nearest, other.nearest)):
                if values[own].any() and wanted[own].any():
                    values[own] *= wanted[own].mean() / values[own].mean()
        return replace(self, spread=spread, nearest=nearest)

    def take(self, at: Ints | Bools) -> "HeldOut":
        return HeldOut(
            self.rows[at], self.votes.take(at), self.guessed.take(at), self.nearest[at], self.spread[at]
        )
