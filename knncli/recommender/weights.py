"""How much each feature counts. Columns that say the same thing share one weight."""

from collections.abc import Mapping, Sequence

import numpy as np

from knncli.core.arrays import Bools, Floats
from knncli.core.factorize import factorize
from knncli.core.fingerprints import hash_cells
from knncli.encode import kinds
from knncli.encode.likeness import ALL_WORDS, PERIODS, PROPER_NAMES, TITLE
from knncli.recommender.features import WORDED, ItemFeature

# What a feature adds at most to the squared distance, where items have categories, tags or text. Being
# close in a number is far more common than sharing a name, so it says less.
# Chosen with `python -m benchmarks catalogues`, on the series that it marks for tuning.
SQUARED_WEIGHTS = {
    kinds.NUMBER: 0.2,
    kinds.DATE: 0.2,
    kinds.CATEGORY: 0.7,
    kinds.TAGS: 1.0,
    kinds.TEXT: 1.0,
    kinds.VECTOR: 1.0,
    TITLE: 1.0,
    PROPER_NAMES: 0.9,
    PERIODS: 0.08,
    ALL_WORDS: 10.0,  # its cosines are small, and words that -q adds to a title must still steer
}
# Short columns match in full, so those about an item's circumstances would outvote a long list of keywords.
CIRCUMSTANCE = 0.4  # the share of its weight that such a column keeps
EMBEDDED_WORDS = 0.2  # the share of their weight that words keep beside sentence vectors
REDUNDANT_NUMBERS = 0.7  # Spearman correlation: from here, each column explains half of the other
REDUNDANT_NAMES = 0.9  # correlation between agreeing in one column and agreeing in the other
SAMPLE_ROWS = 2000  # enough for a correlation to ±0.02


def feature_weights(features: Sequence[ItemFeature], redundant: Bools, *, only_queries: bool) -> Floats:
    """(features,): the factor on each one's differences. redundant: (features, features).

    A number that -q gives was asked for, so with `only_queries` it counts in full.
    """
    squares = np.ones(len(features))
    if not only_queries and any(part.kind in WORDED for part in features):
        squares = np.array([SQUARED_WEIGHTS[part.kind] for part in features])
        squares[[part.is_circumstance for part in features]] *= CIRCUMSTANCE
    embedded = {part.positions for part in features if part.feature.sentence_model is not None}
    for at, part in enumerate(features):
        if embedded and (part.kind == ALL_WORDS or (part.kind == kinds.TEXT and part.positions in embedded)):
            squares[at] *= EMBEDDED_WORDS
    return np.sqrt(squares / redundant.sum(axis=1))


def given_weights(features: Sequence[ItemFeature], by_position: Mapping[int, float]) -> Floats:
    """(features,), from --column-weight. A feature of several columns takes the largest given for them."""
    given = ([by_position[at] for at in part.positions if at in by_position] for part in features)
    return np.array([max(weights, default=1.0) for weights in given])


def redundancy(features: Sequence[ItemFeature], items: int) -> Bools:
    """(features, features): which say the same about the first `items` rows; the diagonal is true."""
    redundant = np.eye(len(features), dtype=bool)
    numbers = [at for at, part in enumerate(features) if part.feature.is_numeric]
    names = [at for at, part in enumerate(features) if part.kind in (kinds.CATEGORY, kinds.TAGS)]
    if len(numbers) > 1:
        correlations = _rank_correlations(np.column_stack([features[at].values[:items] for at in numbers]))
        redundant[np.ix_(numbers, numbers)] |= np.abs(correlations) >= REDUNDANT_NUMBERS
    if len(names) > 1:
        correlations = _agreement_correlations([features[at] for at in names], items)
        redundant[np.ix_(names, names)] |= correlations >= REDUNDANT_NAMES
    return redundant


def _rank_correlations(numbers: Floats) -> Floats:
    """Spearman's, (columns, columns), of numbers (rows, columns) with NaN where missing."""
    if len(numbers) > SAMPLE_ROWS:  # sampled by content, so that the order of the rows does not matter
        numbers = numbers[np.argsort(hash_cells(np.sort(numbers, axis=1)))[:SAMPLE_ROWS]]
    ranks = np.column_stack([_ranks(column) for column in numbers.T])
    known = (~np.isnan(ranks)).astype(float)
    centred = np.nan_to_num(ranks - (known.sum(axis=0) + 1) / 2)
    squares = (centred**2).T @ known  # each column's, over the rows where the other has a value
    norms = np.sqrt(squares * squares.T)
    return np.divide(centred.T @ centred, norms, out=np.zeros_like(norms), where=norms > 0)


def _ranks(values: Floats) -> Floats:
    """(rows,): ranks from 1, where equal values share their mean rank and NaN stays NaN."""
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)  # NaN sorts last
    mean_ranks = np.cumsum(counts) - (counts - 1) / 2
    return np.where(np.isnan(values), np.nan, mean_ranks[codes])


def _agreement_correlations(features: Sequence[ItemFeature], items: int) -> Floats:
    """(features, features): over all pairs of items, the phi coefficient of having equal cells."""
    codes = []
    own_codes = items + np.arange(items)  # a missing cell equals no other
    for part in features:
        cell_codes, _ = factorize(hash_cells(part.counts[:items]))
        codes.append(np.where(part.missing[:items], own_codes, cell_codes))
    agreeing = np.zeros((len(codes), len(codes)))  # the share of the pairs that agree in both features
    for left, right in zip(*np.triu_indices(len(codes)), strict=True):
        _, sizes = np.unique(codes[left] * 2 * items + codes[right], return_counts=True)
        agreeing[left, right] = agreeing[right, left] = sizes @ (sizes - 1) / max(items * (items - 1), 1)
    shares = np.diag(agreeing)
    variances = shares * (1 - shares)
    norms = np.sqrt(np.outer(variances, variances))
    return np.divide(agreeing - np.outer(shares, shares), norms, out=np.zeros_like(norms), where=norms > 0)
