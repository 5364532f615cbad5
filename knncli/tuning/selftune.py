"""Choose whatever the user did not fix: the scaling, k and the vote weighting."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from knncli.core.arrays import Bools, Floats, Ints
from knncli.core.frozen import frozen
from knncli.core.options.predicting import FitOptions
from knncli.encode.dataset import Dataset
from knncli.metrics.metric import definition
from knncli.tuning.holdout import Holdout
from knncli.tuning.scores import row_scores
from knncli.tuning.trials import K_GRID, sweep
from knncli.tuning.validation import Choice, Fold, Validator
from knncli.vote.settings import Setting
from knncli.vote.tally import leading
from knncli.vote.votes import ClassShares, Votes

FEWEST_TO_LEARN = 12  # rows, so that each of three folds learns from eight
PLAIN_WEIGHTINGS = ("uniform", "distance", "triangular")
PLAIN_KS = (*K_GRID, 151, 201)
MOST_VOTING = 0.6  # of the rows: the largest k under plain scaling
# A learned space is trained for a softmax of the distance, under which far rows have next to no say.
SOFTMAXES = tuple(f"softmax:{temperature}" for temperature in (0.35, 0.5, 0.7, 1, 1.4, 2, 4))
USUAL_SOFTMAX = SOFTMAXES.index("softmax:1.4")  # the best on most tables; another must show that it is better
SOFTMAX_KS = (32, 64, 128, 256)
RARE_CLASS_KS = (512, 1024)  # with fewer neighbours, many queries have none of a rare class, and tie
RARE_CLASS = 0.05
FEWEST_FOR_RANKING = 128  # neighbours, for classes
# A wide vote can rank the classes well with underconfident shares. Calibration will sharpen those, so each
# setting is judged at the best of these powers of its shares.
POWERS = (1, 1.5, 2.5, 4)
SMOOTHING = 1e-4  # added to a share before its logarithm is taken
NEGLIGIBLE = 0.002  # a larger k must change the loss by more than this share
CLEAR_LEAD = 0.02  # plain scaling must lower the loss by this share, and by a standard error
SCREENED_FROM, SCREENED_SHARE = 5000, 0.2  # rows from which plain scaling is first tried on a part
EVIDENCE = 1.5  # standard errors by which the best setting must beat guessing to be believed
FEWEST_TO_DOUBT = 30  # checked rows; fewer could never show that much
NESTED_UP_TO, NESTED_PARTS = 1500, 5  # with more checked rows, choosing on them biases a score too little


@frozen
class SelfTuned:
    best: Choice
    # For nested cross-validation: parts of the checked rows, each with what was chosen without it.
    nested: Sequence[tuple[Ints, Choice]] = ()


@frozen
class LossGrid:
    """Each checked row's loss at every setting of one scaling. The ks and the temperatures rise."""

    validator: Validator
    weightings: Sequence[str]
    ks: Ints
    rows: Ints  # (rows,), in content order
    losses: Floats  # (weightings, ks, rows): squared error, or the Brier score
    tail_losses: Floats  # likewise: squared error, or log loss, which unlike Brier's sees shares near 0
    guess_losses: Floats  # (rows,)

    def choose(self, used: Bools) -> tuple[int, int]:
        """The places of a weighting and a k, going by the `used` rows, (rows,)."""
        losses = self.losses[:, :, used]
        means = losses.mean(axis=2)
        is_softmax = self.weightings == SOFTMAXES
        if is_softmax:
            # At the largest k, each temperature is charged a standard error of its gap to the usual one.
            excess = losses[:, -1] - losses[USUAL_SOFTMAX, -1]
            penalties = np.array([_standard_error(own) for own in excess])
            weighting = int(leading(-means[:, -1] - penalties).argmax())
            tails = self.tail_losses[weighting][:, used].mean(axis=1)
            # The least k from which more rows change nothing. One that does better is likely just lucky.
            matters = np.abs(tails - tails[-1]) > NEGLIGIBLE * abs(tails[-1])
            at = int(np.flatnonzero(matters).max(initial=-1)) + 1
        else:  # the lowest loss, and among equals the smallest k
            at, weighting = divmod(int(leading(-means.T.ravel()).argmax()), len(means))
        gain = self.guess_losses[used] - losses[weighting, at]
        if len(gain) >= FEWEST_TO_DOUBT and gain.mean() < EVIDENCE * _standard_error(gain):
            # The best of many settings may be luck, and the smoothest vote has least to lose.
            smoothest = len(means) - 1 if is_softmax else 0
            return smoothest, len(self.ks) - 1
        return weighting, at

    def choice(self, used: Bools) -> tuple[Choice, Floats]:
        """With its loss on every row."""
        weighting, at = self.choose(used)
        setting = Setting(
            int(self.ks[at]), self.validator.metric, self.weightings[weighting], self.validator.scale
        )
        return Choice(self.validator, setting), self.losses[weighting, at]


def self_tune(holdout: Holdout, options: FitOptions) -> SelfTuned:
    data, metric = holdout.data, options.metric or Setting.metric

    def validator(scale: str) -> Validator:
        return Validator(holdout, scale, metric, options.balance, options.effort)

    first = validator(options.scale or ("learned" if can_learn(data, metric) else Setting.scale))
    if not holdout.splits:
        return SelfTuned(Choice(first, Setting(1, metric, options.weights or Setting.weights, first.scale)))
    grids = [_loss_grid(first, first.folds, options.weights)]
    if options.scale is None and first.scale == "learned":
        plain = validator(Setting.scale)
        if len(data.rows) < SCREENED_FROM or _passes_screening(plain, grids[0], options.weights):
            grids.append(_loss_grid(plain, plain.folds, options.weights))
    best = _best(grids, np.ones(len(grids[0].rows), bool))
    return SelfTuned(best, _nested_choices(grids, holdout.ordered.groups))


