"""Count one list of neighbours at many values of k in a single pass."""

from itertools import pairwise

import numpy as np

from knncli.core.arrays import AnyArray, Bools, Floats, Ints
from knncli.core.frozen import frozen
from knncli.core.ragged import places, ranges
from knncli.neighbours.results import Neighbours
from knncli.vote.votes import NO_CLASS

DENSE_CLASSES = 48  # up to this many, a slot for every class beats finding those among the neighbours
SAME_TOTAL = 1e-10  # totals closer than this, in proportion, differ by rounding alone


class Tally:
    """Sums amounts per entry into `cells`, for each of the rising `ks`.

    An entry counts in full from the first k that takes in its whole tie, which a running total
    handles. Only a k that cuts through a tie needs a term of its own.
    """

    def __init__(self, neighbours: Neighbours, ks: Ints, cell: Ints, cells: int) -> None:
        """cell: (entries,), where each entry is counted."""
        self._shape, self._cell = (len(ks), cells), cell
        before, tied = neighbours.before, neighbours.tied
        if len(ks) == 1:
            self._share = neighbours.share(int(ks[0]))
            return
        # For each count of rows, the place in `ks` of the first k that takes in that many.
        first_from = np.searchsorted(ks, np.arange(ks[-1] + 2))
        whole = first_from.take(before + tied, mode="clip")
        self._cell = whole * cells + cell
        # A tied entry has a part share at each k from the first that reaches its tie, until it is whole.
        ties = np.flatnonzero(tied > 1)
        begun = first_from.take(before[ties] + 1, mode="clip")
        lengths = whole[ties] - begun
        self._cut, at = np.repeat(ties, lengths), ranges(begun, lengths)
        self._cut_cell = at * cells + cell[self._cut]
        self._share = (ks[at] - before[self._cut]) / tied[self._cut]

    def __call__(self, amounts: Floats | Ints) -> AnyArray:
        """amounts: (entries,), to float64 (ks, cells)."""
        count, cells = self._shape
        if count == 1:
            return np.bincount(self._cell, amounts * self._share, cells)[None]
        totals = np.bincount(self._cell, amounts, (count + 1) * cells).reshape(-1, cells)[:count]
        for earlier, later in pairwise(totals):  # quicker than cumsum down the first axis
            later += earlier
        np.add.at(totals.reshape(-1), self._cut_cell, amounts[self._cut] * self._share)
        return totals


@frozen
class Slots:
    """Where each query counts each class. With many classes, only those among its neighbours get a slot."""

    of_entry: Ints  # (entries,)
    classes: Ints  # (queries, slots); NO_CLASS where unused

    @staticmethod
    def assign(neighbours: Neighbours, labels: Ints, classes: int) -> "Slots":
        """labels: (entries,)."""
        if classes <= DENSE_CLASSES:
            return Slots(labels, np.broadcast_to(np.arange(classes), (neighbours.queries, classes)))
        keys, key_of = np.unique(neighbours.query.astype(np.int64) * classes + labels, return_inverse=True)
        query, label = np.divmod(keys, classes)
        slot = places(query, neighbours.queries)
        table = np.full((neighbours.queries, slot.max() + 1), NO_CLASS)
        table[query, slot] = label
        return Slots(slot[key_of], table)


def leading(totals: AnyArray) -> Bools:
    """Which of the last axis tie for the largest."""
    best = np.take_along_axis(totals, totals.argmax(axis=-1)[..., None], -1)
    return totals >= best - SAME_TOTAL * np.abs(best)
