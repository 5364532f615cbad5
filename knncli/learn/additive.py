"""An additive ridge regression of a number. It is precise on smooth tables, where a small network is not.

It says whether effects add or multiply, and the ensemble is blended with it as far as held-out rows agree.
"""

from collections.abc import Sequence

import numpy as np

from knncli.core.arrays import Floats, Ints
from knncli.core.frozen import frozen
from knncli.encode.embedding import IDENTITY, LARGEST_LOG, LOG
from knncli.learn.design import Design
from knncli.learn.network import Ensemble, Objective
from knncli.learn.sample import standardised

MOST_ROWS = 3000  # a larger table gains little from the blend
PENALTIES = np.array([0.1, 3, 30, 300, 3000])  # the best by leave-one-out error is used
# Each signal's own value is a further column, this much larger than the others and so all but unpenalised,
# given enough rows for each signal.
LINE_SIZE, ROWS_PER_LINE = 50.0, 10
LEAST_LINE_SPREAD = 0.01  # assumed, so that a nearly constant signal is not blown up
LEAST_RATIO, GREATEST_RATIO = 1.5, 1e9  # of the largest target to the least, for effects to multiply
MOST_NEGATIVE = 0.02  # adding effects is wrong if it makes more than this share of a positive target negative
NEGLIGIBLE_VARIANCE = 1e-6  # beside the least penalty
BLENDS = (0, 0.2, 0.4, 0.6, 0.8, 0.9, 1)  # the additive model's share of the scores


@frozen
class Ridge:
    """The regression on a design's first rows, at any penalty, from one eigendecomposition."""

    components: Floats  # (rows, components): the matrix along its principal axes
    variances: Floats  # (components,): their sums of squares
    loadings: Floats  # (design columns, components): each as a weighted sum of the design's columns

    @staticmethod
    def of(design: Design) -> "Ridge":
        matrix = design.matrix[:MOST_ROWS].astype(float)
        matrix -= matrix.mean(axis=0)
        lines = _linear_terms(design, matrix)
        matrix = np.hstack([matrix, matrix @ lines])
        if len(matrix) < matrix.shape[1]:  # the smaller Gram matrix will do
            variances, vectors = np.linalg.eigh(matrix @ matrix.T)
            directions = matrix.T @ (vectors / np.sqrt(np.maximum(variances, NEGLIGIBLE_VARIANCE)))
        else:
            variances, directions = np.linalg.eigh(matrix.T @ matrix)
        directions = directions[:, variances > NEGLIGIBLE_VARIANCE]
        loadings = directions[: len(lines)] + lines @ directions[len(lines) :]
        return Ridge(matrix @ directions, variances[variances > NEGLIGIBLE_VARIANCE], loadings)

    def residuals(self, targets: Floats, penalty: float) -> Floats:
        """targets and the result: (rows,)."""
        fitted = self.components @ (targets @ self.components / (self.variances + penalty))
        return targets - targets.mean() - fitted

    def leave_one_out(self, targets: Floats) -> tuple[float, Floats]:
        """The best penalty, and each row's residual (rows,) under it, from a fit without that row."""
        inverses = 1 / (self.variances[:, None] + PENALTIES)  # (components, penalties)
        leverages = np.square(self.components) @ inverses + 1 / len(targets)
        residuals = np.column_stack([self.residuals(targets, penalty) for penalty in PENALTIES])
        residuals /= np.maximum(1 - leverages, 1e-9)
        best = int(np.square(residuals).sum(axis=0).argmin())
        return float(PENALTIES[best]), residuals[:, best]

    def weights(self, targets: Floats, penalty: float, without: Ints | None = None) -> Floats:
        """On the design's columns: (columns,). `without` are rows to leave out of the fit."""
        if without is not None:
            # Leaving rows out is the same as giving them the targets that the other rows predict.
            own = self.components[without]
            hat = own / (self.variances + penalty) @ own.T + 1 / len(targets)
            residuals = self.residuals(targets, penalty)[without]
            misses = np.linalg.solve((1 + 1e-9) * np.eye(len(own)) - hat, residuals)
            targets = targets - np.bincount(without, misses, len(targets))
        return self.loadings @ (targets @ self.components / (self.variances + penalty))


