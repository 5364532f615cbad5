"""Which training rows are held out to check a model, and which rows must be held out with them."""

from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from knncli.core.arrays import Floats, Ints
from knncli.core.factorize import factorize
from knncli.core.frozen import frozen
from knncli.core.wording import counted
from knncli.encode.dataset import Dataset

if TYPE_CHECKING:
    from knncli.tuning.copies import Copies

FOLDS = 3
SHORT_TABLE, SHORT_TABLE_FOLDS = 100, 6  # rows; two thirds of so few learn much less than all of them do
CROSS_FITTED_UP_TO = 1500  # rows; a larger table can check on a part of them
FEW_GROUPS = 60  # a third of so few says too little
MOST_CHECKED, FEWEST_CHECKED = 3000, 1000
SEARCH_BUDGET = 4e10  # checked rows × rows × columns: about a second of brute force
ROW_OVERHEAD = 8  # what scanning a row costs besides its columns, counted as columns
ABSENT_SHARE = 0.1  # of the rows, at most, miss a vote because their group is being checked
FUTURE_SHARE = 0.2  # the latest rows, which a forward fold predicts
SHORT_HISTORY = 200  # rows; these get a second forward fold, to have enough errors to go by
SHORTEST_PAST = 0.25  # of the rows


@frozen
class Check:
    """Test rows, and the rows that may vote on them. Both are positions in the table."""

    rows: Ints
    voters: Ints | None = None  # None for leave-one-out among all the rows


@frozen
class HeldOutSplit:
    train: Ints  # the rows that an encoder may learn from, in content order
    checks: list[Check]


