"""The point that stands for several liked items. What is nearest to it is nearest to them all on average."""

from collections.abc import Sequence

import numpy as np

from knncli.core import csr
from knncli.core.arrays import Floats, Ints
from knncli.core.points import Points
from knncli.encode.encoder import Encoder
from knncli.encode.likeness import ALL_WORDS
from knncli.metrics.spheres import on_globe
from knncli.recommender.features import ItemFeature


def centroid(
    points: Points, rows: Ints, features: Sequence[ItemFeature], encoder: Encoder, items: int
) -> Points:
    """The mean of those rows of `points`, each feature over the rows that have it.

    `points` are `features` as `encoder` encodes them: `items` rows of the catalogue, then the queries.
    """
    chosen = points.take(rows)
    if len(rows) == 1:
        return chosen
    if encoder.metric.definition.is_geographic:  # longitudes wrap round, so the mean is taken on the globe
        x, y, z = on_globe(chosen).numbers.mean(axis=0)
        return Points.of(np.degrees([[np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)]]))
    shares = [_shares(part, rows, items) for part in features]
    # The encoder's layout: numbers, then the columns of each vector; then the sparse matrices.
    by_column = [shares[at] for at in encoder.scales]
    by_column += [shares[at] for at, scale in encoder.vector_scales.items() for _ in range(scale.columns)]
    column_shares = np.reshape(by_column, (-1, len(rows))).T  # (rows, columns), even if there are none
    numbers = (chosen.numbers * column_shares).sum(axis=0, keepdims=True)
    by_matrix = [shares[at] for at in encoder.rarities]
    if encoder.missing_spreads:
        by_matrix.append(np.full(len(rows), 1 / len(rows)))
    return Points.of(numbers, tuple(map(_weighted_sum, chosen.tfidf, by_matrix)))


def _shares(part: ItemFeature, rows: Ints, items: int) -> Floats:
    """(rows,): each one's share in the mean of a feature. Words to look for come from -q alone."""
    is_used = ~part.missing[rows]
    if part.kind == ALL_WORDS:
        is_used &= rows >= items
    return is_used / is_used.sum() if is_used.any() else np.full(len(rows), 1 / len(rows))


def _weighted_sum(vectors: csr.Matrix, shares: Floats) -> csr.Matrix:
    """vectors: (rows, terms); shares: (rows,). Returns (1, terms)."""
    scaled = csr.scale_rows(vectors, shares)
    total = csr.from_entries(np.zeros_like(scaled.indices), scaled.indices, scaled.data, (1, scaled.shape[1]))
    total.eliminate_zeros()
    return total
