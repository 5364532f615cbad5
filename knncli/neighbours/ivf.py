"""An inverted file (IVF) made exact: a query probes every k-means cell that a bound cannot rule out."""

from collections.abc import Callable

import numpy as np

from knncli.core.arrays import AnyArray, Floats, Ints
from knncli.core.frozen import frozen
from knncli.core.points import Points
from knncli.core.ragged import group_order
from knncli.core.threads import for_slices, in_parallel, slices
from knncli.metrics.exact import ExactDistance
from knncli.metrics.lower_bound import SPARE_BYTES, LowerBoundEmbedding
from knncli.neighbours.balls import Balls
from knncli.neighbours.candidates import Candidates, search_with_guesses
from knncli.neighbours.cells import CACHED_VALUES, pack_cells, probe_cells, seeds_around
from knncli.neighbours.kernel import BlockScanner, Kernel, Tile
from knncli.neighbours.pairs import Pairs
from knncli.neighbours.quantizer import CoarseQuantizer

# The more rows the seeds are picked from, the tighter the first limit, and the fewer rows are offered.
SEED_ROWS, SEED_ROWS_A_NEIGHBOUR = 550, 20
BOUNDS_AT_ONCE = 1 << 22  # a block holds one for each query and cell


@frozen
class IVFSearch:
    exact: ExactDistance
    embedding: LowerBoundEmbedding
    kernel: Kernel
    quantizer: CoarseQuantizer
    tiles: list[list[Tile]]  # by cell
    cell_radii: Floats  # float32 (cells,), in the quantizer's scale
    balls: Balls | None

    @staticmethod
    def build(
        exact: ExactDistance, embedding: LowerBoundEmbedding, kernel: Kernel, quantizer: CoarseQuantizer
    ) -> "IVFSearch":
        points, cells = exact.points, len(quantizer.centres)
        width = max(quantizer.width, points.values_per_row)
        coordinates_of = _coordinate_source(points, embedding, quantizer.width)
        cell_of, cell_radii = _assigned(quantizer, coordinates_of, len(points), width)
        # A projection stands in for the numbers, so that they need not be gathered.
        packed = points if embedding.projection is None else Points(points.numbers[:, :0], points.codes)

        def gather(rows: Ints) -> tuple[Points, Floats]:
            some = packed.take(rows)
            return some, embedding.dense(some) if embedding.projection is None else coordinates_of(rows)

        tiles = pack_cells(kernel, cell_of, cells, gather, width, quantizer.centres)
        balls = None if embedding.projection else Balls.fit(exact, quantizer.centres, cell_of)
        return IVFSearch(exact, embedding, kernel, quantizer, tiles, cell_radii, balls)

    @property
    def block_size(self) -> int:
        return max(256, BOUNDS_AT_ONCE // max(len(self.tiles), 2 * self.quantizer.width))

    def order(self, queries: Points) -> Ints | None:
        """Queries that share a cell share most of their probes, so they belong in one block."""

        def assign(part: slice) -> Ints:
            return self.quantizer.assign(self.embedding.dense(queries.take(part)))

        cell_of = _by_slices(assign, len(queries), queries.values_per_row)
        return group_order(self.quantizer.ranks[cell_of], len(self.tiles))

    def nearest(self, queries: Points, k: int) -> Pairs:
        return search_with_guesses(
            lambda asked, may_guess: self._scan(asked, k, np.inf, may_guess), queries, k
        )

    def within(self, queries: Points, limits: Floats) -> Pairs:
        return self._scan(queries, None, limits, may_guess=False).finish()

    def _scan(self, queries: Points, k: int | None, limits: Floats | float, may_guess: bool) -> Candidates:
        coordinates = self.embedding.dense(queries)
        scanner = self.kernel.scanner(queries, coordinates)
        candidates = Candidates(self.exact, queries, k, scanner.thresholds)
        cell_bounds, cell_of = self.quantizer.lower_bounds(coordinates, self.cell_radii)
        if k is None:
            candidates.lower_limits(limits)
        else:
            candidates.seed(self._seeds(scanner, cell_of, k), may_guess=may_guess)
        if self.balls is not None:
            cell_bounds[self.balls.lower_bounds(queries) > candidates.limits] = np.inf

        def to_radii(limits: Floats) -> Floats:
            return self.quantizer.scaled(self.embedding.radii(limits, queries, coordinates))

        probe_cells(scanner, candidates, self.tiles, cell_bounds, to_radii, self.quantizer.width)
        return candidates

    def _seeds(self, scanner: BlockScanner, cell_of: Ints, k: int) -> Ints:
        """k rows from around each query's own cell: (queries, k)."""
        rows = min(SEED_ROWS + SEED_ROWS_A_NEIGHBOUR * k, len(self.exact.points))
        return seeds_around(scanner, self.tiles, cell_of, self.quantizer.by_nearness.__getitem__, rows, k)


def _rows_at_once(width: int) -> int:
    return max(256, 2 * CACHED_VALUES // max(width, 1))


def _assigned(
    quantizer: CoarseQuantizer, coordinates_of: Callable[[slice], Floats], rows: int, width: int
) -> tuple[Ints, Floats]:
    """Each row's cell, (rows,), and each cell's radius, (cells,)."""
    parts = slices(rows, _rows_at_once(width))
    cell_of, radii = zip(*in_parallel(lambda part: quantizer.cover(coordinates_of(part)), parts), strict=True)
    return np.concatenate(cell_of), np.max(radii, axis=0)


def _coordinate_source(
    points: Points, embedding: LowerBoundEmbedding, width: int
) -> Callable[[Ints | slice], Floats]:
    """Building needs each row's coordinates twice. Projected ones are dear, so they are kept if they fit."""

    def compute(rows: Ints | slice) -> Floats:
        return embedding.dense(points.take(rows))

    if embedding.projection is None or 8 * width * len(points) > SPARE_BYTES:
        return compute
    return _by_slices(compute, len(points), points.values_per_row).__getitem__


def _by_slices(work: Callable[[slice], AnyArray], rows: int, width: int) -> AnyArray:
    """`work` over cache-sized slices of the rows, joined."""
    size = _rows_at_once(width)
    if rows <= size:
        return work(slice(0, rows))
    example = work(slice(0, 1))
    joined = np.empty((rows, *example.shape[1:]), example.dtype)

    def fill(part: slice) -> None:
        joined[part] = work(part)

    for_slices(fill, rows, size)
    return joined
