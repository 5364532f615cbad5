"""Answer queries with one setting: the vote, and as much of its working as is asked for."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from knncli.core.arrays import Floats, Ints
from knncli.core.frozen import frozen
from knncli.encode.features import Values
from knncli.model.predictions import Predictions, Request
from knncli.vote.neighbourhoods import Neighbourhoods, kneighbours
from knncli.vote.reference import ReferenceSet
from knncli.vote.settings import Setting
from knncli.vote.weights import rows_needed

if TYPE_CHECKING:
    from knncli.model.calibration import Calibration

# Neighbours whose disagreement is measured. Fewer say too little about the spread, and more about the query.
FEWEST_FOR_SPREAD, MOST_FOR_SPREAD = 10, 30


def spread_neighbours(setting: Setting) -> int:
    return min(max(setting.k, FEWEST_FOR_SPREAD), MOST_FOR_SPREAD)


def rows_searched(setting: Setting, with_spread: bool) -> int:
    for_vote = rows_needed(setting.k, setting.weights)
    return max(for_vote, spread_neighbours(setting)) if with_spread else for_vote


@frozen
class Predictor:
    reference: ReferenceSet
    setting: Setting
    calibration: "Calibration | None" = None  # without it, probabilities are the raw shares of the vote

    def predict(self, values: Sequence[Values], request: Request) -> Iterator[tuple[Ints, Predictions]]:
        """Blocks of predictions with their positions, in no particular order."""
        k = rows_searched(self.setting, request.spread)
        return kneighbours(
            self.reference, values, None, k, lambda _, found: self._predict_block(found, request)
        )

    def _predict_block(self, found: Neighbourhoods, request: Request) -> Predictions:
        votes = found.vote(np.array([self.setting.k]), self.setting.weights)
        prediction = votes.prediction[0]
        if votes.shares is None or votes.tied is None:
            spread = None
            if request.spread:
                spread = found.disagreement(spread_neighbours(self.setting), prediction)
            answers = Predictions(prediction, found.nearest, spread=spread)
        else:
            shares, classes = votes.shares, self.reference.class_count
            if self.calibration is not None:
                shares = self.calibration.apply(shares, classes)
            answers = Predictions(
                prediction,
                found.nearest,
                confidence=shares.of(prediction)[0],
                tied=votes.tied[0],
                proba=shares.by_class(classes) if request.proba else None,
            )
        return self._with_neighbours(answers, found) if request.neighbours else answers

    def _with_neighbours(self, answers: Predictions, found: Neighbourhoods) -> Predictions:
        reference, neighbours, k = self.reference, found.neighbours, self.setting.k
        listing = neighbours.listing(k, reference.index.groups)
        row_weights = found.row_weights(k, self.setting.weights) * neighbours.share(k)
        totals = np.bincount(neighbours.query, row_weights * neighbours.count)
        weight = row_weights[listing.entry] / totals[:, None]
        adjusted = None
        if found.trend is not None and reference.class_count:
            # An entry has the mean of its rows' weights, and each row is listed with its own.
            weight *= reference.detrended[listing.row] / found.detrended[listing.entry]
        elif found.trend is not None:
            mean = np.bincount(neighbours.query, row_weights * neighbours.count * found.detrended) / totals
            # Where the prediction was kept from going below zero, the adjustment is held back as much.
            held_back: Floats = answers.prediction - found.adjusted(mean)
            adjusted = found.adjusted(reference.detrended[listing.row], neighbours.query[listing.entry])
            adjusted += held_back[:, None]
        return replace(
            answers,
            row=reference.rows[listing.row],
            distance=listing.distance,
            weight=weight,
            adjusted=adjusted,
            more_tied=neighbours.ties_beyond(k),
        )
