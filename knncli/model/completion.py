"""Stand-ins for missing numbers, so that incomplete rows can be compared. None is ever written out.

A stand-in is the conditional mean, given the rest of its row, under a multivariate normal distribution.
"""

from collections.abc import Iterator

import numpy as np

from knncli.core.arrays import Bools, Floats, Ints
from knncli.core.threads import slices

EM_STEPS = 8
MOST_ROWS, FEWEST_ROWS = 20_000, 1000  # that the covariance is estimated from
STEP_BUDGET = 2e9  # multiplications, which set the rows between those limits
SHRINKAGE = 0.1  # times columns per row, added to each variance
VALUES_AT_ONCE = 1 << 21


def standardised(values: Floats) -> Floats:
    """values: (rows,), with NaN where missing. A constant column becomes 0."""
    centred = values - np.nanmean(values)
    centred /= np.nanmax(np.abs(centred)) or 1.0  # so that no square overflows
    return centred / (np.nanstd(centred) or 1.0)


def fit_covariance(matrix: Floats) -> Floats:
    """By expectation-maximisation. matrix: (rows, columns), standardised, its rows as good as shuffled."""
    width, missing_per_row = matrix.shape[1], np.isnan(matrix[:FEWEST_ROWS]).sum(axis=1)
    row_cost = 1 + width**2 + np.mean(missing_per_row**3.0)
    sample = matrix[: int(np.clip(STEP_BUDGET / row_cost, FEWEST_ROWS, MOST_ROWS))]
    missing, ridge = np.isnan(sample), np.eye(width) * SHRINKAGE * min(width / len(sample), 1)
    observed = np.nan_to_num(sample)  # 0 where missing
    completed = observed.copy(order="K")
    covariance = completed.T @ completed / len(sample) + ridge
    for _ in range(EM_STEPS if missing.any() else 0):
        precision, residual = np.linalg.inv(covariance), np.zeros(width * width)
        weighted = observed @ precision
        for rows, columns in _by_missing_count(missing):
            conditional = np.linalg.inv(precision[columns[:, :, None], columns[:, None, :]])
            completed[rows, columns] = -np.einsum("rij,rj->ri", conditional, weighted[rows, columns])
            cells = columns[:, :, None] * width + columns[:, None, :]
            np.add.at(residual, cells.ravel(), conditional.ravel())
        covariance = (completed.T @ completed + residual.reshape(width, width)) / len(sample) + ridge
    return covariance


def complete(matrix: Floats, covariance: Floats) -> Floats:
    """matrix: (rows, columns), standardised. The same with a stand-in for each NaN."""
    missing, precision = np.isnan(matrix), np.linalg.inv(covariance)
    completed = np.where(missing, 0.0, matrix)
    weighted = completed @ precision
    for rows, columns in _by_missing_count(missing):
        blocks = precision[columns[:, :, None], columns[:, None, :]]
        completed[rows, columns] = -np.linalg.solve(blocks, weighted[rows, columns][:, :, None])[:, :, 0]
    return completed


def uncertainty(missing: Bools, covariance: Floats, weights: Floats) -> Floats:
    """The total variance that each row's stand-ins leave in `completed @ weights`: (rows,).

    missing: (rows, columns). weights: (columns, outputs).
    """
    precision, products, variances = np.linalg.inv(covariance), weights @ weights.T, np.zeros(len(missing))
    for rows, columns in _by_missing_count(missing):
        block = columns[:, :, None], columns[:, None, :]
        variances[rows[:, 0]] = np.einsum("rij,rij->r", np.linalg.inv(precision[block]), products[block])
    return variances


def _by_missing_count(missing: Bools) -> Iterator[tuple[Ints, Ints]]:
    """Batches of rows that lack equally many values: the rows (n, 1), and their columns (n, m)."""
    counts = missing.sum(axis=1)
    for count in np.unique(counts[counts > 0]).tolist():
        alike = np.flatnonzero(counts == count)
        for part in slices(len(alike), VALUES_AT_ONCE // count**2):
            yield alike[part, None], np.nonzero(missing[alike[part]])[1].reshape(-1, count)
