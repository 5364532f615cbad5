"""A log's rows as arrays, and how they add up to a matrix."""

from dataclasses import replace

import numpy as np

from knncli.core import csr
from knncli.core.arrays import Bools, Floats, Ints
from knncli.core.frozen import frozen
from knncli.recommender.logs.interactions import Interactions

FULL_COUNT_QUANTILE = 0.9  # a count above this share of the others has full strength
LEAST_STRENGTH = 0.25  # of any count, since using an item at all says the most


@frozen
class Events:
    """All arrays are (events,)."""

    users: Ints
    items: Ints
    values: Floats  # float32, as in Feedback
    times: Floats | None  # -inf where missing
    shape: tuple[int, int]  # users, items
    are_ratings: bool

    def __len__(self) -> int:
        return len(self.users)

    def take(self, kept: Bools) -> "Events":
        times = None if self.times is None else self.times[kept]
        return replace(
            self, users=self.users[kept], items=self.items[kept], values=self.values[kept], times=times
        )

    def interactions(self) -> Interactions:
        """Repeated ratings are averaged. Counts add up, so returns cancel purchases."""
        matrix = csr.from_entries(self.users, self.items, self.values, self.shape)
        if not self.are_ratings:
            matrix.data = _count_strengths(matrix.data)
        elif matrix.nnz < len(self):
            repeats = csr.from_entries(self.users, self.items, np.ones_like(self.values), self.shape)
            matrix.data /= repeats.data
        return Interactions(matrix, self._ages(matrix))

    def _ages(self, matrix: csr.Matrix) -> Floats | None:
        """For each entry, the share of events that came after its last. A wrong date cannot skew this."""
        if self.times is None:
            return None
        _, moments, counts = np.unique(self.times, return_inverse=True, return_counts=True)
        later = 1 - np.cumsum(counts) / len(self)
        width = np.int64(self.shape[1])
        entry_cells = csr.entry_rows(matrix) * width + matrix.indices
        entries = np.searchsorted(entry_cells, self.users * width + self.items)  # (events,)
        ages = np.ones(matrix.nnz)
        np.minimum.at(ages, entries, np.where(self.values > 0, later[moments], 1))
        return ages


def _count_strengths(counts: Floats) -> Floats:
    """From 0, where nothing is left after returns, to 1, by the logarithm. counts: (entries,), float32."""
    used = counts > 0
    if not used.any() or counts.max() == counts.min(where=used, initial=np.inf):
        return used.astype(np.float32)
    full = np.quantile(counts[used], FULL_COUNT_QUANTILE, method="lower")
    shares = np.log1p(np.clip(counts, 0, full)) / np.log1p(full)
    return (used * (LEAST_STRENGTH + (1 - LEAST_STRENGTH) * shares)).astype(np.float32)
