"""The outcome of voting, at one or more values of k."""

from collections.abc import Sequence

import numpy as np

from knncli.core.arrays import Bools, Floats, Ints, Targets
from knncli.core.frozen import frozen

NO_CLASS = -1


@frozen
class ClassShares:
    """Each class's share of the vote. With many classes, a query has slots only for its neighbours'."""

    shares: Floats  # (ks, queries, slots)
    classes: Ints  # (queries, slots), rising; NO_CLASS pads
    others: Floats | float = 0.0  # (ks, queries): the share of each class that has no slot

    def of(self, labels: Ints) -> Floats:
        """The share of one class for each query. labels: (queries,), to (ks, queries)."""
        is_label = self.classes == labels[:, None]
        found = self.shares[:, np.arange(len(labels)), is_label.argmax(axis=1)]
        return np.where(is_label.any(axis=1), found, self.others)

    def by_class(self, class_count: int) -> Floats:
        """At the first k: (queries, class_count)."""
        dense = np.zeros((1, len(self.classes), class_count + 1)) + np.expand_dims(self.others, -1)
        np.put_along_axis(dense[0], self.classes, self.shares[0], axis=1)  # padding lands in the spare column
        return dense[0, :, :-1]


@frozen
class Votes:
    prediction: Targets  # (ks, queries)
    shares: ClassShares | None = None  # None for a number
    tied: Bools | None = None  # (ks, queries): whether the winning class only tied

    @staticmethod
    def joined(parts: Sequence["Votes"]) -> "Votes":
        """Raw votes on several blocks of queries, as one."""
        prediction = np.hstack([part.prediction for part in parts])
        blocks = [part.shares for part in parts if part.shares is not None]
        if not blocks:
            return Votes(prediction)
        slots = max(block.classes.shape[1] for block in blocks)
        shares = np.zeros((*prediction.shape, slots))
        classes = np.full((prediction.shape[1], slots), NO_CLASS)
        start = 0
        for block in blocks:
            queries, width = block.classes.shape
            shares[:, start : start + queries, :width] = block.shares
            classes[start : start + queries, :width] = block.classes
            start += queries
        return Votes(prediction, ClassShares(shares, classes))

    def take(self, queries: Ints | Bools) -> "Votes":
        if (found := self.shares) is None:
            return Votes(self.prediction[:, queries])
        others = found.others[:, queries] if isinstance(found.others, np.ndarray) else found.others
        return Votes(
            self.prediction[:, queries], ClassShares(found.shares[:, queries], found.classes[queries], others)
        )
