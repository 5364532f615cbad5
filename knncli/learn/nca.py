"""Learn the metric: how much each feature counts, how much the scores do, and how far the trend is trusted.

A step takes one member of the ensemble, and predicts rows that it held out from rows that it trained on.
That is how new queries meet the training rows, so the metric allows for what the network has overfitted.
"""

from typing import NamedTuple

import numpy as np

from knncli.core.arrays import Floats, Ints
from knncli.core.frozen import frozen
from knncli.core.threads import in_parallel, slices
from knncli.encode.embedding import IDENTITY, LOG, NO_TREND, class_trend
from knncli.learn.adam import Adam
from knncli.learn.axes import AxisTerms
from knncli.learn.budget import Budget
from knncli.learn.design import BLOCK_ROWS, Design
from knncli.learn.nca_loss import Batch, nca_gradient
from knncli.learn.network import Ensemble, Objective, Parameters

QUERIES = 256
MOST_SCORE_AXES = 16
GREATEST_STRENGTH = 1.2  # of the trend; early stopping leaves the scores a little too small
LARGEST_TREND = 15.0  # in z-scores or logarithms, so that float32 never overflows
RATE, STRENGTH_RATE = 0.15, 0.04
# The parameters start at 0. One adds to the trend's strength. The others are logarithms of factors: on
# the size of the whole space, on each source, on each bin of a curve, and on the scores.
# Priors pull each parameter back to its start, with the force of this many rows. They are Student's t,
# so a feature that really needs a weight far from its first can have it.
PRIORS = {"size": 1.0, "sources": 4.0, "bins": 15.0, "scores": 2.0, "strength": 8.0}


@frozen
class LearnedMetric:
    axis_weights: Floats  # (design columns, axes): a monotone curve per signal, then missing-value indicators
    axis_sources: Ints  # (axes,)
    source_weights: Floats  # (sources,): for a lookup, the weight of its plain distance
    source_spreads: Floats  # (sources,): how far each spreads the rows, as a standard deviation
    score_axes: Floats  # (scores, score axes)
    strength: float  # of the trend


class _Weights(NamedTuple):
    terms: Floats  # (terms,)
    scores: float
    strength: float


def learn_metric(
    design: Design, ensemble: Ensemble, objective: Objective, budget: Budget, random: np.random.Generator
) -> LearnedMetric:
    terms, scores = AxisTerms.of(design, ensemble), _member_scores(design, ensemble)
    score_axes = _principal_axes(scores[:, :BLOCK_ROWS].mean(axis=0), objective.link)
    y = design.sample.y if design.sample.class_count else objective.targets[:, 0]
    parameters: Parameters = {name: np.zeros(1) for name in PRIORS}
    parameters |= {"sources": np.zeros(design.source_count), "bins": np.zeros(len(terms.axes))}
    optimisers = {name: Adam(value.shape) for name, value in parameters.items()}
    is_bin = np.arange(len(terms.axes)) < len(terms.columns)  # a sketch keeps its shape
    held_out_count = sum(map(len, ensemble.held_out))

    def gradients(member: int) -> dict[str, Floats]:
        """Of the loss on a batch of the member's held-out rows."""
        rows, queries = _batch_rows(len(y), ensemble.held_out[member], budget.nca_candidates, random)
        weights = _weights(terms, parameters)
        values, own_scores = terms.values(design, rows), scores[member, rows]
        axis_weights = terms.axis_weights(weights.terms)
        score_points = own_scores @ (score_axes * weights.scores)
        points, trend = np.hstack([values @ axis_weights, score_points]), _trend(own_scores, objective.link)
        found = nca_gradient(Batch(points, trend, y[rows], queries, objective.link == LOG), weights.strength)
        grad_axes, grad_score_axes = np.split(found.grad_points, [axis_weights.shape[1]], axis=1)
        grad_terms = np.einsum("ta,ta->t", values.T @ grad_axes, axis_weights)
        grad_scores = np.einsum("ra,ra->", grad_score_axes, score_points)
        return {
            "size": grad_terms.sum() + grad_scores,
            "sources": np.bincount(terms.sources, grad_terms, design.source_count),
            "bins": grad_terms * is_bin,
            "scores": grad_scores,
            "strength": np.array([found.grad_strength]),
        }

    for step in range(budget.nca_steps):
        decay = min(1, 2 * (1 - step / budget.nca_steps))  # the rate falls to 0 over the second half
        for name, gradient in gradients(step % budget.members).items():
            value, rate = parameters[name], STRENGTH_RATE if name == "strength" else RATE
            prior = PRIORS[name] * value / (1 + value**2) / held_out_count
            value += optimisers[name].update(gradient + prior, decay * rate)
        parameters["strength"] = parameters["strength"].clip(-1, GREATEST_STRENGTH - 1)
    return _learned_metric(design, terms, _weights(terms, parameters), score_axes)


