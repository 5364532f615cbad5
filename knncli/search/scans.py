"""The two strategies that sift tiles: all of them, or only those of the cells that can matter."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from knncli.core.points import Points
from knncli.core.ragged import Array, group_order, starts_of
from knncli.core.threads import for_slices, in_parallel, slices
from knncli.search.cells import Cells
from knncli.search.kernel import Kernel
from knncli.search.neighbours import Pairs
from knncli.search.sketch import SPARE_BYTES, Sketch
from knncli.search.sweep import gapped_rows

STAGE_GROWTH = 6
NEAR_CELLS = 0.25  # cells within this part of a query's radius go first, to shrink it for the rest


def _seed_rows(k: int) -> int:
    """A first ceiling comes from this many rows. The tighter it is, the fewer rows are offered."""
    return 400 + 20 * k


def _mapped(work: Callable[[slice], Array], length: int, width: int) -> Array:
    """`work` over cache-sized slices, joined."""
    shape = work(slice(0, 1))
    joined = np.empty((length, *shape.shape[1:]), shape.dtype)

    def fill(part: slice) -> None:
        joined[part] = work(part)

    for_slices(fill, length, max(256, (1 << 17) // max(width, 1)))
    return joined


@dataclass(frozen=True)
class FlatScan:
    kernel: Kernel
    sketch: Sketch
    tiles: list[Any]
    block_size = 512

    @staticmethod
    def build(points: Points, kernel: Kernel, sketch: Sketch, origin: Array) -> "FlatScan":
        # Striding by a golden share of the tiles makes every stage a fair sample of a sorted file.
        parts = slices(len(points), kernel.tile_rows)
        parts = [parts[at] for at in np.argsort(np.arange(len(parts)) * 0.6180339887498949 % 1)]

        def cut(part: slice) -> Any:
            some = points.take(part)
            return kernel.cut(np.arange(part.start, part.stop), some, sketch.dense(some), origin)

        return FlatScan(kernel, sketch, list(in_parallel(cut, parts)))

    def order(self, queries: Points) -> Array | None:
        return None

    def pairs(self, queries: Points, k: int) -> Pairs:
        sieve = self.kernel.sieve(queries, self.sketch.dense(queries), k)
        wanted = 5 * _seed_rows(k) if len(self.tiles) > 8 else _seed_rows(k)
        seeding = 1 + int(np.searchsorted(np.cumsum([len(tile.rows) for tile in self.tiles]), wanted))
        sieve.shortlist.seed(sieve.likeliest(None, self.tiles[:seeding], k))
        done, stop = 0, seeding * STAGE_GROWTH
        while done < len(self.tiles):
            sieve.refresh()
            sieve.scan(None, self.tiles[done:stop])
            done, stop = stop, stop * STAGE_GROWTH
        sieve.refresh()
        return sieve.shortlist.finish()


@dataclass(frozen=True)
class CellScan:
    """A last, extra cell holds the rows with gaps, which no cell's bound covers."""

    kernel: Kernel
    sketch: Sketch
    cells: Cells
    tiles: list[list[Any]]
    sizes: Array
    radii: Array
    gaps: bool

    @staticmethod
    def build(points: Points, kernel: Kernel, sketch: Sketch, cells: Cells, gaps: bool) -> "CellScan":
        width, count = len(cells.origin), len(cells.centres)
        known = None
        if sketch.projection is not None and 8 * width * len(points) < SPARE_BYTES:
            known = _mapped(lambda part: sketch.dense(points.take(part)), len(points), points.values_per_row)
        home = _mapped(
            lambda part: cells.nearest(sketch.dense(points.take(part)) if known is None else known[part]),
            len(points),
            width,
        )
        if gaps:
            home[gapped_rows(points)] = count
        sizes = np.bincount(home, minlength=count + 1)
        members, starts = group_order(home, count + 1), starts_of(sizes)

        def cut(group: slice) -> list[tuple[int, float, Any]]:
            rows = members[group]
            some = points.take(rows) if known is None else Points.of(np.empty((len(rows), 0)))
            coordinates = sketch.dense(some) if known is None else known.take(rows, axis=0)
            edges = np.flatnonzero(np.diff(home[rows], prepend=-1, append=-1))
            centres = cells.centres.take(home[rows], axis=0, mode="clip")
            return [
                (
                    home[rows[start]],
                    radius,
                    kernel.cut(rows[part], some.take(part), coordinates[part], centres[start]),
                )
                for start, stop, radius in zip(
                    edges, edges[1:], cells.radii(coordinates, centres, edges[:-1]), strict=False
                )
                for piece in slices(stop - start, kernel.tile_rows)
                for part in [slice(start + piece.start, start + piece.stop)]
            ]

        # Groups of whole cells, unless one cell is far too large to sketch at once.
        step = max(kernel.tile_rows, (1 << 17) // max(width, points.values_per_row))
        cuts = np.arange(0, len(points), step)
        cell_starts = starts[np.searchsorted(starts, cuts, side="right") - 1]
        cuts = np.unique([*np.where(cuts - cell_starts < step, cell_starts, cuts), len(points)])
        tiles: list[list[Any]] = [[] for _ in sizes]
        radii = np.zeros(count + 1, np.float32)
        for cell, radius, tile in chain.from_iterable(in_parallel(cut, map(slice, cuts, cuts[1:]))):
            tiles[cell].append(tile)
            radii[cell] = max(radii[cell], radius)
        return CellScan(kernel, sketch, cells, tiles, sizes, radii[:-1], gaps)

    @property
    def block_size(self) -> int:
        return max(256, (1 << 22) // max(len(self.sizes), 2 * len(self.cells.origin)))

    def order(self, queries: Points) -> Array | None:
        """Queries that share a cell share most of their visits, so they belong in one block."""
        cells, width = self.cells, queries.values_per_row
        home = _mapped(lambda part: cells.nearest(self.sketch.dense(queries.take(part))), len(queries), width)
        return group_order(cells.ranks[home], len(cells.ranks))

    def pairs(self, queries: Points, k: int) -> Pairs:
        coordinates = self.sketch.dense(queries)
        sieve, slack = self.kernel.sieve(queries, coordinates, k), self.sketch.slack(coordinates)
        floors, home = self.cells.floors(coordinates, self.radii)
        if self.gaps:
            floors[:, gapped_rows(queries)] = -np.inf
        seeds, by_home = np.empty((len(queries), k), np.intp), group_order(home, len(self.sizes))
        for visitors in np.split(by_home, np.flatnonzero(np.diff(home[by_home])) + 1):
            seeds[visitors] = sieve.likeliest(visitors, self._around(home[visitors[0]], _seed_rows(k)), k)
        sieve.shortlist.seed(seeds)
        done = np.zeros(floors.shape, bool)
        done[self.sizes[:-1] == 0] = True
        for part_of_radius in (NEAR_CELLS, 1.0):
            sieve.refresh()
            radii = np.sqrt(self.sketch.reach(sieve.shortlist.limit, slack)) * self.cells.precision.scale
            radii = np.minimum(radii * (part_of_radius + 1e-5) + 1e-15, 1e30).astype(np.float32)
            due = np.greater(floors <= radii, done)
            done |= due
            for cell in np.flatnonzero(due.any(axis=1)).tolist():
                sieve.scan(due[cell].nonzero()[0], self.tiles[cell])
        sieve.scan(None, self.tiles[-1])
        sieve.refresh()
        return sieve.shortlist.finish()

    def _around(self, cell: int, wanted: int) -> list[Any]:
        """The tiles nearest to a cell, its own first, until they hold `wanted` rows."""
        tiles = []
        for other in chain(self.cells.by_nearness[cell], [-1]):
            for tile in self.tiles[other]:
                tiles.append(tile)
                if (wanted := wanted - len(tile.rows)) <= 0:
                    return tiles
        return tiles
