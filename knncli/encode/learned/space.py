"""Place rows in a learned space. Only look-ups are used, so a row's point never depends on its batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from knncli.core.points import Metric, Points
from knncli.core.ragged import Array, starts_of
from knncli.core.threads import for_slices
from knncli.encode.features import Values, take
from knncli.encode.learned.inputs import Inputs, NumberInputs, TermInputs
from knncli.encode.space import Adjustment, powered

BLOCK_ROWS = 8192


@dataclass(frozen=True)
class Part:
    """What one feature adds to a point."""

    at: int  # its place in the dataset
    inputs: Inputs
    table: Array  # its outputs: its own axes, the shared axes, then the trend
    own_axes: int

    def outputs(self, values: Values) -> Array:
        outputs = self.inputs.look_up(self.table, cast(Array, values))
        if self.own_axes and isinstance(self.inputs, NumberInputs):
            # A value far outside the training range must stay far from every row.
            outputs[:, 0] += self.inputs.beyond(cast(Array, values)) * (self.table[-2, 0] - self.table[0, 0])
        return outputs


@dataclass(frozen=True)
class LearnedSpace:
    metric: Metric
    adjustment: Adjustment
    parts: list[Part]
    coded: dict[int, TermInputs]  # categories that also count when they merely differ
    bagged: dict[int, TermInputs]
    shared_axes: int
    trend_limit: float | None  # None where there is no trend

    def encode(self, values: Sequence[Values], rows: Array | None = None) -> tuple[Points, Array | None]:
        count = len(values[0] if rows is None else rows)
        starts = self._own_starts()
        numbers, trend = np.empty((count, starts[-1] + self.shared_axes)), np.empty(count)

        def fill(block: slice) -> None:
            shared = np.zeros((block.stop - block.start, self.shared_axes + 1))
            for part, start in zip(self.parts, starts, strict=False):
                outputs = part.outputs(take(values[part.at], block if rows is None else rows[block]))
                numbers[block, start : start + part.own_axes] = outputs[:, : part.own_axes]
                shared += outputs[:, part.own_axes :]
            numbers[block, starts[-1] :], trend[block] = shared[:, :-1], shared[:, -1]

        for_slices(fill, count, BLOCK_ROWS)
        codes = np.empty((count, len(self.coded)), np.int32)
        for column, (at, inputs) in zip(codes.T, self.coded.items(), strict=True):
            assert inputs.level_map is not None
            column[:] = inputs.level_map.code_of[cast(Array, take(values[at], rows))]
        bags = tuple(inputs.vectors(take(values[at], rows)) for at, inputs in self.bagged.items())
        limit = self.trend_limit
        return Points(numbers, codes, bags), None if limit is None else np.clip(trend, -limit, limit)

    def contributions(self, left: Sequence[Values], right: Sequence[Values], differences: Array) -> Array:
        """A shared axis is split among the features that push the two rows apart along it."""
        sizes, starts = powered(differences, self.metric), self._own_starts()
        shared = slice(starts[-1], starts[-1] + self.shared_axes)
        found, pushes = np.zeros((2, len(differences), len(left)))
        found[:, [*self.coded, *self.bagged]] = sizes[:, shared.stop :]

        def moves(part: Part) -> Array:
            return (part.outputs(left[part.at]) - part.outputs(right[part.at]))[:, part.own_axes : -1]

        gap = sum(map(moves, self.parts))
        for part, start in zip(self.parts, starts, strict=False):
            found[:, part.at] += sizes[:, start : start + part.own_axes].sum(axis=1)
            pushes[:, part.at] = np.maximum(np.einsum("ij,ij->i", moves(part), gap), 0)
        totals = pushes.sum(axis=1, keepdims=True)
        return found + pushes / np.where(totals > 0, totals, 1) * sizes[:, shared].sum(axis=1, keepdims=True)

    def _own_starts(self) -> Array:
        return starts_of(np.array([part.own_axes for part in self.parts]))
