"""What a scan needs from a way of bounding distances. A scan picks the tiles; its kernel sifts them."""

from collections.abc import Sequence
from typing import Any, Protocol

from knncli.core.points import Points
from knncli.core.ragged import Array
from knncli.search.shortlist import Shortlist


class Sieve(Protocol):
    """One block of queries on its way through the tiles. `visitors` are some of them; None is all."""

    @property
    def shortlist(self) -> Shortlist: ...

    def likeliest(self, visitors: Array | None, tiles: Sequence[Any], k: int) -> Array:
        """For each visitor, k distinct rows of the tiles that have low bounds."""

    def scan(self, visitors: Array | None, tiles: Sequence[Any]) -> None:
        """Offer every row that the bound cannot put beyond a visitor's ceiling."""

    def refresh(self) -> None:
        """Measure the best offers so far, and take up the lower ceilings that they lead to."""


class Kernel(Protocol):
    @property
    def tile_rows(self) -> int: ...

    def cut(self, rows: Array, points: Points, coordinates: Array, centre: Array) -> Any:
        """A tile: those rows, which are `points` and lie around `centre`, in the kernel's own form."""

    def sieve(self, queries: Points, coordinates: Array, k: int) -> Sieve: ...
