"""Which columns make rows near or far, and which of a query's values move its answer."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from knncli.core import csr
from knncli.core.arrays import Floats, Ints
from knncli.core.frozen import frozen
from knncli.core.threads import for_slices
from knncli.encode.dataset import Dataset
from knncli.encode.encoder import Encoder
from knncli.encode.features import Values
from knncli.metrics.exact import ExactDistance
from knncli.model.predictions import Predictions, Request
from knncli.model.predictor import Predictor

NAMED = 3  # columns in each list of reasons
NOTABLE = 0.3  # of the largest share
CLOSE = 0.25  # of a column's usual part of a distance
SLIGHT = 0.03  # of the largest typical part
USUAL_QUANTILE = 0.6  # a little above the median: 0 for a column on which most rows agree anyway
SAMPLED_ROWS = 2000
NEARLY = 0.999  # so that a share which is just the typical one passes despite rounding
PAIRS_AT_ONCE = 16_384
PUSHING_FEATURES, LEAST_IMPORTANCE = 8, 0.01  # each costs another search for every query


def contributions(encoder: Encoder, asked: Sequence[Values], known: Sequence[Values], rows: Ints) -> Floats:
    """What each feature adds to each distance. rows: (queries, k) of `known`, to (queries, k, features)."""
    queries, k = encoder.encode(asked)[0], rows.shape[1]
    parts = np.empty((*rows.shape, len(known)))

    def fill(block: slice) -> None:
        query, row = np.repeat(np.arange(block.start, block.stop), k), rows[block].ravel()
        left, right = [values[query] for values in asked], [values[row] for values in known]
        exact = ExactDistance(encoder.encode(right)[0], encoder.metric)
        differences = exact.differences(queries, query, np.arange(len(row)))
        parts[block] = encoder.contributions(left, right, differences).reshape(-1, k, len(known))

    for_slices(fill, len(rows), max(1, PAIRS_AT_ONCE // k))
    return parts


def as_shares(parts: Floats) -> Floats:
    """Along the last axis."""
    totals = parts.sum(axis=-1, keepdims=True)
    return np.divide(parts, totals, out=np.zeros(parts.shape), where=totals > 0)


@frozen
class DistanceBaseline:
    """What each feature adds to the distance between two training rows picked at random."""

    typical: Floats  # (features,): the mean
    usual: Floats  # (features,): the quantile USUAL_QUANTILE

    @staticmethod
    def fit(data: Dataset, encoder: Encoder) -> "DistanceBaseline":
        """`data.rows` is in content order."""
        left, right = np.random.RandomState(0).choice(data.rows[:SAMPLED_ROWS], (2, SAMPLED_ROWS))
        parts = contributions(encoder, data.values_of(left), data.values, right[:, None])[:, 0]
        return DistanceBaseline(parts.mean(axis=0), np.quantile(parts, USUAL_QUANTILE, axis=0))

    def _stand_out(self, parts: Floats) -> Floats:
        """Each feature's share of a pair's distance, where that is large and at least typical."""
        shares, typical = as_shares(parts), as_shares(self.typical) * NEARLY
        return shares * (shares >= np.maximum(typical, NOTABLE * shares.max(axis=-1, keepdims=True)))

    def far_on(self, parts: Floats) -> Ints:
        """The features that make up most of a pair's distance. parts: (..., features), to (..., NAMED)."""
        return largest(self._stand_out(parts), 0)

    def near_on(self, parts: Floats) -> Ints:
        """Of the others, those that count most among the ones on which the pair is unusually close."""
        close = (parts < CLOSE * self.usual) & (self._stand_out(parts) == 0)
        return largest(close * (np.minimum(self.usual, self.typical) - parts), SLIGHT * self.typical.max())


def largest(amounts: Floats, least: float | Floats) -> Ints:
    """Along the last axis, the places of the largest few above `least`; -1 pads."""
    order = np.argsort(-amounts, axis=-1, kind="stable")[..., :NAMED]
    return np.where(np.take_along_axis(amounts, order, -1) > least, order, -1)


def typical_rows(data: Dataset) -> Ints:
    """For each feature, a row with its median or its commonest value; for text, any row: (features,)."""
    rows, found = data.rows[:SAMPLED_ROWS], []
    for feature, column in zip(data.features, data.values, strict=True):
        if csr.is_sparse(column) or column.ndim > 1:
            found.append(0)
        elif feature.categories is not None:
            found.append(int(np.argmax(column[rows] == np.bincount(column[rows]).argmax())))
        else:  # NaN sorts last
            present = np.count_nonzero(~np.isnan(column[rows]))
            found.append(int(np.argsort(column[rows], kind="stable")[present // 2]))
    return rows[found]


@frozen
class Explainer:
    values: Sequence[Values]  # of the training table
    baseline: DistanceBaseline
    importance: Floats  # (features,)
    typical_rows: Ints  # (features,)

    def explain(self, predictor: Predictor, asked: Sequence[Values], answers: Predictions) -> Predictions:
        assert answers.row is not None
        parts = contributions(predictor.reference.encoder, asked, self.values, answers.row)
        return replace(answers, contributions=parts, pushes=self._pushes(predictor, asked, answers))

    def _pushes(self, predictor: Predictor, asked: Sequence[Values], answers: Predictions) -> Floats:
        """The number, or the predicted class's probability, less what it would be with a typical value.

        Returns (queries, features), with 0 for all but the most important features.
        """
        count, is_class = len(answers.prediction), answers.confidence is not None
        pushes = np.zeros((count, len(asked)))
        leading = np.argsort(-self.importance, kind="stable")[:PUSHING_FEATURES]
        for at in leading[self.importance[leading] >= LEAST_IMPORTANCE]:
            changed = list(asked)
            changed[at] = self.values[at][np.full(count, self.typical_rows[at])]
            for positions, other in predictor.predict(changed, Request(proba=is_class)):
                if other.proba is None or answers.confidence is None:
                    pushes[positions, at] = answers.prediction[positions] - other.prediction
                else:
                    same_class = other.proba[np.arange(len(positions)), answers.prediction[positions]]
                    pushes[positions, at] = answers.confidence[positions] - same_class
        return pushes
