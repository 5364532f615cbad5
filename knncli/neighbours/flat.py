"""A flat scan: every query meets every tile."""

import numpy as np

from knncli.core import csr
from knncli.core.arrays import Floats, Ints
from knncli.core.frozen import frozen
from knncli.core.points import Points
from knncli.core.ragged import GOLDEN_RATIO, spread_sample
from knncli.core.threads import in_parallel
from knncli.metrics.exact import ExactDistance
from knncli.metrics.lower_bound import LowerBoundEmbedding
from knncli.neighbours.candidates import Candidates
from knncli.neighbours.kernel import BlockScanner, Kernel, Probe, Tile, seed_rows
from knncli.neighbours.pairs import Pairs

STAGE_GROWTH = 3  # limits are tightened each time that this many times as many tiles have been scanned
VECTOR_BYTES = 64  # with a multiple of this many rows, every line of a tile is aligned alike
DEVIATIONS = 3  # of safety in a guessed limit, so that it is too small for about one query in 300


def sample_size(points: int, k: int) -> int:
    """A larger sample costs more to rank, and guesses tighter limits, under which fewer rows are offered."""
    return 256 + min(points // 40, 2048) + 4 * k


@frozen
class FlatSearch:
    exact: ExactDistance
    embedding: LowerBoundEmbedding
    kernel: Kernel
    tiles: list[Tile]
    sample: list[Tile]  # rows spread over the table, to guess limits from
    block_size = 1024

    @staticmethod
    def build(exact: ExactDistance, embedding: LowerBoundEmbedding, kernel: Kernel, k: int) -> "FlatSearch":
        points = exact.points

        def pack(rows: Ints) -> Tile:
            some = points.take(rows)
            return kernel.tiles(rows, some, embedding.dense(some), None, [slice(0, len(rows))])[0]

        def packed(rows: Ints) -> list[Tile]:
            size = -(-len(rows) // -(-len(rows) // kernel.tile_rows))
            size += -size % VECTOR_BYTES
            parts = [slice(start, start + size) for start in range(0, len(rows), size)]
            # Striding by the golden ratio makes every stage a fair sample of a sorted file.
            order = np.argsort(np.arange(len(parts)) * GOLDEN_RATIO % 1)
            return list(in_parallel(pack, (rows[parts[at]] for at in order)))

        rows = np.arange(len(points))
        if embedding.has_sparse_part:  # the sparse kernel can skip more where a tile's norms are alike
            rows = np.argsort(csr.squared_norms(embedding.sparse(points)))
        sample = spread_sample(len(rows), sample_size(len(rows), k))
        return FlatSearch(exact, embedding, kernel, packed(rows), packed(sample))

    def order(self, queries: Points) -> Ints | None:
        return None

    def nearest(self, queries: Points, k: int) -> Pairs:
        """Starts from a guess at each k-th distance, and searches again where it proves too small."""
        scanner, candidates = self._start(queries, k)
        sample_rows = sum(len(tile.rows) for tile in self.sample)
        # How many of the k nearest are in the sample is about Poisson.
        mean = k * sample_rows / len(self.exact.points)
        rank = min(int(mean + DEVIATIONS * np.sqrt(mean) + 2), k, sample_rows)
        everyone = [Probe(slice(0, len(queries)), self.sample)]
        guesses = candidates.seed(seed_rows(scanner, np.arange(len(queries)), everyone, sample_rows, rank))
        found = self._scan(scanner, candidates)
        failed = found.kth_distances(len(queries), k) > guesses
        if not failed.any():
            return found
        scanner, candidates = self._start(queries.take(np.flatnonzero(failed)), k)
        candidates.lower_limits(np.inf)
        again = self._scan(scanner, candidates)
        again = Pairs(np.flatnonzero(failed)[again.query], again.point, again.distance)
        found = Pairs.joined([found.take(np.flatnonzero(~failed[found.query])), again])
        return found.take(np.argsort(found.query, kind="stable"))

    def within(self, queries: Points, limits: Floats) -> Pairs:
        scanner, candidates = self._start(queries, None)
        candidates.lower_limits(limits)
        return self._scan(scanner, candidates)

    def _start(self, queries: Points, k: int | None) -> tuple[BlockScanner, Candidates]:
        scanner = self.kernel.scanner(queries, self.embedding.dense(queries))
        return scanner, Candidates(self.exact, queries, k, scanner.thresholds)

    def _scan(self, scanner: BlockScanner, candidates: Candidates) -> Pairs:
        count, done, stop = len(candidates.limits), 0, len(self.sample)
        while done < len(self.tiles):
            candidates.tighten()
            scanner.scan(candidates, np.arange(count), [Probe(slice(0, count), self.tiles[done:stop])])
            done, stop = stop, stop * STAGE_GROWTH
        return candidates.finish()
