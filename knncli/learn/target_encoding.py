"""Target encoding of categories with many levels, and of text: what each level or term says of the target.

The network trains on out-of-fold values, or it would read a rare level's own target back out of them.
"""

from collections.abc import Sequence

import numpy as np

from knncli.core import csr
from knncli.core.arrays import Floats, Ints
from knncli.encode.features import Values
from knncli.learn.sample import Sample

FOLDS = 8
MOST_TARGETS = 8  # more classes are randomly projected to this many columns
LEVEL_PENALTY = 3.0  # in rows: a level's effect is shrunk as if it had this many more at the mean
TERM_PENALTY = 0.5  # the same for unit TF-IDF vectors
ITERATIONS = 20  # of conjugate gradients


def encode_targets(
    columns: Sequence[Values], sample: Sample, random: np.random.Generator
) -> list[tuple[Floats, Floats]]:
    """For each column, a table (levels or terms, inputs) and its out-of-fold values, float32 (rows, inputs).

    A column is codes (rows,) or TF-IDF vectors (rows, terms). The inputs are its effects in a ridge
    regression on all the columns; a category adds each level's smoothed mean target and its log count.
    """
    targets = sample.centred_targets()
    if sample.class_count == 2:  # one indicator says all
        targets = targets[:, 1:]
    if targets.shape[1] > MOST_TARGETS:
        targets = targets @ random.standard_normal((targets.shape[1], MOST_TARGETS), np.float32)
    matrices = [part if csr.is_sparse(part) else csr.one_hot(part, int(part.max()) + 1) for part in columns]
    matrices = [matrix.astype(np.float32) for matrix in matrices]
    widths = [matrix.shape[1] for matrix in matrices]
    penalties = np.repeat(
        [TERM_PENALTY if csr.is_sparse(part) else LEVEL_PENALTY for part in columns], widths
    )
    joined, folds = csr.hstack(matrices), sample.folds % FOLDS

    def tables(used: Ints) -> list[Floats]:
        effects = np.split(_ridge(joined[used], targets[used], penalties), np.cumsum(widths)[:-1])
        return [
            own if csr.is_sparse(part) else np.hstack([own, _level_statistics(matrix[used], targets[used])])
            for own, part, matrix in zip(effects, columns, matrices, strict=True)
        ]

    whole = tables(np.arange(len(folds)))
    out_of_fold = [np.empty((len(folds), table.shape[1]), np.float32) for table in whole]
    for fold in np.unique(folds):
        held_out, fitted = np.flatnonzero(folds == fold), tables(np.flatnonzero(folds != fold))
        for values, matrix, table in zip(out_of_fold, matrices, fitted, strict=True):
            values[held_out] = matrix[held_out] @ table
    scales = [_input_scales(values) for values in out_of_fold]
    return [
        (table * scale, values * scale)
        for table, values, scale in zip(whole, out_of_fold, scales, strict=True)
    ]


def _input_scales(values: Floats) -> Floats:
    """Factors (inputs,) that give the columns of values (rows, inputs) a spread of about 1 between them."""
    spreads = values.std(axis=0) * values.shape[1] ** 0.25
    return np.divide(1, spreads, out=np.zeros_like(spreads), where=spreads > 1e-6)


def _level_statistics(one_hot: csr.Matrix, targets: Floats) -> Floats:
    """one_hot: (rows, levels); targets: (rows, targets). Returns (levels, targets + 1)."""
    counts = np.bincount(one_hot.indices, minlength=one_hot.shape[1])[:, None]
    return np.hstack([one_hot.T @ targets / (counts + LEVEL_PENALTY), np.log1p(counts)])


def _ridge(matrix: csr.Matrix, targets: Floats, penalties: Floats) -> Floats:
    """Ridge regression by conjugate gradients with a Jacobi preconditioner, on all targets at once.

    matrix: (rows, columns); targets: (rows, targets); penalties: (columns,). Returns (columns, targets).
    """
    tiny, penalties = 1e-20, penalties[:, None].astype(np.float32)
    squares = np.bincount(matrix.indices, matrix.data**2, matrix.shape[1])
    diagonal = squares[:, None].astype(np.float32) + penalties
    residuals = matrix.T @ targets
    weights, direction = np.zeros_like(residuals), residuals / diagonal
    size = np.einsum("ij,ij->j", residuals, direction)
    for _ in range(ITERATIONS):
        image = matrix.T @ (matrix @ direction) + penalties * direction
        step = size / (np.einsum("ij,ij->j", direction, image) + tiny)
        weights += step * direction
        residuals -= step * image
        preconditioned = residuals / diagonal
        size, previous = np.einsum("ij,ij->j", residuals, preconditioned), size
        direction = preconditioned + size / (previous + tiny) * direction
    return weights
