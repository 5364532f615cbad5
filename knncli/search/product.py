"""The kernel for Euclidean distance and its kin: one float32 matrix product per cache-sized tile."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from knncli.core.points import Points
from knncli.core.ragged import Array, starts_of
from knncli.core.threads import slices
from knncli.search.precision import UNDERFLOW, Precision
from knncli.search.ruler import Ruler
from knncli.search.shortlist import Shortlist, lowest_rows
from knncli.search.sketch import Sketch

PADDING = 16
SHALLOW_SCORES, DEEP_SCORES = 96 << 10, 1 << 20
MOST_RUNS = 1 << 17
HIGHEST_CEILING, UNREACHABLE = 1e36, 1e38


@dataclass(frozen=True)
class Tile:
    """One column per row, padded to whole vectors with columns that no query can reach."""

    rows: Array
    centre: Array
    dense: Array
    sparse: Any  # a SciPy matrix, or None


@dataclass(frozen=True)
class Product:
    """Without an `origin`, each tile keeps its cell's centre, so far-apart clusters lose no precision."""

    ruler: Ruler
    sketch: Sketch
    precision: Precision
    origin: Array | None

    @property
    def tile_rows(self) -> int:
        return 2048 if self.sketch.has_sparse_part else 1024

    def cut(self, rows: Array, points: Points, coordinates: Array, centre: Array) -> Tile:
        centre, sparse = centre.copy() if self.origin is None else self.origin, self.sketch.sparse(points)
        dense = np.zeros((len(centre) + 2, -(-len(rows) // PADDING) * PADDING), np.float32)
        dense[:, : len(rows)] = self.precision.operand(coordinates, centre, sparse).T
        dense[-2, len(rows) :] = UNREACHABLE
        rest = None if sparse is None else sparse.times(self.precision.scale).to_scipy().T.tocsr()
        return Tile(rows, centre, dense, rest)

    def sieve(self, queries: Points, coordinates: Array, k: int) -> "ProductSieve":
        return ProductSieve(self, queries, coordinates, k)


class ProductSieve:
    """Hits are rare, so a tile only yields the runs of eight scores that hold one.

    Working out whose they are waits until there are many, which keeps Python out of the inner loop.
    """

    def __init__(self, product: Product, queries: Points, coordinates: Array, k: int) -> None:
        slack, sparse = product.sketch.slack(coordinates), product.sketch.sparse(queries)
        self.shortlist = Shortlist(
            product.ruler, queries, k, lambda limits: product.sketch.reach(limits, slack)
        )
        self._precision, self._coordinates, self._sparse = product.precision, coordinates, sparse
        self._everyone = np.arange(len(queries))
        self._shared = None if product.origin is None else self._operand(self._everyone, product.origin)
        self._terms = None if sparse is None else sparse.times(-2 * product.precision.scale).to_scipy()
        self._found: list[tuple[Array, Array, Array, Array]] = []
        self._runs = 0

    def _operand(self, visitors: Array, centre: Array) -> Array:
        rows = self._precision.operand(self._coordinates.take(visitors, axis=0), centre, self._sparse)
        operand = rows * np.float32(-2)
        operand[:, -2], operand[:, -1] = 1, rows[:, -2]
        return operand

    def likeliest(self, visitors: Array | None, tiles: Sequence[Tile], k: int) -> Array:
        visitors, best = self._everyone if visitors is None else visitors, []
        rows = np.concatenate([tile.rows for tile in tiles])
        if self._shared is not None and self._terms is None:
            tiles = [
                Tile(
                    rows,
                    tiles[0].centre,
                    np.hstack([tile.dense[:, : len(tile.rows)] for tile in tiles]),
                    None,
                )
            ]
        for part in slices(len(visitors), max(64, 2 * SHALLOW_SCORES // len(rows))):
            scores = [self._by_row(visitors[part], tile) for tile in tiles]
            best.append(lowest_rows(np.vstack(scores) if scores[1:] else scores[0], k))
        return rows[np.concatenate(best)]

    def _by_row(self, visitors: Array, tile: Tile) -> Array:
        operand = (
            self._operand(visitors, tile.centre)
            if self._shared is None
            else self._shared.take(visitors, axis=0)
        )
        scores = (tile.dense.T @ operand.T)[: len(tile.rows)]
        if self._terms is not None:
            _add(scores.T, self._terms[visitors] @ tile.sparse)
        return scores

    def refresh(self) -> None:
        self._hand_over()
        self.shortlist.tighten()
        to_scores = self._precision.scale**2
        self._ceilings = np.minimum(self.shortlist.ceiling, HIGHEST_CEILING / to_scores)
        self._subtracted = self._ceilings * (to_scores * (1 + self._precision.error)) + UNDERFLOW
        self._aimed = (
            None if self._shared is None else self._less_ceilings(self._shared.copy(), self._everyone)
        )

    def _less_ceilings(self, operand: Array, visitors: Array) -> Array:
        operand[:, -1] -= self._subtracted[visitors]
        return operand

    def scan(self, visitors: Array | None, tiles: Sequence[Tile]) -> None:
        for tile in tiles:
            if self._runs > MOST_RUNS:
                self.refresh()
            for queries, scores in self._scores(visitors, tile):
                runs = ((scores <= 0).view(np.uint64).ravel() != 0).nonzero()[0]
                if len(runs):
                    self._found.append((runs, scores.reshape(-1, 8).take(runs, axis=0), queries, tile.rows))
                    self._runs += len(runs)
                    if self._runs > 2 * MOST_RUNS:
                        self._hand_over()

    def _scores(self, visitors: Array | None, tile: Tile) -> Iterator[tuple[Array, Array]]:
        """Some queries at a time, with their scores by query and row. Those up to zero are hits."""
        queries = self._everyone if visitors is None else visitors
        if self._aimed is None:
            operand = self._less_ceilings(self._operand(queries, tile.centre), queries)
        else:
            operand = self._aimed if visitors is None else self._aimed.take(visitors, axis=0)
        if self._terms is not None:  # only a flat scan has terms, and its blocks are small
            yield queries, _add(operand @ tile.dense, self._terms @ tile.sparse)
            return
        # A shallow product is quickest inside the cache; a deep one gains more from long operands.
        width, rows = tile.dense.shape
        step = (SHALLOW_SCORES if width <= 48 else DEEP_SCORES) // rows
        for start in range(0, len(queries), step):
            yield queries[start : start + step], operand[start : start + step] @ tile.dense

    def _hand_over(self) -> None:
        if not self._found:
            return
        runs, scores, queries, rows = (np.concatenate(parts) for parts in zip(*self._found, strict=True))
        run_counts, _, query_counts, row_counts = np.array([list(map(len, found)) for found in self._found]).T
        self._found, self._runs = [], 0
        hits = (scores.ravel() <= 0).nonzero()[0]
        run = hits >> 3
        source = np.repeat(np.arange(len(run_counts)), run_counts)[run]
        padded = (-(-row_counts // PADDING) * PADDING).astype(np.uint32)
        query, row = np.divmod((runs[run] << 3 | hits & 7).astype(np.uint32), padded[source])
        query = queries[starts_of(query_counts)[source] + query]
        floors = self._ceilings[query] + scores.take(hits) * np.float64(self._precision.scale**-2)
        self.shortlist.offer(query, rows[starts_of(row_counts)[source] + row], floors)


def _add(scores: Array, sparse: Any) -> Array:
    count, rows = sparse.shape
    if sparse.nnz > count * rows // 12:
        scores[:, :rows] += sparse.toarray()
    else:
        scores[np.repeat(np.arange(count), np.diff(sparse.indptr)), sparse.indices] += sparse.data
    return scores
