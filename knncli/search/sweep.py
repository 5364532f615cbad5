"""For what no matrix product bounds well: Chebyshev distance, high powers, and Gower with gaps.

Columns are swept one by one as 16-bit integers. Rounding moves each difference by at most a step.
"""

from dataclasses import dataclass

import numpy as np

from knncli.core.points import GAP, UNSEEN, Points
from knncli.core.ragged import Array, spread_sample
from knncli.core.threads import in_parallel, slices
from knncli.search.neighbours import Pairs
from knncli.search.ruler import Ruler
from knncli.search.shortlist import Shortlist

SWEEP_ROWS = 4096
STEPS = 30_000  # in the largest difference, or for Gower in the largest sum


@dataclass(frozen=True)
class Coarse:
    """Points by column. `present` has all bits set, or none at a gap."""

    numbers: Array
    codes: Array
    present: Array
    gapped: Array


@dataclass(frozen=True)
class ColumnSweep:
    ruler: Ruler
    lows: Array
    spans: Array
    per_unit: float
    parts: list[tuple[int, Coarse]]
    block_size = 32

    @staticmethod
    def build(ruler: Ruler, k: int) -> "ColumnSweep":
        points, gower = ruler.points, ruler.metric.name == "gower"
        ordered = np.sort(np.nan_to_num(points.numbers[spread_sample(len(points), 1024)]), axis=0)
        lows, highs = ordered[[len(ordered) // 200, -1 - len(ordered) // 200]]
        lows, spans = lows - (highs - lows) / 4, 1.5 * (highs - lows)
        sizes = np.concatenate([spans, ruler.mismatches, [1e-200]])
        sweep = ColumnSweep(ruler, lows, spans, STEPS / (sizes.sum() if gower else sizes.max()), [])
        cuts = slices(len(points), max(SWEEP_ROWS, 4 * k))
        sweep.parts.extend(in_parallel(lambda part: (part.start, sweep._coarse(points.take(part))), cuts))
        return sweep

    def _coarse(self, points: Points) -> Coarse:
        gaps = _gaps(points).T
        steps = np.clip(np.nan_to_num(points.numbers - self.lows), 0, self.spans) * self.per_unit
        present = np.negative(~gaps, dtype=np.int16, order="C")
        return Coarse(steps.T.astype(np.int16, order="C"), points.codes.T.copy(), present, gaps.any(axis=1))

    def order(self, queries: Points) -> Array | None:
        return None

    def pairs(self, queries: Points, k: int) -> Pairs:
        gower, asked = self.ruler.metric.name == "gower", self._coarse(queries)
        shortlist = Shortlist(self.ruler, queries, k, lambda limits: limits * self.per_unit * (1 + 1e-4))
        for number, (start, known) in enumerate(self.parts):
            floors = self._steps(asked, known, np.add if gower else np.maximum)
            floors -= 1 + gower * len(asked.numbers)
            if gower:
                floors = self._over_shared_columns(floors, asked, known)
            if number == 0:
                shortlist.seed(np.argpartition(floors[:, : max(1024, k)].astype(np.float32), k - 1)[:, :k])
            elif number & (number - 1) == 0:
                shortlist.tighten()
            ceilings = np.minimum(shortlist.ceiling + 1, 1e30 if gower else STEPS).astype(floors.dtype)
            hits = np.flatnonzero(floors <= ceilings[:, None])
            query, row = np.divmod(hits, floors.shape[1])
            shortlist.offer(query, row + start, floors.take(hits).astype(float))
        return shortlist.finish()

    def _steps(self, asked: Coarse, known: Coarse, gather: np.ufunc) -> Array:
        total, step = np.zeros((2, asked.numbers.shape[1], known.numbers.shape[1]), np.int16)
        numbers = len(known.numbers)
        for column in range(len(known.present)):
            if column < numbers:
                np.abs(np.subtract(asked.numbers[column, :, None], known.numbers[column], out=step), out=step)
            else:
                at, codes = column - numbers, asked.codes[column - numbers, :, None]
                size = np.where(
                    codes == UNSEEN, self.ruler.metric.code_weights[at], self.ruler.mismatches[at]
                )
                np.multiply(codes != known.codes[at], (size * self.per_unit).astype(np.int16), out=step)
            if known.gapped[column]:
                step &= known.present[column]
            if asked.gapped[column]:
                step[asked.present[column] == 0] = 0
            gather(total, step, out=total)
        return total

    def _over_shared_columns(self, sums: Array, asked: Coarse, known: Coarse) -> Array:
        weights = self.ruler.gower_weights / self.ruler.gower_weights.sum()
        columns = len(known.present)
        shared = (asked.present.T * weights[:columns]).astype(np.float32) @ known.present.astype(np.float32)
        shared += np.float32(weights[columns:].sum() + 1e-20)
        return np.divide(sums, shared, out=shared)


def _gaps(points: Points) -> Array:
    return np.hstack([np.isnan(points.numbers), points.codes == GAP])


def has_gaps(points: Points) -> bool:
    return bool(np.isnan(points.numbers.sum()) or (points.codes == GAP).any())
