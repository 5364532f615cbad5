"""What the learner sees of a column, and how weights on those inputs apply to any value of it."""

from dataclasses import dataclass

import numpy as np

from knncli.core.ragged import Array
from knncli.core.sparse import Sparse
from knncli.encode.features import Feature, Values
from knncli.encode.scaling import Scale
from knncli.encode.space import LevelMap, bag
from knncli.encode.terms import rarity

FARTHEST = 1e12  # in standard deviations


@dataclass(frozen=True)
class NumberInputs:
    """The z-score, a ramp between each two knots, and last an indicator of gaps."""

    scale: Scale
    knots: Array  # as z-scores, from the least value to the greatest
    has_gaps: bool

    @staticmethod
    def fit(values: Array, ramps: int) -> "NumberInputs | None":
        if (scale := Scale.fit(values, "standard", centred=True)) is None:
            return None
        scores = _z_scores(scale, values)
        present = np.sort(scores[scores == scores])
        distinct, counts = np.unique(present, return_counts=True)
        if len(distinct) > ramps + 1:
            # A value that fills most rows, often 0, must not use up the knots.
            reached = np.cumsum(np.minimum(counts, len(present) / ramps))
            inner = np.searchsorted(reached, np.arange(1, ramps) * reached[-1] / ramps + 1e-9)
            distinct = np.unique(distinct[[0, *inner, -1]])
        if len(distinct) < 2:
            return None
        return NumberInputs(scale, distinct, len(present) < len(values))

    @property
    def ramps(self) -> int:
        return len(self.knots) - 1 if len(self.knots) > 2 else 0

    @property
    def width(self) -> int:
        return 1 + self.ramps + self.has_gaps

    def matrix(self, values: Array) -> Array:
        return self._of_scores(_z_scores(self.scale, values))

    def _of_scores(self, scores: Array) -> Array:
        gaps = np.isnan(scores)
        scores = np.where(gaps, 0, scores)
        lines = np.empty((self.width, len(scores)))
        lines[0] = scores
        if self.ramps:
            risen = (scores - self.knots[:-1, None]) / np.diff(self.knots)[:, None]
            np.clip(risen, 0, 1, out=lines[1 : 1 + self.ramps])
        if self.has_gaps:
            lines[-1] = gaps
        return lines.T

    def table(self, weights: Array) -> Array:
        """The outputs at each knot, then at a gap, measured from those at the mean."""
        outputs = self._of_scores(np.append(self.knots, [np.nan, 0])) @ weights
        return outputs[:-1] - outputs[-1]

    def look_up(self, table: Array, values: Array) -> Array:
        """Outputs by row, straight between knots and level beyond them."""
        scores = _z_scores(self.scale, values)
        place = np.interp(scores, self.knots, np.arange(len(self.knots)))
        place[np.isnan(scores)] = len(self.knots)
        knot = place.astype(np.intp)
        outputs = np.diff(table, axis=0, append=0).take(knot, axis=0)
        outputs *= (place - knot)[:, None]
        outputs += table.take(knot, axis=0)
        return outputs

    def beyond(self, values: Array) -> Array:
        """How far each value lies outside the training range, as a part of that range."""
        scores, low, high = _z_scores(self.scale, values), self.knots[0], self.knots[-1]
        return (np.fmax(scores - high, 0) + np.fmin(scores - low, 0)) / (high - low)


def _z_scores(scale: Scale, values: Array) -> Array:
    limit = FARTHEST / scale.factor
    return np.clip(scale.origin.remove(values) - scale.centre, -limit, limit) * scale.factor


@dataclass(frozen=True)
class TermInputs:
    """An input for each of the commonest levels, tags or words. The others add nothing."""

    slot_of: Array  # by level or term; `width` for one with no input
    width: int
    level_map: LevelMap | None
    rarities: Array | None

    @staticmethod
    def fit(feature: Feature, values: Values, most: int) -> "TermInputs | None":
        level_map = rarities = None
        if isinstance(values, Sparse):
            rarities = rarity(values)
            holders = np.bincount(bag(values, rarities).columns, minlength=len(rarities))
        elif (level_map := LevelMap.fit(feature, values, keep_gaps=False)) is None:
            return None
        else:
            holders = np.bincount(level_map.code_of[values])
        common = np.argsort(-holders, kind="stable")[: min(most, np.count_nonzero(holders))]
        slot_of = np.full(len(holders) + 1, len(common))
        slot_of[common] = np.arange(len(common))
        return TermInputs(slot_of, len(common), level_map, rarities)

    def vectors(self, values: Values) -> Sparse:
        """Rows as the search compares them: one-hot, or TF-IDF."""
        if isinstance(values, Sparse):
            assert self.rarities is not None
            return bag(values, self.rarities)
        assert self.level_map is not None
        return Sparse.one_hot(self.level_map.code_of[values], len(self.slot_of) - 1)

    def matrix(self, values: Values) -> Array:
        vectors = self.vectors(values)
        matrix = np.zeros((len(vectors), self.width + 1), np.float32)
        matrix[vectors.rows, self.slot_of[vectors.columns]] = vectors.values
        return matrix[:, :-1]

    def sketch(self, values: Values, width: int, random: np.random.Generator) -> Array:
        """A few random projections, which keep the distances between rows roughly as they are."""
        vectors = self.vectors(values)
        terms, term = np.unique(vectors.columns, return_inverse=True)
        signs = random.choice(np.array([-1, 1], np.int8), (width, len(terms)))
        return np.column_stack([vectors.row_sums(vectors.values * sign[term]) for sign in signs]) / width**0.5

    def table(self, weights: Array) -> Array:
        return np.vstack([weights, np.zeros(weights.shape[1])])

    def look_up(self, table: Array, values: Values) -> Array:
        if self.level_map is not None and not isinstance(values, Sparse):
            return table.take(self.slot_of[self.level_map.code_of[values]], axis=0)
        vectors = self.vectors(values)
        vectors = vectors.keeping(self.slot_of[vectors.columns] < self.width)
        slots = self.slot_of[vectors.columns]
        return np.column_stack([vectors.row_sums(vectors.values * output[slots]) for output in table.T])


Inputs = NumberInputs | TermInputs
