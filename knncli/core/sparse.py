"""Compressed sparse rows. SciPy multiplies them, but takes too long to import for a small job."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from knncli.core.ragged import Array, ranges, starts_of


@dataclass(frozen=True)
class Sparse:
    """Row i holds `values[starts[i]:starts[i + 1]]`, at columns that rise within the row."""

    starts: Array
    columns: Array
    values: Array
    width: int

    @staticmethod
    def summing(rows: Array, columns: Array, values: Array | None, shape: tuple[int, int]) -> "Sparse":
        """Add up `values`, or count, the entries that fall on each cell."""
        width = max(shape[1], 1)
        keys = rows.astype(np.int64) * width + columns
        if values is None:
            cells, sums = np.unique(keys, return_counts=True)
        else:
            cells, cell_of = np.unique(keys, return_inverse=True)
            sums = np.bincount(cell_of, values, len(cells))
        starts = np.searchsorted(cells, np.arange(shape[0] + 1) * width)
        return Sparse(starts, (cells % width).astype(np.int32), sums.astype(float), shape[1])

    @staticmethod
    def one_hot(codes: Array, width: int) -> "Sparse":
        """A 1 at each row's code; a negative code leaves the row empty."""
        known = codes >= 0
        return Sparse(starts_of(known), codes[known], np.ones(np.count_nonzero(known)), width)

    @staticmethod
    def side_by_side(parts: Sequence["Sparse"]) -> "Sparse":
        offsets = starts_of(np.array([part.width for part in parts]))
        order = np.argsort(np.concatenate([part.rows for part in parts]), kind="stable")
        columns = np.concatenate([part.columns + at for part, at in zip(parts, offsets, strict=False)])
        values = np.concatenate([part.values for part in parts])
        starts = np.sum([part.starts for part in parts], axis=0)
        return Sparse(starts, columns[order], values[order], int(offsets[-1]))

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def lengths(self) -> Array:
        return np.diff(self.starts)

    @property
    def rows(self) -> Array:
        """The row of each stored value."""
        return np.repeat(np.arange(len(self), dtype=np.int32), self.lengths)

    @cached_property
    def squared_norms(self) -> Array:
        return self.row_sums(self.values**2)

    def row_sums(self, per_value: Array) -> Array:
        sums = np.zeros(len(self))
        filled = self.lengths > 0
        sums[filled] = np.add.reduceat(per_value, self.starts[:-1][filled], dtype=float)
        return sums

    def take(self, rows: Array | slice) -> "Sparse":
        lengths = self.lengths[rows]
        entries: Array | slice
        if isinstance(rows, slice):
            first, last, _ = rows.indices(len(self))
            entries = slice(self.starts[first], self.starts[last])
        else:
            entries = ranges(self.starts[rows], lengths)
        return Sparse(starts_of(lengths), self.columns[entries], self.values[entries], self.width)

    def keeping(self, entries: Array) -> "Sparse":
        starts = starts_of(entries)[self.starts]
        return Sparse(starts, self.columns[entries], self.values[entries], self.width)

    def times(self, factors: Array | float) -> "Sparse":
        return replace(self, values=self.values * factors)

    def times_rows(self, factors: Array) -> "Sparse":
        return self.times(np.repeat(factors, self.lengths))

    def unit_rows(self) -> "Sparse":
        return self.times_rows(1 / np.sqrt(np.where(self.squared_norms > 0, self.squared_norms, 1)))

    def dense(self) -> Array:
        matrix = np.zeros((len(self), self.width))
        matrix[self.rows, self.columns] = self.values
        return matrix

    def to_scipy(self, dtype: type = np.float32) -> Any:
        from scipy.sparse import csr_array

        index = np.int32 if max(len(self.values), self.width) < 1 << 31 else np.int64
        parts: tuple[Array, ...] = (
            self.values.astype(dtype),
            self.columns.astype(index),
            self.starts.astype(index),
        )
        return csr_array(parts, shape=(len(self), self.width))
