"""What a scan needs from a way of bounding distances.

The points are packed into tiles of some hundreds or thousands of rows. The scan decides which
queries meet which tiles, and its kernel computes a lower bound for each such pair.

Work is handed over in bulk. Each NumPy call may pass Python's lock to another thread and wait to
get it back, so many small calls would leave the cores idle.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import DTypeLike

from knncli.core.arrays import AnyArray, Bools, Floats, Ints
from knncli.core.points import Points
from knncli.core.ragged import starts_of
from knncli.core.threads import slices
from knncli.neighbours.candidates import Candidates

CACHE_LINE = 64  # bytes
SCORES_AT_ONCE = 1 << 19  # pairs that a kernel bounds in one piece, which stays in cache
WORD = 8  # truth values that are tested together, as the bytes of one 64-bit word

Tile = Any  # each kernel has its own kind. All have `rows`, the numbers of their points


class Probe(NamedTuple):
    """A stretch of some list of query numbers, and the tiles that those queries meet."""

    queries: slice
    tiles: Sequence[Tile]


class BlockScanner(Protocol):
    """One block of queries on its way through the tiles. `query_ids` are positions in that block."""

    def thresholds(self, limits: Floats) -> Floats:
        """The largest lower bound that a row within each query's limit can have. Both: (queries,)."""

    def seed_scores(self, query_ids: Ints, probes: Sequence[Probe], rows: int) -> Floats:
        """float32 (rows, query ids): scores that rank the first `rows` rows of each probe's tiles."""

    def scan(self, candidates: Candidates, query_ids: Ints, probes: Sequence[Probe]) -> None:
        """Offer every row whose lower bound is within the query's threshold."""


class Kernel(Protocol):
    @property
    def tile_rows(self) -> int: ...

    def tiles(
        self, rows: Ints, points: Points, coordinates: Floats, centres: Floats | None, parts: list[slice]
    ) -> list[Tile]:
        """A tile for each part of `points`, whose numbers are `rows`.

        coordinates: (points, width), dense. centres: (parts, width), of each part's cell, if any.
        """

    def scanner(self, queries: Points, coordinates: Floats) -> BlockScanner: ...


def aligned_empty(length: int, dtype: DTypeLike) -> AnyArray:
    """Starts at a cache line, since vector stores that straddle two are slower."""
    size = length * np.dtype(dtype).itemsize
    memory = np.empty(size + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + size].view(dtype)


def rare_true(mask: Bools) -> Ints:
    """`np.flatnonzero`, but several times quicker where few are true."""
    flat = mask.reshape(-1)
    whole = len(flat) // WORD * WORD
    words = flat[:whole].view(np.uint64)
    kept = (words != 0).nonzero()[0]
    hits = words.take(kept).view(bool).nonzero()[0]
    return np.concatenate([unpacked_positions(kept, hits), whole + flat[whole:].nonzero()[0]])


def unpacked_positions(kept: Ints, hits: Ints) -> Ints:
    """From positions among the values of the `kept` words to positions among all the values: (hits,)."""
    word = hits // WORD
    return (kept.take(word) - word) * WORD + hits


def seed_rows(scanner: BlockScanner, query_ids: Ints, probes: Sequence[Probe], rows: int, count: int) -> Ints:
    """For each query, `count` distinct rows that score about the lowest: (queries, count).

    `query_ids` lists every query once, the probes cover it in order, and each has at least `rows` rows.
    """
    seeds, stops = np.empty((len(query_ids), count), np.intp), [probe.queries.stop for probe in probes]
    for part in slices(len(query_ids), max(64, SCORES_AT_ONCE // rows)):
        overlapping = probes[bisect_right(stops, part.start) : bisect_left(stops, part.stop) + 1]
        inside = [
            Probe(
                slice(max(some.start, part.start) - part.start, min(some.stop, part.stop) - part.start), tiles
            )
            for some, tiles in overlapping
        ]
        lowest = _lowest_rows(scanner.seed_scores(query_ids[part], inside, rows), count)
        probed_rows = np.concatenate([tile.rows for probe in inside for tile in probe.tiles])
        firsts = starts_of(np.array([sum(len(tile.rows) for tile in probe.tiles) for probe in inside]))
        lowest = lowest + np.repeat(firsts[:-1], [some.stop - some.start for some, _ in inside])[:, None]
        seeds[query_ids[part]] = probed_rows[lowest]
    return seeds


def _lowest_rows(scores: Floats, count: int) -> Ints:
    """float32 (rows, queries), which are overwritten, to (queries, count).

    Each row's number is written into the last bits of its score. Minima over groups of rows then
    carry their numbers with them, and only those minima need sorting.
    """
    keys, (rows, queries) = scores.view(np.int32), scores.shape
    last_bits, group_size = np.int32((1 << rows.bit_length()) - 1), max(1, rows // (4 * count + 8))
    keys &= ~last_bits
    keys |= np.arange(rows, dtype=np.int32)[:, None]
    grouped = rows // group_size * group_size
    minima = np.vstack([keys[:grouped].reshape(group_size, -1, queries).min(axis=0), keys[grouped:]])
    return np.sort(np.ascontiguousarray(minima.T))[:, :count] & last_bits
