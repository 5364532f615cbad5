"""IVF's coarse quantizer: k-means cells, and a bound that lets a query skip whole cells."""

from functools import cached_property

import numpy as np

from knncli.core.arrays import Floats, Ints
from knncli.core.frozen import frozen
from knncli.core.ragged import spread_sample
from knncli.core.threads import slices
from knncli.neighbours.precision import LARGEST, Precision

KMEANS_ROUNDS = 3  # poor centres cost time, never exactness
CACHED_SCORES = 1 << 17
UNBOUNDED = 1e17  # a radius beyond any clipped coordinate, whose square is still a float32
TINY = 1e-15  # added to lengths, so that their squares cannot underflow


@frozen
class CoarseQuantizer:
    """Its float32 results are in the precision's scale."""

    centres: Floats  # (cells, width)
    precision: Precision

    @staticmethod
    def fit(sample: Floats, cells: int, precision: Precision) -> "CoarseQuantizer":
        """sample: (rows, width). Empty cells are dropped."""
        quantizer = CoarseQuantizer(sample[spread_sample(len(sample), cells)], precision)
        operand, width = precision.operand(sample), sample.shape[1]
        for _ in range(KMEANS_ROUNDS):
            cell_of = quantizer._nearest(operand)[0]
            sizes = np.bincount(cell_of)
            # One count for every value. `add.reduceat` down the rows would take five times as long.
            places = cell_of[:, None].astype(np.intp) * width + np.arange(width)
            sums = np.bincount(places.ravel(), sample.ravel(), len(sizes) * width).reshape(len(sizes), width)
            quantizer = CoarseQuantizer(sums[sizes > 0] / sizes[sizes > 0, None], precision)
        return quantizer

    @property
    def width(self) -> int:
        return self.centres.shape[1]

    @cached_property
    def _operand(self) -> Floats:
        """float32 (width + 2, cells), with the centres' squared norms last."""
        return np.ascontiguousarray(self.precision.query_operand(self.centres).T)

    @cached_property
    def _twice_between(self) -> Floats:
        """Twice an upper bound on the distance between each two centres: float32 (cells, cells)."""
        norms = self._operand[-1]
        squares = np.maximum(self.precision.operand(self.centres) @ self._operand, 0)
        return 2 * np.sqrt(squares + 3 * self.precision.error * (norms + norms[:, None])) + np.float32(TINY)

    @cached_property
    def by_nearness(self) -> Ints:
        """For each cell, all the cells, itself first and then the nearest: (cells, cells)."""
        distances = self._twice_between.copy()
        np.fill_diagonal(distances, -1)
        return np.argsort(distances).astype(np.int16)

    @cached_property
    def ranks(self) -> Ints:
        """Each cell's place in an order that keeps nearby cells together: (cells,)."""
        return np.argsort(_sorted_by_halves(self.centres, np.arange(len(self.centres))))

    def assign(self, coordinates: Floats) -> Ints:
        """Each row's nearest centre, up to float32 rounding: (rows, width) to (rows,)."""
        return self._nearest(self.precision.operand(coordinates))[0]

    def cover(self, coordinates: Floats) -> tuple[Ints, Floats]:
        """As `assign`, with a bound on how far each cell's rows lie from its centre: float32 (cells,)."""
        operand, norms = self.precision.operand(coordinates), self._operand[-1]
        cell_of, squares = self._nearest(operand)
        squares += 3 * self.precision.error * (operand[:, -2] + norms.take(cell_of))
        radii = np.zeros(len(self.centres), np.float32)
        np.maximum.at(radii, cell_of, squares)
        radii = np.sqrt(radii) * np.float32(1 + 1e-6) + np.float32(TINY)
        # A cell that float32 had to clip has no known place, and is never skipped.
        return cell_of, np.where(radii + np.sqrt(norms) < LARGEST / 2, radii, np.float32(UNBOUNDED))

    def _nearest(self, operand: Floats) -> tuple[Ints, Floats]:
        """Each row's cell, and a lower bound on its squared distance to that centre. Both: (rows,)."""
        cell_of, least = np.empty(len(operand), np.int16), np.empty(len(operand), np.float32)
        for part in slices(len(operand), max(64, 2 * CACHED_SCORES // len(self.centres))):
            squares = operand[part] @ self._operand
            cell_of[part] = nearest = squares.argmin(axis=1)
            least[part] = squares.take(np.arange(0, squares.size, len(self.centres)) + nearest)
        return cell_of, least

    def scaled(self, radii: Floats) -> Floats:
        """Radii around queries, rounded up to compare with `lower_bounds`."""
        scale = self.precision.scale
        return (np.minimum(radii, UNBOUNDED / scale) * (scale * (1 + 1e-5)) + TINY).astype(np.float32)

    def lower_bounds(self, coordinates: Floats, radii: Floats) -> tuple[Floats, Ints]:
        """How near any row of a cell can be to a query, (cells, queries); and each query's own cell.

        A row lies within its cell's radius of the centre, and on the cell's side of the plane
        halfway to the query's own centre. coordinates: (queries, width); radii: float32 (cells,).
        """
        operand = self.precision.operand(coordinates)
        bounds, cell_of = np.empty((len(radii), len(operand)), np.float32), np.empty(len(operand), np.intp)
        error, norms = np.float32(self.precision.error), self._operand[-1]
        misassigned = 4 * error * ((np.sqrt(norms) + radii) ** 2 + norms)  # rounding may misplace a row
        for part in slices(len(operand), max(64, CACHED_SCORES // len(radii))):
            squares = operand[part] @ self._operand  # each a lower bound, short by at most 2e(|q|²+|c|²)
            cell_of[part] = own = squares.argmin(axis=1)
            to_own = squares[np.arange(len(own)), own] + 6 * error * (operand[part, -2] + norms[own])
            past_plane = squares - misassigned
            past_plane -= to_own[:, None]
            past_plane /= self._twice_between.take(own, axis=0)
            with np.errstate(invalid="ignore"):  # a negative square bounds nothing, and fmax skips its NaN
                past_ball = np.sqrt(squares, out=squares)
            past_ball -= radii
            bounds[:, part] = np.fmax(past_plane, past_ball, out=past_ball).T
        return bounds, cell_of


def _sorted_by_halves(centres: Floats, cells: Ints, depth: int = 4) -> Ints:
    """The cells sorted along their longest direction, and then each half likewise."""
    if not depth or len(cells) < 3:
        return cells
    centred = centres[cells] - centres[cells].mean(axis=0)
    cells = cells[np.argsort(centred @ centred[np.einsum("ij,ij->i", centred, centred).argmax()])]
    return np.concatenate([_sorted_by_halves(centres, half, depth - 1) for half in np.array_split(cells, 2)])
