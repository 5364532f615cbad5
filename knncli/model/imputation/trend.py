"""A cheap trend for each column of a table: a ridge regression on the other columns.

Learning a network for every column would take too long. One covariance matrix, shared by all the columns,
picks each regression's inputs and completes them.
"""

import numpy as np

from knncli.core.arrays import Floats, Ints
from knncli.core.frozen import frozen
from knncli.core.threads import slices
from knncli.model.completion import complete, uncertainty
from knncli.model.table_inputs import Inputs

MOST_CURVED, KNOTS = 24, 6  # how many numbers may bend the trend, and at how many places
MOST_ROWS = 12_000  # that a regression is fitted on
PENALTIES = 10.0 ** np.arange(-7, 2.5, 0.5)
MOST_UNITS, ROWS_PER_UNIT = 128, 8  # random features, which let inputs interact
MIXED_INPUTS, MIXED_DECAY, MIXED_SHARE = 12, 0.9, 0.6  # a unit mixes that share of the best inputs
REWEIGHTINGS = 2  # of the rows by their reliability, which depends on the fit in turn
ROWS_AT_ONCE = 2048
LEAST_RELIABILITY = 1e-4  # even where one column is the exact sum of others
CLEAR_LEAD = 0.98  # the curved trend must bring the linear one's error down to this share


@frozen
class Trend:
    completed: Floats  # (rows, chosen inputs), each completed from the others among those alone
    expected: Floats  # (rows, outputs). A row's own outputs have no part in it
    # (rows,), up to 1: the variance of a complete row's error, over that of a row that lacks the same inputs.
    reliability: Floats

    @staticmethod
    def fit(inputs: Inputs, chosen: Ints, outputs: Floats, known: Ints, seed: int) -> "Trend":
        """chosen: inputs, the most related first. outputs: (rows, outputs), given at the rows `known`."""
        matrix, covariance = inputs.matrix[:, chosen], inputs.covariance[np.ix_(chosen, chosen)]
        completed, fitted = complete(matrix, covariance), known[:MOST_ROWS]
        if not len(chosen) or not outputs.size:
            return Trend(completed, np.zeros(outputs.shape), np.ones(len(outputs)))
        x, y, reliability = completed[fitted], outputs[fitted], np.ones(len(outputs))
        linear = Ridge.fit(x, y, reliability[fitted])
        for _ in range(REWEIGHTINGS if np.isnan(matrix).any() else 0):
            added = uncertainty(np.isnan(matrix), covariance, linear.weights)
            is_sure = added[fitted] <= np.median(added[fitted])
            noise = np.square(y - linear.left_out)[is_sure].sum(axis=1).mean() + 1e-12
            reliability = np.maximum(noise / (noise + added), LEAST_RELIABILITY)
            linear = Ridge.fit(x, y, reliability[fitted])
        basis = CurvedBasis.fit(x, np.flatnonzero(inputs.is_number[chosen])[:MOST_CURVED], seed)
        curved = Ridge.fit(basis.of(x), y, reliability[fitted])
        if curved.error < CLEAR_LEAD * linear.error:
            parts = slices(len(completed), ROWS_AT_ONCE)
            expected = np.vstack([curved.predict(basis.of(completed[part])) for part in parts])
            expected[fitted] = curved.left_out
        else:
            expected = linear.predict(completed)
            expected[fitted] = linear.left_out
        return Trend(completed, expected, reliability)


@frozen
class CurvedBasis:
    """The inputs, a piecewise-linear basis of each number, and an untrained hidden layer."""

    sources: Ints  # (ramps,): a ramp rises from 0 to 1 between two quantiles of that input
    starts: Floats  # (ramps,)
    widths: Floats  # (ramps,)
    weights: Floats  # (mixed inputs, units)
    biases: Floats  # (units,)

    @staticmethod
    def fit(inputs: Floats, numbers: Ints, seed: int) -> "CurvedBasis":
        """inputs: (rows, inputs), the rows as good as shuffled."""
        knots = np.quantile(inputs[:, numbers], np.linspace(0.01, 0.99, KNOTS + 1), axis=0)
        widths = np.diff(knots, axis=0)
        rises = widths > 1e-6
        random, mixed = np.random.default_rng(seed), np.arcsinh(inputs[:, :MIXED_INPUTS])
        shape = mixed.shape[1], min(MOST_UNITS, len(inputs) // ROWS_PER_UNIT)
        weights = random.standard_normal(shape) * (random.random(shape) < MIXED_SHARE)
        weights *= MIXED_DECAY ** np.arange(shape[0])[:, None]
        weights /= (mixed @ weights).std(axis=0) + 1e-9
        biases = -np.einsum("ui,iu->u", mixed[: shape[1]], weights)  # each unit is centred on a row
        return CurvedBasis(numbers[np.nonzero(rises)[1]], knots[:-1][rises], widths[rises], weights, biases)

    def of(self, inputs: Floats) -> Floats:
        """(rows, inputs) to (rows, basis)."""
        ramps = np.clip((inputs[:, self.sources] - self.starts) / self.widths, 0, 1)
        hidden = np.arcsinh(inputs[:, :MIXED_INPUTS]) @ self.weights + self.biases
        return np.hstack([inputs, ramps, np.tanh(hidden, dtype=np.float32) / 2])


@frozen
class Ridge:
    weights: Floats  # (basis, outputs)
    intercept: Floats  # (outputs,)
    left_out: Floats  # (rows, outputs): each row's prediction from a fit without it
    error: float  # the weighted mean squared error of those

    @staticmethod
    def fit(basis: Floats, outputs: Floats, row_weights: Floats) -> "Ridge":
        """One eigendecomposition gives the leave-one-out error at each penalty, as in scikit-learn's RidgeCV.

        basis: (rows, basis). outputs: (rows, outputs). row_weights: (rows,).
        """
        shares = row_weights / row_weights.sum()
        centre, mean, roots = shares @ basis, shares @ outputs, np.sqrt(shares)[:, None]
        centred, y = (basis - centre) * roots, (outputs - mean) * roots
        eigenvalues, eigenvectors = np.linalg.eigh(centred.T @ centred)
        rotated = centred @ eigenvectors
        inverses = 1 / (eigenvalues[:, None] + PENALTIES)  # (basis, penalties)
        slack = np.maximum(1 - roots**2 - rotated**2 @ inverses, 1e-9)  # 1 less each row's leverage
        coefficients = inverses[:, :, None] * (rotated.T @ y)[:, None, :]  # (basis, penalties, outputs)
        residuals = (y[:, None, :] - np.tensordot(rotated, coefficients, 1)) / slack[:, :, None]
        errors = np.einsum("rpo,rpo->p", residuals, residuals)
        best = int(errors.argmin())
        weights = eigenvectors @ coefficients[:, best]
        left_out = outputs - residuals[:, best] / roots
        return Ridge(weights, mean - centre @ weights, left_out, float(errors[best]))

    def predict(self, basis: Floats) -> Floats:
        return basis @ self.weights + self.intercept
