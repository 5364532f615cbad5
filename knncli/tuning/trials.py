"""Try every k and weighting on held-out rows, from one search."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from knncli.core.arrays import Floats, Ints
from knncli.core.frozen import frozen
from knncli.core.threads import slices
from knncli.encode.dataset import Dataset
from knncli.tuning.scores import CONFUSION, RunningScores
from knncli.tuning.validation import Fold
from knncli.vote.neighbourhoods import Neighbourhoods, kneighbours
from knncli.vote.votes import ClassShares, Votes
from knncli.vote.weights import rows_needed

Result = TypeVar("Result")
K_GRID = (1, 2, 3, 5, 7, 9, 11, 15, 21, 31, 45, 65, 101)  # each about 1.4 times the last
MOST_SHARES = 6_000_000  # roc-auc has to keep them all, so past this it takes the grid in parts


def default_ks(training_rows: int, class_count: int) -> list[int]:
    """Odd for two classes, so that equal votes cannot split evenly."""
    # Up to a few times the root of the rows, but at least to 15, and never to most of the rows.
    top = min(max(15, 2.5 * math.sqrt(training_rows)), max(1, 0.7 * training_rows))
    return [k for k in K_GRID if k <= top and (k % 2 or class_count != 2)]


def validate(
    data: Dataset, folds: Sequence[Fold], k: int, use: Callable[[Ints, Neighbourhoods], Result], ks: int = 1
) -> Iterator[Result]:
    """What `use` makes of each block of the folds' rows with their k nearest, in no particular order."""
    for reference, rows, leave_one_out in folds:

        def with_rows(positions: Ints, found: Neighbourhoods, rows: Ints = rows) -> Result:
            return use(rows[positions], found)

        own_rows = rows if leave_one_out else None
        for _, result in kneighbours(reference, data.values, rows, k, with_rows, own_rows=own_rows, ks=ks):
            yield result


def sweep(
    data: Dataset,
    folds: Sequence[Fold],
    ks: Ints,
    weightings: Sequence[str],
    measure: Callable[[Votes, Ints], Result],
) -> Iterator[tuple[Ints, list[Result]]]:
    """Each block of rows, with what `measure` makes of its votes at all the rising `ks`, by weighting."""

    def measure_each(rows: Ints, found: Neighbourhoods) -> tuple[Ints, list[Result]]:
        return rows, [measure(found.vote(ks, weighting), rows) for weighting in weightings]

    farthest = max(rows_needed(int(ks[-1]), weighting) for weighting in weightings)
    return validate(data, folds, farthest, measure_each, len(ks))


@frozen
class Outcome:
    scores: Floats  # (weightings, ks)
    spreads: Floats  # (weightings, ks): the standard deviation over single rows
    confusions: Ints | None  # (weightings, ks, actual, predicted)


@frozen
class Trial:
    """Every k with every weighting, to be scored on folds of one scale and metric."""

    data: Dataset
    ks: Ints
    weightings: Sequence[str]
    score: str
    with_confusion: bool = False

    def run(self, folds: Sequence[Fold]) -> Outcome:
        """One score over the rows of all the folds."""
        at_once = len(self.ks)
        if self.score == "roc-auc":
            rows = sum(len(fold.rows) for fold in folds)
            shares = rows * len(self.weightings) * min(self.data.class_count, int(self.ks[-1]))
            at_once = max(1, MOST_SHARES // shares)
        parts = [self._run_at(self.ks[part], folds) for part in slices(len(self.ks), at_once)]
        confusions = [part.confusions for part in parts if part.confusions is not None]
        return Outcome(
            np.hstack([part.scores for part in parts]),
            np.hstack([part.spreads for part in parts]),
            np.hstack(confusions) if confusions else None,
        )

    def _run_at(self, ks: Ints, folds: Sequence[Fold]) -> Outcome:
        data, names = self.data, [self.score, CONFUSION] if self.with_confusion else [self.score]

        def measure(votes: Votes, rows: Ints) -> RunningScores:
            return RunningScores.of(names, votes, data.y[rows], data.class_count)

        blocks = sweep(data, folds, ks, self.weightings, measure)
        _, totals = next(blocks)
        for _, parts in blocks:
            totals = [total + part for total, part in zip(totals, parts, strict=True)]
        return Outcome(
            np.array([total.score(self.score) for total in totals]),
            np.array([total.spread_over_rows(self.score) for total in totals]),
            np.array([total.counts[CONFUSION] for total in totals]) if self.with_confusion else None,
        )


def guesses(data: Dataset, train: Ints, test: Ints, leave_one_out: bool = False) -> Votes:
    """Always the mean of `train`, or its class frequencies with the commonest class as the answer.

    The commonest class is that of the whole table. Among classes of one size, a split's commonest is
    whichever its test rows lack, and would score 0.
    """
    known, truth = data.y[train], data.y[test]
    others = max(len(known) - leave_one_out, 1)
    if not data.class_count:
        return Votes(((known.sum() - truth * leave_one_out) / others)[None])
    sizes = np.bincount(known, minlength=data.class_count)[truth] - leave_one_out
    frequencies = np.maximum(sizes, 0.5) / others  # a class that training lacks is rare, not impossible
    commonest = np.bincount(data.y[data.rows]).argmax()
    return Votes(np.full((1, len(test)), commonest), ClassShares(frequencies[None, :, None], truth[:, None]))


def baseline_score(name: str, guessed: Votes, data: Dataset, rows: Ints) -> float:
    if name == "roc-auc":
        return 0.5
    return float(RunningScores.of([name], guessed, data.y[rows], data.class_count).score(name)[0])
