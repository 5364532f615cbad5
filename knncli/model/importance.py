"""Permutation importance: how much held-out rows lose when a column's values are shuffled among them."""

from collections.abc import Sequence

import numpy as np

from knncli.core.arrays import Floats, Ints
from knncli.core.threads import slices
from knncli.encode.dataset import Dataset
from knncli.tuning.scores import row_scores
from knncli.tuning.validation import Fold
from knncli.vote.neighbourhoods import Neighbourhoods, kneighbours
from knncli.vote.settings import Setting
from knncli.vote.weights import rows_needed

LARGEST_K = 48  # more neighbours change no ranking, and cost in proportion
EVIDENCE = 1.0  # standard errors; a smaller rise counts as none
LEADERS = 10  # columns that are measured again on more rows
QUERIES_PER_ROUND = 24_000  # rows × columns
SEARCH_BUDGET = 4e10  # queries × rows × columns: about a second of brute force
FEWEST_ROWS, MOST_SHUFFLES = 24, 4
VALUES_AT_ONCE = 2_000_000


def permutation_importance(data: Dataset, folds: Sequence[Fold], setting: Setting) -> Floats:
    """Each feature's share of the rise in Brier score or absolute error: (features,). All 0 if none helps."""
    features = np.arange(len(data.features))
    queries = min(QUERIES_PER_ROUND, int(SEARCH_BUDGET / (len(data.rows) * len(features))))
    rises = _rises(data, folds, setting, features, queries)
    if len(features) > LEADERS:
        leaders = np.argsort(-rises, kind="stable")[:LEADERS]
        rises[leaders] = _rises(data, folds, setting, leaders, queries)
    return rises / (rises.sum() or 1)


def _rises(data: Dataset, folds: Sequence[Fold], setting: Setting, features: Ints, queries: int) -> Floats:
    """The mean rise in a row's loss for each of `features`, from about that many queries in all."""
    per_fold = max(FEWEST_ROWS, queries // (len(features) + 1)) // len(folds) + 1
    rises = []
    for fold in folds:
        rows = np.tile(fold.rows, MOST_SHUFFLES)[:per_fold]
        # The rows are as good as shuffled, so another stretch of them serves as the permutation.
        # Each repeat of the fold's rows moves one place further along, to meet other donors.
        places = np.arange(len(rows))
        donors = np.resize(data.rows[::-1], len(rows) + MOST_SHUFFLES)[places + places // len(fold.rows)]
        variants = np.append(-1, features)  # the first is the row as it is
        at_once = max(1, VALUES_AT_ONCE // (len(rows) * len(data.features)))
        parts = [
            _losses(data, fold, setting, rows, donors, variants[part])
            for part in slices(len(variants), at_once)
        ]
        losses = np.vstack(parts)
        rises.append(losses[1:] - losses[0])
    by_row = np.hstack(rises)
    if not data.class_count:
        by_row /= np.ptp(data.y[data.rows]) or 1  # so that no square overflows
    means = by_row.mean(axis=1)
    distinct = min(by_row.shape[1], sum(len(fold.rows) for fold in folds))  # repeats add no evidence
    return means * (means > EVIDENCE * by_row.std(axis=1) / np.sqrt(distinct))


def _losses(data: Dataset, fold: Fold, setting: Setting, rows: Ints, donors: Ints, features: Ints) -> Floats:
    """The loss of each row when each feature in turn has the donor's value: (features, rows)."""
    values = [
        column[np.where(features[:, None] == at, donors, rows).ravel()]
        for at, column in enumerate(data.values)
    ]
    asked, k = np.tile(rows, len(features)), min(setting.k, LARGEST_K)

    def measure(positions: Ints, found: Neighbourhoods) -> Floats:
        votes = found.vote(np.array([k]), setting.weights)
        return row_scores("brier" if data.class_count else "mae", votes, data.y[asked[positions]])[0]

    losses, own_rows = np.empty(len(asked)), asked if fold.leave_one_out else None
    blocks = kneighbours(
        fold.reference, values, None, rows_needed(k, setting.weights), measure, own_rows=own_rows
    )
    for positions, measured in blocks:
        losses[positions] = measured
    return losses.reshape(len(features), len(rows))
