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
from knncli.neighbours.candidates import Candidates, search_with_guesses
from knncli.neighbours.kernel import CACHE_LINE, BlockScanner, Kernel, Probe, Tile, seed_rows
from knncli.neighbours.pairs import Pairs

STAGE_GROWTH = 2  # limits are tightened each time that this many times as many tiles have been scanned
WRONG_GUESSES = 2e-4  # the share of first limits that are too small. Each costs its block a second scan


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
    block_size = 2048

    @staticmethod
    def build(exact: ExactDistance, embedding: LowerBoundEmbedding, kernel: Kernel, k: int) -> "FlatSearch":
        points = exact.points

        def pack(rows: Ints) -> Tile:
            some = points.take(rows)
            return kernel.tiles(rows, some, embedding.dense(some), None, [slice(0, len(rows))])[0]

        def packed(rows: Ints) -> list[Tile]:
            size = -(-len(rows) // -(-len(rows) // kernel.tile_rows))
            size += -size % CACHE_LINE  # so that every line of a tile is aligned alike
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
        def scan(asked: Points, may_guess: bool) -> Candidates:
            scanner, candidates = self._start(asked, k)
            if may_guess:
                rows = sum(len(tile.rows) for tile in self.sample)
                rank = min(_safe_rank(k, rows / len(self.exact.points)), rows)
                everyone = [Probe(slice(0, len(asked)), self.sample)]
                candidates.seed(
                    seed_rows(scanner, np.arange(len(asked)), everyone, rows, rank), may_guess=True
                )
            else:
                candidates.lower_limits(np.inf)
            return self._scan(scanner, candidates)

        return search_with_guesses(scan, queries, k)

    def within(self, queries: Points, limits: Floats) -> Pairs:
        scanner, candidates = self._start(queries, None)
        candidates.lower_limits(limits)
        return self._scan(scanner, candidates).finish()

    def _start(self, queries: Points, k: int | None) -> tuple[BlockScanner, Candidates]:
        scanner = self.kernel.scanner(queries, self.embedding.dense(queries))
        return scanner, Candidates(self.exact, queries, k, scanner.thresholds)

    def _scan(self, scanner: BlockScanner, candidates: Candidates) -> Candidates:
        count, done, stop = len(candidates.limits), 0, len(self.sample)
        while done < len(self.tiles):
            candidates.tighten()
            scanner.scan(candidates, np.arange(count), [Probe(slice(0, count), self.tiles[done:stop])])
            done, stop = stop, stop * STAGE_GROWTH
        return candidates


def _safe_rank(k: int, share: float) -> int:
    """The first rank in a sample, of that share of the points, that is almost never among the k nearest."""
    if share >= 1:
        return k
    # How many of the k nearest are in the sample is binomial.
    counts = np.arange(k)
    log_steps = np.log((k - counts) / (counts + 1) * share / (1 - share))
    chances = np.exp(k * np.log1p(-share) + np.append(0, np.cumsum(log_steps)))
    return min(int(np.count_nonzero(1 - np.cumsum(chances) > WRONG_GUESSES)) + 1, k)
