"""The rows and features that are learned from, and the folds that hold rows out."""

import numpy as np

from knncli.core import csr
from knncli.core.arrays import Floats, Ints, Targets
from knncli.core.factorize import factorize
from knncli.core.frozen import frozen
from knncli.encode.dataset import Dataset

MOST_ROWS = 100_000  # training takes too few steps to gain from more
MOST_CELLS = 28_000_000  # float32 values kept for all the rows: about 110 MB
CELLS_PER_SCORE = 8  # about one for each member of the ensemble
MOST_BINS = 64  # for one number
BIN_BUDGET = 640  # for all numbers together; a step's cost grows with it
MOST_ONE_HOT = 64  # levels or terms; a feature with more is target-encoded
MOST_COMPONENTS = 128  # of a vector's PCA
MOST_FEATURES = 400
MOST_CLASSES = 100
FEWEST_FOLDS = 6
LARGEST_FOLD = 2500  # rows; enough to stop early by
SCREENING_ROWS = 2000


@frozen
class Sample:
    data: Dataset
    rows: Ints  # (rows,): positions in the table
    features: list[int]  # places in the schema, in content order
    y: Targets  # (rows,)
    class_count: int  # 0 for a number; under the dataset's if only some classes are sampled
    folds: Ints  # (rows,): from 0 up, with a group's rows all in one

    @staticmethod
    def of(data: Dataset) -> "Sample":
        """`data.rows` are in a random order, so the first of them are a fair sample."""
        rows, class_count = data.rows, min(data.class_count, MOST_CLASSES)
        if data.class_count > MOST_CLASSES:
            # A row teaches nothing unless others of its class are there too, so take whole classes.
            rows = rows[factorize(data.y[rows])[0] < MOST_CLASSES]
        features = [at for at in data.column_order or range(len(data.features)) if data.weights[at] > 0]
        if len(features) > MOST_FEATURES:
            features = _most_relevant(data, features, rows[:SCREENING_ROWS])
        rows = rows[: min(MOST_ROWS, MOST_CELLS // _cells_per_row(data, features, class_count))]
        y = factorize(data.y[rows])[0] if data.class_count > MOST_CLASSES else data.y[rows]
        groups = None if data.groups is None else data.groups[rows]
        return Sample(data, rows, features, y, class_count, _stratified_folds(y, groups))

    def centred_targets(self) -> Floats:
        """float32 (rows, 1) z-scores of a number, or (rows, classes) indicators less their means."""
        if not self.class_count:
            return standardised(self.y)[0][:, None].astype(np.float32)
        indicators = np.eye(self.class_count, dtype=np.float32)[self.y]
        return indicators - indicators.mean(axis=0)


def standardised(values: Floats) -> tuple[Floats, float]:
    """The z-scores of values (rows,) and their standard deviation, without squaring anything huge or tiny."""
    span = float(np.ptp(values)) or 1.0
    relative = (values - values.min()) / span
    spread = float(relative.std()) or 1.0
    return (relative - relative.mean()) / spread, spread * span


def _cells_per_row(data: Dataset, features: list[int], class_count: int) -> int:
    """An estimate: the inputs, a sketch of each feature that is not a number, and the members' scores."""
    numbers, others = 0, 0
    for at in features:
        feature = data.features[at]
        if feature.is_numeric:
            numbers += 1
        elif feature.categories is not None:
            others += 2 * min(len(feature.categories), MOST_ONE_HOT)
        else:
            others += 2 * (MOST_ONE_HOT if feature.vocabulary is not None else MOST_COMPONENTS)
    # Besides its bins, a number has a rank and a missing-value indicator.
    return min(numbers * MOST_BINS, BIN_BUDGET) + 2 * numbers + others + CELLS_PER_SCORE * max(class_count, 1)


def _stratified_folds(y: Targets, groups: Ints | None) -> Ints:
    """Assign the groups to folds in turn, in the order of their first row's target. All arrays: (rows,)."""
    if groups is None or groups.min() == groups.max():
        groups = np.arange(len(y))
    group = factorize(groups)[0]
    firsts = np.unique(group, return_index=True)[1]
    rank = np.argsort(np.argsort(y[firsts], kind="stable"))
    return (rank % max(FEWEST_FOLDS, len(y) // LARGEST_FOLD))[group]


def _most_relevant(data: Dataset, features: list[int], rows: Ints) -> list[int]:
    """Keep the numbers whose mean differs most between classes, or between quartiles of the target.

    Other kinds of feature are seldom many, and come first.
    """
    y = data.y[rows]
    bands = y if data.class_count else np.searchsorted(np.quantile(y, [0.25, 0.5, 0.75]), y)
    bands = np.unique(bands, return_inverse=True)[1]
    sizes = np.bincount(bands)

    def explained_variance(at: int) -> float:
        if csr.is_sparse(data.values[at]) or not data.features[at].is_numeric:
            return np.inf
        values = data.values[at][rows]
        scores = standardised(np.nan_to_num(values - np.fmin.reduce(values)))[0]
        return float(np.sum(np.bincount(bands, scores) ** 2 / sizes))

    best = np.argsort([-explained_variance(at) for at in features], kind="stable")[:MOST_FEATURES]
    return [features[place] for place in np.sort(best)]
