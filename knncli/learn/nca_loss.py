"""The loss of neighbourhood components analysis (Goldberger et al., 2004), for the vote that knn takes.

Each query weighs every candidate by exp(-distance), as in ModernNCA, and the trend adjusts the vote.
"""

from typing import NamedTuple

import numpy as np

from knncli.core.arrays import Floats, Targets

SOFTENING = 0.02  # added to a squared distance, to keep the slope of its root finite
LEAST_LOGIT = -30.0  # avoids denormal numbers, which are slow
LEAST_SHARE = 0.005  # a hopeless query must not steer the whole step
WORST_MISS = 4.0  # nor an outlier: beyond this many RMS errors, its pull stops growing


class Batch(NamedTuple):
    """The first `queries` rows are predicted from the others."""

    points: Floats  # float32 (rows, axes)
    trend: Floats  # float32 (rows, 1) or (rows, classes), at full strength
    y: Targets  # (rows,): classes, or float32 numbers in the trend's units or in any if `proportional`
    queries: int
    proportional: bool = False


class Gradient(NamedTuple):
    loss: float
    grad_points: Floats  # (rows, axes)
    grad_strength: float


def nca_gradient(batch: Batch, strength: float) -> Gradient:
    """`strength` multiplies the trend."""
    queries, candidates = batch.points[: batch.queries], batch.points[batch.queries :]
    distances = _distances(queries, candidates)
    weights = distances.min(axis=1, keepdims=True) - distances
    np.exp(np.maximum(weights, LEAST_LOGIT, out=weights), out=weights)
    vote = _class_vote if batch.y.dtype.kind in "iu" else _number_vote
    loss, grad_logits, grad_strength = vote(weights, batch, strength)
    grad_logits /= distances  # the gradient of a distance is the difference over the distance
    grad_queries = grad_logits @ candidates - grad_logits.sum(axis=1)[:, None] * queries
    grad_candidates = grad_logits.T @ queries - grad_logits.sum(axis=0)[:, None] * candidates
    return Gradient(loss, np.concatenate([grad_queries, grad_candidates]), grad_strength)


def _distances(queries: Floats, candidates: Floats) -> Floats:
    """(queries, candidates), softened."""
    squares = (-2 * queries) @ candidates.T
    squares += np.einsum("ij,ij->i", candidates, candidates)
    squares += np.einsum("ij,ij->i", queries, queries)[:, None] + SOFTENING
    return np.sqrt(np.maximum(squares, SOFTENING, out=squares), out=squares)


def _class_vote(weights: Floats, batch: Batch, strength: float) -> tuple[float, Floats, float]:
    """The log loss, and its gradients by the log of each weight and by the strength.

    weights: (queries, candidates), overwritten by their gradient.
    """
    count, indicators = batch.queries, np.eye(batch.trend.shape[1], dtype=np.float32)[batch.y]
    own_trend = np.einsum("ij,ij->i", batch.trend[count:], indicators[count:])
    candidate_votes = indicators[count:] * np.exp(-strength * own_trend)[:, None]
    tilt = np.exp(strength * batch.trend[:count])
    votes = (weights @ candidate_votes) * tilt
    totals = votes.sum(axis=1, keepdims=True)
    right = (votes * indicators[:count]).sum(axis=1, keepdims=True) / totals
    grad_votes = (right - indicators[:count]) / (totals * (right + LEAST_SHARE) * count)
    weights *= (grad_votes * tilt) @ candidate_votes.T
    grad_strength = (grad_votes * votes * batch.trend[:count]).sum() - weights.sum(axis=0) @ own_trend
    return -float(np.log(right + LEAST_SHARE).mean()), weights, float(grad_strength)


def _number_vote(weights: Floats, batch: Batch, strength: float) -> tuple[float, Floats, float]:
    """As `_class_vote`, for half the log of the mean squared error: priors weigh alike whatever the noise."""
    count, trend, y = batch.queries, batch.trend[:, 0], batch.y
    growth = np.exp(strength * trend) if batch.proportional else np.ones_like(trend)
    residuals = y / growth if batch.proportional else y - strength * trend
    totals = weights.sum(axis=1)
    means = weights @ residuals[count:] / totals
    predictions = means * growth[:count] if batch.proportional else means + strength * trend[:count]
    errors = predictions - y[:count]
    rms = float(np.sqrt(np.square(errors, dtype=float).mean() + 1e-8))
    grad_predictions = np.clip(errors / rms, -WORST_MISS, WORST_MISS) / (rms * count)
    grad_sums = grad_predictions * growth[:count] / totals
    query_slopes = trend[:count] * predictions if batch.proportional else trend[:count]
    candidate_slopes = (trend * residuals if batch.proportional else trend)[count:]
    grad_strength = grad_predictions @ query_slopes - grad_sums @ weights @ candidate_slopes
    weights *= residuals[count:] - means[:, None]
    weights *= grad_sums[:, None]
    return float(np.log(rms)), weights, float(grad_strength)
