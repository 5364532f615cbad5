"""Ways to split rows into training and test, drawn as scikit-learn draws them for the same seed."""

import math
from collections.abc import Iterator

import numpy as np

from knncli.core.arrays import Ints

Split = tuple[Ints, Ints]  # positions to train on, and positions to test


def _generator(seed: int | None) -> np.random.RandomState | None:
    """No seed means no shuffling."""
    return None if seed is None else np.random.RandomState(seed)


def _permuted(values: Ints, random: np.random.RandomState | None) -> Ints:
    return values if random is None else random.permutation(values)


def _by_fold(fold_of: Ints, folds: int) -> Iterator[Split]:
    return ((np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)) for fold in range(folds))


def _assign_folds(count: int, folds: int, random: np.random.RandomState | None) -> Ints:
    """The fold of each of `count` rows or groups. The first folds take the remainder."""
    fold_of = np.empty(count, np.intp)
    sizes = count // folds + (np.arange(folds) < count % folds)
    fold_of[_permuted(np.arange(count), random)] = np.repeat(np.arange(folds), sizes)
    return fold_of


def grouped(groups: Ints, folds: int, repeats: int, seed: int | None) -> Iterator[Split]:
    """`groups` numbers each row's group from 0, in sorted order. Plain k-fold has a group per row."""
    random = _generator(seed)
    for _ in range(repeats):
        yield from _by_fold(_assign_folds(int(groups.max()) + 1, folds, random)[groups], folds)


def stratified(labels: Ints, folds: int, repeats: int, seed: int | None) -> Iterator[Split]:
    """Classes, in order of first appearance, are spread evenly over the folds; then each is shuffled."""
    random = _generator(seed)
    _, first, class_of = np.unique(labels, return_index=True, return_inverse=True)
    order = np.argsort(first[class_of], kind="stable")
    ends = np.cumsum(np.bincount(class_of)[np.argsort(first)])[:-1]
    for _ in range(repeats):
        folds_by_class = np.split(np.arange(len(labels)) % folds, ends)
        fold_of = np.empty(len(labels), np.intp)
        fold_of[order] = np.concatenate([_permuted(np.sort(own), random) for own in folds_by_class])
        yield from _by_fold(fold_of, folds)


def test_count(count: int, share: float) -> int:
    return math.ceil(share * count)


def shuffled(count: int, repeats: int, share: float, seed: int) -> Iterator[Split]:
    random = np.random.RandomState(seed)
    for _ in range(repeats):
        test, train = np.split(random.permutation(count), [test_count(count, share)])
        yield train, test


def by_time(times: Ints, folds: int) -> Iterator[Split]:
    """Growing windows of the past. A row from the same moment as a test row is not past."""
    order, size = np.argsort(times, kind="stable"), len(times) // (folds + 1)
    for start in range(len(times) - folds * size, len(times), size):
        past = np.searchsorted(times[order], times[order[start]])
        if past:
            yield order[:past], order[start : start + size]
