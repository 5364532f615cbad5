"""What each algorithm costs, in rough nanoseconds on one core. These steer speed only, never a result."""

import sys

import numpy as np

from knncli.core.frozen import frozen
from knncli.core.points import Points

SCAN_CALL = 4e5  # the NumPy calls that a flat or IVF scan makes for a block of queries, however small
PROBE = 4e4  # the calls that some queries make to meet one tile
TREE_CALL = 1e5
TREE_IMPORT = 2.5e8  # loading scipy.spatial
QUERIES_A_READ = 12  # reading a tile from memory takes as long as bounding it for so many queries
SPARSE_CALLS = 4  # times as long, with SciPy's checks
MOST_FILTERED_K = 1 / 6  # of the points. With a larger k, a filter has too little to discard
OFFER = 300  # sorting a candidate, with those that pass only before a limit has settled


@frozen
class Job:
    queries: Points  # the first, or the latest, of those to come
    expected: int  # how many there will be in all
    k: int  # how many points each will find
    missing: bool  # whether a query or a point has a missing value

    @property
    def calls(self) -> float:
        return self.expected / len(self.queries)

    @property
    def scans(self) -> float:
        """The queries, counted by what scanning for them costs: a call must read the tiles even for one."""
        return self.expected + QUERIES_A_READ * self.calls


def exact_pair(points: Points) -> float:
    """Measuring one pair that is picked out of the table."""
    return 20 + (10 if points.tfidf else 2) * points.values_per_row


def brute_force(points: Points, job: Job) -> float:
    pair = exact_pair(points) if points.tfidf else 5 + points.width
    return job.expected * len(points) * pair


def _packing(points: Points) -> float:
    return len(points) * (40 + (40 if points.tfidf else 8) * points.values_per_row)


def least_for_an_index(points: Points, job: Job) -> float:
    """Planning, packing the points, and the calls, before anything is searched."""
    return _packing(points) + (2 + job.calls) * SCAN_CALL * (SPARSE_CALLS if points.tfidf else 1)


def suits_brute_force(points: Points, job: Job) -> bool:
    if job.k > MOST_FILTERED_K * len(points) or not points.width:
        return True
    return brute_force(points, job) < least_for_an_index(points, job)


def gemm_pair(width: float, categories: int = 0) -> float:
    """`categories` are those that are compared by their codes."""
    return 0.1 + 0.012 * width + (0.22 + 0.035 * categories if categories else 0)


def integer_pair(points: Points, bits: int) -> float:
    return 0.06 + 0.006 * bits * points.numbers.shape[1] + 0.035 * points.codes.shape[1]


def scan(points: Points, job: Job, pair: float) -> float:
    """A flat scan."""
    return job.scans * len(points) * pair + job.calls * SCAN_CALL


def ivf_at_best(points: Points, job: Job, width: int) -> float:
    """The trial, the building, and each query's own cells, for coordinates of that width."""
    return 3e7 + len(points) * (200 + 12 * width) + job.expected * (OFFER * job.k + 3000 * gemm_pair(width))


def multi_index(points: Points, job: Job, groups: int, probes: float, pair: float) -> float:
    """`probes` are those of one call, and `pair` is averaged over all pairs, skipped or not."""
    for_each_group = _packing(points) + job.expected * job.k * OFFER / 4
    return groups * for_each_group + job.calls * probes * PROBE + scan(points, job, pair)


def projecting(width: int, components: int) -> float:
    """For one row or query."""
    return width * (1 + 0.035 * components)


def principal_components(rows: int, width: int) -> float:
    return 0.1 * rows * width**2 + 0.2 * width**3


def kd_tree(points: Points, power: float, job: Job) -> float:
    """On evenly spread rows. Each column multiplies the leaves that a ball meets, more for a pointed ball."""
    growth = 2.6 if power < 2 else 2.1 if power < np.inf else 1.85
    query = 300 * (job.k + 2) * growth ** min(points.width - 3, 30)
    loading = 0 if "scipy.spatial" in sys.modules else TREE_IMPORT
    return loading + 300 * len(points) + job.expected * query + job.calls * TREE_CALL


def str_tree_at_best(points: Points, job: Job) -> float:
    return 20 * points.numbers.size + job.expected * 70 * points.width * (job.k + 2) + job.calls * SCAN_CALL


def str_tree_query(k: int, runs: float, leaves: float) -> float:
    """For a query whose ball meets that many runs and leaves."""
    return 100 * k + 80 * runs + 70 * leaves
