"""Lower bounds on squared distance, a cache-sized tile at a time, from one float32 matrix product.

With a and b the centred coordinates of a query and a row, the product of [-2a, 1, (1-e)|a|² - c]
and [b, (1-e)|b|², 1] is |a-b|² - e(|a|²+|b|²) - c. Rounding the inputs and summing w+2 products in
any order errs by less than (w+8)u(2|a|²+2|b|²+c), where u = 2⁻²⁴ (Higham's bound for dot products).
With e = 4(w+8)u and c raised by the factor 1+e, a positive result proves that |a-b|² exceeds c.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from knncli.core.ragged import Array
from knncli.core.sparse import Sparse
from knncli.core.threads import slices
from knncli.search.shortlist import Shortlist

TILE_ROWS = 512
TILE_SCORES = 1 << 17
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
    rows: Array
    dense: Array
    sparse: Any  # a SciPy matrix, or None

    @staticmethod
    def cut(
        rows: Array, coordinates: Array, sparse: Sparse | None, centre: Array, precision: Precision
    ) -> "Tile":
        rest = None if sparse is None else sparse.times(precision.scale).to_scipy()
        return Tile(rows, precision.operand(coordinates, centre, sparse), rest)


class Probe:
    """Some of a block's queries, set up to be multiplied with the tiles around one centre."""

    def __init__(
        self, queries: Array, coordinates: Array, sparse: Sparse | None, centre: Array, precision: Precision
    ) -> None:
        self._queries, self._precision = queries, precision
        operand = precision.operand(coordinates, centre, sparse)
        self._norms = operand[:, -2].astype(float)
        self._dense = np.multiply(operand.T, np.float32(-2), order="C")
        self._dense[-2], self._dense[-1] = 1, self._norms
        self._sparse = None if sparse is None else sparse.times(-2 * precision.scale).to_scipy().T.tocsr()

    def _scores(self, tile: Tile, part: slice) -> Array:
        scores = tile.dense @ self._dense[:, part]
        if self._sparse is not None:
            whole = scores.shape[1] == len(self._queries)
            scores += (tile.sparse @ (self._sparse if whole else self._sparse[:, part])).toarray()
        return scores

    def _parts(self, tile: Tile) -> list[slice]:
        # A deep product gains more from long operands than from keeping its result in cache.
        roomy = self._sparse is not None or len(self._dense) > 64
        return slices(len(self._queries), max(64, TILE_SCORES * (8 if roomy else 1) // len(tile.rows)))

    def likeliest(self, tiles: list[Tile], k: int) -> Array:
        """For each query, the k rows with the lowest bounds in the first few tiles."""
        tiles = tiles[: np.searchsorted(np.cumsum([len(tile.rows) for tile in tiles]), 4 * k) + 1]
        rows = np.concatenate([tile.rows for tile in tiles])
        best = np.empty((len(self._queries), k), np.intp)
        for part in self._parts(tiles[0]):
            scores = np.hstack([self._scores(tile, part).T for tile in tiles])
            best[part] = np.argpartition(np.ascontiguousarray(scores), k - 1, axis=1)[:, :k]
        return rows[best]

    def scan(self, tiles: list[Tile], shortlist: Shortlist) -> None:
        """Offer every row of `tiles` that the bound cannot put beyond a query's ceiling."""
        to_scores, known = self._precision.scale**2, None
        for tile in tiles:
            if known is not shortlist.ceiling:
                known = shortlist.ceiling
                ceiling = np.minimum(known[self._queries], 1e36 / to_scores)
                self._dense[-1] = self._norms - (
                    ceiling * to_scores * (1 + self._precision.error) + UNDERFLOW
                )
            for part in self._parts(tile):
                scores = self._scores(tile, part)
                hits = (scores.ravel() <= 0).nonzero()[0]
                if len(hits):
                    row, query = np.divmod(hits, scores.shape[1])
                    query += part.start
                    floor = ceiling[query] + scores.take(hits).astype(float) / to_scores
                    shortlist.offer(self._queries[query], tile.rows[row], floor)
