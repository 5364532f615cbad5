"""The user-by-item matrix of a log."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from knncli.core import csr
from knncli.core.arrays import AnyArray, Floats, Ints
from knncli.core.frozen import frozen
from knncli.core.threads import in_parallel, slices

ENTRIES_IN_A_SLICE = 1 << 18  # a temporary the size of a large log costs more to allocate than to fill


@frozen
class Interactions:
    # (users, items), float32. A strength runs from 0, for an item that was seen but not liked, to 1.
    matrix: csr.Matrix
    ages: Floats | None = None  # (entries,): the share of the log's events that came later

    @cached_property
    def positive(self) -> csr.Matrix:
        """Without the entries that are only seen."""
        if self.matrix.data.all():
            return self.matrix
        positive = self.matrix.copy()
        positive.eliminate_zeros()
        return positive

    @cached_property
    def binary(self) -> csr.Matrix:
        """`positive` with every strength 1. It is that very matrix if they all are already."""
        return self.positive if (self.positive.data == 1).all() else binarised(self.positive)

    @cached_property
    def by_item(self) -> csr.Matrix:
        """The transpose of `positive`. Worth building only for many lists."""
        return self.positive.T.tocsr()

    @cached_property
    def _degrees(self) -> tuple[Floats, Floats]:
        """Of the users and of the items."""

        def add_up(rows: slice) -> tuple[Floats, AnyArray]:
            part = self.matrix[rows]
            squares = np.square(part.data, dtype=float)
            return csr.row_sums(part, squares), np.bincount(part.indices, squares, part.shape[1])

        users, items = self.matrix.shape
        parts = slices(users, ENTRIES_IN_A_SLICE * users // max(self.matrix.nnz, 1))
        by_user, by_item = [], np.zeros(items)
        for user_part, item_part in in_parallel(add_up, parts):
            by_user.append(user_part)
            by_item += item_part
        return np.concatenate(by_user), by_item

    @property
    def user_degrees(self) -> Floats:
        """(users,): each row's squared norm, which is its number of items if all strengths are 1."""
        return self._degrees[0]

    @property
    def item_degrees(self) -> Floats:
        """(items,): each column's squared norm."""
        return self._degrees[1]

    @property
    def active_shape(self) -> tuple[int, int]:
        """How many users like something, and how many items somebody likes."""
        return int(np.count_nonzero(self.user_degrees)), int(np.count_nonzero(self.item_degrees))

    @cached_property
    def inverse_item_norms(self) -> Floats:
        """(items,), float32."""
        return (np.maximum(self.item_degrees, 1e-12) ** -0.5).astype(np.float32)

    @cached_property
    def user_counts(self) -> Ints:
        """(items,): how many users like each."""
        return np.bincount(self.matrix.indices[self.matrix.data > 0], minlength=self.matrix.shape[1])

    @cached_property
    def popularity_order(self) -> Ints:
        """The items that anybody likes, those with the most users first."""
        return np.lexsort((-self.item_degrees, -self.user_counts))[: np.count_nonzero(self.user_counts)]

    def users_of(self, items: Ints) -> csr.Matrix:
        """Those rows of `by_item`, found by one scan: (len(items), users)."""
        found = self.matrix[:, items].T.tocsr()
        found.eliminate_zeros()
        return found

    def decayed(self, half_life: float | None) -> "Interactions":
        """With each strength halved for every `half_life` of its age."""
        if half_life is None or self.ages is None:
            return self
        strengths = self.matrix.data * (0.5 ** (self.ages / half_life)).astype(np.float32)
        return replace(self, matrix=csr.with_data(self.matrix, strengths))


def degree_weights(degrees: Floats, power: float) -> Floats:
    """degrees ** power in float32, where a degree under 1 counts as 1."""
    return (np.maximum(degrees, 1) ** power).astype(np.float32)


def binarised(matrix: csr.Matrix) -> csr.Matrix:
    """With 1 for every stored entry, even a stored 0."""
    return csr.with_data(matrix, np.ones_like(matrix.data))


def scale_columns(matrix: csr.Matrix, factors: Floats) -> csr.Matrix:
    """factors: (columns,)."""
    return csr.with_data(matrix, matrix.data * factors.take(matrix.indices))
