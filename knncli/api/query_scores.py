"""Score the predictions, where the queries come with their true targets."""

import numpy as np

from knncli.core.arrays import Floats, Ints, Targets
from knncli.core.points import UNSEEN
from knncli.core.report import Reporter
from knncli.encode.dataset import Dataset
from knncli.encode.target import known
from knncli.model.predictions import Predictions
from knncli.render.scores import class_report, number_report
from knncli.tuning.scores import CONFUSION, RunningScores, score_names
from knncli.vote.votes import ClassShares, Votes

MOST_CONFUSED_CLASSES = 300  # for a confusion matrix
MOST_RANKED = 1_000_000  # queries; ROC AUC has to keep each one, and a stream may be endless


class QueryScores:
    def __init__(self, data: Dataset) -> None:
        self._data = data
        self._scores: RunningScores | None = None
        self._ranking: RunningScores | None = None  # for ROC AUC
        self._covered: int | None = None  # how many true numbers lie inside their intervals

    def add(self, answers: Predictions, truth: Targets) -> None:
        """truth: (queries,), of which some may be missing."""
        given, classes = known(truth), self._data.class_count
        if not given.any():
            return
        votes, truth = Votes(answers.prediction[None, given]), truth[given]
        if classes:
            # One more class stands for the labels that training lacks.
            truth = np.where(truth == UNSEEN, classes, truth)
            names = ["f1-macro", CONFUSION] if classes <= MOST_CONFUSED_CLASSES else ["f1-macro"]
            scores = RunningScores.of(names, votes, truth, classes + 1)
        else:
            scores = RunningScores.of(score_names(0), votes, truth, 0)
        self._scores = scores if self._scores is None else self._scores + scores
        if answers.lower is not None and answers.upper is not None:
            inside = (answers.lower[given] <= truth) & (truth <= answers.upper[given])
            self._covered = (self._covered or 0) + int(inside.sum())
        if classes == 2 and answers.proba is not None and (seen := truth < classes).any():
            self._rank(answers.proba[given][seen], truth[seen])

    def _rank(self, proba: Floats, truth: Ints) -> None:
        """proba: (queries, 2); truth: (queries,)."""
        room = MOST_RANKED - (0 if self._ranking is None else self._ranking.rows)
        if room > 0:
            proba, truth = proba[:room], truth[:room]
            shares = ClassShares(proba[None], np.broadcast_to(np.arange(2), proba.shape))
            ranking = RunningScores.of(["roc-auc"], Votes(truth[None], shares), truth, 2)
            self._ranking = ranking if self._ranking is None else self._ranking + ranking

    def report(self, label: str, reporter: Reporter) -> None:
        """`label` names the queries."""
        if self._scores is None:
            return
        if self._data.class_count:
            reporter.result(class_report(self._scores, self._ranking, self._data.target, label))
        else:
            reporter.result(number_report(self._scores, self._covered))