class Holdout:
    """Each part is imported and worked out on first use, since textbook kNN needs none of it.

    With `merges_copies` a copy neither votes nor is checked. Without, it is held out with its original.
    With `times` (table rows,), every split goes forward in time.
    """

    def __init__(self, data: Dataset, seed: int, merges_copies: bool, times: Floats | None = None) -> None:
        self._given, self.seed, self._merges_copies, self.times = data, seed, merges_copies, times

    @cached_property
    def copies(self) -> "Copies | None":
        from knncli.tuning.copies import find_copies

        return find_copies(self._given)

    @cached_property
    def data(self) -> Dataset:
        """The rows that vote."""
        if self._merges_copies and self.copies is not None:
            return self._given.with_rows(self.copies.kept)
        return self._given

    @property
    def trusts_exact_matches(self) -> bool:
        return self._merges_copies and self.copies is not None and self.copies.are_decisive

    @property
    def exact_match_share(self) -> float:
        """How many new rows will be answered exactly, if they repeat training rows as those do each other."""
        is_like_new_rows = self.times is None and self._given.groups is None
        if self.copies is not None and self.trusts_exact_matches and is_like_new_rows:
            return self.copies.repeated_share
        return 0.0

    @cached_property
    def near_copies(self) -> Ints | None:
        """A group number for each row, (table rows,), if many rows have a near-copy."""
        from knncli.tuning.near_copies import find_near_copies

        distinct = self._in_content_order
        if self.copies is not None and not self._merges_copies:
            distinct = distinct.with_rows(distinct.rows[np.isin(distinct.rows, self.copies.kept)])
        return find_near_copies(distinct)

    @cached_property
    def _in_content_order(self) -> Dataset:
        from knncli.encode.ordering import in_content_order

        return in_content_order(self.data, self.seed)

    @cached_property
    def ordered(self) -> Dataset:
        """The rows that vote, in content order. Groups, if any, are numbered in that order too."""
        data = self._in_content_order
        copies = None if self._merges_copies or self.copies is None else self.copies.groups
        groupings = [groups for groups in (data.groups, copies, self.near_copies) if groups is not None]
        if not groupings:
            return data
        from knncli.tuning.near_copies import connected

        links = np.concatenate([_first_of_group(groups, data.rows) for groups in groupings])
        joined = connected(np.tile(data.rows, len(groupings)), links, len(data.y))
        groups = np.zeros(len(data.y), np.intp)
        groups[data.rows] = factorize(joined[data.rows])[0]
        return replace(data, groups=groups)

    @cached_property
    def splits(self) -> list[HeldOutSplit]:
        """Empty where there is nothing to hold out: a single row, group or moment."""
        if self.times is not None:
            return self.forward(self.times)
        rows, groups = self.ordered.rows, self.ordered.groups
        # Rows are held out by unit: their group, or their place in the content order.
        unit = np.arange(len(rows)) if groups is None else groups[rows]
        units = int(unit.max()) + 1
        if units < 2:
            return []
        if len(rows) <= CROSS_FITTED_UP_TO or units <= FEW_GROUPS:
            folds = min(SHORT_TABLE_FOLDS if len(rows) <= SHORT_TABLE else FOLDS, units)
            held_out = [unit % folds == fold for fold in range(folds)]
        else:
            # One split: enough units for the checked rows and for variety, but at most a fold's worth.
            needed = int(np.searchsorted(np.cumsum(np.bincount(unit)), self._most_checked)) + 1
            held_out = [unit < min(max(needed, FEW_GROUPS // FOLDS), units // FOLDS + 1)]
        most = MOST_CHECKED if len(rows) <= CROSS_FITTED_UP_TO else self._most_checked // len(held_out)
        if groups is None:
            return [HeldOutSplit(rows[~out], [Check(rows[out])]) for out in held_out]
        return [
            HeldOutSplit(rows[~out], _checks_by_group(rows, unit, np.unique(unit[out]), most))
            for out in held_out
        ]

    def forward(self, times: Floats) -> list[HeldOutSplit]:
        """Splits that predict the latest rows from strictly earlier ones. times: (table rows,)."""
        rows, groups = self.ordered.rows, self.ordered.groups
        rows = rows[~np.isnan(times[rows])]
        when = times[rows]
        if not len(rows) or when.min() == when.max():
            return []
        folds = 2 if len(rows) <= SHORT_HISTORY else 1
        shares = 1 - FUTURE_SHARE * np.arange(folds, 0, -1)  # of the rows, before each cut
        first_later = when[when > when.min()].min()
        cuts = np.unique(np.maximum(np.quantile(when, shares, method="higher"), first_later))
        # Under --time-column there is no other check, so any past will do.
        fewest = 1 if times is self.times else SHORTEST_PAST * len(rows)
        splits = []
        for start, end in pairwise([*cuts, np.inf]):
            past, future = rows[when < start], rows[(when >= start) & (when < end)]
            if groups is not None:
                # Named groups go on in time, so some are set aside for the future alone.
                if self._given.groups is not None:
                    is_new = np.unique(groups[future], return_inverse=True)[1] % FOLDS == 0
                    past = past[~np.isin(groups[past], groups[future[is_new]])]
                future = future[~np.isin(groups[future], groups[past])]
            if len(future) and len(past) >= fewest:
                splits.append(HeldOutSplit(past, [Check(future[:MOST_CHECKED], past)]))
        return splits

    def findings(self) -> list[str]:
        """Notes on the copies and near-copies."""
        notes = []
        if self.copies is not None:
            dropped = len(self._given.rows) - len(self.copies.kept)
            notes.append(f"{counted(dropped, 'repeated row')} left out, so that each row counts once")
        if self.near_copies is not None:
            clumps = len(np.unique(self.near_copies[self.data.rows]))
            notes.append(f"near-copies are held out together: the rows form {clumps:,} groups")
        return notes

    @property
    def _most_checked(self) -> int:
        rows = len(self.data.rows)
        affordable = int(SEARCH_BUDGET / (rows * (ROW_OVERHEAD + len(self.data.features))))
        return min(MOST_CHECKED, rows // FOLDS, max(FEWEST_CHECKED, affordable))


def _first_of_group(groups: Ints, rows: Ints) -> Ints:
    """For each of the rows, the first of them in its group: (rows,). groups: (table rows,)."""
    _, first, group = np.unique(groups[rows], return_index=True, return_inverse=True)
    return rows[first[group]]


def _checks_by_group(rows: Ints, group: Ints, held_out: Ints, most: int) -> list[Check]:
    """The held-out groups a few at a time, so that nearly all the other rows can vote. group: (rows,)."""
    share = np.isin(group, held_out).mean()
    count = min(len(held_out), int(np.ceil(share / ABSENT_SHARE)))
    absent = (np.isin(group, held_out[start::count]) for start in range(count))
    return [Check(rows[out][: max(1, most // count)], rows[~out]) for out in absent]
