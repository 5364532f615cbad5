"""Columns that give the target away, and so are unlikely to be known before it is."""

import numpy as np

from knncli.core import csr
from knncli.core.arrays import Bools, Floats, Ints
from knncli.core.factorize import distinct_count
from knncli.core.ragged import spread_sample
from knncli.core.wording import listed, quoted
from knncli.encode import kinds
from knncli.encode.dataset import Dataset
from knncli.encode.features import Feature, Values
from knncli.encode.presence import is_present

SAMPLED_ROWS, SAMPLED_VALUES = 2000, 200_000
FEWEST_ROWS, FEWEST_IN_CLASS = 50, 20  # in fewer, a column may fit by luck
ROWS_PER_CATEGORY = 20
LEAK_ERROR_SHARE = 0.01  # the share of guessing's mistakes that a leaking column may still make
FILLED_IN_CLASS = 0.5  # of a class's rows, for a column that no other class has
MOST_MISSING = 0.5  # of the rows, for a column to be tried against a number
MOST_TERMS = 3  # columns in a formula for the target
UNEXPLAINED = 1e-5  # by such a formula, of the target's variance
RANK_AGREEMENT = 0.9999  # Spearman's correlation


def leak_warnings(data: Dataset) -> list[str]:
    size = min(SAMPLED_ROWS, max(4 * FEWEST_ROWS, SAMPLED_VALUES // len(data.features)))
    rows = data.rows[spread_sample(len(data.rows), size)]
    if len(rows) < FEWEST_ROWS:
        return []
    names = _class_leaks(data, rows) if data.class_count else _number_leaks(data, rows)
    if not names or len(names) == len(data.features):  # where nothing else is compared, they are the model
        return []
    verb, them = ("gives", "it") if len(names) == 1 else ("give", "them")
    return [
        f"{listed(map(quoted, names))} {verb} {data.target.name} away. "
        f"If new rows will not have {them} beforehand, leave {them} out with --ignore"
    ]


def _class_leaks(data: Dataset, rows: Ints) -> list[str]:
    y = data.y[rows]
    mistakes = len(y) - np.bincount(y).max()
    if mistakes < FEWEST_IN_CLASS:
        return []
    columns = ((feature, values[rows]) for feature, values in zip(data.features, data.values, strict=True))
    return [
        feature.name
        for feature, values in columns
        if _marks_a_class(is_present(feature, values), y)
        or _errors(feature, values, y) <= LEAK_ERROR_SHARE * mistakes
    ]


def _marks_a_class(present: Bools, y: Ints) -> bool:
    """Whether the column is filled in for much of one class, and for next to no other row."""
    filled, sizes = np.bincount(y[present], minlength=y.max() + 1), np.bincount(y)
    own = filled.argmax()
    elsewhere, others = filled.sum() - filled[own], len(y) - sizes[own]
    is_exclusive = others >= FEWEST_IN_CLASS and elsewhere <= LEAK_ERROR_SHARE * min(filled[own], others)
    return bool(is_exclusive and filled[own] >= max(FEWEST_IN_CLASS, FILLED_IN_CLASS * sizes[own]))


def _errors(feature: Feature, values: Values, y: Ints) -> float:
    """The mistakes of the best rule on one column, plus one for each piece of it beyond a piece per class."""
    if csr.is_sparse(values) or values.ndim > 1:
        return np.inf
    classes = int(y.max()) + 1
    value = np.unique(values, return_inverse=True)[1]
    cells, counts = np.unique(value * classes + y, return_counts=True)
    order = np.lexsort((counts, cells // classes))
    commonest = order[np.diff(cells[order] // classes, append=-1) != 0]  # one cell for each value, in order
    if feature.categories is not None:
        if len(commonest) * ROWS_PER_CATEGORY > len(y):
            return np.inf  # such categories name people or things, whose rows may well agree
        pieces = np.count_nonzero(counts[commonest] == 1)  # a category with one row proves nothing
    else:
        pieces = np.maximum(np.count_nonzero(np.diff(cells[commonest] % classes)) + 1 - classes, 0)
    return float(len(y) - counts[commonest].sum() + pieces)


def _number_leaks(data: Dataset, rows: Ints) -> list[str]:
    y = data.y[rows]
    places = [at for at, feature in enumerate(data.features) if feature.kind == kinds.NUMBER]
    if not places or distinct_count(y) < FEWEST_IN_CLASS:
        return []
    columns = np.column_stack([data.values[at][rows] for at in places]).astype(float)
    complete = np.isnan(columns).mean(axis=0) < MOST_MISSING
    names = np.array([data.features[at].name for at in places], object)[complete]
    columns = columns[:, complete]
    if formula := _formula(columns, y):
        return names[sorted(formula)].tolist()
    return [name for name, column in zip(names, columns.T, strict=True) if _ranks_alike(column, y)]


def _formula(columns: Floats, y: Floats) -> list[int]:
    """Up to a few columns of which y is a linear function, by forward selection. columns: (rows, columns)."""
    chosen: list[int] = []
    columns, residual = _centred(columns), _centred(y[:, None])[:, 0]
    for _ in range(min(MOST_TERMS, columns.shape[1])):
        norms = np.sqrt(np.einsum("ij,ij->j", columns, columns))
        columns = columns / np.where(norms > 1e-9, norms, np.inf)
        chosen.append(int(np.abs(residual @ columns).argmax()))
        direction = columns[:, chosen[-1]]
        residual = residual - direction * (direction @ residual)
        if residual @ residual < UNEXPLAINED:
            return chosen
        columns = columns - np.outer(direction, direction @ columns)
    return []


def _centred(columns: Floats) -> Floats:
    """Each of length 1, with 0 where missing."""
    columns = np.nan_to_num(columns - np.nanmean(columns, axis=0))
    columns /= np.maximum(np.abs(columns).max(axis=0, initial=0), 1e-300)
    return columns / np.maximum(np.sqrt(np.einsum("ij,ij->j", columns, columns)), 1)


def _ranks_alike(column: Floats, y: Floats) -> bool:
    """Whether one is a monotone function of the other, as a price is of its logarithm."""
    present = ~np.isnan(column)
    left, right = _centred_ranks(column[present]), _centred_ranks(y[present])
    return bool(abs(left @ right) >= RANK_AGREEMENT * np.sqrt((left @ left) * (right @ right)) > 0)


def _centred_ranks(values: Floats) -> Floats:
    ranks = np.sort(values).searchsorted(values)
    return ranks - ranks.sum() / len(ranks)
