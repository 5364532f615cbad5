"""The two strategies that multiply tiles: over every row, or only over the cells that can matter."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from knncli.core.points import Points
from knncli.core.ragged import Array, group_order, starts_of
from knncli.core.threads import for_slices, in_parallel, slices
from knncli.search.cells import Cells, radius
from knncli.search.neighbours import Pairs
from knncli.search.ruler import Ruler
from knncli.search.shortlist import Shortlist
from knncli.search.sketch import SPARE_BYTES, Sketch
from knncli.search.tiles import LARGEST, TILE_ROWS, Precision, Probe, Sieve, Tile

STAGE_GROWTH = 6
NEAR_CELLS = 0.25  # cells within this part of a query's radius go first, to shrink it for the rest


def _shortlist(ruler: Ruler, sketch: Sketch, queries: Points, coordinates: Array, k: int) -> Shortlist:
    slack = sketch.slack(coordinates)
    return Shortlist(ruler, queries, k, lambda limits: sketch.reach(limits, slack))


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
    ruler: Ruler
    sketch: Sketch
    origin: Array
    precision: Precision
    tiles: list[Tile]
    block_size = 512

    @staticmethod
    def build(ruler: Ruler, sketch: Sketch, origin: Array, precision: Precision) -> "FlatScan":
        count = len(ruler.points)
        # Striding by a golden share of the tiles makes every stage a fair sample of a sorted file.
        parts = slices(count, TILE_ROWS * (2 if sketch.has_sparse_part else 1))
        parts = [parts[at] for at in np.argsort(np.arange(len(parts)) * 0.6180339887498949 % 1)]

        def cut(part: slice) -> Tile:
            points = ruler.points.take(part)
            sparse = sketch.sparse(points)
            operand = precision.operand(sketch.dense(points), origin, sparse)
            return Tile.cut(np.arange(part.start, part.stop), operand, sparse, precision)

        return FlatScan(ruler, sketch, origin, precision, list(in_parallel(cut, parts)))

    def order(self, queries: Points) -> Array | None:
        return None

    def pairs(self, queries: Points, k: int) -> Pairs:
        coordinates = self.sketch.dense(queries)
        shortlist = _shortlist(self.ruler, self.sketch, queries, coordinates, k)
        sparse = self.sketch.sparse(queries)
        operand = self.precision.operand(coordinates, self.origin, sparse)
        probe = Probe.of(np.arange(len(queries)), operand, sparse, self.precision)
        shortlist.seed(probe.likeliest(self.tiles, k))
        sieve, stage_end = Sieve(shortlist, self.precision), STAGE_GROWTH
        aimed = probe.less(sieve.ceilings)
        for number, tile in enumerate(self.tiles):
            if number == stage_end or sieve.full:
                sieve.refresh()
                aimed, stage_end = probe.less(sieve.ceilings), number * STAGE_GROWTH
            sieve.scan(aimed, tile)
        sieve.hand_over()
        return shortlist.finish()


@dataclass(frozen=True)
class CellScan:
    """If `recentred`, each cell is its own origin, so far-apart clusters lose no float32 precision."""

    ruler: Ruler
    sketch: Sketch
    cells: Cells
    tiles: list[list[Tile]]
    sizes: Array
    radii: Array
    recentred: bool

    @staticmethod
    def build(ruler: Ruler, sketch: Sketch, cells: Cells, recentred: bool) -> "CellScan":
        points, width = ruler.points, len(cells.origin)

        def computed(rows: Array | slice) -> Array:
            return sketch.dense(points.take(rows))

        sketched: Callable[[Any], Array] = computed
        if sketch.projection is not None and 8 * width * len(points) < SPARE_BYTES:
            sketched = _mapped(computed, len(points), points.values_per_row).__getitem__
        home = _mapped(lambda part: cells.nearest(sketched(part)), len(points), width)
        sizes = np.bincount(home, minlength=len(cells.centres))
        members, starts = group_order(home, len(sizes)), starts_of(sizes)

        radii, precision = np.zeros(len(sizes)), cells.precision

        def cut(group: slice) -> list[tuple[int, float, Tile]]:
            rows = members[group]
            coordinates, cell_of = sketched(rows), home[rows]
            local = precision.operand(coordinates, cells.centres.take(cell_of, axis=0), None)
            operand = local if recentred else precision.operand(coordinates, cells.origin, None)
            edges = np.flatnonzero(np.diff(cell_of, prepend=-1, append=-1))
            reaches = radius(np.maximum.reduceat(local[:, -2], edges[:-1]), precision)
            return [
                (
                    cell_of[start],
                    reach,
                    Tile.cut(rows[start:stop][part], operand[start:stop][part], None, precision),
                )
                for start, stop, reach in zip(edges, edges[1:], reaches, strict=False)
                for part in slices(stop - start, 2 * TILE_ROWS)
            ]

        # Groups of whole cells, unless one cell is far too large to sketch at once.
        step = max(2 * TILE_ROWS, (1 << 17) // max(width, points.values_per_row))
        cuts = np.arange(0, len(points), step)
        cell_starts = starts[np.searchsorted(starts, cuts, side="right") - 1]
        cuts = np.unique([*np.where(cuts - cell_starts < step, cell_starts, cuts), len(points)])
        tiles: list[list[Tile]] = [[] for _ in sizes]
        for cell, reach, tile in chain.from_iterable(in_parallel(cut, map(slice, cuts, cuts[1:]))):
            tiles[cell].append(tile)
            radii[cell] = max(radii[cell], reach)
        # A cell that was clipped has no known radius, and is never skipped.
        offsets = np.abs(cells.centres - cells.origin).max(axis=1, initial=0) * cells.precision.scale
        radii[radii + offsets >= LARGEST / 2] = 1e17
        return CellScan(ruler, sketch, cells, tiles, sizes, radii.astype(np.float32), recentred)

    @property
    def block_size(self) -> int:
        return max(256, (1 << 22) // max(len(self.sizes), 2 * len(self.cells.origin)))

    def order(self, queries: Points) -> Array | None:
        """Queries that share a cell share most of their visits, so they belong in one block."""
        cells, width = self.cells, queries.values_per_row
        home = _mapped(lambda part: cells.nearest(self.sketch.dense(queries.take(part))), len(queries), width)
        centred = cells.centres - cells.centres.mean(axis=0)
        along = centred @ centred[np.einsum("ij,ij->i", centred, centred).argmax()]
        return group_order(np.argsort(np.argsort(along))[home], len(along))

    def pairs(self, queries: Points, k: int) -> Pairs:
        coordinates = self.sketch.dense(queries)
        shortlist = _shortlist(self.ruler, self.sketch, queries, coordinates, k)
        precision, everyone = self.cells.precision, np.arange(len(queries))
        operand = precision.operand(coordinates, self.cells.origin, None)
        floors, home = self.cells.floors(operand, self.radii)
        floors[self.sizes == 0] = np.inf
        if (cramped := self.sizes[home] < k).any():
            home[cramped] = self.cells.nearest(coordinates[cramped], among=np.flatnonzero(self.sizes >= k))
        shared = Probe.of(everyone, operand, None, precision)

        def probe(cell: int, visitors: Array) -> Probe:
            if not self.recentred:
                return shared.only(visitors)
            local = precision.operand(coordinates.take(visitors, axis=0), self.cells.centres[cell], None)
            return Probe.of(visitors, local, None, precision)

        seeds, by_home = np.empty((len(queries), k), np.intp), group_order(home, len(self.sizes))
        for visitors in np.split(by_home, np.flatnonzero(np.diff(home[by_home])) + 1):
            cell = home[visitors[0]]
            seeds[visitors] = probe(cell, visitors).likeliest(self.tiles[cell], k)
        shortlist.seed(seeds)
        sieve, done = Sieve(shortlist, precision), np.zeros(floors.shape, bool)
        for part_of_radius in (NEAR_CELLS, 1.0):
            sieve.refresh()
            aimed = shared.less(sieve.ceilings)
            radii = np.sqrt(shortlist.ceiling) * precision.scale * part_of_radius
            due = np.greater(floors <= np.minimum(radii * (1 + 1e-5) + 1e-15, 1e30).astype(np.float32), done)
            done |= due
            for cell in np.flatnonzero(due.any(axis=1)).tolist():
                if sieve.full:
                    sieve.refresh()
                    aimed = shared.less(sieve.ceilings)
                visitors = due[cell].nonzero()[0]
                visiting = (
                    probe(cell, visitors).less(sieve.ceilings) if self.recentred else aimed.only(visitors)
                )
                for tile in self.tiles[cell]:
                    sieve.scan(visiting, tile)
        sieve.hand_over()
        return shortlist.finish()
