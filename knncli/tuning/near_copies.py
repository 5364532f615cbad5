"""Find the rows that are nearly copies of others, so that they can be held out together."""

import numpy as np

from knncli.core import csr
from knncli.core.arrays import Bools, Floats, Hashes, Ints, Targets
from knncli.core.factorize import distinct_count
from knncli.core.fingerprints import hash_cells, mix
from knncli.encode.dataset import Dataset
from knncli.encode.encoder import Encoder
from knncli.neighbours.index import Index
from knncli.tuning.copies import BY_CHANCE, FEW_VALUES, chance_of_records

# A *clump* is a few rows that are far closer to each other than to any other row.
LARGEST_CLUMP = 32  # more rows close together are a cluster, which new rows will fall in too
FEWEST_GROUPS = 20
GROUPS_PER_CLASS = 3  # with fewer, the groups are the classes
PROBED_ROWS = 256  # tried first, so that most tables are spared a search for every row
MANY_NEAR_COPIES = 0.15  # of the rows; fewer inflate a score by less than its margin
LEAKY_ERROR_RATIO = 0.6  # a near-copy's error, at most, over that of the nearest row outside the clump
CLUMP_RATIO = 0.5  # the most that a clump's radius may be of the distance to the next row
CHANCE_CLUMPS = 0.005  # the share of evenly scattered rows that may pass for near-copies
SAME_TARGET = 0.99  # of the rows that are alike but for one column
MOST_COLUMNS = 200  # among more, one column cannot keep two rows from being a clump


def find_near_copies(data: Dataset) -> Ints | None:
    """Groups (table rows,) of near-copies, if many rows have one. `data.rows` is in content order."""
    if len(data.rows) < 2 * FEWEST_GROUPS:
        return None
    for find in (_alike_but_for_one_column, _clumps):
        if (groups := find(data)) is not None:
            count = len(np.unique(groups[data.rows]))
            if count >= max(FEWEST_GROUPS, GROUPS_PER_CLASS * data.class_count):
                return groups
    return None


def _alike_but_for_one_column(data: Dataset) -> Ints | None:
    """Two exports differ in a batch number or a time of loading, however far apart that puts them."""
    rows, count = data.rows, len(data.features)

    def hashes_of(at: int) -> Hashes:
        return mix(hash_cells(data.values[at])[rows] + np.uint64(at))

    def repeats(hashes: Hashes) -> int:
        return len(hashes) - distinct_count(hashes)

    if not 2 < count <= MOST_COLUMNS:
        return None
    # A row's hash is the sum of its cells', so subtracting one gives the hash without that column.
    whole = sum(map(hashes_of, range(count)), np.zeros(len(rows), np.uint64))
    gains = np.array([repeats(np.subtract(whole, hashes_of(at))) for at in range(count)]) - repeats(whole)
    if gains.max() < MANY_NEAR_COPIES * len(rows) / 2:
        return None
    for at in np.flatnonzero(gains == gains.max()).tolist():
        hashes = np.subtract(whole, hashes_of(at))
        _, first, group = np.unique(hashes, return_index=True, return_inverse=True)
        others = data.with_features([other for other in range(count) if other != at])
        chance, values = chance_of_records(others, rows[first])
        is_copy = (np.arange(len(rows)) != first[group]) & (len(rows) * chance < BY_CHANCE)[group]
        # Rows that share only categories are rather one customer's, or one shop's, than one row.
        has_measures = any(
            feature.categories is None and n > FEW_VALUES
            for feature, n in zip(others.features, values, strict=True)
        )
        agrees = (data.y[rows] == data.y[rows[first[group]]])[is_copy]
        if has_measures and 2 * is_copy.mean() >= MANY_NEAR_COPIES and agrees.mean() >= SAME_TARGET:
            return connected(rows[is_copy], rows[first[group]][is_copy], len(data.y))
    return None


def _clumps(data: Dataset) -> Ints | None:
    """Categories are not compared, since sharing one makes no row a copy."""
    dense = [
        at for at, values in enumerate(data.values) if values.dtype.kind == "f" and not csr.is_sparse(values)
    ]
    compared = dense if len(dense) > 1 else [at for at, f in enumerate(data.features) if f.categories is None]
    is_one_number = len(compared) == 1 and data.features[compared[0]].is_numeric
    if not compared or is_one_number:
        return None
    data = data.with_features(compared)
    encoder = Encoder.fit(data.schema, data.values, data.rows, "standard", "euclidean")
    points = encoder.encode(data.values, data.rows)[0]
    index = Index(points, encoder.metric)
    nearest, distances = index.nearest(points.take(slice(PROBED_ROWS)), LARGEST_CLUMP + 1)
    dimensions = _intrinsic_dimension(distances)
    if not _clumps_leak_target(data, data.y[data.rows[nearest]], _in_clump(distances, dimensions)):
        return None
    nearest, distances = index.nearest(points, LARGEST_CLUMP + 1)
    row, rank = np.nonzero(_in_clump(distances, dimensions))
    return connected(data.rows[row], data.rows[nearest[row, rank]], len(data.y))


def _clumps_leak_target(data: Dataset, y: Targets, in_clump: Bools) -> bool:
    """Whether many rows have a clump, and it tells their target. Both: (rows, k), each row itself first."""
    clumped = in_clump[:, 1]
    if clumped.mean() < MANY_NEAR_COPIES:
        return False
    y, size = y[clumped], in_clump[clumped].sum(axis=1)
    errors = y != y[:, :1] if data.class_count else np.abs(y - y[:, :1])
    inside, outside = (errors[np.arange(len(y)), place].mean() for place in (size - 1, size))
    return bool(inside < LEAKY_ERROR_RATIO * outside)


def _intrinsic_dimension(distances: Floats) -> float:
    """In d dimensions, twice the neighbours lie 2^(1/d) times as far. distances: (rows, k), rising."""
    half, whole = distances[:, distances.shape[1] // 2], distances[:, -1]
    growth = np.log2(whole[half > 0] / half[half > 0])
    return max(1.0, 1 / max(float(growth.mean()), 1e-3)) if len(growth) else 1.0


def _in_clump(distances: Floats, dimensions: float) -> Bools:
    """Which neighbours come before the last wide gap. distances: (rows, k), each row's own 0 first."""
    others = np.arange(1, distances.shape[1] - 1)
    # Scattered rows have their j nearest within r times the next one's distance with chance r^(dj).
    ratio = np.minimum(CLUMP_RATIO, CHANCE_CLUMPS ** (1 / (dimensions * others)))
    radius = distances[:, 1:-1]
    is_edge = (radius > 0) & (radius < ratio * distances[:, 2:])
    return np.arange(distances.shape[1]) <= (is_edge * others).max(axis=1)[:, None]


def connected(left: Ints, right: Ints, rows: int) -> Ints:
    """The connected components (rows,) of the links from left to right, each named by its first row."""
    from scipy.sparse.csgraph import connected_components

    component = connected_components(csr.from_entries(left, right, None, (rows, rows)), directed=False)[1]
    return np.unique(component, return_index=True)[1][component]
