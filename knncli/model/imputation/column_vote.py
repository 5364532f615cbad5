"""The default way to fit one column's vote: a cheap trend, weights from NCA, and a tuned k."""

from dataclasses import replace

import numpy as np

from knncli.core.arrays import Floats, Ints
from knncli.core.frozen import frozen
from knncli.core.options.predicting import FitOptions
from knncli.encode import kinds
from knncli.encode.dataset import Dataset
from knncli.encode.encoder import Encoder
from knncli.encode.features import Feature
from knncli.model.completion import standardised
from knncli.model.explaining import contributions
from knncli.model.imputation.trend import Trend
from knncli.model.imputation.weights import learn_weights
from knncli.model.table_inputs import Inputs
from knncli.tuning.scores import row_scores
from knncli.tuning.trials import sweep
from knncli.tuning.validation import Fold
from knncli.vote.reference import ReferenceSet
from knncli.vote.settings import Setting
from knncli.vote.votes import Votes

MOST_CHOSEN = 64  # inputs of one trend, so that a column costs no more in a wide table
MOST_FEATURES = 24  # in one column's distance; the others count through the trend
MOST_AXES = 8  # that the trends of a category add to the distance
LEAST_RELATEDNESS = 0.02  # added to each feature's, since a correlation misses curves
UNRATED = 0.3  # the relatedness assumed of text, vectors and categories of many values
RANKED_ROWS, RANK_KNOTS = 4000, 33  # enough to approximate a column's ranks
NEGLIGIBLE = 0.04  # of the largest weight; a feature with less is dropped
CANDIDATES = 48  # neighbours of each checked row, among which NCA shares out the vote
# By --effort: the checked rows, the rows that candidates come from, and the rounds of search and NCA.
BUDGETS = {"low": (600, 4000, 1), "normal": (1500, 10_000, 2), "high": (6000, 40_000, 4)}
NARROW = 12  # features; a search among no more is cheap, so twice the rows are checked
KS = (4, 12, 32, 96)
# The vote where the trend suffices. A mean of so many residuals adds 0.2% to the trend's error.
WIDE_K, FEW_FEATURES = 256, 3
SOFTMAXES = tuple(f"softmax:{temperature}" for temperature in (0.45, 0.7, 1, 1.5, 2.5, 6))
SLIGHT_GAIN = 0.002  # a larger k must lower the loss by more than this share
CAUTION = 1.0  # standard errors of a setting's difference from the smoothest one
EVIDENCE = 1.0  # standard errors by which a tuned vote must beat the trend, as tuning is optimistic


@frozen
class ColumnVote:
    data: Dataset  # the features that rows are compared on. A number's `y` has the trend taken out
    reference: ReferenceSet
    setting: Setting
    trend: Floats | None = None  # (table rows,), to add to a vote on that row


def fit_column_vote(
    data: Dataset,
    compared: list[int],
    inputs: Inputs,
    relatedness: Floats,
    outputs: Floats,
    options: FitOptions,
) -> ColumnVote:
    """`data` has the features of `inputs`, of which only the `compared` are used, and its rows rise.

    relatedness: (inputs,), to the target. outputs: (table rows, outputs), the target as `inputs_of` has it.
    """
    space, trend = _initial_space(data, compared, inputs, relatedness, outputs, options.seed)
    most_checked, most_candidates, rounds = BUDGETS[options.effort or "normal"]
    most_checked *= 2 if len(compared) <= NARROW else 1
    checked, strength = data.rows[:most_checked], 0.0
    for _ in range(rounds):
        space, strength = _reweighted(space, checked, data.rows[:most_candidates], outputs, trend)
    space, row_weights = _with_given_weights(space, data), trend.reliability[checked]
    if data.class_count:
        reference = _reference(space)
        return ColumnVote(space, reference, _best_setting(space, reference, checked, row_weights, options)[0])

    unit = float(np.ptp(data.y[data.rows]) / (np.ptp(outputs[data.rows]) or 1.0))  # of the outputs, in y's
    as_query, as_voter = unit * trend.expected[:, 0], unit * _as_voter(trend, outputs)
    voters = replace(space, y=data.y - strength * as_voter)
    reference, truth = _reference(voters), replace(space, y=data.y - strength * as_query)
    setting, losses = _best_setting(truth, reference, checked, row_weights, options, unit or 1.0)
    gains = row_weights * (np.square(outputs - trend.expected)[checked, 0] - losses)
    if gains.mean() > EVIDENCE * gains.std() / np.sqrt(len(gains)):
        return ColumnVote(voters, reference, setting, strength * as_query)
    # The near rows know no more than the trend does, so many vote, each adjusted in full.
    # Which rows those are hardly matters, and a few features find them quickly.
    heaviest = np.argsort(-space.weights, kind="stable")[:FEW_FEATURES]
    voters = replace(space.with_features(heaviest.tolist()), y=data.y - as_voter)
    setting = Setting(min(WIDE_K, len(data.rows)), weights=options.weights or SOFTMAXES[-1])
    return ColumnVote(voters, _reference(voters), setting, as_query)


def _as_voter(trend: Trend, outputs: Floats) -> Floats:
    """A number's trend at each row that has it: (rows,). A missing input takes its share of the residual."""
    return outputs[:, 0] - trend.reliability * (outputs[:, 0] - trend.expected[:, 0])


