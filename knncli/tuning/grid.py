"""Score a grid of settings over a scheme's splits."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import product

import numpy as np

from knncli.core.arrays import AnyArray, Bools, Floats, Ints, Strings
from knncli.core.errors import DataError, UsageError
from knncli.core.frozen import frozen
from knncli.core.options.tuning import MOST_GRID_POINTS, GridOptions
from knncli.core.pool import workers
from knncli.core.report import Reporter
from knncli.core.wording import counted, listed
from knncli.encode.dataset import Dataset
from knncli.metrics.metric import definition
from knncli.tuning.holdout import Check, HeldOutSplit, Holdout
from knncli.tuning.schemes import Scheme
from knncli.tuning.scores import ERRORS, best_of, checked_score
from knncli.tuning.selftune import can_learn
from knncli.tuning.splits import Split
from knncli.tuning.trials import Outcome, Trial, baseline_score, default_ks, guesses
from knncli.tuning.validation import Fold, Validator
from knncli.vote.settings import Setting

SMALL_TABLE = 3_000_000  # values; below this, a split per core beats sharing each search
LEARNED_FOLDS = 10
MOST_CONFUSION_CELLS = 200_000
ROUNDING = 1e-12  # a smaller lead over the baseline is none


@frozen
class Tuning:
    """Settings are in order of k, so the first of equal scores has the smallest."""

    target: str
    classes: Strings | None
    scheme: str
    score: str
    settings: list[Setting]
    by_split: Floats  # (settings, splits)
    spreads: Floats  # (settings,): the standard deviation over the splits
    errors: Floats  # (settings,): the standard error of each mean
    baseline: float
    confusions: Ints | None  # (settings, actual, predicted)
    largest_k: int  # that the splits allow
    could_learn: bool  # whether predict with no -k would try a scaling that this grid lacks
    set_aside: Sequence[str] = ()  # columns that made the splits and were not compared

    @cached_property
    def means(self) -> Floats:
        return self.by_split.mean(axis=1)

    @cached_property
    def best(self) -> int:
        return best_of(self.means, self.score)

    @property
    def lines(self) -> dict[Setting, list[int]]:
        """The settings that differ only in k, under their setting at k=0."""
        lines: dict[Setting, list[int]] = {}
        for at, setting in enumerate(self.settings):
            lines.setdefault(replace(setting, k=0), []).append(at)
        return lines

    @property
    def best_line(self) -> list[int]:
        return self.lines[replace(self.settings[self.best], k=0)]

    @property
    def smoothest(self) -> int | None:
        """The largest k within one standard error of the best."""
        margin = self.errors[self.best] * (1 + 1e-9)
        close = [at for at in self.best_line if abs(self.means[at] - self.means[self.best]) <= margin]
        return self.settings[close[-1]].k if close else None

    @property
    def beats_baseline(self) -> bool:
        lead = self.means[self.best] - self.baseline
        return bool((-lead if self.score in ERRORS else lead) > ROUNDING)


@frozen
class Grid:
    trial: Trial
    options: GridOptions

    @property
    def spaces(self) -> list[tuple[str, str]]:
        """Each metric with each scale."""
        return list(product(self.options.metric, self.options.scale))

    def run(self, split: Split | None) -> tuple[list[Outcome], float]:
        """Each space's outcome, and the baseline's score. No split means leave-one-out."""
        data = self.trial.data
        train = test = data.rows
        if split is not None:
            train, test = (data.rows[np.sort(side)] for side in split)
        # A metric with its own scale needs one search, whatever --scale lists.
        searches = [(metric, definition(metric).fixed_scale or scale) for metric, scale in self.spaces]
        outcomes = {
            search: self.trial.run(self._folds(train, None if split is None else test, *search))
            for search in dict.fromkeys(searches)
        }
        guessed = guesses(data, train, test, leave_one_out=split is None)
        baseline = baseline_score(self.trial.score, guessed, data, test)
        return [outcomes[search] for search in searches], baseline

    def _folds(self, train: Ints, test: Ints | None, metric: str, scale: str) -> list[Fold]:
        options, data = self.options, self.trial.data.with_rows(train)
        holdout = Holdout(data, options.seed, merges_copies=scale == "learned" and test is not None)
        validator = Validator(holdout, scale, metric, options.balance, options.effort)
        if test is not None:
            return [Fold(validator.reference, test)]
        if scale != "learned":
            return [Fold(validator.reference, train, leave_one_out=True)]
        # Every other row votes on a row, in a space that was learned without its fold.
        rows = holdout.ordered.rows
        fold_of = np.arange(len(rows)) % LEARNED_FOLDS
        in_folds = [fold_of == fold for fold in np.unique(fold_of)]
        return validator.folds_of([HeldOutSplit(rows[~out], [Check(rows[out])]) for out in in_folds])


def tune(
    data: Dataset,
    scheme: Scheme,
    options: GridOptions,
    reporter: Reporter,
    with_confusion: bool,
    cluster: str | None,
) -> Tuning:
    score = checked_score(options.score, data.class_count, data.target.name)
    ks = _ks(data, scheme, options, reporter)
    if (size := len(ks) * len(options.metric) * len(options.scale) * len(options.weights)) > MOST_GRID_POINTS:
        raise UsageError(f"the grid has {size:,} settings, and the limit is {MOST_GRID_POINTS:,}")
    with_confusion = with_confusion and 0 < size * data.class_count**2 <= MOST_CONFUSION_CELLS
    grid = Grid(Trial(data, np.array(ks), options.weights, score, with_confusion), options)
    by_split, baselines = [], []
    confusions: Ints | None = None
    is_small = len(data.rows) * len(data.features) < SMALL_TABLE
    with reporter.stage("Scoring splits", scheme.count), workers(grid, cluster, threads=is_small) as pool:
        for outcomes, baseline in pool.map(Grid.run, scheme.draw() if scheme.draw else [None]):
            by_split.append(_by_setting([outcome.scores for outcome in outcomes]))
            baselines.append(baseline)
            if with_confusion:
                found = _by_setting(
                    [outcome.confusions for outcome in outcomes if outcome.confusions is not None]
                )
                confusions = found if confusions is None else confusions + found
            reporter.advance(1)
    defined = _defined_splits(np.array(by_split), score, data, reporter)
    scores = np.array(by_split)[defined].T
    spreads, samples = scores.std(axis=1), scores.shape[1]
    if scheme.draw is None:  # there was one pass, and each of its rows is a split
        spreads, samples = _by_setting([outcome.spreads for outcome in outcomes]), len(data.rows)
    return Tuning(
        target=data.target.name,
        classes=data.target.classes,
        scheme=scheme.description,
        score=score,
        settings=[
            Setting(k, metric, weights, scale)
            for k, (metric, scale), weights in product(ks, grid.spaces, options.weights)
        ],
        by_split=scores,
        spreads=spreads,
        errors=spreads / np.sqrt(samples - 1) if samples > 1 else np.full(size, np.nan),
        baseline=float(np.mean(np.array(baselines)[defined])),
        confusions=confusions,
        largest_k=scheme.fewest_to_train,
        could_learn="learned" not in options.scale and can_learn(data, Setting.metric),
    )


def _by_setting(by_space: Sequence[AnyArray]) -> AnyArray:
    """From (spaces, weightings, ks, ...) to (settings, ...), in the order of k."""
    stacked = np.moveaxis(np.array(by_space), 2, 0)
    return stacked.reshape(-1, *stacked.shape[3:])


def _defined_splits(by_split: Floats, score: str, data: Dataset, reporter: Reporter) -> Bools:
    """by_split: (splits, settings), to (splits,)."""
    defined = np.isnan(by_split).sum(axis=1) == 0
    if not defined.all():
        why = f"{score} is undefined where all test rows have one {'class' if data.class_count else 'value'}"
        if not defined.any():
            raise DataError(f"{why}, as in every split here. Use fewer --folds or another --score")
        reporter.note(f"{why}: {counted(int((~defined).sum()), 'split')} left out")
    return defined


def _ks(data: Dataset, scheme: Scheme, options: GridOptions, reporter: Reporter) -> list[int]:
    most = scheme.fewest_to_train
    wanted = sorted(set(options.grid or default_ks(most, data.class_count)))
    if wanted[0] > most:
        raise DataError(
            f"-k {wanted[0]} is more than the {counted(most, 'row')} that the smallest split trains on"
        )
    if dropped := [str(k) for k in wanted if k > most]:
        reporter.note(
            f"k = {listed(dropped, 4)} dropped: the smallest split trains on {counted(most, 'row')}"
        )
    return [k for k in wanted if k <= most]
