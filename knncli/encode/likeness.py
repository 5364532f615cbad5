"""The parts of the encoder that only recommend's policy uses: rarity weights, and missing values as unlike.

Both give a row an axis that other rows lack. Such axes are numbered by row, so all the rows that will be
compared, queries included, must be encoded in one call.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from knncli.core import csr
from knncli.core.arrays import Bools, Floats, Ints
from knncli.core.fingerprints import hash_rows
from knncli.core.frozen import frozen
from knncli.encode import kinds
from knncli.encode.features import Feature, Values
from knncli.encode.terms import idf

# More kinds of feature, which recommend derives from an item's title, text and year.
TITLE, PROPER_NAMES, PERIODS, ALL_WORDS = "title", "proper names", "periods", "all words"

# By kind, the exponent of a term's IDF and the shrinkage, in units of the rarest term's weight.
# Chosen with `python -m benchmarks catalogues`, on the series that it marks for tuning.
RARITY = {
    kinds.CATEGORY: (1.5, 0.8),
    kinds.TAGS: (1.0, 0.9),
    kinds.TEXT: (1.5, 1.2),
    TITLE: (2.0, 1.3),  # titles are so short that even a common word looks rare
    PROPER_NAMES: (2.0, 1.4),
    PERIODS: (1.0, 0.0),
    ALL_WORDS: (1.0, 3.0),  # so much that a short text does not win for being short, as in BM25
}
TITLE_WORD_WEIGHT = 0.7  # of a word anywhere in a title, beside the unnamed terms for the title's opening
SINGLETON_WEIGHT = 0.5  # a word that only one item has matches no other, so it should not drown those that do


@frozen
class Rarity:
    """Unit vectors of IDF weights whose dot product is a shrunk cosine: x·y / √((|x|² + s²)(|y|² + s²)).

    With the shrinkage s, sharing one rare director counts for more than sharing one common language,
    though the plain cosine is 1 for both.
    """

    weights: Floats  # (terms,), at most 1; 0 for a term that means "missing" or that no fitted row has
    shrinkage: float

    @staticmethod
    def fit(feature: Feature, values: Values, *, shrunk: bool) -> "Rarity":
        """values: category codes (rows,), or term counts (rows, terms). Not `shrunk`, the cosine is plain."""
        categories = feature.categories
        counts = values if categories is None else csr.one_hot(values, len(categories))
        exponent, shrinkage = RARITY[feature.kind] if shrunk else (1.0, 0.0)
        rarest = np.log((1 + counts.shape[0]) / 2) + 1
        weights = (idf(counts)[:-1] / rarest) ** exponent
        if feature.kind in (kinds.TEXT, TITLE, PROPER_NAMES):
            weights[np.bincount(counts.indices, minlength=len(weights)) == 1] *= SINGLETON_WEIGHT
        if feature.kind == TITLE and feature.vocabulary is not None:
            weights[feature.vocabulary.names != ""] *= TITLE_WORD_WEIGHT
        if categories is not None and categories.missing_code is not None:
            weights[categories.missing_code] = 0
        return Rarity(weights, shrinkage)

    def weigh(self, values: Values) -> csr.Matrix:
        """Codes or counts, as for `fit`, to (rows, terms). A term counts once, however often it occurs."""
        counts = values if csr.is_sparse(values) else csr.one_hot(values, len(self.weights))
        weighted = csr.with_data(counts, self.weights[counts.indices])
        return csr.select_entries(weighted, weighted.data > 0)


def rarity_vectors(rarities: Sequence[Rarity], columns: Sequence[Values]) -> list[csr.Matrix]:
    """For each column, unit vectors (rows, terms + 2 * rows).

    The shrinkage goes on an axis shared only by rows that agree in all these columns, which keeps their
    distance at 0. An empty cell agrees with nothing, not even another, so its row has an axis to itself.
    """
    weighted = [rarity.weigh(values) for rarity, values in zip(rarities, columns, strict=True)]
    count = columns[0].shape[0]
    duplicates = np.unique(hash_rows(weighted, count), return_inverse=True)[1]
    empty = [csr.row_lengths(terms) == 0 for terms in weighted]
    axes = np.where(np.any(empty, axis=0), count + np.arange(count), duplicates)
    vectors = []
    for rarity, terms, is_empty in zip(rarities, weighted, empty, strict=True):
        rest = _on_axes(np.where(is_empty, 1.0, rarity.shrinkage), axes, 2 * count)
        vectors.append(csr.normalize_rows(csr.hstack([terms, rest])))
    return vectors


def is_missing(values: Floats) -> Bools:
    """Numbers (rows,) or vectors (rows, width), to (rows,)."""
    return np.isnan(values if values.ndim == 1 else values[:, 0])


def missing_axes(spreads: Mapping[int, float], values: Mapping[int, Floats]) -> csr.Matrix:
    """Puts a row's missing numbers as far from every value as a random value would be: (rows, rows).

    Both mappings are by feature. A spread is the root mean square distance between two known values.
    The result is in units of the norm of the spreads, so that no vector is longer than 1.
    """
    squares = np.sum([is_missing(values[at]) * spread**2 for at, spread in spreads.items()], axis=0)
    lengths = np.sqrt(squares) / np.linalg.norm(list(spreads.values()))
    return _on_axes(np.minimum(lengths, 1.0), np.arange(len(lengths)), len(lengths))


def _on_axes(lengths: Floats, axes: Ints, width: int) -> csr.Matrix:
    """Row i is `lengths[i]` along axis `axes[i]`. Both: (rows,)."""
    return csr.scale_rows(csr.one_hot(np.where(lengths > 0, axes, -1), width), lengths)
