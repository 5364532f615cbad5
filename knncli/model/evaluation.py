"""The scores to expect on new rows, with their uncertainty, beside those of guessing."""

from dataclasses import replace

import numpy as np

from knncli.core.arrays import Floats, Ints, Targets
from knncli.core.frozen import frozen
from knncli.encode.dataset import Dataset
from knncli.model.calibration import Calibration
from knncli.model.heldout import HeldOut
from knncli.tuning.scores import ERRORS, RunningScores, score_names
from knncli.tuning.trials import baseline_score
from knncli.vote.votes import Votes

JACKKNIFE_PARTS, FEWEST_PARTS = 20, 4
Z_95 = 1.96
MOST_RANKED_CLASSES = 10  # with more, the margin of ROC AUC costs more than it tells


@frozen
class Evaluation:
    """The dictionaries are keyed by tune-k's score names, and lack a score that the rows leave undefined."""

    scores: dict[str, float]
    margins: dict[str, float]  # half the width of a 95% confidence interval
    baseline: dict[str, float]
    truth: Targets  # (rows,), as are the rest
    prediction: Targets
    confidence: Floats | None  # the probability of the predicted class

    @staticmethod
    def of(held_out: HeldOut, data: Dataset, calibration: Calibration | None) -> "Evaluation":
        votes, truth, classes = held_out.votes, data.y[held_out.rows], data.class_count
        if votes.shares is not None and calibration is not None:
            votes = replace(votes, shares=calibration.apply(votes.shares, classes))
        names = score_names(classes)
        totals = RunningScores.of(names, votes, truth, classes)
        scores = {name: float(totals.score(name)[0]) for name in names}
        scores = {name: score for name, score in scores.items() if np.isfinite(score)}
        if "roc-auc" in scores:
            # A held-out row is missing from its own class's vote, which drags pure noise below chance.
            scores["roc-auc"] = max(scores["roc-auc"], 0.5)
        baseline = {name: baseline_score(name, held_out.guessed, data, held_out.rows) for name in scores}
        groups = np.arange(len(truth)) if data.groups is None else data.groups[held_out.rows]
        uncertain = [name for name in scores if name != "roc-auc" or classes <= MOST_RANKED_CLASSES]
        margins = _margins(uncertain, votes, truth, classes, np.unique(groups, return_inverse=True)[1])
        confidence = None if votes.shares is None else votes.shares.of(votes.prediction[0])[0]
        return Evaluation(scores, margins, baseline, truth, votes.prediction[0], confidence)

    def beats_guessing(self, name: str) -> bool:
        """Whether the score is better than the baseline's by more than its margin."""
        lead = self.scores[name] - self.baseline[name]
        return (-lead if name in ERRORS else lead) > self.margins.get(name, 0)


def _margins(names: list[str], votes: Votes, truth: Targets, classes: int, groups: Ints) -> dict[str, float]:
    """By the delete-a-group jackknife. groups: (rows,), counted from 0; a group's rows err together."""
    group_count = int(groups.max()) + 1
    count = min(JACKKNIFE_PARTS, group_count)
    if count < FEWEST_PARTS:
        return {}
    estimates = []
    for part in range(count):
        kept = groups % count != part
        totals = RunningScores.of(names, votes.take(kept), truth[kept], classes)
        estimates.append([totals.score(name)[0] for name in names])
    margins = {}
    for name, values in zip(names, np.transpose(estimates), strict=True):
        if np.isfinite(values).all():
            size = np.abs(values).max() or 1.0  # so that no square overflows
            margins[name] = float(Z_95 * np.sqrt(count - 1) * np.std(values / size) * size)
            if classes and name != "log-loss":
                # The rule of three: no mistake in n rows still allows a rate of 3/n.
                margins[name] = min(max(margins[name], 3 / group_count), 0.5)
    return margins
