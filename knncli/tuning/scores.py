"""Every score, defined once, for many values of k at a time and from blocks of rows that add up."""

from collections.abc import Collection

import numpy as np

from knncli.core.arrays import Floats, Ints, Targets
from knncli.core.errors import UsageError
from knncli.core.frozen import frozen
from knncli.core.options.tuning import CLASS_SCORES, NUMBER_SCORES
from knncli.tuning.roc import ranked_shares, roc_areas
from knncli.vote.tally import leading
from knncli.vote.votes import Votes

ERRORS = ("log-loss", "mae", "rmse")  # lower is better
ROW_MEANS = ("accuracy", "log-loss", "mae")  # a plain mean over rows, so that single rows have a score
CONFUSION = "confusion"  # can be asked for like a score
_FROM_CLASS_COUNTS = {"balanced-accuracy", "f1-macro"}
_LOSS_OF = {"accuracy": "accuracy", "log-loss": "log-loss", "mae": "mae", "rmse": "mse", "r2": "mse"}


def score_names(class_count: int) -> tuple[str, ...]:
    """The default comes first."""
    return CLASS_SCORES if class_count else NUMBER_SCORES


def checked_score(name: str | None, class_count: int, target: str) -> str:
    fitting = score_names(class_count)
    if name is not None and name not in fitting:
        what = "holds classes" if class_count else "is a number"
        raise UsageError(f"{target} {what}, so --score is one of {', '.join(fitting)}. Or set --task")
    return name or fitting[0]


def best_of(scores: Floats, name: str) -> int:
    """The position of the first of the best."""
    signed = -scores if name in ERRORS else scores
    return int(leading(np.where(np.isnan(signed), -1e300, signed)).argmax())


def row_scores(name: str, votes: Votes, truth: Targets) -> Floats:
    """accuracy, brier, log-loss, mae or mse, of each row. truth: (rows,), to (ks, rows)."""
    if votes.shares is None:
        misses = np.abs(votes.prediction - truth)
        return misses if name == "mae" else np.square(misses)
    if name == "accuracy":
        return (votes.prediction == truth).astype(float)
    right = votes.shares.of(truth)
    if name == "log-loss":
        return -np.log(np.maximum(right, np.finfo(float).eps))
    squares = np.einsum("kqs,kqs->kq", votes.shares.shares, votes.shares.shares)
    return np.maximum(squares - 2 * right + 1, 0)


@frozen
class Moments:
    """Of the true numbers. They are merged by Chan's formula, which keeps an offset column's digits."""

    count: int = 0
    mean: float = 0.0
    squares: float = 0.0  # about the mean

    def __add__(self, other: "Moments") -> "Moments":
        count, step = self.count + other.count, other.mean - self.mean
        between = step**2 * self.count * other.count / count
        return Moments(count, self.mean + step * other.count / count, self.squares + other.squares + between)


@frozen
class RunningScores:
    """What the named scores need of the rows so far. Adding two gives that of all their rows."""

    rows: int
    sums: dict[str, Floats]  # by row score, (2, ks): its sum and the sum of its squares
    moments: Moments
    # "actual" (classes,); "predicted" and "right" (ks, classes); "confusion" (ks, actual, predicted)
    counts: dict[str, Ints]
    ranked: tuple[Floats, ...]  # for ROC AUC, which alone has to keep every row
    ks: int

    @staticmethod
    def of(names: Collection[str], votes: Votes, truth: Targets, class_count: int) -> "RunningScores":
        """truth: (rows,), with at least one row."""
        sums, counts, moments = {}, {}, Moments(len(truth))
        for loss in {_LOSS_OF[name] for name in names if name in _LOSS_OF}:
            per_row = row_scores(loss, votes, truth)
            # The square of a squared error could overflow, and no spread is stated for it.
            squares = np.square(per_row) if loss in ROW_MEANS else per_row
            sums[loss] = np.stack([per_row.sum(axis=1), squares.sum(axis=1)])
        if "r2" in names:
            centre = float(truth[0] + np.mean(truth - truth[0]))
            moments = Moments(len(truth), centre, float(np.square(truth - centre).sum()))
        if class_count:
            counts = _class_counts(names, votes.prediction, truth, class_count)
        ranked: tuple[Floats, ...] = ()
        if votes.shares is not None and "roc-auc" in names:
            ranked = (ranked_shares(votes.shares, truth, class_count),)
        return RunningScores(len(truth), sums, moments, counts, ranked, len(votes.prediction))

    def __add__(self, other: "RunningScores") -> "RunningScores":
        return RunningScores(
            self.rows + other.rows,
            {name: sums + other.sums[name] for name, sums in self.sums.items()},
            self.moments + other.moments,
            {name: counts + other.counts[name] for name, counts in self.counts.items()},
            self.ranked + other.ranked,
            self.ks,
        )

    def score(self, name: str) -> Floats:
        """(ks,), with NaN where the rows leave it undefined."""
        if name == "roc-auc":
            return roc_areas(np.hstack(self.ranked), self.ks, self.counts["actual"])
        if name == "balanced-accuracy":
            actual = self.counts["actual"]
            return (self.counts["right"][:, actual > 0] / actual[actual > 0]).mean(axis=1)
        if name == "f1-macro":
            occurring = np.count_nonzero(self.counts["predicted"] + self.counts["actual"], axis=1)
            return self.f1.sum(axis=1) / occurring
        totals = self.sums[_LOSS_OF[name]][0]
        if name == "r2":
            return 1 - totals / self.moments.squares if self.moments.squares else np.full(self.ks, np.nan)
        return np.sqrt(totals / self.rows) if name == "rmse" else totals / self.rows

    @property
    def f1(self) -> Floats:
        """(ks, classes)."""
        return 2 * self.counts["right"] / np.maximum(self.counts["predicted"] + self.counts["actual"], 1)

    def spread_over_rows(self, name: str) -> Floats:
        """The standard deviation of single rows' scores: (ks,)."""
        if name not in ROW_MEANS:
            return np.full(self.ks, np.nan)
        means, squares = self.sums[name] / self.rows
        return np.sqrt(np.maximum(squares - means**2, 0))


def _class_counts(names: Collection[str], prediction: Ints, truth: Ints, classes: int) -> dict[str, Ints]:
    """prediction: (ks, rows); truth: (rows,)."""
    ks = len(prediction)
    first_cell = np.arange(ks)[:, None] * classes
    counts: dict[str, Ints] = {"actual": np.bincount(truth, minlength=classes)}
    if _FROM_CLASS_COUNTS.intersection(names):
        cells: Ints = first_cell + prediction
        counts["predicted"] = np.bincount(cells.ravel(), minlength=ks * classes).reshape(ks, classes)
        counts["right"] = np.bincount(cells[prediction == truth], minlength=ks * classes).reshape(ks, classes)
    if CONFUSION in names:
        cells = np.add(first_cell, truth) * classes + prediction
        confusions = np.bincount(cells.ravel(), minlength=ks * classes**2)
        counts[CONFUSION] = confusions.reshape(ks, classes, classes)
    return counts
