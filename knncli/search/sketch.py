"""Coordinates whose squared Euclidean distance never exceeds what `reach` makes of the true distance.

They let one matrix product bound any Minkowski distance over numbers, categories and bags.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from knncli.core.points import Points
from knncli.core.ragged import Array, spread_sample
from knncli.core.sparse import Sparse
from knncli.search.ruler import Ruler
from knncli.search.spheres import DENSE_LEVELS

BIN_COORDINATES = 6
SPARE_BYTES = 200 << 20
COMMON_TERM = 0.04  # a term in more rows than this is cheaper in BLAS than in a sparse product


@dataclass(frozen=True)
class Bins:
    """Bends each column into a chain of half circles, one per bin, in planes at right angles.

    A value that fills f of a bin of width w lies at (f, √(f(w-f))) / √w, which is √f from the arc's
    start and √(w-f) from its end. So for values in different bins, squared Euclidean distance is
    their Manhattan distance; in one bin it is less. A column with few values needs only the ends.
    """

    column: Array
    low: Array
    width: Array
    arcs: int  # the first this many bins have values inside them

    @staticmethod
    def fit(sample: Array, room: int) -> "Bins":
        """With at most `room` coordinates per column."""
        bins = []
        for column, values in enumerate(sample.T):
            edges = np.unique(values)
            if curved := len(edges) > room + 1:
                # Halfway between equal widths and equal counts.
                quantiles = np.quantile(values, np.linspace(0.003, 0.997, room // 2 + 1))
                even = np.linspace(quantiles[0], quantiles[-1], len(quantiles))
                edges = np.unique(
                    np.append((quantiles + even) / 2, edges[[0, -1]] if even[0] == even[-1] else [])
                )
            bins += [(not curved, column, low, high - low) for low, high in pairwise(edges)]
        straight, column, low, width = np.array(sorted(bins)).reshape(-1, 4).T
        return Bins(column.astype(np.intp), low, width, int((straight == 0).sum()))

    def __call__(self, numbers: Array) -> Array:
        fills = numbers.take(self.column, axis=1)
        fills -= self.low
        np.minimum(np.maximum(fills, 0, out=fills), self.width, out=fills)
        bulges = (self.width - fills)[:, : self.arcs]
        fills *= self.width**-0.5
        bulges *= fills[:, : self.arcs]
        bulges *= self.width[: self.arcs] ** -0.5
        return np.hstack([fills, np.sqrt(bulges, out=bulges)])


@dataclass(frozen=True)
class Projection:
    """Leading principal components, and the norm of what they leave out."""

    centre: Array
    axes: Array

    def __call__(self, coordinates: Array) -> Array:
        centred = coordinates - self.centre
        kept = np.empty((len(centred), self.axes.shape[1] + 1))
        np.matmul(centred, self.axes, out=kept[:, :-1])
        left_out = np.einsum("ij,ij->i", centred, centred) - np.einsum("ij,ij->i", kept[:, :-1], kept[:, :-1])
        kept[:, -1] = np.sqrt(np.maximum(left_out, 0))
        return kept


@dataclass(frozen=True)
class Sketch:
    bins: Bins | None  # set where the bound is on Manhattan distance
    stretch: float  # converts between that or Euclidean distance and the metric's own power
    levels: Array
    scales: Array  # of each category's one-hot vector, then of each bag
    dense_slots: tuple[Array, ...]  # for each of those, each term's dense column, or -1 to stay sparse
    projection: Projection | None = None

    @staticmethod
    def fit(ruler: Ruler) -> "Sketch":
        points, power = ruler.points, ruler.metric.power
        levels = points.codes.max(axis=0, initial=0) + 1
        sample = points.take(spread_sample(len(points), 4096))
        spare_columns = SPARE_BYTES // (4 * len(points))
        if power < 2:
            count = np.clip(2 + spare_columns // max(points.numbers.shape[1], 1), 2, BIN_COORDINATES)
            bins, stretch = Bins.fit(sample.numbers, int(count)), points.width ** (1 - 1 / power)
            # Two bags are at most √2 apart, so e²/√2 <= e.
            scales = np.sqrt(np.concatenate([ruler.mismatches / 2, ruler.bag_scales / np.sqrt(2)]))
        else:
            bins, stretch = None, points.width ** (1 - 2 / power)
            scales = np.concatenate([ruler.mismatches / np.sqrt(2), ruler.bag_scales])
        sketch = Sketch(bins, stretch, levels, scales, ())
        slots = []
        for terms in sketch._terms(sample):
            share = np.bincount(terms.columns, minlength=terms.width) / len(sample)
            dense = (share > COMMON_TERM) | (terms.width <= DENSE_LEVELS)
            dense[np.argsort(-share)[max(spare_columns // len(scales), 8) :]] = False
            slots.append(np.where(dense, np.cumsum(dense) - 1, -1))
        return replace(sketch, dense_slots=tuple(slots))

    @property
    def has_sparse_part(self) -> bool:
        return any((slots < 0).any() for slots in self.dense_slots)

    def _terms(self, points: Points) -> list[Sparse]:
        one_hots = map(Sparse.one_hot, points.codes.T, map(int, self.levels))
        return [part.times(scale) for part, scale in zip([*one_hots, *points.bags], self.scales, strict=True)]

    def dense(self, points: Points) -> Array:
        parts = [points.numbers if self.bins is None else self.bins(points.numbers)]
        for terms, slots in zip(self._terms(points), self.dense_slots, strict=True):
            common = terms.keeping(slots[terms.columns] >= 0)
            parts.append(
                replace(common, columns=slots[common.columns], width=slots.max(initial=-1) + 1).dense()
            )
        coordinates = np.hstack(parts) if len(parts) > 1 else parts[0]
        return coordinates if self.projection is None else self.projection(coordinates)

    def sparse(self, points: Points) -> Sparse | None:
        if not self.has_sparse_part:
            return None
        pairs = zip(self._terms(points), self.dense_slots, strict=True)
        return Sparse.side_by_side([terms.keeping(slots[terms.columns] < 0) for terms, slots in pairs])

    def reach(self, distances: Array, slack: Array | float = 0.0) -> Array:
        """The largest squared sketch distance of a row that truly lies within `distances`."""
        radii = np.sqrt(self.stretch) * (distances if self.bins is None else np.sqrt(distances))
        return (radii * (1 + 1e-4) + slack) ** 2

    def slack(self, coordinates: Array) -> Array | float:
        """Room for float64 rounding in coordinates that were computed rather than copied."""
        if self.projection is None and self.bins is None:
            return 0.0
        # An arc and the left-out norm are roots of differences, which keep only half of the digits.
        error = 1e-7 if self.projection is None else 4 * np.sqrt(len(self.projection.centre) * 2.0**-52)
        return error * np.sqrt(np.einsum("ij,ij->i", coordinates, coordinates))
