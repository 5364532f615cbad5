"""What encoding hands to the search: rows as arrays."""

import numpy as np

from knncli.core import csr
from knncli.core.arrays import AnyArray, Bools, Floats, Ints
from knncli.core.frozen import frozen

UNSEEN = -1  # the code of a level that no training row has
MISSING = -2  # the code of a missing level. Like NaN in numbers, only for a metric that skips missing values


@frozen
class Points:
    numbers: Floats  # (rows, number columns), scaled and C-contiguous
    codes: Ints  # (rows, categories), int32
    tfidf: tuple[csr.Matrix, ...] = ()  # each (rows, terms): not negative, with rows of norm at most 1

    @staticmethod
    def of(numbers: AnyArray, tfidf: tuple[csr.Matrix, ...] = ()) -> "Points":
        """Points without categories. numbers: (rows, columns)."""
        return Points(np.ascontiguousarray(numbers, float), np.empty((len(numbers), 0), np.int32), tfidf)

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def width(self) -> int:
        """A category or a TF-IDF matrix counts as one column."""
        return self.numbers.shape[1] + self.codes.shape[1] + len(self.tfidf)

    @property
    def values_per_row(self) -> int:
        """How many values a row stores, on average."""
        return max(1, self.width + sum(terms.nnz for terms in self.tfidf) // max(len(self), 1))

    def take(self, rows: Ints | slice) -> "Points":
        tfidf = tuple(terms[rows] for terms in self.tfidf)
        if isinstance(rows, slice):
            return Points(self.numbers[rows], self.codes[rows], tfidf)
        return Points(self.numbers.take(rows, axis=0), self.codes.take(rows, axis=0), tfidf)

    def level_counts(self) -> Ints:
        """One more than each category's highest code: (categories,)."""
        return np.array([codes.max(initial=0) + 1 for codes in self.codes.T], np.intp)

    def incomplete_rows(self) -> Bools:
        """Which rows have a missing number or level: (rows,)."""
        return np.isnan(np.einsum("ij->i", self.numbers)) | (self.codes == MISSING).any(axis=1)
