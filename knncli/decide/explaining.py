"""Which columns make rows near or far."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from knncli.core.ragged import Array, spread_sample
from knncli.encode.dataset import Dataset
from knncli.encode.features import Values
from knncli.encode.space import Space
from knncli.search.ruler import Ruler

NAMED = 3
TYPICAL_PAIRS = 2000


def contributions(space: Space, asked: Sequence[Values], found: Sequence[Values]) -> Array:
    """For each pair of a query and a row, what each feature adds to their distance."""
    queries, rows = space.encode(asked)[0], space.encode(found)[0]
    pairs = np.arange(len(rows))
    return space.contributions(asked, found, Ruler(rows, space.metric).differences(queries, pairs, pairs))


def as_shares(parts: Array) -> Array:
    totals = parts.sum(axis=-1, keepdims=True)
    return np.divide(parts, totals, out=np.zeros(parts.shape), where=totals > 0)


@dataclass(frozen=True)
class Yardstick:
    """What each feature adds to the distance between two training rows picked at random."""

    typical: Array

    @staticmethod
    def fit(data: Dataset, space: Space) -> "Yardstick":
        rows = data.rows[spread_sample(len(data.rows), TYPICAL_PAIRS)]
        left, right = np.random.RandomState(0).choice(rows, (2, TYPICAL_PAIRS))
        return Yardstick(contributions(space, data.values_of(left), data.values_of(right)).mean(axis=0))

    @property
    def importance(self) -> Array:
        return as_shares(self.typical)

    def near_on(self, parts: Array) -> Array:
        """The features that count most among those on which a pair is unusually close; -1 pads."""
        return _top(np.where(parts < 0.25 * self.typical, self.typical - parts, 0), 0.02 * self.typical.sum())

    def far_on(self, parts: Array) -> Array:
        """The features that make up most of a pair's distance, unless the pair is near on them."""
        near = self.near_on(parts)
        shares = np.concatenate([as_shares(parts), np.zeros((*parts.shape[:-1], 1))], axis=-1)
        np.put_along_axis(shares, near, 0, axis=-1)
        return _top(shares, min(0.15, 1 / parts.shape[-1]) * 0.999)


def _top(amounts: Array, least: float) -> Array:
    order = np.argsort(-amounts, axis=-1, kind="stable")[..., :NAMED]
    return np.where(np.take_along_axis(amounts, order, -1) > least, order, -1)