def _linear_terms(design: Design, matrix: Floats) -> Floats:
    """Each signal's own value as a weighted sum of its ramps: (columns, signals), or (columns, 0)."""
    ramps = design.layer.ramps
    if ramps is None or len(matrix) < ROWS_PER_LINE * design.signal_count:
        return np.zeros((matrix.shape[1], 0))
    lines, own = np.zeros((matrix.shape[1], design.signal_count)), np.arange(len(ramps.signals))
    shares = ramps.widths / (ramps.highs - ramps.lows)[ramps.signals]
    lines[own, ramps.signals] = shares / design.basis[own, own]
    return lines * (LINE_SIZE / np.maximum((matrix @ lines).std(axis=0), LEAST_LINE_SPREAD))


@frozen
class AdditiveFit:
    ridge: Ridge
    link: str
    targets: Floats  # (the ridge's rows,): z-scores of the target or of its logarithm
    unit: float  # the standard deviation behind those
    penalty: float


def fit_additive(design: Design) -> AdditiveFit:
    """On the target or on its logarithm, whichever predicts left-out targets better."""
    ridge, y = Ridge.of(design), design.sample.y[:MOST_ROWS]

    def fit(link: str, values: Floats) -> tuple[AdditiveFit, Floats]:
        """With the leave-one-out predictions, as z-scores."""
        targets, unit = standardised(values)
        penalty, residuals = ridge.leave_one_out(targets)
        return AdditiveFit(ridge, link, targets, unit, penalty), targets - residuals

    added, added_guesses = fit(IDENTITY, y)
    every_y = design.sample.data.y[design.sample.data.rows]
    if not every_y.max() / GREATEST_RATIO < every_y.min() < every_y.max() / LEAST_RATIO:
        return added
    multiplied, log_guesses = fit(LOG, np.log(y))
    if np.mean(added_guesses * added.unit + y.mean() < 0) > MOST_NEGATIVE:
        return multiplied
    multiplied_guesses = np.exp(np.clip(log_guesses * multiplied.unit, -LARGEST_LOG, LARGEST_LOG))
    agreements = [added.targets @ standardised(guesses)[0] for guesses in (added_guesses, multiplied_guesses)]
    return multiplied if agreements[1] > agreements[0] else added


def blended(ensemble: Ensemble, additive: AdditiveFit, design: Design, objective: Objective) -> Ensemble:
    """The mixture of the two models' scores that has the least loss on the held-out rows."""
    weights, biases = _member_fits(additive, design, objective, ensemble.held_out)
    losses = np.zeros(len(BLENDS))
    for member, rows in enumerate(ensemble.held_out):
        x = design.matrix[rows]
        network, ridge = ensemble.member_scores(member, x), x @ weights[member] + biases[member]
        losses += [objective.total_loss(network + share * (ridge - network), rows) for share in BLENDS]
    return ensemble.mixed_with(weights, biases, BLENDS[int(losses.argmin())])


def _member_fits(
    additive: AdditiveFit, design: Design, objective: Objective, held_out: Sequence[Ints]
) -> tuple[Floats, Floats]:
    """Weights (members, columns, 1) and biases (members, 1, 1), in the units of the ensemble's scores."""
    count = len(additive.targets)
    unit = additive.unit / (1 if additive.link == LOG else standardised(design.sample.y)[1])
    fits = [
        additive.ridge.weights(additive.targets, additive.penalty, rows[rows < count]) for rows in held_out
    ]
    weights = (np.array(fits)[:, :, None] * unit).astype(np.float32)
    means = objective.predict(design.matrix[:count] @ weights).mean(axis=1, keepdims=True)
    wanted = objective.targets[:count].mean()
    return weights, np.log(wanted / means) if additive.link == LOG else wanted - means
