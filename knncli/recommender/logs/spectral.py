"""Item vectors from a truncated SVD of the degree-normalised log: the low-pass filter of GF-CF.

Two items' dot product is high if the same kinds of people use them, even if nobody has used both.
"""

import numpy as np

from knncli.core import csr
from knncli.core.arrays import Floats
from knncli.core.threads import for_slices, in_parallel, slices
from knncli.recommender.logs.interactions import Interactions, degree_weights, scale_columns

MOST_DIMENSIONS, FEWEST_DIMENSIONS = 384, 16
ROWS_PER_DIMENSION = 12  # with more dimensions the vectors recall single users, and smooth nothing
USER_POWER, ITEM_POWER = -0.3, -0.4  # of the degrees, that the rows and the columns are multiplied by
POWER_ITERATIONS = 4
COLUMNS_IN_A_TASK = 32  # so that the dense side of a sparse product stays in cache
ROWS_IN_A_TASK = 8192
NEGLIGIBLE = 1e-6  # of the largest eigenvalue; float32 cannot resolve directions below it


def item_vectors(interactions: Interactions) -> Floats | None:
    """(items, dimensions), float32 with orthonormal columns, by randomised subspace iteration.

    None if the log is too small to have any structure.
    """
    dimensions = min(MOST_DIMENSIONS, min(interactions.active_shape) // ROWS_PER_DIMENSION)
    if dimensions < FEWEST_DIMENSIONS:
        return None
    matrix = scale_columns(interactions.matrix, degree_weights(interactions.item_degrees, ITEM_POWER))
    matrix = csr.scale_rows(matrix, degree_weights(interactions.user_degrees, USER_POWER))
    transposed = matrix.T.tocsr()
    # Every step works in place, since a new array of this size takes as long to allocate as to fill.
    vectors = np.empty((matrix.shape[1], dimensions), np.float32)

    def start(columns: slice) -> None:
        shape = matrix.shape[0], columns.stop - columns.start
        noise = np.random.default_rng(columns.start).standard_normal(shape, np.float32)
        vectors[:, columns] = transposed @ noise

    def iterate(columns: slice) -> None:
        vectors[:, columns] = transposed @ (matrix @ vectors[:, columns])

    for_slices(start, dimensions, COLUMNS_IN_A_TASK)
    for _ in range(POWER_ITERATIONS):
        for_slices(iterate, vectors.shape[1], COLUMNS_IN_A_TASK)
        vectors = _orthonormalised(vectors)
    return vectors


def _orthonormalised(vectors: Floats) -> Floats:
    """A basis, (items, rank), for the columns of `vectors`, which it overwrites.

    Whitening by the Gram matrix is much quicker than QR on so tall a matrix.
    """
    parts = [vectors[rows] for rows in slices(len(vectors), ROWS_IN_A_TASK)]
    gram = np.sum(list(in_parallel(lambda part: part.T @ part, parts)), axis=0, dtype=float)
    values, axes = np.linalg.eigh(gram)
    kept = values > NEGLIGIBLE * values[-1]
    whitening = (axes[:, kept] / np.sqrt(values[kept])).astype(np.float32)
    rank = whitening.shape[1]

    def whiten(rows: slice) -> None:
        vectors[rows, :rank] = vectors[rows] @ whitening

    for_slices(whiten, len(vectors), ROWS_IN_A_TASK)
    return np.ascontiguousarray(vectors[:, :rank])
