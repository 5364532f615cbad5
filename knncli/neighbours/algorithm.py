"""What the index needs from a search algorithm, and the names of those that exist."""

from typing import Protocol

from knncli.core.arrays import Floats, Ints
from knncli.core.frozen import frozen
from knncli.core.points import Points
from knncli.neighbours.pairs import Pairs

METHODS = ("auto", "brute", "str_tree", "kd_tree", "flat", "ivf", "boxes", "multi_index")


@frozen
class Algorithm:
    """A way to search. The fields after the first are for the scans: flat, ivf, boxes and multi_index.

    The trees take numbers alone. Missing values need brute, or an integer kernel with flat or boxes.
    """

    method: str = "auto"
    kernel: str = "gemm"  # or "int8" or "int16"
    one_hot: bool = True  # otherwise a matrix product leaves categories to be compared by their codes
    projected: bool = False  # on principal components
    centred_cells: bool = False  # each cell is its own origin, so that far-apart clusters lose no precision

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise ValueError(f"the algorithm must be one of {', '.join(METHODS)}, not {self.method!r}")


class Searcher(Protocol):
    """An algorithm, built over some points. Both searches may raise `TooManyCandidates`."""

    @property
    def block_size(self) -> int:
        """How many queries to search at once."""

    def order(self, queries: Points) -> Ints | None:
        """An order of the queries that makes blocks cheaper, if there is one."""

    def nearest(self, queries: Points, k: int) -> Pairs:
        """Each query's k nearest points and all that tie with the last, by query and distance."""

    def within(self, queries: Points, limits: Floats) -> Pairs:
        """The points no farther than each query's limit, (queries,), by query and distance."""


@frozen
class Plan:
    """What the planner chose, built."""

    algorithm: Algorithm
    searcher: Searcher
