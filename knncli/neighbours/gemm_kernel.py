"""The kernel for Euclidean distance and its kin: one float32 matrix product (GEMM) for each tile.

Each query's threshold is folded into its operand, so a product of at most zero is a hit.
"""

from collections.abc import Sequence

import numpy as np

from knncli.core.arrays import Floats, Ints
from knncli.core.frozen import frozen
from knncli.core.points import Points
from knncli.core.ragged import starts_of
from knncli.metrics.lower_bound import LowerBoundEmbedding
from knncli.neighbours.candidates import Candidates
from knncli.neighbours.kernel import SCORES_AT_ONCE, WORD, Probe, aligned_empty, unpacked_positions
from knncli.neighbours.mismatches import Mismatches
from knncli.neighbours.precision import Precision

MOST_RUNS = 1 << 17  # that are held before their hits are offered


@frozen
class GemmTile:
    rows: Ints  # (rows,)
    operand: Floats  # float32 (width + 2, rows)
    centre: Floats | None  # (width,), if the tile has its own origin
    mismatches: Ints | None  # from `Mismatches.of_rows`


@frozen
class GemmKernel:
    embedding: LowerBoundEmbedding
    precision: Precision
    mismatches: Mismatches | None  # for the categories that the embedding leaves out
    centred_cells: bool
    tile_rows: int

    def tiles(
        self, rows: Ints, points: Points, coordinates: Floats, centres: Floats | None, parts: list[slice]
    ) -> list[GemmTile]:
        centres = centres if self.centred_cells else None
        origins = (
            None if centres is None else centres.repeat([part.stop - part.start for part in parts], axis=0)
        )
        operand = self.precision.operand(coordinates, origins)
        return [
            GemmTile(
                rows[part],
                operand[part].T.copy(),
                None if centres is None else centres[at],
                None if self.mismatches is None else self.mismatches.of_rows(points.take(part)),
            )
            for at, part in enumerate(parts)
        ]

    def scanner(self, queries: Points, coordinates: Floats) -> "GemmScanner":
        return GemmScanner(self, queries, coordinates)


class GemmScanner:
    def __init__(self, kernel: GemmKernel, queries: Points, coordinates: Floats) -> None:
        self._kernel, self._mismatches = kernel, kernel.mismatches
        self._queries, self._coordinates = queries, coordinates
        self._operand = None if kernel.centred_cells else kernel.precision.query_operand(coordinates)
        self._buffer = aligned_empty(SCORES_AT_ONCE + WORD, np.float32)
        # With mismatches, scores are counted in their steps, so that the two can be added.
        self._score_unit = 1.0
        if kernel.mismatches is not None:
            self._codes = kernel.mismatches.of_queries(queries)
            self._score_unit = kernel.mismatches.score_step(kernel.precision.scale)

    def thresholds(self, limits: Floats) -> Floats:
        radii = self._kernel.embedding.radii(limits, self._queries, self._coordinates)
        return self._kernel.precision.thresholds(radii) / self._score_unit

    def seed_scores(self, query_ids: Ints, probes: Sequence[Probe], rows: int) -> Floats:
        scores = np.empty((rows, len(query_ids)), np.float32)
        shared = None if self._kernel.centred_cells else self._operand_of(query_ids, probes)
        for some, tiles in probes:
            done = 0
            for tile in tiles:
                count, asked = min(len(tile.rows), rows - done), query_ids[some]
                operand = (
                    self._operand_of(asked, [Probe(slice(None), [tile])]) if shared is None else shared[some]
                )
                found = np.matmul(tile.operand[:, :count].T, operand.T, out=scores[done : done + count, some])
                if self._mismatches is not None and tile.mismatches is not None:
                    found += self._mismatches.count(self._codes[..., asked], tile.mismatches[:, :count]).T
                done += count
        return scores

    def scan(self, candidates: Candidates, query_ids: Ints, probes: Sequence[Probe]) -> None:
        operand = self._operand_of(query_ids, probes)
        operand[:, -1] -= candidates.thresholds.take(query_ids)
        codes = None if self._mismatches is None else self._codes[..., query_ids]
        # Adding mismatches takes more passes over the scores, which had better stay in cache.
        most_scores = SCORES_AT_ONCE if codes is None else SCORES_AT_ONCE // 4
        hits = _Hits(self._buffer[: most_scores + WORD], candidates, query_ids, self._kernel.precision.error)
        for some, tiles in probes:
            for tile in tiles:
                step = most_scores // len(tile.rows)
                for start in range(some.start, some.stop, step):
                    part = slice(start, min(start + step, some.stop))
                    scores = np.matmul(operand[part], tile.operand, out=hits.room(part, tile.rows))
                    if self._mismatches is not None and codes is not None:
                        scores += self._mismatches.count(codes[..., part], tile.mismatches)
        hits.offer()

    def _operand_of(self, query_ids: Ints, probes: Sequence[Probe]) -> Floats:
        """A new float32 (query ids, width + 2), around the origin of each probe's first tile."""
        if self._operand is not None:
            operand = self._operand.take(query_ids, axis=0)
        else:
            centres = np.zeros((len(query_ids), self._coordinates.shape[1]))
            for some, tiles in probes:
                centres[some] = tiles[0].centre
            operand = self._kernel.precision.query_operand(self._coordinates.take(query_ids, axis=0), centres)
        if self._mismatches is not None:
            operand *= np.float32(1 / self._score_unit)
        return operand


