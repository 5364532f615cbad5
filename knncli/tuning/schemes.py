"""From the options to the splits that they ask for."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

import numpy as np

from knncli.core.arrays import Ints
from knncli.core.errors import DataError, UsageError
from knncli.core.frozen import frozen
from knncli.core.options.base import flag
from knncli.core.options.tuning import SplitOptions
from knncli.core.report import Reporter
from knncli.core.wording import counted, listed, quoted
from knncli.encode.dataset import Dataset
from knncli.tuning import splits
from knncli.tuning.holdout import Holdout
from knncli.tuning.splits import Split

MOST_SPLITS = 10_000
FOLDS, TEST_SIZE = 10, 0.25
MANY_STRADDLING = 0.05  # of the test rows
_USED_BY = {
    "folds": ("stratified", "kfold", "shuffle", "group", "time"),
    "repeats": ("stratified", "kfold", "shuffle", "holdout", "group"),
    "test_size": ("shuffle", "holdout"),
    "group_column": ("group",),
    "time_column": ("time",),
}


@frozen
class Scheme:
    description: str
    count: int  # of splits
    fewest_to_train: int  # rows, in the smallest split
    draw: Callable[[], Iterator[Split]] | None  # None for leave-one-out, which is a single search


def scheme_name(options: SplitOptions) -> str | None:
    """What --cv says or the other options imply; None leaves it to the kind of target."""
    implied = "group" if options.group_column else "time" if options.time_column else None
    name = options.cv or implied or ("holdout" if options.test_size else None)
    for option, schemes in _USED_BY.items():
        if getattr(options, option) is not None and (name or "kfold") not in schemes:
            raise UsageError(f"{flag(option)} goes with --cv {' or '.join(schemes)}, not {name}")
    if name == "group" and options.group_column is None:
        raise UsageError("--cv group needs --group-column")
    if not options.shuffle and (name or "kfold") not in ("stratified", "kfold"):
        raise UsageError(f"--no-shuffle goes with --cv stratified or kfold, not {name}")
    if not options.shuffle and options.repeats:
        raise UsageError("--no-shuffle would give the same folds every time, so it cannot take --repeats")
    if _split_count(name, options) > MOST_SPLITS:
        raise UsageError(
            f"that is over the limit of {MOST_SPLITS:,} splits. For one row at a time, use --cv loo"
        )
    return name


def _split_count(name: str | None, options: SplitOptions) -> int:
    if name in ("shuffle", "holdout"):
        return options.repeats or options.folds or (FOLDS if name == "shuffle" else 1)
    return (options.folds or FOLDS) * (options.repeats or 1)


def plan_scheme(data: Dataset, key: Ints | None, options: SplitOptions, reporter: Reporter) -> Scheme:
    """`key` is each usable row's group or time."""
    name = scheme_name(options) or ("stratified" if data.class_count else "kfold")
    rows, seed = len(data.rows), options.seed
    if rows < 2:
        raise DataError("cross-validation needs at least 2 rows with a target")
    if name == "loo":
        return Scheme("leave-one-out", 1, rows - 1, None)
    if name in ("shuffle", "holdout"):
        count, share = _split_count(name, options), options.test_size or TEST_SIZE
        if splits.test_count(rows, share) >= rows:
            raise DataError(f"--test-size {share:g} leaves none of the {rows} rows to train on")
        description = f"{counted(count, 'shuffled split')} holding out {share:.0%}"
        draw = partial(splits.shuffled, rows, count, share, seed)
        return Scheme(description, count, rows - splits.test_count(rows, share), draw)
    return _fold_scheme(name, data, np.arange(rows) if key is None else key, options, reporter)


def _fold_scheme(name: str, data: Dataset, keys: Ints, options: SplitOptions, reporter: Reporter) -> Scheme:
    """stratified, kfold, group or time. keys: (rows,), counted from 0."""
    if name == "group":
        most, things = int(keys.max()) + 1, "group"
    else:  # the earliest rows are never tested
        most, things = len(keys) - 1 if name == "time" else len(keys), "row"
    folds, repeats = options.folds or min(FOLDS, most), options.repeats or 1
    if not 2 <= folds <= most:
        raise DataError(f"{max(folds, 2)} folds need more than {counted(most, things)}. Use fewer --folds")
    seed = options.seed if options.shuffle else None
    if name == "stratified":
        _check_classes(data, folds, reporter)
        draw = partial(splits.stratified, data.y[data.rows], folds, repeats, seed)
    elif name == "time":
        draw = partial(splits.by_time, keys, folds)
    else:
        draw = partial(splits.grouped, keys, folds, repeats, seed)
    sizes = [len(train) for train, _ in draw()]
    if not sizes:
        raise DataError(f"no row is earlier than the test rows in {quoted(options.time_column or '')}")
    kind = {"stratified": "stratified", "kfold": "shuffled", "group": "grouped", "time": "time-ordered"}[name]
    if not options.shuffle:
        kind = "unshuffled stratified" if name == "stratified" else "unshuffled"
    description = f"{len(sizes) // repeats} {kind} folds"
    if repeats > 1:
        description += f", {repeats} times"
    return Scheme(description, len(sizes), min(sizes), draw)


def straddling_warning(data: Dataset, scheme: Scheme) -> str | None:
    """The splits are scikit-learn's, which take no care to keep copies of a row on one side."""
    groups = Holdout(data, seed=0, merges_copies=False).ordered.groups
    if groups is None:
        return None
    groups = groups[data.rows]
    if scheme.draw is None:
        share = np.mean(np.bincount(groups)[groups] > 1)
    else:
        first_splits = islice(scheme.draw(), FOLDS)
        share = np.concatenate([np.isin(groups[test], groups[train]) for train, test in first_splits]).mean()
    if share < MANY_STRADDLING:
        return None
    return (
        f"{share:.0%} of the test rows have a copy or near-copy among their training rows, which flatters "
        "these scores. Use --group-column, or knn predict without -k, which holds copies out together"
    )


def _check_classes(data: Dataset, folds: int, reporter: Reporter) -> None:
    if data.target.classes is None:
        raise UsageError(f"--cv stratified needs classes, and {data.target.name} is a number. Use --cv kfold")
    sizes = np.bincount(data.y[data.rows], minlength=data.class_count)
    if rare := [f"{quoted(data.target.classes[at])} ({sizes[at]})" for at in np.flatnonzero(sizes < folds)]:
        reporter.note(
            f"classes with fewer rows than the {folds} folds are missing from some: {listed(rare, 4)}"
        )