def _nested_choices(grids: Sequence[LossGrid], groups: Ints | None) -> list[tuple[Ints, Choice]]:
    """As `SelfTuned.nested`. groups: (table rows,)."""
    rows = grids[0].rows
    if not 2 * NESTED_PARTS <= len(rows) <= NESTED_UP_TO:
        return []
    unit = np.arange(len(rows)) if groups is None else np.unique(groups[rows], return_inverse=True)[1]
    part_of = unit % NESTED_PARTS
    parts = [part_of == number for number in np.unique(part_of)]
    return [(rows[own], _best(grids, ~own)) for own in parts] if len(parts) > 1 else []


def can_learn(data: Dataset, metric: str) -> bool:
    lone_text = len(data.features) == 1 and data.features[0].vocabulary is not None
    return definition(metric).is_euclidean and len(data.rows) >= FEWEST_TO_LEARN and not lone_text


def _best(grids: Sequence[LossGrid], used: Bools) -> Choice:
    """The first grid's choice, unless the second's is clearly better."""
    (choice, losses), *rivals = (grid.choice(used) for grid in grids)
    for rival, rival_losses in rivals:
        gain = (losses - rival_losses)[used]
        if gain.mean() > max(CLEAR_LEAD * losses[used].mean(), _standard_error(gain)):
            return rival
    return choice


def _passes_screening(plain: Validator, learned: LossGrid, weights: str | None) -> bool:
    """Whether any plain setting beats the learned choice on a part of the checked rows."""
    folds = [
        fold._replace(rows=fold.rows[: int(SCREENED_SHARE * len(fold.rows)) + 1]) for fold in plain.folds
    ]
    grid = _loss_grid(plain, folds, weights)
    learned_losses = learned.choice(np.ones(len(learned.rows), bool))[1][np.isin(learned.rows, grid.rows)]
    return bool(grid.losses.mean(axis=2).min() < learned_losses.mean())


def _candidates(
    validator: Validator, folds: Sequence[Fold], weights: str | None
) -> tuple[Sequence[str], Ints]:
    """The weightings and the values of k to try."""
    voters = min(len(fold.reference.rows) - fold.leave_one_out for fold in folds)
    if weights is not None or any(fold.reference.encoder.embedding is None for fold in folds):
        ks = [k for k in PLAIN_KS if k <= max(1, MOST_VOTING * voters)]
        return [weights] if weights else PLAIN_WEIGHTINGS, np.array(ks)
    wanted, sizes = np.array(SOFTMAX_KS), folds[0].reference.class_sizes
    if len(sizes):
        wanted = wanted[wanted >= FEWEST_FOR_RANKING]
        if len(sizes) == 2 and sizes.min() < RARE_CLASS * sizes.sum():
            wanted = np.append(wanted, RARE_CLASS_KS)
    return SOFTMAXES, np.unique(np.minimum(wanted, voters))


def _loss_grid(validator: Validator, folds: Sequence[Fold], weights: str | None) -> LossGrid:
    data = validator.holdout.ordered
    weightings, ks = _candidates(validator, folds, weights)
    unit = 1.0 if data.class_count else float(np.ptp(data.y[data.rows])) or 1.0  # so that no square overflows

    def measure(votes: Votes, rows: Ints) -> Floats:
        # Counting mistakes is too noisy to choose by; the Brier score also sees how sure each vote was.
        truth = data.y[rows]
        if votes.shares is None:
            return np.stack([row_scores("mse", Votes(votes.prediction / unit), truth / unit)] * 2)
        briers = [_sharpened_brier(votes.shares, truth, power) for power in POWERS]
        return np.stack([*briers, -np.log(votes.shares.of(truth) + SMOOTHING)])

    rows = np.concatenate([fold.rows for fold in folds])
    place = np.empty(len(data.y), np.intp)
    place[rows] = np.arange(len(rows))
    measures = len(POWERS) + 1 if data.class_count else 2  # the candidates for `losses`, then the tail loss
    losses = np.empty((len(weightings), measures, len(ks), len(rows)))
    for block, measured in sweep(data, folds, ks, weightings, measure):
        losses[..., place[block]] = measured
    guess_losses = _guess_losses(data, rows, validator.balance, unit)
    if validator.balance:
        row_weights = 1 / np.bincount(data.y[data.rows])[data.y[rows]]
        losses, guess_losses = losses * row_weights, guess_losses * row_weights
    best_power = losses[:, :-1].mean(axis=3, keepdims=True).argmin(axis=1, keepdims=True)
    sharpened = np.take_along_axis(losses, best_power, axis=1)[:, 0]
    return LossGrid(validator, weightings, ks, rows, sharpened, losses[:, -1], guess_losses)


def _sharpened_brier(found: ClassShares, truth: Ints, power: float) -> Floats:
    """The Brier score of probabilities in proportion to a power of the shares: (ks, rows)."""
    raised = found.shares**power
    chances = replace(found, shares=raised / raised.sum(axis=2, keepdims=True))
    return np.maximum(np.square(chances.shares).sum(axis=2) - 2 * chances.of(truth) + 1, 0)


def _guess_losses(data: Dataset, rows: Ints, balance: bool, unit: float) -> Floats:
    """Of always answering with the mean, or with the class frequencies."""
    known, truth = data.y[data.rows], data.y[rows]
    if not data.class_count:
        return np.square((truth - known.mean()) / unit)
    prior = np.ones(data.class_count) if balance else np.bincount(known, minlength=data.class_count)
    prior = prior / prior.sum()
    return prior @ prior - 2 * prior[truth] + 1


def _standard_error(values: Floats) -> float:
    return float(values.std() / np.sqrt(max(len(values) - 1, 1)))
