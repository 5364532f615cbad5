"""The reference set: the training rows, encoded and indexed beside their targets."""

from functools import cached_property

import numpy as np

from knncli.core.arrays import Floats, Ints, Targets
from knncli.core.frozen import frozen
from knncli.encode.dataset import Dataset
from knncli.encode.encoder import Encoder
from knncli.neighbours.index import Index
from knncli.neighbours.results import RowValues

LARGEST_TILT = 30.0  # of a class's trend; it keeps every weight finite


@frozen
class ReferenceSet:
    """A learned encoder gives each row a trend: its network's own estimate of the target.

    A number is voted on as its residual from that trend. A row's vote for its class is tilted: multiplied
    by the exponential of how much that class's trend rises from the row to the query.
    """

    encoder: Encoder
    index: Index
    rows: Ints  # (rows,): positions in the table, rising
    y: Targets  # (rows,)
    trend: Floats | None  # (rows,); for classes, that of the row's own class
    class_sizes: Ints  # (classes,); empty for a number
    dimensions: int  # how many columns are compared
    balance: bool = False
    trusts_exact_matches: bool = False  # rows at distance 0 take the whole vote

    @staticmethod
    def fit(
        data: Dataset, encoder: Encoder, balance: bool, trusts_exact_matches: bool = False
    ) -> "ReferenceSet":
        is_sorted = (data.rows[:-1] < data.rows[1:]).all()
        rows = data.rows if is_sorted else np.sort(data.rows)  # a copy weighs as much as a column
        points, trend = encoder.encode(data.values, rows)
        y, sizes = data.y[rows], np.empty(0, int)
        if data.class_count:
            sizes = np.bincount(y, minlength=data.class_count)
            if trend is not None:
                trend = np.clip(trend[np.arange(len(y)), y], -LARGEST_TILT, LARGEST_TILT)
        index = Index(points, encoder.metric, apart=y if data.class_count else None)
        return ReferenceSet(
            encoder, index, rows, y, trend, sizes, len(data.features), balance, trusts_exact_matches
        )

    @property
    def class_count(self) -> int:
        return len(self.class_sizes)

    @property
    def is_proportional(self) -> bool:
        """Whether the trend is that of the target's logarithm."""
        return self.encoder.embedding is not None and self.encoder.embedding.proportional

    @cached_property
    def is_non_negative(self) -> bool:
        return bool(self.y.min() >= 0)

    @cached_property
    def detrended(self) -> Floats:
        """Each row's number with its trend taken out; for classes, the weight that takes it out: (rows,)."""
        if self.class_count:
            return np.ones(len(self.y)) if self.trend is None else np.exp(-self.trend)
        if self.trend is None:
            return self.y
        return self.y * np.exp(-self.trend) if self.is_proportional else self.y - self.trend

    @cached_property
    def indexed_detrended(self) -> RowValues:
        return self.index.row_values(self.detrended)

    @cached_property
    def indexed_squares(self) -> tuple[float, RowValues]:
        """A centre for the detrended numbers, and their squared deviations from it."""
        centre = float(self.detrended.min() + self.detrended.max()) / 2
        return centre, self.index.row_values(np.square(self.detrended - centre))

    @cached_property
    def indexed_y(self) -> RowValues:
        return self.index.row_values(self.y)

    @cached_property
    def point_classes(self) -> Ints:
        """The index merges identical rows of one class into a point: (points,)."""
        return self.index.groups.firsts(self.y)
