"""The k largest positive scores of each row, for dense and sparse blocks. Ties go to the earlier column."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from knncli.core import csr
from knncli.core.arrays import Floats, Ints
from knncli.core.frozen import frozen

Keys = NDArray[np.int64]

LEAST_SCORE = np.finfo(np.float32).tiny  # `>= LEAST_SCORE` is `> 0`, as a threshold
_LAST_COLUMN = (1 << 31) - 1
_GROUP = 32  # columns whose maximum stands for them all when bounding the k-th score


@frozen
class TopK:
    """Both (rows, k), highest first. A row with fewer than k ends in score 0 and column 0."""

    columns: Ints
    scores: Floats  # float32


def sparse_top_k(block: csr.Matrix, k: int) -> TopK:
    """block: (rows, columns), float32."""
    return _select(_keys(block.data, block.indices), block.indptr, k)


def dense_top_k(block: Floats, k: int) -> TopK:
    """block: (rows, columns), float32."""
    rows, width = block.shape
    groups = width // _GROUP
    if groups < 2 * k:
        threshold = np.partition(block, -min(k, width), axis=1)[:, -min(k, width), None]
        cells = np.flatnonzero(block >= np.maximum(threshold, LEAST_SCORE))
    else:
        # The k-th largest group maximum bounds the k-th score, and only groups that reach it are read again.
        # Group g holds the columns g, g + groups, g + 2 * groups and so on, so the maxima are elementwise.
        maxima = block[:, : groups * _GROUP].reshape(rows, _GROUP, groups).max(axis=1)
        threshold = np.maximum(np.partition(maxima, -k, axis=1)[:, -k, None], LEAST_SCORE)
        row, group = np.nonzero(maxima >= threshold)
        members = (row * width + group)[:, None] + np.arange(_GROUP) * groups
        reached = members[block.take(members) >= threshold[row]]
        rest_row, rest = np.nonzero(block[:, groups * _GROUP :] >= threshold)  # the columns in no group
        cells = np.sort(np.append(reached, rest_row * width + groups * _GROUP + rest))
    starts = np.searchsorted(cells, np.arange(rows + 1) * width)
    return _select(_keys(block.ravel()[cells], cells % width), starts, k)


def best_two(block: csr.Matrix) -> Ints:
    """The columns of each row's two largest positive scores, or -1: (rows, 2). For many short rows."""
    keys, lengths = _keys(block.data, block.indices), csr.row_lengths(block)
    filled = lengths > 0
    starts, best = block.indptr[:-1][filled], np.zeros((len(lengths), 2), np.int64)
    best[filled, 0] = np.maximum.reduceat(keys, starts)
    keys[keys == np.repeat(best[:, 0], lengths)] = 0
    best[filled, 1] = np.maximum.reduceat(keys, starts)
    top = _unpacked(best)
    return np.where(top.scores > 0, top.columns, -1)


def _keys(scores: Floats, columns: Ints) -> Keys:
    """Score and column in one integer, since positive floats sort as their bits do. Both (entries,)."""
    keys = scores.view(np.int32).astype(np.int64)
    keys <<= 32
    keys |= _LAST_COLUMN - columns
    return keys


def _select(keys: Keys, starts: Ints, k: int) -> TopK:
    """keys: (entries,), reordered in place; starts: (rows + 1,)."""
    best = np.zeros((len(starts) - 1, k), np.int64)
    for row, (start, stop) in enumerate(pairwise(starts.tolist())):
        if stop - start > k:
            keys[start:stop].partition(stop - start - k)
            start = stop - k
        best[row, : stop - start] = keys[start:stop]
    best.sort(axis=1)
    return _unpacked(best[:, ::-1])


def _unpacked(keys: Keys) -> TopK:
    scores = np.maximum(keys >> 32, 0).astype(np.int32).view(np.float32)
    return TopK(np.where(scores > 0, _LAST_COLUMN - (keys & _LAST_COLUMN), 0), scores)
