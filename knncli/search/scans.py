"""The two strategies that multiply tiles: over every row, or only over the cells that can matter."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from knncli.core.points import Points
from knncli.core.ragged import Array, group_order, starts_of
from knncli.core.threads import for_slices, in_parallel, slices
from knncli.search.cells import Cells, radius
from knncli.search.neighbours import Pairs
from knncli.search.ruler import Ruler
from knncli.search.shortlist import Shortlist
from knncli.search.sketch import SPARE_BYTES, Sketch
from knncli.search.tiles import LARGEST, TILE_ROWS, Precision, Probe, Tile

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
        tiles = -(-count // (TILE_ROWS * (4 if sketch.has_sparse_part else 2)))
        # Striding by a golden share of the tiles makes every stage a fair sample of a sorted file.
        parts = slices(count, -(-count // tiles))
        parts = [parts[at] for at in np.argsort(np.arange(len(parts)) * 0.6180339887498949 % 1)]

        def cut(part: slice) -> Tile:
            points = ruler.points.take(part)
            rows = np.arange(part.start, part.stop)
            return Tile.cut(rows, sketch.dense(points), sketch.sparse(points), origin, precision)

        return FlatScan(ruler, sketch, origin, precision, list(in_parallel(cut, parts)))

    def order(self, queries: Points) -> Array | None:
        return None

    def pairs(self, queries: Points, k: int) -> Pairs:
        coordinates = self.sketch.dense(queries)
        shortlist = _shortlist(self.ruler, self.sketch, queries, coordinates, k)
        everyone = np.arange(len(queries))
        probe = Probe(everyone, coordinates, self.sketch.sparse(queries), self.origin, self.precision)
        shortlist.seed(probe.likeliest(self.tiles, k))
        done, stop = 0, STAGE_GROWTH
        while done < len(self.tiles):
            shortlist.tighten()
            probe.scan(self.tiles[done:stop], shortlist)
            done, stop = stop, stop * STAGE_GROWTH
        return shortlist.finish()


@dataclass(frozen=True)
class CellScan:
    """Each cell is centred on itself, so clusters far from the origin lose no float32 precision."""

    ruler: Ruler
    sketch: Sketch
    cells: Cells
    tiles: list[list[Tile]]
    sizes: Array
    radii: Array

    @staticmethod
    def build(ruler: Ruler, sketch: Sketch, cells: Cells) -> "CellScan":
        points, width = ruler.points, len(cells.origin)

        def computed(rows: Array | slice) -> Array:
            return sketch.dense(points.take(rows))

        sketched = computed
        if sketch.projection is not None and 8 * width * len(points) < SPARE_BYTES:
            sketched = _mapped(computed, len(points), points.values_per_row).__getitem__
        home = _mapped(lambda part: cells.nearest(sketched(part)), len(points), width)
        sizes = np.bincount(home, minlength=len(cells.centres))
        members, starts = group_order(home, len(sizes)), starts_of(sizes)

        def cut(group: slice) -> list[list[Tile]]:
            return [
                [
                    Tile.cut(rows[part], sketched(rows[part]), None, cells.centres[cell], cells.precision)
                    for part in slices(len(rows), 4 * TILE_ROWS)
                ]
                for cell in range(group.start, group.stop)
                for rows in [members[starts[cell] : starts[cell + 1]]]
            ]

        tiles = [cell for group in in_parallel(cut, slices(len(sizes), 16)) for cell in group]
        radii = np.array([max((radius(t.dense, cells.precision) for t in cell), default=0) for cell in tiles])
        # A cell that was clipped has no known radius, and is never skipped.
        offsets = np.abs(cells.centres - cells.origin).max(axis=1, initial=0) * cells.precision.scale
        radii[radii + offsets >= LARGEST / 2] = 1e17
        return CellScan(ruler, sketch, cells, tiles, sizes, radii.astype(np.float32))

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
        floors = np.empty((len(self.sizes), len(queries)), np.float32)
        for part in slices(len(queries), 256):
            floors[:, part] = self.cells.floors(coordinates[part], self.radii).T
        start = self.cells.nearest(coordinates, among=np.flatnonzero(self.sizes >= k))

        def probe(cell: int, visitors: Array) -> Probe:
            centre = self.cells.centres[cell]
            return Probe(visitors, coordinates.take(visitors, axis=0), None, centre, self.cells.precision)

        seeds = np.empty((len(queries), k), np.intp)
        for cell in np.unique(start):
            visitors = np.flatnonzero(start == cell)
            seeds[visitors] = probe(cell, visitors).likeliest(self.tiles[cell], k)
        shortlist.seed(seeds)
        floors[self.sizes == 0] = np.inf
        for part_of_radius in (NEAR_CELLS, 1.0):
            shortlist.tighten()
            radii = np.sqrt(shortlist.ceiling) * self.cells.precision.scale * part_of_radius
            due = floors <= np.minimum(radii * (1 + 1e-5) + 1e-15, 1e30).astype(np.float32)
            for cell in np.flatnonzero(due.any(axis=1)):
                visitors = due[cell].nonzero()[0]
                floors[cell, visitors] = np.inf
                probe(cell, visitors).scan(self.tiles[cell], shortlist)
        return shortlist.finish()