def _weights(terms: AxisTerms, parameters: Parameters) -> _Weights:
    size = parameters["size"][0]
    factors = np.exp(size + parameters["sources"][terms.sources] + parameters["bins"])
    score_weight = float(np.exp(size + parameters["scores"][0]))
    return _Weights(terms.first_weights * factors, score_weight, 1 + float(parameters["strength"][0]))


def _member_scores(design: Design, ensemble: Ensemble) -> Floats:
    """float32 (members, rows, scores): as a query has them for held-out rows, else as a voting row does."""

    def of_block(rows: slice) -> Floats:
        return ensemble.forward(design.as_voters(rows))[0]

    scores = np.concatenate(list(in_parallel(of_block, slices(len(design.matrix), BLOCK_ROWS))), axis=1)
    if len(design.encoded):
        for member, rows in enumerate(ensemble.held_out):
            scores[member, rows] = ensemble.member_scores(member, design.matrix[rows])
    return scores


def _principal_axes(scores: Floats, link: str) -> Floats:
    """A float32 map (scores, axes) under which scores (rows, scores) have a total variance of 1."""
    count = scores.shape[1]
    # Adding a constant to all of a row's logits changes nothing.
    contrasts = np.eye(count) if link in (IDENTITY, LOG) else np.eye(count) - 1 / count
    centred = (scores - scores.mean(axis=0)) @ contrasts
    variances, directions = np.linalg.eigh(centred.T @ centred / len(centred))
    kept = min(MOST_SCORE_AXES, max(count - 1, 1))
    return (contrasts @ directions[:, -kept:] / np.sqrt(variances[-kept:].sum() + 1e-6)).astype(np.float32)


def _trend(scores: Floats, link: str) -> Floats:
    """scores and the result: (rows, scores)."""
    if link == NO_TREND:
        return np.zeros_like(scores)
    return scores.clip(-LARGEST_TREND, LARGEST_TREND) if link in (IDENTITY, LOG) else class_trend(scores)


def _batch_rows(total: int, held_out: Ints, candidates: int, random: np.random.Generator) -> tuple[Ints, int]:
    """Some held-out rows as queries, followed by candidates that are not held out; and the queries' count."""
    queries = random.permutation(held_out)[:QUERIES]
    others = np.delete(np.arange(total), held_out)
    if len(others) > candidates:
        others = random.choice(others, candidates, replace=False)
    return np.concatenate([queries, others]), len(queries)


def _learned_metric(design: Design, terms: AxisTerms, weights: _Weights, score_axes: Floats) -> LearnedMetric:
    """score_axes: (scores, axes), not yet weighted."""
    by_axis = terms.axis_weights(weights.terms)
    points = terms.values(design, np.arange(min(len(design.matrix), BLOCK_ROWS))) @ by_axis
    axis_sources = terms.sources[np.unique(terms.axes, return_index=True)[1]]
    source_weights = np.zeros(design.source_count)
    source_weights[terms.sources] = weights.terms  # the columns of a sketch all have one weight
    # The sketches' axes are left behind, since the search compares those features exactly.
    signal_axes = np.count_nonzero(axis_sources < design.signal_count)
    axis_weights = np.zeros((len(design.sources), signal_axes))
    axis_weights[terms.columns] = by_axis[: len(terms.columns), :signal_axes]
    return LearnedMetric(
        axis_weights=axis_weights,
        axis_sources=axis_sources[:signal_axes],
        source_weights=source_weights,
        source_spreads=np.sqrt(np.bincount(axis_sources, points.var(axis=0), design.source_count)),
        score_axes=score_axes * weights.scores,
        strength=weights.strength,
    )