class _Hits:
    """Successive products are written into one buffer, which is searched for hits whenever it is full.

    Hits are rare, so that search only keeps the runs of WORD scores that hold one. Working out whose they
    are waits until there are many. A score's `position` counts from the start of the first product.
    """

    def __init__(self, buffer: Floats, candidates: Candidates, query_ids: Ints, error: float) -> None:
        self._buffer, self._candidates, self._query_ids = buffer, candidates, query_ids
        # Adding the threshold back to a score gives a lower bound, once its own rounding is allowed for.
        self._thresholds = candidates.thresholds * (1 - error)
        self._clear()

    def _clear(self) -> None:
        self._products: list[tuple[int, int, Ints]] = []  # position, first of the query ids, tile's rows
        self._runs: list[tuple[Ints, Floats]] = []  # positions divided by WORD, and scores: (runs, WORD)
        self._used = self._buffer_position = self._run_count = 0

    def room(self, queries: slice, rows: Ints) -> Floats:
        """Where to write the product of some of the query ids and a tile: (queries, rows)."""
        size = (queries.stop - queries.start) * len(rows)
        if self._used + size > len(self._buffer) - WORD:
            self._empty_buffer()
            if self._run_count > MOST_RUNS:
                self.offer()
        self._products.append((self._buffer_position + self._used, queries.start, rows))
        self._used += size
        return self._buffer[self._used - size : self._used].reshape(-1, len(rows))

    def offer(self) -> None:
        """Pass every hit so far to the candidates."""
        self._empty_buffer()
        if self._run_count:
            runs, scores = (np.concatenate(parts) for parts in zip(*self._runs, strict=True))
            hits = (scores.ravel() <= 0).nonzero()[0]
            query, row = self._pairs_at(unpacked_positions(runs, hits))
            self._candidates.offer(query, row, self._thresholds.take(query) + scores.take(hits))
        self._clear()

    def _empty_buffer(self) -> None:
        scores = self._buffer[: self._used + -self._used % WORD]
        scores[self._used :] = 1
        runs = ((scores <= 0).view(np.uint64) != 0).nonzero()[0]
        self._runs.append((runs + self._buffer_position // WORD, scores.reshape(-1, WORD).take(runs, axis=0)))
        self._used = 0
        self._buffer_position += len(scores)
        self._run_count += len(runs)

    def _pairs_at(self, positions: Ints) -> tuple[Ints, Ints]:
        """The query and the row of the score at each of the rising positions."""
        product_positions, first_queries, tile_rows = zip(*self._products, strict=True)
        tile_lengths = np.array([len(rows) for rows in tile_rows], np.uint32)
        counts = np.diff(positions.searchsorted(product_positions), append=len(positions))
        in_product = (positions - np.repeat(product_positions, counts)).astype(np.uint32)
        line, column = np.divmod(in_product, np.repeat(tile_lengths, counts))
        query = self._query_ids.take(np.repeat(first_queries, counts) + line)
        return query, np.concatenate(tile_rows).take(np.repeat(starts_of(tile_lengths)[:-1], counts) + column)