def _initial_space(
    data: Dataset, compared: list[int], inputs: Inputs, relatedness: Floats, outputs: Floats, seed: int
) -> tuple[Dataset, Trend]:
    """The features to compare and the trend's axes, each weighted by how related it is to the target."""
    chosen = np.argsort(-relatedness, kind="stable")
    chosen = chosen[np.isin(inputs.places[chosen], compared)][:MOST_CHOSEN]
    trend, places = Trend.fit(inputs, chosen, outputs, data.rows, seed), inputs.places[chosen]

    by_feature = np.bincount(places, relatedness[chosen], len(data.features)).astype(float)
    by_feature[_unrated(data, inputs)] += UNRATED
    ranked = sorted(compared, key=lambda at: -by_feature[at])
    numbers = {int(places[at]): trend.completed[:, at] for at in np.flatnonzero(inputs.is_number[chosen])}
    kept = [at for at in ranked if at in numbers or not data.features[at].is_numeric][:MOST_FEATURES]
    # A row that lacks a telling input is placed less surely, and the last axis can keep such rows apart.
    axes = [*_principal_components(trend.expected), trend.reliability]
    features = [*(data.features[at] for at in kept), *[Feature("trend", -1, kinds.NUMBER)] * len(axes)]
    values = [*(_half_ranked(numbers[at]) if at in numbers else data.values[at] for at in kept), *axes]
    weights = np.sqrt(np.append(by_feature[kept], [np.var(axis) for axis in axes]) + LEAST_RELATEDNESS)
    schema = replace(data.schema, features=features, weights=weights)
    return replace(data, schema=schema, values=values), trend


def _unrated(data: Dataset, inputs: Inputs) -> list[int]:
    """The features of which the inputs show little or nothing."""
    counts = np.bincount(inputs.places, minlength=len(data.features))
    return [
        at
        for at, feature in enumerate(data.features)
        if not feature.is_numeric
        and (feature.categories is None or len(feature.categories) > 2 * counts[at] + 1)
    ]


def _half_ranked(values: Floats) -> Floats:
    """Halfway to ranks, so that a long tail neither squeezes the other rows together nor is lost: (rows,)."""
    quantiles = np.quantile(values[:RANKED_ROWS], np.linspace(0, 1, RANK_KNOTS))
    knots, first, counts = np.unique(quantiles.round(9), return_index=True, return_counts=True)
    return standardised(np.interp(values, knots, first + counts / 2)) + np.arcsinh(values)


def _principal_components(trends: Floats) -> list[Floats]:
    """trends: (rows, outputs). The leading few, each (rows,)."""
    directions = np.linalg.eigh(trends.T @ trends)[1]
    return list((trends @ directions[:, ::-1][:, :MOST_AXES]).T)


def _reference(space: Dataset) -> ReferenceSet:
    encoder = Encoder.fit(space.schema, space.values, None, "standard", "euclidean")
    return ReferenceSet.fit(space, encoder, balance=False)


def _reweighted(
    space: Dataset, checked: Ints, voters: Ints, outputs: Floats, trend: Trend
) -> tuple[Dataset, float]:
    """With weights from one round of NCA; and how much of the trend a number's vote should adjust by."""
    reference = _reference(space.with_rows(voters))
    points = reference.encoder.encode(space.values, checked)[0]
    count, own_rows = min(CANDIDATES, len(space.rows) - 1), np.searchsorted(reference.rows, checked)
    candidates = reference.rows[reference.index.nearest(points, count, own_rows)[0]]
    parts = contributions(reference.encoder, space.values_of(checked), space.values, candidates)
    if space.class_count:
        votes, shifts = space.y[candidates] == space.y[checked, None], None
    else:
        votes = outputs[candidates, 0] - outputs[checked]
        shifts = _as_voter(trend, outputs)[candidates] - trend.expected[checked]
    factors, strength = learn_weights(parts, votes, shifts, trend.reliability[checked])
    weights = space.weights * factors
    reweighted = replace(space, schema=replace(space.schema, weights=weights))
    return reweighted.with_features(np.flatnonzero(weights >= NEGLIGIBLE * weights.max()).tolist()), strength


def _with_given_weights(space: Dataset, data: Dataset) -> Dataset:
    """--column-weight multiplies the learned weights."""
    given = dict(zip(data.schema.positions, data.weights, strict=True))
    weights = space.weights * [given.get(position, 1.0) for position in space.schema.positions]
    return replace(space, schema=replace(space.schema, weights=weights))


def _best_setting(
    space: Dataset,
    reference: ReferenceSet,
    checked: Ints,
    row_weights: Floats,
    options: FitOptions,
    unit: float = 1.0,
) -> tuple[Setting, Floats]:
    """With its leave-one-out losses, (checked,): the Brier score, or the squared error in that `unit`."""
    ks = np.unique(np.minimum(KS, len(space.rows) - 1))
    weightings = [options.weights] if options.weights else SOFTMAXES

    def measure(votes: Votes, rows: Ints) -> Floats:
        if space.class_count:
            return row_scores("brier", votes, space.y[rows])
        return np.square((votes.prediction - space.y[rows]) / unit)

    losses = np.empty((len(weightings), len(ks), len(checked)))
    fold = Fold(reference, checked, leave_one_out=True)
    for rows, measured in sweep(space, [fold], ks, weightings, measure):
        losses[:, :, np.searchsorted(checked, rows)] = measured
    # In a long-tailed column a sharp vote can win by a few lucky rows, so each is charged for its spread.
    weighted = losses * row_weights
    deviations = (weighted - weighted[-1, -1]).std(axis=2)
    totals = weighted.mean(axis=2) + CAUTION * deviations / np.sqrt(len(checked))
    at = int(np.argmax(totals.min(axis=0) <= totals.min() * (1 + SLIGHT_GAIN)))
    weighting = int(totals[:, at].argmin())
    return Setting(int(ks[at]), weights=weightings[weighting]), losses[weighting, at]
