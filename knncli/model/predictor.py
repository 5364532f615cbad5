"""Answer queries with one setting: the vote, and as much of its working as is asked for."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from knncli.core.arrays import Floats, Ints
from knncli.core.frozen import frozen
from knncli.encode.features import Values
from knncli.model.calibration import Calibration
from knncli.model.predictions import Predictions, Request
from knncli.vote.neighbourhoods import Neighbourhoods, kneighbours
from knncli.vote.reference import ReferenceSet
from knncli.vote.settings import Setting
from knncli.vote.weights import rows_needed

SPREAD_NEIGHBOURS = (10, 30)  # fewer say too little about the spread, and more say too little about the query


def spread_neighbours(setting: Setting) -> int:
    return min(max(setting.k, SPREAD_NEIGHBOURS[0]), SPREAD_NEIGHBOURS[1])


def rows_searched(setting: Setting, with_spread: bool) -> int:
    return max(rows_needed(setting.k, setting.weights), spread_neighbours(setting) * with_spread)


@frozen
class Predictor:
    reference: ReferenceSet
    setting: Setting
    calibration: Calibration | None = None  # without it, probabilities are the raw shares of the vote

    def predict(self, values: Sequence[Values], request: Request) -> Iterator[tuple[Ints, Predictions]]:
        """Blocks of predictions with their positions, in no particular order."""
        k = rows_searched(self.setting, request.spread)
        return kneighbours(
            self.reference, values, None, k, lambda _, found: self._predict_block(found, request)
        )

    def _predict_block(self, found: Neighbourhoods, request: Request) -> Predictions:
        votes, classes = (
            found.vote(np.array([self.setting.k]), self.setting.weights),
            self.reference.class_count,
        )
        prediction = votes.prediction[0]
        if votes.shares is None or votes.tied is None:
            spread = (
                found.disagreement(spread_neighbours(self.setting), prediction) if request.spread else None
            )
            answers = Predictions(prediction, found.nearest, spread=spread)
        else:
            shares = (
                votes.shares if self.calibration is None else self.calibration.apply(votes.shares, classes)
            )
            proba = shares.by_class(classes) if request.proba else None
            answers = Predictions(prediction, found.nearest, shares.of(prediction)[0], votes.tied[0], proba)
        return self._with_neighbours(answers, found) if request.neighbours else answers

    def _with_neighbours(self, answers: Predictions, found: Neighbourhoods) -> Predictions:
        reference, neighbours, k = self.reference, found.neighbours, self.setting.k
        listing = neighbours.listing(k, reference.index.groups)
        row_weights = found.row_weights(k, self.setting.weights) * neighbours.share(k)
        totals = np.bincount(neighbours.query, row_weights * neighbours.count)
        weight = row_weights[listing.entry] / totals[:, None]
        adjusted = None
        if found.trend is not None and reference.class_count:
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
