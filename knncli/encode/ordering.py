"""Put rows and columns in an order that depends on their content alone."""

from dataclasses import replace

import numpy as np

from knncli.core import csr
from knncli.core.arrays import Hashes, Ints
from knncli.core.fingerprints import hash_cells, mix
from knncli.core.threads import in_parallel
from knncli.encode.dataset import Dataset
from knncli.encode.features import take


def in_content_order(data: Dataset, seed: int) -> Dataset:
    """The same data, its rows as good as shuffled.

    Whatever samples or sums in this order gets the same result from a shuffled file, to the last bit.
    """
    rows = np.sort(data.rows)
    y = data.y[rows]
    target_hashes = mix(hash_cells(_renumbered(y) if data.class_count else y) + np.uint64(seed))

    def hash_column(at: int) -> tuple[int, Hashes]:
        """A signature of the whole column, and its cells' hashes salted with that and not its position."""
        values = take(data.values[at], None if len(rows) == len(data.y) else rows)
        if csr.is_sparse(values):
            values = csr.from_parts(values.data, _renumbered(values.indices), values.indptr, values.shape[1])
        elif data.features[at].categories is not None:
            values = _renumbered(values)
        cells = hash_cells(values)
        signature = mix(cells + target_hashes).sum()
        return int(signature), cells * (signature | np.uint64(1))

    row_hashes, signatures = target_hashes.copy(), []
    for signature, cells in in_parallel(hash_column, range(len(data.features))):
        signatures.append(signature)
        row_hashes += cells
    order = sorted(range(len(signatures)), key=lambda at: (signatures[at], data.features[at].name))
    return replace(data, rows=rows[shuffled(row_hashes)], column_order=tuple(order))


def shuffled(hashes: Hashes) -> Ints:
    """hashes: (rows,). A pseudo-random order of the rows, which depends on their hashes alone.

    Copies of a row are numbered and hashed again, or a sample would hold all of them or none.
    """
    order = np.argsort(mix(hashes))
    hashes, place = hashes[order], np.arange(len(hashes))
    first_copy = np.maximum.accumulate(np.where(hashes != np.roll(hashes, 1), place, 0))
    copy = place - first_copy
    return order[np.argsort(mix(hashes + copy.astype(np.uint64)))] if copy.any() else order


def _renumbered(codes: Ints) -> Ints:
    """Codes counted over these rows only, so that a split hashes as it would in a file of its own."""
    return np.cumsum(np.bincount(codes) > 0, dtype=np.intp)[codes]
