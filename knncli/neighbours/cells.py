"""Packing and probing rows that are kept by cell, be it a k-means cell, a box or a hash bucket."""

from collections.abc import Callable, Iterable
from itertools import chain, pairwise

import numpy as np

from knncli.core.arrays import Floats, Ints
from knncli.core.points import Points
from knncli.core.ragged import group_order, starts_of
from knncli.core.threads import in_parallel, slices
from knncli.neighbours.candidates import Candidates
from knncli.neighbours.kernel import BlockScanner, Kernel, Probe, Tile, seed_rows

CACHED_VALUES = 1 << 17
OPERAND_VALUES = 1 << 20  # a kernel copies a query's coordinates for each cell that it probes
NEAR_CELLS = 0.25  # cells within this part of a query's radius go first, to shrink it for the rest


def pack_cells(
    kernel: Kernel,
    cell_of: Ints,
    cells: int,
    gather: Callable[[Ints], tuple[Points, Floats]],
    width: int,
    centres: Floats | None = None,
) -> list[list[Tile]]:
    """Each cell's tiles. cell_of: (points,). centres: (cells, coordinates), if the cells have any.

    `gather` gives some rows' points and coordinates, of about `width` values each.
    """
    by_cell = group_order(cell_of, cells)
    by_cell = by_cell.astype(np.int32) if len(by_cell) < 1 << 31 else by_cell

    def pack(run: slice) -> list[tuple[int, Tile]]:
        rows = by_cell[run]
        owners, parts = _cut_at_cells(cell_of.take(rows), kernel.tile_rows)
        packed = kernel.tiles(rows, *gather(rows), None if centres is None else centres[owners], parts)
        return list(zip(owners, packed, strict=True))

    runs = _runs_of_cells(np.bincount(cell_of), max(kernel.tile_rows, CACHED_VALUES // width))
    tiles: list[list[Tile]] = [[] for _ in range(cells)]
    for cell, tile in chain.from_iterable(in_parallel(pack, runs)):
        tiles[cell].append(tile)
    return tiles


def _runs_of_cells(sizes: Ints, rows: int) -> list[slice]:
    """Cut rows sorted by cell into runs of about `rows`: between cells, unless one is far too large."""
    starts = starts_of(sizes)
    cuts = np.arange(0, starts[-1], rows)
    cell_starts = starts[starts.searchsorted(cuts, side="right") - 1]
    cuts = np.where(cuts - cell_starts < rows, cell_starts, cuts)
    return [slice(start, stop) for start, stop in pairwise(sorted({*cuts.tolist(), int(starts[-1])}))]


def _cut_at_cells(cell_of: Ints, rows: int) -> tuple[list[int], list[slice]]:
    """Cut rows sorted by cell into parts of one cell and at most `rows`: each part's cell, and the parts."""
    edges = np.flatnonzero(np.diff(cell_of, prepend=-1, append=-1)).tolist()
    parts = [
        slice(start + part.start, start + part.stop)
        for start, stop in pairwise(edges)
        for part in slices(stop - start, rows)
    ]
    return cell_of[[part.start for part in parts]].tolist(), parts


def probe_cells(
    scanner: BlockScanner,
    candidates: Candidates,
    tiles: list[list[Tile]],
    bounds: Floats,
    to_radii: Callable[[Floats], Floats],
    width: int,
) -> None:
    """Scan the `tiles` of each cell for the queries that may have a neighbour in it.

    bounds: (cells, queries), how near a row of the cell can be. `to_radii` puts limits in the same units.
    """
    cells, queries = bounds.shape
    probed = np.zeros(bounds.shape, bool)
    probed[[not cell for cell in tiles]] = True
    for part_of_radius in (1.0,) if candidates.k is None else (NEAR_CELLS, 1.0):
        candidates.tighten()
        due = np.greater(bounds <= to_radii(candidates.limits) * part_of_radius, probed)
        probed |= due
        pairs = np.flatnonzero(due)
        starts = pairs.searchsorted(np.arange(cells + 1) * queries)
        step = max(queries, OPERAND_VALUES // (width + 2))
        cuts = starts.searchsorted(np.arange(0, len(pairs), step), side="right") - 1
        for first, stop in pairwise(sorted({*cuts.tolist(), cells})):
            counts = np.diff(starts[first : stop + 1])
            query_ids = pairs[starts[first] : starts[stop]] - np.repeat(
                np.arange(first, stop) * queries, counts
            )
            scanner.scan(
                candidates, query_ids, [Probe(some, tiles[first + at]) for at, some in stretches(counts)]
            )


def seeds_around(
    scanner: BlockScanner,
    tiles: list[list[Tile]],
    cell_of: Ints,
    cells_around: Callable[[int], Iterable[int]],
    rows: int,
    k: int,
) -> Ints:
    """For each query, k of the first `rows` rows in `cells_around` its own: (queries,) to (queries, k)."""
    probes = [
        Probe(some, _leading_tiles(tiles, cells_around(cell), rows))
        for cell, some in stretches(np.bincount(cell_of))
    ]
    return seed_rows(scanner, group_order(cell_of, len(tiles)), probes, rows, k)


def _leading_tiles(tiles: list[list[Tile]], cells: Iterable[int], rows: int) -> list[Tile]:
    """As many of the tiles of those cells, in turn, as it takes to hold that many rows."""
    found = []
    for tile in chain.from_iterable(map(tiles.__getitem__, cells)):
        found.append(tile)
        if (rows := rows - len(tile.rows)) <= 0:
            break
    return found


def stretches(counts: Ints) -> list[tuple[int, slice]]:
    """For each count above zero, its position and its stretch of the total."""
    edges, filled = starts_of(counts), np.flatnonzero(counts)
    found = map(slice, edges[filled].tolist(), edges[filled + 1].tolist())
    return list(zip(filled.tolist(), found, strict=True))
