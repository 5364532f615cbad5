"""The kernel for text: a sparse product over the rare terms, plus a dense one over all else.

Rare terms carry most of a TF-IDF vector's weight. So, as in MaxScore (Turtle and Flood, 1995), once a
query has fair neighbours, the dense coordinates alone can seldom bring a row within its limit. Then only
the rows that share enough of its rare terms get a dense product at all.
"""

from collections.abc import Sequence

import numpy as np

from knncli.core import csr
from knncli.core.arrays import Bools, Floats, Ints
from knncli.core.frozen import frozen
from knncli.core.points import Points
from knncli.core.threads import slices
from knncli.metrics.lower_bound import LowerBoundEmbedding
from knncli.neighbours.candidates import Candidates
from knncli.neighbours.kernel import SCORES_AT_ONCE, Probe, rare_true
from knncli.neighbours.mismatches import Mismatches
from knncli.neighbours.precision import Precision

SPARSE_SCORES_AT_ONCE = 1 << 23  # a call to SciPy costs too much to be made for fewer
GATHER_COST = 8  # of one row's dense product by itself, beside its share of a whole tile's


@frozen
class SparseTile:
    rows: Ints  # (rows,)
    operand: Floats  # float32 (rows, width + 2)
    postings: csr.Matrix  # float32 (terms, rows)
    dense_norms: Floats  # (rows,)
    mismatches: Ints | None  # from `Mismatches.of_rows`


@frozen
class SparseKernel:
    embedding: LowerBoundEmbedding
    precision: Precision
    mismatches: Mismatches | None  # for the categories that the embedding leaves out
    tile_rows: int

    def tiles(
        self, rows: Ints, points: Points, coordinates: Floats, centres: Floats | None, parts: list[slice]
    ) -> list[SparseTile]:
        terms = self.embedding.sparse(points)
        operand = self.precision.operand(coordinates, None, csr.squared_norms(terms))
        terms = (terms * self.precision.scale).astype(np.float32)

        def tile(part: slice) -> SparseTile:
            codes = None if self.mismatches is None else self.mismatches.of_rows(points.take(part))
            return SparseTile(
                rows[part], operand[part], terms[part].T.tocsr(), _dense_norms(operand[part]), codes
            )

        return list(map(tile, parts))

    def scanner(self, queries: Points, coordinates: Floats) -> "SparseScanner":
        return SparseScanner(self, queries, coordinates)


class SparseScanner:
    """A score is the dense product of the operands plus the sparse product, which is never positive."""

    def __init__(self, kernel: SparseKernel, queries: Points, coordinates: Floats) -> None:
        self._kernel, self._queries, self._coordinates = kernel, queries, coordinates
        terms = kernel.embedding.sparse(queries)
        self._operand = kernel.precision.query_operand(coordinates, None, csr.squared_norms(terms))
        self._dense_norms = _dense_norms(self._operand)
        self._terms = (terms * (-2 * kernel.precision.scale)).astype(np.float32)
        if kernel.mismatches is not None:
            self._codes = kernel.mismatches.of_queries(queries)

    def thresholds(self, limits: Floats) -> Floats:
        radii = self._kernel.embedding.radii(limits, self._queries, self._coordinates)
        return self._kernel.precision.thresholds(radii)

    def seed_scores(self, query_ids: Ints, probes: Sequence[Probe], rows: int) -> Floats:
        scores = np.empty((rows, len(query_ids)), np.float32)
        for some, tiles in probes:
            asked = query_ids[some]
            found = [self._scores(asked, tile, self._terms[asked] @ tile.postings) for tile in tiles]
            scores[:, some] = np.hstack(found).T[:rows]
        return scores

    def scan(self, candidates: Candidates, query_ids: Ints, probes: Sequence[Probe]) -> None:
        for some, tiles in probes:
            for part in slices(some.stop - some.start, SPARSE_SCORES_AT_ONCE // len(tiles[0].rows)):
                asked = query_ids[some][part]
                terms = self._terms[asked]
                for tile in tiles:
                    sparse_scores = terms @ tile.postings
                    undecided = self._offer_sharing_rows(candidates, asked, tile, sparse_scores)
                    self._offer_any_rows(candidates, asked, np.flatnonzero(undecided), tile, sparse_scores)

    def _offer_sharing_rows(
        self, candidates: Candidates, asked: Ints, tile: SparseTile, sparse_scores: csr.Matrix
    ) -> Bools:
        """Deal with the queries that only a few rows can be near, and say which are left: (asked,)."""
        # By Cauchy-Schwarz, no row of the tile has a dense product below this.
        least = self._operand[asked, -1] - self._dense_norms[asked] * tile.dense_norms.max()
        needed = candidates.thresholds[asked] - (least + tile.operand[:, -2].min())
        undecided = needed >= 0
        if undecided.all():
            return undecided
        needed = np.nextafter(np.where(undecided, -np.inf, needed).astype(np.float32), np.float32(0))
        enough = np.flatnonzero(sparse_scores.data <= np.repeat(needed, csr.row_lengths(sparse_scores)))
        counts = np.diff(enough.searchsorted(sparse_scores.indptr))
        undecided |= counts * GATHER_COST > len(tile.rows)
        enough = enough[np.repeat(~undecided, counts)]
        query, row = np.repeat(asked, counts * ~undecided), sparse_scores.indices.take(enough)
        scores = sparse_scores.data.take(enough)
        for part in slices(len(row), SCORES_AT_ONCE // (4 * tile.operand.shape[1])):
            left, right = self._operand.take(query[part], axis=0), tile.operand.take(row[part], axis=0)
            scores[part] += np.einsum("ij,ij->i", left, right)
        hits = np.flatnonzero(scores <= candidates.thresholds.take(query))
        candidates.offer(query.take(hits), tile.rows.take(row.take(hits)), scores.take(hits).astype(float))
        return undecided

    def _offer_any_rows(
        self, candidates: Candidates, asked: Ints, lines: Ints, tile: SparseTile, sparse_scores: csr.Matrix
    ) -> None:
        """Score the whole tile for the queries at `lines` of `asked`."""
        for part in slices(len(lines), SCORES_AT_ONCE // len(tile.rows)):
            query = asked[lines[part]]
            scores = self._scores(query, tile, sparse_scores[lines[part]])
            hits = rare_true(scores <= candidates.thresholds[query, None].astype(np.float32))
            line, row = np.divmod(hits, len(tile.rows))
            candidates.offer(query.take(line), tile.rows.take(row), scores.take(hits).astype(float))

    def _scores(self, query: Ints, tile: SparseTile, sparse_scores: csr.Matrix) -> Floats:
        """float32 (queries, rows)."""
        scores = sparse_scores.toarray()
        scores += self._operand[query] @ tile.operand.T
        if (mismatches := self._kernel.mismatches) is not None and tile.mismatches is not None:
            step = np.float32(mismatches.score_step(self._kernel.precision.scale))
            scores += mismatches.count(self._codes[..., query], tile.mismatches) * step
        return scores


def _dense_norms(operand: Floats) -> Floats:
    return np.sqrt(np.einsum("ij,ij->i", operand[:, :-2], operand[:, :-2], dtype=float))
