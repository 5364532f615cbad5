"""Lower bounds on squared distance, a cache-sized tile at a time, from one float32 matrix product.

With a and b the centred coordinates of a query and a row, the product of [-2a, 1, (1-e)|a|² - c]
and [b, (1-e)|b|², 1] is |a-b|² - e(|a|²+|b|²) - c. Rounding the inputs and summing w+2 products in
any order errs by less than (w+8)u(2|a|²+2|b|²+c), where u = 2⁻²⁴ (Higham's bound for dot products).
With e = 4(w+8)u and c raised by the factor 1+e, a positive result proves that |a-b|² exceeds c.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from knncli.core.ragged import Array, starts_of
from knncli.core.sparse import Sparse
from knncli.core.threads import slices
from knncli.search.shortlist import Shortlist

TILE_ROWS = 1024
PADDING = 16
SHALLOW_SCORES, DEEP_SCORES = 96 << 10, 1 << 19
MOST_RUNS = 1 << 17
HIGHEST_CEILING, UNREACHABLE = 1e36, 1e38
LARGEST = 2.0**40  # clipping never lengthens a distance, and keeps float32 from overflowing
UNDERFLOW = 2.0**-100


@dataclass(frozen=True)
class Precision:
    scale: float  # a power of two that brings typical coordinates near 1
    error: float  # e, above

    @staticmethod
    def fit(centred_sample: Array, sparse: Sparse | None) -> "Precision":
        sizes = np.abs(centred_sample).max(axis=1, initial=0)
        typical, terms = float(np.median(sizes)) or float(sizes.max()), centred_sample.shape[1]
        if sparse is not None:
            typical = max(typical, float(sparse.values.max(initial=0)))
            terms += int(sparse.lengths.max())
        return Precision(2.0 ** -np.clip(np.frexp(typical)[1], -400, 400), 4 * (terms + 8) * 2.0**-24)

    def operand(self, coordinates: Array, centre: Array, sparse: Sparse | None) -> Array:
        """[b, (1-e)|b|², 1] for each row."""
        centred = coordinates - centre
        centred *= self.scale
        norms = np.einsum("ij,ij->i", centred, centred)
        if not norms.max(initial=0) < LARGEST**2:
            np.clip(centred, -LARGEST, LARGEST, out=centred)
            norms = np.einsum("ij,ij->i", centred, centred)
        if sparse is not None:
            norms += sparse.squared_norms * self.scale**2
        operand = np.empty((len(centred), centred.shape[1] + 2), np.float32)
        operand[:, :-2], operand[:, -2], operand[:, -1] = centred, norms * (1 - self.error), 1
        return operand


@dataclass(frozen=True)
class Tile:
    """One column per row, padded to whole vectors with columns that no query can reach."""

    rows: Array
    dense: Array
    sparse: Any  # a SciPy matrix, or None

    @staticmethod
    def cut(rows: Array, operand: Array, sparse: Sparse | None, precision: Precision) -> "Tile":
        dense = np.zeros((operand.shape[1], -(-len(rows) // PADDING) * PADDING), np.float32)
        dense[:, : len(rows)], dense[-2, len(rows) :] = operand.T, UNREACHABLE
        rest = None
        if sparse is not None:
            rest = sparse.times(precision.scale).to_scipy().T.tocsr()
            rest.resize(sparse.width, dense.shape[1])
        return Tile(rows, dense, rest)


@dataclass(frozen=True)
class Probe:
    """Some of a block's queries, set up to be multiplied with the tiles around one centre."""

    queries: Array
    dense: Array
    sparse: Any

    @staticmethod
    def of(queries: Array, operand: Array, sparse: Sparse | None, precision: Precision) -> "Probe":
        dense = operand * np.float32(-2)
        dense[:, -2], dense[:, -1] = 1, operand[:, -2]
        return Probe(
            queries, dense, None if sparse is None else sparse.times(-2 * precision.scale).to_scipy()
        )

    def only(self, positions: Array) -> "Probe":
        return Probe(self.queries.take(positions), self.dense.take(positions, axis=0), None)

    def less(self, ceilings: Array) -> "Probe":
        """With c subtracted, so that the rows to keep are those with scores up to zero."""
        dense = self.dense.copy()
        dense[:, -1] -= ceilings[self.queries]
        return Probe(self.queries, dense, self.sparse)

    def scores(self, tile: Tile) -> Iterator[tuple[Array, Array]]:
        """Some queries at a time, with their scores by query and row."""
        count, (width, rows) = len(self.queries), tile.dense.shape
        # A shallow product is quickest inside the cache; a deep one gains more from long operands.
        step = max(16, (SHALLOW_SCORES if width <= 48 and self.sparse is None else DEEP_SCORES) // rows)
        for start in range(0, count, step):
            scores = self.dense[start : start + step] @ tile.dense
            if self.sparse is not None:
                scores += (
                    (self.sparse if step >= count else self.sparse[start : start + step]) @ tile.sparse
                ).toarray()
            yield self.queries[start : start + step], scores

    def likeliest(self, tiles: list[Tile], k: int) -> Array:
        """For each query, k distinct rows with low bounds in the first few tiles.

        Each row's place is written into the last bits of its score. Minima over groups of rows then
        carry their places with them, and only those minima need sorting.
        """
        tiles = tiles[: np.searchsorted(np.cumsum([len(tile.rows) for tile in tiles]), 16 * k) + 1]
        rows = np.concatenate([tile.rows for tile in tiles])
        places = np.arange(len(rows), dtype=np.int32)[:, None]
        last_bits = np.int32((1 << len(rows).bit_length()) - 1)
        depth, best = max(1, len(rows) // (4 * k + 8)), []
        for part in slices(len(self.queries), max(16, SHALLOW_SCORES // len(rows))):
            some = Probe(
                self.queries[part], self.dense[part], None if self.sparse is None else self.sparse[part]
            )
            scores = [some._by_row(tile) for tile in tiles]
            keys = (scores[0] if len(tiles) == 1 else np.vstack(scores)).view(np.int32)
            keys &= ~last_bits
            keys |= places
            whole = len(rows) // depth * depth
            minima = np.vstack([keys[:whole].reshape(depth, -1, keys.shape[1]).min(axis=0), keys[whole:]])
            best.append(np.sort(np.ascontiguousarray(minima.T))[:, :k])
        return rows[np.concatenate(best) & last_bits]

    def _by_row(self, tile: Tile) -> Array:
        scores = tile.dense.T @ self.dense.T
        if self.sparse is not None:
            scores += (self.sparse @ tile.sparse).toarray().T
        return scores[: len(tile.rows)]


class Sieve:
    """Scans tiles for the rows that the bound cannot put beyond a query's ceiling.

    Hits are rare, so a tile only yields the runs of eight scores that hold one. Working out whose
    they are waits until there are many, which keeps the interpreter out of the inner loop.
    """

    def __init__(self, shortlist: Shortlist, precision: Precision) -> None:
        self._shortlist, self._precision = shortlist, precision
        self._found: list[tuple[Array, Array, Array, Array]] = []
        self._runs = 0
        self.refresh()

    @property
    def full(self) -> bool:
        return self._runs > MOST_RUNS

    def refresh(self) -> None:
        """Hand the hits over, and take up the lower ceilings that they lead to."""
        self.hand_over()
        self._shortlist.tighten()
        to_scores = self._precision.scale**2
        self._ceilings = np.minimum(self._shortlist.ceiling, HIGHEST_CEILING / to_scores)
        self.ceilings = self._ceilings * (to_scores * (1 + self._precision.error)) + UNDERFLOW

    def scan(self, probe: Probe, tile: Tile) -> None:
        """`probe` must be `less(self.ceilings)`."""
        for queries, scores in probe.scores(tile):
            runs = ((scores <= 0).view(np.uint64).ravel() != 0).nonzero()[0]
            if len(runs):
                self._found.append((runs, scores.reshape(-1, 8).take(runs, axis=0), queries, tile.rows))
                self._runs += len(runs)
                if self._runs > 2 * MOST_RUNS:
                    self.hand_over()

    def hand_over(self) -> None:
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
        self._shortlist.offer(query, rows[starts_of(row_counts)[source] + row], floors)
